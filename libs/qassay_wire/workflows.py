"""Converts qsolve's requests, results and events to and from gRPC messages."""

import functools
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from google.protobuf.message import Message
from pydantic import BaseModel

from qassay.v1.runner_pb2 import RunWorkflowRequest, Value, WorkflowEvent
from qassay_wire.protocol import MessageT, from_json, json_keys, params_to_proto, to_json
from qassay_wire.scalars import is_repeated
from qassay_wire.values import invalid, value_from_proto, value_to_proto

ModelT = TypeVar("ModelT", bound=BaseModel)

_Path = tuple[str | int, ...]

data_to_proto = functools.partial(value_to_proto, in_workflow=True)
data_from_proto = functools.partial(value_from_proto, in_workflow=True)


def model_to_proto(model: BaseModel, message_type: type[MessageT]) -> MessageT:
    """Returns a `RunOutput`, `Estimate` or `BenchmarkReport` as its message."""
    data = model.model_dump(mode="json")
    parts = _value_fields(data, message_type.DESCRIPTOR)
    values = {path: data_to_proto(_finite(holder.pop(key)), key) for holder, key, path in parts}
    message = from_json(data, message_type)
    for path, value in values.items():
        _field_at(message, path).CopyFrom(value)
    return message


def model_from_proto(message: Message, model_type: type[ModelT]) -> ModelT:
    data = to_json(message)
    for holder, key, path in _value_fields(data, message.DESCRIPTOR):
        holder[key] = data_from_proto(_field_at(message, path))
    return model_type.model_validate(data)


def run_request(
    input: Any, *, target: str, params: Mapping[str, Any] | None, seed: int = 0
) -> RunWorkflowRequest:
    """Returns a request that lacks only the workflow's files."""
    if isinstance(input, os.PathLike) or (isinstance(input, str) and input.endswith(".json")):
        raise invalid("input", "is the data, and not a file. Pass what `json.load` reads from it")
    if not -(2**63) <= int(seed) < 2**63:
        raise invalid("seed", "is beyond 64 bits. Choose a smaller one")
    values = params_to_proto(params, in_workflow=True)
    return RunWorkflowRequest(
        input=data_to_proto(input, "input"), target=target, params=values, seed=seed
    )


def event_to_proto(event: Mapping[str, Any]) -> WorkflowEvent:
    data = {key: value for key, value in event.items() if key not in ("type", "t")}
    return WorkflowEvent(
        type=event["type"], unix_seconds=event["t"], data=data_to_proto(_finite(data), "data")
    )


def event_from_proto(event: WorkflowEvent) -> dict[str, Any]:
    """Returns an event as the SDK gives it to `on_event`."""
    return {"type": event.type, "t": event.unix_seconds, **data_from_proto(event.data)}


def _finite(data: Any) -> Any:
    """Returns a result's data with null for NaN and infinity, which a request may not hold."""
    return json.loads(json.dumps(data), parse_constant=lambda _: None)


def _value_fields(
    data: dict[str, Any], descriptor: Any, path: _Path = ()
) -> Iterator[tuple[dict[str, Any], str, _Path]]:
    """Yields each object that holds a `Value` field, the key, and the way to it in the message."""
    for key, field in json_keys(descriptor).items():
        if data.get(key) is None or field.message_type is None:
            continue
        if field.message_type.GetOptions().map_entry:
            continue
        if field.message_type is Value.DESCRIPTOR:
            yield data, key, (*path, field.name)
        elif is_repeated(field):
            for index, item in enumerate(data[key]):
                yield from _value_fields(item, field.message_type, (*path, field.name, index))
        else:
            yield from _value_fields(data[key], field.message_type, (*path, field.name))


def _field_at(message: Any, path: _Path) -> Any:
    for step in path:
        message = message[step] if isinstance(step, int) else getattr(message, step)
    return message
