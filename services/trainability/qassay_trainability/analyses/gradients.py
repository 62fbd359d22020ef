"""The gradients analysis: the variance of each cost derivative over random parameters."""

import math
from typing import TYPE_CHECKING

from qassay.v1 import gradients_pb2 as pb
from qassay.v1.common_pb2 import Interval, NumberKind
from qassay.v1.trainability_pb2 import Settings
from qassay_trainability.analysis_record import (
    AnalysisInput,
    NumberSetting,
    ServedAnalysis,
    clamped,
)
from qassay_wire.scalars import enum_name, enum_value

if TYPE_CHECKING:
    from qassay_engine.circuit import Circuit
    from qassay_engine.gradients.result import Estimate, GradientStatistics

_MAX_SAMPLES = 1 << 20
# Approximate numbers have neither confidence intervals nor rigorous bounds.
_INTERVAL_KINDS = {
    "exact": pb.INTERVAL_KIND_TRUNCATION,
    "bounded": pb.INTERVAL_KIND_TRUNCATION,
    "sampled": pb.INTERVAL_KIND_BOOTSTRAP,
    "approximate": pb.INTERVAL_KIND_UNSPECIFIED,
}


def _settings(given: Settings) -> Settings:
    limits = {
        "budget_seconds": NumberSetting(0, 0.1, 1e6),
        "max_sample_count": NumberSetting(0, 16, _MAX_SAMPLES),
    }
    chosen = {field: limit for field, limit in limits.items() if given.HasField(field)}
    return clamped(given, sample_count=NumberSetting(200, 16, 4096), **chosen)


def _warm_up(tiny: AnalysisInput) -> None:
    from qassay_engine.cost import Cost
    from qassay_engine.gradients.analysis import ENGINES
    from qassay_engine.gradients.interface import GradientProblem, GradientSettings
    from qassay_engine.gradients.shots import estimate_shots

    cost = Cost(tiny.lowered, tiny.observable)
    problem = GradientProblem(cost, GradientSettings(sample_count=16))
    for engine in ENGINES:
        if not engine.obstacle(problem):
            statistics = engine.run(problem, tiny.resources)
    estimate_shots(statistics, cost, problem.settings, tiny.resources)


def _run(given: AnalysisInput) -> pb.GradientsResult:
    from qassay_engine.cost import Cost
    from qassay_engine.gradients.analysis import analyze_gradients
    from qassay_engine.gradients.finding import describe
    from qassay_engine.gradients.interface import GradientSettings
    from qassay_engine.gradients.shots import estimate_shots

    lowered, observable, init, settings, resources = given
    method = enum_name(pb.Method, settings.method)
    limits = settings.budget_seconds or math.inf, settings.max_sample_count or _MAX_SAMPLES
    chosen = GradientSettings(settings.sample_count, settings.seed, init, method, *limits)
    cost = Cost(lowered, observable)
    statistics = analyze_gradients(cost, chosen, resources.between(0, 0.9))
    shots = estimate_shots(statistics, cost, chosen, resources.between(0.9, 1))
    interval = _interval_method(statistics)
    result = pb.GradientsResult(
        number_kind=enum_value(NumberKind, statistics.number_kind),
        sample_count=statistics.sample_count,
        init=settings.init,
        method=enum_value(pb.Method, statistics.method),
        backend=given.backend,
        interval_kind=interval.kind,
        interval=interval,
        variance_mean=statistics.variance_mean.value,
        variance_mean_ci95=interval.variance_mean,
        gradient_norm_mean=statistics.norm_mean,
        gradient_norm_rms=statistics.norm_rms,
        cost_mean=statistics.cost_mean,
        cost_variance=statistics.cost_variance.value,
        cost_variance_ci95=_interval(statistics.cost_variance),
        seed=settings.seed,
        notes=filter(None, [statistics.fallback_reason]),
        fallback_reason=statistics.fallback_reason,
        engine=enum_value(pb.Engine, statistics.engine),
        engine_reason=statistics.engine_reason,
        parameter_range=init.describe(),
        finding=describe(statistics, shots),
        warnings=statistics.warnings,
        observable_scale=cost.scale,
        rounding_floor=statistics.rounding_floor,
    )
    if shots:
        estimate = pb.ShotEstimate(
            per_derivative=shots.per_derivative.value,
            per_derivative_ci95=_interval(shots.per_derivative),
            worst_case=shots.worst_case,
            setting_count=shots.setting_count,
            definition=shots.definition,
            start=shots.start,
            noise=shots.noise,
            live_count=shots.live_count,
            term_weight=shots.term_weight,
            signal_to_noise=shots.signal_to_noise.value,
            signal_to_noise_ci95=_interval(shots.signal_to_noise),
        )
        result.shots.CopyFrom(estimate)
    _add_weights(result, statistics, lowered.circuit)
    return result


def _add_weights(
    result: pb.GradientsResult, statistics: "GradientStatistics", circuit: "Circuit"
) -> None:
    """Adds a row for each use of a weight in a gate, and one for each weight."""
    abs_means = (
        [None] * circuit.weight_count
        if statistics.abs_means is None
        else statistics.abs_means.tolist()
    )
    lines: dict[int, int] = {}
    for gate_index, gate, k in circuit.parameter_uses():
        if k >= circuit.weight_count:
            continue
        result.gate_values.add(
            source_index=gate.source_index,
            gate_index=gate_index,
            parameter=circuit.parameters[k],
            variance=statistics.variances[k].value,
            abs_mean=abs_means[k],
            line=gate.line,
        )
        if gate.line:
            lines.setdefault(k, gate.line)
    for k, variance in enumerate(statistics.variances):
        row = result.per_parameter.add(
            name=circuit.parameters[k],
            mean=statistics.means[k],
            variance=variance.value,
            abs_mean=abs_means[k],
            variance_ci95=_interval(variance),
            line=lines.get(k),
        )
        if statistics.dead:
            reason = enum_value(pb.DeadReason, statistics.dead[k])
            row.liveness.CopyFrom(pb.Liveness(dead=bool(statistics.dead[k]), dead_reason=reason))


def _interval(estimate: "Estimate") -> Interval:
    return Interval(low=estimate.low, high=estimate.high)


def _interval_method(statistics: "GradientStatistics") -> pb.IntervalMethod:
    method = pb.IntervalMethod(
        kind=_INTERVAL_KINDS[statistics.number_kind],
        variance_mean=_interval(statistics.variance_mean),
    )
    if statistics.confidence:
        method.bootstrap.CopyFrom(pb.Bootstrap(**statistics.confidence._asdict()))
    if statistics.truncation:
        complete, peak_rows, discarded = statistics.truncation
        method.truncation.ppe_method = f"pauli_propagation_{statistics.number_kind}"
        method.truncation.status = "complete" if complete else "budget_exhausted"
        method.truncation.frontier_peak = peak_rows
        method.truncation.discarded_mass = discarded
    return method


ANALYSIS = ServedAnalysis(
    name="gradients",
    settings=_settings,
    run=_run,
    preloads=(
        "qassay_engine.gradients.analysis",
        "qassay_engine.gradients.finding",
        "qassay_engine.gradients.shots",
    ),
    warm_up=_warm_up,
    by_default=True,
    premise_fields=("finding",),
    uses_gpu=True,
)
