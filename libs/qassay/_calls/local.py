"""A private server in a child process, for callers who name no other.

This module imports nothing heavy. Enter `local_server` first and import gRPC afterwards,
so that both processes load at once.
"""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import IO

from qassay_engine.errors import QassayError

_STOP_SECONDS = 5


class LocalServer:
    """A host that may still be starting.

    Attributes:
        token: The token that its calls need.
        pid: Its process id.
    """

    def __init__(self, token: str, pid: int, ready_line: IO[bytes]) -> None:
        self.token = token
        self.pid = pid
        self._ready_line = ready_line
        self._address = ""
        self._lock = threading.Lock()

    @property
    def address(self) -> str:
        """Its gRPC address. The first read waits until it listens.

        Raises:
            QassayError: It could not start.
        """
        with self._lock:
            self._address = self._address or self._read_address()
        return self._address

    def _read_address(self) -> str:
        for line in self._ready_line:
            with contextlib.suppress(ValueError):  # A `sitecustomize` module may print too.
                match json.loads(line):
                    case {"ready": str(address)}:
                        return address
                    case {"code": str(code), "message": str(message)}:
                        raise QassayError(code, message)
        raise QassayError(
            "server_unavailable",
            "The local server ended before it was ready. Run `qassay doctor` to see why.",
        )


@contextlib.contextmanager
def local_server(services: Sequence[str]) -> Iterator[LocalServer]:
    """Starts a host without waiting for it, and stops it and its workers on the way out.

    Args:
        services: What to host, such as `["runner", "trainability"]`.
    """
    token = secrets.token_hex(32)
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "qassay_cli.private_server", str(os.getpid()), *services],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # Ctrl-C is for this process alone, which then stops the host in good order.
        start_new_session=True,
    ) as host:
        try:
            assert host.stdin and host.stdout
            with contextlib.suppress(BrokenPipeError):
                host.stdin.write(f"{token}\n".encode())
            yield LocalServer(token, host.pid, host.stdout)
        finally:
            host.terminate()
            try:
                host.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                host.kill()
