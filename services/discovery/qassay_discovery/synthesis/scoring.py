"""Checks and scores a circuit by its fidelity to a target state or gate, and by its cost."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from qassay_discovery.circuits.reading import has_measurements
from qassay_discovery.judging.checks import Check, CheckOutcome, ScorerFault, failure
from qassay_discovery.judging.interface import Measured, Score, Scoring, Trial
from qassay_discovery.statevector.candidate import METHOD, SubmittedCircuit, sampled_gradient_map
from qassay_discovery.statevector.charges import charged_angles
from qassay_discovery.synthesis.config import SynthesisConfig
from qassay_discovery.synthesis.training import infidelity_loss, refine
from qassay_engine.counting.prices import hidden_t_count, is_t_angle
from qassay_engine.draws import draw_points
from qassay_engine.isometries import reverse_qubits
from qassay_engine.training.loss import Loss, Training

_MAP_SAMPLES = 32
_ROUNDING = 1e-12  # Lets an exact circuit meet a threshold of 1.

_FLOOR = 1.0  # Hits lie above it, and misses below.
_KNEE = 2.0  # Hits above it lose exactly their price.


def hit_fitness(price: float) -> float:
    """Returns 10 − price, down to the knee. From there a hyperbola bends it towards the floor.

    An exponential would soon round to the floor itself, and tie costly circuits.

    Examples:
        >>> [hit_fitness(price) for price in (0.5, 8, 9, 107)]
        [9.5, 2, 1.5, 1.01]
    """
    fitness, room = 10 - price, _KNEE - _FLOOR
    return fitness if fitness >= _KNEE else _FLOOR + room / (1 + (_KNEE - fitness) / room)


class SynthesisScoring(Scoring):
    def __init__(self, trial: Trial[SynthesisConfig]) -> None:
        self._config, self._seed = trial.config, trial.seed
        self.candidate = SubmittedCircuit(trial.artifacts[0], trial.config.qubit_count)

    def guardrails(self) -> list[Check]:
        budget = f"At most {self._config.MAX_PARAMETERS} free parameters"
        return [
            self.candidate.converts,
            Check("gate_set", "Only allowed gates", self._check_gates),
            self.candidate.fits,
            Check("no_measurement", "No measurements", self._check_measurements),
            Check("parameter_budget", budget, self._check_parameters),
            *self.candidate.coupling_guardrails(self._config),
        ]

    def train(self, restarts: int, steps: int, seed: int) -> Training:
        """Minimizes the infidelity. With no parameters, that is one evaluation."""
        count = len(self.candidate.circuit.parameters)
        starts = draw_points(restarts, count, "uniform", seed) if count else np.zeros((1, 0))
        rate = self._config.optimize_parameters.learning_rate
        training = self._loss.train(starts, steps if count else 0, rate)
        if count:
            refine(self._loss, training, 1 - self._config.threshold + _ROUNDING, steps)
        return training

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
        is_hit = fidelity >= config.threshold - _ROUNDING
        metrics: dict[str, Any] = {
            "fidelity": fidelity,
            "fidelity_threshold": config.threshold,
            "meets_threshold": is_hit,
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
            **config.coupling_metrics(),
        }
        cost = costs[config.cost]
        if config.cost == "t_count":
            metrics["hidden_t_count"] = hidden_t_count(circuit.gates)
            cost += metrics["hidden_t_count"]
        if circuit.parameters:
            points = draw_points(_MAP_SAMPLES, len(circuit.parameters), "uniform", self._seed)
            gradients = self._loss.gradients(points)[1] * config.target.columns.size
            if found := sampled_gradient_map(circuit, gradients, "scaled_fidelity"):
                metrics["gradient_map"] = found
        price = config.cost_weight * cost
        return Score(
            fitness=hit_fitness(price) if is_hit else _FLOOR * fidelity / config.threshold,
            objectives={
                "infidelity": Measured(1 - fidelity),
                "cost": Measured(cost, f"Cost ({config.cost})"),
            },
            descriptors={key: costs[key] for key in ("two_qubit_gates", "depth")},
            metrics=metrics,
            method=METHOD,
            warnings=[*config.warnings, *([] if is_hit else self._order_warnings())],
        )

    def _order_warnings(self) -> list[str]:
        """Says if a fixed circuit misses a user's own target only by the order of its qubits."""
        circuit, target = self.candidate.circuit, self._config.target
        if circuit.parameters or target.kind not in target.OWN_KEYS:
            return []
        loss = infidelity_loss(circuit, reverse_qubits(target.columns))
        (infidelity,), _ = loss.gradients(np.zeros((1, 0)))
        if 1 - infidelity < self._config.threshold - _ROUNDING:
            return []
        return [
            "With its qubits in reverse order, the circuit would meet the target. If the target is "
            "an array or a QFT, check whether it needs --big-endian."
        ]

    @cached_property
    def _loss(self) -> Loss:
        return infidelity_loss(self.candidate.circuit, self._config.target.columns)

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
            return failure(
                "A measurement is no gate, and would destroy the state. Remove them all."
            )
        return None

    def _check_parameters(self) -> CheckOutcome | None:
        count, limit = len(self.candidate.circuit.parameters), self._config.MAX_PARAMETERS
        if count > limit:
            return failure(
                f"The circuit has {count} free parameters, and the limit is {limit}. "
                "Share or fix some."
            )
        return None
