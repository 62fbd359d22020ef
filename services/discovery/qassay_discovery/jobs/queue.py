"""Limits how many evaluations or audits run at once. The rest wait, first in, first out."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from prometheus_client import Gauge

from qassay_engine.errors import QassayError

_UNFINISHED = Gauge("qassay_discovery_jobs", "Discovery jobs, running or waiting.", ["queue"])


class QueuePlace(NamedTuple):
    """One job's place in the queue.

    Attributes:
        position: The unfinished jobs that were ahead of it less the slots, but at least 0.
        has_slot: Is set once the job may run.
    """

    position: int
    has_slot: asyncio.Event


class JobQueue:
    """Some slots, and the jobs that hold or await them."""

    def __init__(self, name: str, *, slots: int, capacity: int) -> None:
        self._name, self._slots, self._capacity = name, slots, capacity
        self._running = 0
        self._waiting: dict[asyncio.Event, None] = {}

    @contextlib.contextmanager
    def place(self) -> Iterator[QueuePlace]:
        """Holds a place, and in time a slot, until the block ends.

        Raises:
            QassayError: `discovery_busy`.
        """
        ahead = self._running + len(self._waiting)
        if ahead >= self._capacity:
            raise QassayError(
                "discovery_busy",
                f"The server has {ahead} unfinished {self._name}, which is its limit. "
                "Try again when some have finished, or raise QASSAY_DISCOVERY_QUEUE.",
            )
        has_slot = asyncio.Event()
        self._waiting[has_slot] = None
        self._advance()
        try:
            yield QueuePlace(max(0, ahead - self._slots), has_slot)
        finally:
            if has_slot.is_set():
                self._running -= 1
            self._waiting.pop(has_slot, None)
            self._advance()

    def _advance(self) -> None:
        if self._waiting and self._running < self._slots:
            has_slot = next(iter(self._waiting))
            del self._waiting[has_slot]
            self._running += 1
            has_slot.set()
        _UNFINISHED.labels(self._name).set(self._running + len(self._waiting))
