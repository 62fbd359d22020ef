"""Words that a budget's finding shares with the code that shows it. It needs no NumPy."""

import math
from collections.abc import Callable

SUCCESS_RATE = 0.9
"""The share of attempts that must reach the target."""

OPTIMIZER_NAMES = {"adam": "parameter shifts with Adam", "spsa": "SPSA"}

_UNITS = (("years", 365.25 * 86400, 2), ("days", 86400, 4), ("hours", 3600, 1), ("min", 60, 2))


def device_time_text(seconds: float) -> str:
    """Returns a length of time to two digits.

    Examples:
        >>> [device_time_text(seconds) for seconds in (0.5, 119, 600, 9000, 1e6)]
        ['0.5 s', '120 s', '10 min', '2.5 hours', '12 days']
    """
    unit, size = next(((u, size) for u, size, least in _UNITS if seconds >= least * size), ("s", 1))
    count = float(f"{seconds / size:.2g}")
    return "1 hour" if (count, unit) == (1, "hours") else f"{count:,g} {unit}"


def interval_text(low: float, high: float | None, words: Callable[[float], str]) -> str:
    """Returns an interval in words. A low end of 0 is unknown, and so is a missing high one.

    Examples:
        >>> interval_text(1, 2, str), interval_text(0, 2, str), interval_text(1, None, str)
        ('1 to 2', 'at most 2', 'over 1')
    """
    if high is None or math.isinf(high):
        return f"over {words(low)}" if low else "not bracketed"
    return f"{words(low)} to {words(high)}" if low else f"at most {words(high)}"
