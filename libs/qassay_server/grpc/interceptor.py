"""Wraps every gRPC call with the token check, error translation, metrics and a log line."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import grpc

from qassay_engine.errors import QassayError
from qassay_server.grpc.fair_admission import OVERDUE_KEY, OverdueCalls
from qassay_server.grpc.tokens import CALLER_NAME, Tokens
from qassay_server.logs import SEE_THE_LOG
from qassay_server.metrics import internal_code, recorded
from qassay_server.temporary_folder import temporary_folder_error
from qassay_wire.channels import TOKEN_KEY
from qassay_wire.request_ids import REQUEST_ID_KEY, begin_request
from qassay_wire.status import status_from_error

_logger = logging.getLogger("qassay.calls")

_HEALTH_PREFIX = "/grpc.health.v1.Health/"
_WATCH_PREFIX = "/qassay.v1.ReplicaService/"
_CALL_KINDS = ("unary_unary", "unary_stream", "stream_unary", "stream_stream")


class CallInterceptor(grpc.aio.ServerInterceptor):
    """Guards and observes every call but health checks."""

    def __init__(self, tokens: Tokens, role: str) -> None:
        self._tokens, self._role, self._overdue = tokens, role, OverdueCalls()

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        handler = await continuation(handler_call_details)
        path = handler_call_details.method
        if handler is None or path.startswith(_HEALTH_PREFIX):
            return handler
        metadata = dict(handler_call_details.invocation_metadata)
        caller = self._tokens.name_of_bearer(metadata.get(TOKEN_KEY, ""))
        call = _GuardedCall(self._role, path.rpartition(".")[2], caller, metadata, self._overdue)
        if caller is None:
            # A streaming handler starts before any request is read or parsed.
            return grpc.stream_stream_rpc_method_handler(partial(call.run, call.refuse))
        if path.startswith(_WATCH_PREFIX):
            return handler
        kind = next(kind for kind in _CALL_KINDS if getattr(handler, kind))
        return getattr(grpc, f"{kind}_rpc_method_handler")(
            partial(call.run, getattr(handler, kind)),
            _parser(handler.request_deserializer),
            handler.response_serializer,
        )


@dataclass(frozen=True)
class _GuardedCall:
    role: str
    method: str
    caller: str | None
    metadata: Mapping[str, str]
    overdue: OverdueCalls

    async def run(self, behaviour: Callable[..., Any], request: Any, context: Any) -> Any:
        begin_request(self.metadata.get(REQUEST_ID_KEY))
        CALLER_NAME.set(self.caller or "")
        peer = context.peer()
        try:
            with recorded(self.role, self.method, self.caller), self._translating_errors(context):
                answer = await _answer(behaviour, request, context)
        except _CallerGoneError:
            return None
        except QassayError as error:
            if (lane := self.metadata.get(OVERDUE_KEY)) and error.code.endswith("_busy"):
                self.overdue.note_refusal(lane, peer)
            await _abort(context, error)
            return None
        if trailers := self.overdue.trailers(peer):
            context.set_trailing_metadata(trailers)
        return answer

    async def refuse(self, request: Any, context: Any) -> None:
        match self.metadata.get(TOKEN_KEY, "").lower().split(maxsplit=1):
            case [] | ["bearer"]:
                fault = "The call has no token"
            case ["bearer", _]:
                fault = "The token is wrong"
            case _:
                fault = "The token lacks the word `Bearer` before it"
        raise QassayError(
            "unauthenticated",
            f"{fault}. Use the one that the server was started with, or that its operator gave "
            f"you. Over gRPC it goes in the header `{TOKEN_KEY}: Bearer TOKEN`.",
        )

    @contextmanager
    def _translating_errors(self, context: Any) -> Iterator[None]:
        try:
            yield
        except Exception as failure:
            if context.done() or isinstance(failure, grpc.aio.InternalError):
                raise _CallerGoneError("cancelled", "A write found the caller gone.") from None
            if no_room := temporary_folder_error(failure):
                _logger.error("temporary folder unusable", extra={"fault": no_room.message})
                raise no_room from None
            if isinstance(failure, QassayError):
                raise
            _logger.exception("call failed", extra={"method": self.method})
            raise QassayError(
                internal_code(self.method),
                f"The server failed through a fault of its own. {SEE_THE_LOG}",
            ) from None


class _CallerGoneError(QassayError):
    """The caller has gone, so no status can be sent."""


async def _abort(context: Any, error: QassayError) -> None:
    """Fails a call, and drops the tracebacks.

    They form reference cycles that hold the request, so a flood of refusals would fill memory and
    keep the garbage collector running.
    """
    error.__traceback__ = error.__context__ = None
    try:
        await context.abort_with_status(status_from_error(error))
    except grpc.aio.AbortError as abort:
        abort.__traceback__ = None


def _parser(deserialize: Callable[[bytes], Any]) -> Callable[[bytes], Any]:
    """Makes a parser return its error, since gRPC would send a raised one's text."""

    def parse(data: bytes) -> Any:
        try:
            return deserialize(data)
        except Exception:
            return QassayError("invalid_request", "The request is not this method's message.")

    return parse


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
