"""Runs a service's computations in worker processes, each of which can be killed alone."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Mapping
from typing import NamedTuple

from qassay_engine.errors import QassayError
from qassay_server.workers.codec import encode_task
from qassay_server.workers.limited_tasks import CPU_SIGNAL, LimitedTask
from qassay_server.workers.worker import Worker, time_limit
from qassay_server.workers.zygote import Zygote

_IDLE_SECONDS = 1


class _ReusableWorker(NamedTuple):
    """A worker with its stream of frames, which goes on from one task to the next."""

    worker: Worker
    frames: AsyncGenerator[bytes, None]


class WorkerPool:
    """The workers of one `Zygote`, whose arguments it takes. They never run users' code.

    The caller decides how many run at once. Cancelling or closing an iterator kills its worker,
    so iterate inside `contextlib.aclosing`.
    """

    def __init__(
        self, module: str, *, warm_up: str = "full", environment: Mapping[str, str] | None = None
    ) -> None:
        self._zygote = Zygote(module, warm_up=warm_up, environment=environment)
        self._idle: dict[_ReusableWorker, asyncio.TimerHandle] = {}

    async def start(self) -> None:
        await self._zygote.start()

    async def stop(self) -> None:
        for idle in list(self._idle):
            self._close_idle(idle)
        await self._zygote.stop()

    async def run(
        self, request: bytes, *, timeout: float | None = None
    ) -> AsyncGenerator[bytes, None]:
        """Runs the handler in a new worker, for at most `timeout` seconds, and yields its frames.

        Raises:
            QassayError: The handler's own; `wall_limit`; `out_of_memory`; `worker_crashed`
                for any other death; `worker_error` for any other exception.
        """
        with contextlib.ExitStack() as stack:
            worker = stack.enter_context(contextlib.closing(await self._zygote.fork()))
            if timeout is not None:
                late = QassayError(
                    "wall_limit", f"The job ran past its limit of {timeout:g} s. Ask for less work."
                )
                stack.enter_context(time_limit(timeout, worker.kill, late))
            async for frame in worker.frames(request):
                yield frame

    async def ask(self, task: LimitedTask) -> bytes:
        """Runs a task in a reused worker, and returns its parts joined."""
        return b"".join([part async for part in self.run_task(task, reuse=True)])

    async def run_task(
        self, task: LimitedTask, *, reuse: bool = False
    ) -> AsyncGenerator[bytes, None]:
        """Yields a task's parts. The module's handler must call `serve_tasks`.

        Args:
            task: What to do.
            reuse: Whether the worker may have done other tasks, and may wait a moment for more.
                A fork costs more than a small task does.

        Raises:
            QassayError: `cpu_limit`, or as for `run`.
        """
        request = encode_task(task)
        busy = await self._give_to_idle(request) if reuse else None
        if busy is None:
            try:
                worker = await self._zygote.fork()
            except OSError as error:  # Such as too many open files.
                message = f"No worker could start: {error.strerror}."
                raise QassayError("worker_error", message) from None
            busy = _ReusableWorker(worker, worker.frames(request))
        late = _over_limit("wall_limit", f"{task.wall_seconds:g} s")
        try:
            with time_limit(task.wall_seconds, busy.worker.kill, late):
                async for frame in busy.frames:
                    if frame:
                        yield frame
                        continue
                    if reuse and not busy.worker.kill_reason:
                        loop = asyncio.get_running_loop()
                        self._idle[busy] = loop.call_later(_IDLE_SECONDS, self._close_idle, busy)
                    break
        except QassayError:
            if busy.worker.exit_code == -CPU_SIGNAL:
                raise _over_limit("cpu_limit", f"{task.cpu_seconds:g} s of CPU time") from None
            raise
        finally:
            if busy not in self._idle:
                busy.worker.close()

    async def _give_to_idle(self, request: bytes) -> _ReusableWorker | None:
        while self._idle:
            idle, timer = self._idle.popitem()  # The latest, so that spare workers time out.
            timer.cancel()
            with contextlib.suppress(ConnectionError), contextlib.ExitStack() as on_failure:
                on_failure.callback(idle.worker.close)
                await idle.worker.send(request)
                on_failure.pop_all()
                return idle
        return None

    def _close_idle(self, idle: _ReusableWorker) -> None:
        self._idle.pop(idle).cancel()
        idle.worker.close()


def _over_limit(code: str, limit: str) -> QassayError:
    return QassayError(
        code, f"The work went over its limit of {limit}. Use smaller circuits or a cheaper config."
    )
