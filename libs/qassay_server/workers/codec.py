"""Writes a worker's task as bytes, and reads it back.

A task is a named tuple. Its field `request` holds bytes or a protobuf message, and is sent after
a line of JSON that lists the other fields.
"""

import json
from typing import NamedTuple, TypeVar

_TaskType = TypeVar("_TaskType", bound=NamedTuple)


def encode_task(task: NamedTuple) -> bytes:
    fields = task._asdict()
    request = fields.pop("request")
    body = request if isinstance(request, bytes) else request.SerializeToString()
    return json.dumps(list(fields.values())).encode() + b"\n" + body


def decode_task(kind: type[_TaskType], data: bytes) -> _TaskType:
    header, _, body = data.partition(b"\n")
    body_type = kind.__annotations__["request"]
    request = body if body_type is bytes else body_type.FromString(body)
    fields = json.loads(header)
    fields.insert(kind._fields.index("request"), request)
    return kind._make(fields)
