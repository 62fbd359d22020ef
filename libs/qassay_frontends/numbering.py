"""Checks that an observable's text means one thing, where a framework numbers the qubits too."""

from qassay_frontends.pauli_sums import invalid_observable
from qassay_frontends.readings import CircuitReading
from qassay_wire.observables import named_qubits


def require_one_meaning(text: str, reading: CircuitReading, setting: str) -> None:
    """Refuses an index that counts to one qubit, and is the user's own number for another.

    Args:
        setting: The name of what can take the framework's own operator instead.
    """
    qubits, numbers = reading.qubits, reading.qubit_numbers
    named = [] if "preset" in text.lower() else named_qubits(text)
    if not all(n in numbers and n < len(numbers) for n in named):
        return
    if clash := next((n for n in named if numbers[n] != n), None):
        raise invalid_observable(
            f"Qubit {clash} could be {qubits[numbers.index(clash)]!r} or, counting the qubits "
            f"in use from 0, {qubits[clash]!r}. Set {setting} to an operator on the qubits "
            "themselves, or put an identity gate on each unused one below them."
        )
