"""Takes a trial through its evaluator's guardrails to its score."""

import math
from typing import Any

from qassay._mapping.protocol import from_json
from qassay.v1 import evaluation_pb2 as pb
from qassay_discovery.checks import Check, Outcome, ScorerFault
from qassay_discovery.evaluator import Evaluator, Score, Scoring, Trial
from qassay_engine.errors import QassayError

_MAX_DETAIL_LENGTH = 2000


def score_trial(evaluator: Evaluator[Any], trial: Trial[Any]) -> pb.Evaluation:
    """Returns the fields of a record that depend on the candidate's circuits."""
    record = pb.Evaluation()
    try:
        scoring = evaluator.scoring(trial)
        if _apply_guardrails(scoring, record):
            record.MergeFrom(_score_message(evaluator, scoring.score()))
            doubts = [check for check in record.guardrails if check.status == pb.CHECK_STATUS_WARN]
            record.warnings.extend(c.detail for c in doubts if c.detail not in record.warnings)
    except MemoryError:
        raise
    except Exception as error:
        known = isinstance(error, ScorerFault)
        record.status = pb.EVALUATION_STATUS_FAILED
        record.failure.stage = pb.FAILURE_STAGE_SCORE
        record.failure.code = error.args[0] if known else "scorer_exception"
        record.failure.message = explain(error)
    return record


def check_message(check: Check, outcome: Outcome) -> pb.Check:
    detail = outcome.detail and outcome.detail[:_MAX_DETAIL_LENGTH]
    status = pb.CheckStatus.Value(f"CHECK_STATUS_{outcome.status.upper()}")
    return pb.Check(id=check.id, label=check.label, status=status, detail=detail)


def explain(error: Exception) -> str:
    """Returns the words for what stopped a check or a score."""
    if isinstance(error, QassayError | ScorerFault):
        return error.message
    return f"{type(error).__name__}: {error!s:.{_MAX_DETAIL_LENGTH}}"


def _apply_guardrails(scoring: Scoring, record: pb.Evaluation) -> bool:
    """Lists every guardrail in the record, and returns whether none failed."""
    guardrails = scoring.guardrails()
    record.guardrails.extend(check_message(check, Outcome("skipped")) for check in guardrails)
    for check, message in zip(guardrails, record.guardrails, strict=True):
        try:
            outcome = check.run() or Outcome("pass")
        except Exception as error:
            outcome = Outcome("fail", explain(error))
            if isinstance(error, ScorerFault | MemoryError):
                message.CopyFrom(check_message(check, outcome))
                raise
        message.CopyFrom(check_message(check, outcome))
        if outcome.status == "fail":
            record.status = pb.EVALUATION_STATUS_REJECTED
            record.rejection.CopyFrom(pb.Rejection(guardrail=check.id, message=message.detail))
            return False
    return True


def _score_message(evaluator: Evaluator[Any], score: Score) -> pb.Evaluation:
    objectives = {}
    for key, label, direction in evaluator.objectives:
        found = score.objectives[key]
        objectives[key] = {
            **found.extra,
            "value": found.value,
            "direction": direction,
            "label": found.label or label,
            "ci95": found.ci95,
        }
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
