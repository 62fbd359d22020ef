"""Checks a claimed synthesis result against an independent simulator, the oracle.

The engine may search for parameters, but only the oracle's fidelity counts.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import SessionEquivalenceLibrary
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler.passes import BasisTranslator

from qassay_discovery.judging.checks import Check, CheckOutcome, failure, rounding_of
from qassay_discovery.judging.interface import Auditing, Claim, Trial
from qassay_discovery.statevector.claims import ClaimedResult, best_point, coupling_checks, reread
from qassay_discovery.statevector.oracle import counts
from qassay_discovery.statevector.oracle.reading import OracleCircuit
from qassay_discovery.statevector.oracle.states import columns
from qassay_discovery.statevector.oracle.targets import target_columns
from qassay_discovery.synthesis.config import SynthesisConfig
from qassay_discovery.synthesis.scoring import SynthesisScoring
from qassay_discovery.synthesis.training import infidelity_loss
from qassay_engine.arrays import Complexes, Floats
from qassay_engine.errors import QassayError
from qassay_engine.training.loss import Training

_TOLERANCE = 1e-6
_LUCK = 0.02  # How far a lucky training may beat every other.
_REPLAY_SLACK = 1e-3  # The same, once the record's own training has been repeated.
_EDGE = 1e-11  # So near the threshold, two simulators may disagree on whether it is met.


class SynthesisAudit(Auditing):
    def __init__(self, trial: Trial[SynthesisConfig], claim: Claim) -> None:
        self._config, self._seed = trial.config, trial.seed
        self._scoring, self._record = SynthesisScoring(trial), ClaimedResult(claim)
        self._width = trial.config.qubit_count
        self._column_count = 1 if trial.config.target.IS_STATE else 2**self._width
        self._threshold = trial.config.threshold
        self._fidelity: float | None = None

    def checks(self) -> Iterator[Check]:
        yield Check("ir_valid", "Fresh IR re-validated", self._check_rules)
        if isinstance(self._read, CheckOutcome):
            return
        yield Check("no_measurement", "No measurements", self._check_measurements)
        yield Check("qubit_count", f"Exactly {self._width} qubits", self._check_width)
        yield from coupling_checks(self._config, self._program, self._record)
        yield Check(
            "oracle_vs_compiler",
            "Compiler agrees with the naive oracle",
            self._check_against_oracle,
        )
        yield Check(
            "fidelity_reproduced", "Fidelity reproduced by the oracle", self._check_fidelity
        )
        label = "Cost is not below the real compiled CX count"
        yield Check("cost_decomposition", label, self._check_costs)
        yield Check("fitness_reproduced", "Fitness reproduced", self._check_fitness)

    def conclude(self) -> tuple[float | None, list[str]]:
        if self._fidelity is None:
            return None, []
        note = f"oracle fidelity {self._fidelity:.6f} ({self._source})"
        return self._fitness(self._fidelity), [note]

    @cached_property
    def _read(self) -> OracleCircuit | CheckOutcome:
        return reread(self._scoring.candidate)

    @property
    def _program(self) -> OracleCircuit:
        assert isinstance(self._read, OracleCircuit)
        return self._read

    @cached_property
    def _costs(self) -> dict[str, int]:
        return counts.costs(self._program)

    @cached_property
    def _cost(self) -> int:
        if self._config.cost == "t_count":
            return counts.all_t_gates(self._program.operations)
        return self._costs[self._config.cost]

    @cached_property
    def _theta(self) -> Floats | CheckOutcome | None:
        count = self._program.parameter_count
        theta = self._record.theta(count)
        return np.zeros((1, 0)) if theta is None and not count else theta

    @property
    def _source(self) -> str:
        if not isinstance(self._theta, np.ndarray):
            return "retraining"
        return "best_theta" if self._theta.size else "no free parameters"

    @cached_property
    def _claimed_fidelity(self) -> float | None:
        infidelity = self._record.number("objectives.infidelity.value")
        fidelity = self._record.number("metrics.fidelity")
        return 1 - infidelity if fidelity is None and infidelity is not None else fidelity

    @cached_property
    def _best(self) -> Floats:
        """The claimed point, or else the best of fresh training."""
        if self._check_width() or self._program.parameter_count > self._config.MAX_PARAMETERS:
            raise QassayError("invalid_request", "The circuit is the wrong size to simulate.")
        if isinstance(self._theta, np.ndarray):
            return self._theta
        effort = self._config.optimize_parameters
        restarts, steps = max(16, 2 * effort.restarts), math.ceil(1.5 * effort.steps)
        return best_point(self._scoring.train(restarts, steps, self._seed))

    @cached_property
    def _target(self) -> Complexes:
        target = self._config.target
        reference = target.reference.message if target.reference else None
        return np.asarray(target_columns(target.definition(), reference, self._column_count))

    def _fidelity_at(self, point: Floats) -> float:
        made = columns(self._program, point[0], self._column_count)
        overlap = np.vdot(self._target, made) / self._column_count
        return min(float(np.nan_to_num(abs(overlap) ** 2)), 1.0)

    def _is_hit(self, fidelity: float) -> bool:
        return fidelity >= self._threshold - _EDGE

    def _reaches(self, fidelity: float, wanted: float, slack: float) -> bool:
        """Luck may excuse a little fidelity, but never the step from a miss to a hit."""
        return fidelity >= wanted - slack and self._is_hit(fidelity) >= self._is_hit(wanted)

    def _best_fidelity(self, wanted: float) -> float:
        """Returns the oracle's fidelity. With no claimed point, it retrains to reach `wanted`."""
        if self._fidelity is None:
            self._fidelity = self._fidelity_at(self._best)
        while self._theta is None and not self._reaches(self._fidelity, wanted, _REPLAY_SLACK):
            if (training := next(self._retries, None)) is None:
                break
            self._fidelity = max(self._fidelity, self._fidelity_at(best_point(training)))
        return self._fidelity

    @cached_property
    def _retries(self) -> Iterator[Training]:
        configs = self._config, self._config.overridden(self._config.SCREEN)
        efforts = [(c.optimize_parameters.restarts, c.optimize_parameters.steps) for c in configs]
        return self._record.retries(self._scoring.train, efforts, self._seed)

    def _fitness(self, fidelity: float) -> float:
        if not self._is_hit(fidelity):
            return fidelity / self._threshold
        price = self._config.cost_weight * self._cost
        return 10 - price if price <= 8 else 1 + 1 / (price - 7)

    def _gap(self, claimed: float, fidelity: float) -> float:
        """Returns a claimed fitness less the true one. At the threshold's edge, either is true."""
        return min((claimed - self._fitness(fidelity - doubt) for doubt in (0, 2 * _EDGE)), key=abs)

    def _check_rules(self) -> CheckOutcome | None:
        if isinstance(self._read, CheckOutcome):
            return self._read
        labels = {operation.label for operation in self._program.operations}
        if forbidden := sorted(labels.difference(self._config.allowed_gates)):
            return failure(f"`allowed_gates` does not list {', '.join(forbidden)}.")
        count, limit = self._program.parameter_count, self._config.MAX_PARAMETERS
        if count > limit:
            return failure(f"{count} free parameters are more than {limit}.")
        return self._record.contradiction({"metrics.n_parameters": count})

    def _check_measurements(self) -> CheckOutcome | None:
        return failure("The circuit measures.") if self._program.others else None

    def _check_width(self) -> CheckOutcome | None:
        width = self._program.qubit_count
        return None if width == self._width else failure(f"The circuit has {width} qubits.")

    def _check_against_oracle(self) -> CheckOutcome | None:
        random = np.random.default_rng(self._seed).uniform(0, 2 * np.pi, (3, self._best.shape[1]))
        points = np.vstack([self._best, random]) if random.size else self._best
        for point in points:
            made = columns(self._program, point, self._column_count)
            if np.isfinite(made).all():
                loss = infidelity_loss(self._scoring.candidate.circuit, made)
                (miss,), _ = loss.gradients(point[None])
                if not miss <= 1e-9:
                    return failure(f"The two simulations' overlap is {1 - miss:.12f}.")
        return None

    def _check_fidelity(self) -> CheckOutcome:
        claimed = self._claimed_fidelity
        fidelity = self._best_fidelity(claimed or 0)
        if isinstance(self._theta, CheckOutcome):
            return self._theta
        if claimed is None:
            return CheckOutcome("skipped", "The record claims no fidelity.")
        detail = f"oracle F={fidelity:.6f} via {self._source}; evaluator F={claimed:.6f}"
        if self._theta is not None and abs(claimed - fidelity) > _TOLERANCE:
            return failure(detail)
        facts = {"objectives.infidelity.value": 1 - claimed}
        decisive = claimed if self._theta is None else fidelity
        if abs(decisive - self._threshold) > _EDGE:
            facts["metrics.meets_threshold"] = decisive > self._threshold
        status = CheckOutcome("warn" if claimed > fidelity + _LUCK else "pass", detail)
        return self._record.contradiction(facts, _TOLERANCE) or status

    def _check_costs(self) -> CheckOutcome:
        costs, compiled = self._costs, _compiled_cx_count(self._program)
        if costs["two_qubit_gates"] < compiled:
            return failure(f"canonical {costs['two_qubit_gates']} < transpiled CX {compiled}")
        facts = {f"descriptors.{key}": costs[key] for key in ("two_qubit_gates", "depth")}
        facts |= {f"metrics.costs.{key}": value for key, value in costs.items()}
        facts["objectives.cost.value"] = self._cost
        if self._config.cost == "t_count":
            facts["metrics.hidden_t_count"] = self._cost - costs["t_count"]
        if all(self._record.get(path) is None for path in facts):
            return CheckOutcome("skipped", "The record claims no cost.")
        detail = f"canonical {costs['two_qubit_gates']} >= transpiled CX {compiled}"
        return self._record.contradiction(facts) or CheckOutcome("pass", detail)

    def _check_fitness(self) -> CheckOutcome:
        claimed, claimed_fidelity = self._record.number("fitness"), self._claimed_fidelity
        if claimed is None:
            return CheckOutcome("skipped", "The record claims no fitness.")
        slack = _TOLERANCE + (rounding_of(claimed) if self._program.parameter_count else 0)
        # A miss scores its share of the threshold, and a hit more than 1.
        implied = self._threshold * (1 if claimed > 1 else max(claimed - slack, 0))
        needed = max(implied, claimed_fidelity or 0)
        fidelity = self._best_fidelity(min(needed, 1))
        gap = self._gap(claimed, fidelity)
        detail = f"gap {round(gap, 6) + 0.0:+.6f}"
        if self._theta is not None:
            is_true = abs(gap) <= slack and self._reaches(fidelity, implied, _TOLERANCE)
            return CheckOutcome("pass" if is_true else "fail", detail)
        if abs(self._gap(claimed, claimed_fidelity or implied)) > slack + _TOLERANCE:
            return failure(f"{detail}: it does not follow from the fidelity and the cost.")
        luck = _LUCK if self._record.seed is None else _REPLAY_SLACK
        if not self._reaches(fidelity, needed, luck):
            return failure(f"{detail}: no retraining reached a fidelity of {needed:.9g}.")
        return CheckOutcome("pass", detail)


def _compiled_cx_count(program: OracleCircuit) -> int:
    """Returns how many CX gates Qiskit makes of those gates that it has a name for."""
    gates, circuit = get_standard_gate_name_mapping(), QuantumCircuit(program.qubit_count)
    for operation in program.operations:
        if gate := gates.get(operation.label.lower()):
            circuit.append(gate.base_class(*[0.3] * len(gate.params)), operation.qubits)
    # This is all that an unoptimised `transpile` does here, after a second spent loading plugins.
    compiled = BasisTranslator(SessionEquivalenceLibrary, ["cx", "u"])(circuit)
    return int(compiled.count_ops().get("cx", 0))
