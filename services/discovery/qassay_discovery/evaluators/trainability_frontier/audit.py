"""Audits a `trainability_frontier` record. Its score is not random, so each claim must repeat."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import pi, sqrt
from typing import Any, cast, get_args

import numpy as np

from qassay_discovery.evaluators.trainability_frontier import family, oracle, report
from qassay_discovery.evaluators.trainability_frontier.config import SCREEN, FrontierConfig
from qassay_discovery.evaluators.trainability_frontier.member import FamilyMember
from qassay_discovery.evaluators.trainability_frontier.oracle_propagation import peak_strings
from qassay_discovery.evaluators.trainability_frontier.oracle_sampling import mean_squared_gradients
from qassay_discovery.evaluators.trainability_frontier.scoring import FrontierScoring, first_fault
from qassay_discovery.judging.checks import Check, CheckOutcome, claimed_at, failure, rounding_of
from qassay_discovery.judging.interface import Auditing, Claim, Score, Stage, Trial
from qassay_engine.counting.strings import StringCount

_MAX_SAMPLED_QUBITS = 12
_DRAWS = (1024, 4096)
_Z_99 = 2.576
# One audit in 10,000 misses two 99% intervals by chance, so accusing takes a wider miss.
_Z_ACCUSING = 6.0
_MIN_EFFECTIVE_DRAWS = 100
_CLOSURE_CAP = 8192
_NOISE = 1e-12  # In a number that should be 0, from another machine.
# These hold wording, or numbers that follow the program's layout.
_UNCHECKED = {"summary", "honesty", "gradient_map", "classification"}


class FrontierAudit(Auditing):
    """Takes its sizes and budgets from the config, and only the stage from the record."""

    def __init__(self, trial: Trial[FrontierConfig], claim: Claim) -> None:
        self._claim, self._seed = claim, trial.seed
        self._stage = _claimed_stage(trial, claim)
        self._fresh = _at_stage(trial, self._stage)
        self._readable = False
        self._strings: StringCount | None = None
        self._cone: int | None = None
        self._fitness: float | None = None

    def checks(self) -> Iterator[Check]:
        if self._claim.get("status") != "scored":
            unscored = CheckOutcome("skipped", "The record has no score to check.")
            yield Check("evaluation_scored", "The record was scored", lambda: unscored)
            return
        yield Check("reparse", "Artifacts re-parse with the expected widths", self._reparse)
        if not self._readable:
            return
        yield Check("ppe_reproducible", "Fresh PPE variances match the record", self._variances)
        yield Check("ppe_vs_sampling", "PPE variance lies in the sampling 99% CI", self._sampling)
        label = "Stripped circuits are connected and consistent at every size"
        yield Check("structure_recheck", label, lambda: first_fault(self._structure_faults()))
        label = "Fresh Lie closure agrees with the recorded DLA at every probe size"
        yield Check("dla_recheck", label, self._algebras)
        label = "Pauli-propagation exact cost repeats on fresh random points"
        yield Check("hardness_recheck", label, self._hardness)
        yield Check("light_cone_recheck", "Observable light-cone width repeats", self._light_cone)
        label = "PPE intervals are nested across frontier sizes"
        yield Check("interval_consistency", label, lambda: first_fault(self._nesting_faults()))
        yield Check("fitness_gap", "Audit fitness agrees with the evaluator's", self._score)

    def conclude(self) -> tuple[float | None, Sequence[str]]:
        if self._fitness is None:
            return None, []
        return self._fitness, [f"Scored again with the config's settings for `{self._stage}`."]

    def _reparse(self) -> CheckOutcome | None:
        fresh = self._fresh
        checks = fresh.convert, fresh.check_class, fresh.check_widths, fresh.check_probe_class
        for check in (*checks, fresh.check_budget):
            if (outcome := check()) and outcome.status == "fail":
                return outcome
        self._readable = True
        return None

    def _variances(self) -> CheckOutcome | None:
        if trivial := self._fresh.check_variance():
            return trivial
        settings = report.settings_used(self._fresh.config, self._stage)
        points = [report.point_json(sample) for sample in self._fresh.samples]
        wrong_settings = self._first_difference({"metrics.settings": settings})
        return wrong_settings or self._compare({"metrics.variance_points": points})

    def _sampling(self) -> CheckOutcome | None:
        member = self._fresh.scored[0]
        if member.size > _MAX_SAMPLED_QUBITS:
            return CheckOutcome(
                "skipped", f"Sampling needs a size up to {_MAX_SAMPLED_QUBITS} qubits."
            )
        _, _, low, high, _, _ = self._fresh.samples[0].point
        generator, observable = np.random.default_rng(self._seed), self._observable(member)
        for draws in _DRAWS:
            points = generator.uniform(0, 2 * pi, (draws, len(member.circuit.parameters)))
            squares = mean_squared_gradients(member.circuit, observable, points)
            mean, error = squares.mean(), squares.std(ddof=1) / sqrt(draws)
            miss = max(low - mean, mean - high) - 1e-12
            if miss <= _Z_99 * error:
                return None
        found = f"{draws} draws give {mean:.4g} ± {_Z_99 * error:.2g}, and propagation {low:.4g}."
        # Where a few rare draws carry the variance, a sample falls short of it and of its error.
        sparse = mean < low and squares.sum() ** 2 < _MIN_EFFECTIVE_DRAWS * (squares**2).sum()
        if sparse or miss <= _Z_ACCUSING * error:
            return CheckOutcome("warn", f"{found} Chance may explain that.")
        return failure(found)

    def _structure_faults(self) -> Iterator[str | None]:
        def supports(member: FamilyMember) -> list[int]:
            last = oracle.carried_forward(member.circuit.gates)
            return [oracle.support(last[place]) for place in self._stripped[member].axes]

        yield family.disconnection((m.size, supports(m)) for m in self._fresh.scored)
        yield family.inconsistency((m.size, len(own.axes)) for m, own in self._stripped.items())
        yield self._fresh.odd_size()

    def _algebras(self) -> CheckOutcome | None:
        def dimension(member: FamilyMember, cap: int) -> int:
            axes, _ = oracle.carried_back(member.circuit.gates)
            return oracle.closure_dimension(axes, cap)

        probes: list[dict[str, int]] = []
        for member in self._fresh.probes:
            found = dimension(member, _CLOSURE_CAP)
            if fault := family.small_algebra(member.size, found):
                return failure(fault)
            if found > _CLOSURE_CAP:
                found = max(found, member.algebra.dimension_lower_bound)
            probes.append({"probe_qubits": member.size, "dimension": found})
        return first_fault(
            family.small_algebra(member.size, dimension(member, 4 * member.size**2))
            for member in self._fresh.scored
        ) or self._compare({"metrics.dla_probes": probes, "metrics.dla": probes[-1]})

    def _hardness(self) -> CheckOutcome | None:
        fresh, largest = self._fresh, self._fresh.scored[-1]
        stripped, terms = self._stripped[largest], self._observable(largest)
        self._strings = StringCount(*peak_strings(stripped, terms, fresh.max_rows, fresh.max_work))
        cost = report.string_cost(self._strings)
        objective = {"value": cost["log10_strings_lower"], "censored": cost["censored"]}
        return self._compare({"objectives.pp_exact_cost": objective, "metrics.pp_exact_cost": cost})

    def _light_cone(self) -> CheckOutcome | None:
        largest = self._fresh.scored[-1]
        self._cone = self._stripped[largest].cone_width(self._observable(largest))
        places = "descriptors.light_cone_qubits", "metrics.light_cone.width"
        return self._compare(dict.fromkeys(places, self._cone))

    def _nesting_faults(self) -> Iterator[str]:
        """Bounds are rigorous, so those from fewer rows must hold the value from more."""
        fresh = self._fresh
        for member, sample in zip(fresh.scored, fresh.samples, strict=True):
            _, _, low, high, _, _ = sample.point
            rows = 100
            while rows < min(sample.run.frontier_peak, fresh.max_rows):
                rough = fresh.sample(member, rows).point
                if rough.low > high * (1 + 1e-9) or rough.high < low * (1 - 1e-9):
                    yield (
                        f"At {member.size} qubits, {rows} rows bound the variance by "
                        f"{rough.low:.6g} and {rough.high:.6g}, but it is {low:.6g}."
                    )
                rows *= 10

    def _score(self) -> CheckOutcome | None:
        fresh = self._fresh
        if None in (self._strings, self._cone) and (fault := fresh.check_family()):
            return fault  # The oracle could not read the circuits, so the scorer stands in.
        strings, width = self._strings or fresh.count(), self._cone or fresh.cone_width()
        score = report.make_score(fresh.trial, fresh.samples, fresh.probes, strings, width)
        self._fitness = score.fitness
        wrong = self._first_difference(_as_claimed(score))
        return wrong or self._compare({"fitness": score.fitness})

    @cached_property
    def _stripped(self) -> dict[FamilyMember, oracle.StrippedCircuit]:
        members = self._fresh.scored + self._fresh.probes
        return {m: oracle.StrippedCircuit(m.circuit) for m in members}

    def _observable(self, member: FamilyMember) -> dict[int, float]:
        terms = self._fresh.config.observable_at(member.size)
        return {z << oracle.SHIFT | x: coefficient for (x, z), coefficient in terms.items()}

    def _compare(self, truths: dict[str, Any]) -> CheckOutcome | None:
        """Compares the claim with true values, by dotted path. It need have only one of them."""
        if all(claimed_at(self._claim, place) is None for place in truths):
            return CheckOutcome("skipped", f"The record has no `{next(iter(truths))}`.")
        return self._first_difference(truths)

    def _first_difference(self, truths: dict[str, Any]) -> CheckOutcome | None:
        return first_fault(
            fault
            for place, truth in truths.items()
            for fault in _differences(claimed_at(self._claim, place), truth, place)
        )


def _at_stage(trial: Trial[FrontierConfig], stage: Stage) -> FrontierScoring:
    config = trial.config.overridden(SCREEN) if stage == "screen" else trial.config
    artifacts = list(trial.artifacts)
    del artifacts[len(config.sizes) : len(trial.config.sizes)]
    return FrontierScoring(Trial(config, artifacts, trial.seed, stage))


def _claimed_stage(trial: Trial[FrontierConfig], claim: Claim) -> Stage:
    """Returns the record's stage. If it names none, that is `screen` if a screen matches it."""
    for named in (claim.get("stage"), claimed_at(claim, "metrics.settings.stage")):
        if named in get_args(Stage):
            return cast(Stage, named)
    screen = _at_stage(trial, "screen")
    outcomes = (check.run() for check in screen.guardrails())
    if claim.get("status") != "scored" or any(o and o.status == "fail" for o in outcomes):
        return "full"
    return "full" if any(_differences(claim, _as_claimed(screen.score()), "record")) else "screen"


