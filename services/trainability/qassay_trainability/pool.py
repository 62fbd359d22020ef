"""The service's side of its workers."""

import contextlib
from collections.abc import Callable

from qassay.server.resources import available_memory
from qassay.server.workers import Workers
from qassay.v1 import trainability_pb2 as pb
from qassay_trainability.settings import TrainabilitySettings
from qassay_trainability.tasks import Task

# What a job plans for leaves room for its temporary arrays and for its neighbours.
_USABLE_MEMORY_SHARE = 0.85


class Pool:
    """Runs each task in a worker of its own. Cancelling the call kills that worker."""

    def __init__(self, settings: TrainabilitySettings) -> None:
        self.workers = Workers("qassay_trainability.worker", warm_up=settings.warm_up)
        self._settings = settings

    async def inspect(self, request: pb.AnalyzeRequest) -> pb.InspectResponse:
        task = Task("inspect", request).encode()
        [frame] = [f async for f in self.workers.run(task, timeout=self._settings.inspect_seconds)]
        return pb.InspectResponse.FromString(frame)

    async def describe(self, request: pb.AnalyzeRequest) -> pb.Provenance:
        [frame] = [f async for f in self.workers.run(Task("describe", request).encode())]
        return pb.Provenance.FromString(frame)

    async def analyze(
        self, request: pb.AnalyzeRequest, on_progress: Callable[[pb.JobProgress], None]
    ) -> pb.AnalysisResults:
        memory = int(_USABLE_MEMORY_SHARE * available_memory())
        if self._settings.job_memory_mib:
            memory = min(memory, self._settings.job_memory_mib << 20)
        task = Task("analyze", request, self._settings.job_threads, memory)
        async with contextlib.aclosing(self.workers.run(task.encode())) as frames:
            async for frame in frames:
                response = pb.AnalyzeResponse.FromString(frame)
                if response.HasField("progress"):
                    on_progress(response.progress)
        return response.partial
