"""Builds the replies to the editor's requests, in the order that the desktop app expects."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

from google.protobuf.message import Message

from qassay.v1 import runner_pb2 as pb
from qassay.v1.editor_pb2 import ScriptReport, Snapshot
from qassay_engine.errors import QassayError
from qassay_gateway import messages
from qassay_gateway.messages import Json
from qassay_wire.chunks import chunked_array
from qassay_wire.protocol import from_json, to_json


class RunnerCall(NamedTuple):
    """An RPC's name, its request's reader, and the replies to a request and its response."""

    method: str
    read: Callable[[Json], Message]
    replies: Callable[[Any, Any], list[Json]]


_NO_SNAPSHOT: Json = {"type": "snapshot", "data": None}
SUPERSEDED: Json = _NO_SNAPSHOT | {"superseded": True}
"""The answer to a parse that was not run, because a newer one had come."""

# In `execute`, these follow a null snapshot, which clears the drawing.
_CLEARING_CODES = {
    *("adapter_error", "execution_error", "missing_dependency", "no_circuit"),
    "unsupported_framework",
}
# The last reply to each type, which the app waits for even after an error.
_CLOSING: dict[str, Json] = {
    "debug_trace": {"type": "debug_trace_result", "data": None},
    "execute": {"type": "result", "data": None},
    "format": {"type": "format_result", "formatted": None},
    "lint": {"type": "lint_result", "diagnostics": []},
    "run_python": {"type": "python_result", "success": False},
    "transpile": {"type": "transpile_result", "data": None},
}
# These get an empty answer, since an error at start-up would show as a failed run.
_EMPTY: dict[str, Json] = {
    "format": _CLOSING["format"],
    "hardware_connected_providers": {"type": "hardware_connected_providers", "providers": []},
    "hardware_list_backends": {"type": "hardware_backends", "backends": []},
    "hardware_list_jobs": {"type": "hardware_jobs", "jobs": []},
    "lint": _CLOSING["lint"],
}
_LOG_INS = {"hardware_clear_credentials", "hardware_connect", "hardware_set_credentials"}
_HARDWARE_JOBS = {
    f"hardware_{verb}" for verb in ("cancel", "dismiss", "results", "status", "submit")
}
# The `phase` of each type's errors. Hardware requests have none.
_PHASES = {
    "debug_trace": "debug",
    "qec_campaign_cancel": "qec_campaign",
    "qec_campaign_start": "qec_campaign",
    "run_python": "python",
    **{
        kind: kind
        for kind in (
            *("agent_execute", "environment", "execute", "format", "lint", "parse", "transpile"),
            *("qec_decode_sample", "qec_estimate", "qec_explain", "qec_generate"),
            *("qec_materialize", "qec_snapshot"),
        )
    },
}
TYPES = {*_PHASES, *_EMPTY, *_LOG_INS, *_HARDWARE_JOBS}


def without_runner(message: Json) -> list[Json]:
    """Returns an empty answer or a refusal, for a type that the runner does not serve."""
    kind = message["type"]
    if kind in _EMPTY:
        return [_EMPTY[kind]]
    if kind in _LOG_INS:
        provider = message.get("provider")
        provider = provider if isinstance(provider, str) else ""
        return [{"type": "hardware_connected", "provider": provider, "success": False}]
    refusal = QassayError(
        "unsupported_request",
        f"qassay does not serve `{kind}`. To have the app's own kernel answer it, start qassay "
        "with --stock-kernel.",
    )
    return failed(message, refusal)


def failed(message: Json, failure: Exception) -> list[Json]:
    """Returns an error in the request's phase, and whatever else the app waits for."""
    kind = message["type"]
    if kind in _PHASES:
        error = messages.error_reply(failure, _PHASES[kind], messages.ids_of(message))
    else:
        error = {"type": "error", "message": messages.shown_error(failure, "hardware").message}
    if kind == "parse":
        return [_NO_SNAPSHOT, error]
    return [error, _CLOSING[kind]] if kind in _CLOSING else [error]


def _reader(request_type: type[Message]) -> Callable[[Json], Message]:
    def read(sent: Json) -> Message:
        request: Any = from_json(sent | {"source": None}, request_type)
        request.source.CopyFrom(from_json(sent, pb.Source))
        return cast(Message, request)

    return read


def _parsed(_: object, response: pb.ParseScriptResponse) -> list[Json]:
    drawn = _snapshot(response.snapshot) if response.HasField("snapshot") else _NO_SNAPSHOT
    # The phase keeps what is printed on each keystroke out of the terminal.
    prints = [reply | {"phase": "parse"} for reply in _prints(response.report)]
    return [*prints, drawn, *_error(response.report, "parse")]


def _executed(request: pb.ExecuteScriptRequest, response: pb.ExecuteScriptResponse) -> list[Json]:
    report, data = response.report, None
    drawn = [_NO_SNAPSHOT] if report.failure.code in _CLEARING_CODES else []
    if response.HasField("snapshot"):
        drawn = [_snapshot(response.snapshot)]
    if response.HasField("simulation"):
        data = to_json(response.simulation, lazily=True)
        if request.HasField("seed"):
            data["seed_honored"] = True
    return [*_prints(report), *drawn, *_error(report, "execute"), {"type": "result", "data": data}]


def _ran(_: object, response: pb.RunScriptResponse) -> list[Json]:
    error = _error(response.report, "python")
    return [*_prints(response.report), *error, {"type": "python_result", "success": not error}]


def _prints(report: ScriptReport) -> list[Json]:
    streams = {"output": report.stdout, "stderr": report.stderr}
    return [{"type": kind, "text": text} for kind, text in streams.items() if text]


def _error(report: ScriptReport, phase: str) -> list[Json]:
    if not report.HasField("failure"):
        return []
    known = {key: value for key, value in to_json(report.failure).items() if value is not None}
    return [{"type": "error", "phase": phase, **known}]


def _snapshot(snapshot: Snapshot) -> Json:
    gates = chunked_array(map(_gate, snapshot.gates))
    return {"type": "snapshot", "data": to_json(snapshot, lazily=True) | {"gates": gates}}


def _gate(gate: Message) -> Json:
    data = to_json(gate)
    if symbols := data.pop("symbols"):
        data["symbols"] = [symbol or None for symbol in symbols]
    return data


RUNNER_CALLS = {
    "environment": RunnerCall(
        "GetEnvironment",
        lambda _: pb.GetEnvironmentRequest(),
        lambda _, response: [{"type": "environment", **to_json(response)}],
    ),
    "execute": RunnerCall("ExecuteScript", _reader(pb.ExecuteScriptRequest), _executed),
    "parse": RunnerCall("ParseScript", _reader(pb.ParseScriptRequest), _parsed),
    "run_python": RunnerCall("RunScript", _reader(pb.RunScriptRequest), _ran),
}
