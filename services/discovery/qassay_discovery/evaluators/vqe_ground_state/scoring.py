"""Checks and scores an ansatz for `vqe_ground_state`, by the energy that it trains to."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from qassay_discovery.circuits.reading import has_measurements
from qassay_discovery.evaluators.vqe_ground_state.ansatz import GATES_PER_PARAMETER, Ansatz
from qassay_discovery.evaluators.vqe_ground_state.config import VqeConfig
from qassay_discovery.judging.checks import Check, CheckOutcome, ScorerFault, failure
from qassay_discovery.judging.interface import Measured, Score, Scoring, Trial
from qassay_discovery.statevector.candidate import METHOD, SubmittedCircuit, sampled_gradient_map
from qassay_engine.arrays import Floats
from qassay_engine.draws import Init
from qassay_engine.pauli import IDENTITY
from qassay_engine.training.loss import Loss, Training
from qassay_engine.training.spectrum import ground_energy

_FLOOR = 1e-12
_CURVE_POINTS = 50
_SOLVED = 0.1  # Of the way from the ground energy to the mean one.
_LOOSE_GATES_PER_QUBIT = 4
_IDLE_GRADIENT = 1e-9  # Of the coefficients' sum.
_APPROACH = 10  # Another start bears a result out if its error is within this factor.
_FRESH_ROUNDS = 3


class VqeScoring(Scoring):
    """Works without the Hamiltonian's constant term, which only the reported energies include."""

    def __init__(self, trial: Trial[VqeConfig]) -> None:
        self._config, self._seed = trial.config, trial.seed
        self.candidate = SubmittedCircuit(trial.artifacts[0], trial.config.hamiltonian.n_qubits)
        self.terms = trial.config.hamiltonian.terms()
        self.constant = self.terms.pop(IDENTITY, 0.0)
        self._size = sum(map(abs, self.terms.values()))
        self._samples: dict[Init, Floats] = {}

    def guardrails(self) -> list[Check]:
        budget = (
            f"At most {self._config.max_parameters} effective parameters "
            "(free + fixed non-Clifford angles)"
        )
        plateau = "Not in a barren plateau at initialization"
        return [
            self.candidate.converts,
            self.candidate.fits,
            *self.candidate.coupling_guardrails(self._config),
            Check("parameter_budget", budget, self.check_budget),
            Check("has_parameters", "Has free parameters", self._check_parameters),
            Check("trainability_prefilter", plateau, self._check_variance),
            Check("variational_bound", "Energy respects the variational bound", self._check_bound),
        ]

    @cached_property
    def ansatz(self) -> Ansatz:
        return Ansatz(self.candidate.circuit, self.terms)

    @cached_property
    def loss(self) -> Loss:
        return Loss.energy(self.ansatz.cost())

    @cached_property
    def ground_energy(self) -> float:
        return ground_energy(self.terms)

    def train(self, restarts: int, steps: int, seed: int) -> Training:
        """Returns a round of restarts whose best error another start comes near.

        A result that none of the other restarts nor of several fresh rounds approaches was luck,
        which a candidate can seek out for a known seed. The best fresh round then replaces it.
        """
        effort = self._config.training
        starts = self.ansatz.draw((1 + _FRESH_ROUNDS) * restarts, seed, effort.init)
        rounds: list[Training] = []
        for own in np.split(starts, 1 + _FRESH_ROUNDS):
            rounds.append(self.loss.train(own, steps, effort.learning_rate))
            wanted = _APPROACH * max(self._error(rounds[0].loss), _FLOOR)
            if sum(self._error(e) <= wanted for r in rounds for e in r.curves[:, -1]) > 1:
                return rounds[0]
        return min(rounds[1:], key=lambda training: training.loss)

    def best_theta(self, training: Training) -> Floats:
        return self.ansatz.parameters_at(training.points[training.winner])

    def score(self) -> Score:
        training, circuit, costs = self._training, self.ansatz.circuit, self.candidate.costs
        count = len(circuit.parameters)
        error = self._error(training.loss)
        curve = training.curves[training.winner]
        shown = np.linspace(0, len(curve) - 1, min(len(curve), _CURVE_POINTS)).round().astype(int)
        metrics = {
            "e_best": training.loss + self.constant,
            "e0": self.ground_energy + self.constant,
            "relative_energy_error": error,
            "energy_scale": -self.ground_energy,
            "curve": curve[shown] + self.constant,
            "restart_energies": training.curves[:, -1] + self.constant,
            "n_parameters": len(self.candidate.circuit.parameters),
            "n_fixed_nonclifford_angles": self.ansatz.charged_count,
            "effective_parameters": count,
            "best_theta": self.best_theta(training),
            "parameter_names": circuit.parameters,
            "replaced_angles": self.ansatz.describe_replacements(),
            "costs": costs,
            "prefilter": self._prefilter,
            "gradient_map": sampled_gradient_map(circuit, self._gradients("uniform"), "energy"),
        }
        return Score(
            fitness=-math.log10(max(error, _FLOOR)) - self._config.cost_weight * count,
            objectives={
                "relative_energy_error": Measured(error),
                "parameters": Measured(count, "Effective parameters"),
            },
            descriptors={"parameters": count, "two_qubit_gates": costs["two_qubit_gates"]},
            metrics=metrics | self._config.coupling_metrics(),
            method=METHOD,
            warnings=list(self._warnings()),
        )

    @cached_property
    def _training(self) -> Training:
        return self.train(self._config.training.restarts, self._config.training.steps, self._seed)

    def _error(self, energy: float) -> float:
        return max(0.0, (self.ground_energy - energy) / self.ground_energy)

    @cached_property
    def _prefilter(self) -> dict[str, Any] | None:
        prefilter, init = self._config.trainability_prefilter, self._config.training.init
        if not prefilter.enabled:
            return None
        return {
            "variance_mean": float(self._gradients(init).var(axis=0, ddof=1).mean()),
            "min_variance": prefilter.min_variance,
            "samples": prefilter.samples,
            "source": METHOD,
            "init": init,
        }

    def _gradients(self, init: Init) -> Floats:
        if init not in self._samples:
            points = self.ansatz.draw(self._config.trainability_prefilter.samples, self._seed, init)
            self._samples[init] = self.loss.gradients(points)[1]
        return self._samples[init]

    def check_budget(self) -> CheckOutcome | None:
        circuit, limit = self.ansatz.circuit, self._config.max_parameters
        if len(circuit.parameters) > limit:
            return failure(
                f"The circuit has {len(circuit.parameters)} effective parameters, of which "
                f"{self.ansatz.charged_count} replace tuned angles, and the limit is {limit}. Use "
                "fewer, or raise `max_parameters`."
            )
        if (disguised := self.ansatz.disguised_count) > circuit.qubit_count:
            return failure(
                f"In {disguised} rotations the parameters cancel and leave a tuned constant, and "
                f"the limit is {circuit.qubit_count}. Write each as one rotation by a parameter."
            )
        fixed, limit = self.ansatz.fixed_gate_count, _LOOSE_GATES_PER_QUBIT * circuit.qubit_count
        if fixed <= limit:
            return None
        moves = np.abs(self._gradients("uniform")).max(axis=0) > _IDLE_GRADIENT * self._size
        if (loose := self.ansatz.loose_gate_count(set(np.flatnonzero(moves)))) > limit:
            return failure(
                f"Beyond {GATES_PER_PARAMETER} after each trained parameter, the circuit has "
                f"{loose} fixed non-Clifford gates such as T, and the limit is {limit}: so many "
                "can spell out a solved state. Replace them with trained rotations."
            )
        whole = self._error(self.loss.gradients(np.zeros((1, len(circuit.parameters))))[0][0])
        if whole < min(_SOLVED, self._error(self.ansatz.clifford_energy) / 2 - 1e-9):
            return failure(
                f"With every parameter at 0, {fixed} fixed non-Clifford gates such as T already "
                f"spell out a solved state. Use at most {limit}, and train the rest."
            )
        return None

    def _check_parameters(self) -> CheckOutcome | None:
        if self.candidate.circuit.parameters:
            return None
        return failure("Nothing can train. Give the rotations Parameter objects as angles.")

    def _check_variance(self) -> CheckOutcome | None:
        found = self._prefilter
        if found is None or found["variance_mean"] >= found["min_variance"]:
            return None
        return failure(
            f"The mean gradient variance is {found['variance_mean']:.3g}, and must be at least "
            f"{found['min_variance']:g}. Use fewer layers, or rotations that move the energy."
        )

    def _check_bound(self) -> None:
        energy = self._training.loss
        if not math.isfinite(energy):
            raise ScorerFault("non_finite_result", f"The best energy came out as {energy}.")
        if energy < self.ground_energy - max(1e-8, 1e-12 * self._size):
            raise ScorerFault(
                "variational_bound_violated",
                f"The energy is {self.ground_energy - energy:.3g} below the ground energy. This is "
                "a fault in the evaluator: please report it.",
            )

    def _warnings(self) -> Iterator[str]:
        if count := self.ansatz.charged_count:
            yield (
                f"Each tuned angle was discarded, and trained as a new parameter ({count} in all). "
                "`best_theta` is for the circuit with the `replaced_angles`."
            )
        if has_measurements(self.candidate.artifact):
            yield "Final measurements were dropped: the energy is that of the state before them."
        if self.constant:
            yield (
                f"The error is relative to {-self.ground_energy:.6g}, the ground energy's distance "
                "from the Hamiltonian's constant term, since no training is needed to get that."
            )
