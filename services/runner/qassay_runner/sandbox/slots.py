"""Bounds how many scripts, candidates and workflow jobs run at once, and how many wait."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from typing import Any

from prometheus_client import Gauge

from qassay_engine.errors import QassayError
from qassay_runner.sandbox.limits import SandboxLimits
from qassay_runner.sandbox.process import SandboxProcess
from qassay_runner.settings import RunnerSettings
from qassay_server.workers.zygote import Zygote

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
# For each setting that counts slots: what the busy message calls their holders, and their gauges.
_HOLDERS = {
    "script_slots": ("scripts", _SCRIPTS),
    "parse_slots": ("such runs", _SCRIPTS),
    "execute_slots": ("such runs", _SCRIPTS),
    "candidate_slots": ("candidates", _CANDIDATES),
    "workflow_slots": ("workflow jobs", _WORKFLOWS),
}


class Slot:
    """One call's room on the runner, with the processes that it has forked."""

    def __init__(self, settings: RunnerSettings) -> None:
        self._settings = settings
        self.processes: set[SandboxProcess] = set()

    async def fork(
        self, zygote: Zygote, *peers: socket.socket, capture: SandboxLimits | None = None
    ) -> SandboxProcess:
        """Forks a child with `peers`. Given `capture`, keeps its prints under those limits."""
        process = SandboxProcess(self._settings)
        self.processes.add(process)
        await process.fork(zygote, *(process.capture_prints(capture) if capture else peers))
        return process


class Slots:
    """The slots that one setting counts, such as `script_slots`, with their queue."""

    def __init__(self, settings: RunnerSettings, setting: str) -> None:
        self._settings, self._count = settings, getattr(settings, setting)
        holders, (self._running_gauge, self._waiting_gauge) = _HOLDERS[setting]
        if setting == "workflow_slots":  # A job waits only for an ended one to be cleaned up.
            self._queue, self._wait_seconds, when = 0, 10.0, "later"
        else:
            self._queue, self._wait_seconds = settings.script_queue, settings.script_wait_seconds
            when = "shortly"
        self._busy = (
            f"The runner is at its limit of {self._count} {holders} at once. "
            f"Try again {when}, or raise QASSAY_{setting.upper()}."
        )
        self._free = asyncio.Semaphore(self._count)
        self._waiting = 0
        self._cleanups: set[asyncio.Future[Any]] = set()

    @contextlib.asynccontextmanager
    async def hold(self) -> AsyncIterator[Slot]:
        """Waits for a slot, or raises `runner_busy`.

        Leaving the block kills the slot's processes without waiting. The slot is free once they
        and their folders are gone.
        """
        await self._take()
        slot = Slot(self._settings)
        try:
            yield slot
        finally:
            cleanup = asyncio.gather(*(process.clean_up() for process in slot.processes))
            self._cleanups.add(cleanup)
            cleanup.add_done_callback(self._release)

    async def _take(self) -> None:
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

    async def drain(self) -> None:
        """Returns once every slot has been free."""
        async with contextlib.AsyncExitStack() as held:
            for _ in range(self._count):
                await held.enter_async_context(self._free)

    def _release(self, cleanup: asyncio.Future[Any]) -> None:
        self._cleanups.discard(cleanup)
        self._running_gauge.dec()
        self._free.release()
