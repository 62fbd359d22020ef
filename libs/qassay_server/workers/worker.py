"""The server's handle on one worker process: it sends the request, reads frames and kills it."""

import asyncio
import contextlib
import json
import logging
import os
import re
import signal
import socket
from collections.abc import AsyncGenerator, Callable, Iterator
from dataclasses import dataclass

from qassay_engine.errors import QassayError
from qassay_server.linux import oom_kill_count
from qassay_server.logs import SEE_THE_LOG
from qassay_server.workers.frames import HEADER, NO_WORKER, NUMBER, FrameKind

_logger = logging.getLogger("qassay.workers")

_TAIL_BYTES = 2000
# What Rust, C++, OpenBLAS and the loader print before they abort.
ALLOCATION_FAILURE = re.compile(rb"memory allocation|bad_alloc|allocate memory", re.IGNORECASE)


@dataclass(frozen=True)
class UntrustedLimits:
    """The caps on a worker that runs a stranger's code. Its prints and messages are not logged.

    Attributes:
        error_codes: The only codes that its errors may have.
        frame_bytes: The most that all its frames may hold together.
        frame_error: What going over that raises.
        output_bytes: The most that it may print.
        output_error: What going over that raises.
    """

    error_codes: frozenset[str]
    frame_bytes: int
    frame_error: QassayError
    output_bytes: int
    output_error: QassayError


class Worker:
    """A forked process that answers a request. `Zygote.fork` makes them.

    Attributes:
        died: Whether `frames` ended because the process did.
        exit_code: Once it has died, its status, or minus the signal that killed it.
        kill_reason: What was first passed to `kill`.
        grace_seconds: If set, `kill` sends SIGTERM first, and waits this long for it to work.
            It is for a trusted worker that has something to undo outside this machine.
    """

    def __init__(self, data: socket.socket, lifeline: socket.socket, output: socket.socket) -> None:
        self.pid = 0
        self.died = False
        self.exit_code: int | None = None
        self.kill_reason: QassayError | None = None
        self.grace_seconds = 0.0
        self._kill_timer: asyncio.TimerHandle | None = None
        self._data, self._lifeline, self._output = data, lifeline, output
        self._loop = asyncio.get_running_loop()
        self._tail = b""
        self._earlier_oom_kills = oom_kill_count()
        self._watching: asyncio.Task[None] | None = None
        for end in (data, lifeline, output):
            end.setblocking(False)

    async def attach(self) -> None:
        """Waits for the fork.

        Raises:
            EOFError: The zygote died first.
            QassayError: The system refused another process.
        """
        (self.pid,) = NUMBER.unpack(await self._read(self._lifeline, NUMBER.size))
        if self.pid == NO_WORKER:
            raise QassayError(
                "worker_crashed",
                "The server is out of memory or processes, so no worker started. Try again later.",
            )

    async def send(self, request: bytes) -> None:
        """Sends one more request. It raises ConnectionError if the worker has died."""
        await self._loop.sock_sendall(self._data, HEADER.pack(FrameKind.DATA, len(request)))
        await self._loop.sock_sendall(self._data, request)

    async def frames(
        self, request: bytes, untrusted: UntrustedLimits | None = None
    ) -> AsyncGenerator[bytes, None]:
        """Sends the request and yields what the handler sends back.

        Args:
            request: The handler's first argument.
            untrusted: The caps to apply, if the worker runs a stranger's code.

        Raises:
            QassayError: The handler's own, the reason given to `kill`, `out_of_memory`,
                `worker_crashed` or `worker_error`.
        """
        self._watching = asyncio.create_task(self._watch(untrusted))
        received = 0
        with contextlib.suppress(EOFError, ConnectionError):
            await self.send(request)
            while True:
                kind, size = HEADER.unpack(await self._read(self._data, HEADER.size))
                received += HEADER.size + size
                if kind > max(FrameKind):
                    raise _garbled()
                if untrusted and received > untrusted.frame_bytes:
                    raise untrusted.frame_error
                body = await self._read(self._data, size)
                if kind == FrameKind.DONE:
                    return
                if kind != FrameKind.DATA:
                    raise _reported_error(kind, body, untrusted)
                yield body
                await asyncio.sleep(0)  # A socket that is always readable never yields.
        await asyncio.shield(self._watching)
        self.died = True
        raise self.kill_reason or self._death(trusted=not untrusted)

    def kill(self, reason: QassayError | None = None) -> None:
        """Kills the process, so that `frames` raises `reason` after what was already sent."""
        self.kill_reason = self.kill_reason or reason
        if not (self.grace_seconds and self._watching and not self._watching.done()):
            self._kill_now()
        elif not self._kill_timer:
            timer = self._kill_timer = self._loop.call_later(self.grace_seconds, self._kill_now)
            self._watching.add_done_callback(lambda _: timer.cancel())
            if self._is_running():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self.pid, signal.SIGTERM)

    async def wait(self) -> None:
        """Returns once a worker that was sent a request is dead."""
        if self._watching:
            await asyncio.wait([self._watching])

    def close(self) -> None:
        """Kills the process without waiting, and gives up its descriptors."""
        self.kill()
        if self._watching:
            self._watching.add_done_callback(lambda _: self._close_sockets())
        else:
            self._close_sockets()

    def _kill_now(self) -> None:
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def _is_running(self) -> bool:
        """Returns whether the zygote has reported no death, after which the id may be reused."""
        try:
            self._lifeline.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _close_sockets(self) -> None:
        for end in (self._data, self._lifeline, self._output):
            # A read or write that was cancelled a moment ago may still be registered.
            if end.fileno() >= 0:
                self._loop.remove_reader(end.fileno())
                self._loop.remove_writer(end.fileno())
            end.close()

    async def _watch(self, untrusted: UntrustedLimits | None) -> None:
        """Drops what the worker prints, but for the end of it, and then learns how it died."""
        printed = 0
        with contextlib.suppress(EOFError, ConnectionError):
            while chunk := await self._loop.sock_recv(self._output, 1 << 18):
                printed += len(chunk)
                self._tail = (self._tail + chunk[-_TAIL_BYTES:])[-_TAIL_BYTES:]
                if untrusted and printed > untrusted.output_bytes:
                    self.kill(untrusted.output_error)
                    break
                await asyncio.sleep(0)
            (self.exit_code,) = NUMBER.unpack(await self._read(self._lifeline, NUMBER.size))

    async def _read(self, source: socket.socket, size: int) -> bytes:
        chunks = []
        while size:
            chunks.append(await self._loop.sock_recv(source, min(size, 1 << 20)))
            if not chunks[-1]:
                raise EOFError
            size -= len(chunks[-1])
            if size:
                await asyncio.sleep(0)
        return b"".join(chunks)

    def _death(self, *, trusted: bool) -> QassayError:
        output = {"output": self._tail.decode(errors="replace")} if trusted else {}
        _logger.warning("worker died", extra={"exit_code": self.exit_code, **output})
        if self.exit_code == -signal.SIGKILL:
            # We kill only with a reason, so this was the kernel, another process or the worker.
            if oom_kill_count() > self._earlier_oom_kills:
                return _out_of_memory()
        elif ALLOCATION_FAILURE.search(self._tail):
            return _out_of_memory()
        if self.exit_code is None:
            how = "was lost with its parent process"
        elif self.exit_code < 0:
            how = f"was ended by signal {-self.exit_code} ({signal.strsignal(-self.exit_code)})"
        else:
            how = f"exited with status {self.exit_code}"
        return QassayError("worker_crashed", f"The worker {how} before it finished.")


