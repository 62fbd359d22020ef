"""Answers `Audit`: runs a candidate again, and has a worker check the record claimed for it."""

import contextlib
import hashlib
import math
import time
from collections.abc import AsyncGenerator

from qassay.v1 import evaluation_pb2 as pb
from qassay.v1.discovery_pb2 import AuditAccepted, AuditRequest, AuditResponse
from qassay_discovery.fingerprint import fingerprint
from qassay_discovery.jobs.builder import CircuitBuilder
from qassay_discovery.jobs.checked_candidate import CandidateChecker, CheckedCandidate
from qassay_discovery.jobs.queue import JobQueue
from qassay_discovery.jobs.runner_client import SERVER_FAULTS, milliseconds_since
from qassay_discovery.judging.trials import draw_verdict
from qassay_discovery.settings import DiscoverySettings
from qassay_discovery.workers.readers import ReaderPool
from qassay_discovery.workers.scorers import ScorerPools
from qassay_engine.errors import QassayError
from qassay_server.workers.limited_tasks import LimitedTask
from qassay_wire.protocol import to_json
from qassay_wire.values import invalid

_LABELS = {
    "candidate_deterministic": "Candidate output is identical across fresh sandbox runs",
    "sandbox_reproducible": "Candidate reproduces in a fresh sandbox",
    "audit_run": "Audit ran to completion",
}
_STATUSES = (
    pb.EVALUATION_STATUS_SCORED,
    pb.EVALUATION_STATUS_REJECTED,
    pb.EVALUATION_STATUS_FAILED,
)
# A run that fails in one of these ways does not show that the record is false.
_EXCUSED = ("worker_timeout", "worker_killed", "response_too_large", *SERVER_FAULTS)
_MAX_CLAIM_BYTES = 1 << 20


class AuditJobs:
    """The queue of audits. Nothing is cached, and each is checked in a fresh worker."""

    def __init__(
        self,
        settings: DiscoverySettings,
        checker: CandidateChecker,
        builder: CircuitBuilder,
        readers: ReaderPool,
        scorers: ScorerPools,
    ) -> None:
        self._settings, self._checker, self._builder = settings, checker, builder
        self._readers, self._scorers = readers, scorers
        self._queue = JobQueue(
            "audits", slots=settings.audit_slots, capacity=settings.discovery_queue
        )

    async def events(self, request: AuditRequest) -> AsyncGenerator[AuditResponse, None]:
        """Yields the acceptance and then the audit.

        Raises:
            QassayError: Only before the acceptance: as the checker does, or `discovery_busy`.
        """
        checked = await self._checker.check(request.candidate, "full")
        claim = _read_claim(request)
        has_fitness = claim.HasField("fitness") and math.isfinite(claim.fitness)
        audit = pb.Audit(
            evaluator_fitness=claim.fitness if has_fitness else None,
            evaluator=checked.evaluator,
            audit_fingerprint=fingerprint("audit", checked.evaluator.kind),
            seed=request.candidate.seed,
            audit_seed=_audit_seed(request.candidate.seed),
            timings_ms=pb.AuditTimings(),
        )
        if request.validate_only:
            yield await self._acceptance(audit, checked, 0)
            return
        with self._queue.place() as (position, has_slot):
            self._scorers.pool(checked.evaluator.kind)  # It warms up while the candidate runs.
            yield await self._acceptance(audit, checked, position)
            await has_slot.wait()
            began = time.monotonic()
            try:
                await self._audit(audit, checked, claim)
            except QassayError as error:
                _add_check(audit, "audit_run", pb.CHECK_STATUS_SKIPPED, error.message)
            audit.timings_ms.total = milliseconds_since(began)
        _allow_for_another_evaluator(audit, claim.evaluator)
        draw_verdict(audit, scored=claim.status == pb.EVALUATION_STATUS_SCORED)
        yield AuditResponse(audit=audit)

    async def _acceptance(
        self, draft: pb.Audit, checked: CheckedCandidate, position: int
    ) -> AuditResponse:
        draft.isolation = await self._builder.isolation(checked)
        return AuditResponse(accepted=AuditAccepted(queue_position=position, draft=draft))

    async def _audit(
        self, audit: pb.Audit, checked: CheckedCandidate, claim: pb.Evaluation
    ) -> None:
        if claim.evaluator.kind not in ("", checked.evaluator.kind):
            raise QassayError(
                "invalid_request",
                f"The record is from the evaluator {claim.evaluator.kind!r:.60}, and not "
                f"{checked.evaluator.kind}. Audit it with the evaluator and config that made it.",
            )
        runs = []
        for _ in range(2):
            artifacts, report, milliseconds = await self._builder.build(checked)
            audit.timings_ms.sandbox += milliseconds
            audit.isolation = self._builder.known_isolation(checked)
            if report.HasField("failure"):
                code, message = report.failure.code, report.failure.message
                is_false = claim.status == pb.EVALUATION_STATUS_SCORED and code not in _EXCUSED
                status = pb.CHECK_STATUS_FAIL if is_false else pb.CHECK_STATUS_SKIPPED
                _add_check(audit, "sandbox_reproducible", status, f"{code}: {message}")
                return
            runs.append(artifacts)
        began = time.monotonic()
        try:
            await self._compare(audit, *runs)
            await self._check(audit, checked, claim, runs[0])
        finally:
            audit.timings_ms.audit = milliseconds_since(began)

    async def _compare(self, audit: pb.Audit, first: bytes, second: bytes) -> None:
        outline = self._readers.outline
        if first == second or (await outline(first)).digest == (await outline(second)).digest:
            _add_check(audit, "candidate_deterministic", pb.CHECK_STATUS_PASS)
            return
        detail = (
            "Two runs built different circuits, so the record may be of a third. "
            "Seed any random numbers, and do not read the clock."
        )
        _add_check(audit, "candidate_deterministic", pb.CHECK_STATUS_FAIL, detail)

    async def _check(
        self, audit: pb.Audit, checked: CheckedCandidate, claim: pb.Evaluation, artifacts: bytes
    ) -> None:
        settings = self._settings
        task = LimitedTask(
            "audit",
            artifacts,
            settings.audit_cpu_seconds,
            settings.audit_seconds,
            settings.scorer_memory_mib << 20,
            {**checked.trial, "seed": audit.audit_seed, "claim": to_json(claim)},
        )
        pool = self._scorers.pool(checked.evaluator.kind)
        async with contextlib.aclosing(pool.run_task(task)) as parts:
            async for part in parts:
                audit.MergeFromString(part)


