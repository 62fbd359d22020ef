"""Converts between plain JSON data and `Value` messages, which keep integers whole.

A workflow's data, marked by `in_workflow`, may be nested deeper and hold integers of any size.
"""

import math
import numbers
from collections.abc import Mapping
from typing import Any

from qassay.v1.runner_pb2 import Value
from qassay_engine.errors import QassayError
from qassay_wire.chunks import chunked_array, chunked_object, is_large

_MAX_DEPTH = 20
# An object takes three levels of a message, which may have a hundred.
_MAX_WORKFLOW_DEPTH = 30
_PLAIN_TYPES = {type(None), bool, int, float, str, list, dict}


def value_to_proto(value: Any, key: str, in_workflow: bool = False) -> Value:
    """Converts JSON data, tuples and NumPy's numbers and arrays. Errors call the value `key`.

    Examples:
        >>> value_from_proto(value_to_proto([2**70], "answer", in_workflow=True), in_workflow=True)
        [1180591620717411303424]
    """
    message = Value()
    fill_value(message, value, key, in_workflow)
    return message


def fill_value(
    message: Value, value: Any, key: str, in_workflow: bool = False, depth: int = 0
) -> None:
    """Converts into an empty message, which is much quicker than making one and copying it."""
    if type(value) not in _PLAIN_TYPES:
        if in_workflow and not isinstance(value, list | tuple | Mapping):
            in_workflow, depth = False, 0  # NumPy's values have the usual limits everywhere.
        value = _plain(value, key)
    if value is None:
        message.SetInParent()
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise invalid(key, f"holds {value}. Send only finite numbers")
        message.number = value
    elif isinstance(value, bool):
        message.boolean = value
    elif isinstance(value, int):
        if -(2**63) <= value < 2**63:
            message.integer = value
        elif in_workflow:
            message.big_integer = str(value)
        else:
            raise invalid(key, "holds an integer beyond 64 bits. Use a smaller one, or else text")
    elif isinstance(value, str):
        message.text = checked_text(value, key)
    elif depth >= (max_depth := _MAX_WORKFLOW_DEPTH if in_workflow else _MAX_DEPTH):
        raise invalid(key, f"is nested over {max_depth} levels deep. Flatten it")
    elif isinstance(value, list | tuple):
        message.list.SetInParent()
        add = message.list.values.add
        for item in value:
            fill_value(add(), item, key, in_workflow, depth + 1)
    else:
        message.map.SetInParent()
        members = message.map.members
        for name, item in value.items():
            member = members.add()
            member.key = checked_key(name, key)
            fill_value(member.value, item, key, in_workflow, depth + 1)


def _plain(value: Any, key: str) -> Any:
    """Returns a value of another type as Python's own number, or as the collection that it is."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, bool | str | list | tuple | Mapping):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    raise invalid(key, f"holds a {type(value).__name__}. Send only what JSON can express")


def value_from_proto(value: Value, lazily: bool = False, in_workflow: bool = False) -> Any:
    """Returns the plain JSON data. With `lazily`, a list or map is `Chunked`."""
    match value.WhichOneof("kind"):
        case None:
            return None
        case "list":
            items = (
                value_from_proto(v, lazily and is_large(v), in_workflow) for v in value.list.values
            )
            return chunked_array(items) if lazily else list(items)
        case "map":
            pairs = (
                (
                    member.key,
                    value_from_proto(member.value, lazily and is_large(member), in_workflow),
                )
                for member in value.map.members
            )
            return chunked_object(pairs) if lazily else dict(pairs)
        case "number":
            return value.number if math.isfinite(value.number) else None
        case "big_integer" if in_workflow:
            try:
                return int(value.big_integer)
            except ValueError:
                raise invalid("big_integer", "must be a whole number in decimal") from None
        case kind:
            return getattr(value, kind)


def checked_text(text: Any, key: str) -> str:
    """Returns `text` if it is a string that a message can carry."""
    if not isinstance(text, str):
        raise invalid(key, "must be a string")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise invalid(key, f"has a lone surrogate at offset {error.start}. Remove it") from None
    return text


def checked_key(name: Any, key: str) -> str:
    """Returns `name` if it can name a member of the object `key`."""
    if not isinstance(name, str):
        raise invalid(key, f"has the key {name!r:.40}. Use only strings as keys")
    return checked_text(name, key)


def invalid(key: str, fault: str) -> QassayError:
    """Returns the error for a bad value at `key`."""
    return QassayError("invalid_request", f"`{key:.120}` {fault}.")
