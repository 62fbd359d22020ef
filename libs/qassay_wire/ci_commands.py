"""Keeps users' text in the command's output from giving orders to a CI runner.

GitHub's runner obeys a line that starts with `::`, even after blanks or a carriage return, and
`##[` anywhere in a line. Azure's and TeamCity's obey `##vso[` and `##teamcity[`.
"""

import io
import re
import sys
from typing import Any, BinaryIO

# Any byte that is not printable ASCII counts as a line's start: it may be a blank to the runner.
_COMMAND_START = re.compile(rb"[^ -~] *::|##(?:vso|teamcity)?\[")
# Enough to hold an unfinished one, once runs of spaces are shortened to one.
_REMEMBERED_BYTES = 16


class _EscapingStream(io.BufferedIOBase):
    """Writes the last character of a command's start as a JSON escape, so JSON keeps its value."""

    def __init__(self, target: BinaryIO) -> None:
        self.target = target
        self._recent = b"\n"

    def write(self, data: Any) -> int:
        text = _COMMAND_START.sub(
            lambda found: found[0][:-1] + b"\\u%04x" % found[0][-1], self._recent + data
        )
        new = text[len(self._recent) :]
        self._recent = re.sub(b" +", b" ", text)[-_REMEMBERED_BYTES:]
        self.target.write(new)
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
