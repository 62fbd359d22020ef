"""Answers `Evaluate`: gets a candidate's circuits, and has a worker score them."""

import time
from array import array
from collections.abc import AsyncGenerator, Hashable
from typing import NamedTuple

from qassay.v1 import evaluation_pb2 as pb
from qassay.v1.discovery_pb2 import EvaluateRequest, EvaluateResponse, EvaluationAccepted
from qassay_discovery.cache import Cache
from qassay_discovery.jobs.builder import CircuitBuilder, failure_code
from qassay_discovery.jobs.catalogue import versions
from qassay_discovery.jobs.checked_candidate import CandidateChecker, CheckedCandidate
from qassay_discovery.jobs.queue import JobQueue
from qassay_discovery.jobs.runner_client import SERVER_FAULTS, milliseconds_since
from qassay_discovery.jobs.source_lines import move_lines, named_lines
from qassay_discovery.judging.interface import Stage
from qassay_discovery.settings import DiscoverySettings
from qassay_discovery.workers.program_key import text_key
from qassay_discovery.workers.readers import ReaderPool
from qassay_discovery.workers.scorers import ScorerPools
from qassay_engine.errors import QassayError
from qassay_server.workers.limited_tasks import LimitedTask
from qassay_wire.values import invalid

_STAGES: dict[int, Stage] = {
    pb.STAGE_SCREEN: "screen",
    pb.STAGE_FULL: "full",
    pb.STAGE_CONFIRM: "confirm",
}


class _ProgramEntry(NamedTuple):
    """A serialized outcome, and the key of the only text that it fits, if it names lines."""

    outcome: bytes
    text: str | None


class _CircuitEntry(NamedTuple):
    """A serialized outcome without prints, and the lines that its instructions had."""

    outcome: bytes
    lines: "array[int]"


