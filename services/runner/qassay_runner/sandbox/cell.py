"""One child with its scratch folder, from the fork until both are gone."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
from pathlib import Path

from qassay_engine.errors import QassayError
from qassay_runner.sandbox import watch
from qassay_runner.sandbox.job import Job
from qassay_runner.sandbox.limits import Limits
from qassay_runner.sandbox.scratch import is_empty
from qassay_runner.settings import RunnerSettings
from qassay_server.scratch_folders import ScratchFolder
from qassay_server.workers.worker import Distrust, Worker
from qassay_server.workers.zygote import Workers

_logger = logging.getLogger("qassay.runner")

_MAX_FRAMES = 2


class Cell:
    """Call `fork`, then `run` unless the child is trusted, and always `clean_up`."""

    worker: Worker
    scratch: Path

    def __init__(self, settings: RunnerSettings) -> None:
        self._settings = settings
        self._cleaning: asyncio.Task[None] | None = None

    async def fork(self, workers: Workers, *peers: socket.socket) -> None:
        self._folder = ScratchFolder()  # The script can change nothing about this parent.
        self.scratch = self._folder.path / "scratch"
        self.scratch.mkdir(0o700)
        self.worker = await workers.fork(*peers)

    def job(self, request: bytes, guards: list[int], limits: Limits) -> Job:
        return Job(
            subject=limits.subject,
            scratch=str(self.scratch),
            seconds=limits.seconds.amount,
            cpu_seconds=int(limits.cpu_seconds.amount) if limits.cpu_seconds else None,
            memory_bytes=limits.memory.bytes,
            file_bytes=limits.disk.bytes,
            read_paths=list(filter(None, self._settings.script_read_paths.split(os.pathsep))),
            landlock_max_abi=self._settings.landlock_max_abi,
            guards=guards,
            request=request,
        )

    async def run(
        self,
        request: bytes,
        guards: list[int],
        limits: Limits,
        error_codes: frozenset[str] = frozenset(),
    ) -> list[bytes]:
        """Sends the child a `Job`, holds it to the limits, and returns its first few frames.

        Args:
            request, guards: As in `Job`.
            limits: What it may use.
            error_codes: The only codes that its own errors may have.

        Raises:
            QassayError: The child failed, or met a limit.
        """
        worker, job = self.worker, self.job(request, guards, limits)
        distrust = Distrust(
            error_codes=error_codes,
            frame_bytes=limits.result.bytes,
            frame_error=limits.result_limit(),
            output_bytes=limits.prints.bytes,
            output_error=limits.output_limit(),
        )
        timer = asyncio.get_running_loop().call_later(
            limits.seconds.amount, worker.kill, limits.wall_limit()
        )
        watching = asyncio.create_task(self._watch(job, limits))
        frames = []
        try:
            async with contextlib.aclosing(worker.frames(job.encode(), distrust)) as sent:
                async for frame in sent:
                    frames.append(frame)
                    if len(frames) > _MAX_FRAMES:
                        break
        except QassayError as error:
            raise self._explain(error, limits) from None
        finally:
            timer.cancel()
            watching.cancel()
        # A child that ends between two looks gets the same answer as a slower one.
        breach = worker.kill_reason
        if not (breach or is_empty(self.scratch)):
            breach = await asyncio.to_thread(_breach, None, job, limits)
        if breach:
            raise breach
        return frames

    def clean_up(self) -> asyncio.Task[None]:
        """Kills the child, and returns the one task that waits for it and removes its folder."""
        self._cleaning = self._cleaning or asyncio.create_task(self._clean_up())
        return self._cleaning

    async def _clean_up(self) -> None:
        try:
            if hasattr(self, "worker"):
                self.worker.close()
                await self.worker.wait()
            if hasattr(self, "scratch") and is_empty(self.scratch):
                self._folder.remove()
            elif hasattr(self, "scratch"):
                await asyncio.to_thread(self._folder.remove)
        except OSError as error:
            _logger.error("scratch folder not removed", extra={"errno": error.errno})

    async def _watch(self, job: Job, limits: Limits) -> None:
        while not self.worker.kill_reason:
            await asyncio.sleep(limits.watch_seconds)
            if breach := await asyncio.to_thread(_breach, self.worker.pid, job, limits):
                self.worker.kill(breach)

    def _explain(self, error: QassayError, limits: Limits) -> QassayError:
        if error.code == "out_of_memory":
            return limits.out_of_memory()
        if self.worker.exit_code == -signal.SIGXFSZ:
            return limits.disk_limit()
        if self.worker.exit_code == -signal.SIGKILL and error.code == "worker_crashed":
            return QassayError(
                error.code,
                f"The {limits.subject} was killed by signal 9, from outside qassay or by its own "
                "code. The kernel reports no lack of memory. Run it again.",
            )
        if error.code == "worker_crashed" and self.worker.exit_code is not None:
            advice = (
                f"Look in the {limits.subject} for a call that exits or crashes the interpreter."
            )
            return QassayError(error.code, f"{error.message} {advice}")
        return error


def _breach(pid: int | None, job: Job, limits: Limits) -> QassayError | None:
    if pid and watch.thread_count(pid) > limits.threads.amount:
        return limits.thread_limit()
    allowance = job.file_bytes + len(job.request)  # The files sent with it are free.
    churns = pid and watch.bytes_written(pid) > watch.MAX_TURNOVER * allowance + limits.prints.bytes
    if churns or watch.overfills_disk(pid, Path(job.scratch), allowance):
        return limits.disk_limit()
    return None
