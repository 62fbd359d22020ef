"""Starts and stops a private server, the child process that serves callers who name no other.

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

from qassay_engine.errors import QassayError
from qassay_server.scratch_folders import remove_abandoned

_STOP_SECONDS = 5


class LocalServer:
    """A private server that may still be starting. Calls to it need its `token`."""

    def __init__(self, token: str, process: "subprocess.Popen[bytes]") -> None:
        self.token = token
        self.pid = process.pid
        self._process = process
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

    def ending(self, wait_seconds: float = 0) -> str:
        """Returns how it ended, such as `was killed by signal 9`, or nothing while it runs."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = self._process.wait(wait_seconds)
            return f"was killed by signal {-status}" if status < 0 else "was stopped"
        return ""

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _read_address(self) -> str:
        for line in self._process.stdout or ():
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
    """Starts a private server without waiting for it, and stops it on the way out.

    Args:
        services: What to host, such as `["runner", "trainability"]`.
    """
    token = secrets.token_hex(32)
    module = "qassay_server.hosting.private_main"
    with subprocess.Popen(
        [sys.executable, "-P", "-m", module, str(os.getpid()), *services],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # Ctrl-C is for this process alone, which then stops the host in good order.
        start_new_session=True,
    ) as host:
        try:
            assert host.stdin
            with contextlib.suppress(BrokenPipeError):
                host.stdin.write(f"{token}\n".encode())
            yield LocalServer(token, host)
        finally:
            host.terminate()
            try:
                host.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                host.kill()
            if host.wait() < 0:
                remove_abandoned()
