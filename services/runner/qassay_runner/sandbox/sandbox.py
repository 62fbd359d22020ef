"""The server's side of the sandbox: limits, and distrust of what comes back."""

import asyncio
import contextlib
import logging
import os
import shutil
import signal
import tempfile
from pathlib import Path

from google.protobuf.message import DecodeError

from qassay.server.worker import Distrust, Worker
from qassay.server.workers import Workers
from qassay.v1.runner_pb2 import BuildCircuitRequest, BuildCircuitResponse, GetIsolationResponse
from qassay_engine.errors import QassayError
from qassay_runner.sandbox import limits, watch
from qassay_runner.sandbox.environment import clean_environment
from qassay_runner.sandbox.job import Job
from qassay_runner.sandbox.scratch import make_scratch, remove_scratch
from qassay_runner.sandbox.slots import Slots
from qassay_runner.settings import RunnerSettings

_logger = logging.getLogger("qassay.runner")

_WATCH_SECONDS = 0.05
# A script can forge any error. It must not pass for the server, say by claiming to be busy.
_SCRIPT_ERRORS = frozenset(
    {"compile_error", "execution_error", "no_circuit", "too_many_qubits", "unsupported_gate"}
)


class Sandbox:
    """Runs each script in a confined fork of a process that has Qiskit loaded."""

    def __init__(self, settings: RunnerSettings) -> None:
        self._settings = settings
        self._home = Path(tempfile.mkdtemp(prefix="qassay-")).resolve()
        self._workers = Workers(
            "qassay_runner.sandbox.child",
            warm_up=settings.warm_up,
            environment=clean_environment(home=self._home),
        )
        self._quick_slots, self._job_slots = Slots(settings), Slots(settings)
        self._probing = asyncio.Lock()
        self._isolation: GetIsolationResponse | None = None
        self._versions: dict[str, str] = {}

    async def isolation(self) -> GetIsolationResponse:
        """Warms up, and returns the guards that a test child had in force.

        Raises:
            QassayError: `isolation_missing`, if one is missing and other machines can call.
        """
        async with self._probing:
            self._isolation = self._isolation or await self._probe()
        return self._isolation

    async def build_circuit(self, request: BuildCircuitRequest) -> BuildCircuitResponse:
        """Runs a valid request's script. The circuit in the response is still unchecked.

        Raises:
            QassayError: The script failed, or met a limit.
        """
        isolation = await self.isolation()
        frames = await self._run(
            request.SerializeToString(),
            [isolation.landlock_abi, isolation.seccomp],
            self._job_slots if request.for_job else self._quick_slots,
        )
        response = BuildCircuitResponse()
        with contextlib.suppress(DecodeError, ValueError):
            (frame,) = frames
            response = BuildCircuitResponse.FromString(frame)
        if response.framework not in self._versions or not response.HasField("circuit"):
            raise QassayError("worker_crashed", "The script sent something other than a circuit.")
        response.DiscardUnknownFields()
        # Versions end up in published provenance, so they come from a child that ran no script.
        response.versions.clear()
        response.versions.update(self._versions)
        return response

    async def stop(self) -> None:
        """Kills every script and removes its files."""
        await self._workers.stop()
        for slots in (self._quick_slots, self._job_slots):
            await slots.drain()  # Each is freed once its folder is gone.
        shutil.rmtree(self._home, ignore_errors=True)

    async def _probe(self) -> GetIsolationResponse:
        report, versions = await self._run(b"", [], self._quick_slots)
        isolation = GetIsolationResponse.FromString(report)
        self._versions = dict(BuildCircuitResponse.FromString(versions).versions)
        if isolation.warnings and not self._settings.loopback_only:
            raise QassayError(
                "isolation_missing",
                f"The runner will not listen on {self._settings.host} without a full sandbox. "
                f"{' '.join(isolation.warnings)} Fix that, or listen on localhost.",
            )
        for warning in isolation.warnings:
            logging.getLogger("qassay.isolation").warning(warning)
        return isolation

    async def _run(self, request: bytes, guards: list[int], slots: Slots) -> list[bytes]:
        settings = self._settings
        await slots.take()
        worker = scratch = None
        try:
            scratch = make_scratch()
            worker = await self._workers.fork()
            job = Job(
                scratch=str(scratch),
                memory_bytes=settings.script_memory_mib << 20,
                file_bytes=settings.script_disk_mib << 20,
                read_paths=list(filter(None, settings.script_read_paths.split(os.pathsep))),
                landlock_max_abi=settings.landlock_max_abi,
                guards=guards,
                request=request,
            )
            return await self._supervise(worker, job)
        finally:
            slots.free_after(self._clean_up(worker, scratch))

    async def _supervise(self, worker: Worker, job: Job) -> list[bytes]:
        settings = self._settings
        distrust = Distrust(
            error_codes=_SCRIPT_ERRORS,
            frame_bytes=settings.script_result_mib << 20,
            frame_error=limits.result_limit(settings),
            output_bytes=settings.script_output_mib << 20,
            output_error=limits.output_limit(settings),
        )
        timer = asyncio.get_running_loop().call_later(
            settings.script_seconds, worker.kill, limits.wall_limit(settings)
        )
        watching = asyncio.create_task(self._watch(worker, job))
        frames = []
        try:
            async with contextlib.aclosing(worker.frames(job.encode(), distrust)) as sent:
                async for frame in sent:
                    frames.append(frame)
                    if len(frames) > 2:
                        break
        except QassayError as error:
            raise self._explain(error, worker) from None
        finally:
            timer.cancel()
            watching.cancel()
        # A script that ends between two looks gets the same answer as a slower one.
        if breach := worker.kill_reason or await asyncio.to_thread(self._breach, None, job):
            raise breach
        return frames

    async def _watch(self, worker: Worker, job: Job) -> None:
        while not worker.kill_reason:
            await asyncio.sleep(_WATCH_SECONDS)
            if breach := await asyncio.to_thread(self._breach, worker.pid, job):
                worker.kill(breach)

    def _breach(self, pid: int | None, job: Job) -> QassayError | None:
        if pid and watch.thread_count(pid) > self._settings.script_threads:
            return limits.thread_limit(self._settings)
        allowance = job.file_bytes + len(job.request)  # The files sent with it are free.
        turnover = watch.MAX_TURNOVER * allowance + (self._settings.script_output_mib << 20)
        churns = pid and watch.bytes_written(pid) > turnover
        if churns or watch.overfills_disk(pid, Path(job.scratch), allowance):
            return limits.disk_limit(self._settings)
        return None

    def _explain(self, error: QassayError, worker: Worker) -> QassayError:
        if error.code == "out_of_memory":
            return limits.out_of_memory(self._settings)
        if worker.exit_code == -signal.SIGXFSZ:
            return limits.disk_limit(self._settings)
        if error.code == "worker_crashed" and worker.exit_code is not None:
            advice = "Look in the script for a call that exits or crashes the interpreter."
            return QassayError(error.code, f"{error.message} {advice}")
        return error

    async def _clean_up(self, worker: Worker | None, scratch: Path | None) -> None:
        try:
            if worker:
                worker.close()
                await worker.wait()
            if scratch:
                await asyncio.to_thread(remove_scratch, scratch)
        except OSError as error:
            _logger.error("scratch folder not removed", extra={"errno": error.errno})
