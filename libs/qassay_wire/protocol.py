"""The mapping between messages and the JSON of the WebSocket protocol, read off descriptors.

| In a message | In JSON |
|---|---|
| A field | Its explicit `json_name`, or else its name |
| An unset `optional` field | null |
| An unset message, or an unset member of a oneof | Absent |
| A message that is the set member of a oneof | Its keys, in the parent |
| A list of `Objective` | An object, by their keys |
| The map `Objective.extra` | Its keys, in the parent |
| A map `NAME` beside a list `NAME_order` | An object in that order. Other maps are sorted |
| `Interval` | `[low, high]` |
| `Row` | An array of numbers |
| `Value` | The plain value |
| An enum | Its name in lower case without the prefix; null if unspecified |
| A number that is not finite | null |
| Bytes | Base 64 |
"""

import base64
import functools
import itertools
import math
import numbers
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from qassay.v1.runner_pb2 import Value
from qassay.v1.trainability_pb2 import JobResult
from qassay_engine.errors import QassayError
from qassay_wire.chunks import chunked_array, chunked_object, is_large, sorted_with_pauses
from qassay_wire.scalars import enum_names, is_repeated
from qassay_wire.values import (
    checked_key,
    checked_text,
    fill_value,
    invalid,
    value_from_proto,
    value_to_proto,
)

MessageT = TypeVar("MessageT", bound=Message)

_INTERVAL = "qassay.v1.Interval"
_ROW = "qassay.v1.Row"
_VALUE = "qassay.v1.Value"
_OBJECTIVE = "qassay.v1.Objective"
# A message cannot tell an empty list from a missing one, so these are checked on the way in.
_NON_EMPTY = {"qassay.v1.ScalingSettings.qubit_counts", "qassay.v1.ScalingSettings.layer_counts"}
_UNKNOWN_CHOICE_CODES = {"qassay.v1.Analysis": "unknown_analysis"}
_INTEGER_RANGES = {
    FieldDescriptor.CPPTYPE_INT32: (-(2**31), 2**31 - 1),
    FieldDescriptor.CPPTYPE_INT64: (-(2**63), 2**63 - 1),
    FieldDescriptor.CPPTYPE_UINT32: (0, 2**32 - 1),
    FieldDescriptor.CPPTYPE_UINT64: (0, 2**64 - 1),
}
_FLOATS = (FieldDescriptor.CPPTYPE_DOUBLE, FieldDescriptor.CPPTYPE_FLOAT)


class _Field(NamedTuple):
    name: str
    key: str
    write: Callable[..., Any] | None  # None if the value is JSON already.
    may_be_unset: bool
    null_if_unset: bool
    inlined: bool
    order: str | None  # The name of the list that orders a map.
    descriptor: Any


def to_json(message: Message, lazily: bool = False) -> dict[str, Any]:
    """Returns a message as the protocol's JSON.

    With `lazily`, its lists and maps are `Chunked`, and read the message only when they are read.

    Examples:
        >>> from qassay.v1.trainability_pb2 import LieSettings
        >>> to_json(LieSettings(time_budget_seconds=2))
        {'max_dimension': None, 'time_budget_s': 2.0}
    """
    data: dict[str, Any] = {}
    fields = _fields(message.DESCRIPTOR, lazily)
    for name, key, write, may_be_unset, null_if_unset, inlined, order, _ in fields:
        if may_be_unset and not message.HasField(name):
            if null_if_unset:
                data[key] = None
        elif inlined:
            data.update(to_json(getattr(message, name), lazily))
        elif not write:
            data[key] = getattr(message, name)
        elif order:
            data[key] = write(getattr(message, name), getattr(message, order))
        else:
            data[key] = write(getattr(message, name))
    return data


def from_json(data: Any, message_type: type[MessageT]) -> MessageT:
    """Reads a message from the protocol's JSON.

    Null means the default, and unknown keys are ignored. A number for an integer field is
    truncated and kept within the field's type; the services clamp further.

    Raises:
        QassayError: `invalid_request` for a wrong type or choice, or `unknown_analysis`.
    """
    message = message_type()
    _read_fields(message, data, "")
    return message


def json_keys(descriptor: Any) -> dict[str, Any]:
    """Returns a message's field descriptors by their keys, those of inlined messages included."""
    keys: dict[str, Any] = {}
    for field in _fields(descriptor):
        inner = field.descriptor.message_type
        keys |= json_keys(inner) if field.inlined else {field.key: field.descriptor}
    return keys


