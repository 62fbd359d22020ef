"""Holds a run to its threads, time and memory, as far as its own process can."""

import functools
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
from threadpoolctl import ThreadpoolController

from qsolve._errors import LimitExceeded
from qsolve.manifest import Resources

_POOL_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@contextmanager
def single_threaded() -> Iterator[None]:
    """Limits native thread pools to one thread, which fixes summation order.

    A library that is first imported meanwhile reads the limit from the environment, and keeps it.
    """
    before = {name: os.environ.get(name) for name in _POOL_VARIABLES}
    os.environ.update(dict.fromkeys(_POOL_VARIABLES, "1"))
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@functools.lru_cache(maxsize=1)
def _thread_pools(module_count: int) -> ThreadpoolController:
    """Finding the pools takes milliseconds, and only an import brings a new one."""
    return ThreadpoolController()


class Limits:
    """The manifest's `resources`, counted from now.

    Memory is the growth of this process, since what the caller held before is not the run's.
    """

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._process = psutil.Process()
        self._start_bytes = self._process.memory_info().rss
        self._deadline = time.monotonic() + resources.timeout_s

    def check(self) -> None:
        """Raises LimitExceeded if the run has taken too long or holds too much."""
        if time.monotonic() >= self._deadline:
            raise LimitExceeded(
                f"The run passed its time limit of {self._resources.timeout_s} s. "
                "Do less work, or raise resources.timeout_s."
            )
        grown_mb = (self._process.memory_info().rss - self._start_bytes) >> 20
        if grown_mb > self._resources.memory_mb:
            raise LimitExceeded(
                f"The run holds {grown_mb} MB, over its memory limit of "
                f"{self._resources.memory_mb} MB. Use less, or raise resources.memory_mb."
            )

    @contextmanager
    def interrupting(self) -> Iterator[None]:
        """Also stops Python code that never reaches a check, once the time is up.

        That takes the alarm signal, so it happens only on the main thread and only while nobody
        else, such as a test runner, uses that signal.
        """
        if (
            threading.current_thread() is not threading.main_thread()
            or signal.getsignal(signal.SIGALRM) != signal.SIG_DFL
            or signal.getitimer(signal.ITIMER_REAL)[0]
        ):
            yield
            return
        signal.signal(signal.SIGALRM, lambda *_: self.check())
        try:
            # It repeats, because workflow code may catch the exception.
            signal.setitimer(signal.ITIMER_REAL, max(self._deadline - time.monotonic(), 1e-3), 1.0)
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
