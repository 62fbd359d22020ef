"""Sends the trainability service's tasks to worker processes, and reads their answers."""

import contextlib
import json
import logging
from collections.abc import Callable
from typing import Any, Literal

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.noise_pb2 import Device, NoiseSettings
from qassay_engine.errors import QassayError
from qassay_server.resources import available_memory
from qassay_server.workers.codec import encode_task
from qassay_server.workers.pool import WorkerPool
from qassay_trainability.settings import TrainabilitySettings
from qassay_trainability.tasks import AnalysisTask

# What a job plans for leaves room for its temporary arrays and for its neighbours.
_USABLE_MEMORY_SHARE = 0.85
# Enough to compile both sets of kernels. A broken driver can hang.
_TRY_GPU_SECONDS = 300
_MAX_KEPT_DEVICES = 32

_logger = logging.getLogger("qassay.trainability")


class AnalysisWorkers:
    """Runs each task in a worker of its own. Cancelling the call kills that worker."""

    def __init__(self, settings: TrainabilitySettings) -> None:
        self._workers = WorkerPool("qassay_trainability.worker", warm_up=settings.warm_up)
        self._settings = settings
        self._gpu_has_worked = False
        self._devices: dict[str, Device] = {}

    async def start(self) -> None:
        """Returns when workers are warm and, if the settings require one, the GPU has worked."""
        await self._workers.start()
        if self._settings.require_gpu:
            try:
                await self.require_gpu()
            except QassayError as error:
                message = f"QASSAY_REQUIRE_GPU is set, but no GPU works. {error.message}"
                raise QassayError(error.code, message) from None

    async def stop(self) -> None:
        await self._workers.stop()

    async def require_gpu(self) -> None:
        """Tries the GPU until it has worked once. A worker does, as CUDA does not survive a fork.

        Raises:
            QassayError: `backend_unavailable`, or `out_of_memory` if the card is full.
        """
        if self._gpu_has_worked:
            return
        try:
            await self._frames(AnalysisTask("try_gpu", pb.AnalyzeRequest()), _TRY_GPU_SECONDS)
        except QassayError as error:
            if error.code not in ("wall_limit", "worker_crashed"):
                raise
            raise QassayError(
                "backend_unavailable",
                "Starting the GPU hung or crashed. Check `nvidia-smi`, or use the backend numpy.",
            ) from None
        self._gpu_has_worked = True

    async def inspect(self, request: pb.AnalyzeRequest) -> pb.InspectResponse:
        [frame] = await self._frames(
            AnalysisTask("inspect", request), self._settings.inspect_seconds
        )
        return pb.InspectResponse.FromString(frame)

    async def fake_device(self, model: str) -> Device:
        """Returns the device of `fake:DEVICE[@SCALE]`. It is kept, since loading takes a second."""
        if (device := self._devices.get(model)) is None:
            request = pb.AnalyzeRequest(settings=pb.Settings(noise=NoiseSettings(model=model)))
            [frame] = await self._frames(AnalysisTask("device", request))
            if len(self._devices) >= _MAX_KEPT_DEVICES:
                self._devices.clear()
            device = self._devices[model] = Device.FromString(frame)
        return device

    async def describe(self, request: pb.AnalyzeRequest) -> pb.Provenance:
        [frame] = await self._frames(AnalysisTask("describe", request))
        return pb.Provenance.FromString(frame)

    async def analyze(
        self,
        request: pb.AnalyzeRequest,
        on_progress: Callable[[pb.JobProgress], None],
        on_provenance: Callable[[pb.Provenance], None],
    ) -> pb.AnalysisResults:
        task = self._long_task("analyze", request)
        async with contextlib.aclosing(self._workers.run(encode_task(task))) as frames:
            async for frame in frames:
                response = pb.AnalyzeResponse.FromString(frame)
                if response.HasField("progress"):
                    on_progress(response.progress)
                elif response.HasField("provenance"):
                    for warning in response.provenance.warnings:
                        _logger.warning("gpu not used", extra={"reason": warning})
                    on_provenance(response.provenance)
        return response.partial

    async def repair_step(self, request: pb.AnalyzeRequest, *step: Any) -> Any:
        [frame] = await self._frames(self._long_task("repair", request)._replace(step=step))
        return json.loads(frame)

    def _long_task(
        self, kind: Literal["analyze", "repair"], request: pb.AnalyzeRequest
    ) -> AnalysisTask:
        memory = int(_USABLE_MEMORY_SHARE * available_memory())
        if self._settings.job_memory_mib:
            memory = min(memory, self._settings.job_memory_mib << 20)
        limits = self._settings.job_threads, memory, self._settings.gpu_min_seconds
        return AnalysisTask(kind, request, *limits, self._settings.job_seconds)

    async def _frames(self, task: AnalysisTask, timeout: float | None = None) -> list[bytes]:
        return [frame async for frame in self._workers.run(encode_task(task), timeout=timeout)]
