"""Puts the engine's gradient statistics and noise effects into messages."""

import math

from qassay.v1 import gradients_pb2 as pb
from qassay.v1.common_pb2 import Interval, NumberKind
from qassay_engine.circuit import Circuit
from qassay_engine.cost import AnyCost
from qassay_engine.gradients.result import Estimate, GradientStatistics
from qassay_engine.gradients.shots import ShotCounts
from qassay_engine.noise_effects.analysis import NoiseEffects
from qassay_engine.noise_effects.culprits import Culprit
from qassay_trainability.simulations import simulation_message
from qassay_wire.scalars import enum_value


def gradients_message(
    cost: AnyCost, statistics: GradientStatistics, shots: ShotCounts | None
) -> pb.GradientsResult:
    """Returns the part of the result that follows from these."""
    interval = _interval_method(statistics)
    result = pb.GradientsResult(
        number_kind=enum_value(NumberKind, statistics.number_kind),
        sample_count=statistics.sample_count,
        method=enum_value(pb.Method, statistics.method),
        interval_kind=interval.kind,
        interval=interval,
        variance_mean=statistics.variance_mean.value,
        variance_mean_ci95=interval.variance_mean,
        gradient_norm_mean=statistics.norm_mean,
        gradient_norm_rms=statistics.norm_rms,
        cost_mean=statistics.cost_mean,
        cost_variance=statistics.cost_variance.value,
        cost_variance_ci95=_interval(statistics.cost_variance),
        notes=filter(None, [statistics.fallback_reason]),
        fallback_reason=statistics.fallback_reason,
        engine=enum_value(pb.Engine, statistics.engine),
        engine_reason=statistics.engine_reason,
        warnings=statistics.warnings,
        observable_scale=cost.scale,
        rounding_floor=statistics.rounding_floor,
        simulation=simulation_message(statistics.simulation),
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
            live_depth=shots.shape.live_depth,
            cone_share=shots.shape.cone_share,
            penalties=shots.penalties,
            signal_to_noise=shots.signal_to_noise.value,
            signal_to_noise_ci95=_interval(shots.signal_to_noise),
        )
        result.shots.CopyFrom(estimate)
    _add_weights(result, statistics, cost.circuit)
    return result


def _add_weights(
    result: pb.GradientsResult, statistics: GradientStatistics, circuit: Circuit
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


def _interval(estimate: Estimate) -> Interval:
    return Interval(low=estimate.low, high=estimate.high)


def _interval_method(statistics: GradientStatistics) -> pb.IntervalMethod:
    method = pb.IntervalMethod(
        kind=_interval_kind(statistics),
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


def _interval_kind(statistics: GradientStatistics) -> pb.IntervalKind.ValueType:
    """A truncation's approximate numbers have neither confidence intervals nor rigorous bounds."""
    if statistics.confidence:
        return pb.INTERVAL_KIND_BOOTSTRAP
    return pb.INTERVAL_KIND_TRUNCATION if statistics.truncation else pb.INTERVAL_KIND_UNSPECIFIED


def effects_message(effects: NoiseEffects) -> pb.NoiseEffects:
    ideal, _, layers, ideal_layers, depth, culprits = effects
    message = pb.NoiseEffects(layer_count=effects.layer_count)
    if isinstance(ideal, str):
        message.ideal_finding = f"Without noise, nothing is known. {ideal}"
    else:
        known = pb.NoiseEffects(
            ideal_finding=ideal.finding,
            ideal_variance_mean=ideal.statistics.variance_mean.value,
            ideal_shots=ideal.shots.per_derivative.value if ideal.shots else None,
        )
        message.MergeFrom(known)
    for k, layer in enumerate(layers):
        message.layers.add(
            layer=layer.number,
            weight_count=len(layer.weights),
            variance=layer.variance,
            shots=layer.shots if layer.shots < math.inf else None,
            ideal_variance=ideal_layers[k].variance if ideal_layers else None,
        )
    if isinstance(depth, str):
        message.no_depth_reason = depth
    else:
        message.depth_limit = depth.multiple * effects.layer_count
        message.depth_limit_is_measured = depth.is_measured
        message.MergeFrom(pb.NoiseEffects(ideal_shots_at_limit=depth.ideal_shots))
    if culprits:
        message.gates.extend(map(_culprit, culprits.gates))
        message.qubits.extend(map(_culprit, culprits.qubits))
    return message


def _culprit(culprit: Culprit) -> pb.NoiseCulprit:
    label, qubits, count, line, share, change = culprit
    return pb.NoiseCulprit(
        gate=label, qubits=qubits, channel_count=count, line=line, share=share, cost_change=change
    )