def unknown_keys(data: Any, descriptor: Any, prefix: str = "") -> Iterator[str]:
    """Yields the dotted path of each key, at any depth, that `from_json` would ignore.

    Examples:
        >>> from qassay.v1.trainability_pb2 import Settings
        >>> list(unknown_keys({"seed": 1, "lie": {"size": 4}, "x": 0}, Settings.DESCRIPTOR))
        ['lie.size', 'x']
    """
    if not isinstance(data, Mapping):
        return
    fields = json_keys(descriptor)
    for key, value in data.items():
        if key not in fields:
            yield f"{prefix}{key}"
        elif (inner := fields[key].message_type) and not _map_value(fields[key]):
            for item in value if isinstance(value, list) else [value]:
                yield from unknown_keys(item, inner, f"{prefix}{key}.")


def params_to_proto(
    params: Mapping[str, Any] | None, in_workflow: bool = False
) -> dict[str, Value]:
    """Returns a script's or a workflow's `params` in the form that a request takes.

    Raises:
        QassayError: `invalid_request` for a value that JSON or a `Value` cannot hold.
    """
    return {
        checked_key(name, "params"): value_to_proto(value, f"params.{name}", in_workflow)
        for name, value in (params or {}).items()
    }


def params_from_proto(params: Mapping[str, Value]) -> dict[str, Any]:
    """Returns a script's `params` as plain values, sorted by key since a map has no order."""
    return {name: value_from_proto(params[name]) for name in sorted(params)}


def result_message(job_id: str, result: JobResult, lazily: bool = False) -> dict[str, Any]:
    """Returns the `trainability_result` message that ends a job."""
    message = {"type": "trainability_result", "job_id": job_id, **to_json(result, lazily)}
    message.setdefault("results", {})
    return message


@functools.cache
def _fields(descriptor: Any, lazily: bool = False) -> tuple[_Field, ...]:
    fields = []
    for field in descriptor.fields:
        default_json_name = re.sub(r"_+(.?)", lambda match: match[1].upper(), field.name)
        oneof = field.containing_oneof
        # protoc gives each `optional` field a oneof of its own, named with an underscore.
        optional = oneof is not None and oneof.name.startswith("_")
        order = f"{field.name}_order"
        fields.append(
            _Field(
                name=field.name,
                key=field.name if field.json_name == default_json_name else field.json_name,
                write=_writer(field, lazily),
                may_be_unset=field.has_presence,
                null_if_unset=optional,
                inlined=oneof is not None and not optional and _writer(field, False) is to_json,
                order=order if _map_value(field) and order in descriptor.fields_by_name else None,
                descriptor=field,
            )
        )
    return tuple(fields)


def _map_value(field: Any) -> Any:
    """Returns the descriptor of a map's values, or None if the field is no map."""
    entry = field.message_type
    return entry.fields_by_name["value"] if entry and entry.GetOptions().map_entry else None


def _writer(field: Any, lazily: bool) -> Callable[..., Any] | None:
    if field.message_type and field.message_type.full_name == _OBJECTIVE:
        return _write_objectives
    item = _map_value(field) or field
    write = _item_writer(item, lazily)
    if not is_repeated(field):
        return write
    if lazily and item.message_type:
        write = functools.partial(_write_by_size, _item_writer(item, False), write)
    if _map_value(field):
        return functools.partial(_write_map, write, lazily)
    collect = chunked_array if lazily else list
    return (lambda items: collect(map(write, items))) if write else collect


def _write_by_size(at_once: Any, lazily: Any, message: Message) -> Any:
    return lazily(message) if is_large(message) else at_once(message)


def _write_map(write: Any, lazily: bool, items: Any, order: Iterable[Any] = ()) -> Any:
    pairs = (
        None if key is None else (str(key), write(items[key]) if write else items[key])
        for key in _keys_in_order(items, order, sorted_with_pauses if lazily else sorted)
    )
    return chunked_object(pairs) if lazily else dict(filter(None, pairs))


def _keys_in_order(items: Any, order: Iterable[Any], sort: Any) -> Iterator[Any]:
    listed = set()
    for key in order:
        if key in items and key not in listed:
            listed.add(key)
            yield key
    if len(listed) < len(items):
        yield from sort(itertools.filterfalse(listed.__contains__, items))


def _write_objectives(objectives: Any) -> dict[str, Any]:
    written = {}
    for data in map(to_json, objectives):
        key, extra = data.pop("key"), data.pop("extra")
        written[key] = extra | data
    return written


def _item_writer(field: Any, lazily: bool) -> Callable[[Any], Any] | None:
    if field.message_type:
        if field.message_type.full_name == _INTERVAL:
            return lambda interval: [_finite(interval.low), _finite(interval.high)]
        if field.message_type.full_name == _ROW:
            collect = chunked_array if lazily else list
            return lambda row: collect(map(_finite, row.values))
        write = value_from_proto if field.message_type.full_name == _VALUE else to_json
        return functools.partial(write, lazily=True) if lazily else write
    if field.enum_type:
        return enum_names(field.enum_type).get
    if field.type == FieldDescriptor.TYPE_BYTES:
        return lambda content: base64.b64encode(content).decode()
    return _finite if field.cpp_type in _FLOATS else None


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _read_fields(message: Any, data: Any, path: str) -> None:
    """Fills a message in place, since each level would otherwise copy all those below it."""
    if not isinstance(data, Mapping):
        raise invalid(path or "message", "must be an object")
    message.SetInParent()
    for field in _fields(message.DESCRIPTOR):
        oneof = field.descriptor.containing_oneof
        if oneof is not None and message.WhichOneof(oneof.name):
            continue
        if field.inlined:
            if any(inner.key in data for inner in _fields(field.descriptor.message_type)):
                _read_fields(getattr(message, field.name), data, path)
        elif data.get(field.key) is not None:
            key = f"{path}.{field.key}" if path else field.key
            _read_field(message, field.descriptor, data[field.key], key)


