"""Plain JSON values as `Value` messages, which keep integers whole."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

from qassay.v1.runner_pb2 import Value, ValueList, ValueMap, ValueMember
from qassay_engine.errors import QassayError

_MAX_DEPTH = 20


def value_to_proto(value: Any, key: str, depth: int = 0) -> Value:
    """Converts JSON data, tuples and NumPy's numbers and arrays. Errors call the value `key`."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None:
        return Value()
    if isinstance(value, bool):
        return Value(boolean=value)
    if isinstance(value, numbers.Integral):
        if not -(2**63) <= int(value) < 2**63:
            raise invalid(key, "holds an integer beyond 64 bits. Use a smaller one, or else text")
        return Value(integer=int(value))
    if isinstance(value, numbers.Real):
        if not math.isfinite(value):
            raise invalid(key, f"holds {value}. Send only finite numbers")
        return Value(number=float(value))
    if isinstance(value, str):
        return Value(text=checked_text(value, key))
    if depth >= _MAX_DEPTH:
        raise invalid(key, f"is nested over {_MAX_DEPTH} levels deep. Flatten it")
    if isinstance(value, list | tuple):
        return Value(list=ValueList(values=[value_to_proto(v, key, depth + 1) for v in value]))
    if isinstance(value, Mapping):
        members = [
            ValueMember(key=checked_key(name, key), value=value_to_proto(item, key, depth + 1))
            for name, item in value.items()
        ]
        return Value(map=ValueMap(members=members))
    raise invalid(key, f"holds a {type(value).__name__}. Send only what JSON can express")


def value_from_proto(value: Value) -> Any:
    """Returns the plain JSON data."""
    match value.WhichOneof("kind"):
        case None:
            return None
        case "list":
            return [value_from_proto(item) for item in value.list.values]
        case "map":
            return {member.key: value_from_proto(member.value) for member in value.map.members}
        case "number":
            return value.number if math.isfinite(value.number) else None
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
