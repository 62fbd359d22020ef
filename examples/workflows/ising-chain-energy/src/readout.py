"""Undoes independent readout errors. Vectors are indexed by outcome, with bit 0 the lowest."""

import functools
from typing import NamedTuple

import numpy as np


class Corrected(NamedTuple):
    """What one circuit's counts say once readout errors are undone.

    Attributes:
        mean: The observable's mean.
        variance: That mean's variance from shot noise, which the correction enlarges.
        distribution: Bit string to weight, with negative weights dropped.
    """

    mean: float
    variance: float
    distribution: dict[str, float]


def correct(counts: dict[str, int], errors: list[list[float]], values: np.ndarray) -> Corrected:
    """Estimates a diagonal observable.

    Args:
        counts: By bit string, with bit 0 on the right.
        errors: For each bit from 0, the chances of reading 0 as 1, and 1 as 0.
        values: The observable's value for each outcome.
    """
    shots = sum(counts.values())
    seen = np.zeros(len(values))
    for bits, count in counts.items():
        seen[int(bits, 2)] = count / shots
    inverses = [np.linalg.inv([[1 - up, down], [up, 1 - down]]) for up, down in errors]
    inverse = functools.reduce(np.kron, reversed(inverses))

    # The mean keeps the negative weights, since dropping them would bias it.
    scores = values @ inverse
    mean = scores @ seen
    variance = (scores - mean) ** 2 @ seen / (shots - 1)
    weights = enumerate((inverse @ seen).tolist())
    distribution = {f"{state:0{len(errors)}b}": weight for state, weight in weights if weight > 0}
    return Corrected(float(mean), float(variance), distribution)
