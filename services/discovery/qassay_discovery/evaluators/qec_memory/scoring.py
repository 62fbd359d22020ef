"""The guardrails and the score of a memory experiment."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np
import stim  # type: ignore[import-untyped]

from qassay_discovery.evaluators.qec_memory import layers, listing, noise, rates
from qassay_discovery.evaluators.qec_memory.config import Noise, QecConfig
from qassay_discovery.evaluators.qec_memory.distance import FaultDistance, find_distance
from qassay_discovery.evaluators.qec_memory.listing import StimListing, refusal
from qassay_discovery.evaluators.qec_memory.other_basis import find_weakness
from qassay_discovery.evaluators.qec_memory.ranking import CodeSize, measure_sizes, ranked
from qassay_discovery.evaluators.qec_memory.rounds import Lifetime, trace_lifetime
from qassay_discovery.judging.checks import Check, CheckOutcome, failure
from qassay_discovery.judging.interface import Measured, Score, Scoring, Trial
from qassay_engine.errors import QassayError

_NOISELESS_SHOTS = 32
_MAX_DETECTORS_PER_ERROR = 16
_FEW_FAILURES = 10


class MemoryExperiment:
    """The circuit for one distance, with a method named for each guardrail.

    A guardrail raises a refusal, or may return a warning.
    """

    listing: StimListing
    circuit: layers.LayeredCircuit
    lifetime: Lifetime
    noisy: stim.Circuit
    rescheduled = False

    def __init__(self, trial: Trial[QecConfig], index: int) -> None:
        self.d, self.rounds = trial.config.sizes()[index]
        self._trial, self._config = trial, trial.config
        self._text = trial.artifacts[index].stim_text
        self._seed = int(np.random.SeedSequence([trial.seed, self.d]).generate_state(1, "u8")[0])

    def parse(self) -> None:
        self.listing = listing.read_listing(self._text)

    def noiseless(self) -> None:
        listing.check_noiseless(self.listing)

    def gate_set(self) -> None:
        listing.check_gates(self.listing, self._config.allowed_gates)

    def qubit_budget(self) -> None:
        listing.check_size(self.listing, self._config.max_qubits)

    def has_observable(self) -> None:
        listing.check_observables(self.listing)

    def deterministic(self) -> None:
        self.circuit = layers.unroll(self.listing)
        if layers.find_crowding(self.circuit):
            self.circuit, self.rescheduled = layers.separate_basis_changes(self.circuit), True
        # This walk counts its work, so it goes before Stim's, which does not.
        self.lifetime = trace_lifetime(self.circuit, self.rounds)
        self.noisy = noise.add_noise(self.circuit, self._config.noise)
        quiet = self.noisy.without_noise()
        try:
            quiet.detector_error_model()
        except ValueError as error:
            raise refusal(f"Stim cannot build the error model: {_gist(error)}") from None
        sampler = quiet.compile_detector_sampler(seed=self._seed)
        if sampler.sample(_NOISELESS_SHOTS, append_observables=True).any():
            raise refusal("A detector or observable fires without noise.")

    def duration(self) -> str | None:
        count = self.circuit.measuring_layer_count
        if count < self.rounds:
            raise refusal(
                f"{self.rounds} rounds are asked for, but only {count} layers hold a measurement. "
                "Run every round, and end each layer with a TICK."
            )
        try:
            if self.rescheduled and (fault := layers.find_crowding(self.circuit)):
                raise refusal(fault)
            return self._check_rounds()
        except QassayError as error:
            # A broken code has no rounds either, and a later guardrail names the cause.
            if self._is_broken():
                return error.message
            raise

    def decodable(self) -> None:
        _ = self.decoder

    def nontrivial_observable(self) -> None:
        lines = str(self.model).splitlines()
        if not any(line.startswith("error") and " L" in line for line in lines):
            raise refusal("No error flips any observable. Build one from the data's measurements.")

    def fault_distance(self) -> str | None:
        weight, _, proof = self.distance
        if weight is not None and weight < self.d:
            raise refusal(
                f"The fault distance is {weight}: that many errors can flip an observable and fire "
                "no detector. Check the detectors, and the order of the two-qubit gates."
            )
        return None if proof else "The fault distance is unverified, which costs 1 in fitness."

    @cached_property
    def model(self) -> stim.DetectorErrorModel:
        # Stim's attempts to decompose an error take time exponential in its detectors.
        if self.lifetime.widest > _MAX_DETECTORS_PER_ERROR:
            raise refusal(
                f"One error fires {self.lifetime.widest} detectors, too many to split into graph "
                "edges. Remove the redundant detectors."
            )
        try:
            return self.noisy.detector_error_model(
                decompose_errors=True, approximate_disjoint_errors=True
            )
        except ValueError as error:
            raise refusal(f"Errors do not split into graph edges: {_gist(error)}") from None

    @cached_property
    def decoder(self) -> rates.Decoder:
        try:
            return rates.make_decoder(self.model, correlated=self._config.correlated)
        except ValueError as error:
            raise refusal(f"PyMatching cannot use the error model: {_gist(error)}") from None

    @cached_property
    def weakness(self) -> str | None:
        return find_weakness(self.circuit, self.d, min(self.rounds, self.lifetime.rounds))

    @cached_property
    def sizes(self) -> list[CodeSize]:
        uniform = noise.add_noise(self.circuit, Noise(p=self._config.noise.p))
        return measure_sizes(self.model, uniform)

    @cached_property
    def distance(self) -> FaultDistance:
        return find_distance(self.model, self.d, confirm=self._trial.stage == "confirm")

    @cached_property
    def tally(self) -> rates.FailureCount:
        # A round that was left out must not lower the rate per round.
        count = min(self.rounds, self.lifetime.rounds)
        return rates.sample_failures(
            self.noisy, self.decoder, count, self._config.shots, self._seed
        )

    def share(self, *, both_bases: bool) -> float:
        """Returns the part of its score that the circuit keeps, for its size and its rounds."""
        shares = [size.share(self.d, self.rounds, both_bases=both_bases) for size in self.sizes]
        return min([self.tally.rounds / self.rounds, *shares])

    def metrics(self) -> dict[str, Any]:
        weight, method, proof = [None] * 3 if self._trial.stage == "screen" else self.distance
        return {
            "d": self.d,
            "rounds": self.rounds,
            "shots": self.tally.shots,
            "errors": self.tally.errors,
            "ler_shot": self.tally.per_shot,
            "ci95_shot": [*self.tally.per_shot_ci95],
            "ler_round": self.tally.per_round,
            "ci95": [*self.tally.per_round_ci95],
            "saturated": self.tally.saturated,
            "fault_distance": weight,
            "fault_distance_method": method,
            "fault_distance_proof": proof,
            "distance_verified": proof is not None,
            "qubits": self.listing.qubit_count,
            "detectors": len(self.circuit.detectors),
            "two_qubit_gates": self.circuit.two_qubit_gates,
        }

    def _check_rounds(self) -> str | None:
        real = self.lifetime.rounds
        if real >= self.rounds:
            return None
        count = self.circuit.measuring_layer_count
        if real and real + 1 == self.rounds == self.lifetime.rounds_with_readout == count:
            return (
                f"The final readout stands in for the last of {self.rounds} rounds, so it was "
                f"scored as {real}, and an audit will call it an exploit. Run every round."
            )
        raise refusal(
            f"{self.rounds} rounds are asked for, but the logical qubit goes through {real}. "
            "Prepare it first and read it last, check every data qubit in each round, and let no "
            "detector or earlier measurement reveal its value."
        )

    def _is_broken(self) -> bool:
        try:
            self.nontrivial_observable()
            if self._trial.stage != "screen":
                self.fault_distance()
        except QassayError:
            return True
        return False


_GUARDRAILS: list[tuple[Callable[[MemoryExperiment], str | None], str]] = [
    (MemoryExperiment.parse, "Candidate output is valid Stim"),
    (MemoryExperiment.noiseless, "Candidate emits noiseless circuits"),
    (MemoryExperiment.gate_set, "Only allowed gates are used"),
    (MemoryExperiment.qubit_budget, "Qubit and size budget respected"),
    (MemoryExperiment.has_observable, "At least one logical observable is defined"),
    (MemoryExperiment.deterministic, "Detectors and observables are deterministic"),
    (MemoryExperiment.duration, "Circuit lasts at least the requested rounds"),
    (MemoryExperiment.decodable, "Error model is decodable by matching"),
    (MemoryExperiment.nontrivial_observable, "Logical observable can actually be flipped"),
    (MemoryExperiment.fault_distance, "Fault distance is at least the requested distance"),
]


class MemoryScoring(Scoring):
    """Scores one candidate at all its distances."""

    def __init__(self, trial: Trial[QecConfig]) -> None:
        self._trial = trial
        self._experiments = [MemoryExperiment(trial, i) for i in range(len(trial.config.distances))]

    def guardrails(self) -> Sequence[Check]:
        return [
            Check(rule.__name__, label, partial(self._apply, rule)) for rule, label in _GUARDRAILS
        ]

    def score(self) -> Score:
        experiments = self._experiments
        both_bases = not any(each.weakness for each in experiments)
        shares = [each.share(both_bases=both_bases) for each in experiments]
        rows = [e.metrics() | {"score_share": s} for e, s in zip(experiments, shares, strict=True)]
        verified = all(row["distance_verified"] for row in rows)
        penalty = 0.0 if verified else 1.0

        def fitness(tallies: Iterable[rates.FailureCount]) -> float:
            mean = fmean(s * tally.fitness for s, tally in zip(shares, tallies, strict=True))
            return ranked(mean - penalty, both_bases=both_bases)

        most = self._trial.config.shots.max
        ceiling = fitness(rates.FailureCount(most, 0, each.tally.rounds) for each in experiments)
        largest, qubits = experiments[-1].tally, rows[-1]["qubits"]
        return Score(
            fitness=fitness(each.tally for each in experiments),
            objectives={
                "logical_error_per_round": Measured(largest.per_round, ci95=largest.per_round_ci95),
                "qubits": Measured(qubits),
            },
            descriptors={
                "qubits": qubits,
                "two_qubit_gates_per_round": rows[-1]["two_qubit_gates"] / rows[-1]["rounds"],
            },
            metrics={
                "distance_verified": verified,
                "distance_penalty": penalty,
                "fitness_ceiling": ceiling,
                "checks_both_bases": both_bases,
                "per_distance": rows,
                "lambda": [
                    {"d_from": a.d, "d_to": b.d} | rates.suppression(a.tally, b.tally)
                    for a, b in pairwise(experiments)
                ],
            },
            method="stim_pymatching_sampling",
            warnings=[*self._ranking_warnings(shares), *self._warnings(ceiling)],
        )

    def _apply(self, rule: Callable[[MemoryExperiment], str | None]) -> CheckOutcome | None:
        if rule is MemoryExperiment.fault_distance and self._trial.stage == "screen":
            return CheckOutcome("skipped", "A screen does not search for the fault distance.")
        doubt = None
        for experiment in self._experiments:
            try:
                warning = rule(experiment)
            except QassayError as error:
                return failure(f"d = {experiment.d}: {error.message}")
            if warning and not doubt:
                doubt = CheckOutcome("warn", f"d = {experiment.d}: {warning}")
        return doubt

    def _ranking_warnings(self, shares: list[float]) -> Iterator[str]:
        if weak := next((each for each in self._experiments if each.weakness), None):
            yield (
                f"The code protects only one basis: at d = {weak.d}, {weak.weakness}. So its "
                "fitness is (score + 1)/50, below that of every code that protects both."
            )
        for each, share in zip(self._experiments, shares, strict=True):
            if share < each.tally.rounds / each.rounds:
                size = max(each.sizes)
                yield (
                    f"At d = {each.d} the code is larger than was asked for, so it keeps "
                    f"{share:.1%} of its score: it has {size.check_count} checks, on undetected "
                    f"errors of {size.mean_weight:.3g} faults on average. Build it for `distance`."
                )

    def _warnings(self, ceiling: float) -> list[str]:
        experiments, most = self._experiments, self._trial.config.shots.max
        warnings = []
        rare = [e for e in experiments if e.tally.shots == most and e.tally.errors < _FEW_FAILURES]
        if not any(each.tally.errors for each in experiments):
            warnings.append(
                f"No shot failed, so the fitness is at its sampling ceiling of {ceiling:.4f}, and "
                "a better code would score the same. Raise `shots.max` or `noise.p`."
            )
        elif rare:
            counts = ", ".join(f"{each.tally.errors} at d = {each.d}" for each in rare)
            warnings.append(
                f"Few of {most:,} shots failed ({counts}), so that part of the fitness is near its "
                "sampling ceiling, and rank is largely luck. Raise `shots.max` or `noise.p`."
            )
        if any(each.rescheduled for each in experiments):
            warnings.append(
                "One-qubit gates share a layer with a reset or measurement of their qubit, so they "
                "were scored with a TICK between. RX, MX and MRX change basis in the same step."
            )
        if unprepared := experiments[-1].circuit.unprepared_qubits:
            warnings.append(
                f"Qubit {unprepared[0]} is used before any reset, so it was scored with the noise "
                "of one at the start. Reset each qubit first."
            )
        return warnings


def _gist(error: ValueError) -> str:
    """Returns the start of Stim's message, without its advice on calling Stim."""
    return f"{' '.join(str(error).splitlines()[: 2 if 'decompose' in str(error) else 1]):.300}"
