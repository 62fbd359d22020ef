"""How far a kernel's entries differ, and how many shots it takes to see that."""

import math
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats

# Entries that differ by less than this share of their size differ only by rounding.
_ROUNDING = 1e-10
_MOST_SHOTS = 1e300
_NORMAL_QUANTILE, _TAIL = 1.959964, 0.025
# The quartiles come first. The others stand in for them where most entries are equal.
_SHARES = np.array([1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 64])
# The jackknife covers the truth too seldom if fewer entries than this carry a sum.
_LEAST_CARRYING = 50


class EntrySpread(NamedTuple):
    """Statistics of the entries off the diagonal.

    Attributes:
        shots: Those for each entry at which the quartiles are two standard errors apart, and at
            least 1 / mean. None if all or nearly all entries are equal.
    """

    mean: float
    variance: float
    median: float
    shots: float | None


class SpreadIntervals(NamedTuple):
    """95% intervals for the mean and the variance.

    Attributes:
        is_loose: Whether a few entries carry either, so that its interval is only a bound.
    """

    mean: tuple[float, float]
    variance: tuple[float, float]
    is_loose: bool


def off_diagonal(kernel: Floats) -> Floats:
    return kernel[np.triu_indices(len(kernel), 1)]


def entry_spread(kernel: Floats) -> EntrySpread:
    """Returns the statistics of a kernel of two or more rows.

    Examples:
        >>> kernel = np.array([[1, 0.25, 0.5], [0.25, 1, 0.75], [0.5, 0.75, 1]])
        >>> round(entry_spread(kernel).shots)
        30
    """
    entries = off_diagonal(kernel)
    mean, variance, median = float(entries.mean()), float(entries.var()), float(np.median(entries))
    # A wide map's variance can be too small for a float, though this ratio is not.
    relative = float((entries / mean).var()) if mean else 0.0
    if relative <= _ROUNDING**2:
        return EntrySpread(mean, 0.0, median, None)
    shots = _typical_shots(entries)
    shots = None if shots is None else min(max(shots, 1 / mean), _MOST_SHOTS)
    return EntrySpread(mean, variance, median, shots)


def _typical_shots(entries: Floats) -> float | None:
    """Returns the shots that tell a low entry from a high one, whatever the rarest ones are."""
    lows, highs = np.quantile(entries, [_SHARES, 1 - _SHARES]).tolist()
    # An amplitude of 0 is computed as a rounding error, and its entry as the square of one.
    zero = _ROUNDING**2 * highs[-1]
    for low, high in zip(lows, highs, strict=True):
        if (gap := high - low) > max(_ROUNDING * high, zero):
            return float(4 * (low * (1 - low) + high * (1 - high)) / gap / gap)
    return None


def usual_largest(kernel: Floats) -> float:
    """Returns the median over the rows of each one's largest entry off the diagonal."""
    return float(np.median((kernel - np.eye(len(kernel))).max(axis=1)))


def spread_intervals(kernel: Floats) -> SpreadIntervals:
    """Returns the intervals, if three or more rows are a sample.

    Pairs that share a row are not independent, so the jackknife leaves out one row at a time. It
    cannot see entries that are too rare to be drawn, so a bound replaces it if a few dominate.
    """
    count, entries = len(kernel), off_diagonal(kernel)
    mean = float(entries.mean())
    centered = kernel - mean
    np.fill_diagonal(centered, 0)
    squares, pair_count = centered**2, (count - 1) * (count - 2)
    means = (centered.sum() - 2 * centered.sum(axis=1)) / pair_count
    variances = (squares.sum() - 2 * squares.sum(axis=1)) / pair_count - means**2

    def around(terms: Floats, left_out: Floats, is_loose: bool) -> tuple[float, float]:
        value = float(terms.mean())
        if is_loose:
            return 0.0, _upper_bound(value, count // 2)
        margin = _NORMAL_QUANTILE * float(np.sqrt((count - 1) * left_out.var()))
        return max(value - margin, 0.0), value + margin

    is_constant = mean > 0 and np.ptp(entries) <= _ROUNDING * mean
    loose_mean = not is_constant and _is_dominated(entries)
    loose_variance = loose_mean or (not is_constant and _is_dominated(off_diagonal(squares)))
    low, high = around(off_diagonal(squares), variances, loose_variance)
    # No numbers between 0 and 1 have a variance above a quarter.
    return SpreadIntervals(
        around(entries, means, loose_mean), (low, min(high, 0.25)), loose_variance
    )


def _is_dominated(terms: Floats) -> bool:
    """Returns whether a few terms carry their sum, by Kish's effective count."""
    if not terms.any():
        return True
    shares = terms / terms.max()
    return bool(shares.sum() ** 2 < _LEAST_CARRYING * (shares**2).sum())


def _upper_bound(mean: float, pair_count: int) -> float:
    """Returns a bound on the true mean of terms in [0, 1], whatever their distribution.

    A mean over all pairs obeys the Chernoff bound of so many pairs that share no row.
    """
    slack = -math.log(_TAIL) / pair_count
    return min(mean + slack + math.sqrt(slack * (slack + 2 * mean)), 1.0)
