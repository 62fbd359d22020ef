"""Chooses the pool of workers for a score, an audit or a conjecture test."""

import asyncio
import contextlib
from typing import Any

from qassay_discovery.settings import DiscoverySettings
from qassay_engine.errors import QassayError
from qassay_server.workers.pool import WorkerPool


class ScorerPools:
    """One pool with everything loaded or, at minimal warm-up, one for each subject that is used."""

    def __init__(self, settings: DiscoverySettings) -> None:
        self._shared = settings.warm_up == "full"
        self._pools: dict[str, WorkerPool] = {}
        self._warming: list[asyncio.Task[Any]] = []

    async def start(self) -> None:
        if self._shared:
            await self.pool("full").start()

    async def stop(self) -> None:
        await asyncio.gather(*(pool.stop() for pool in self._pools.values()), *self._warming)

    def pool(self, subject: str) -> WorkerPool:
        """Returns the pool for an evaluator's kind, or `conjectures`. It starts to warm up now."""
        depth = "full" if self._shared else subject
        if depth not in self._pools:
            self._pools[depth] = WorkerPool("qassay_discovery.workers.scorer_main", warm_up=depth)
            self._warming.append(asyncio.create_task(_warm_up(self._pools[depth])))
        return self._pools[depth]


async def _warm_up(pool: WorkerPool) -> None:
    with contextlib.suppress(QassayError):  # The first task will meet it again, and report it.
        await pool.start()
