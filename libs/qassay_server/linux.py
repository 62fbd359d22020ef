"""Process controls that only Linux has. Elsewhere they do nothing."""

import contextlib
import ctypes
import io
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1
LIBC = ctypes.CDLL(None, use_errno=True)


def die_with_parent(parent: int) -> None:
    """Asks the kernel to kill this process when `parent` ends, even if it already has."""
    if sys.platform == "linux":
        LIBC.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)


def volunteer_for_oom_kill() -> None:
    """Makes this process the kernel's first choice when memory runs out."""
    with contextlib.suppress(OSError), io.FileIO("/proc/self/oom_score_adj", "w") as file:
        file.write(b"1000")


def oom_kill_count() -> int:
    """Returns how many processes the kernel has killed for memory, in any container, since boot."""
    with contextlib.suppress(OSError, IndexError), io.FileIO("/proc/vmstat") as file:
        return int(file.read().partition(b"\noom_kill ")[2].split(maxsplit=1)[0])
    return 0
