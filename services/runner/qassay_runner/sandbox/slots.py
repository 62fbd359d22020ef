"""Bounds how many scripts, candidates and workflow jobs run at once, and how many wait."""

import asyncio
import contextlib
from typing import Any

from prometheus_client import Gauge

from qassay_engine.errors import QassayError
from qassay_runner.settings import RunnerSettings

_SCRIPTS = (
    Gauge("qassay_scripts_running", "Scripts that hold a slot."),
    Gauge("qassay_scripts_waiting", "Scripts that wait for a slot."),
)
_CANDIDATES = (
    Gauge("qassay_candidates_running", "Candidates that hold a slot in the sandbox."),
    Gauge("qassay_candidates_waiting", "Candidates that wait for a slot in the sandbox."),
)
_WORKFLOWS = (
    Gauge("qassay_workflow_jobs", "Workflow jobs that hold a slot."),
    Gauge("qassay_workflow_jobs_waiting", "Workflow jobs that wait for a slot's clean-up."),
)


class Slots:
    """One set of slots with its queue."""

    def __init__(
        self, count: int, *, queue: int, wait_seconds: float, busy: str, gauges: tuple[Gauge, Gauge]
    ) -> None:
        self._count, self._queue, self._wait_seconds, self._busy = count, queue, wait_seconds, busy
        self._running_gauge, self._waiting_gauge = gauges
        self._free = asyncio.Semaphore(count)
        self._waiting = 0
        self._cleanups: set[asyncio.Future[Any]] = set()

    async def take(self) -> None:
        """Waits for a slot, or raises `runner_busy`."""
        # Each clean-up is about to free a slot.
        if self._free.locked() and self._waiting >= self._queue + len(self._cleanups):
            raise QassayError("runner_busy", self._busy)
        self._waiting += 1
        try:
            with self._waiting_gauge.track_inprogress():
                async with asyncio.timeout(self._wait_seconds):
                    await self._free.acquire()
        except TimeoutError:
            raise QassayError("runner_busy", self._busy) from None
        finally:
            self._waiting -= 1
        self._running_gauge.inc()

    def free_after(self, cleanup: asyncio.Future[Any]) -> None:
        """Frees a slot once `cleanup` is done. The caller does not wait."""
        self._cleanups.add(cleanup)
        cleanup.add_done_callback(self._release)

    async def drain(self) -> None:
        """Returns once every slot has been free."""
        async with contextlib.AsyncExitStack() as held:
            for _ in range(self._count):
                await held.enter_async_context(self._free)

    def _release(self, cleanup: asyncio.Future[Any]) -> None:
        self._cleanups.discard(cleanup)
        self._running_gauge.dec()
        self._free.release()


def script_slots(settings: RunnerSettings) -> Slots:
    return Slots(
        settings.script_slots,
        queue=settings.script_queue,
        wait_seconds=settings.script_wait_seconds,
        busy=f"The runner is at its limit of {settings.script_slots} scripts at once. "
        "Try again shortly, or raise QASSAY_SCRIPT_SLOTS.",
        gauges=_SCRIPTS,
    )


def editor_slots(settings: RunnerSettings, setting: str) -> Slots:
    count = getattr(settings, setting)
    return Slots(
        count,
        queue=settings.script_queue,
        wait_seconds=settings.script_wait_seconds,
        busy=f"The runner is at its limit of {count} such runs at once. "
        f"Try again shortly, or raise QASSAY_{setting.upper()}.",
        gauges=_SCRIPTS,
    )


def candidate_slots(settings: RunnerSettings) -> Slots:
    return Slots(
        settings.candidate_slots,
        queue=settings.script_queue,
        wait_seconds=settings.script_wait_seconds,
        busy=f"The runner is at its limit of {settings.candidate_slots} candidates at once. "
        "Try again shortly, or raise QASSAY_CANDIDATE_SLOTS.",
        gauges=_CANDIDATES,
    )


def workflow_slots(settings: RunnerSettings) -> Slots:
    """Returns slots with no queue: a job waits only for one that has ended to be cleaned up."""
    return Slots(
        settings.workflow_slots,
        queue=0,
        wait_seconds=10,
        busy=f"The runner is at its limit of {settings.workflow_slots} workflow jobs at once. "
        "Try again later, or raise QASSAY_WORKFLOW_SLOTS.",
        gauges=_WORKFLOWS,
    )
