"""Keeps what the `qsolve` command prints from giving orders to a CI runner.

A workflow runs in the command's own process, where it and its libraries can write to the file
descriptors directly. So each passes through a relay: another process, which runs this file alone.
A thread would lose the last words before a crash, and stall while a library holds the GIL.

GitHub's runner obeys a line that starts with `::`, even after blanks or a carriage return, and
`##[` anywhere in a line. Azure's and TeamCity's obey `##vso[` and `##teamcity[`.
"""

import atexit
import contextlib
import ctypes
import os
import re
import subprocess
import sys
import termios
import tty
from collections.abc import Iterable, Iterator

# Any byte that is not printable ASCII counts as a line's start: it may be a blank to the runner.
_COMMAND_START = re.compile(rb"[^ -~] *::|##(?:vso|teamcity)?\[")
# Enough to hold an unfinished one, once runs of spaces are shortened to one.
_REMEMBERED_BYTES = 16
# A process that the workflow left running can keep a relay from ending.
_FINISH_SECONDS = 2


def escape_ci_commands() -> None:
    """Escapes commands in all that this process and its children print from now on."""
    descriptors = [number for number, stream in ((1, sys.stdout), (2, sys.stderr)) if stream]
    if len(descriptors) == 2 and os.path.sameopenfile(1, 2):
        _start_relay(descriptors)  # Sharing one keeps their lines in order.
    else:
        for descriptor in descriptors:
            _start_relay([descriptor])


def _start_relay(descriptors: list[int]) -> None:
    target = os.dup(descriptors[0])
    if os.isatty(target):
        reading, writing = os.openpty()
        tty.setraw(writing)
        termios.tcsetwinsize(writing, termios.tcgetwinsize(target))
    else:
        reading, writing = os.pipe()
    relay = subprocess.Popen(
        [sys.executable, "-I", "-S", __file__],
        stdin=reading,
        stdout=target,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C must not stop it before the command's last line.
    )
    for descriptor in descriptors:
        os.dup2(writing, descriptor)
    os.close(reading)
    os.close(writing)
    atexit.register(_finish, relay, descriptors, target)


def _finish(relay: "subprocess.Popen[bytes]", descriptors: list[int], target: int) -> None:
    """Waits until the output has arrived, since the caller may read it as soon as we exit."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    ctypes.CDLL(None).fflush(None)
    for descriptor in descriptors:
        os.dup2(target, descriptor)
    with contextlib.suppress(subprocess.TimeoutExpired):
        if relay.wait(_FINISH_SECONDS):
            os._exit(1)  # Some output was lost, as on a full disk.


def escaped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Writes the last character of a command's start as a JSON escape, so JSON keeps its value."""
    recent = b"\n"
    for piece in pieces:
        text = _COMMAND_START.sub(
            lambda found: found[0][:-1] + b"\\u%04x" % found[0][-1], recent + piece
        )
        yield text[len(recent) :]
        recent = re.sub(b" +", b" ", text)[-_REMEMBERED_BYTES:]


def _standard_input() -> Iterator[bytes]:
    with contextlib.suppress(OSError):  # That is how a terminal says that it was closed.
        while piece := os.read(0, 1 << 16):
            yield piece


if __name__ == "__main__":
    for piece in escaped(_standard_input()):
        sys.stdout.buffer.write(piece)
        sys.stdout.buffer.flush()
