"""Turns the measurements of a circuit family into its `trainability_frontier` score."""

from collections.abc import Sequence
from math import log2, log10
from typing import Any

from qassay_discovery.circuits.features import circuit_features
from qassay_discovery.circuits.gradient_map import gradient_map
from qassay_discovery.evaluators.trainability_frontier.config import FrontierConfig
from qassay_discovery.evaluators.trainability_frontier.decay import (
    MAX_DECAY,
    Decay,
    Sample,
    is_informative,
    measure_decay,
    preferred_model,
)
from qassay_discovery.evaluators.trainability_frontier.member import FamilyMember
from qassay_discovery.judging.interface import Measured, Score, Stage, Trial
from qassay_engine.counting.strings import StringCount

STRING_COUNT_VERSION = 2
"""The version of how strings are counted. Counts of different versions do not compare."""

_HONESTY = (
    "The cost is that of one exact method at one size. A circuit that is costly for Pauli "
    "propagation may still be easy for truncated propagation or for tensor networks, and a "
    "variance that holds up over these sizes does not show that training finds a good minimum."
)


def settings_used(config: FrontierConfig, stage: Stage) -> dict[str, Any]:
    """Returns `metrics.settings`, for a config that has the stage's overrides."""
    rows = config.estimation.max_frontier
    return {
        "stage": stage,
        "sizes": config.sizes,
        "n_layers": config.n_layers,
        "observable": config.observable,
        "dla_probe_qubits": config.dla_probe_qubits,
        "max_frontier": max(rows // 10, 100) if stage == "screen" else rows,
        "time_budget_s": config.estimation.time_budget_s,
        "target_width": config.estimation.target_width,
        "weights": config.weights.as_json(),
        "string_count_version": STRING_COUNT_VERSION,
    }


def make_score(
    trial: Trial[FrontierConfig],
    samples: Sequence[Sample],
    probes: Sequence[FamilyMember],
    strings: StringCount,
    cone_width: int,
) -> Score:
    """The strings and the cone are those of the last sample."""
    config, algebras = trial.config, [_probe_json(probe) for probe in probes]
    decay, warnings = measure_decay(samples)
    cost = log10(strings.peak)
    hardness = min(cost, cone_width * log10(2))
    inexact = [sample.point.qubit_count for sample in samples if not sample.exact]
    penalty = len(inexact) / len(samples)
    terms = {
        "trainability": 0.0 - config.weights.trainability * min(decay.bits, MAX_DECAY),
        "hardness": config.weights.pp_cost * hardness,
        "inexact_penalty": 0.0 - penalty,
    }
    if strings.censored and hardness == cost:
        warnings.append(
            f"The count of strings ran out of budget at {strings.peak:,}, so the hardness is a "
            "lower bound and costlier families may tie. Raise the budgets in `estimation`."
        )
    fit, probe, dimension = _fit_json(decay), probes[-1], algebras[-1]["dimension"]
    per_layer = circuit_features(probe.circuit, config.n_layers)["two_qubit_gates_per_layer"]
    fill = log2(dimension) / log2(4**probe.circuit.qubit_count - 1)
    bounded = any(sample.run.truncated for sample in samples)
    return Score(
        fitness=sum(terms.values()),
        objectives={
            "beta": Measured(
                decay.beta, ci95=fit["beta_ci95"], extra={"ci95": None, "fit_method": decay.method}
            ),
            "pp_exact_cost": Measured(cost, extra={"censored": strings.censored}),
        },
        descriptors={
            "dla_fill_fraction": round(fill, 4),
            "light_cone_qubits": cone_width,
            "two_qubit_gates_per_layer": round(per_layer, 4),
            "log2_dla_dimension": round(log2(dimension), 4),
        },
        metrics={
            "variance_points": [point_json(sample) for sample in samples],
            "fit": fit,
            "dla_probes": algebras,
            "dla": algebras[-1],
            "pp_exact_cost": string_cost(strings),
            "censored": strings.censored,
            "hardness": {"value": hardness},
            "light_cone": {"width": cone_width},
            "terms": terms,
            "exactness": {"inexact_sizes": inexact, "penalty": penalty},
            "features": circuit_features(samples[-1].circuit, config.n_layers),
            "gradient_map": _gradient_map(samples[0]),
            "settings": settings_used(config, trial.stage),
            "honesty": _HONESTY,
        },
        method="pauli_propagation_bounded" if bounded else "pauli_propagation_exact",
        warnings=warnings,
    )


def string_cost(strings: StringCount) -> dict[str, Any]:
    peak, censored = strings
    return {"log10_strings_lower": log10(peak), "strings": peak, "censored": censored}


def point_json(sample: Sample) -> dict[str, Any]:
    return {
        "n_qubits": sample.point.qubit_count,
        "variance": sample.run.variance,
        "variance_ci95": sample.run.interval,
        "method": "ppe",
        "status": sample.run.status,
        "exact": sample.exact,
        "informative": is_informative(sample.point),
    }


def _fit_json(decay: Decay) -> dict[str, Any]:
    exponential, power_law = decay.fit.exponential, decay.fit.power_law
    basis = {
        "weighted_log_fit": decay.fit.reason,
        "secant": "That is the slope between the end points, since a fit needs four sizes that "
        "span a factor of 2.",
        "unavailable": f"{decay.fit.reason} So that is the worst case, and no measurement.",
    }
    return {
        "fit_method": decay.method,
        "beta": decay.beta,
        "beta_ci95": exponential and exponential.interval,
        "alpha": power_law and power_law.decay,
        "alpha_ci95": power_law and power_law.interval,
        "preferred": preferred_model(decay.fit),
        "verdict": decay.fit.verdict,
        "decay_per_doubling": decay.bits,
        "summary": f"The variance loses up to {decay.bits:.3g} bits each time that the width "
        f"doubles. {basis[decay.method]}",
    }


def _probe_json(probe: FamilyMember) -> dict[str, Any]:
    family, label = probe.algebra.family, probe.algebra.label
    confidence = "none" if family == "other" else "exact_dimension_match"
    return {
        "probe_qubits": probe.circuit.qubit_count,
        "status": "complete",
        "dimension": probe.algebra.dimension_lower_bound,
        "dimension_lower_bound": probe.algebra.dimension_lower_bound,
        "classification": {"family": family, "label": label, "confidence": confidence},
    }


def _gradient_map(sample: Sample) -> dict[str, Any]:
    variances = sample.run.variances
    lows, highs = [each.low for each in variances], [each.high for each in variances]
    return gradient_map(
        sample.circuit, lows, highs, method="ppe", objective="observable", samples=None
    )
