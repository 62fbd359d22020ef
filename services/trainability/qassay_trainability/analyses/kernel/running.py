"""Runs the kernel analysis in a worker, and writes its result's message."""

from collections.abc import Iterator
from typing import Any

from qassay.v1 import kernel_pb2 as pb
from qassay.v1.common_pb2 import NUMBER_KIND_EXACT, NUMBER_KIND_SAMPLED, Interval, Row
from qassay.v1.loss_pb2 import ModelScore
from qassay.v1.trainability_pb2 import AnalyzeRequest
from qassay_engine.feature_maps.analysis import KernelOutcome, ScaledKernel, analyze_kernel
from qassay_engine.feature_maps.spread import EntrySpread
from qassay_trainability.analyses.kernel.reading import MapReading
from qassay_trainability.analyses.kernel.wording import describe_widths, finding, scale_finding
from qassay_trainability.analysis_record import AnalysisInput
from qassay_trainability.model_scores import score_messages
from qassay_wire.premises import with_premises


def run_kernel(given: AnalysisInput, request: AnalyzeRequest) -> pb.KernelResult:
    reading, own, seed = MapReading(given, request), given.settings.kernel, given.settings.seed
    found = analyze_kernel(
        reading.feature_map,
        reading.source,
        own.row_count or None,
        seed,
        given.resources,
        is_quick=own.is_quick,
    )
    first = found.scales[0]
    ends = (found.intervals.mean, found.intervals.variance) if found.intervals else ()
    intervals = [Interval(low=low, high=high) for low, high in ends]
    result = pb.KernelResult(
        **_spread_fields(first.spread),
        off_diagonal_median=first.spread.median,
        number_kind=NUMBER_KIND_SAMPLED if intervals else NUMBER_KIND_EXACT,
        off_diagonal_mean_ci95=intervals[0] if intervals else None,
        off_diagonal_variance_ci95=intervals[1] if intervals else None,
        row_count=found.row_count,
        is_drawn=given.data is None,
        features=reading.names,
        qubit_count=len(reading.feature_map.qubits),
        widths=(
            pb.KernelAtWidth(qubit_count=width, **_spread_fields(spread))
            for width, spread in found.widths.items()
        ),
        alignment=first.alignment,
        scores=_scores(first, found),
        metric=first.held_out.metric if first.held_out else None,
        held_out_count=found.held_out_count,
        scales=map(_scale_message, found.scales),
        best_scale=_scale_message(found.best),
        best_scores=_scores(found.best, found),
        sample=(Row(values=row) for row in found.sample),
        method=" ".join(reading.method(found.row_count)),
        seed=seed,
        warnings=found.warnings,
    )
    result.finding = with_premises(finding(result), reading.premises)
    result.scale_finding = scale_finding(result)
    describe_widths(result)
    return result


def _spread_fields(spread: EntrySpread) -> dict[str, Any]:
    return {
        "off_diagonal_mean": spread.mean,
        "off_diagonal_variance": spread.variance,
        "shot_count": spread.shots,
    }


def _scale_message(scaled: ScaledKernel) -> pb.ScaledKernel:
    score = scaled.validation_error
    if score is not None and scaled.held_out and scaled.held_out.metric == "accuracy":
        score = 1 - score
    return pb.ScaledKernel(
        scale=scaled.scale,
        is_standardized=scaled.is_standardized,
        alignment=scaled.alignment,
        validation_score=score,
        **_spread_fields(scaled.spread),
    )


def _scores(scaled: ScaledKernel, found: KernelOutcome) -> Iterator[ModelScore]:
    return score_messages(
        {"circuit": scaled.held_out, **found.baselines} if scaled.held_out else {}
    )
