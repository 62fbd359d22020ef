"""Takes a candidate from its request to its record."""

import time
from array import array
from collections.abc import AsyncGenerator, Hashable
from typing import NamedTuple

from qassay.v1 import evaluation_pb2 as pb
from qassay.v1.discovery_pb2 import (
    EvaluateRequest,
    EvaluateResponse,
    EvaluationAccepted,
)
from qassay_discovery.cache import Cache
from qassay_discovery.jobs.catalogue import versions
from qassay_discovery.jobs.order import Order, read_order
from qassay_discovery.jobs.queue import Queue
from qassay_discovery.jobs.runner_client import SERVER_FAULTS, Runner, milliseconds_since
from qassay_discovery.jobs.source_lines import move_lines, named_lines
from qassay_discovery.judging.interface import Stage
from qassay_discovery.settings import DiscoverySettings
from qassay_discovery.workers.program_key import text_key
from qassay_discovery.workers.readers import Readers
from qassay_discovery.workers.scorers import Scorers
from qassay_discovery.workers.tasks import Task
from qassay_engine.errors import QassayError
from qassay_wire.values import invalid

_STAGES: dict[int, Stage] = {
    pb.STAGE_SCREEN: "screen",
    pb.STAGE_FULL: "full",
    pb.STAGE_CONFIRM: "confirm",
}
# By the code of a worker's error. Any other is `manager_error`.
_SCORER_FAILURES = {
    "wall_limit": "worker_timeout",
    "cpu_limit": "worker_killed",
    "out_of_memory": "worker_killed",
    "worker_crashed": "worker_killed",
}


class _ProgramEntry(NamedTuple):
    """A serialized outcome, and the key of the only text that it fits, if it names lines."""

    outcome: bytes
    text: str | None


class _CircuitEntry(NamedTuple):
    """A serialized outcome without prints, and the lines that its instructions had."""

    outcome: bytes
    lines: "array[int]"


