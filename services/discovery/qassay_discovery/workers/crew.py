"""The service's side of its workers."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncGenerator

from qassay_discovery.workers.tasks import CPU_SIGNAL, Task
from qassay_engine.errors import QassayError
from qassay_server.workers.frames import NUMBER
from qassay_server.workers.worker import Worker
from qassay_server.workers.zygote import Workers

_IDLE_SECONDS = 1


class Crew:
    """Runs tasks, one at a time in each worker. A limit, a crash or a cancel ends that worker.

    A fork costs more than a small score does, so a worker that ends its task well stays a moment
    for the next. Workers handle only data, and never run a candidate.
    """

    def __init__(self, module: str, depth: str) -> None:
        self.workers = Workers(module, warm_up=depth)
        self._idle: dict[_Hand, asyncio.TimerHandle] = {}

    async def stop(self) -> None:
        for hand in list(self._idle):
            self._dismiss(hand)
        await self.workers.stop()

    async def ask(self, task: Task) -> bytes:
        """Returns a task's parts, joined. It raises as `stream` does."""
        return b"".join([part async for part in self.stream(task, reuse=True)])

    async def stream(self, task: Task, *, reuse: bool = False) -> AsyncGenerator[bytes, None]:
        """Yields a task's parts. Iterate inside `contextlib.aclosing`.

        Args:
            task: What to do.
            reuse: Whether the worker may have done other tasks, and may go on to more.

        Raises:
            QassayError: `cpu_limit`, or as for `Workers.run`.
        """
        hand = await self._resume(task) if reuse else None
        try:
            hand = hand or await self._fork(task)
        except OSError as error:  # Such as too many open files.
            raise QassayError("worker_error", f"No worker could start: {error.strerror}.") from None
        late = _over_limit("wall_limit", f"{task.wall_seconds:g} s")
        loop = asyncio.get_running_loop()
        timer = loop.call_later(task.wall_seconds, hand.worker.kill, late)
        try:
            async for frame in hand.frames:
                if frame:
                    yield frame
                    continue
                if reuse and not hand.worker.kill_reason:
                    self._idle[hand] = loop.call_later(_IDLE_SECONDS, self._dismiss, hand)
                break
        except QassayError:
            if hand.worker.exit_code == -CPU_SIGNAL:
                raise _over_limit("cpu_limit", f"{task.cpu_seconds:g} s of CPU time") from None
            raise
        finally:
            timer.cancel()
            if hand not in self._idle:
                hand.close()

    async def _fork(self, task: Task) -> "_Hand":
        inbox, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(inbox)
            worker = await self.workers.fork(theirs)
            on_failure.pop_all()
        return _Hand(worker, inbox, task)

    async def _resume(self, task: Task) -> "_Hand | None":
        while self._idle:
            hand, timer = self._idle.popitem()  # The latest, so that spare workers run out.
            timer.cancel()
            with contextlib.suppress(ConnectionError), contextlib.ExitStack() as on_failure:
                on_failure.callback(hand.close)
                await hand.give(task)
                on_failure.pop_all()
                return hand
        return None

    def _dismiss(self, hand: "_Hand") -> None:
        self._idle.pop(hand).cancel()
        hand.close()


class _Hand:
    """A worker, with the socket that brings it tasks after its first."""

    def __init__(self, worker: Worker, inbox: socket.socket, first: Task) -> None:
        self.worker, self._inbox = worker, inbox
        self.frames = worker.frames(first.encode())
        inbox.setblocking(False)

    async def give(self, task: Task) -> None:
        """Raises ConnectionError if the worker has died since its last task."""
        data = task.encode()
        await asyncio.get_running_loop().sock_sendall(self._inbox, NUMBER.pack(len(data)) + data)

    def close(self) -> None:
        self.worker.close()
        asyncio.get_running_loop().remove_writer(self._inbox.fileno())
        self._inbox.close()


def _over_limit(code: str, limit: str) -> QassayError:
    return QassayError(
        code, f"The work went over its limit of {limit}. Use smaller circuits or a cheaper config."
    )
