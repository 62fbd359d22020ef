"""Finds the observable whose mean a script computes from a state's amplitudes."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from qassay_engine.arrays import Complexes
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum
from qassay_frontends.watching import OutcomeReadout
from qassay_runner.problems.diagonals import StringSearch
from qassay_runner.problems.probing import snapped
from qassay_runner.problems.problem import NotAMean, unreadable
from qassay_runner.problems.vectors import expectation, matrix_terms

_FEW_QUBITS = 3
_MAX_MATRIX_QUBITS = 6
_MAX_OVERLAP_QUBITS = 8
_MAX_PAIR_QUBITS = 16


def some_state(width: int, draws: np.random.Generator) -> Complexes:
    state: Complexes = draws.normal(size=2 << width).view(complex)
    return state / np.linalg.norm(state)


def find_terms(
    width: int, cost: Callable[[Complexes], float], draws: np.random.Generator, precision: float
) -> PauliSum:
    """Returns the terms whose mean the cost is, up to a constant. Qubit j is bit j of an index.

    Raises:
        QassayError: `unsupported_cost` if it is no mean, or has too many terms to find.
    """
    first, second = some_state(width, draws), some_state(width, draws)
    second -= first * np.vdot(first, second)
    second /= np.linalg.norm(second)
    states = [first, second, (first + second) / 2**0.5, (first - second) / 2**0.5]
    states.append(first * np.exp(2j * np.pi * draws.random(len(first))))
    values = list(map(cost, states))
    error = 64 * precision * max(*map(abs, values), np.ptp(values) * 2 ** (width / 2))
    if np.ptp(values) == 0:
        return {}
    # The means in two orthogonal states have the same sum in every basis of their plane.
    if not abs(values[0] + values[1] - values[2] - values[3]) <= 16 * error:
        raise NotAMean
    if abs(values[4] - values[0]) <= error:
        readout = OutcomeReadout(tuple(range(width)))
        strings = StringSearch(
            readout, lambda found: cost(np.sqrt(found.vector()) + 0j), draws, 8 * precision
        ).run()
        return {Pauli(z=mask): coefficient for mask, coefficient in strings.items()}
    for terms in _TermSearch(width, cost, draws).candidates():
        misses = [v - expectation(terms, state) for v, state in zip(values, states, strict=True)]
        if np.ptp(misses) <= 64 * error:
            short = {pauli: snapped(c, error) for pauli, c in terms.items() if pauli != IDENTITY}
            return {pauli: coefficient for pauli, coefficient in short.items() if coefficient}
    raise unreadable(
        f"computes its cost from the amplitudes of {width} qubits with a matrix of its own, which "
        f"can be found up to {_MAX_MATRIX_QUBITS}"
    )


class _TermSearch:
    def __init__(
        self, width: int, cost: Callable[[Complexes], float], draws: np.random.Generator
    ) -> None:
        self._width, self._size, self._cost, self._draws = width, 1 << width, cost, draws

    def candidates(self) -> Iterator[PauliSum]:
        if _FEW_QUBITS < self._width <= _MAX_PAIR_QUBITS:
            yield self._pairs()
        if _FEW_QUBITS < self._width <= _MAX_OVERLAP_QUBITS:
            yield from self._overlap()
        if self._width <= _MAX_MATRIX_QUBITS:
            upper = np.zeros((self._size, self._size), complex)
            for row, column in itertools.combinations(range(self._size), 2):
                upper[row, column] = self._entry(row, column)
            yield matrix_terms(upper + upper.conj().T + np.diag(self._diagonal))

    def _pairs(self) -> PauliSum:
        """Fits every term on one or two qubits to the cost in random product states."""
        factors = list(itertools.product(range(self._width), range(3)))
        pairs = (p for p in itertools.combinations(factors, 2) if p[0][0] != p[1][0])
        strings = [(), *((factor,) for factor in factors), *pairs]
        spins = self._draws.normal(size=(len(strings) * 5 // 4, self._width, 4)).view(complex)
        spins /= np.linalg.norm(spins, axis=2, keepdims=True)
        cross = 2 * spins[..., 0].conj() * spins[..., 1]
        means = np.stack([cross.real, cross.imag, 2 * abs(spins[..., 0]) ** 2 - 1], axis=2)
        ones = np.ones(len(spins))
        columns = [functools.reduce(np.multiply, (means[:, *f] for f in s), ones) for s in strings]
        states: Any = (functools.reduce(np.kron, list(qubits[::-1])) for qubits in spins)
        costs = list(map(self._cost, states))
        found = np.linalg.lstsq(np.transpose(columns), costs)[0]
        return {
            Pauli.from_letters("".join("XYZ"[axis] for _, axis in s), (q for q, _ in s)): c
            for s, c in zip(strings, found.tolist(), strict=True)
        }

    def _overlap(self) -> Iterator[PauliSum]:
        """Yields a constant plus a multiple of one projector, which one row of it determines."""
        for pivot in {int(np.argmin(self._diagonal)), int(np.argmax(self._diagonal))}:
            row = np.array([self._entry(pivot, k) if k != pivot else 0 for k in range(self._size)])
            other = int(np.argmax(abs(row)))
            gap = self._diagonal[pivot] - self._diagonal[other]
            root = np.hypot(gap, 2 * abs(row[other]))
            for corner in ((gap + root) / 2, (gap - root) / 2):
                if corner:
                    row[pivot] = corner
                    yield matrix_terms(np.outer(row.conj(), row) / corner)

    @functools.cached_property
    def _diagonal(self) -> list[float]:
        return [self._cost(self._state(index, index, 1)) for index in range(self._size)]

    def _entry(self, row: int, column: int) -> complex:
        middle = (self._diagonal[row] + self._diagonal[column]) / 2
        real, imaginary = (self._cost(self._state(row, column, p)) - middle for p in (1, -1j))
        return complex(real, imaginary)

    def _state(self, first: int, second: int, phase: complex) -> Complexes:
        state = np.zeros(self._size, complex)
        state[first], state[second] = 1, phase
        state /= np.linalg.norm(state)
        return state
