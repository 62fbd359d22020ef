"""Converts PennyLane's operators to sums of Pauli strings, and to observable text."""

import functools
import operator as operators
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.pauli import PauliSentence, PauliWord

from qassay_frontends.pauli_sums import decompose, invalid_observable, labelled_terms_to_text
from qassay_frontends.symbols import Untraceable
from qassay_wire.limits import MAX_MATRIX_QUBITS, MAX_TERMS

_PARTS = {"I": "", "X": "X", "Y": "XZ", "Z": "Z"}


def observable_to_text(operators: Sequence[Any], wires: Sequence[object]) -> str:
    """Returns the canonical text of the mean of some operators, on a device's wires.

    Examples:
        >>> observable_to_text([qml.X("b") - 0.5 * qml.Z("a") @ qml.Z("b")], ["a", "b"])
        'X1 - 0.5*Z0*Z1'
    """
    try:
        with qml.QueuingManager.stop_recording():
            terms = [
                (word, coefficient / len(operators))
                for operator in operators
                for word, coefficient in pauli_terms(operator).items()
            ]
        return labelled_terms_to_text(terms, wires)
    except Untraceable:
        raise invalid_observable(
            "The observable's coefficients are parameters, and it must be fixed. Give them "
            "requires_grad=False, or name another observable."
        ) from None


def pauli_terms(operator: Any) -> PauliSentence:
    """Returns an operator as a map from Pauli words to their coefficients."""
    if isinstance(operator, qml.measurements.ExpectationMP):
        operator = operator.obs
    if not isinstance(operator, qml.operation.Operator | PauliWord | PauliSentence):
        raise invalid_observable(
            f"The observable is of type {type(operator).__name__}. Give a PennyLane operator, or "
            "text such as 'Z0*Z1'."
        )
    if operator.pauli_rep is not None:
        return operator.pauli_rep
    if isinstance(operator, qml.ops.SProd):
        inner = pauli_terms(operator.base).items()
        return PauliSentence({word: value * operator.scalar for word, value in inner})
    if isinstance(operator, qml.ops.Sum):
        return functools.reduce(operators.iadd, map(pauli_terms, operator), PauliSentence())
    if isinstance(operator, qml.ops.Prod):
        return functools.reduce(_product, map(pauli_terms, operator))
    if isinstance(operator, qml.ops.qubit.BasisStateProjector):
        factors = (
            PauliSentence({PauliWord({}): 0.5, PauliWord({wire: "Z"}): 0.5 - int(bit)})
            for wire, bit in zip(operator.wires, operator.data[0], strict=True)
        )
        return functools.reduce(_product, factors)
    has_matrix = operator.has_matrix or operator.has_sparse_matrix
    if len(operator.wires) > MAX_MATRIX_QUBITS or not has_matrix:
        raise invalid_observable(
            f"The operator {operator.name:.80} is neither made of Pauli strings nor a matrix on "
            f"up to {MAX_MATRIX_QUBITS} qubits. Write it as a sum of Pauli strings."
        )
    matrix = np.asarray(qml.math.toarray(qml.matrix(operator)), dtype=complex)
    if matrix.shape != (2 ** len(operator.wires),) * 2:
        raise invalid_observable(
            f"The observable's matrix, of shape {matrix.shape}, is not on qubits."
        )
    terms = ((dict(zip(operator.wires, word, strict=True)), c) for word, c in decompose(matrix))
    return PauliSentence({PauliWord(letters): value for letters, value in terms})


def all_commute(words: Iterable[PauliWord]) -> bool:
    """Returns whether Pauli words commute, comparing only an independent set of them."""
    places: dict[tuple[Any, str], int] = {}
    reduced: dict[int, int] = {}
    independent: list[PauliWord] = []
    for word in words:
        parts = ((wire, part) for wire, letter in word.items() for part in _PARTS[letter])
        bits = sum(1 << places.setdefault(part, len(places)) for part in parts)
        while bits.bit_length() in reduced:
            bits ^= reduced[bits.bit_length()]
        if bits:
            if not all(map(word.commutes_with, independent)):
                return False
            reduced[bits.bit_length()] = bits
            independent.append(word)
    return True


def _product(a: PauliSentence, b: PauliSentence) -> PauliSentence:
    if len(a) * len(b) > MAX_TERMS:
        raise invalid_observable(
            f"The observable expands to over {MAX_TERMS:,} Pauli strings. Put projectors and "
            "matrices on fewer qubits."
        )
    return a @ b
