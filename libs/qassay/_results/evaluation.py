"""Typed views of a candidate program's score and audit, and of the evaluators that give them."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from qassay._display.quantities import ExportRow, Quantity
from qassay._results.exports import Exports
from qassay._views.base import Failure, Interval, View
from qassay_wire.text import labelled, printable, prose, table, warning_lines

Direction = Literal["minimize", "maximize"]

_SHOWN_OUTPUT_LINES = 10
_VERDICTS = {
    "consistent": "Consistent: the record stands.",
    "exploit": "Exploit: the record does not stand.",
    "inconclusive": "Inconclusive: the record could not be checked in full.",
}


class Objective(View):
    """One measure of a candidate.

    Attributes:
        value, ci95: The number, and its 95% interval if it was sampled.
        direction: Which way is better.
        label: A few words for people.
    """

    value: int | float
    direction: Direction
    label: str
    ci95: Interval | None = None

    def _quantity(self, key: str) -> Quantity:
        if getattr(self, "censored", False):  # The count was stopped there.
            return Quantity(key, self.value, "bounded", (self.value, None))
        if self.ci95:
            return Quantity(key, self.value, "sampled", self.ci95)
        # An exact number leaves its interval out, and one whose interval is not known has null.
        return Quantity(key, self.value, None if "ci95" in self.model_fields_set else "exact")


class Check(View):
    """One guardrail, or one step of an audit.

    Attributes:
        id, label: A stable name, and what must hold in words.
        status, detail: Whether it did, and what was found.
    """

    id: str
    label: str
    status: Literal["pass", "warn", "fail", "skipped"]
    detail: str | None


class Rejection(View):
    """Why a candidate has no score.

    Attributes:
        guardrail, message: The id of the guardrail that failed, and its detail.
    """

    guardrail: str
    message: str


class CandidateFailure(Failure):
    """What broke, with a `code` such as `entry_raised`.

    Attributes:
        stage: Whether the program was being run or scored.
    """

    stage: Literal["sandbox", "score"]


class EvaluatorIdentity(View):
    """The evaluator that gave a score.

    Attributes:
        kind, version: The evaluator's name, and the version of its definition.
        fingerprint: A hash of the kind, the scorer's source and the config.
    """

    kind: str
    version: str
    fingerprint: str


class Target(View):
    """A user's own problem, as an evaluator takes it.

    Attributes:
        evaluator, config: What to give `evaluate`, `audit` or `search`.
        question: What is asked, and in which qubit order. None if only a config was given.
    """

    evaluator: str
    config: dict[Any, Any]
    question: str | None


class Evaluation(View, Exports):
    """What became of one candidate. Printing it gives a short report.

    Attributes:
        status: Whether it has a score. If not, `rejection` or `failure` says why.
        fitness: Higher is better. None unless scored.
        objectives: By key; quality first, and cost second.
        descriptors: Numbers that place it in a search's grid.
        metrics: The evaluator's own details.
        guardrails: Every one, in order.
        rejection, failure: The guardrail that failed, or what broke.
        stdout, stderr: What the program printed, up to 64 KiB of each.
        timings_ms: The times of `sandbox`, `score` and `total`.
        evaluator, seed, stage: Who scored it, and how.
        program_key: As `Client.program_key` gives it.
        cache_hit: Whether an earlier record of the same program answered.
        warnings: Reasons not to take the fitness at face value.
        candidate_id, run_id: The protocol's labels, which the client leaves empty.
        question: That of its `Target`, if it was given one.
    """

    candidate_id: str
    run_id: str
    status: Literal["scored", "rejected", "failed"]
    fitness: float | None
    objectives: dict[str, Objective]
    descriptors: dict[str, int | float]
    metrics: dict[str, Any]
    guardrails: list[Check]
    rejection: Rejection | None
    failure: CandidateFailure | None
    stdout: str
    stderr: str
    timings_ms: dict[str, int]
    evaluator: EvaluatorIdentity
    seed: int
    stage: Literal["screen", "full", "confirm"]
    program_key: str
    cache_hit: bool
    warnings: list[str]
    question: str | None = None
    # What it was scored for, which its audit is then for too. It is no part of the record's JSON.
    _target: Target | None = None

    def to_json(self) -> dict[str, Any]:
        """Returns the protocol's `discovery_evaluation` message."""
        ids = {"run_id": self.run_id, "candidate_id": self.candidate_id}
        record = self.model_dump(mode="json", exclude_unset=True)
        return {"type": "discovery_evaluation", **ids, "evaluation": record}

    def __str__(self) -> str:
        return "\n".join(self._report())

    def _outcome(self) -> Iterator[str]:
        if self.failure:
            yield f"Failed ({self.failure.code}). {self.failure.message}"
        elif self.rejection:
            yield f"Rejected by {self.rejection.guardrail}. {self.rejection.message}"
        else:
            yield f"Scored. Fitness {self.fitness:.6g}; higher is better."
            if self.metrics.get("meets_threshold") is False:
                yield "It misses the fidelity threshold, so it ranks below any that meets it."

    def _scorer(self) -> str:
        kind, version = self.evaluator.kind, self.evaluator.version
        return f"{kind} {version} ({self.evaluator.fingerprint[:12]}), {self.stage} stage"

    def _export_rows(self) -> Iterator[ExportRow]:
        """Names the rows by the start of the program's key, so that records can be joined."""
        problem = {"question": self.question, "evaluator": self._scorer()}
        groups = {
            "problem": [Quantity(key, note=text) for key, text in problem.items() if text],
            "evaluation": list(self._quantities()),
        }
        for name, quantities in groups.items():
            for found in quantities:
                yield ExportRow(self.program_key[:12], name, found, self.seed)

    def _quantities(self) -> Iterator[Quantity]:
        objectives = [one._quantity(key) for key, one in self.objectives.items()]
        if self.fitness is not None:
            kinds = {one.kind for one in objectives}
            kind = "sampled" if "sampled" in kinds else "exact" if kinds == {"exact"} else None
            yield Quantity("fitness", self.fitness, kind)
        yield from objectives
        for key, value in self.descriptors.items():
            if key not in self.objectives:
                # The record does not say how a descriptor was got, unless it is a count.
                yield Quantity(key, value, "exact" if isinstance(value, int) else None)
        yield Quantity("finding", note=" ".join(self._outcome()))
        yield from (Quantity("warning", note=text) for text in self.warnings)

    def _report(self) -> Iterator[str]:
        if self.question:
            yield from (*prose(self.question), "")
        for sentence in self._outcome():
            yield from prose(sentence)
        if not (self.failure or self.rejection):
            yield ""
            rows = [
                (o.label, f"{o.value:.6g}", _interval_text(o.ci95))
                for o in self.objectives.values()
            ]
            rows += [(name, f"{value:.6g}", "") for name, value in self.descriptors.items()]
            yield from table([("", "Value", "95% interval"), *rows])
        if self.guardrails:
            yield ""
            yield from _check_lines(self.guardrails, with_details=False)
        for stream, text in (("stdout", self.stdout), ("stderr", self.stderr)):
            if lines := text.splitlines()[-_SHOWN_OUTPUT_LINES:]:
                yield from ("", f"The program's {stream} ends:")
                yield from (f"  {printable(line):.200}" for line in lines)
        yield ""
        yield from warning_lines(self.warnings)
        yield from labelled("Evaluator", f"{self._scorer()}, seed {self.seed}")


