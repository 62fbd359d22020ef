"""Finds the Z observable that a script computes from counts, by giving it chosen outcomes.

Simple forms are tried first, since they need few calls, and each is tested before it is believed.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from qassay_engine.arrays import Floats
from qassay_frontends.watching import OutcomeReadout, Outcomes
from qassay_runner.problems.probing import bit_rows, free_share, mixture, snapped
from qassay_runner.problems.problem import NotAMean, unreadable
from qassay_runner.problems.vectors import walsh

Strings = dict[int, float]
"""The coefficient of each mask's Z string."""

MAX_TERM_QUBITS = 17
_MAX_CALLS = 6000
_MAX_SPARSE_OUTCOMES = 16
_MAX_TEST_ROUNDS = 16
_TESTED_WIDE_OUTCOMES = 256


def mean_of(strings: Strings, outcomes: Outcomes) -> float:
    width = outcomes.bits.shape[1]
    if width <= MAX_TERM_QUBITS:
        return float(walsh(outcomes.vector())[list(strings)] @ list(strings.values()))
    masks = np.array([_row(mask, width) for mask in strings], dtype=np.int64).reshape(-1, width)
    signs = 1 - 2 * (outcomes.bits @ masks.T % 2)
    return float(outcomes.probabilities @ signs @ list(strings.values()))


