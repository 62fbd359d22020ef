"""Moves an observable to the qubits where transpiling has placed the original circuit's."""

from collections.abc import Sequence

from qassay_engine.errors import QassayError
from qassay_engine.observable import format_observable, parse_observable
from qassay_engine.pauli import Pauli, PauliSum, bits

MOVED_THROUGH_LAYOUT = (
    "The observable is taken to be on the qubits of the circuit before it was transpiled, and was "
    "moved through its layout."
)


def through_layout(text: str, layout: Sequence[int], qubit_count: int) -> str:
    """Returns an observable on the original circuit, rewritten for the transpiled one.

    It returns "" if the text names only qubits in the layout, since it may be rewritten already.

    Args:
        layout: The transpiled circuit's qubit for each original one.

    Examples:
        >>> through_layout("Z0*X1", [5, 3], 7), through_layout("Z5", [5, 3], 7)
        ('X3*Z5', '')
    """
    if not layout or list(layout) == list(range(qubit_count)):
        return ""
    try:
        terms = parse_observable(text, len(layout))
    except QassayError:  # It names the device's qubits, or has a fault.
        return ""
    named = {qubit for pauli in terms for qubit in bits(pauli.support)}
    if "preset" not in text.lower() and named <= set(layout):
        return ""
    return format_observable(moved(terms, layout))


def moved(terms: PauliSum, qubits: Sequence[int]) -> PauliSum:
    """Returns terms with each qubit j moved to `qubits[j]`."""
    if list(qubits) == list(range(len(qubits))):
        return terms
    # A projector has 2^n terms, so each byte of a mask is looked up and not walked.
    tables = [
        [
            sum(1 << qubits[low + j] for j in bits(byte))
            for byte in range(1 << len(qubits[low:][:8]))
        ]
        for low in range(0, len(qubits), 8)
    ]

    def spread(mask: int) -> int:
        return sum(table[mask >> 8 * k & 255] for k, table in enumerate(tables)) if mask else 0

    return {Pauli(spread(x), spread(z)): c for (x, z), c in terms.items()}
