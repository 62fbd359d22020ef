"""Audits a `vqe_ground_state` record. The engine may find parameters; the oracle judges them."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from qassay_discovery.evaluators.vqe_ground_state.config import SCREEN, VqeConfig
from qassay_discovery.evaluators.vqe_ground_state.scoring import VqeScoring
from qassay_discovery.judging.checks import Check, CheckOutcome, failure, rounding_of
from qassay_discovery.judging.interface import Auditing, Claim, Trial
from qassay_discovery.statevector.claims import ClaimedResult, coupling_checks, reread
from qassay_discovery.statevector.oracle import counts, problems
from qassay_discovery.statevector.oracle.reading import OracleAngle, OracleCircuit
from qassay_discovery.statevector.oracle.states import energies, gradients
from qassay_engine.arrays import Floats
from qassay_engine.errors import QassayError
from qassay_engine.pauli import bits
from qassay_engine.training.loss import Training

_FLOOR = 1e-12
_TOLERANCE = 1e-6
_THREE_DIGITS = 0.005
_LUCK = 10  # By what factor a lucky training's error may be below every other's.
_REPLAY_SLACK = 1.1  # The same, once the record's own training has been repeated.
_CONSTANTS_PER_PARAMETER = 4
_MANY_RESTARTS = 256
_ERROR_PATHS = ("metrics.relative_energy_error", "objectives.relative_energy_error.value")


class VqeAudit(Auditing):
    def __init__(self, trial: Trial[VqeConfig], claim: Claim) -> None:
        self._config, self._seed = trial.config, trial.seed
        self._scoring, self._record = VqeScoring(trial), ClaimedResult(claim)
        self._width = trial.config.hamiltonian.n_qubits
        self._configs = trial.config, trial.config.overridden(SCREEN)
        self._efforts = [(each.training.restarts, each.training.steps) for each in self._configs]
        self._fresh_energy: float | None = None

    def checks(self) -> Iterator[Check]:
        yield Check("ir_valid", "Fresh IR re-validated", self._check_rules)
        if isinstance(self._read, CheckOutcome):
            return
        yield Check("ansatz_shape", "Right width and has parameters", self._check_shape)
        yield from coupling_checks(self._config, self._submitted, self._record)
        label = "Hamiltonian rebuilt directly matches the evaluator's"
        yield Check("hamiltonian_rebuilt", label, self._check_hamiltonian)
        label = "E0 from dense eigh matches the evaluator's"
        yield Check("ground_energy", label, self._check_ground)
        label = "Reported best_theta reproduces the claimed energy"
        yield Check("best_theta_replay", label, self._replay)
        yield Check("parameter_laundering", "No hard-coded pre-trained angles", self._check_charges)
        label = "Compiler energy agrees with the naive oracle"
        yield Check("oracle_vs_compiler", label, self._compare)
        yield Check("variational_bound", "Variational bound holds", self._check_bound)
        yield Check("energy_reproduced", "Energy reproduced from fresh restarts", self._retrain)
        label = "Gradient variance holds under a different seed"
        yield Check("prefilter_variance", label, self._check_variance)

    def conclude(self) -> tuple[float | None, list[str]]:
        if self._fresh_energy is None:
            return None, []
        note = f"fresh training reached {self._fresh_energy:.9f}; E0 is {self._ends[0]:.9f}"
        return self._fitness(self._error(self._fresh_energy)), [note]

    @cached_property
    def _read(self) -> OracleCircuit | CheckOutcome:
        return reread(self._scoring.candidate)

    @property
    def _submitted(self) -> OracleCircuit:
        assert isinstance(self._read, OracleCircuit)
        return self._read

    @cached_property
    def _trained(self) -> OracleCircuit:
        ansatz = self._scoring.ansatz
        angles = {slot: OracleAngle(*angle) for slot, angle in ansatz.replacements.items()}
        return counts.retrained(self._submitted, angles, ansatz.charged_count)

    @property
    def _program(self) -> OracleCircuit:
        """The trained circuit, if it is fit to simulate."""
        program = self._trained
        fits = 0 < program.parameter_count <= self._config.max_parameters
        if program.qubit_count != self._width or not fits:
            raise QassayError("invalid_request", "The circuit is the wrong size to simulate.")
        return program

    @cached_property
    def _matrix(self) -> Any:
        return problems.hamiltonian_matrix(self._config.hamiltonian.as_json())

    @cached_property
    def _ends(self) -> tuple[float, float]:
        return problems.spectrum_ends(self._matrix)

    @cached_property
    def _rounding(self) -> float:
        """How far two right answers for an energy may be apart."""
        return 1e-14 * math.sqrt(100 + len(self._trained.operations)) * max(map(abs, self._ends))

    @cached_property
    def _scale(self) -> float:
        return float(self._matrix.diagonal().real.mean()) - self._ends[0]

    def _error(self, energy: float) -> float:
        return max((energy - self._ends[0]) / self._scale, _FLOOR)

    def _fitness(self, error: float) -> float:
        return -math.log10(error) - self._config.cost_weight * self._trained.parameter_count

    def _energy_at(self, point: Floats) -> float:
        return float(energies(self._program, self._matrix, point)[0])

    def _energy_after(self, training: Training) -> float:
        return self._energy_at(self._scoring.best_theta(training)[None])

    def _fresh(self) -> float:
        if self._fresh_energy is None:
            self._program  # noqa: B018 - refuses a circuit that is too large to train
            effort = self._config.training
            restarts, steps = max(8, 2 * effort.restarts), math.ceil(1.5 * effort.steps)
            self._fresh_energy = self._energy_after(self._train_afresh(restarts, steps))
        return self._fresh_energy

    def _train_afresh(self, restarts: int, steps: int) -> Training:
        effort = self._config.training
        starts = self._scoring.ansatz.draw(restarts, self._seed, effort.init)
        return self._scoring.loss.train(starts, steps, effort.learning_rate)

    def _check_rules(self) -> CheckOutcome | None:
        return self._read if isinstance(self._read, CheckOutcome) else None

    def _check_shape(self) -> CheckOutcome | None:
        width, count = self._submitted.qubit_count, self._submitted.parameter_count
        if width != self._width or not count:
            return failure(f"The circuit has {width} qubits and {count} parameters.")
        costs = counts.costs(self._submitted)
        facts = {f"metrics.costs.{key}": value for key, value in costs.items()}
        facts["descriptors.two_qubit_gates"] = costs["two_qubit_gates"]
        return self._record.contradiction(facts | {"metrics.n_parameters": count})

    def _check_hamiltonian(self) -> CheckOutcome | None:
        terms = [
            (c, [("ixzy"[(p.x >> q & 1) + 2 * (p.z >> q & 1)], q) for q in bits(p.support)])
            for p, c in self._config.hamiltonian.terms().items()
        ]
        apart = abs(problems.matrix_of(terms, self._width) - self._matrix).max()
        if apart > max(1e-9, self._rounding):
            return failure(f"An entry differs by {apart:.3g}.")
        return None

    def _check_ground(self) -> CheckOutcome | None:
        ours, theirs = self._ends[0], self._scoring.ground_energy + self._scoring.constant
        tolerance = max(1e-7, self._rounding)
        if not abs(ours - theirs) <= tolerance:
            return failure(f"oracle E0={ours!r}; evaluator E0={theirs!r}")
        return self._record.contradiction({"metrics.e0": ours}, tolerance)

    def _replay(self) -> CheckOutcome:
        """Checks the claimed energy, error and fitness against each other and the circuit."""
        theta = self._record.theta(self._program.parameter_count)
        if isinstance(theta, CheckOutcome):
            return theta
        claims = self._claimed_errors()
        if not claims:
            return CheckOutcome("skipped", "The record claims no energy.")
        if theta is None:
            return self._refute(claims)
        energy = self._energy_at(theta)
        tolerance = max(_TOLERANCE, self._rounding)
        return (
            self._record.contradiction({"metrics.e_best": energy}, tolerance)
            or self._disagreement(claims, self._error(energy), "the energy at `best_theta`")
            or CheckOutcome("pass", f"oracle E={energy:.9f}")
        )

    def _claimed_errors(self) -> dict[str, float]:
        """Returns the relative error that each claim amounts to. The energy's comes first."""
        record, found = self._record, {}
        if (energy := record.number("metrics.e_best")) is not None:
            found["metrics.e_best"] = self._error(energy)
        found |= {p: max(x, _FLOOR) for p in _ERROR_PATHS if (x := record.number(p)) is not None}
        if (fitness := record.number("fitness")) is not None:
            found["fitness"] = 10 ** min(max(self._fitness(1) - fitness, -300), 300)
        return found

    def _disagreement(
        self, claims: dict[str, float], error: float, source: str
    ) -> CheckOutcome | None:
        for path, claimed in claims.items():
            rounding = rounding_of(self._record.number(path) or 0)
            share = 10**rounding - 1 if path == "fitness" else min(rounding / error, _THREE_DIGITS)
            slack = (3 * _TOLERANCE + share) * error + self._rounding / self._scale
            below = claimed < _FLOOR * (1 - _TOLERANCE - share)
            if path != "metrics.e_best" and (abs(claimed - error) > slack or below):
                return failure(
                    f"`{path}` amounts to a relative error of {claimed:.6g}, and {source} to "
                    f"{error:.6g}."
                )
        return None

    def _refute(self, claims: dict[str, float]) -> CheckOutcome:
        """Fails claims that come with no point, if they disagree or no training nears them."""
        path, error = next(iter(claims.items()))
        if found := self._disagreement(claims, error, f"`{path}`"):
            return found
        slack = _LUCK if self._record.seed is None else _REPLAY_SLACK
        retries = self._record.retries(self._scoring.train, self._efforts, self._seed)
        if self._is_reached(slack * error, retries):
            return CheckOutcome("skipped", "The record has no `best_theta`.")
        return failure(f"No retraining came near the claimed error of {error:.6g}.")

    def _is_reached(self, error: float, retries: Iterable[Training]) -> bool:
        """Returns whether the fresh training, or failing that one of the retries, is as good."""
        wanted = error + self._rounding / self._scale
        return self._error(self._fresh()) <= wanted or any(
            self._error(self._energy_after(training)) <= wanted for training in retries
        )

    def _check_charges(self) -> CheckOutcome | None:
        count = self._trained.parameter_count
        paths = "objectives.parameters.value", "descriptors.parameters"
        facts = dict.fromkeys((*paths, "metrics.effective_parameters"), count)
        facts["metrics.n_fixed_nonclifford_angles"] = count - self._submitted.parameter_count
        if fault := self._scoring.check_budget():
            return fault
        angles = [angle for operation in self._submitted.operations for angle in operation.angles]
        replaced = self._scoring.ansatz.replacements.items()
        constants = sum(angles[slot].fixed and new.variable is not None for slot, new in replaced)
        if constants > _CONSTANTS_PER_PARAMETER * max(self._submitted.parameter_count, 1):
            return failure(
                f"{constants} tuned constants are more than {_CONSTANTS_PER_PARAMETER} for each of "
                f"the {self._submitted.parameter_count} free parameters."
            )
        return self._record.contradiction(facts)

    def _compare(self) -> CheckOutcome | None:
        """Holds the simplified circuit, which the scorer trains, to the gates as submitted."""
        program, ansatz = self._program, self._scoring.ansatz
        points = ansatz.draw(3, self._seed, "uniform")
        values, slopes = self._scoring.loss.gradients(points)
        theta = ansatz.parameters_at(points)
        ours = energies(program, self._matrix, theta) - self._scoring.constant
        if not (apart := np.abs(values - ours).max()) <= max(1e-8 * self._scale, self._rounding):
            return failure(f"The two energies differ by {apart:.3g}.")
        apart = np.abs(slopes[:1] - gradients(program, self._matrix, theta[:1]) / ansatz.scales)
        if not apart.max() <= _TOLERANCE * self._scale + 1e5 * self._rounding:
            return failure(f"The two gradients differ by {apart.max():.3g}.")
        return None

    def _check_bound(self) -> CheckOutcome | None:
        lowest = min(self._fresh(), self._claimed_energy)
        if lowest < self._ends[0] - max(1e-8, self._rounding):
            return failure(f"The energy {lowest!r} is below E0, {self._ends[0]!r}.")
        return None

    @property
    def _claimed_energy(self) -> float:
        energy = self._record.number("metrics.e_best")
        return math.inf if energy is None else energy

    def _retrain(self) -> CheckOutcome:
        fresh, claimed = self._fresh(), self._claimed_energy
        if claimed == math.inf:
            return CheckOutcome("skipped", "The record claims no energy.")
        detail = f"fresh E={fresh:.9f}; evaluator E={claimed:.9f}"
        theta = self._record.theta(self._program.parameter_count)
        if isinstance(theta, np.ndarray):
            wanted = _LUCK * self._error(self._energy_at(theta))
            if not self._is_reached(wanted, self._repeats()):
                return failure(f"No training came near the energy at `best_theta`: {detail}.")
        return CheckOutcome("warn" if fresh > claimed + 1e-3 * self._scale else "pass", detail)

    def _repeats(self) -> Iterator[Training]:
        """Yields the record's own training at each stage, and then one from many fresh starts."""
        if (seed := self._record.seed) is not None:
            yield from (self._scoring.train(*effort, seed) for effort in self._efforts)
        yield self._train_afresh(_MANY_RESTARTS, self._config.training.steps)

    def _check_variance(self) -> CheckOutcome:
        prefilter, record = self._config.trainability_prefilter, self._record
        if not prefilter.enabled:
            return CheckOutcome("pass", "The prefilter is disabled.")
        variance, least = self._variance(2 * prefilter.samples, self._seed), prefilter.min_variance
        detail = f"variance {variance:.3g}; minimum {least:g}"
        if variance < least:
            if record.scored and self._could_have_passed(variance):
                return CheckOutcome("warn", f"{detail}. The record's own draws passed by chance.")
            return failure(detail)
        claimed = record.number("metrics.prefilter.variance_mean")
        if claimed is not None and max(claimed, variance) > 10 * min(claimed, variance) + 1e-18:
            return CheckOutcome("warn", f"{detail}; evaluator {claimed:.3g}")
        return CheckOutcome("pass", detail)

    def _could_have_passed(self, variance: float) -> bool:
        """Returns whether the record's own draws pass or, if they are unknown, well might."""
        own, least = self._record.seed, self._config.trainability_prefilter.min_variance
        if own is None:
            return _LUCK * variance >= least
        return any(
            self._variance(config.trainability_prefilter.samples, own) >= least * (1 - _TOLERANCE)
            for config in self._configs
        )

    def _variance(self, samples: int, seed: int) -> float:
        self._program  # noqa: B018 - refuses a circuit that is too large to train
        points = self._scoring.ansatz.draw(samples, seed, self._config.training.init)
        return float(self._scoring.loss.gradients(points)[1].var(axis=0, ddof=1).mean())
