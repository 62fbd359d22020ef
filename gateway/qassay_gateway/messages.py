"""Parses WebSocket frames, checks the ids in them, and builds error replies."""

import asyncio
import contextvars
import json
import logging
import math
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from qassay_engine.errors import QassayError
from qassay_server.problems.cells import error_message
from qassay_wire.protocol import MessageT, from_json
from qassay_wire.request_ids import WELL_FORMED
from qassay_wire.values import invalid

logger = logging.getLogger(__name__)

Json = dict[str, Any]

MAX_WAITING_REQUESTS = 64

_SEARCH_ID = re.compile(r"[A-Za-z0-9._~-]{1,200}")

_Result = TypeVar("_Result")

_LARGE_FRAME_LENGTH = 16_384
# With one thread, large frames cannot crowd the event loop out of the interpreter.
_LARGE_FRAMES = ThreadPoolExecutor(1, "large-frames")


class JsonRequest(Json):
    """A frame's JSON object, whose `type` is a string."""

    is_large = False

    async def read(self, reader: Callable[[Json], _Result]) -> _Result:
        """Returns `reader(self)`. A large request is read on a thread, so that no socket waits."""
        if not self.is_large:
            return reader(self)
        run = contextvars.copy_context().run  # The log's request id is in the context.
        return await asyncio.get_running_loop().run_in_executor(_LARGE_FRAMES, run, reader, self)


class FrameError(Exception):
    """A frame is not a request. Its error reply has neither phase nor code."""

    @property
    def reply(self) -> Json:
        return {"type": "error", "message": str(self)}


def read_frame(frame: str | bytes) -> JsonRequest:
    """Parses a frame.

    Raises:
        FrameError: The frame is not a JSON object with a type.
    """
    if isinstance(frame, bytes):
        raise FrameError("Binary frames are not accepted. Send JSON in a text frame.")
    try:
        # NaN and Infinity are refused later, by their field, so that the error has the ids.
        message = json.loads(frame, parse_constant=lambda _: math.nan)
    except (ValueError, RecursionError):
        raise FrameError("Invalid JSON") from None
    if not isinstance(message, dict):
        raise FrameError("A message must be a JSON object with a `type`.")
    if not isinstance(kind := message.get("type"), str):
        shown = type(kind).__name__ if isinstance(kind, list | dict) else kind
        raise FrameError(f"Unknown message type: {shown!s:.200}")
    request = JsonRequest(message)
    request.is_large = len(frame) > _LARGE_FRAME_LENGTH
    return request


def phase_of(message: Json) -> str:
    """Returns a request type's first word, such as `trainability` or `discovery`."""
    return str(message["type"].partition("_")[0])


def read_script_request(message: Json, request_type: type[MessageT]) -> MessageT:
    """Returns the RPC request for a message that carries a script."""
    code = message.get("code")
    if not isinstance(code, str) or not code.strip():
        raise invalid("code", "must be a string that holds the script")
    return from_json(message, request_type)


def read_search_ids(message: Json, *keys: str) -> Json:
    """Returns `run_id`, `candidate_id` or both."""
    for key in keys:
        if not isinstance(message.get(key), str) or not _SEARCH_ID.fullmatch(message[key]):
            raise QassayError(
                "invalid_request", f"`{key}` must be 1 to 200 letters, digits or characters of ._~-"
            )
    return {key: message[key] for key in keys}


def read_cancel_ids(message: Json, *, by_search: bool) -> Json:
    """Returns the ids that a job must have to be cancelled."""
    if by_search and message.get("candidate_id") is None:
        return read_search_ids(message, "run_id")
    if by_search:
        return read_search_ids(message, "run_id", "candidate_id")
    if not isinstance(message.get("job_id"), str):
        raise invalid("job_id", "must be the job's id, a string")
    return {"job_id": message["job_id"]}


def read_request_id(message: Json) -> Json:
    """Returns the keys that the reply echoes: `request_id`, if one was sent."""
    request_id = message.get("request_id")
    if request_id is None:
        return {}
    if not isinstance(request_id, str) or not WELL_FORMED.fullmatch(request_id):
        raise QassayError(
            "invalid_request", "`request_id` must be 1 to 64 letters, digits or characters of ._:-"
        )
    return {"request_id": request_id}


def ids_of(message: Json) -> Json:
    """Returns whichever ids a client may be waiting on, valid or not."""
    return {
        key: value
        for key in ("request_id", "job_id", "run_id", "candidate_id")
        if isinstance(value := message.get(key), str)
        and (key != "request_id" or WELL_FORMED.fullmatch(value))
    }


def unknown_type_error(message: Json) -> Json:
    """Returns the error for a type that has no handler."""
    kind = message["type"]
    error = {"type": "error", "message": f"Unknown message type: {kind:.200}"}
    if kind.startswith("trainability_"):
        return error | {"phase": "trainability", "code": "unknown_message"} | ids_of(message)
    if kind.startswith("discovery_"):
        return error | {"phase": "discovery", "code": "invalid_request"} | ids_of(message)
    return error


def too_many_waiting(service: str) -> QassayError:
    return QassayError(
        f"{service}_busy",
        f"{MAX_WAITING_REQUESTS} requests are waiting on this connection. "
        "Read their answers before sending more.",
    )


def error_reply(failure: Exception, phase: str, ids: Json, code: object = None) -> Json:
    """Returns the error for a request. `code` is its script, if it has one."""
    script = code if isinstance(code, str) else ""
    return error_message(shown_error(failure, phase), phase, script) | ids


def shown_error(failure: Exception, phase: str) -> QassayError:
    """Returns the error to send for a failure. An internal one is logged and never shown."""
    if isinstance(failure, QassayError) and failure.code != "server_internal":
        return failure
    logger.error("request failed", exc_info=failure)
    return QassayError(
        f"{phase}_internal", "qassay failed on this request. The server's log has details."
    )
