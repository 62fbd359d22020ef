"""Caps the rate of a workflow's events. The driver enforces it; a sandbox uses it to save work."""

import time

MAX_EVENT_BYTES = 16 << 10
_BURST = 200
_PER_SECOND = 20


class EventCap:
    """A token bucket."""

    def __init__(self) -> None:
        self._tokens, self._counted_at = float(_BURST), time.monotonic()

    def admits(self) -> bool:
        now = time.monotonic()
        self._tokens = min(_BURST, self._tokens + _PER_SECOND * (now - self._counted_at))
        self._counted_at = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True
