"""A page's terminal: one bash that lasts, and the servers that it starts."""

import contextlib
import os
import re
import select
import signal
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil

from support.servers import START_SECONDS, is_gone, wait_until


def commands_in(text: str, *, prompted: bool) -> list[tuple[str, str]]:
    """Splits a block into whole commands, each with the output that is shown below it."""
    found: list[tuple[str, str]] = []
    command = ""
    for line in text.splitlines(keepends=True):
        if prompted and not command and not line.startswith("$ "):
            assert found, "A console block must begin with `$ `."
            found[-1] = found[-1][0], found[-1][1] + line
        elif command or (line.strip() and not line.startswith("#")):
            command += line.removeprefix("$ ") if prompted and not command else line
            if _is_whole(command):
                found.append((command, ""))
                command = ""
    assert not command, f"Bash cannot read this: {command}"
    return found


def _is_whole(command: str) -> bool:
    check = subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True)
    return not (check.stderr or command.endswith("\\\n"))


class Shell:
    """Variables and the working folder last from one command to the next."""

    def __init__(self, process: subprocess.Popen[str], private: Path) -> None:
        self._process, self._private = process, private
        self._count = 0
        self._servers: list[tuple[int, psutil.Process]] = []

    def run(self, command: str) -> tuple[int, str]:
        """Returns the exit status, and standard output and error together."""
        script, log = self._script(command)
        status = self._ask(f"source {script} &> {log} < /dev/null; echo $?")
        return status, log.read_text(encoding="utf-8")

    def start_server(self, command: str, variables: str) -> tuple[int, str]:
        """Runs it as if in another terminal, and returns once it says that it is ready."""
        script, log = self._script(re.sub(r"&\s*(#.*\s*)?$", "\n", command))
        job = self._ask(f"(export {variables}; source {script}) &> {log} < /dev/null & echo $!")
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(job)
            wait_until(
                lambda: " ready on " in log.read_text(encoding="utf-8") or is_gone(process),
                START_SECONDS,
            )
            if not is_gone(process):
                self._servers.append((job, process))
                return 0, log.read_text(encoding="utf-8")
        return self._ask(f"wait {job}; echo $?"), log.read_text(encoding="utf-8")

    def stop_servers(self) -> None:
        """Sends each SIGTERM, the last started first, and expects a clean exit."""
        while self._servers:
            job, process = self._servers.pop()
            family = [process, *process.children(recursive=True)]
            next(member for member in family if member.name() != "bash").terminate()
            assert self._ask(f"wait {job}; echo $?") == 0, "A server did not stop cleanly."

    def state(self) -> tuple[str, dict[str, str]]:
        """Returns the working folder and the environment."""
        _, listing = self.run("env -0")
        environment = dict(entry.split("=", 1) for entry in listing.split("\0") if entry)
        return environment["PWD"], environment

    def _script(self, command: str) -> tuple[Path, Path]:
        self._count += 1
        script, log = (self._private / f"{self._count}.{ending}" for ending in ("sh", "log"))
        script.write_text(command, encoding="utf-8")
        log.touch()
        return script, log

    def _ask(self, line: str) -> int:
        print(line, file=self._process.stdin, flush=True)
        assert select.select([self._process.stdout], [], [], START_SECONDS)[0], "It never ended."
        return int(self._process.stdout.readline())


@contextlib.contextmanager
def open_shell(folder: Path, private: Path, environment: Mapping[str, str]) -> Iterator[Shell]:
    """Yields a shell in `folder`, whose own files go in `private`. Nothing outlives it."""
    with subprocess.Popen(
        ["bash", "-o", "pipefail"],
        cwd=folder,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        shell = Shell(process, private)
        try:
            yield shell
            shell.stop_servers()
        finally:
            os.killpg(process.pid, signal.SIGKILL)
