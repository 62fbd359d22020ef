"""Lets one service call another's pool through an ordinary stub."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from google.protobuf.message import Message

from qassay_engine.errors import QassayError
from qassay_server.pools.delivery import PoolCall, deliver
from qassay_server.pools.fair_queue import Caller
from qassay_server.pools.pool import Pool
from qassay_wire.status import status_from_error

# No replica limits this lane, so a call goes at once to the least busy, which may refuse it.
_LANE = "peer"
_QUEUE_SIZE = 10_000


class PoolChannel:
    """The part of a gRPC channel that unary calls need."""

    def __init__(self, name: str, address: str, token: str) -> None:
        self._pool = Pool(name, address, token, _QUEUE_SIZE)

    def unary_unary(
        self, method: str, *, response_deserializer: Callable[[bytes], Any], **_: object
    ) -> Callable[..., Awaitable[Any]]:
        async def call(request: Message, *, timeout: float | None = None) -> Any:
            busy_code = f"{self._pool.name}_busy"
            queued = PoolCall(
                method, request, response_deserializer, _LANE, Caller("", ""), busy_code
            )
            events = deliver(self._pool, queued)
            try:
                async with asyncio.timeout(timeout), contextlib.aclosing(events):
                    return [event async for event in events][-1]
            except TimeoutError:
                status = grpc.StatusCode.DEADLINE_EXCEEDED, grpc.aio.Metadata()
            except QassayError as error:
                rich: Any = status_from_error(error)
                status = rich.code, grpc.aio.Metadata(*rich.trailing_metadata)
            raise grpc.aio.AioRpcError(status[0], grpc.aio.Metadata(), status[1])

        return call

    def unary_stream(self, *_: object, **__: object) -> None:
        """A stub asks for its streams too, but services call none of each other's."""

    async def close(self) -> None:
        await self._pool.close()
