"""Bounds how many scripts run at once, and how many wait."""

import asyncio
import contextlib
from collections.abc import Coroutine
from typing import Any

from prometheus_client import Gauge

from qassay_runner.sandbox import limits
from qassay_runner.settings import RunnerSettings

_RUNNING = Gauge("qassay_scripts_running", "Scripts that hold a slot.")
_WAITING = Gauge("qassay_scripts_waiting", "Scripts that wait for a slot.")


class Slots:
    """One set of slots with its queue."""

    def __init__(self, settings: RunnerSettings) -> None:
        self._settings = settings
        self._free = asyncio.Semaphore(settings.script_slots)
        self._waiting = 0
        self._cleanups: set[asyncio.Task[None]] = set()

    async def take(self) -> None:
        """Waits for a slot, or raises `runner_busy`."""
        # Each clean-up is about to free a slot.
        places = self._settings.script_queue + len(self._cleanups)
        if self._free.locked() and self._waiting >= places:
            raise limits.busy(self._settings)
        self._waiting += 1
        try:
            with _WAITING.track_inprogress():
                async with asyncio.timeout(self._settings.script_wait_seconds):
                    await self._free.acquire()
        except TimeoutError:
            raise limits.busy(self._settings) from None
        finally:
            self._waiting -= 1
        _RUNNING.inc()

    def free_after(self, cleanup: Coroutine[Any, Any, None]) -> None:
        """Frees a slot once `cleanup` has run. The caller does not wait, and cannot cancel it."""
        task = asyncio.create_task(cleanup)
        self._cleanups.add(task)
        task.add_done_callback(self._release)

    async def drain(self) -> None:
        """Returns once every slot has been free."""
        async with contextlib.AsyncExitStack() as held:
            for _ in range(self._settings.script_slots):
                await held.enter_async_context(self._free)

    def _release(self, cleanup: asyncio.Task[None]) -> None:
        self._cleanups.discard(cleanup)
        _RUNNING.dec()
        self._free.release()
