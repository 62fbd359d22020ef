"""Fits gradient variance against width, as an exponential and as a power law."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.draws import side_generator
from qassay_engine.plateau import Verdict

_MIN_WIDTHS = 4
_MIN_SIGMA = 0.02
_REFIT_COUNT = 1000
_DECISIVE_AIC = 2.0
FLAT_BETA = 0.1


class Point(NamedTuple):
    """The mean variance at one width, with its interval and the observable's squared size."""

    qubit_count: int
    variance: float | None
    low: float
    high: float
    observable_scale: float = 1.0
    rounding_floor: float = 0.0


class Line(NamedTuple):
    """log2(variance) = intercept - decay · x, where x is the width or its log2."""

    decay: float
    interval: tuple[float, float]
    intercept: float
    r_squared: float
    aic: float


class Fit(NamedTuple):
    """Both models, and what follows from them."""

    verdict: Verdict
    reason: str
    basis: str | None = None
    exponential: Line | None = None
    power_law: Line | None = None


class Conclusion(NamedTuple):
    """A fit, the same without the observable's own change of size, and both in words."""

    fit: Fit
    normalized: Fit
    summary: str


def conclude(points: Sequence[Point], seed: int) -> Conclusion:
    """Fits the points of one depth, which are in order of width."""
    fit = fit_scaling(points, seed)
    widths = f"from {points[0].qubit_count} to {points[-1].qubit_count} qubits"
    if fit.verdict == "barren_plateau" and fit.exponential:
        summary = (
            f"The variance falls exponentially {widths}, by a factor of "
            f"{2**fit.exponential.decay:.3g} for each added qubit: the mark of a barren plateau."
        )
    elif fit.verdict == "polynomial" and fit.power_law:
        summary = (
            f"The variance goes roughly as n^{round(-fit.power_law.decay, 2) + 0:g} {widths}: "
            "no sign of a barren plateau at this depth."
        )
    else:
        summary = f"Nothing can be concluded. {fit.reason}"

    scales = [point.observable_scale for point in points]
    if (normalized := normalized_fit(points, fit, seed)) is fit:
        return Conclusion(fit, fit, summary)
    changes = max(scales) >= 1.01 * min(scales)
    if changes and (scales[-1] < scales[0] or normalized.verdict != fit.verdict):
        summary += (
            f" The observable's normalization alone multiplies it by {scales[-1] / scales[0]:.3g} "
            "over these widths; without that, the verdict is "
            f"{normalized.verdict.replace('_', ' ')}."
        )
    return Conclusion(fit, normalized, summary)


def normalized_fit(points: Sequence[Point], fit: Fit, seed: int) -> Fit:
    """Returns the fit of each variance over its observable's scale, or `fit` if there is none."""
    if not fit.exponential or min(point.observable_scale for point in points) <= 0:
        return fit
    return fit_scaling([_normalized(point) for point in points], seed)


def fit_scaling(points: Sequence[Point], seed: int, *, scatter: bool = True) -> Fit:
    """Fits log2(variance) against n and against log2(n), and compares the two by AIC.

    Without `scatter`, the slopes' intervals cover only the points' own errors.
    """
    if obstacle := _obstacle(points):
        return Fit("inconclusive", obstacle)
    widths, variances, lows, highs, _, _ = np.array(points, float).T
    heights, sigmas = np.log2(variances), np.log2(highs / lows) / 3.92
    noise = side_generator(seed, 3).normal(size=(_REFIT_COUNT, len(points)))
    exponential, power_law = (
        _fit_line(x, heights, sigmas, noise, scatter) for x in (widths, np.log2(widths))
    )
    lead = power_law.aic - exponential.aic
    low, high = exponential.interval
    evidence = (
        f"The {'exponential' if lead >= 0 else 'power law'} fits better by {abs(lead):.3g} in AIC "
        f"({_DECISIVE_AIC:g} is decisive), and β lies between {low:.3g} and {high:.3g} "
        f"(above {FLAT_BETA} is a real decay)."
    )
    if lead >= _DECISIVE_AIC and low > FLAT_BETA:
        return Fit("barren_plateau", evidence, "aic_beta_lower", exponential, power_law)
    if -lead >= _DECISIVE_AIC:
        return Fit("polynomial", evidence, "aic_power_law", exponential, power_law)
    if high <= FLAT_BETA:
        return Fit("polynomial", evidence, "beta_upper", exponential, power_law)
    return Fit("inconclusive", f"{evidence} Try more widths.", None, exponential, power_law)


def _obstacle(points: Sequence[Point]) -> str | None:
    for width, variance, low, high, _, floor in points:
        if high <= floor:
            return f"Every gradient is zero at {width} qubits. Check the observable."
        if not variance and high < 1e-200:
            return f"The variance at {width} qubits is too small for a float. Leave that width out."
        if not variance or not low or high > 2 * low:
            return f"The variance at {width} qubits is too uncertain to fit. Use more samples."
    if len(points) < _MIN_WIDTHS:
        return f"A fit needs {_MIN_WIDTHS} widths and has {len(points)}. Add more."
    if points[-1].qubit_count < 2 * points[0].qubit_count:
        return "The largest width must be at least twice the smallest. Widen the range."
    return None


def _fit_line(x: Floats, y: Floats, sigmas: Floats, noise: Floats, scatter: bool) -> Line:
    weights = np.maximum(sigmas, _MIN_SIGMA) ** -2
    weights /= weights.mean()
    x_mean, y_mean = np.average([x, y], axis=1, weights=weights)
    influence = -weights * (x - x_mean) / (weights @ (x - x_mean) ** 2)
    decay = influence @ (y - y_mean)
    residual = weights @ (y - y_mean + decay * (x - x_mean)) ** 2
    total = weights @ (y - y_mean) ** 2
    # Scatter that the points' own errors do not explain is an error of the model. Without
    # it, exact points would give a slope no uncertainty however badly the line fits.
    misfit = max(residual / (len(x) - 2) - np.mean(weights * sigmas**2), 0) if scatter else 0
    refits = decay + (noise * np.sqrt(sigmas**2 + misfit)) @ influence
    low, high = np.quantile(refits, [0.025, 0.975]).tolist()
    return Line(
        decay=float(decay),
        interval=(low, high),
        intercept=float(y_mean + decay * x_mean),
        r_squared=float(1 - residual / total) if total > 1e-20 else 1.0,
        aic=float(len(x) * np.log(max(residual, 1e-12) / len(x)) + 4),
    )


def _normalized(point: Point) -> Point:
    width, variance, low, high, scale, _ = point
    return Point(width, variance and variance / scale, low / scale, high / scale)
