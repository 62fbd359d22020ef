"""Carries frames over a socket between two processes of a workflow job. Either may be hostile."""

import enum
import io
import json
import os
import select
import socket
import time
from typing import Any

from qassay_server.resources import usable_cores
from qassay_server.workers.frames import HEADER

# How long to spin, polling for a frame, before sleeping: enough for a small circuit's round trip.
_SPIN_SECONDS = 0.004
# One poll takes this long only if the core went to another process.
_CONTENDED_SECONDS = 0.0003
# A spin that finds nothing is followed by this many times its length without one.
_REST_FACTOR = 20


class PeerFrame(enum.IntEnum):
    """What a frame holds. All but CIRCUITS, and a validation's RESULT, are JSON."""

    CALL = 1  # To a sandbox: a `WorkflowInstance` method's name and arguments.
    RESULT = 2  # What a CALL, SEND or ASK gave.
    ERROR = 3  # What it raised instead.
    # The rest come from a sandbox, during a CALL.
    CIRCUITS = 4  # A `CircuitBatch`, kept until the next SEND.
    SEND = 5  # How many circuits those held, and the shots and seed to run them with.
    REPORT = 6  # A mitigation report that is known to be in order, and so is not answered.
    ASK = 7  # Empty: asks why no report can be made now.
    EVENT = 8


class OversizedError(BaseException):
    """A frame is longer than the connection allows. It stays unread, so nothing can go on."""


def frame(kind: PeerFrame, body: bytes) -> bytes:
    return HEADER.pack(kind, len(body)) + body


def encode(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def spinning_is_free() -> bool:
    """Whether a job's second core would otherwise be idle, and costs it nothing.

    Spinning gives way to any other process, but a CPU quota is charged for it all the same, and
    would then hold back real work. Ask in the server: a sandbox cannot read its quota.
    """
    return hasattr(os, "sched_getaffinity") and 1 < usable_cores() == len(os.sched_getaffinity(0))


class _SpinningReader(io.RawIOBase):
    """Reads a socket, and polls it for a while first if the core has nothing else to do.

    An optimizer's loop waits twice for each circuit, and a core that has gone idle is slow to wake.
    """

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)
        self._resting_until = 0.0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        started = before = time.perf_counter()
        while started >= self._resting_until and not self._poll.poll(0):
            os.sched_yield()
            now = time.perf_counter()
            if now - before > _CONTENDED_SECONDS or now - started > _SPIN_SECONDS:
                self._resting_until = now + _REST_FACTOR * (now - started)
            before = now
        return self._connection.recv_into(buffer)


class PeerConnection:
    """One blocking end. Only one thread at a time may send, and one receive."""

    def __init__(
        self, connection: socket.socket, max_bytes: int | None = None, *, spin: bool = False
    ) -> None:
        """Takes the socket, the size of the largest frame to accept, and whether to spin."""
        self._connection, self._max_bytes = connection, max_bytes
        raw = _SpinningReader(connection) if spin else socket.SocketIO(connection, "rb")
        self._incoming = io.BufferedReader(raw, 1 << 16)
        self._held = bytearray()

    def hold(self, kind: PeerFrame, body: bytes) -> None:
        """Keeps a frame to go out with the next, which saves waking the other process."""
        self._held += frame(kind, body)
        if len(self._held) > 1 << 16:
            self._flush()

    def send(self, kind: PeerFrame, body: bytes) -> None:
        """Sends a frame, after any that are held.

        Raises:
            EOFError: The other end has gone.
        """
        self._held += frame(kind, body)
        self._flush()

    def receive(self) -> tuple[PeerFrame, bytes]:
        """Waits for a frame.

        Raises:
            EOFError: The other end has gone.
            OversizedError: It announced too long a frame, none of which was read.
            ValueError: The kind is unknown.
        """
        number, size = HEADER.unpack(self._read(HEADER.size))
        kind = PeerFrame(number)
        if self._max_bytes is not None and size > self._max_bytes:
            raise OversizedError
        return kind, self._read(size)

    def _flush(self) -> None:
        held, self._held = self._held, bytearray()
        try:
            self._connection.sendall(held)
        except ConnectionError:
            raise EOFError from None

    def _read(self, size: int) -> bytes:
        try:
            data = self._incoming.read(size)
        except ConnectionError:
            raise EOFError from None
        if len(data) < size:
            raise EOFError
        return data
