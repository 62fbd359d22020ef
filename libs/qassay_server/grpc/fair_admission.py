"""Has gateways that share a full replica take turns at it.

A gateway refills a slot the moment that its own job ends, long before another asks again. So one
that has been refused for a while says so, and the replica passes that on as others' calls end.
"""

import time

OVERDUE_KEY = "x-overdue-lane"
"""In a request, the lane of a call that keeps being refused. In a trailer, another's such lane."""

# A gateway that still waits asks again well within this.
_MEMORY_SECONDS = 0.5


class Turns:
    """The overdue calls that a replica has just refused."""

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
