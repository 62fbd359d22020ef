"""What happens around every call: the token check, error translation, metrics and a log line."""

import asyncio
import hmac
import inspect
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any

import grpc
from prometheus_client import Counter, Gauge, Histogram

from qassay._channel import TOKEN_KEY, bearer
from qassay._status import status_from_error
from qassay.server.logs import SEE_THE_LOG
from qassay_engine.errors import QassayError

_logger = logging.getLogger("qassay.calls")

_CALLS = Counter("qassay_calls", "Finished calls, by outcome.", ["method", "code"])
_RUNNING = Gauge("qassay_calls_running", "Calls in progress.", ["method"])
_SECONDS = Histogram(
    "qassay_call_seconds",
    "Wall time of finished calls.",
    ["method"],
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600),
)

_HEALTH_PREFIX = "/grpc.health.v1.Health/"
_HANDLER_FACTORIES: dict[str, Callable[..., Any]] = {
    "unary_unary": grpc.unary_unary_rpc_method_handler,
    "unary_stream": grpc.unary_stream_rpc_method_handler,
    "stream_unary": grpc.stream_unary_rpc_method_handler,
    "stream_stream": grpc.stream_stream_rpc_method_handler,
}


class CallInterceptor(grpc.aio.ServerInterceptor):
    """Guards and observes every call but health checks."""

    def __init__(self, token: str) -> None:
        self._expected = bearer(token).encode()

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        handler = await continuation(handler_call_details)
        method = handler_call_details.method
        if handler is None or method.startswith(_HEALTH_PREFIX):
            return handler
        method = method.rpartition(".")[2]
        offered = dict(handler_call_details.invocation_metadata).get(TOKEN_KEY, "")
        if not hmac.compare_digest(offered.encode(errors="replace"), self._expected):
            # A streaming handler starts before any request is read or parsed.
            return grpc.stream_stream_rpc_method_handler(_observed(method, _refuse))
        kind = next(kind for kind in _HANDLER_FACTORIES if getattr(handler, kind))
        return _HANDLER_FACTORIES[kind](
            _observed(method, getattr(handler, kind)),
            _parser(handler.request_deserializer),
            handler.response_serializer,
        )


async def _refuse(request: Any, context: Any) -> None:
    raise QassayError(
        "unauthenticated",
        "The token is missing or wrong. Use the one that the server was started with.",
    )


def _parser(deserialize: Callable[[bytes], Any]) -> Callable[[bytes], Any]:
    """Returns bad bytes as an error value, since gRPC would send an exception's text."""

    def parse(data: bytes) -> Any:
        try:
            return deserialize(data)
        except Exception:
            return QassayError("invalid_request", "The request is not this method's message.")

    return parse


def _observed(method: str, behaviour: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    async def call(request: Any, context: Any) -> Any:
        began, code = time.monotonic(), "ok"
        try:
            with _RUNNING.labels(method).track_inprogress():
                return await _answer(behaviour, request, context)
        except asyncio.CancelledError:
            code = "cancelled"
            raise
        except grpc.aio.AbortError:
            code = "aborted"
            raise
        except Exception as failure:
            if context.done() or isinstance(failure, grpc.aio.InternalError):
                code = "cancelled"  # A write found the caller gone.
                return None
            error = failure if isinstance(failure, QassayError) else _internal(method)
            code = error.code
            await context.abort_with_status(status_from_error(error))
        finally:
            seconds = time.monotonic() - began
            _CALLS.labels(method, code).inc()
            _SECONDS.labels(method).observe(seconds)
            _logger.info(
                "call ended", extra={"method": method, "code": code, "seconds": round(seconds, 4)}
            )

    return call


async def _answer(behaviour: Callable[..., Any], request: Any, context: Any) -> Any:
    if isinstance(request, QassayError):
        raise request
    answer = behaviour(request, context)
    if not inspect.isasyncgen(answer):
        return await answer
    # gRPC leaves a cancelled generator to the garbage collector, and its job would run on.
    async with aclosing(answer) as responses:
        async for response in responses:
            await context.write(response)
    return None


def _internal(method: str) -> QassayError:
    _logger.exception("call failed", extra={"method": method})
    service = method.partition("/")[0].removesuffix("Service").lower()
    return QassayError(
        f"{service}_internal", f"The server failed through a fault of its own. {SEE_THE_LOG}"
    )
