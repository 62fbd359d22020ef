"""Parses Amazon Braket's pragma `result`, which says what a program measures."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.errors import QassayError
from qassay_engine.pauli import IDENTITY, Pauli
from qassay_frontends.pauli_sums import PAULI_MATRICES, decompose, invalid_observable, terms_to_text
from qassay_frontends.qasm.expressions import ExprParser, Node
from qassay_frontends.qasm.gates import braket_matrix
from qassay_frontends.refusals import at_line
from qassay_wire.limits import MAX_MATRIX_QUBITS, MAX_TERMS

_MATRICES = {
    **{letter.lower(): matrix for letter, matrix in PAULI_MATRICES.items()},
    "h": np.array([[1, 1], [1, -1]]) * math.sqrt(0.5),
}

_Terms = list[tuple[Pauli, complex]]


class ResultPragma(NamedTuple):
    """One pragma.

    Attributes:
        kind: Its first word, such as `expectation` or `probability`.
        observables: The text of each expectation that it asks for: none, one, or one for each
            qubit of a register.
        differentiated: The inputs that `adjoint_gradient` names. Empty means all.
        error: Why its observable cannot be read. The circuit is still good without it.
    """

    kind: str
    line: int
    observables: Sequence[str] = ()
    differentiated: Sequence[str] = ()
    error: str = ""


def read_result(
    text: str, line: int, qubits_of: Callable[[Node], Sequence[int]], qubit_count: int
) -> ResultPragma:
    """Reads what follows `#pragma braket result`.

    Args:
        qubits_of: Evaluates an operand such as `q[0]`.
        qubit_count: The width of the circuit, which is what `all` means.
    """
    tokens = ExprParser(text, 3)
    kind = tokens.peek()[:80]
    reader = _ObservableParser(tokens, qubits_of, qubit_count)
    try:
        if tokens.accept("expectation"):
            observables = reader.observables()
            if tokens.peek():
                raise tokens.unexpected("the end of the line")
            return ResultPragma(kind, line, observables)
        if tokens.accept("adjoint_gradient"):
            tokens.expect("expectation")
            observables = tokens.between("(", reader.observables, ")")
            names = [name for name in iter(lambda: _next_name(tokens), "") if name != "all"]
            return ResultPragma(kind, line, observables, names)
    except QassayError as error:
        return ResultPragma(kind, line, error=at_line(error, line).message)
    return ResultPragma(kind, line)


def _next_name(tokens: ExprParser) -> str:
    tokens.accept(",")
    return tokens.peek() and tokens.name()


class _MatrixFactor(NamedTuple):
    """A matrix, whose first qubit is the highest bit. A 2×2 one may be asked of many qubits."""

    matrix: Any
    qubits: Sequence[int]

    @property
    def is_broadcast(self) -> bool:
        return len(self.matrix) == 2 and len(self.qubits) > 1


class _ObservableParser(NamedTuple):
    tokens: ExprParser
    qubits_of: Callable[[Node], Sequence[int]]
    qubit_count: int

    def observables(self) -> list[str]:
        """Reads a sum of scaled tensor products, or one matrix that is asked of many qubits."""
        products = [self._product()]
        while self.tokens.peek() in ("+", "-"):
            products.append(self._product())
        scale, (first, *others) = products[0]
        if first.is_broadcast and not others and len(products) == 1:
            singles = (first._replace(qubits=[qubit]) for qubit in first.qubits)
            return [terms_to_text(_expand(scale, [single])) for single in singles]
        terms: _Terms = []
        for scale, factors in products:
            terms += _expand(scale, factors)
            _check_count(len(terms))
        return [terms_to_text(terms)]

    def _product(self) -> tuple[float, list[_MatrixFactor]]:
        tokens, scale, factors = self.tokens, 1.0, list[_MatrixFactor]()
        while not factors or tokens.accept("@"):
            while tokens.peek() in ("+", "-"):
                scale *= -1 if tokens.take() == "-" else 1
            if tokens.peek(1) == "*":
                scale *= tokens.number()
                tokens.take()
            factors.append(self._factor())
        return scale, factors

    def _factor(self) -> _MatrixFactor:
        tokens = self.tokens
        if tokens.accept("hermitian"):
            tokens.expect("(")
            matrix = braket_matrix("".join(iter(tokens.take, ")")))
            return _MatrixFactor(matrix, self._targets())
        if tokens.peek() not in _MATRICES:
            raise tokens.unexpected("x, y, z, h, i or hermitian")
        matrix = _MATRICES[tokens.take()]
        if tokens.peek() == "(":
            return _MatrixFactor(matrix, tokens.between("(", self._targets, ")"))
        return _MatrixFactor(matrix, self._targets())

    def _targets(self) -> Sequence[int]:
        if self.tokens.accept("all"):
            return range(self.qubit_count)
        operands = self.tokens.one_or_more(lambda: self.qubits_of(self.tokens.operand()))
        return [qubit for qubits in operands for qubit in qubits]


def _expand(scale: float, factors: Sequence[_MatrixFactor]) -> _Terms:
    """Returns a tensor product as Pauli strings with coefficients."""
    qubits = [qubit for factor in factors for qubit in factor.qubits]
    if len(set(qubits)) < len(qubits):
        raise invalid_observable("A tensor product names one qubit twice. Use distinct qubits.")
    terms: _Terms = [(IDENTITY, scale)]
    for factor in factors:
        parts = _decompose(factor)
        _check_count(len(terms) * len(parts))
        terms = [(a.times(b)[1], x * y) for a, x in terms for b, y in parts]
    return terms


def _decompose(factor: _MatrixFactor) -> _Terms:
    matrix, qubits = factor
    if not 0 < len(qubits) <= MAX_MATRIX_QUBITS or matrix.shape != (2 ** len(qubits),) * 2:
        raise invalid_observable(
            f"Each factor of an observable needs n qubits, from 1 to {MAX_MATRIX_QUBITS}, and "
            f"2^n rows of 2^n numbers. This one has {len(qubits)} qubits and {len(matrix)} rows."
        )
    if not np.isfinite(matrix).all():
        raise invalid_observable("A matrix holds a number that is not finite. Check its entries.")
    return [(Pauli.from_letters(word, qubits), value) for word, value in decompose(matrix)]


def _check_count(count: int) -> None:
    if count > MAX_TERMS:
        raise invalid_observable(
            f"The observable expands to over {MAX_TERMS:,} Pauli strings. Put matrices and `h` "
            "on fewer qubits."
        )
