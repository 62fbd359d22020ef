"""Serves the four services over gRPC, by forwarding each call to the router."""

import asyncio
import contextlib
from collections import deque
from typing import Any

import grpc

from qassay_engine.errors import QassayError
from qassay_gateway.reruns import event_of
from qassay_gateway.router import Router
from qassay_gateway.routes import ROUTES, SERVICES, Route
from qassay_server.grpc.tokens import CALLER_NAME
from qassay_server.pools.fair_queue import Caller

_WRITE_SECONDS = 300


class ForwardedService:
    def __init__(self, service: str, router: Router) -> None:
        self.name: str = SERVICES[service].full_name
        self._routes = [route for route in ROUTES.values() if route.service == service]
        self._router = router

    def register(self, server: grpc.aio.Server) -> None:
        handlers = {route.method.name: self._handler(route) for route in self._routes}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(self.name, handlers)])

    async def start(self) -> None:
        """It has nothing to warm up, and is healthy whether or not its pools are."""

    async def stop(self) -> None:
        """It has no workers."""

    def _handler(self, route: Route) -> Any:
        method = route.method.name

        async def call(request: Any, context: Any) -> Any:
            return await self._router.call(method, request, _caller(context))

        async def stream(request: Any, context: Any) -> None:
            await _relay(self._router.stream(method, request, _caller(context)), context)

        forms = route.request_type.FromString, route.response_type.SerializeToString
        if route.method.server_streaming:
            return grpc.unary_stream_rpc_method_handler(stream, *forms)
        return grpc.unary_unary_rpc_method_handler(call, *forms)


def _caller(context: Any) -> Caller:
    return Caller(CALLER_NAME.get(), context.peer())


async def _relay(responses: Any, context: Any) -> None:
    """Reads a job ahead of its caller, so a slow caller skips progress and holds no slot."""
    unsent: deque[Any] = deque()
    changed = asyncio.Event()

    async def read() -> None:
        async with contextlib.aclosing(responses):
            async for response in responses:
                if unsent and event_of(unsent[-1]) == event_of(response) == "progress":
                    unsent.pop()
                unsent.append(response)
                changed.set()

    reading = asyncio.create_task(read())
    reading.add_done_callback(lambda _: changed.set())
    try:
        while unsent or not reading.done():
            if unsent:
                await _write(unsent.popleft(), context)
            else:
                changed.clear()
                await changed.wait()
        reading.result()
    finally:
        if not reading.cancel() and not reading.cancelled():
            reading.exception()  # This marks it as retrieved.


async def _write(response: Any, context: Any) -> None:
    try:
        async with asyncio.timeout(_WRITE_SECONDS):
            await context.write(response)
    except TimeoutError:
        raise QassayError(
            "deadline_exceeded", f"The caller read nothing for {_WRITE_SECONDS} s."
        ) from None
