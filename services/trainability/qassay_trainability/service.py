"""Trainability as a gRPC service."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import grpc
from prometheus_client import Gauge

from qassay.v1 import trainability_pb2 as pb
from qassay.v1 import trainability_pb2_grpc
from qassay.v1.runner_pb2 import Value
from qassay_engine.errors import QassayError
from qassay_server.problems.cells import add_cells, errors_by_cell
from qassay_server.problems.runner_client import RunnerClient, ansatz_of
from qassay_server.problems.script_claims import settable_of
from qassay_trainability.analysis_workers import AnalysisWorkers
from qassay_trainability.job import TrainabilityJob
from qassay_trainability.repair.job import RepairJob
from qassay_trainability.settings import TrainabilitySettings
from qassay_wire.observables import abbreviated

_RUNNING_JOBS = Gauge("qassay_trainability_jobs", "Trainability jobs that are running.")


class TrainabilityService(trainability_pb2_grpc.TrainabilityServiceServicer):
    """Inspects and analyses ansätze. Scripts go to the runner, and circuits to workers."""

    name = "qassay.v1.TrainabilityService"

    def __init__(self, settings: TrainabilitySettings, runner_channel: grpc.aio.Channel) -> None:
        self._settings = settings
        self._runner = RunnerClient(runner_channel)
        self._analysis_workers = AnalysisWorkers(settings)
        self._job_slots = asyncio.Semaphore(settings.job_slots)
        self._inspect_slots = asyncio.Semaphore(settings.inspect_slots)

    def register(self, server: grpc.aio.Server) -> None:
        trainability_pb2_grpc.add_TrainabilityServiceServicer_to_server(self, server)

    async def start(self) -> None:
        await self._analysis_workers.start()

    async def stop(self) -> None:
        await self._analysis_workers.stop()

    async def Inspect(self, request: pb.InspectRequest, context: object) -> pb.InspectResponse:
        problem = await self._runner.read(ansatz_of(request))
        built = problem.built
        task = pb.AnalyzeRequest(
            circuit=built.circuit,
            observable=problem.observable if built.observable else "",
            settings=pb.Settings(inputs=problem.inputs),
        )
        async with self._inspect_slots:
            with errors_by_cell(problem.script):
                response = await self._analysis_workers.inspect(task)
        settable = settable_of(built)
        # The desktop app offers a scaling study only if it finds these names in that list.
        sizes = [name for name in ("n_qubits", "n_layers") if settable.get(name, Value()).integer]
        from_script = pb.InspectResponse(
            framework=built.framework or None,
            sweepable_params=dict.fromkeys([*built.sweepable_params, *sizes]),
            settable=settable,
            observable_declared=await asyncio.to_thread(abbreviated, built.observable) or None,
            notes=[*problem.choice_notes, *built.warnings],
            assumptions=problem.assumptions,
            evidence=problem.listed_evidence,
        )
        response.MergeFrom(from_script)
        await add_cells(response, problem.script)
        return response

    async def Analyze(
        self, request: pb.AnalyzeRequest, context: object
    ) -> AsyncIterator[pb.AnalyzeResponse]:
        job = TrainabilityJob(request, self._runner, self._analysis_workers, self._settings)
        if request.validate_only:
            yield pb.AnalyzeResponse(started=pb.JobStarted())
            return
        async with self._job_slot(), contextlib.aclosing(job.events()) as events:
            async for event in events:
                yield event

    async def Repair(
        self, request: pb.RepairRequest, context: object
    ) -> AsyncIterator[pb.RepairResponse]:
        job = RepairJob(request, self._runner, self._analysis_workers, self._settings)
        async with self._job_slot(), contextlib.aclosing(job.events()) as events:
            async for event in events:
                yield event

    @contextlib.asynccontextmanager
    async def _job_slot(self) -> AsyncIterator[None]:
        if self._job_slots.locked():
            raise QassayError(
                "trainability_busy",
                f"The server is already running {self._settings.job_slots} jobs. Try again soon.",
            )
        async with self._job_slots:
            with _RUNNING_JOBS.track_inprogress():
                yield
