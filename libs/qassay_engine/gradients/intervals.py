"""Confidence intervals that assume nothing of a distribution's shape."""

import math
from typing import Any

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.gradients.result import LEVEL, Estimate


def gamma_intervals(counts: Floats) -> list[Estimate]:
    """Returns intervals for sums of positive parts, by Fay and Feuer, Stat. Med. 16, 791 (1997).

    Args:
        counts: Rows of the sums, of their variances, and of the largest part that one more
            draw could add to each.
    """
    from scipy.special import gammaincinv  # Slow to import, and most jobs do not come here.

    def quantile(mean: Floats, variance: Floats, probability: float) -> Any:
        with np.errstate(all="ignore"):
            scale = variance / mean
            found = gammaincinv(mean / scale, probability) * scale
            return np.where(scale > 0, found, mean).tolist()

    sums, variances, largest = counts
    lows = quantile(sums, variances, (1 - LEVEL) / 2)
    highs = quantile(sums + largest, variances + largest**2, (1 + LEVEL) / 2)
    return [
        Estimate(None if high and not value else value, low, high)
        for value, low, high in zip(sums.tolist(), lows, highs, strict=True)
    ]


def median_interval(values: Floats) -> tuple[float, float] | None:
    """Returns the narrowest pair of order statistics that covers the median at 95%, if any.

    Examples:
        >>> median_interval(np.arange(1.0, 17.0)), median_interval(np.arange(5.0))
        ((4.0, 13.0), None)
    """
    count, ranks = len(values), np.arange(1, len(values))
    log_ways = np.cumsum([0, *np.log((count + 1 - ranks) / ranks)])
    rank = int((np.cumsum(np.exp(log_ways - count * math.log(2))) <= (1 - LEVEL) / 2).sum())
    ordered = np.sort(values).tolist()
    return (ordered[rank - 1], ordered[-rank]) if rank else None


def mean_estimate(values: Floats) -> Estimate:
    """Returns the mean of values that cannot be negative, within two standard errors."""
    mean, error = float(values.mean()), 2 * float(values.std(ddof=1)) / math.sqrt(len(values))
    return Estimate(mean, max(mean - error, 0.0), mean + error)
