"""Limits how many evaluations or audits run at once. The rest wait, first in, first out."""

import asyncio
import contextlib
from collections.abc import Iterator

from prometheus_client import Gauge

from qassay_engine.errors import QassayError

_UNFINISHED = Gauge("qassay_discovery_jobs", "Discovery jobs, running or waiting.", ["queue"])


class JobQueue:
    """The unfinished jobs in order. The first `slots` of them may run."""

    def __init__(self, name: str, *, slots: int, capacity: int) -> None:
        self._name, self._slots, self._capacity = name, slots, capacity
        self._jobs: list[asyncio.Event] = []

    @contextlib.contextmanager
    def place(self) -> Iterator[tuple[int, asyncio.Event]]:
        """Holds a place, and in time a slot, until the block ends.

        Yields how many jobs are waiting ahead of it, and an event that is set once it may run.

        Raises:
            QassayError: `discovery_busy`.
        """
        ahead = len(self._jobs)
        if ahead >= self._capacity:
            raise QassayError(
                "discovery_busy",
                f"The server has {ahead} unfinished {self._name}, which is its limit. "
                "Try again when some have finished, or raise QASSAY_DISCOVERY_QUEUE.",
            )
        has_slot = asyncio.Event()
        self._jobs.append(has_slot)
        self._advance()
        try:
            yield max(0, ahead - self._slots), has_slot
        finally:
            self._jobs.remove(has_slot)
            self._advance()

    def _advance(self) -> None:
        for has_slot in self._jobs[: self._slots]:
            has_slot.set()
        _UNFINISHED.labels(self._name).set(len(self._jobs))
