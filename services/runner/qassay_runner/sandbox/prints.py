"""Carries the start of a sandbox's standard output and error to the server.

They travel as they are written, so that they outlast a child that is killed.
"""

import asyncio
import io
import os
import socket
import sys
from collections.abc import Callable
from typing import Any

from qassay_server.workers.child import peer_socket

KEPT_BYTES = 65_536


class PrintReader:
    """The server's end of one stream.

    Attributes:
        theirs: The child's end.
    """

    def __init__(self, limit: int, on_flood: Callable[[], None]) -> None:
        """Starts to read. After `limit` bytes it stops, and calls `on_flood`."""
        self._ours, self.theirs = socket.socketpair()
        self._ours.setblocking(False)
        self._limit, self._on_flood = limit, on_flood
        self._kept, self._count = bytearray(), 0
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._ours.fileno(), self._read)

    def text(self) -> str:
        """Returns what was written so far, with a note if it was cut."""
        while self._count <= KEPT_BYTES and self._read():
            pass
        text = self._kept.decode(errors="replace")
        cut = f"\n[Output truncated after {KEPT_BYTES:,} bytes.]"
        return text + cut if self._count > KEPT_BYTES else text

    def close(self) -> None:
        self._loop.remove_reader(self._ours.fileno())
        self._ours.close()
        self.theirs.close()

    def _read(self) -> bool:
        try:
            chunk = self._ours.recv(KEPT_BYTES)
        except BlockingIOError:
            return False
        except ConnectionError:
            chunk = b""
        self._kept += chunk[: KEPT_BYTES - len(self._kept)]
        self._count += len(chunk)
        if self._count > self._limit:
            self._on_flood()
        if self._count > self._limit or not chunk:
            self._loop.remove_reader(self._ours.fileno())
        return bool(chunk)


class _CappedWriter(io.RawIOBase):
    """Writes to a descriptor, and drops what the server would not keep."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._room = descriptor, KEPT_BYTES + 1

    def fileno(self) -> int:
        return self._descriptor

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if self._room > 0:
            self._room -= os.write(self._descriptor, data[: self._room])
        return len(data)


def redirect_prints() -> None:
    """Makes this worker's two peer sockets its standard output and error, unbuffered."""
    for number, name in ((1, "stdout"), (2, "stderr")):
        descriptor = peer_socket(number - 1).detach()
        os.dup2(descriptor, number)
        os.close(descriptor)
        raw: Any = _CappedWriter(number)
        stream = io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
        vars(sys)[name] = vars(sys)[f"__{name}__"] = stream
