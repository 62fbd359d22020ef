"""Checks and scores an ansatz for `vqe_ground_state`, by the energy that it trains to."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from qassay_discovery.circuits.reading import has_measurements
from qassay_discovery.evaluators.vqe_ground_state.ansatz import (
    GATES_PER_ROTATION,
    LOOSE_GATES_PER_QUBIT,
    Ansatz,
)
from qassay_discovery.evaluators.vqe_ground_state.config import VqeConfig
from qassay_discovery.judging.checks import Check, CheckOutcome, ScorerFault, failure
from qassay_discovery.judging.interface import Measured, Score, Scoring, Trial
from qassay_discovery.statevector.candidate import METHOD, SubmittedCircuit, sampled_gradient_map
from qassay_engine.arrays import Floats
from qassay_engine.circuit import Circuit
from qassay_engine.cost import Cost
from qassay_engine.draws import Init
from qassay_engine.lowering import lower
from qassay_engine.pauli import IDENTITY
from qassay_engine.training.loss import Loss, Training
from qassay_engine.training.spectrum import ground_energy, spectral_width

_FLOOR = 1e-12
_CURVE_POINTS = 50
_SOLVED = 0.1  # Of the way from the ground energy to the mean one.
_NEGLIGIBLE = 1e-6  # Of the spectral width. A ground energy below this counts as zero.


class VqeScoring(Scoring):
    def __init__(self, trial: Trial[VqeConfig]) -> None:
        self._config, self._seed = trial.config, trial.seed
        self.candidate = SubmittedCircuit(trial.artifacts[0], trial.config.hamiltonian.n_qubits)
        self.terms = trial.config.hamiltonian.terms()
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
            Check("parameter_budget", budget, self._check_budget),
            Check("has_parameters", "Has free parameters", self._check_parameters),
            Check("trainability_prefilter", plateau, self._check_variance),
            Check("variational_bound", "Energy respects the variational bound", self._check_bound),
        ]

    @cached_property
    def ansatz(self) -> Ansatz:
        return Ansatz(self.candidate.circuit, self._config.training.init)

    @cached_property
    def loss(self) -> Loss:
        return Loss.energy(Cost(lower(self.ansatz.circuit), self.terms))

    @cached_property
    def ground_energy(self) -> float:
        return ground_energy(self.terms)

    def train(self, restarts: int, steps: int, seed: int) -> Training:
        starts = self.ansatz.draw(restarts, seed)
        return self.loss.train(starts, steps, self._config.training.learning_rate)

    def score(self) -> Score:
        training, circuit, costs = self._training, self.ansatz.circuit, self.candidate.costs
        count = len(circuit.parameters)
        error = max(0.0, (training.loss - self.ground_energy) / self._energy_scale)
        curve = training.curves[training.winner]
        shown = np.linspace(0, len(curve) - 1, min(len(curve), _CURVE_POINTS)).round().astype(int)
        metrics = {
            "e_best": training.loss,
            "e0": self.ground_energy,
            "relative_energy_error": error,
            "energy_scale": self._energy_scale,
            "curve": curve[shown],
            "restart_energies": training.curves[:, -1],
            "n_parameters": len(self.candidate.circuit.parameters),
            "n_fixed_nonclifford_angles": self.ansatz.charged_count,
            "effective_parameters": count,
            "best_theta": training.points[training.winner],
            "parameter_names": circuit.parameters,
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
            metrics=metrics,
            method=METHOD,
            warnings=list(self._warnings()),
        )

    @cached_property
    def _training(self) -> Training:
        return self.train(self._config.training.restarts, self._config.training.steps, self._seed)

    @cached_property
    def _energy_scale(self) -> float:
        size = abs(self.ground_energy)
        # Twice the coefficients' sum bounds the width, and usually spares computing it.
        if size < _NEGLIGIBLE * 2 * self._size:
            width = spectral_width(self.terms)
            size = width if size < _NEGLIGIBLE * width else size
        return max(size, _FLOOR)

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

    def _check_budget(self) -> CheckOutcome | None:
        circuit, limit = self.ansatz.circuit, self._config.max_parameters
        if len(circuit.parameters) > limit:
            return failure(
                f"The circuit has {len(circuit.parameters)} effective parameters, of which "
                f"{self.ansatz.charged_count} replace tuned angles, and the limit is {limit}. Use "
                "fewer, or raise `max_parameters`."
            )
        loose, limit = self.ansatz.loose_gates(), LOOSE_GATES_PER_QUBIT * circuit.qubit_count
        if loose > limit:
            return failure(
                f"Beyond {GATES_PER_ROTATION} after each trained rotation, the circuit has "
                f"{loose} fixed non-Clifford gates such as T, and the limit is {limit}: so many "
                "can spell out a solved state. Replace them with trained rotations."
            )
        bare = self.ansatz.without_fixed_magic()
        if (fixed := len(circuit.gates) - len(bare.gates)) > limit and self._starts_solved(bare):
            return failure(
                f"With every parameter at 0, {fixed} fixed non-Clifford gates such as T already "
                f"spell out a solved state. Use at most {limit}, and train the rest."
            )
        return None

    def _starts_solved(self, bare: Circuit) -> bool:
        """Returns whether the gates that `bare` lacks bring the untrained energy near E0."""
        origin = np.zeros((1, len(bare.parameters)))
        whole, without = (
            loss.gradients(origin)[0][0] - self.ground_energy
            for loss in (self.loss, Loss.energy(Cost(lower(bare), self.terms)))
        )
        mean = self.terms.get(IDENTITY, 0.0) - self.ground_energy
        return bool(whole < min(_SOLVED * mean, without / 2 - 1e-9 * mean))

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
                f"The energy {energy!r} is below the ground energy {self.ground_energy!r}. This is "
                "a fault in the evaluator: please report it.",
            )

    def _warnings(self) -> Iterator[str]:
        if count := self.ansatz.charged_count:
            yield (
                f"Each tuned angle was discarded, and trained as a new parameter ({count} in all). "
                "`best_theta` is for the circuit with those replacements."
            )
        if has_measurements(self.candidate.artifact):
            yield "Final measurements were dropped: the energy is that of the state before them."
        if self._energy_scale > max(abs(self.ground_energy), _FLOOR):
            yield (
                "The ground energy is zero, so the error is relative to the spectral width, "
                f"{self._energy_scale:.6g}."
            )