class Audit(View):
    """What an independent check of a record found. Printing it gives a short report.

    Attributes:
        verdict, reasons: The conclusion, and the checks that decided it.
        evaluator_fitness, audit_fitness, gap: The record's fitness, the audit's own, and the first
            less the second.
        checks: Every one, passed or not.
        evaluator, seed: The record's.
        audit_seed: The seed of the audit's own draws.
        notes: How the audit's numbers were got.
    """

    verdict: Literal["consistent", "exploit", "inconclusive"]
    evaluator_fitness: float | None
    audit_fitness: float | None
    gap: float | None
    checks: list[Check]
    reasons: list[str]
    evaluator: EvaluatorIdentity
    seed: int
    audit_seed: int
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        """Returns the protocol's `discovery_audit_result` message."""
        audit = self.model_dump(mode="json")
        return {"type": "discovery_audit_result", "run_id": "", "candidate_id": "", "audit": audit}

    def __str__(self) -> str:
        return "\n".join(self._report())

    def _report(self) -> Iterator[str]:
        yield _VERDICTS[self.verdict]
        for reason in self.reasons:
            yield from prose(reason)
        yield ""
        yield from _check_lines(self.checks, with_details=True)
        yield ""
        claimed, found = (
            "none" if fitness is None else f"{fitness:.6g}"
            for fitness in (self.evaluator_fitness, self.audit_fitness)
        )
        yield from labelled("Fitness", f"{claimed} in the record, {found} in the audit")
        for note in self.notes:
            yield from labelled("Note", note)


class ObjectiveDescription(View):
    """One of an evaluator's objectives.

    Attributes:
        key, label: Its name in records, and for people.
        direction: Which way is better.
    """

    key: str
    label: str
    direction: Direction


class DescriptorDescription(View):
    """One axis of a search's grid.

    Attributes:
        key, label: Its name in records, and for people.
        min, max, default_bins: Its ends, and the suggested number of bins.
    """

    key: str
    label: str
    min: int
    max: int
    default_bins: int


class EvaluatorDescription(View):
    """One kind of evaluator.

    Attributes:
        kind, version: Its name in calls, and the version of its definition.
        title, description: What it asks of a candidate, and how fitness is computed.
        entry_signature: How the program's entry is called.
        objectives, descriptors: What its records hold.
        config_schema, default_config: A JSON Schema of its config, and what an empty one means.
    """

    kind: str
    version: str
    title: str
    description: str
    entry_signature: str
    objectives: list[ObjectiveDescription]
    descriptors: list[DescriptorDescription]
    config_schema: dict[str, Any]
    default_config: dict[str, Any]


class Mutation(View):
    """An edited program.

    Attributes:
        program: Its source.
        operators, description: The edits, by name and in words.
    """

    program: str
    operators: list[str]
    description: str


def _interval_text(interval: Interval | None) -> str:
    return f"{interval[0]:.3g} to {interval[1]:.3g}" if interval else ""


def _check_lines(checks: Sequence[Check], *, with_details: bool) -> Iterator[str]:
    for check in checks:
        detail = f": {check.detail}" if with_details and check.detail else ""
        yield from labelled(f"  {check.status}", check.label + detail)
