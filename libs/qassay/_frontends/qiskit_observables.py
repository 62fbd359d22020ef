"""Qiskit's operators as observable text."""

import cmath
from collections import defaultdict

from qiskit import quantum_info

from qassay_engine.errors import QassayError
from qassay_engine.observable import format_observable, merge_terms
from qassay_engine.pauli import Pauli

_MAX_EXPANDED_TERMS = 2**17
_ROUNDING = 1e-10


def observable_to_text(operator: object) -> str:
    """Returns a string trimmed, or the canonical text of an operator.

    Args:
        operator: A `str`, `SparsePauliOp`, `Pauli` or `SparseObservable`.

    Raises:
        QassayError: `invalid_observable` at column 0, if it is of another type, is zero, or
            has coefficients that are not real up to rounding.

    Examples:
        >>> observable_to_text(quantum_info.SparsePauliOp(["IZZ", "XII"], [1, -0.5]))
        'Z0*Z1 - 0.5*X2'
    """
    if isinstance(operator, str):
        return operator.strip()
    if isinstance(operator, quantum_info.Pauli):
        operator = quantum_info.SparsePauliOp(operator)
    elif isinstance(operator, quantum_info.SparseObservable):
        operator = _expand_projectors(operator)
    elif not isinstance(operator, quantum_info.SparsePauliOp):
        raise _invalid(
            f"The observable is of type {type(operator).__name__}. Give a string such as "
            "'Z0*Z1', a SparsePauliOp, a Pauli or a SparseObservable. "
            "SparsePauliOp.from_operator converts a matrix."
        )
    # Imaginary parts may cancel between like terms, so they are judged after merging.
    parts: dict[Pauli, list[complex]] = defaultdict(list)
    for letters, qubits, coefficient in operator.to_sparse_list():  # type: ignore[attr-defined]
        parts[Pauli.from_letters(letters, map(int, qubits))].append(_number(coefficient))
    scale = max((abs(value) for values in parts.values() for value in values), default=0.0)
    for pauli, values in parts.items():
        if abs(sum(values).imag) > _ROUNDING * scale:
            raise _invalid(
                f"The observable is not Hermitian: the coefficient of {str(pauli) or 'I':.60} is "
                f"{sum(values)}. Make every coefficient real."
            )
    return format_observable(
        merge_terms((pauli, value.real) for pauli, values in parts.items() for value in values)
    )


def _expand_projectors(operator: quantum_info.SparseObservable) -> quantum_info.SparseObservable:
    count = sum(
        2 ** sum(letter not in "XYZ" for letter in letters)
        for letters, _, _ in operator.to_sparse_list()
    )
    if count > max(_MAX_EXPANDED_TERMS, operator.num_terms):
        raise _invalid(
            f"The observable's projectors expand to over {_MAX_EXPANDED_TERMS:,} Pauli strings. "
            "Put projectors on fewer qubits."
        )
    return operator.as_paulis()


def _number(coefficient: complex) -> complex:
    try:
        number = complex(coefficient)
    except TypeError:
        raise _invalid(
            f"The observable has the coefficient {coefficient!s:.60}. Assign its parameters."
        ) from None
    if not cmath.isfinite(number):
        raise _invalid(f"The observable has the coefficient {number}. Make it finite.")
    return number


def _invalid(message: str) -> QassayError:
    return QassayError("invalid_observable", message, column=0)