def _read_field(message: Any, field: Any, value: Any, key: str) -> None:
    target = getattr(message, field.name)
    if field.message_type and field.message_type.full_name == _OBJECTIVE:
        _read_objectives(target, field.message_type, value, key)
    elif item_field := _map_value(field):
        _read_map(target, item_field, value, key)
    elif is_repeated(field):
        _read_list(target, field, value, key)
    elif field.message_type:
        _reader(field.message_type)(target, value, key)
    else:
        setattr(message, field.name, _read_scalar(value, field, key))


def _read_map(items: Any, item_field: Any, value: Any, key: str) -> None:
    if not isinstance(value, Mapping):
        raise invalid(key, "must be an object")
    read = item_field.message_type and _reader(item_field.message_type)
    for name, item in value.items():
        checked_key(name, key)
        if read:
            read(items[name], item, f"{key}.{name}")
        else:
            items[name] = _read_scalar(item, item_field, f"{key}.{name}")


def _read_list(items: Any, field: Any, value: Any, key: str) -> None:
    if not isinstance(value, list | tuple):
        raise invalid(key, "must be an array")
    if not value and field.full_name in _NON_EMPTY:
        raise invalid(key, "is empty. List at least one size, or leave it out")
    read = field.message_type and _reader(field.message_type)
    for index, item in enumerate(value):
        if read:
            read(items.add(), item, f"{key}[{index}]")
        else:
            items.append(_read_scalar(item, field, f"{key}[{index}]"))


def _read_objectives(objectives: Any, descriptor: Any, value: Any, key: str) -> None:
    if not isinstance(value, Mapping) or not all(isinstance(v, Mapping) for v in value.values()):
        raise invalid(key, "must be an object of objects")
    for name, data in value.items():
        extra = {k: v for k, v in data.items() if k not in descriptor.fields_by_name}
        _read_fields(objectives.add(), {**data, "key": name, "extra": extra}, f"{key}.{name}")


def _read_scalar(value: Any, field: Any, key: str) -> Any:
    if field.enum_type:
        return _read_choice(value, field.enum_type, key)
    if field.cpp_type in _INTEGER_RANGES:
        return int(_read_number(value, key, *_INTEGER_RANGES[field.cpp_type]))
    if field.cpp_type in _FLOATS:
        return _read_float(value, key)
    if field.type == FieldDescriptor.TYPE_BOOL:
        if not isinstance(value, bool):
            raise invalid(key, "must be true or false")
        return value
    text = checked_text(value, key)
    if field.type != FieldDescriptor.TYPE_BYTES:
        return text
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise invalid(key, "must be base 64") from None


def _reader(descriptor: Any) -> Callable[[Any, Any, str], None]:
    special: dict[str, Callable[[Any, Any, str], None]]
    special = {_VALUE: fill_value, _ROW: _read_row, _INTERVAL: _read_interval}
    return special.get(descriptor.full_name, _read_fields)


def _read_row(row: Any, value: Any, key: str) -> None:
    _read_fields(row, {"values": value}, key)


def _read_interval(interval: Any, value: Any, key: str) -> None:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise invalid(key, "must be an array of two numbers")
    interval.low, interval.high = _read_float(value[0], key), _read_float(value[1], key)


def _read_choice(value: Any, enum: Any, key: str) -> int:
    choices = enum_names(enum)
    for number, name in choices.items():
        if value == name:
            return number
    listed = ", ".join(choices.values())
    if not isinstance(value, str):
        raise invalid(key, f"must be one of the strings {listed}")
    code = _UNKNOWN_CHOICE_CODES.get(enum.full_name, "invalid_request")
    raise QassayError(code, f"`{key}` is {value!r:.60}. Choose from {listed}.")


def _read_float(value: Any, key: str) -> float:
    if value is None:  # Inside an array, where null stands for a number that was not finite.
        return math.nan
    return float(_read_number(value, key, -sys.float_info.max, sys.float_info.max))


def _read_number(value: Any, key: str, low: float, high: float) -> Any:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value != value:
        raise invalid(key, "must be a number")
    number: Any = value
    return low if number <= low else high if number >= high else number
