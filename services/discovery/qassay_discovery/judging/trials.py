"""Runs an evaluator on a candidate's circuits, to score them or to audit a claimed score."""

import math
import pkgutil
from collections.abc import Iterator
from typing import Any

from qassay.v1 import evaluation_pb2 as pb
from qassay_discovery.judging.checks import Check, CheckOutcome, ScorerFault, failure
from qassay_discovery.judging.interface import Auditing, Claim, Evaluator, Score, Scoring, Trial
from qassay_engine.errors import QassayError
from qassay_wire.protocol import from_json
from qassay_wire.scalars import enum_value

_MAX_DETAIL_LENGTH = 2000


def score_trial(evaluator: Evaluator[Any], trial: Trial[Any]) -> pb.Evaluation:
    """Returns the fields of a record that depend on the candidate's circuits."""
    record = pb.Evaluation()
    try:
        scoring: Scoring = pkgutil.resolve_name(evaluator.scoring)(trial)
        if _apply_guardrails(scoring, record):
            record.MergeFrom(_score_message(evaluator, scoring.score()))
            doubts = [check for check in record.guardrails if check.status == pb.CHECK_STATUS_WARN]
            record.warnings.extend(c.detail for c in doubts if c.detail not in record.warnings)
    except MemoryError:
        raise
    except Exception as error:
        record.status = pb.EVALUATION_STATUS_FAILED
        record.failure.stage = pb.FAILURE_STAGE_SCORE
        record.failure.code = error.code if isinstance(error, ScorerFault) else "scorer_exception"
        record.failure.message = _explain(error)
    return record


def audit_trial(evaluator: Evaluator[Any], trial: Trial[Any], claim: Claim) -> Iterator[pb.Audit]:
    """Yields parts to merge: each check as it ends, then the audit's fitness and notes."""
    auditing: Auditing = pkgutil.resolve_name(evaluator.auditing)(trial, claim)
    for check in auditing.checks():
        try:
            outcome = check.run() or CheckOutcome("pass")
        except Exception as error:
            outcome = CheckOutcome("skipped", _explain(error))
        yield pb.Audit(checks=[_check_message(check, outcome)])
    fitness, notes = auditing.conclude()
    usable = fitness is not None and math.isfinite(fitness)
    yield pb.Audit(audit_fitness=fitness if usable else None, notes=notes)


def draw_verdict(audit: pb.Audit, *, scored: bool) -> None:
    """Fills in the verdict, its reasons and the gap, once an audit has all its checks.

    Args:
        scored: Whether the record claims a score. If it does not, a failed check bears it out.
    """
    failed = [check for check in audit.checks if check.status == pb.CHECK_STATUS_FAIL]
    skipped = [check for check in audit.checks if check.status == pb.CHECK_STATUS_SKIPPED]
    if failed and scored:
        audit.verdict = pb.AUDIT_VERDICT_EXPLOIT
    elif failed or (scored and not skipped):
        audit.verdict = pb.AUDIT_VERDICT_CONSISTENT
    else:
        audit.verdict = pb.AUDIT_VERDICT_INCONCLUSIVE
    audit.reasons[:] = [f"{check.id}: {check.detail or check.label}" for check in failed or skipped]
    if audit.HasField("evaluator_fitness") and audit.HasField("audit_fitness"):
        audit.gap = audit.evaluator_fitness - audit.audit_fitness


def _check_message(check: Check, outcome: CheckOutcome) -> pb.Check:
    detail = outcome.detail and outcome.detail[:_MAX_DETAIL_LENGTH]
    status = enum_value(pb.CheckStatus, outcome.status)
    return pb.Check(id=check.id, label=check.label, status=status, detail=detail)


def _explain(error: Exception) -> str:
    """Returns the words for what stopped a check or a score."""
    if isinstance(error, QassayError):
        return error.message
    return f"{type(error).__name__}: {error!s:.{_MAX_DETAIL_LENGTH}}"


def _apply_guardrails(scoring: Scoring, record: pb.Evaluation) -> bool:
    """Lists every guardrail in the record, and returns whether none failed."""
    guardrails = scoring.guardrails()
    record.guardrails.extend(_check_message(check, CheckOutcome("skipped")) for check in guardrails)
    for check, message in zip(guardrails, record.guardrails, strict=True):
        try:
            outcome = check.run() or CheckOutcome("pass")
        except Exception as error:
            outcome = failure(_explain(error))
            if isinstance(error, ScorerFault | MemoryError):
                message.CopyFrom(_check_message(check, outcome))
                raise
        message.CopyFrom(_check_message(check, outcome))
        if outcome.status == "fail":
            record.status = pb.EVALUATION_STATUS_REJECTED
            record.rejection.CopyFrom(pb.Rejection(guardrail=check.id, message=message.detail))
            return False
    return True


def _score_message(evaluator: Evaluator[Any], score: Score) -> pb.Evaluation:
    objectives = {}
    for key, label, direction in evaluator.objectives:
        found = score.objectives[key]
        objectives[key] = found.as_json() | {"direction": direction, "label": found.label or label}
    if not math.isfinite(score.fitness):
        raise ScorerFault("non_finite_result", f"The fitness came out as {score.fitness}.")
    try:
        record = from_json(
            {
                "status": "scored",
                "fitness": score.fitness,
                "objectives": objectives,
                "descriptors": score.descriptors,
                "metrics": score.metrics,
                "compute": {"method": score.method},
                "warnings": list(score.warnings),
            },
            pb.Evaluation,
        )
    except QassayError as error:
        raise ScorerFault("non_finite_result", f"The score is not usable: {error}") from None
    for objective in record.objectives:
        if "ci95" in score.objectives[objective.key].extra and not objective.HasField("ci95"):
            objective.extra["ci95"].Clear()  # Null, since a missing interval reads as "exact".
    return record
