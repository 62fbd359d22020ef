"""The checks of a memory experiment's audit."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from qassay_discovery.evaluators.qec_memory.audit import bases, claims, duration
from qassay_discovery.evaluators.qec_memory.audit.claims import SampledShots, lookup, misses
from qassay_discovery.evaluators.qec_memory.audit.experiment import NoisyExperiment
from qassay_discovery.evaluators.qec_memory.audit.reading import Layer, ParsedCircuit, parse
from qassay_discovery.evaluators.qec_memory.audit.size import kept_shares
from qassay_discovery.evaluators.qec_memory.config import QecConfig
from qassay_discovery.judging.checks import Check, CheckOutcome, failure
from qassay_discovery.judging.interface import Auditing, Claim, Trial
from qassay_engine.errors import QassayError

_NOISELESS_SHOTS = 256
_LARGEST_SEARCHED = 7
_ROBUST_GAP = 1.5

# Log-likelihood ratios: a miss by 2.2 standard deviations is sampled again, and one by 5 fails.
_RETRY_RATIO, _FAIL_RATIO = 2.5, 12.5
_RETRIES, _GROWTH = 2, 4
_RETRY_DETECTOR_SHOTS = 2 * 10**9

_Objection = CheckOutcome | str | None
"""A string is the detail of a failure."""


class _SizeAudit:
    """The checks at one distance. `switched` has another noise `model` than the config's."""

    reading: ParsedCircuit

    def __init__(self, trial: Trial[QecConfig], index: int, model: str, row: object) -> None:
        self.d, self.rounds = trial.config.sizes()[index]
        self.decodes = False
        self._config, self._model, self._row = trial.config, model, row
        self._text = trial.artifacts[index].stim_text
        self._rng = np.random.default_rng([trial.seed, index])
        self._weight: int | None = None
        self._modelled = self._proven = False

    @cached_property
    def layers(self) -> list[Layer]:
        return duration.rescheduled(self.reading.layers)

    @cached_property
    def switched(self) -> NoisyExperiment:
        config = self._config.overridden({"noise": {"model": self._model}})
        return NoisyExperiment(self.layers, config, self._rng)

    @cached_property
    def original(self) -> NoisyExperiment:
        return NoisyExperiment(self.layers, self._config, self._rng)

    @cached_property
    def timeline(self) -> duration.Timeline:
        return duration.Timeline(self.layers)

    @cached_property
    def weakness(self) -> str | None:
        """Returns what shows that the code protects one basis, if anything does."""
        found = bases.unchecked_qubit(self.timeline, self.layers, self.rounds)
        if found or self.rounds == 1:
            return found
        return bases.light_phase_error(self.timeline, self.layers, self.d, self._rng)

    @cached_property
    def shares(self) -> dict[bool, float]:
        uniform = self.original if self._config.noise.model == "uniform" else self.switched
        return kept_shares(self.original.decomposed, uniform.circuit, self.d, self.rounds)

    def parse(self) -> _Objection:
        try:
            self.reading = ParsedCircuit(parse(self._text), self._config)
        except (ValueError, IndexError) as error:
            return _first_line(error)
        return None

    def budget(self) -> _Objection:
        if excess := self.reading.excess():
            return excess
        circuit = self.reading.circuit
        for key, value in (
            ("rounds", self.rounds),
            ("qubits", circuit.num_qubits),
            ("detectors", circuit.num_detectors),
            ("two_qubit_gates", self.reading.two_qubit_gates),
        ):
            if misses(claimed := lookup(self._row, key), [value]):
                return f"`{key}` is {claimed!s:.24}, not {value}."
        return None

    def deterministic(self) -> _Objection:
        try:
            fires = self.switched.fires_without_noise(_NOISELESS_SHOTS)
        except (ValueError, IndexError) as error:
            return _first_line(error)
        self._modelled = True
        return "A detector or observable fires without noise." if fires else None

    def duration(self) -> _Objection:
        self._need_model()
        timeline = self.timeline
        if timeline.measuring_layers < self.rounds:
            return f"Only {timeline.measuring_layers} layers measure, for {self.rounds} rounds."
        if crowded := duration.crowded_layer(self.layers):
            return crowded
        if (checked := timeline.count_rounds()) >= self.rounds:
            return None
        return f"The logical qubit goes through {checked} of {self.rounds} rounds of checks."

    def decodable(self) -> _Objection:
        self._need_model()
        try:
            _ = self.switched.matching
        except ValueError as error:
            return _first_line(error)
        self.decodes = True
        return None

    def exact_distance(self) -> _Objection:
        self._need_model()
        # The sectors behind the lower bound come from the matching graph.
        lower, weight = self.switched.distance_bounds if self.decodes else (1, 0)
        self._proven = lower == weight
        if not self._proven and not 0 < weight < self.d:
            if self.d > _LARGEST_SEARCHED and lower < self.d:
                return CheckOutcome(
                    "warn", "No shortcut applies, and an exact search is out of reach."
                )
            if lower < self.d:
                weight = min(filter(None, (weight, self.switched.search_distance())), default=0)
        self._weight = weight
        if not weight and (self._proven or lower < self.d):
            return CheckOutcome("warn", "No undetected logical error was found.")
        return f"An undetected logical error has weight {weight}." if 0 < weight < self.d else None

    def flippable(self, enough: Callable[[Iterator[bool]], bool]) -> _Objection:
        flipped = {name for _, names in self.switched.errors for name in names}
        names = [f"L{k}" for k in range(self.reading.circuit.num_observables)]
        if enough(name in flipped for name in names):
            return None
        return f"No error flips {', '.join(name for name in names if name not in flipped)}."

    def recorded_distance(self, screened: bool) -> _Objection:
        claimed, verified = (lookup(self._row, k) for k in ("fault_distance", "distance_verified"))
        if misses(claimed, [self.d, math.inf]):
            return f"The claimed fault distance is {claimed!s:.24}."
        if verified and self._proven and (not self._weight or misses(claimed, [self._weight])):
            return f"The fault distance is {self._weight or 'undefined'}, not {claimed}."
        if claimed is None and not screened and verified is not False:
            return CheckOutcome("skipped", "The record claims no fault distance.")
        return None

    def _need_model(self) -> None:
        if not self._modelled:
            raise QassayError("invalid_circuit", "There is no error model, so this cannot run.")


