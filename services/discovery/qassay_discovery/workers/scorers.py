"""Chooses the zygote that a score, an audit or a conjecture test is forked from."""

import asyncio
import contextlib
from typing import Any

from qassay_discovery.settings import DiscoverySettings
from qassay_discovery.workers.crew import Crew
from qassay_engine.errors import QassayError


class Scorers:
    """One zygote with everything or, at minimal warm-up, one for each subject that is used."""

    def __init__(self, settings: DiscoverySettings) -> None:
        self._shared = settings.warm_up == "full"
        self._crews: dict[str, Crew] = {}
        self._warming: list[asyncio.Task[Any]] = []

    async def start(self) -> None:
        if self._shared:
            await self.crew("full").workers.start()

    async def stop(self) -> None:
        await asyncio.gather(*(crew.stop() for crew in self._crews.values()), *self._warming)

    def crew(self, subject: str) -> Crew:
        """Returns the crew for an evaluator's kind, or `conjectures`. It starts to warm up now."""
        depth = "full" if self._shared else subject
        if depth not in self._crews:
            self._crews[depth] = Crew("qassay_discovery.workers.scorer_main", depth)
            self._warming.append(asyncio.create_task(_warm_up(self._crews[depth])))
        return self._crews[depth]


async def _warm_up(crew: Crew) -> None:
    with contextlib.suppress(QassayError):  # The first task will meet it again, and report it.
        await crew.workers.start()
