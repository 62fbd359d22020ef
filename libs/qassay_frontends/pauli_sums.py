"""Turns any framework's Pauli terms into observable text, and matrices into Pauli terms."""

import cmath
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from qassay_engine.errors import QassayError
from qassay_engine.observable import format_observable, merge_terms
from qassay_engine.pauli import Pauli

PAULI_MATRICES = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}
_ROUNDING = 1e-10


def terms_to_text(terms: Iterable[tuple[Pauli, Any]]) -> str:
    """Returns the canonical text of a sum of Pauli strings with coefficients.

    Raises:
        QassayError: `invalid_observable`, if it is zero, or not real up to rounding.
    """
    # Imaginary parts may cancel between like terms, so they are judged after merging.
    parts: dict[Pauli, list[complex]] = defaultdict(list)
    for pauli, coefficient in terms:
        parts[pauli].append(_number(coefficient))
    scale = max((abs(value) for values in parts.values() for value in values), default=0.0)
    for pauli, values in parts.items():
        if abs(sum(values).imag) > _ROUNDING * scale:
            raise invalid_observable(
                f"The observable is not Hermitian: the coefficient of {str(pauli) or 'I':.60} is "
                f"{sum(values)}. Make every coefficient real."
            )
    return format_observable(
        merge_terms((pauli, value.real) for pauli, values in parts.items() for value in values)
    )


def labelled_terms_to_text(
    terms: Iterable[tuple[Mapping[Any, str], Any]], qubits: Sequence[object]
) -> str:
    """Returns the text of terms that map a framework's own qubits to letters."""
    places = {qubit: place for place, qubit in enumerate(qubits)}

    def place(qubit: object) -> int:
        if qubit not in places:
            listed = ", ".join(map(str, qubits if len(qubits) <= 12 else [*qubits[:12], "…"]))
            raise invalid_observable(
                f"The observable acts on {qubit!s:.60}, which is not among the circuit's qubits "
                f"({listed:.400}). Use those, or put an identity gate on it."
                if qubits
                else f"The observable names the qubit {qubit!s:.60}, but this circuit's qubits "
                "are known only by number. Give text such as 'Z0*Z1', or declare the operator "
                "in the circuit's own script as `nuclei_observable`."
            )
        return places[qubit]

    return terms_to_text(
        (Pauli.from_letters("".join(string.values()), map(place, string)), coefficient)
        for string, coefficient in terms
    )


def decompose(matrix: Any) -> list[tuple[str, complex]]:
    """Returns a matrix as Pauli words with coefficients. The highest bit's letter comes first."""
    width, halves = len(matrix).bit_length() - 1, np.array([*PAULI_MATRICES.values()]) / 2
    parts = matrix[None]
    for _ in range(width):  # Takes the trace with I, X, Y and Z on one qubit after another.
        half = parts.shape[1] // 2
        blocks = parts.reshape(-1, 2, half, 2, half)
        parts = np.einsum("pba,taibj->tpij", halves, blocks).reshape(-1, half, half)
    values = parts.reshape([4] * width)
    kept = np.argwhere(np.abs(values) > 1e-14 * np.abs(values).max())
    return [("".join("IXYZ"[k] for k in row), values[*row]) for row in kept]


def invalid_observable(message: str) -> QassayError:
    return QassayError("invalid_observable", message, column=0)


def _number(coefficient: Any) -> complex:
    try:
        number = complex(coefficient)
    except TypeError:
        raise invalid_observable(
            f"The observable has the coefficient {coefficient!s:.60}. Assign its parameters."
        ) from None
    if not cmath.isfinite(number):
        raise invalid_observable(f"The observable has the coefficient {number}. Make it finite.")
    return number