def _read_claim(request: AuditRequest) -> pb.Evaluation:
    claim = request.evaluation
    if claim.status not in _STATUSES:
        raise invalid("evaluation.status", "must be scored, rejected or failed. Send the record")
    claim.stdout = claim.stderr = ""
    if claim.ByteSize() > _MAX_CLAIM_BYTES:
        raise invalid("evaluation", f"is over {_MAX_CLAIM_BYTES >> 20} MiB. Send it as it was made")
    claim.seed = claim.seed or request.candidate.seed
    return claim


def _audit_seed(seed: int) -> int:
    """Returns 63 bits that depend only on `seed`, and never equal it."""
    derived = int.from_bytes(hashlib.sha256(f"audit:{seed}".encode()).digest()[:8]) >> 1
    return derived ^ 1 if derived == seed else derived


def _allow_for_another_evaluator(audit: pb.Audit, claimed: pb.EvaluatorIdentity) -> None:
    """Keeps an audit from holding a record to a definition that it was not scored by.

    A fingerprint changes with any edit to the source, and a version only if scores may change.
    So only the version excuses a record: a forged one could otherwise just drop its fingerprint.
    """
    ours = audit.evaluator
    failed = [check for check in audit.checks if check.status == pb.CHECK_STATUS_FAIL]
    if claimed.version not in ("", ours.version):
        audit.notes.append(
            f"The record is from version {claimed.version:.40} of the evaluator, and this is "
            f"{ours.version}. Evaluate the candidate again, and audit that record."
        )
        for check in failed:
            if check.id not in _LABELS:
                check.status = pb.CHECK_STATUS_SKIPPED
    elif failed and claimed.fingerprint not in ("", ours.fingerprint):
        audit.notes.append(
            "The record has another fingerprint, so another config or build made it. "
            "Check that this audit was given the same config."
        )


def _add_check(
    audit: pb.Audit, name: str, status: pb.CheckStatus.ValueType, detail: str | None = None
) -> None:
    audit.checks.add(id=name, label=_LABELS[name], status=status, detail=detail)
