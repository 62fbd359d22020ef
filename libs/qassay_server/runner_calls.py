"""Calls the runner service, and tries again while it is busy."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

import grpc

from qassay_wire.status import error_from_rpc

_RETRY_SECONDS = 0.2
_Response = TypeVar("_Response")


async def call_runner(call: Callable[[], Awaitable[_Response]], *, retry: bool) -> _Response:
    """Returns the response, or raises `QassayError`. With `retry`, that is never `runner_busy`."""
    while True:
        try:
            return await call()
        except grpc.RpcError as failure:
            error = error_from_rpc(failure)
        if not (retry and error.code == "runner_busy"):
            raise error
        await asyncio.sleep(random.uniform(0.5, 1.5) * _RETRY_SECONDS)
