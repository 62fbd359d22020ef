"""Runs `qassay serve` for tests, on free loopback ports."""

import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import grpc
import psutil

from qassay_wire.channels import open_channel

T = TypeVar("T")

QASSAY = [sys.executable, "-c", "from qassay_cli.main import main; main()"]
# Far longer than anything should take: these only keep a broken test from hanging.
START_SECONDS = 600
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Server:
    """A running `qassay serve`.

    Attributes:
        token: What callers must present.
        process: The process.
        folder: Holds its `stdout` and `stderr`, its `tmp` folder and its `runtime` files.
    """

    token: str
    process: subprocess.Popen[bytes]
    folder: Path

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def ws_url(self) -> str:
        return f"ws://localhost:{self.logged('listening')[0]['port']}"

    @property
    def grpc_address(self) -> str:
        return self.logged("listening")[0]["grpc_address"]

    @property
    def metrics_url(self) -> str:
        return f"http://localhost:{self.logged('listening')[0]['metrics_port']}/metrics"

    def channel(self) -> grpc.Channel:
        """Returns a new blocking channel that carries the token."""
        return open_channel(self.grpc_address, self.token)

    def command(self, *arguments: object, cwd: Path | None = None) -> subprocess.CompletedProcess:
        """Runs `qassay` with this server's token in its environment."""
        return subprocess.run(
            [*QASSAY, *map(str, arguments)],
            cwd=cwd,
            env=outside_environment() | {"QASSAY_TOKEN": self.token},
            capture_output=True,
            text=True,
        )

    def output(self, stream: str) -> str:
        """Returns all of `stdout` or `stderr` so far."""
        return (self.folder / stream).read_text()

    def logged(self, message: str) -> list[dict[str, Any]]:
        """Returns the log records with this message. Every whole line must be JSON."""
        records = map(json.loads, self.output("stderr").split("\n")[:-1])
        return [record for record in records if record["message"] == message]

    def zygotes(self) -> list[psutil.Process]:
        return psutil.Process(self.pid).children()

    def workers(self) -> list[psutil.Process]:
        """Returns the processes that are running a script or a job."""
        return [worker for zygote in self.zygotes() for worker in zygote.children()]


def outside_environment() -> dict[str, str]:
    """Returns this process's environment without anything that configures qassay."""
    return {k: v for k, v in os.environ.items() if not k.startswith(("QASSAY_", "NUCLEI_"))}


@contextlib.contextmanager
def start_server(
    service: str | None = None,
    *,
    environment: Mapping[str, str | None] | None = None,
    stdin: str = "",
    cwd: Path | None = None,
    **settings: object,
) -> Iterator[Server]:
    """Yields a server once it is ready, and stops it afterwards.

    Args:
        service: The one service to host; by default all.
        environment: Variables to set, or with None to unset.
        stdin: Its standard input.
        cwd: Its working directory.
        settings: `script_seconds=2` sets QASSAY_SCRIPT_SECONDS. Warm-up is minimal by default.
    """
    settings = {"warm_up": "minimal", "metrics_port": 0, **settings}
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "tmp").mkdir()
        (folder / "stdin").write_text(stdin)
        variables = {
            **outside_environment(),
            **{f"QASSAY_{name.upper()}": str(value) for name, value in settings.items()},
            "NUCLEI_KERNEL_TOKEN": secrets.token_hex(32),
            "NUCLEI_RUNTIME_DIR": str(folder / "runtime"),
            "TMPDIR": str(folder / "tmp"),
            **(environment or {}),
        }
        process = subprocess.Popen(
            [*QASSAY, "serve", *filter(None, [service]), "--port", "0", "--grpc-port", "0"],
            env={name: value for name, value in variables.items() if value is not None},
            cwd=cwd,
            stdin=stack.enter_context((folder / "stdin").open()),
            stdout=stack.enter_context((folder / "stdout").open("w")),
            stderr=stack.enter_context((folder / "stderr").open("w")),
        )
        stack.callback(_stop, process)
        server = Server(variables["NUCLEI_KERNEL_TOKEN"] or "", process, folder)
        wait_until(lambda: server.output("stdout") or process.poll() is not None, START_SECONDS)
        assert process.poll() is None, server.output("stderr")
        yield server


def without_waits(stderr: str) -> str:
    """Drops a command's lines about a long wait, which a busy machine can bring at any time."""
    return re.sub(r"(?m)^Still [a-z ]+ after \d+ s[.,].*\n", "", stderr)


def wait_until(condition: Callable[[], T], seconds: float = PATIENCE_SECONDS) -> T:
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.02)
    return value


def is_gone(process: psutil.Process) -> bool:
    """Returns whether a process has ended, even if no parent has collected it."""
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(PATIENCE_SECONDS)
    finally:
        process.kill()
