"""Counts or probabilities of bit strings, kept compactly as two arrays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qsolve._circuits.shapes import Floats


class Distribution(NamedTuple):
    """Outcomes as integers in rising order, and their weights.

    Attributes:
        total: What normalises the weights. It exceeds their sum by the weight of any keys that
            are not outcomes of the circuit.
    """

    outcomes: NDArray[Any]
    weights: Floats
    total: float

    def at(self, outcomes: NDArray[Any]) -> Floats:
        """Returns the probability of each of `outcomes`."""
        if not len(self.outcomes):
            return np.zeros(len(outcomes))
        places = np.minimum(self.outcomes.searchsorted(outcomes), len(self.outcomes) - 1)
        return np.where(self.outcomes[places] == outcomes, self.weights[places], 0.0) / self.total

    def fidelity(self, other: "Distribution") -> float:
        """Returns (sum of sqrt(p q))², or 0 if a side is empty."""
        if not self.total or not other.total:
            return 0.0
        overlap = np.sqrt(self.weights / self.total * other.at(self.outcomes)).sum()
        return min(1.0, float(overlap) ** 2)


def outcome_type(clbit_count: int) -> np.dtype[Any]:
    """Returns the smallest type that holds an outcome: Python's own integers beyond 64 bits."""
    return np.min_scalar_type(2**clbit_count - 1)


def from_bit_strings(weights: Mapping[str, float], clbit_count: int) -> Distribution:
    """Reads weights whose keys have no spaces. Keys of another form count towards the total."""
    total = float(sum(weights.values()))
    stray = "".join(weights).encode(errors="replace").translate(None, b"01")
    if stray or set(map(len, weights)) != {clbit_count}:
        weights = {k: w for k, w in weights.items() if len(k) == clbit_count and not k.strip("01")}
    kind = outcome_type(clbit_count)
    digits = np.frombuffer("".join(weights).encode(), np.uint8).reshape(-1, clbit_count) & 1
    outcomes = digits.astype(kind) @ np.array([1 << b for b in reversed(range(clbit_count))], kind)
    values = np.fromiter(weights.values(), float, len(weights))
    order = outcomes.argsort()
    order = order[values[order] > 0]
    return Distribution(outcomes[order], values[order], total)


def without_spaces(weights: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Removes the spaces from keys, and adds the weights of keys that then agree."""
    joined: dict[str, float] = {}
    for key, weight in weights:
        bits = key.replace(" ", "")
        joined[bits] = joined.get(bits, 0.0) + weight
    return joined


def summed(parts: Sequence[Distribution]) -> Distribution:
    """Returns the sum of some counts."""
    if len(parts) == 1:
        return parts[0]
    outcomes, places = np.unique(np.concatenate([p.outcomes for p in parts]), return_inverse=True)
    weights = np.bincount(places, np.concatenate([p.weights for p in parts])).astype(float)
    return Distribution(outcomes, weights, sum(part.total for part in parts))
