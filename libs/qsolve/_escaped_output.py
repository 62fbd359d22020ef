"""Sends all that the `qsolve` command prints through `_relay.py`, which escapes CI commands.

A workflow runs in the command's own process and can write straight to its file descriptors, so
the relay is another process. A thread would lose the last output before a crash, and stall while
a library holds the GIL.
"""

import atexit
import contextlib
import ctypes
import os
import subprocess
import sys
import termios
import tty

from qsolve import _relay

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
        [sys.executable, "-I", "-S", _relay.__file__],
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
