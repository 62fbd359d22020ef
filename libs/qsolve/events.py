"""Progress events: dictionaries of `type`, `t` (Unix seconds) and whatever the sender adds."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from qsolve._results import Sink

__all__ = ["capture", "emit"]

_sink: ContextVar[Sink | None] = ContextVar("qsolve_event_sink", default=None)


def emit(type: str, /, **data: Any) -> None:
    """Sends an event to the current sink, if any. A sink that raises does not disturb the run."""
    sink = _sink.get()
    if sink is not None:
        with suppress(Exception):
            sink({"type": type, "t": time.time(), **data})


@contextmanager
def capture(sink: Sink | None) -> Iterator[None]:
    """Sends this thread's events to `sink` until the block ends. None drops them.

    Examples:
        >>> seen = []
        >>> with capture(seen.append):
        ...     emit("step", value=3)
        >>> seen[0]["type"], seen[0]["value"]
        ('step', 3)
    """
    token = _sink.set(sink)
    try:
        yield
    finally:
        _sink.reset(token)
