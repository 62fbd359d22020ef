"""Estimates how long a wait will last, from the fractions done that it reports."""

import time
from collections import deque
from collections.abc import Callable

# A rate is measured over at least the first of these spans, and forgets all before the second.
_LEAST_SECONDS = 1.0
_MEMORY_SECONDS = 60.0
# Less progress than this may be one pause, such as for compiling, until it has lasted that long.
_LEAST_FRACTION, _CREEPING_SECONDS = 0.01, 8.0
# If the last few seconds were this many times slower, the step has reached work of another kind.
_RECENT_SECONDS, _SLOWDOWN = 3.0, 3

UNKNOWN = "time left unknown"

# A time, and the fraction done by then.
_Mark = tuple[float, float]


class TimeLeft:
    """The time left in the present step, and in a series of like jobs if there is one.

    Steps differ too much for one to predict the next, so each is timed on its own. The time
    before a step first moves is left out, since that goes on compiling and setting up.
    """

    def __init__(self, job_count: int = 1, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._job_count = clock, job_count
        self._step = ""
        self._marks: deque[_Mark] = deque()
        self._job_ends = [clock()]

    def update(self, step: str, fraction: float) -> None:
        now, marks = self._clock(), self._marks
        if step != self._step or (marks and fraction < marks[-1][1]):
            self._step, marks = step, deque()
        if fraction > (marks[-1][1] if marks else 0):
            marks = deque([*marks, (now, fraction)])
        while len(marks) > 2 and now - marks[1][0] > _MEMORY_SECONDS:
            marks.popleft()
        self._marks = marks  # Replaced whole, because another thread reads it.

    def end_job(self) -> None:
        self._job_ends.append(self._clock())
        self._step, self._marks = "", deque()

    def text(self) -> str:
        """Returns words such as `about 40 s left in this step`, or `UNKNOWN`."""
        step, jobs = self._step_seconds(), self._series_seconds()
        if jobs is None:
            return UNKNOWN if step is None else f"{duration_text(step)} left in this step"
        position = f"at {len(self._job_ends)} of {self._job_count}"
        return f"{duration_text(jobs)} left in all, {position}"

    def _step_seconds(self) -> float | None:
        marks = self._marks
        if len(marks) < 2 or not (pace := _pace(marks[0], marks[-1], _LEAST_SECONDS)):
            return None
        paces = (_pace(mark, marks[-1], _RECENT_SECONDS) for mark in reversed(marks))
        recent = next(filter(None, paces), pace)
        if _SLOWDOWN * recent < pace:
            pace = recent
        latest, done = marks[-1]
        left = (1 - done) / pace - (self._clock() - latest)
        # Once an estimate has run out, it was wrong, and there is no better one.
        return left if left > 0 else None

    def _series_seconds(self) -> float | None:
        """Takes each job to last as long as the earlier ones did on average."""
        ends = self._job_ends
        waiting = self._job_count - len(ends)
        if len(ends) < 2 or waiting < 0:
            return None
        # The first job also starts the server and compiles, so it counts only until there are more.
        timed = ends[1:] if len(ends) > 2 else ends
        usual = (timed[-1] - timed[0]) / (len(timed) - 1)
        present = max(usual - (self._clock() - ends[-1]), self._step_seconds() or 0)
        return present + waiting * usual if present > 0 else None


def _pace(start: _Mark, end: _Mark, least_seconds: float) -> float | None:
    """Returns the fraction done in each second, or None if the marks are too close to tell."""
    seconds, done = end[0] - start[0], end[1] - start[1]
    if seconds < least_seconds or (done < _LEAST_FRACTION and seconds < _CREEPING_SECONDS):
        return None
    return done / seconds


def duration_text(seconds: float) -> str:
    """Returns a rough duration.

    Examples:
        >>> duration_text(0.2), duration_text(43), duration_text(200), duration_text(9000)
        ('about 1 s', 'about 45 s', 'about 3 min', 'about 2.5 h')
    """
    if seconds < 100:
        return f"about {max(round(seconds), 1) if seconds < 20 else 5 * round(seconds / 5)} s"
    return f"about {seconds / 60:.0f} min" if seconds < 6000 else f"about {seconds / 3600:.1f} h"
