"""What happens around every call: the token check, error translation, metrics and a log line."""

import asyncio
import inspect
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any, NamedTuple

import grpc
from prometheus_client import Counter, Gauge, Histogram

from qassay._calls.channel import TOKEN_KEY
from qassay._mapping.status import status_from_error
from qassay.server.logs import SEE_THE_LOG
from qassay.server.request_ids import REQUEST_ID_KEY, begin_request
from qassay.server.tokens import CALLER_NAME, Tokens
from qassay.server.turns import OVERDUE_KEY, Turns
from qassay_engine.errors import QassayError

_logger = logging.getLogger("qassay.calls")

_CALLS = Counter("qassay_calls", "Finished calls, by outcome.", ["role", "method", "code"])
_RUNNING = Gauge("qassay_calls_running", "Calls in progress.", ["role", "method"])
_SECONDS = Histogram(
    "qassay_call_seconds",
    "Wall time of finished calls.",
    ["role", "method"],
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600),
)

_HEALTH_PREFIX = "/grpc.health.v1.Health/"
_WATCH_PREFIX = "/qassay.v1.ReplicaService/"
_HANDLER_FACTORIES: dict[str, Callable[..., Any]] = {
    "unary_unary": grpc.unary_unary_rpc_method_handler,
    "unary_stream": grpc.unary_stream_rpc_method_handler,
    "stream_unary": grpc.stream_unary_rpc_method_handler,
    "stream_stream": grpc.stream_stream_rpc_method_handler,
}


class CallInterceptor(grpc.aio.ServerInterceptor):
    """Guards and observes every call but health checks."""

    def __init__(self, tokens: Tokens, role: str) -> None:
        self._tokens, self._role, self._turns = tokens, role, Turns()

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        handler = await continuation(handler_call_details)
        path = handler_call_details.method
        if handler is None or path.startswith(_HEALTH_PREFIX):
            return handler
        metadata = dict(handler_call_details.invocation_metadata)
        caller = self._tokens.name_of_bearer(metadata.get(TOKEN_KEY, ""))
        call = _Call(self._role, path.rpartition(".")[2], caller, metadata.get(REQUEST_ID_KEY))
        if caller is None:
            # A streaming handler starts before any request is read or parsed.
            return grpc.stream_stream_rpc_method_handler(_observed(call, _refuse))
        if path.startswith(_WATCH_PREFIX):
            return handler
        kind = next(kind for kind in _HANDLER_FACTORIES if getattr(handler, kind))
        behaviour = self._in_turn(getattr(handler, kind), metadata.get(OVERDUE_KEY))
        return _HANDLER_FACTORIES[kind](
            _observed(call, behaviour),
            _parser(handler.request_deserializer),
            handler.response_serializer,
        )

    def _in_turn(self, behaviour: Callable[..., Any], overdue: str | None) -> Callable[..., Any]:
        async def in_turn(request: Any, context: Any) -> Any:
            peer = context.peer()
            try:
                answer = await _answer(behaviour, request, context)
            except QassayError as error:
                if overdue and error.code.endswith("_busy"):
                    self._turns.note_refusal(overdue, peer)
                raise
            if trailers := self._turns.trailers(peer):
                context.set_trailing_metadata(trailers)
            return answer

        return in_turn


class _Call(NamedTuple):
    role: str
    method: str
    caller: str | None
    request_id: str | None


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


def _observed(call: _Call, behaviour: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    role, method, caller, request_id = call

    async def observed(request: Any, context: Any) -> Any:
        begin_request(request_id)
        CALLER_NAME.set(caller or "")
        began, code = time.monotonic(), "ok"
        try:
            with _RUNNING.labels(role, method).track_inprogress():
                return await behaviour(request, context)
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
            _CALLS.labels(role, method, code).inc()
            _SECONDS.labels(role, method).observe(seconds)
            outcome = {"code": code, "seconds": round(seconds, 4)}
            _logger.info(
                "call ended", extra={"role": role, "method": method, "caller": caller, **outcome}
            )

    return observed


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
