"""The limits on the Lie analysis's time and memory."""

import math
from collections.abc import Callable
from time import monotonic

Progress = Callable[[float, str], None]
"""Takes the fraction done and a message. It may raise to stop the analysis."""

MEMORY_LIMIT_BYTES = 400_000_000
"""The table of commutators, a basis and the elements still to be commuted may each use this."""

_REPORT_INTERVAL_S = 0.2


class OutOfTimeError(Exception):
    """The budget is spent."""


class OutOfMemoryError(Exception):
    """Going on would pass `MEMORY_LIMIT_BYTES`."""


class TimeBudget:
    """A deadline on the wall clock, which also paces progress reports."""

    def __init__(self, seconds: float = math.inf, progress: Progress | None = None) -> None:
        self._seconds = seconds
        self._progress = progress
        self._start = self._reported = monotonic()

    def check(self, message: str) -> None:
        """Reports the share of the budget used, now and then.

        Raises:
            OutOfTimeError: The deadline has passed.
        """
        now = monotonic()
        if now - self._start >= self._seconds:
            raise OutOfTimeError
        if self._progress and now - self._reported >= _REPORT_INTERVAL_S:
            self._reported = now
            self._progress((now - self._start) / self._seconds, message)
