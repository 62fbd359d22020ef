"""Reports how many calls each pool has, for KEDA's autoscaling and for Prometheus."""

import asyncio
from collections.abc import Iterator, Sequence

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from qassay_server.pools.pool import Pool

_HELP = {
    "demand": "Calls that are running or waiting, except those that only borrow a GPU.",
    "running": "Calls that have a slot, with the same exception.",
    "waiting": "Calls in the queues.",
    "replicas": "Replicas that are serving.",
}
_TIMEOUT_SECONDS = 5


class PoolDemand(Collector):
    """Reads the pools on their event loop, for the threads that serve metrics."""

    def __init__(self, pools: Sequence[Pool]) -> None:
        self._pools, self._loop = pools, asyncio.get_running_loop()

    def by_pool(self) -> dict[str, dict[str, int]]:
        return asyncio.run_coroutine_threadsafe(self._read(), self._loop).result(_TIMEOUT_SECONDS)

    def describe(self) -> list[GaugeMetricFamily]:
        """Without this, registering would call `collect` on the loop's own thread."""
        return []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        pools = self.by_pool()
        for name, text in _HELP.items():
            gauge = GaugeMetricFamily(f"qassay_pool_{name}", text, labels=["pool"])
            for pool, figures in pools.items():
                gauge.add_metric([pool], figures[name])
            yield gauge

    async def _read(self) -> dict[str, dict[str, int]]:
        return {
            pool.name: {
                "demand": pool.running + pool.waiting(),
                "running": pool.running,
                "waiting": pool.waiting(),
                "replicas": len(pool.serving),
            }
            for pool in self._pools
        }
