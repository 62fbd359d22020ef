"""Chooses the zygote that a score, an audit or a conjecture test is forked from."""

import asyncio
import contextlib
from typing import Any

from qassay_discovery.settings import DiscoverySettings
from qassay_discovery.workers.pool import Pool
from qassay_engine.errors import QassayError


class Scorers:
    """One zygote with everything or, at minimal warm-up, one for each subject that is used."""

    def __init__(self, settings: DiscoverySettings) -> None:
        self._shared = settings.warm_up == "full"
        self._pools: dict[str, Pool] = {}
        self._warming: list[asyncio.Task[Any]] = []

    async def start(self) -> None:
        if self._shared:
            await self.pool("full").workers.start()

    async def stop(self) -> None:
        await asyncio.gather(*(pool.stop() for pool in self._pools.values()), *self._warming)

    def pool(self, subject: str) -> Pool:
        """Returns the pool for an evaluator's kind, or `conjectures`. It starts to warm up now."""
        depth = "full" if self._shared else subject
        if depth not in self._pools:
            self._pools[depth] = Pool("qassay_discovery.workers.scorer_main", depth)
            self._warming.append(asyncio.create_task(_warm_up(self._pools[depth])))
        return self._pools[depth]


async def _warm_up(pool: Pool) -> None:
    with contextlib.suppress(QassayError):  # The first task will meet it again, and report it.
        await pool.workers.start()
