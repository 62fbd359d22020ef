"""Discovery as a gRPC service."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TYPE_CHECKING

import grpc

from qassay.v1 import conjecture_pb2, discovery_pb2_grpc
from qassay.v1 import discovery_pb2 as pb
from qassay_discovery.evaluators import kinds
from qassay_discovery.jobs.audits import AuditJobs
from qassay_discovery.jobs.builder import CircuitBuilder
from qassay_discovery.jobs.catalogue import catalogue
from qassay_discovery.jobs.checked_candidate import CandidateChecker, check_seed
from qassay_discovery.jobs.circuit_edits import CircuitEditJobs
from qassay_discovery.jobs.evaluations import EvaluationJobs
from qassay_discovery.jobs.runner_client import CandidateRunner
from qassay_discovery.settings import DiscoverySettings
from qassay_discovery.workers.readers import ReaderPool
from qassay_discovery.workers.scorer_main import CONJECTURES
from qassay_discovery.workers.scorers import ScorerPools
from qassay_frontends.qasm.text import starts_as_qasm
from qassay_server.workers.limited_tasks import LimitedTask
from qassay_wire.candidates import check_program
from qassay_wire.values import invalid

if TYPE_CHECKING:
    from qassay_discovery.conjectures.jobs import ConjectureJobs

CONJECTURE_SECONDS = 1200


class DiscoveryService(discovery_pb2_grpc.DiscoveryServiceServicer):
    """Scores, audits and mutates candidates. Programs go to the runner, and circuits to workers."""

    name = "qassay.v1.DiscoveryService"

    def __init__(self, settings: DiscoverySettings, runner_channel: grpc.aio.Channel) -> None:
        self._settings = settings
        self._readers, self._scorers = ReaderPool(settings), ScorerPools(settings)
        builder = CircuitBuilder(CandidateRunner(runner_channel), self._readers)
        checker = CandidateChecker(self._readers)
        parts = settings, checker, builder, self._readers, self._scorers
        self._circuit_edits = CircuitEditJobs(settings, checker, builder, self._scorers)
        self._evaluations, self._audits = EvaluationJobs(*parts), AuditJobs(*parts)

    def register(self, server: grpc.aio.Server) -> None:
        discovery_pb2_grpc.add_DiscoveryServiceServicer_to_server(self, server)

    async def start(self) -> None:
        await asyncio.gather(self._readers.pool.start(), self._scorers.start())
        if self._settings.warm_up == "full":
            catalogue()

    async def stop(self) -> None:
        await asyncio.gather(self._readers.pool.stop(), self._scorers.stop())

    async def ListEvaluators(
        self, request: pb.ListEvaluatorsRequest, context: object
    ) -> pb.ListEvaluatorsResponse:
        wanted = set(request.kinds or kinds())
        listed = [found for found in catalogue().evaluators if found.kind in wanted]
        return pb.ListEvaluatorsResponse(evaluators=listed)

    async def Evaluate(
        self, request: pb.EvaluateRequest, context: object
    ) -> AsyncIterator[pb.EvaluateResponse]:
        async with contextlib.aclosing(self._evaluations.events(request)) as events:
            async for event in events:
                yield event

    async def Audit(
        self, request: pb.AuditRequest, context: object
    ) -> AsyncIterator[pb.AuditResponse]:
        async with contextlib.aclosing(self._audits.events(request)) as events:
            async for event in events:
                yield event

    async def Mutate(self, request: pb.MutateRequest, context: object) -> pb.MutateResponse:
        check_program(request.program)
        check_seed(request.seed)
        if starts_as_qasm(request.program):
            raise invalid("program", "is OpenQASM, and only Python can be mutated. Send Python")
        return await self._readers.mutate(request)

    async def ImproveCircuit(
        self, request: pb.ImproveCircuitRequest, context: object
    ) -> AsyncIterator[pb.ImproveCircuitResponse]:
        async with contextlib.aclosing(self._circuit_edits.improve(request)) as events:
            async for event in events:
                yield event

    async def BindCandidate(
        self, request: pb.BindCandidateRequest, context: object
    ) -> pb.BindCandidateResponse:
        return await self._circuit_edits.bind(request)

    async def GetProgramKey(
        self, request: pb.GetProgramKeyRequest, context: object
    ) -> pb.GetProgramKeyResponse:
        check_program(request.program)
        return pb.GetProgramKeyResponse(
            program_key=await self._readers.program_key(request.program)
        )

    async def GetConjectureSchema(
        self, request: conjecture_pb2.GetConjectureSchemaRequest, context: object
    ) -> conjecture_pb2.GetConjectureSchemaResponse:
        from qassay_discovery.conjectures.schema import conjecture_schema

        return conjecture_schema()

    async def TestConjecture(
        self, request: conjecture_pb2.TestConjectureRequest, context: object
    ) -> AsyncIterator[conjecture_pb2.TestConjectureResponse]:
        async with contextlib.aclosing(self._conjectures.events(request)) as events:
            async for event in events:
                yield event

    @functools.cached_property
    def _conjectures(self) -> "ConjectureJobs":
        from qassay_discovery.conjectures.jobs import ConjectureJobs

        return ConjectureJobs(self._settings.conjecture_slots, self._test_conjecture)

    def _test_conjecture(self, request: bytes) -> AsyncGenerator[bytes, None]:
        memory = self._settings.scorer_memory_mib << 20
        task = LimitedTask("test", request, CONJECTURE_SECONDS, CONJECTURE_SECONDS, memory)
        return self._scorers.pool(CONJECTURES).run_task(task)
