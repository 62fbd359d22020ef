"""Discovery as a gRPC service."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TYPE_CHECKING

import grpc

from qassay.v1 import conjecture_pb2, discovery_pb2_grpc
from qassay.v1 import discovery_pb2 as pb
from qassay_discovery.jobs.audits import AuditJobs
from qassay_discovery.jobs.catalogue import catalogue
from qassay_discovery.jobs.checked_candidate import check_seed
from qassay_discovery.jobs.evaluations import EvaluationJobs
from qassay_discovery.jobs.runner_client import CandidateRunner
from qassay_discovery.settings import DiscoverySettings
from qassay_discovery.workers.readers import ReaderPool
from qassay_discovery.workers.scorer_main import CONJECTURES
from qassay_discovery.workers.scorers import ScorerPools
from qassay_server.workers.limited_tasks import LimitedTask
from qassay_wire.candidates import check_program

if TYPE_CHECKING:
    from qassay_discovery.conjectures.jobs import ConjectureJobs

CONJECTURE_SECONDS = 1200


class DiscoveryService(discovery_pb2_grpc.DiscoveryServiceServicer):
    """Scores, audits and mutates candidates. Programs go to the runner, and circuits to workers."""

    name = "qassay.v1.DiscoveryService"

    def __init__(self, settings: DiscoverySettings, runner_channel: grpc.aio.Channel) -> None:
        self._settings = settings
        runner = CandidateRunner(runner_channel)
        self._readers, self._scorers = ReaderPool(settings), ScorerPools(settings)
        self._evaluations = EvaluationJobs(settings, runner, self._readers, self._scorers)
        self._audits = AuditJobs(settings, runner, self._readers, self._scorers)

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
        return catalogue()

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
        return await self._readers.mutate(request)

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
