"""Tests a conjecture's prediction on one circuit, and writes the outcome as a message."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from qassay.v1 import conjecture_pb2 as pb
from qassay.v1.scaling_pb2 import ScalingFit
from qassay_discovery.conjectures.conjecture import Conjecture, Prediction
from qassay_discovery.conjectures.judging import (
    INDETERMINATE,
    MEETS,
    VIOLATES,
    Judgement,
    Measurements,
    describe,
    judge,
)
from qassay_discovery.conjectures.measuring import measure_algebra, measure_point
from qassay_discovery.conjectures.variants import Variant, gate_list
from qassay_engine.scaling import Point, conclude
from qassay_wire.findings import fit_to_proto
from qassay_wire.values import value_to_proto

_MAX_LISTED_GATES = 4000
# Beside a prediction about the algebra, variances are only context.
_CONTEXT_SECONDS = 0.5
_OUTCOME_PHRASES = {
    MEETS: "meets the prediction",
    VIOLATES: "violates the prediction",
    INDETERMINATE: "is indeterminate",
}


def gather_evidence(
    conjecture: Conjecture,
    variant: Variant,
    features: dict[str, Any],
    deadline: float,
    report: Callable[[float], None],
) -> pb.ConjectureEvidence:
    """Returns the evidence, with `circuit_index` left for the caller.

    `deadline` is on the monotonic clock, and `report` is called with the fraction done.
    """
    began = time.monotonic()
    prediction = conjecture.prediction
    measured = _measure(conjecture, variant, deadline, report)
    judgement = judge(prediction, measured)
    normalized = _judge_normalized(prediction, measured, variant)
    if not normalized or normalized.observed == judgement.observed:
        normalized = judgement
    observed: object = judgement.observed
    if isinstance(observed, tuple):
        observed = [end if math.isfinite(end) else None for end in observed]
    return pb.ConjectureEvidence(
        variant_id=variant.name,
        family_params=variant.describe(conjecture.n_range[1]),
        features=value_to_proto(features, "features"),
        regenerate=pb.Regeneration(
            seed=variant.seed,
            variant=variant.number,
            test_family=value_to_proto(asdict(variant.family), "test_family"),
        ),
        points=measured.points,
        fit=measured.fit,
        dla=measured.algebra,
        quantity=pb.ObservedQuantity(
            quantity=prediction.quantity,
            op=prediction.op,
            value=value_to_proto(prediction.value, "value"),
            observed=value_to_proto(observed, "observed"),
        ),
        outcome=judgement.outcome,
        meets=None if judgement.outcome == INDETERMINATE else judgement.outcome == MEETS,
        reason=_reason(prediction, measured, judgement, normalized),
        timed_out=measured.timed_out,
        elapsed_ms=1000 * (time.monotonic() - began),
        normalized_outcome=normalized.outcome,
    )


def counterexample(
    conjecture: Conjecture, variant: Variant, item: pb.ConjectureEvidence
) -> pb.Counterexample:
    """Returns a violation's evidence with the circuit itself."""
    smallest, largest = conjecture.n_range
    n = largest if variant.gate_count(largest) <= _MAX_LISTED_GATES else smallest
    kept = pb.Counterexample.DESCRIPTOR.fields_by_name
    shared = {field.name: value for field, value in item.ListFields() if field.name in kept}
    return pb.Counterexample(**shared, ir=gate_list(variant.circuit(n)), ir_qubit_count=n)


def _measure(
    conjecture: Conjecture, variant: Variant, deadline: float, report: Callable[[float], None]
) -> Measurements:
    algebra = None
    if conjecture.prediction.quantity == "log2_dla_dimension":
        algebra = measure_algebra(variant, conjecture.dla_probe_qubits, deadline - time.monotonic())
    widths = conjecture.widths
    points: list[pb.ConjecturePoint] = []
    for n in widths:
        report(len(points) / len(widths))
        seconds = deadline - time.monotonic()
        if seconds <= 0:
            return Measurements(points, None, algebra, timed_out=True)
        points.append(
            measure_point(variant, n, min(seconds, _CONTEXT_SECONDS) if algebra else seconds)
        )
        if points[-1].status == "budget_exhausted":
            break  # A wider circuit would only need more.
    fit = _fit(points, variant) if len(points) == len(widths) else None
    timed_out = not algebra and points[-1].status == "budget_exhausted"
    return Measurements(points, fit, algebra, timed_out)


def _fit(points: Sequence[pb.ConjecturePoint], variant: Variant) -> ScalingFit | None:
    measured = [
        Point(
            point.qubit_count,
            point.variance if point.HasField("variance") else None,
            point.interval.low,
            point.interval.high,
            point.largest_coefficient**2,
        )
        for point in points
        if point.HasField("interval")
    ]
    return fit_to_proto(conclude(measured, variant.seed), variant.layer_count) if measured else None


def _judge_normalized(
    prediction: Prediction, measured: Measurements, variant: Variant
) -> Judgement | None:
    """Judges again with the largest coefficient made 1, if it changes with the width."""
    sizes = [point.largest_coefficient for point in measured.points]
    if not measured.fit or not all(sizes) or len(set(sizes)) == 1:
        return None
    points = []
    for point, size in zip(measured.points, sizes, strict=True):
        rescaled = pb.ConjecturePoint()
        rescaled.CopyFrom(point)
        if point.HasField("variance"):
            rescaled.variance /= size**2
        rescaled.interval.low /= size**2
        rescaled.interval.high /= size**2
        rescaled.largest_coefficient = 1
        points.append(rescaled)
    return judge(prediction, measured._replace(points=points, fit=_fit(points, variant)))


def _reason(
    prediction: Prediction, measured: Measurements, judgement: Judgement, normalized: Judgement
) -> str:
    if normalized.outcome == judgement.outcome or normalized.observed is None:
        return judgement.reason
    first, last = measured.points[0], measured.points[-1]
    factor = (last.largest_coefficient / first.largest_coefficient) ** 2
    verb = "may be" if normalized.outcome == INDETERMINATE else "is"
    return (
        f"{judgement.reason} This outcome {verb} an artefact of the observable's normalization, "
        f"which alone multiplies the variance by {factor:.3g} from {first.qubit_count} to "
        f"{last.qubit_count} qubits. With its largest coefficient rescaled to 1, "
        f"{prediction.quantity} is {describe(normalized.observed)} and the circuit "
        f"{_OUTCOME_PHRASES[normalized.outcome]}."
    ).lstrip()
