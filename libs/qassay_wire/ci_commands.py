"""Keeps users' text in the `qassay` command's output from being obeyed by a CI runner."""

import io
import sys
from typing import Any, BinaryIO

from qsolve.host.text import CommandEscaper


class _EscapingStream(io.BufferedIOBase):
    def __init__(self, target: BinaryIO) -> None:
        self.target = target
        self._escaper = CommandEscaper()

    def write(self, data: Any) -> int:
        self.target.write(self._escaper.escape(data))
        return len(data)

    def flush(self) -> None:
        self.target.flush()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.target.fileno()

    def isatty(self) -> bool:
        return self.target.isatty()


def escape_ci_commands() -> None:
    """Escapes commands in all that this process prints from now on, and what it cannot encode."""
    for name in ("stdout", "stderr"):
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.flush()
            escaping: Any = _EscapingStream(stream.buffer)
            text = io.TextIOWrapper(
                escaping, stream.encoding, errors="backslashreplace", line_buffering=True
            )
            setattr(sys, name, text)


def print_ci_command(command: str) -> None:
    """Prints one line that a runner is meant to obey, such as `::warning::Mind this.`"""
    sys.stdout.flush()
    stream = sys.stdout.buffer
    # Only the first colon passes unseen, which is enough for the line's start to be left alone.
    (stream.target if isinstance(stream, _EscapingStream) else stream).write(b":")
    print(command.removeprefix(":"), flush=True)