def _as_claimed(score: Score) -> dict[str, Any]:
    return {
        "fitness": score.fitness,
        "objectives": {key: found.as_json() for key, found in score.objectives.items()},
        "descriptors": score.descriptors,
        "metrics": score.metrics,
    }


def _differences(claim: Any, truth: Any, place: str) -> Iterator[str]:
    """Yields a sentence for each value that the claim has and that is not the true one."""
    if claim is None:
        return
    if isinstance(truth, Mapping) and isinstance(claim, Mapping):
        pairs = [(claim.get(k), v, f"{place}.{k}") for k, v in truth.items() if k not in _UNCHECKED]
    elif isinstance(truth, list | tuple) and isinstance(claim, list) and len(claim) == len(truth):
        pairs = [(claim[i], value, f"{place}[{i}]") for i, value in enumerate(truth)]
    else:
        if claim != truth and not _is_close(claim, truth):
            said, true = json.dumps(claim), json.dumps(truth)
            yield f"The record gives `{place}` as {said:.80}, but it is {true:.80}."
        return
    for pair in pairs:
        yield from _differences(*pair)


def _is_close(claim: Any, truth: Any) -> bool:
    if not (isinstance(claim, int | float) and isinstance(truth, int | float)):
        return False
    slack = rounding_of(claim) + 1e-9 * abs(truth) + _NOISE
    return bool(truth - slack <= claim <= truth + slack)
