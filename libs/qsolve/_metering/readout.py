"""Measures independent readout errors, and undoes them on counts."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.optimize import nnls

from qsolve._circuits.distributions import Distribution

# For each classical bit, bit 0 first: P(1 given 0) and P(0 given 1).
Readout = tuple[tuple[float, float], ...]

_MAX_BITS = 20
_MAX_VARIANT_OUTCOMES = 512


def inverted(counts: Distribution, readout: Readout | None) -> Distribution:
    """Returns the counts that would give these after `readout`. Some may be negative.

    Errors that are unknown, or too large or too many to invert, leave the counts as they are.
    """
    if not readout or len(readout) > _MAX_BITS or max(map(sum, readout)) > 0.999:
        return counts
    dense = np.zeros(2 ** len(readout))
    dense[counts.outcomes] = counts.weights
    for bit, (up, down) in enumerate(readout):
        pairs = dense.reshape(-1, 2, 2**bit)
        misread = (up * pairs[:, 0] - down * pairs[:, 1]) / (1 - up - down)
        pairs[:, 0] += misread
        pairs[:, 1] -= misread
    return Distribution(np.arange(len(dense), dtype=counts.outcomes.dtype), dense, counts.total)


def variants(counts: Distribution, readout: Readout | None) -> Iterator[Distribution]:
    """Yields what M3, least squares and Bayesian unfolding make of a few outcomes' counts."""
    if not readout or len(counts.outcomes) > _MAX_VARIANT_OUTCOMES:
        return
    matrix, seen = np.ones((len(counts.outcomes),) * 2), counts.weights / counts.total
    for bit, (up, down) in enumerate(readout):
        values = (counts.outcomes >> bit & 1).astype(int)
        matrix *= np.array([[1 - up, down], [up, 1 - down]])[np.ix_(values, values)]
    found = [np.linalg.lstsq(matrix / matrix.sum(axis=0), seen)[0], nnls(matrix, seen)[0]]
    unfolded = np.ones(len(seen))
    for step in range(1, 257):
        unfolded = unfolded * (matrix.T @ (seen / (matrix @ unfolded)))
        found += [unfolded] if step < 8 or step.bit_count() < 3 else []
    yield from (Distribution(counts.outcomes, weights, weights.sum()) for weights in found)


def flipped(
    counts: Distribution, readout: Readout | None, mask: int
) -> tuple[Distribution, Readout | None]:
    """Returns counts and their readout errors with 0 and 1 exchanged on the bits of `mask`."""
    order = (counts.outcomes ^ mask).argsort()
    errors = tuple((b, a) if mask >> i & 1 else (a, b) for i, (a, b) in enumerate(readout or ()))
    exchanged = Distribution(counts.outcomes[order] ^ mask, counts.weights[order], counts.total)
    return exchanged, readout and errors


def calibrated(runs: Iterable[tuple[int, Distribution]], bit_count: int) -> Readout | None:
    """Returns the errors seen in runs that each prepared one outcome, or None if they are too few.

    Args:
        runs: The outcome that was prepared, and the counts that came back.
    """
    shots, flips = np.zeros((bit_count, 2)), np.zeros((bit_count, 2))
    for prepared, counts in runs:
        for bit in range(bit_count):
            value = prepared >> bit & 1
            shots[bit, value] += counts.total
            flips[bit, value] += counts.weights[counts.outcomes >> bit & 1 != value].sum()
    return tuple((up, down) for up, down in (flips / shots).tolist()) if shots.all() else None