@contextlib.contextmanager
def time_limit(
    seconds: float, kill: Callable[[QassayError], None], reason: QassayError
) -> Iterator[None]:
    """Calls `kill(reason)` if the block is still running after `seconds` of wall time."""
    timer = asyncio.get_running_loop().call_later(seconds, kill, reason)
    try:
        yield
    finally:
        timer.cancel()


def _reported_error(kind: int, body: bytes, untrusted: UntrustedLimits | None) -> QassayError:
    if kind == FrameKind.OUT_OF_MEMORY:
        return _out_of_memory()
    try:
        fields = json.loads(body) if len(body) < 2 << 20 else None
    except (ValueError, RecursionError):
        fields = None
    match kind, fields:
        case FrameKind.ERROR, [str(code), str(message), line, column] if all(
            place is None or (type(place) is int and 0 <= place < 2**31) for place in (line, column)
        ):
            if not untrusted or code in untrusted.error_codes:
                return QassayError(code, message, line, column)
        case FrameKind.BUG, [str(stack), str(text)]:
            details = {} if untrusted else {"exception": text}
            _logger.error("worker failed", extra={"stack": stack[-8000:], **details})
            return QassayError(
                "worker_error", f"The worker failed through a fault of ours. {SEE_THE_LOG}"
            )
    return _garbled()


def _garbled() -> QassayError:
    return QassayError("worker_crashed", "The worker sent something other than a result.")


def _out_of_memory() -> QassayError:
    return QassayError(
        "out_of_memory",
        "The worker ran out of memory. Ask for a smaller job, or give the server more memory.",
    )
