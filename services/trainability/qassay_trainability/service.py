"""Trainability as a gRPC service."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import grpc
from prometheus_client import Gauge

from qassay.server.ansatz import Runner, ansatz_of, choice_notes, observable_text
from qassay.v1 import trainability_pb2 as pb
from qassay.v1 import trainability_pb2_grpc
from qassay_engine.errors import QassayError
from qassay_trainability.crew import Crew
from qassay_trainability.job import Job
from qassay_trainability.settings import TrainabilitySettings

_RUNNING_JOBS = Gauge("qassay_trainability_jobs", "Trainability jobs that are running.")


class TrainabilityService(trainability_pb2_grpc.TrainabilityServiceServicer):
    """Inspects and analyses ansätze. Scripts go to the runner, and circuits to workers."""

    name = "qassay.v1.TrainabilityService"

    def __init__(self, settings: TrainabilitySettings, runner_channel: grpc.aio.Channel) -> None:
        self._settings = settings
        self._runner = Runner(runner_channel)
        self._crew = Crew(settings)
        self._job_slots = asyncio.Semaphore(settings.job_slots)
        self._inspect_slots = asyncio.Semaphore(settings.inspect_slots)

    def register(self, server: grpc.aio.Server) -> None:
        trainability_pb2_grpc.add_TrainabilityServiceServicer_to_server(self, server)

    async def start(self) -> None:
        await self._crew.start()

    async def stop(self) -> None:
        await self._crew.stop()

    async def Inspect(self, request: pb.InspectRequest, context: object) -> pb.InspectResponse:
        built = await self._runner.build(ansatz_of(request))
        declared = observable_text("", built) if built.WhichOneof("declaration") else ""
        async with self._inspect_slots:
            response = await self._crew.inspect(
                pb.AnalyzeRequest(circuit=built.circuit, observable=declared)
            )
        from_script = pb.InspectResponse(
            framework=built.framework or None,
            sweepable_params=built.sweepable_params,
            observable_declared=built.observable or None,
            notes=[*choice_notes(built), *built.warnings],
        )
        response.MergeFrom(from_script)
        return response

    async def Analyze(
        self, request: pb.AnalyzeRequest, context: object
    ) -> AsyncIterator[pb.AnalyzeResponse]:
        job = Job(request, self._runner, self._crew, self._settings)
        if request.validate_only:
            yield pb.AnalyzeResponse(started=pb.JobStarted())
            return
        if self._job_slots.locked():
            raise QassayError(
                "trainability_busy",
                f"The server is already running {self._settings.job_slots} jobs. Try again soon.",
            )
        async with self._job_slots, contextlib.aclosing(job.events()) as events:
            with _RUNNING_JOBS.track_inprogress():
                async for event in events:
                    yield event
