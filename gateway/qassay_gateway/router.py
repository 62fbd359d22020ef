"""Sends each WebSocket or gRPC call to the pool of replicas that serves it."""

import contextlib
from collections.abc import AsyncGenerator
from typing import Any

from qassay_engine.errors import QassayError
from qassay_gateway.reruns import SentResponses
from qassay_gateway.routes import ROUTES, SERVICES, Route, only_validates
from qassay_gateway.settings import GatewaySettings
from qassay_gateway.waiting import WaitingNotices
from qassay_server.pools.delivery import PoolCall, Rerun, Waiting, deliver
from qassay_server.pools.fair_queue import Caller
from qassay_server.pools.pool import Pool

# Each pool's service and device, and the start of the name of its address setting.
_POOLS = {
    "lint": ("lint", "cpu", "lint"),
    "runner-cpu": ("runner", "cpu", "runner"),
    "runner-gpu": ("runner", "gpu", "runner_gpu"),
    "runner-qpu": ("runner", "qpu", "runner_qpu"),
    "trainability-cpu": ("trainability", "cpu", "trainability"),
    "trainability-gpu": ("trainability", "gpu", "trainability_gpu"),
    "discovery": ("discovery", "cpu", "discovery"),
}


class Router:
    """Holds a pool for each service and device that has an address in the settings."""

    def __init__(self, settings: GatewaySettings, service_token: str) -> None:
        """Begins to look for replicas.

        Raises:
            QassayError: `invalid_setting` if an address is malformed, or none is set.
        """
        addresses = {
            name: settings.address_of(setting)
            for name, (_, _, setting) in _POOLS.items()
            if getattr(settings, f"{setting}_address")
        }
        if not addresses:
            variables = ", ".join(f"QASSAY_{name.upper()}_ADDRESS" for name in SERVICES)
            raise QassayError(
                "invalid_setting", f"A gateway alone must know its services. Set {variables}."
            )
        self._pools: dict[tuple[str, str], Pool] = {}
        for name, address in addresses.items():
            service, device, _ = _POOLS[name]
            wake_seconds = settings.wake_seconds if device == "gpu" else 0
            pool = Pool(name, address, service_token, settings.queue_size, wake_seconds)
            self._pools[service, device] = pool
        self.pools = list(self._pools.values())

    async def close(self) -> None:
        for pool in self.pools:
            await pool.close()

    async def call(self, method: str, request: Any, caller: Caller) -> Any:
        """Returns a unary RPC's response.

        Raises:
            QassayError: The service's own, a busy code, or `server_unavailable`.
        """
        async with contextlib.aclosing(self._deliver(ROUTES[method], request, caller)) as events:
            return [event async for event in events if not isinstance(event, Waiting)][-1]

    async def stream(self, method: str, request: Any, caller: Caller) -> AsyncGenerator[Any, None]:
        """Yields a job's responses, each once. Closing it cancels the job. It raises as `call`."""
        if only_validates(request):
            yield await self.call(method, request, caller)
            return
        route, sent = ROUTES[method], SentResponses()
        pools = [pool for (service, _), pool in self._pools.items() if service == route.service]
        notices, has_run = WaitingNotices(route, request, pools, sent), False
        async with contextlib.aclosing(self._deliver(route, request, caller)) as events:
            async for event in events:
                if isinstance(event, Rerun):
                    sent.rewind()
                elif not isinstance(event, Waiting):
                    has_run = True
                    if sent.is_new(event):
                        yield event
                elif not has_run:  # A later notice would set its progress back.
                    for notice in await notices.about(event):
                        yield notice

    def _deliver(self, route: Route, request: Any, caller: Caller) -> AsyncGenerator[Any, None]:
        device, lane = route.device(request), route.lane(request)
        usual, fallback = self._pools.get((route.service, "cpu")), None
        pool = self._pools.get((route.service, device), usual)
        gpu = self._pools.get((route.service, "gpu"))
        if device == "any" and gpu and (not usual or gpu.has_room(lane)):
            pool, fallback = gpu, usual
        if not pool:
            raise QassayError(
                "server_unavailable",
                f"This gateway has no {route.service} service. Its operator can add one with "
                f"QASSAY_{route.service.upper()}_ADDRESS.",
            )
        call = PoolCall(
            route.path,
            request,
            route.response_type.FromString,
            lane,
            caller,
            route.busy_code,
            route.wait_seconds(request),
            route.repeatable(request),
            fallback,
        )
        return deliver(pool, call)
