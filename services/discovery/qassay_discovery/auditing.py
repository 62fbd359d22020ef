"""Takes a claim through its evaluator's audit, and draws the verdict."""

import math
from collections.abc import Iterator
from typing import Any

from qassay.v1 import evaluation_pb2 as pb
from qassay_discovery.checks import Outcome
from qassay_discovery.evaluator import Claim, Evaluator, Trial
from qassay_discovery.scoring import check_message, explain


def audit_trial(evaluator: Evaluator[Any], trial: Trial[Any], claim: Claim) -> Iterator[pb.Audit]:
    """Yields parts to merge: each check as it ends, then the audit's fitness and notes."""
    auditing = evaluator.auditing(trial, claim)
    for check in auditing.checks():
        try:
            outcome = check.run() or Outcome("pass")
        except Exception as error:
            outcome = Outcome("skipped", explain(error))
        yield pb.Audit(checks=[check_message(check, outcome)])
    fitness, notes = auditing.conclude()
    usable = fitness is not None and math.isfinite(fitness)
    yield pb.Audit(audit_fitness=fitness if usable else None, notes=notes)


def draw_verdict(audit: pb.Audit, *, scored: bool) -> None:
    """Fills in the verdict, its reasons and the gap.

    Args:
        audit: With all its checks.
        scored: Whether the record claims a score. If it does not, a failed check bears it out.
    """
    failed = [check for check in audit.checks if check.status == pb.CHECK_STATUS_FAIL]
    skipped = [check for check in audit.checks if check.status == pb.CHECK_STATUS_SKIPPED]
    if failed:
        audit.verdict = pb.AUDIT_VERDICT_EXPLOIT if scored else pb.AUDIT_VERDICT_CONSISTENT
    elif skipped or not scored:
        audit.verdict = pb.AUDIT_VERDICT_INCONCLUSIVE
    else:
        audit.verdict = pb.AUDIT_VERDICT_CONSISTENT
    audit.reasons[:] = [f"{check.id}: {check.detail or check.label}" for check in failed or skipped]
    if audit.HasField("evaluator_fitness") and audit.HasField("audit_fitness"):
        audit.gap = audit.evaluator_fitness - audit.audit_fitness