def some_outcomes(readout: OutcomeReadout, draws: np.random.Generator) -> Iterator[Outcomes]:
    """Yields random distributions which, if there are few enough outcomes, cover them all."""
    width = len(readout.qubits)
    room = max(1, int(readout.shots * free_share(readout)) // 2) if readout.shots else 1 << width
    if 1 << width <= room * _MAX_TEST_ROUNDS:
        chunks = np.array_split(draws.permutation(1 << width), -(-(1 << width) // room))
        rows = [bit_rows(chunk, width) for chunk in chunks]
    else:
        size = min(room, _TESTED_WIDE_OUTCOMES), width
        rows = [np.unique(draws.integers(2, size=size, dtype=np.uint8), axis=0) for _ in range(4)]
    for bits in rows:
        yield mixture(readout, bits, draws.uniform(1, 2, len(bits)))


class StringSearch:
    """Finds the Z strings whose mean the function `cost` is, up to a constant.

    Raises:
        QassayError: `unsupported_cost` if it is no mean, or has too many strings to find.
    """

    def __init__(
        self,
        readout: OutcomeReadout,
        cost: Callable[[Outcomes], float],
        draws: np.random.Generator,
        precision: float,
    ) -> None:
        self._readout, self._cost, self._draws = readout, cost, draws
        self._width, self._share = len(readout.qubits), free_share(readout)
        self._at = functools.cache(lambda mask: cost(self._only(mask)))
        ones = (1 << self._width) - 1
        masks = [0, ones, ones // 3, *(self._random_mask() for _ in range(3))]
        self._tests = [(self._only(mask), self._at(mask)) for mask in dict.fromkeys(masks)]
        pair = np.unique([_row(mask, self._width) for mask in masks[-2:]], axis=0)
        mixed = [mixture(readout, pair, np.arange(1.0, len(pair) + 1))]
        self._tests += [(o, cost(o)) for o in [*mixed, *some_outcomes(readout, draws)]]
        self._error = 8 * precision * max(abs(value) for _, value in self._tests)
        if not math.isfinite(sum(value for _, value in self._tests)):
            raise NotAMean
        self._require_mean(masks)

    def run(self) -> Strings:
        for strings in self._candidates():
            if strings is not None and self._fits(strings):
                error = self._error / self._share / max(len(strings) / 64, 1)
                short = {value: snapped(value, error) for value in set(strings.values())}
                return {mask: short[value] for mask, value in strings.items() if short[value]}
        if 1 << self._width <= _MAX_CALLS:
            raise NotAMean
        raise unreadable(
            f"gives the outcomes of {self._width} qubits values that are no short polynomial in "
            f"their bits, and as Pauli strings such a cost can be read up to {MAX_TERM_QUBITS}"
        )

    def _candidates(self) -> Iterator[Strings | None]:
        size = 1 << self._width
        yield {}
        yield self._parity()
        for degree in range(1, 5):
            call_count = sum(math.comb(self._width, k) for k in range(degree + 1))
            if call_count <= min(size // 2, _MAX_CALLS):
                yield self._polynomial(degree)
            if degree == 1 and not self._readout.shots and 6 < self._width <= MAX_TERM_QUBITS:
                yield self._sparse()
        if size <= _MAX_CALLS:
            yield self._from_values(np.array([self._at(mask) for mask in range(size)]))
        elif self._width <= MAX_TERM_QUBITS:
            yield self._sparse()

    def _require_mean(self, masks: list[int]) -> None:
        """Refuses a cost that is not linear over a mixture of two outcomes."""
        for pair in itertools.pairwise(dict.fromkeys(masks)):
            bits = np.array([_row(mask, self._width) for mask in pair])
            outcomes = mixture(self._readout, bits, np.array([1.0, 2.0]))
            own = (outcomes.bits == bits[0]).all(axis=1)
            filler = (1 - self._share) / 2**self._width
            part = (outcomes.probabilities[own].sum() - filler) / self._share
            expected = part * self._at(pair[0]) + (1 - part) * self._at(pair[1])
            if abs(self._cost(outcomes) - expected) > 1000 * self._error:
                raise NotAMean

    def _fits(self, strings: Strings) -> bool:
        misses = [value - mean_of(strings, outcomes) for outcomes, value in self._tests]
        return max(misses) - min(misses) <= self._error * min(len(strings) + 1, 64)

    def _parity(self) -> Strings:
        steps = [self._at(1 << j) - self._at(0) for j in range(self._width)]
        mask = sum(1 << j for j, step in enumerate(steps) if abs(step) > self._error)
        return {mask: -max(steps, key=abs) / 2 / self._share}

    def _polynomial(self, degree: int) -> Strings:
        """Finds each product of a few bits from the outcomes that have only those set."""
        strings: defaultdict[int, float] = defaultdict(float)
        for count in range(1, degree + 1):
            for places in itertools.combinations(range(self._width), count):
                subsets = [
                    sum(itertools.compress((1 << place for place in places), picks))
                    for picks in itertools.product((0, 1), repeat=count)
                ]
                signs = [(-1) ** subset.bit_count() for subset in subsets]
                total = math.fsum(s * self._at(m) for s, m in zip(signs, subsets, strict=True))
                if abs(total) > self._error * count:  # Each bit is (1 - Z) / 2.
                    for sign, subset in zip(signs[1:], subsets[1:], strict=True):
                        strings[subset] += sign * total / (-2) ** count / self._share
        return dict(strings)

    def _sparse(self) -> Strings | None:
        """Finds, by halving, the few outcomes whose values are not the usual one."""
        usual = float(np.median([value for _, value in self._tests]))
        values = np.full(1 << self._width, usual)
        room = (self._readout.shots or 2 * len(values)) // 2
        pending, found = np.array_split(np.arange(len(values)), -(-len(values) // room)), 0
        while pending and found <= _MAX_SPARSE_OUTCOMES:
            block = pending.pop()
            if len(block) == 1:
                values[block] = self._at(int(block[0]))
                found += values[block[0]] != usual
                continue
            weights = self._draws.uniform(1, 2, len(block))
            value = self._cost(mixture(self._readout, bit_rows(block, self._width), weights))
            if abs(value - usual) > self._error:
                pending += np.array_split(block, 2)
        return None if pending else self._from_values(values)

    def _from_values(self, values: Floats) -> Strings:
        coefficients = walsh(values) / len(values) / self._share
        masks = np.flatnonzero(abs(coefficients[1:]) > self._error / 8) + 1
        return dict(zip(masks.tolist(), coefficients[masks].tolist(), strict=True))

    def _only(self, mask: int) -> Outcomes:
        return mixture(self._readout, np.array([_row(mask, self._width)]), np.ones(1))

    def _random_mask(self) -> int:
        return int.from_bytes(self._draws.bytes(self._width // 8 + 1)) % (1 << self._width)


def _row(mask: int, width: int) -> Any:
    return np.array([mask >> j & 1 for j in range(width)], dtype=np.uint8)
