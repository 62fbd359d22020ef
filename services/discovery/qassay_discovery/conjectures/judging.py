"""Judges one circuit's measurements against a prediction. Doubtful ones are indeterminate."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from qassay.v1 import conjecture_pb2 as pb
from qassay.v1.scaling_pb2 import ScalingFit, Verdict
from qassay_discovery.conjectures.conjecture import Prediction
from qassay_discovery.conjectures.predicate import COMPARISONS
from qassay_engine.scaling import FLAT_BETA

MEETS = pb.PREDICTION_OUTCOME_MEETS
VIOLATES = pb.PREDICTION_OUTCOME_VIOLATES
INDETERMINATE = pb.PREDICTION_OUTCOME_INDETERMINATE


Observed = tuple[float, float] | str | None


class Measurements(NamedTuple):
    """What is known of one circuit. `fit` is None unless every point ran."""

    points: Sequence[pb.ConjecturePoint]
    fit: ScalingFit | None = None
    algebra: pb.ConjectureAlgebra | None = None
    timed_out: bool = False


class Judgement(NamedTuple):
    outcome: pb.PredictionOutcome.ValueType
    observed: Observed
    reason: str = ""


def judge(prediction: Prediction, measured: Measurements) -> Judgement:
    observed, doubt = _OBSERVERS[prediction.quantity](prediction, measured)
    if observed is None or doubt:
        judgement = Judgement(INDETERMINATE, observed, doubt)
    else:
        judgement = _compare(prediction, observed)
    if measured.timed_out and judgement.outcome != VIOLATES:
        reason = "Its budget ran out. Raise it, or use fewer layers or qubits."
        return Judgement(INDETERMINATE, observed, reason)
    return judgement


def describe(observed: tuple[float, float] | str) -> str:
    """Returns an observation in words.

    Examples:
        >>> describe((0.5, 0.5)), describe((0.125, 0.25)), describe((3.0, math.inf))
        ('0.5', '0.125 to 0.25', 'at least 3')
    """
    if isinstance(observed, str):
        return observed
    low, high = (f"{end:.3g}" for end in observed)
    return low if low == high else f"at least {low}" if high == "inf" else f"{low} to {high}"


def _compare(prediction: Prediction, observed: tuple[float, float] | str) -> Judgement:
    ends = [observed] if isinstance(observed, str) else observed
    satisfied = [COMPARISONS[prediction.op](end, prediction.value) for end in ends]
    if all(satisfied):
        return Judgement(MEETS, observed)
    if not any(satisfied):
        return Judgement(VIOLATES, observed)
    reason = f"The observed interval lies on both sides of {prediction.value:g}."
    return Judgement(INDETERMINATE, observed, reason)


def _beta(_: Prediction, measured: Measurements) -> tuple[Observed, str]:
    interval = _beta_interval(measured)
    doubt = _doubt(measured.points)
    if interval is None and measured.fit and not doubt:
        doubt = f"There is no fit. {measured.fit.verdict_reason}"
    return interval, doubt


def _verdict(prediction: Prediction, measured: Measurements) -> tuple[Observed, str]:
    fit, interval = measured.fit, _beta_interval(measured)
    verdict = fit and Verdict.Name(fit.verdict).removeprefix("VERDICT_").lower()
    doubt = _doubt(measured.points)
    if doubt or not fit:
        return verdict, doubt
    named = prediction.value if prediction.op == "in" else [prediction.value]
    if verdict == "inconclusive" and verdict not in named:
        doubt = f"The fit is inconclusive. {fit.verdict_reason}"
    elif fit.verdict_basis == "beta_upper":
        doubt = "The fit is polynomial only because β is small: the power law did not win."
    elif verdict == "barren_plateau" and interval and interval[0] <= FLAT_BETA:
        doubt = f"The points' bounds allow a β of {FLAT_BETA} or less, which is no plateau."
    return verdict, doubt


def _last_variance(_: Prediction, measured: Measurements) -> tuple[Observed, str]:
    points = measured.points
    doubt = _doubt(points, only_last_is_used=True)
    if not measured.fit or not points[-1].HasField("interval"):
        return None, doubt
    return (points[-1].interval.low, points[-1].interval.high), doubt


def _log2_dimension(_: Prediction, measured: Measurements) -> tuple[Observed, str]:
    if not measured.algebra or not measured.algebra.HasField("log2_interval"):
        return None, "The algebra has no dimension above 0."
    return (measured.algebra.log2_interval.low, measured.algebra.log2_interval.high), ""


_OBSERVERS = {
    "beta_upper95": _beta,
    "verdict": _verdict,
    "variance_at_max_n": _last_variance,
    "log2_dla_dimension": _log2_dimension,
}


def _beta_interval(measured: Measurements) -> tuple[float, float] | None:
    """Returns the fit's interval, widened to what the end points allow if any is truncated."""
    if not measured.fit or not measured.fit.HasField("exponential"):
        return None
    fitted = measured.fit.exponential.beta_ci95
    points = [point for point in measured.points if point.HasField("interval")]
    if all(point.interval.low == point.interval.high for point in points):
        return fitted.low, fitted.high
    first, last = points[0], points[-1]
    span = last.qubit_count - first.qubit_count
    flattest = math.log2(first.interval.low / last.interval.high) / span
    steepest = math.log2(first.interval.high / last.interval.low) / span
    return min(fitted.low, flattest), max(fitted.high, steepest)


def _doubt(points: Sequence[pb.ConjecturePoint], only_last_is_used: bool = False) -> str:
    for point in points:
        if point.HasField("error"):
            return f"At {point.qubit_count} qubits: {point.error.message}"
    for point in points[-1:] if only_last_is_used else points:
        if point.loose:
            return (
                f"The variance at {point.qubit_count} qubits is only loosely bounded. Use fewer "
                "layers or qubits."
            )
    return ""
