"""Answers `ImproveCircuit` and `BindCandidate`, each with one task of a worker."""

import contextlib
import math
from collections.abc import AsyncGenerator
from typing import Any

from qassay.v1 import discovery_pb2 as pb
from qassay_discovery.jobs.builder import CircuitBuilder
from qassay_discovery.jobs.checked_candidate import CandidateChecker
from qassay_discovery.jobs.queue import JobQueue
from qassay_discovery.settings import DiscoverySettings
from qassay_discovery.workers.scorers import ScorerPools
from qassay_engine.errors import QassayError
from qassay_frontends.qasm.text import starts_as_qasm
from qassay_server.workers.limited_tasks import LimitedTask
from qassay_wire.discovery import CIRCUIT_EVALUATORS
from qassay_wire.values import invalid

_NO_CIRCUIT = "OPENQASM 2.0;"


class CircuitEditJobs:
    """These have slots of their own, since a search scores circuits while a round goes on."""

    def __init__(
        self,
        settings: DiscoverySettings,
        checker: CandidateChecker,
        builder: CircuitBuilder,
        scorers: ScorerPools,
    ) -> None:
        self._settings, self._checker = settings, checker
        self._builder, self._scorers = builder, scorers
        self._queue = JobQueue(
            "rounds", slots=settings.evaluation_slots, capacity=settings.discovery_queue
        )

    async def improve(
        self, request: pb.ImproveCircuitRequest
    ) -> AsyncGenerator[pb.ImproveCircuitResponse, None]:
        parent, is_blank = request.parent, request.start and not request.parent.program
        if not (is_blank or starts_as_qasm(parent.program)):
            raise invalid("parent.program", "must be OpenQASM. For Python, call `Mutate`")
        async with contextlib.aclosing(self._run("improve", parent, start=request.start)) as frames:
            async for frame in frames:
                yield pb.ImproveCircuitResponse.FromString(frame)

    async def bind(self, request: pb.BindCandidateRequest) -> pb.BindCandidateResponse:
        if not request.candidate.program:
            raise invalid("candidate.program", "is missing")
        if not all(map(math.isfinite, request.angles)):
            raise invalid("angles", "must all be finite")
        frames = self._run("bind", request.candidate, angles=list(request.angles))
        async with contextlib.aclosing(frames):
            return pb.BindCandidateResponse.FromString(b"".join([part async for part in frames]))

    async def _run(
        self, action: str, candidate: pb.Candidate, **details: Any
    ) -> AsyncGenerator[bytes, None]:
        has_circuit = bool(candidate.program)
        candidate.program = candidate.program or _NO_CIRCUIT
        if (kind := candidate.evaluator.kind) not in CIRCUIT_EVALUATORS:
            kinds = ", ".join(CIRCUIT_EVALUATORS)
            raise invalid("evaluator.kind", f"is {kind!r:.60}. Choose one of {kinds}")
        checked, settings = await self._checker.check(candidate, "full"), self._settings
        with self._queue.place() as (_, has_slot):
            pool, artifacts = self._scorers.pool(kind), b""
            await has_slot.wait()
            if has_circuit:
                artifacts, report, _ = await self._builder.build(checked)
                if report.HasField("failure"):
                    raise QassayError("invalid_program", report.failure.message)
            limits = settings.score_cpu_seconds, settings.score_seconds
            memory = settings.scorer_memory_mib << 20
            task = LimitedTask(action, artifacts, *limits, memory, {**checked.trial, **details})
            async with contextlib.aclosing(pool.run_task(task, reuse=True)) as frames:
                async for frame in frames:
                    yield frame
