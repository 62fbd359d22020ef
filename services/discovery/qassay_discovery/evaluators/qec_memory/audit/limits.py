"""Runs one of Stim's calls, which cannot be interrupted, where it can be killed."""

import os
import resource
import signal
from collections.abc import Callable

import psutil

from qassay_engine.errors import QassayError

_EXTRA_BYTES = 2**31


def within_limits(work: Callable[[], int], cpu_s: float, what: str) -> int:
    """Returns the result of `work`, got in a fork with limited CPU time and memory."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            soft, hard = resource.getrlimit(resource.RLIMIT_AS)
            most = psutil.Process().memory_info().vms + _EXTRA_BYTES
            if soft == resource.RLIM_INFINITY or most < soft:
                resource.setrlimit(resource.RLIMIT_AS, (most, hard))
            signal.signal(signal.SIGPROF, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_PROF, cpu_s)
            os.write(writer, str(work()).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    if not answer:
        raise QassayError("worker_timeout", f"{what} did not finish in {cpu_s:g} s and 2 GiB.")
    return int(answer)
