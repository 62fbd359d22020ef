"""How far a kernel's entries differ, and how many shots it takes to see that."""

from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats

# Entries that differ by less than this share of their size differ only by rounding.
_ROUNDING = 1e-10
_MOST_SHOTS = 1e300
_NORMAL_QUANTILE = 1.959964


class EntrySpread(NamedTuple):
    """Statistics of the entries off the diagonal.

    Attributes:
        shots: Those for each entry at which its standard error is half the entries' standard
            deviation, or None if all are equal.
    """

    mean: float
    variance: float
    median: float
    shots: float | None


def off_diagonal(kernel: Floats) -> Floats:
    return kernel[np.triu_indices(len(kernel), 1)]


def entry_spread(kernel: Floats) -> EntrySpread:
    """Returns the statistics of a kernel of two or more rows.

    Examples:
        >>> kernel = np.array([[1, 0.25, 0.5], [0.25, 1, 0.75], [0.5, 0.75, 1]])
        >>> round(entry_spread(kernel).shots)
        20
    """
    entries = off_diagonal(kernel)
    mean, variance, median = float(entries.mean()), float(entries.var()), float(np.median(entries))
    # A wide map's variance can be too small for a float, though this ratio is not.
    relative = float((entries / mean).var()) if mean else 0.0
    if relative <= _ROUNDING**2:
        return EntrySpread(mean, 0.0, median, None)
    shots = 4 * float((entries / mean * (1 - entries)).mean()) / relative / mean
    return EntrySpread(mean, variance, median, min(shots, _MOST_SHOTS))


def spread_intervals(kernel: Floats) -> tuple[tuple[float, float], tuple[float, float]]:
    """Returns 95% intervals for the mean and the variance, if three or more rows are a sample.

    Pairs that share a row are not independent, so the jackknife leaves out one row at a time.
    """
    count, mean = len(kernel), float(off_diagonal(kernel).mean())
    centered = kernel - mean
    np.fill_diagonal(centered, 0)
    squares, pair_count = centered**2, (count - 1) * (count - 2)
    means = (centered.sum() - 2 * centered.sum(axis=1)) / pair_count
    variances = (squares.sum() - 2 * squares.sum(axis=1)) / pair_count - means**2

    def around(value: float, left_out: Floats) -> tuple[float, float]:
        margin = _NORMAL_QUANTILE * float(np.sqrt((count - 1) * left_out.var()))
        return max(value - margin, 0.0), value + margin

    return around(mean, means), around(float(squares.sum()) / (count * (count - 1)), variances)
