"""Typed views of discovery's records. `evaluation.proto` and `discovery.proto` describe them."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from qassay._results.views import Interval, _Model
from qassay._text import labelled, printable, prose, table, warning_lines

Direction = Literal["minimize", "maximize"]

_SHOWN_OUTPUT_LINES = 10
_VERDICTS = {
    "consistent": "Consistent: the record stands.",
    "exploit": "Exploit: the record does not stand.",
    "inconclusive": "Inconclusive: the record could not be checked in full.",
}


class Objective(_Model):
    value: int | float
    direction: Direction
    label: str
    ci95: Interval | None = None


class Check(_Model):
    id: str
    label: str
    status: Literal["pass", "warn", "fail", "skipped"]
    detail: str | None


class Rejection(_Model):
    guardrail: str
    message: str


class Failure(_Model):
    stage: Literal["sandbox", "score"]
    code: str
    message: str


class EvaluatorIdentity(_Model):
    kind: str
    version: str
    fingerprint: str


class Evaluation(_Model):
    """What became of one candidate. Printing it gives a short report.

    Unless `status` is `scored`, `fitness` is None, and `rejection` or `failure` says why.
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
    failure: Failure | None
    stdout: str
    stderr: str
    timings_ms: dict[str, int]
    evaluator: EvaluatorIdentity
    seed: int
    stage: Literal["screen", "full", "confirm"]
    program_key: str
    cache_hit: bool
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        """Returns the protocol's `discovery_evaluation` message."""
        ids = {"run_id": self.run_id, "candidate_id": self.candidate_id}
        record = self.model_dump(mode="json", exclude_unset=True)
        return {"type": "discovery_evaluation", **ids, "evaluation": record}

    def __str__(self) -> str:
        return "\n".join(self._report())

    def _report(self) -> Iterator[str]:
        if self.failure:
            yield from prose(f"Failed ({self.failure.code}). {self.failure.message}")
        elif self.rejection:
            yield from prose(f"Rejected by {self.rejection.guardrail}. {self.rejection.message}")
        else:
            yield f"Scored. Fitness {self.fitness:.6g}; higher is better."
            yield ""
            rows = [(o.label, f"{o.value:.6g}", _range(o.ci95)) for o in self.objectives.values()]
            rows += [(name, f"{value:.6g}", "") for name, value in self.descriptors.items()]
            yield from table([("", "Value", "95% interval"), *rows])
        if self.guardrails:
            yield ""
            yield from _checks(self.guardrails, with_details=False)
        for stream, text in (("stdout", self.stdout), ("stderr", self.stderr)):
            if lines := text.splitlines()[-_SHOWN_OUTPUT_LINES:]:
                yield from ("", f"The program's {stream} ends:")
                yield from (f"  {printable(line):.200}" for line in lines)
        yield ""
        yield from warning_lines(self.warnings)
        who = self.evaluator
        yield from labelled(
            "Evaluator",
            f"{who.kind} {who.version} ({who.fingerprint[:12]}), {self.stage} stage, "
            f"seed {self.seed}",
        )


class Audit(_Model):
    """What an independent check of a record found. Printing it gives a short report."""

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
        yield from _checks(self.checks, with_details=True)
        yield ""
        claimed, found = (
            "none" if fitness is None else f"{fitness:.6g}"
            for fitness in (self.evaluator_fitness, self.audit_fitness)
        )
        yield from labelled("Fitness", f"{claimed} in the record, {found} in the audit")
        for note in self.notes:
            yield from labelled("Note", note)


class ObjectiveDescription(_Model):
    key: str
    label: str
    direction: Direction


class DescriptorDescription(_Model):
    key: str
    label: str
    min: int
    max: int
    default_bins: int


class EvaluatorDescription(_Model):
    kind: str
    version: str
    title: str
    description: str
    entry_signature: str
    objectives: list[ObjectiveDescription]
    descriptors: list[DescriptorDescription]
    config_schema: dict[str, Any]
    default_config: dict[str, Any]


class Mutation(_Model):
    program: str
    operators: list[str]
    description: str


def _range(interval: Interval | None) -> str:
    return f"{interval[0]:.3g} to {interval[1]:.3g}" if interval else ""


def _checks(checks: Sequence[Check], *, with_details: bool) -> Iterator[str]:
    for check in checks:
        detail = f": {check.detail}" if with_details and check.detail else ""
        yield from labelled(f"  {check.status}", check.label + detail)
