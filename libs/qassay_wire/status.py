"""Carries a `QassayError` across gRPC, in both directions."""

from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2  # type: ignore[import-untyped]
from grpc import StatusCode
from grpc_status import rpc_status

from qassay_engine.errors import QassayError
from qassay_wire.limits import MAX_MESSAGE_BYTES

_DOMAIN = "qassay"
_DETAILS_KEY = "grpc-status-details-bin"
# A message travels twice in 8 KB of metadata: percent-encoded, and in base 64.
_MAX_TEXT_BYTES = 1500

# A key is an error code's last word. Any code that is not listed blames the request.
_STATUS_CODES = {
    "busy": StatusCode.RESOURCE_EXHAUSTED,
    "limit": StatusCode.RESOURCE_EXHAUSTED,
    "memory": StatusCode.RESOURCE_EXHAUSTED,
    "crashed": StatusCode.ABORTED,
    "internal": StatusCode.INTERNAL,
    # These keys are whole codes.
    "cancelled": StatusCode.CANCELLED,
    "deadline_exceeded": StatusCode.DEADLINE_EXCEEDED,
    "message_too_large": StatusCode.RESOURCE_EXHAUSTED,
    "server_unavailable": StatusCode.UNAVAILABLE,
    "unauthenticated": StatusCode.UNAUTHENTICATED,
    "worker_error": StatusCode.INTERNAL,
}

# What a status means when gRPC itself made it.
_TRANSPORT_ERRORS = {
    StatusCode.UNAVAILABLE: (
        "server_unavailable",
        "The server cannot be reached, or it stopped during the call. "
        "Check its address, and that `qassay serve` is running there. With TLS, the address "
        "starts with grpcs://, and QASSAY_CA_FILE names a private authority's certificate.",
    ),
    StatusCode.UNAUTHENTICATED: (
        "unauthenticated",
        "The server refused the token. Use the one that the server was started with.",
    ),
    StatusCode.DEADLINE_EXCEEDED: (
        "deadline_exceeded",
        "The server did not finish before the call's deadline. Allow more time, or ask for less.",
    ),
    StatusCode.RESOURCE_EXHAUSTED: (
        "message_too_large",
        f"A message is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB. "
        "Send a smaller circuit, or fewer files.",
    ),
    StatusCode.CANCELLED: ("cancelled", "The call was cancelled."),
    StatusCode.UNIMPLEMENTED: (
        "server_unavailable",
        "The server at this address does not offer that service. Check the address.",
    ),
}


def status_code(code: str) -> StatusCode:
    """Returns the canonical status that goes with an error code.

    Examples:
        >>> status_code("trainability_busy").name, status_code("no_circuit").name
        ('RESOURCE_EXHAUSTED', 'INVALID_ARGUMENT')
    """
    by_last_word = _STATUS_CODES.get(code.rpartition("_")[2], StatusCode.INVALID_ARGUMENT)
    return _STATUS_CODES.get(code, by_last_word)


def status_from_error(error: QassayError) -> grpc.Status:
    """Returns the rich status for `abort_with_status`. A long message loses its middle."""
    place = {"line": error.line, "column": error.column, "path": error.path and error.path[:200]}
    status = status_pb2.Status(
        code=status_code(error.code).value[0], message=_shorten(error.message)
    )
    status.details.add().Pack(
        error_details_pb2.ErrorInfo(
            domain=_DOMAIN,
            reason=error.code.upper(),
            metadata={key: str(value) for key, value in place.items() if value is not None},
        )
    )
    return rpc_status.to_status(status)


def error_from_rpc(failure: grpc.RpcError) -> QassayError:
    """Returns the error behind a failed call, blocking or asynchronous.

    A failure that no servicer chose gets one of the codes `server_unavailable`,
    `unauthenticated`, `deadline_exceeded`, `message_too_large`, `cancelled` and
    `server_internal`.
    """
    call: Any = failure
    for key, value in call.trailing_metadata() or ():
        if key == _DETAILS_KEY and (error := _error_from_details(value)):
            return error
    unknown = ("server_internal", f"The call failed with status {call.code().name}.")
    return QassayError(*_TRANSPORT_ERRORS.get(call.code(), unknown))


def is_from_servicer(failure: grpc.RpcError) -> bool:
    """Returns whether a servicer chose to fail the call, and it was not lost on the way."""
    call: Any = failure
    return any(key == _DETAILS_KEY for key, _ in call.trailing_metadata() or ())


def _error_from_details(details: bytes) -> QassayError | None:
    info = error_details_pb2.ErrorInfo()
    try:
        status = status_pb2.Status.FromString(details)
        if not any(detail.Unpack(info) and info.domain == _DOMAIN for detail in status.details):
            return None
        line, column = (
            int(info.metadata[key]) if key in info.metadata else None for key in ("line", "column")
        )
    except (DecodeError, ValueError):
        return None
    return QassayError(info.reason.lower(), status.message, line, column, info.metadata.get("path"))


def _shorten(message: str) -> str:
    text = message.encode(errors="replace")
    if len(text) > _MAX_TEXT_BYTES:
        # The advice is at the end.
        text = text[: _MAX_TEXT_BYTES - 400] + b" ... " + text[-395:]
    return text.decode(errors="ignore")
