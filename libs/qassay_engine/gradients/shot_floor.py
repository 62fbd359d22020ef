"""The variance that a fixed number of shots adds to each parameter-shift derivative."""

from dataclasses import replace

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.gradients.rates import Rates
from qassay_engine.gradients.result import Estimate, GradientStatistics


def with_shot_floor(
    statistics: GradientStatistics, rates: Rates, noise: Estimate, shot_count: int
) -> tuple[GradientStatistics, Floats]:
    """Returns the statistics of the estimated derivatives, and the variance that each gained.

    Each of a weight's m rotations is shifted both ways, and each such cost gets `shot_count`
    shots. With equal rates a, that adds m a² σ² / (2 · shot_count).

    Args:
        noise: σ², the variance of a cost from one shot.
    """
    shares = rates.summed**2 / np.maximum(rates.counts, 1) / (2 * shot_count)

    def raised(estimate: Estimate, share: float) -> Estimate:
        value, low, high = estimate
        floor = share * (noise.value or 0)
        return Estimate(
            None if value is None else value + floor,
            low + share * noise.low,
            high + share * noise.high,
        )

    mean = raised(statistics.variance_mean, float(shares.mean()))
    steady = float(statistics.means @ statistics.means)
    estimated = replace(
        statistics,
        number_kind="sampled" if statistics.number_kind == "sampled" else "approximate",
        variances=list(map(raised, statistics.variances, shares.tolist())),
        variance_mean=mean,
        cost_variance=raised(statistics.cost_variance, 1 / shot_count),
        norm_rms=mean.value and (mean.value * len(shares) + steady) ** 0.5,
        norm_mean=None,
        abs_means=None,
    )
    return estimated, shares * (noise.value or 0)
