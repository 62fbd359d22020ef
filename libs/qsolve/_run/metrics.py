"""Scores the accuracy of a workflow's quantum value against its reference value."""

import math

from qsolve._folder.manifest import MetricSpec
from qsolve._results import Metrics

_Z_95 = 1.959964


def scale_of(reference: float) -> float:
    """Returns what relative figures are divided by."""
    return max(abs(reference), 1e-12)


def relative_gap(value: float, reference: float) -> float:
    """Returns (value − reference) / |reference|, which is positive when `value` is worse.

    Examples:
        >>> relative_gap(-9.0, -10.0)
        0.1
    """
    return (value - reference) / scale_of(reference)


def compute_metrics(
    metric: MetricSpec,
    quantum: float,
    reference: float,
    *,
    stderr: float | None = None,
    n_test: float | None = None,
) -> Metrics:
    """Returns the accuracy and the verdict; docs/guides/workflows.md has the formulas.

    Args:
        n_test: How many trials an error rate was measured on.
    """
    accuracy_pm = None
    if metric.kind == "error_rate":
        accuracy = 1 - quantum
        allowed = reference + metric.tolerance + (metric.tolerance_abs or 0.0)
        matches = quantum <= allowed + 1e-12
        if n_test is not None and n_test >= 1:
            low, high = _wilson_interval(quantum, n_test)
            accuracy_pm = max(high - quantum, quantum - low)
            matches = matches or low <= allowed
    else:
        scale, distance = scale_of(reference), abs(quantum - reference)
        if metric.kind == "relative_gap":
            accuracy = 1 - max(relative_gap(quantum, reference), 0.0)
        else:
            accuracy = 1 - distance / scale
            accuracy_pm = None if stderr is None else stderr / scale
        matches = (
            accuracy >= 1 - metric.tolerance - 1e-9
            or (metric.tolerance_abs is not None and distance <= metric.tolerance_abs)
            or (stderr is not None and stderr <= 0.25 * scale and distance <= 2 * stderr)
        )
    return Metrics(
        kind=metric.kind,
        accuracy=min(max(accuracy, 0.0), 1.0),
        accuracy_pm=accuracy_pm,
        note=metric.note,
        tolerance=metric.tolerance,
        matches=matches,
    )


def _wilson_interval(rate: float, trials: float) -> tuple[float, float]:
    rate = min(max(rate, 0.0), 1.0)
    weight = _Z_95**2 / trials
    centre = (rate + weight / 2) / (1 + weight)
    half = _Z_95 * math.sqrt((rate * (1 - rate) + weight / 4) / trials) / (1 + weight)
    return max(centre - half, 0.0), min(centre + half, 1.0)
