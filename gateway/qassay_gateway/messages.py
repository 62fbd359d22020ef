"""Reads frames and request fields, and words the errors."""

import json
import logging
import math
import re
from typing import Any

import grpc

from qassay._protocol import MessageT, error_message, from_json
from qassay._status import error_from_rpc
from qassay_engine.errors import QassayError

logger = logging.getLogger(__name__)

Json = dict[str, Any]

_MAX_ID_LENGTH = 128
_REQUEST_ID = re.compile(r"[A-Za-z0-9._:-]{1,64}")


class FrameError(Exception):
    """A frame that is no request. Its error has neither phase nor code."""


def read_frame(frame: str | bytes) -> Json:
    """Returns a request, whose `type` is a string.

    Raises:
        FrameError: The frame is not a JSON object with a type.
    """
    if isinstance(frame, bytes):
        raise FrameError("Binary frames are not accepted. Send JSON in a text frame.")
    try:
        # As NaN, these are refused by the field that holds them, with the request's ids.
        message = json.loads(frame, parse_constant=lambda _: math.nan)
    except (ValueError, RecursionError):
        raise FrameError("Invalid JSON") from None
    if not isinstance(message, dict):
        raise FrameError("A message must be a JSON object with a `type`.")
    if not isinstance(kind := message.get("type"), str):
        shown = type(kind).__name__ if isinstance(kind, list | dict) else kind
        raise FrameError(f"Unknown message type: {shown!s:.200}")
    return message


def read_request(message: Json, request_type: type[MessageT]) -> MessageT:
    """Returns the RPC request for a message that carries a script."""
    code = message.get("code")
    if not isinstance(code, str) or not code.strip():
        raise QassayError("invalid_request", "`code` must be a string that holds the script.")
    return from_json(message, request_type)


def read_job_id(message: Json) -> str:
    job_id = message.get("job_id")
    if not isinstance(job_id, str) or not 0 < len(job_id) <= _MAX_ID_LENGTH:
        raise QassayError(
            "invalid_request", f"`job_id` must be a string of 1 to {_MAX_ID_LENGTH} characters."
        )
    return job_id


def read_request_id(message: Json) -> Json:
    """Returns the keys that the reply echoes: `request_id`, if one was sent."""
    request_id = message.get("request_id")
    if request_id is None:
        return {}
    if not isinstance(request_id, str) or not _REQUEST_ID.fullmatch(request_id):
        raise QassayError(
            "invalid_request", "`request_id` must be 1 to 64 letters, digits or characters of ._:-"
        )
    return {"request_id": request_id}


def unknown_type_error(message: Json) -> Json:
    """Returns the error for a type that has no handler, with the ids that a client waits on."""
    kind = message["type"]
    error = {"type": "error", "message": f"Unknown message type: {kind:.200}"}
    if kind.startswith("trainability_"):
        error |= {"phase": "trainability", "code": "unknown_message"}
    elif kind.startswith("discovery_"):
        error |= {"phase": "discovery", "code": "invalid_request"}
    else:
        return error
    for key in ("request_id", "job_id", "run_id", "candidate_id"):
        value = message.get(key)
        if isinstance(value, str) and (key != "request_id" or _REQUEST_ID.fullmatch(value)):
            error[key] = value
    return error


def trainability_error(failure: Exception, ids: Json) -> Json:
    """Returns the error for any failure. One of our own is logged, and never shown."""
    if isinstance(failure, grpc.RpcError):
        failure = error_from_rpc(failure)
    if not isinstance(failure, QassayError) or failure.code == "server_internal":
        logger.error("request failed", exc_info=failure)
        failure = QassayError(
            "trainability_internal", "qassay failed on this request. The server's log has details."
        )
    return error_message(failure) | ids
