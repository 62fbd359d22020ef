"""Enforces a workflow's time and memory limits from inside its own process."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from qsolve._errors import LimitExceeded
from qsolve._folder.manifest import Resources


class RunLimits:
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