class EvaluationJobs:
    """The queue of evaluations, with its caches.

    An outcome is the part of a record that depends on running the candidate.
    """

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
            "evaluations", slots=settings.evaluation_slots, capacity=settings.discovery_queue
        )
        size = settings.discovery_cache_entries, (settings.discovery_cache_mib << 20) // 2
        self._by_program: Cache[_ProgramEntry] = Cache(*size)
        self._by_circuit: Cache[_CircuitEntry] = Cache(*size)

    async def events(self, request: EvaluateRequest) -> AsyncGenerator[EvaluateResponse, None]:
        """Yields the acceptance and then the record.

        Raises:
            QassayError: Only before the acceptance: as the checker does, or `discovery_busy`.
        """
        stage = _STAGES.get(request.stage or pb.STAGE_FULL)
        if stage is None:
            raise invalid("stage", f"is {request.stage}. Choose screen, full or confirm")
        checked = await self._checker.check(request.candidate, stage)
        if request.validate_only:
            draft = await self._draft(request, checked)
            yield EvaluateResponse(accepted=EvaluationAccepted(draft=draft))
            return
        with self._queue.place() as (position, has_slot):
            self._scorers.pool(checked.evaluator.kind)  # It warms up while the candidate runs.
            record = await self._draft(request, checked)
            accepted = EvaluationAccepted(queue_position=position, draft=record)
            yield EvaluateResponse(accepted=accepted)
            key = _key(checked, record.program_key, checked.build.entry)
            if not (outcome := self._cached(key, checked)):
                await has_slot.wait()
                # The same program may have been just ahead in the queue.
                outcome = self._cached(key, checked) or await self._evaluate(key, checked)
        record.MergeFrom(outcome)
        yield EvaluateResponse(evaluation=record)

    async def _draft(self, request: EvaluateRequest, checked: CheckedCandidate) -> pb.Evaluation:
        candidate = request.candidate
        draft = pb.Evaluation(
            candidate_id=candidate.candidate_id,
            run_id=candidate.run_id,
            timings_ms=pb.EvaluationTimings(),
            evaluator=checked.evaluator,
            seed=candidate.seed,
            stage=request.stage or pb.STAGE_FULL,
            program_key=await self._readers.any_key(candidate.program),
            compute=pb.Compute(backend="numpy"),
            versions={name: str(found) for name, found in versions(checked.evaluator.kind).items()},
        )
        _note_isolation(draft, await self._builder.isolation(checked))
        return draft

    def _cached(self, key: Hashable, checked: CheckedCandidate) -> pb.Evaluation | None:
        entry = self._by_program.get(key)
        if entry is None or entry.text not in (None, text_key(checked.build.program)):
            return None
        outcome = pb.Evaluation.FromString(entry.outcome)
        outcome.cache_hit = True
        return outcome

    async def _evaluate(self, key: Hashable, checked: CheckedCandidate) -> pb.Evaluation:
        began = time.monotonic()
        artifacts, report, sandbox_ms = await self._builder.build(checked)
        scoring_began, was_cached = time.monotonic(), False
        if report.HasField("failure"):
            ours = report.failure.code in SERVER_FAULTS
            stage = pb.FAILURE_STAGE_SCORE if ours else pb.FAILURE_STAGE_SANDBOX
            outcome = _failed(stage, report.failure.code, report.failure.message)
        else:
            try:
                outcome, was_cached = await self._score(checked, artifacts)
            except QassayError as error:
                code = failure_code(error)
                outcome = _failed(pb.FAILURE_STAGE_SCORE, code, f"Scoring failed. {error.message}")
        outcome.stdout, outcome.stderr = report.stdout, report.stderr
        _note_isolation(outcome, self._builder.known_isolation(checked))
        # Only a known program in a new layout gets here, to be run for its line numbers.
        cache_hit = was_cached and self._by_program.get(key) is not None
        if outcome.status != pb.EVALUATION_STATUS_FAILED:
            text = text_key(checked.build.program) if named_lines(outcome) else None
            entry = _ProgramEntry(outcome.SerializeToString(), text)
            self._by_program.put(key, entry, len(entry.outcome))
        outcome.cache_hit = cache_hit
        outcome.timings_ms.total = milliseconds_since(began)
        if not cache_hit:
            outcome.timings_ms.sandbox = sandbox_ms
            outcome.timings_ms.score = milliseconds_since(scoring_began)
        return outcome

    async def _score(
        self, checked: CheckedCandidate, artifacts: bytes
    ) -> tuple[pb.Evaluation, bool]:
        """Returns the outcome for some circuits, and whether they had been scored before.

        They are scored again only if the text spreads their gates over its lines differently.
        """
        digest, lines = await self._readers.outline(artifacts)
        key = _key(checked, digest)
        if entry := self._by_circuit.get(key):
            outcome = pb.Evaluation.FromString(entry.outcome)
            if move_lines(outcome, entry.lines.tolist(), lines):
                return outcome, True
        settings = self._settings
        cpu, wall = settings.score_cpu_seconds, settings.score_seconds
        if checked.trial["stage"] == "screen":
            cpu, wall = settings.screen_cpu_seconds, settings.screen_seconds
        task = LimitedTask(
            "score", artifacts, cpu, wall, settings.scorer_memory_mib << 20, checked.trial
        )
        scored = await self._scorers.pool(checked.evaluator.kind).ask(task)
        outcome = pb.Evaluation.FromString(scored)
        if outcome.status == pb.EVALUATION_STATUS_FAILED:
            return outcome, False
        fresh = _CircuitEntry(scored, array("i", lines))
        self._by_circuit.put(key, fresh, len(scored) + len(lines) * fresh.lines.itemsize)
        return outcome, entry is not None


def _note_isolation(record: pb.Evaluation, isolation: str) -> None:
    record.isolation = isolation
    record.isolation_detail.reads = "unrestricted" if isolation == "process" else "restricted"


def _key(checked: CheckedCandidate, *subject: str) -> Hashable:
    return (*subject, checked.evaluator.fingerprint, checked.trial["seed"], checked.trial["stage"])


def _failed(stage: pb.FailureStage.ValueType, code: str, message: str) -> pb.Evaluation:
    failure = pb.Failure(stage=stage, code=code, message=message)
    return pb.Evaluation(status=pb.EVALUATION_STATUS_FAILED, failure=failure)
