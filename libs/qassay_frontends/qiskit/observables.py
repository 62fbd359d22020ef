"""Converts Qiskit's operators to observable text."""

from qiskit import quantum_info

from qassay_engine.pauli import Pauli
from qassay_frontends.pauli_sums import invalid_observable, terms_to_text
from qassay_wire.limits import MAX_TERMS


def observable_to_text(operator: object, qubits: object = ()) -> str:
    """Returns the canonical text of a `SparsePauliOp`, `Pauli` or `SparseObservable`.

    Args:
        qubits: Ignored, since Qiskit's operators number their own.

    Examples:
        >>> observable_to_text(quantum_info.SparsePauliOp(["IZZ", "XII"], [1, -0.5]))
        'Z0*Z1 - 0.5*X2'
    """
    if isinstance(operator, quantum_info.Pauli):
        operator = quantum_info.SparsePauliOp(operator)
    elif isinstance(operator, quantum_info.SparseObservable):
        operator = _expand_projectors(operator)
    elif not isinstance(operator, quantum_info.SparsePauliOp):
        raise invalid_observable(
            f"The observable is of type {type(operator).__name__}. Give a string such as "
            "'Z0*Z1', a SparsePauliOp, a Pauli or a SparseObservable. "
            "SparsePauliOp.from_operator converts a matrix."
        )
    return terms_to_text(
        (Pauli.from_letters(letters, map(int, places)), coefficient)
        for letters, places, coefficient in operator.to_sparse_list()  # type: ignore[attr-defined]
    )


def _expand_projectors(operator: quantum_info.SparseObservable) -> quantum_info.SparseObservable:
    count = sum(
        2 ** sum(letter not in "XYZ" for letter in letters)
        for letters, _, _ in operator.to_sparse_list()
    )
    if count > max(MAX_TERMS, operator.num_terms):
        raise invalid_observable(
            f"The observable's projectors expand to over {MAX_TERMS:,} Pauli strings. "
            "Put projectors on fewer qubits."
        )
    return operator.as_paulis()
