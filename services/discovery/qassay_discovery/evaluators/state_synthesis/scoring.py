"""Checks and scores a circuit for `state_synthesis`, by its fidelity to a target state."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from qassay_discovery.circuits.reading import has_measurements
from qassay_discovery.evaluators.state_synthesis.config import (
    MAX_PARAMETERS,
    SynthesisConfig,
    Target,
)
from qassay_discovery.judging.checks import Check, CheckOutcome, ScorerFault, failure
from qassay_discovery.judging.interface import Measured, Score, Scoring, Trial
from qassay_discovery.statevector.candidate import METHOD, SubmittedCircuit, sampled_gradient_map
from qassay_discovery.statevector.charges import charged_angles
from qassay_engine.arrays import Complexes
from qassay_engine.counting.prices import ROTATION_T_COUNT, hidden_t_count, is_t_angle
from qassay_engine.draws import draw_points
from qassay_engine.lowering import lower
from qassay_engine.training.loss import Loss, Training

_MAP_SAMPLES = 32
_ROUNDING = 1e-12  # Lets an exact circuit meet a threshold of 1.


def target_state(target: Target) -> Complexes:
    """Returns the target's amplitudes. Qubit q is bit q of an index."""
    n = target.n_qubits
    if target.kind == "haar":
        real, imaginary = np.random.default_rng(target.seed or 0).standard_normal((2, 1 << n))
        state = real + 1j * imaginary
    else:
        ones = np.bitwise_count(np.arange(1 << n))
        weight = 1 if target.kind == "w" else n // 2 if target.k is None else target.k
        state = (ones % n == 0 if target.kind == "ghz" else ones == weight).astype(complex)
    return np.asarray(state / np.linalg.norm(state))


class SynthesisScoring(Scoring):
    def __init__(self, trial: Trial[SynthesisConfig]) -> None:
        self._config, self._seed = trial.config, trial.seed
        self.candidate = SubmittedCircuit(trial.artifacts[0], trial.config.target.n_qubits)

    def guardrails(self) -> list[Check]:
        budget = f"At most {MAX_PARAMETERS} free parameters"
        return [
            self.candidate.converts,
            Check("gate_set", "Only allowed gates", self._check_gates),
            self.candidate.fits,
            Check("no_measurement", "No measurements", self._check_measurements),
            Check("parameter_budget", budget, self._check_parameters),
        ]

    def train(self, restarts: int, steps: int, seed: int) -> Training:
        """Minimizes the infidelity. With no parameters, that is one evaluation."""
        count = len(self.candidate.circuit.parameters)
        starts = draw_points(restarts, count, "uniform", seed) if count else np.zeros((1, 0))
        rate = self._config.optimize_parameters.learning_rate
        return self._loss.train(starts, steps if count else 0, rate)

    def score(self) -> Score:
        config, circuit, costs = self._config, self.candidate.circuit, self.candidate.costs
        effort = config.optimize_parameters
        training = self.train(effort.restarts, effort.steps, self._seed)
        if not math.isfinite(training.loss):
            raise ScorerFault(
                "non_finite_result",
                "An angle is undefined at every starting point. Define it for 0 to 2π.",
            )
        fidelities = [min(max(1 - loss, 0.0), 1.0) for loss in training.curves[:, -1].tolist()]
        fidelity = max(fidelities)
        metrics: dict[str, Any] = {
            "fidelity": fidelity,
            "fidelity_threshold": config.fidelity_threshold,
            "meets_threshold": fidelity >= config.fidelity_threshold - _ROUNDING,
            "restart_fidelities": fidelities,
            "optimized": bool(circuit.parameters),
            "n_parameters": len(circuit.parameters),
            "parameter_names": circuit.parameters,
            "best_theta": training.points[training.winner],
            "n_fixed_nonclifford_angles": len(charged_angles(circuit)),
            "cost_kind": config.cost,
            "costs": costs,
            "continuous_rotations": sum(
                gate.name in ("rx", "ry", "rz", "p")
                and not (gate.controls or is_t_angle(gate.angles[0]))
                for gate in circuit.gates
            ),
        }
        if config.cost == "t_count":
            metrics["hidden_t_count"] = hidden_t_count(circuit.gates)
        if circuit.parameters:
            points = draw_points(_MAP_SAMPLES, len(circuit.parameters), "uniform", self._seed)
            gradients = self._loss.gradients(points)[1] * 2**circuit.qubit_count
            if found := sampled_gradient_map(circuit, gradients, "scaled_fidelity"):
                metrics["gradient_map"] = found
        cost = costs[config.cost]
        return Score(
            fitness=10 * min(fidelity / config.fidelity_threshold, 1) - config.cost_weight * cost,
            objectives={
                "infidelity": Measured(1 - fidelity),
                "cost": Measured(cost, f"Cost ({config.cost})"),
            },
            descriptors={key: costs[key] for key in ("two_qubit_gates", "depth")},
            metrics=metrics,
            method=METHOD,
            warnings=list(_warnings(metrics)),
        )

    @cached_property
    def _loss(self) -> Loss:
        return Loss.infidelity(lower(self.candidate.circuit), target_state(self._config.target))

    def _check_gates(self) -> CheckOutcome | None:
        allowed = set(self._config.allowed_gates)
        for gate in self.candidate.circuit.gates:
            if gate.label not in allowed:
                return failure(
                    f"`allowed_gates` does not list {gate.describe()}. Add {gate.label!r} to it, "
                    f"or use only {', '.join(self._config.allowed_gates):.300}."
                )
        return None

    def _check_measurements(self) -> CheckOutcome | None:
        if has_measurements(self.candidate.artifact):
            return failure("A measurement would destroy the state. Remove them all.")
        return None

    def _check_parameters(self) -> CheckOutcome | None:
        count = len(self.candidate.circuit.parameters)
        if count > MAX_PARAMETERS:
            return failure(
                f"The circuit has {count} free parameters, and the limit is {MAX_PARAMETERS}. "
                "Share or fix some."
            )
        return None


def _warnings(metrics: dict[str, Any]) -> Iterator[str]:
    if not metrics["meets_threshold"]:
        yield (
            f"The fidelity, {metrics['fidelity']:.6f}, misses the threshold of "
            f"{metrics['fidelity_threshold']}. Rank this circuit below any that meets it, "
            "whatever their fitness."
        )
    if hidden := metrics.get("hidden_t_count"):
        yield (
            f"`t_count` overlooks {hidden} T gates that rotations and other non-Clifford gates "
            f"would need, at {ROTATION_T_COUNT} for an arbitrary angle, so an audit will call this "
            "an exploit. Use only Clifford and T gates, or another `cost`."
        )
