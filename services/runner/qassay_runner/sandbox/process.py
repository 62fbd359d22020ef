"""The server's handle on one sandbox: it forks the child, enforces its limits and cleans up."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
from pathlib import Path

from qassay_engine.errors import QassayError
from qassay_runner.sandbox import usage
from qassay_runner.sandbox.limits import SandboxLimits
from qassay_runner.sandbox.prints import PrintReader
from qassay_runner.sandbox.scratch import is_empty
from qassay_runner.sandbox.task import SandboxTask
from qassay_runner.settings import RunnerSettings
from qassay_server.scratch_folders import ScratchFolder
from qassay_server.workers.codec import encode_task
from qassay_server.workers.worker import UntrustedLimits, Worker, time_limit
from qassay_server.workers.zygote import Zygote

_logger = logging.getLogger("qassay.runner")

_MAX_FRAMES = 2


class SandboxProcess:
    """A child process and its scratch folder. `Slot.fork` makes them."""

    worker: Worker
    scratch: Path

    def __init__(self, settings: RunnerSettings) -> None:
        self._settings = settings
        self._readers: list[PrintReader] = []
        self._cleaning: asyncio.Task[None] | None = None

    async def fork(self, zygote: Zygote, *peers: socket.socket) -> None:
        self._folder = ScratchFolder()  # The script can change nothing about this parent.
        self.scratch = self._folder.path / "scratch"
        self.scratch.mkdir(0o700)
        self.worker = await zygote.fork(*peers)

    def capture_prints(self, limits: SandboxLimits) -> list[socket.socket]:
        """Returns the sockets to fork with, which the child takes in `redirect_prints`."""
        for _ in ("stdout", "stderr"):
            reader = PrintReader(limits.prints.bytes, lambda: self.kill(limits.output_limit()))
            self._readers.append(reader)
        return [reader.theirs for reader in self._readers]

    def printed(self) -> list[str]:
        """Returns the captured standard output and error."""
        return [reader.text() for reader in self._readers]

    def kill(self, reason: QassayError | None = None) -> None:
        """Kills the child, unless it is still being forked."""
        if hasattr(self, "worker"):
            self.worker.kill(reason)

    def task(self, request: bytes, guards: list[int], limits: SandboxLimits) -> SandboxTask:
        return SandboxTask(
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
        limits: SandboxLimits,
        error_codes: frozenset[str] = frozenset(),
    ) -> list[bytes]:
        """Sends the child its task, holds it to the limits, and returns its first few frames.

        Args:
            request, guards: As in `SandboxTask`.
            limits: What it may use.
            error_codes: The only codes that its own errors may have.

        Raises:
            QassayError: The child failed, or met a limit.
        """
        worker, task = self.worker, self.task(request, guards, limits)
        untrusted = UntrustedLimits(
            error_codes=error_codes,
            frame_bytes=limits.result.bytes,
            frame_error=limits.result_limit(),
            output_bytes=limits.prints.bytes,
            output_error=limits.output_limit(),
        )
        watching = asyncio.create_task(self._watch(task, limits))
        frames = []
        try:
            with time_limit(limits.seconds.amount, worker.kill, limits.wall_limit()):
                async with contextlib.aclosing(worker.frames(encode_task(task), untrusted)) as sent:
                    async for frame in sent:
                        frames.append(frame)
                        if len(frames) > _MAX_FRAMES:
                            break
        except QassayError as error:
            raise self._explain(error, limits) from None
        finally:
            watching.cancel()
        # A child that ends between two looks gets the same answer as a slower one.
        exceeded = worker.kill_reason
        if not (exceeded or is_empty(self.scratch)):
            exceeded = await asyncio.to_thread(_exceeded_limit, None, task, limits)
        if exceeded:
            raise exceeded
        return frames

    def clean_up(self) -> asyncio.Task[None]:
        """Kills the child, and returns the one task that waits for it and removes its folder."""
        while self._readers:
            self._readers.pop().close()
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

    async def _watch(self, task: SandboxTask, limits: SandboxLimits) -> None:
        while not self.worker.kill_reason:
            await asyncio.sleep(limits.watch_seconds)
            if exceeded := await asyncio.to_thread(_exceeded_limit, self.worker.pid, task, limits):
                self.worker.kill(exceeded)

    def _explain(self, error: QassayError, limits: SandboxLimits) -> QassayError:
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


def _exceeded_limit(
    pid: int | None, task: SandboxTask, limits: SandboxLimits
) -> QassayError | None:
    if pid and usage.thread_count(pid) > limits.threads.amount:
        return limits.thread_limit()
    allowance = task.file_bytes + len(task.request)  # The files sent with it are free.
    if pid and usage.bytes_written(pid) > usage.MAX_TURNOVER * allowance + limits.prints.bytes:
        return limits.disk_limit()
    if usage.overfills_disk(pid, Path(task.scratch), allowance):
        return limits.disk_limit()
    return None
