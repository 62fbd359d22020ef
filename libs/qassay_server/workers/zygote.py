"""The server's handle on a zygote: a process that loads a module once, and then forks workers."""

import asyncio
import logging
import socket
import weakref
from collections.abc import Mapping, Sequence

from prometheus_client import Counter

from qassay_engine.errors import QassayError
from qassay_server.logs import SEE_THE_LOG
from qassay_server.workers.frames import FORK, READY
from qassay_server.workers.launch import ZygoteProcess, launch
from qassay_server.workers.worker import Worker

_logger = logging.getLogger("qassay.workers")

_ZYGOTE_LOSSES = Counter("qassay_zygote_losses", "Zygotes that died, or failed to start.")


class Zygote:
    """Forks workers that start with a module loaded. If the zygote dies, it is started again.

    The module must not import gRPC, and defines two functions:

    - `warm_up(depth: str) -> None` runs once, in the zygote, and leaves no thread behind.
    - `handler(request: bytes, send: Callable[[bytes], None]) -> None` runs in each worker.
      It may start threads, and any of them may call `send`.

    Args:
        warm_up: The depth to pass to the module's `warm_up`.
        environment: The zygote's whole environment; by default this process's.
            Either way, BLAS, OpenMP and Rayon are held to one thread.
    """

    def __init__(
        self, module: str, *, warm_up: str = "full", environment: Mapping[str, str] | None = None
    ) -> None:
        self._module, self._depth, self._environment = module, warm_up, environment
        self._starting: asyncio.Task[ZygoteProcess] | None = None
        self._forked: weakref.WeakSet[Worker] = weakref.WeakSet()
        self._stopped = False

    async def start(self) -> None:
        """Returns when the zygote is warm. Jobs that come earlier wait for it.

        Raises:
            QassayError: `worker_error`, if it failed to warm up. The log says why.
        """
        await self._warm_process()

    async def stop(self) -> None:
        """Kills the zygote and every worker, after the workers' `grace_seconds`."""
        self._stopped = True
        leaving = [worker for worker in self._forked if worker.grace_seconds]
        for worker in leaving:
            worker.kill(_stopping())
        for worker in leaving:
            await worker.wait()
        if starting := self._starting:
            starting.cancel()
            await asyncio.wait([starting])
            if not starting.cancelled() and not starting.exception():
                starting.result().end(patience=0.5)

    async def fork(self, *peers: socket.socket) -> Worker:
        """Returns a worker that awaits its request. The caller must close it.

        Args:
            peers: At most two sockets, of which the worker gets copies. See `peer_socket`.
        """
        for _ in range(2):
            starting, zygote = await self._warm_process()
            try:
                worker = await _fork(zygote, peers)
            except (EOFError, ConnectionError):
                if self._starting is starting and not self._stopped:
                    self._starting = None
                    _ZYGOTE_LOSSES.inc()
                    _logger.error(
                        "zygote died", extra={"zygote": self._module, "output": zygote.end()}
                    )
            else:
                self._forked.add(worker)
                return worker
        raise QassayError("worker_crashed", f"No worker could be started. {SEE_THE_LOG}")

    async def _warm_process(self) -> tuple[asyncio.Task[ZygoteProcess], ZygoteProcess]:
        if not self._stopped:
            starting = self._starting = self._starting or asyncio.create_task(self._launch())
            # Unlike a plain await, this leaves the task alone when one caller is cancelled.
            await asyncio.wait([starting])
        if self._stopped:
            raise _stopping()
        return starting, starting.result()

    async def _launch(self) -> ZygoteProcess:
        zygote = launch(self._module, self._depth, self._environment)
        zygote.control.setblocking(False)
        try:
            if await asyncio.get_running_loop().sock_recv(zygote.control, 1) == READY:
                return zygote
        except asyncio.CancelledError:
            zygote.end()
            raise
        self._starting = None  # The next job tries again.
        _ZYGOTE_LOSSES.inc()
        _logger.error("zygote failed", extra={"zygote": self._module, "output": zygote.end()})
        raise QassayError("worker_error", f"The workers failed to warm up. {SEE_THE_LOG}")


def _stopping() -> QassayError:
    return QassayError("server_unavailable", "The server is stopping. Try again.")


async def _fork(zygote: ZygoteProcess, peers: Sequence[socket.socket]) -> Worker:
    ours, theirs = zip(*(socket.socketpair() for _ in range(3)), strict=True)
    worker = Worker(*ours)
    try:
        with theirs[0], theirs[1], theirs[2]:
            await _request_fork(zygote.control, [end.fileno() for end in (*theirs, *peers)])
        await worker.attach()
    except BaseException:
        worker.close()
        raise
    return worker


async def _request_fork(control: socket.socket, descriptors: list[int]) -> None:
    while control.fileno() >= 0:
        try:
            socket.send_fds(control, [FORK], descriptors)
        except BlockingIOError:  # Hundreds of requests are waiting already.
            await asyncio.sleep(0.01)
        else:
            return
    raise EOFError
