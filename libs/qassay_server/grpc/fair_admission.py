"""Prevents one gateway from starving others on a full replica.

A gateway refills a slot as soon as its own job ends, long before another retries. So a gateway
marks a call that is often refused as overdue, and the replica asks the others to leave room.
"""

import time

OVERDUE_KEY = "x-overdue-lane"
"""Names the lane of an overdue call: the caller's in a request, and another's in a trailer."""

# A gateway that still waits asks again well within this.
_MEMORY_SECONDS = 0.5


class OverdueCalls:
    def __init__(self) -> None:
        self._refused_at: dict[tuple[str, str], float] = {}

    def note_refusal(self, lane: str, peer: str) -> None:
        self._forget()
        self._refused_at[lane, peer] = time.monotonic()

    def trailers(self, peer: str) -> tuple[tuple[str, str], ...]:
        """Returns the metadata that names the lanes in which `peer` should let others in."""
        self._forget()
        return tuple((OVERDUE_KEY, lane) for lane, other in self._refused_at if other != peer)

    def _forget(self) -> None:
        since = time.monotonic() - _MEMORY_SECONDS
        self._refused_at = {key: when for key, when in self._refused_at.items() if when > since}