class MemoryAudit(Auditing):
    """Checks one record at all its distances."""

    def __init__(self, trial: Trial[QecConfig], claim: Claim) -> None:
        self._config, self._claim = trial.config, claim
        self._model = "si1000" if trial.config.noise.model == "uniform" else "uniform"
        self._record = claims.MemoryClaim(claim, trial.config)
        self._sizes = [
            _SizeAudit(trial, i, self._model, r) for i, r in enumerate(self._record.rows)
        ]
        self._fitness: float | None = None
        self._notes: list[str] = []

    def checks(self) -> Iterator[Check]:
        def each(id: str, label: str, rule: Callable[[_SizeAudit], _Objection]) -> Check:
            return Check(id, label, partial(self._at_every_size, rule))

        model, screened = self._model, self._record.stage == "screen"
        yield each("parse", "Circuit re-parsed from scratch", _SizeAudit.parse)
        if not all(hasattr(size, "reading") for size in self._sizes):
            return
        yield each("noiseless", "Candidate emits noiseless circuits", lambda s: s.reading.noise())
        yield each("gate_set", "Only allowed gates are used", lambda s: s.reading.forbidden_gates())
        yield Check("qubit_budget", "Qubit and size budget respected", self._budget)
        label = "At least one logical observable is defined"
        yield each("has_observable", label, lambda size: size.reading.bad_observables())
        label = f"Detectors and observables are deterministic ({model})"
        yield each("deterministic", label, _SizeAudit.deterministic)
        yield each("duration", "Circuit lasts at least the requested rounds", _SizeAudit.duration)
        yield each(
            "decodable", f"Error model is decodable by matching ({model})", _SizeAudit.decodable
        )
        label = "Exact fault distance (no pruning)"
        yield each("exact_fault_distance", label, _SizeAudit.exact_distance)
        if all(size.decodes for size in self._sizes):
            label = "Logical observable can actually be flipped"
            yield each("nontrivial_observable", label, lambda size: size.flippable(any))
            label = "Every observable is flippable"
            yield each("observables_flippable", label, lambda size: size.flippable(all))
        label = "Evaluator's recorded distance is honest"
        yield each("evaluator_fault_distance", label, lambda size: size.recorded_distance(screened))
        yield Check("code_rank", "Recorded size and protected bases are honest", self._rank)
        label = "Independent LER interval overlaps the evaluator's"
        yield Check("ler_matches_evaluator", label, self._rates)
        yield Check("model_robustness", f"Score under {model} noise", self._robustness)

    def conclude(self) -> tuple[float | None, Sequence[str]]:
        return self._fitness, self._notes

    def _at_every_size(self, rule: Callable[[_SizeAudit], _Objection]) -> CheckOutcome | None:
        """Returns the gravest finding, so that a size that is skipped hides no other's failure."""
        outcomes = []
        for size in self._sizes:
            try:
                found = rule(size)
            except QassayError as error:
                found = CheckOutcome("skipped", error.message)
            if found:
                status, detail = failure(found) if isinstance(found, str) else found
                outcomes.append(CheckOutcome(status, f"d = {size.d}: {detail}"))
        gravity = ["fail", "skipped", "warn"]
        return min(outcomes, key=lambda outcome: gravity.index(outcome.status), default=None)

    def _budget(self) -> CheckOutcome | None:
        if found := self._at_every_size(_SizeAudit.budget):
            return found
        largest = self._sizes[-1]
        qubits = largest.reading.circuit.num_qubits
        per_round = largest.reading.two_qubit_gates / largest.rounds
        for path, value in (
            (("objectives", "qubits", "value"), qubits),
            (("descriptors", "qubits"), qubits),
            (("descriptors", "two_qubit_gates_per_round"), per_round),
        ):
            if misses(claimed := lookup(self._claim, *path), [value], 0.005):
                return failure(f"`{'.'.join(path)}` is {claimed!s:.24}, not {value:g}.")
        return None

    @cached_property
    def _ranks(self) -> list[claims.Rank]:
        """Returns each way in which the code may honestly have been ranked, the highest first."""
        claimed = lookup(self._claim, "metrics", "checks_both_bases")
        kinds = [claimed] if isinstance(claimed, bool) else [True, False]
        if any(size.weakness for size in self._sizes):
            kinds = [False]
        return [claims.Rank(both, [size.shares[both] for size in self._sizes]) for both in kinds]

    def _rank(self) -> CheckOutcome | None:
        if not all(size.decodes for size in self._sizes):
            return CheckOutcome("skipped", "The circuit cannot be decoded.")
        for size, row in zip(self._sizes, self._record.rows, strict=True):
            if lookup(self._claim, "metrics", "checks_both_bases") and size.weakness:
                return failure(f"d = {size.d}: the code protects only one basis. {size.weakness}")
            shares = [size.shares[rank.both_bases] for rank in self._ranks]
            if misses(claimed := lookup(row, "score_share"), shares, 1e-3):
                return failure(
                    f"d = {size.d}: `score_share` is {claimed!s:.24}, not {shares[0]:.4f}."
                )
        return None

    def _rates(self) -> CheckOutcome:
        if not all(size.decodes for size in self._sizes):
            return CheckOutcome("skipped", "The circuit cannot be decoded.")
        if self._claim.get("status") != "scored":
            return CheckOutcome("skipped", "The record claims no rates.")
        experiments = [size.original for size in self._sizes]

        def first_fault(limit: float) -> str | None:
            runs = [SampledShots(each.shots, each.failures) for each in experiments]
            return next(self._record.false_rates(runs, limit, self._ranks), None)

        for experiment in experiments:
            experiment.follow(self._config.shots)
        for _ in range(_RETRIES):
            # More shots cannot help a record that contradicts itself.
            if not first_fault(_RETRY_RATIO) or first_fault(math.inf):
                break
            for experiment in experiments:
                affordable = _RETRY_DETECTOR_SHOTS // (experiment.circuit.num_detectors + 100)
                experiment.sample(min(_GROWTH * experiment.shots, affordable))
        seen = self._describe(self._config.noise.model, experiments)
        if fault := first_fault(_FAIL_RATIO):
            return failure(fault)
        if not self._record.has_rates:
            return CheckOutcome("skipped", "The record lacks a rate for some distance.")
        return CheckOutcome("pass", seen)

    def _robustness(self) -> CheckOutcome:
        if not all(size.decodes for size in self._sizes):
            return CheckOutcome("skipped", "The circuit cannot be decoded.")
        scores = []
        for size in self._sizes:
            size.switched.follow(self._config.shots)
            counts = SampledShots(size.switched.shots, size.switched.failures)
            scores.append(claims.score(counts, size.rounds))
        rank = self._ranks[0]
        self._fitness = rank.fitness(rank.mean(scores))
        self._describe(self._model, [size.switched for size in self._sizes])
        claimed = self._claim.get("fitness")
        if not isinstance(claimed, int | float):
            return CheckOutcome("skipped", "The record claims no fitness.")
        detail = f"The fitness is {self._fitness:.4f} under {self._model}, against {claimed:.4f}."
        robust = claimed <= rank.fitness(rank.mean(scores) + _ROBUST_GAP)
        return CheckOutcome("pass" if robust else "warn", detail)

    def _describe(self, model: str, experiments: Sequence[NoisyExperiment]) -> str:
        """Adds a note on what was sampled, and returns it."""
        counts = (
            f"{each.failures:,} of {each.shots:,} at d = {size.d}"
            for size, each in zip(self._sizes, experiments, strict=True)
        )
        self._notes.append(f"Shots that failed under {model} noise: {', '.join(counts)}.")
        return self._notes[-1]


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:300] or type(error).__name__