class Evaluations:
    """The queue of evaluations, with its caches.

    An outcome is the part of a record that depends on running the candidate.
    """

    def __init__(
        self, settings: DiscoverySettings, runner: Runner, readers: Readers, scorers: Scorers
    ) -> None:
        self._settings, self._runner = settings, runner
        self._readers, self._scorers = readers, scorers
        self._queue = Queue(
            "evaluations", slots=settings.evaluation_slots, capacity=settings.discovery_queue
        )
        size = settings.discovery_cache_entries, (settings.discovery_cache_mib << 20) // 2
        self._by_program: Cache[_ProgramEntry] = Cache(*size)
        self._by_circuit: Cache[_CircuitEntry] = Cache(*size)

    async def events(self, request: EvaluateRequest) -> AsyncGenerator[EvaluateResponse, None]:
        """Yields the acceptance and then the record.

        Raises:
            QassayError: Only before the acceptance: as `read_order` does, or `discovery_busy`.
        """
        stage = _STAGES.get(request.stage or pb.STAGE_FULL)
        if stage is None:
            raise invalid("stage", f"is {request.stage}. Choose screen, full or confirm")
        order = read_order(request.candidate, stage)
        if request.validate_only:
            draft = await self._draft(request, order)
            yield EvaluateResponse(accepted=EvaluationAccepted(draft=draft))
            return
        with self._queue.place() as place:
            self._scorers.crew(order.evaluator.kind)  # It warms up while the candidate runs.
            record = await self._draft(request, order)
            accepted = EvaluationAccepted(queue_position=place.position, draft=record)
            yield EvaluateResponse(accepted=accepted)
            key = _key(order, record.program_key, order.build.entry)
            if not (outcome := self._recall(key, order)):
                await place.turn.wait()
                # The same program may have been just ahead in the queue.
                outcome = self._recall(key, order) or await self._evaluate(key, order)
        record.MergeFrom(outcome)
        yield EvaluateResponse(evaluation=record)

    async def _draft(self, request: EvaluateRequest, order: Order) -> pb.Evaluation:
        candidate = request.candidate
        draft = pb.Evaluation(
            candidate_id=candidate.candidate_id,
            run_id=candidate.run_id,
            timings_ms=pb.EvaluationTimings(),
            evaluator=order.evaluator,
            seed=candidate.seed,
            stage=request.stage or pb.STAGE_FULL,
            program_key=await self._readers.any_key(candidate.program),
            compute=pb.Compute(backend="numpy"),
            versions={name: str(found) for name, found in versions(order.evaluator.kind).items()},
        )
        await self._runner.learn_isolation()
        self._note_isolation(draft)
        return draft

    def _note_isolation(self, record: pb.Evaluation) -> None:
        record.isolation = self._runner.isolation
        record.isolation_detail.reads = (
            "restricted" if self._runner.has_landlock else "unrestricted"
        )

    def _recall(self, key: Hashable, order: Order) -> pb.Evaluation | None:
        entry = self._by_program.get(key)
        if entry is None or entry.text not in (None, text_key(order.build.program)):
            return None
        outcome = pb.Evaluation.FromString(entry.outcome)
        outcome.cache_hit = True
        return outcome

    async def _evaluate(self, key: Hashable, order: Order) -> pb.Evaluation:
        began = time.monotonic()
        artifacts, report, sandbox_ms = await self._runner.build(order.build)
        scoring_began, recalled = time.monotonic(), False
        if report.HasField("failure"):
            ours = report.failure.code in SERVER_FAULTS
            stage = pb.FAILURE_STAGE_SCORE if ours else pb.FAILURE_STAGE_SANDBOX
            outcome = _failed(stage, report.failure.code, report.failure.message)
        else:
            try:
                outcome, recalled = await self._score(order, artifacts)
            except QassayError as error:
                code = _SCORER_FAILURES.get(error.code, "manager_error")
                outcome = _failed(pb.FAILURE_STAGE_SCORE, code, f"Scoring failed. {error.message}")
        outcome.stdout, outcome.stderr = report.stdout, report.stderr
        self._note_isolation(outcome)
        # Only a known program in a new layout gets here, to be run for its line numbers.
        cache_hit = recalled and self._by_program.get(key) is not None
        if outcome.status != pb.EVALUATION_STATUS_FAILED:
            text = text_key(order.build.program) if named_lines(outcome) else None
            entry = _ProgramEntry(outcome.SerializeToString(), text)
            self._by_program.put(key, entry, len(entry.outcome))
        outcome.cache_hit = cache_hit
        outcome.timings_ms.total = milliseconds_since(began)
        if not cache_hit:
            outcome.timings_ms.sandbox = sandbox_ms
            outcome.timings_ms.score = milliseconds_since(scoring_began)
        return outcome

    async def _score(self, order: Order, artifacts: bytes) -> tuple[pb.Evaluation, bool]:
        """Returns the outcome for some circuits, and whether they had been scored before.

        They are scored again only if the text spreads their gates over its lines differently.
        """
        digest, lines = await self._readers.outline(artifacts)
        key = _key(order, digest)
        if entry := self._by_circuit.get(key):
            outcome = pb.Evaluation.FromString(entry.outcome)
            if move_lines(outcome, entry.lines.tolist(), lines):
                return outcome, True
        settings = self._settings
        cpu, wall = settings.score_cpu_seconds, settings.score_seconds
        if order.trial["stage"] == "screen":
            cpu, wall = settings.screen_cpu_seconds, settings.screen_seconds
        task = Task("score", artifacts, cpu, wall, settings.scorer_memory_mib << 20, order.trial)
        scored = await self._scorers.crew(order.evaluator.kind).ask(task)
        outcome = pb.Evaluation.FromString(scored)
        if outcome.status == pb.EVALUATION_STATUS_FAILED:
            return outcome, False
        fresh = _CircuitEntry(scored, array("i", lines))
        self._by_circuit.put(key, fresh, len(scored) + len(lines) * fresh.lines.itemsize)
        return outcome, entry is not None


def _key(order: Order, *subject: str) -> Hashable:
    return (*subject, order.evaluator.fingerprint, order.trial["seed"], order.trial["stage"])


def _failed(stage: pb.FailureStage.ValueType, code: str, message: str) -> pb.Evaluation:
    failure = pb.Failure(stage=stage, code=code, message=message)
    return pb.Evaluation(status=pb.EVALUATION_STATUS_FAILED, failure=failure)
