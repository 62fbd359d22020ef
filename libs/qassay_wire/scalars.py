"""How the protocol writes an enum's values, and integers that may be large."""

import functools
from typing import Any

LARGEST_SAFE_INTEGER = 2**53 - 1


@functools.cache
def enum_names(descriptor: Any) -> dict[int, str]:
    """Returns an enum's names by number, without the unspecified value."""
    prefix = descriptor.values_by_number[0].name.removesuffix("UNSPECIFIED")
    return {v.number: v.name.removeprefix(prefix).lower() for v in descriptor.values if v.number}


def is_repeated(field: Any) -> bool:
    """Tells lists and maps from other fields. No attribute says so in every protobuf release."""
    return isinstance(field.default_value, list | dict)


def enum_name(enum: Any, value: int) -> Any:
    """Returns a value's name as the protocol and the engine write it, such as `uniform`."""
    return enum_names(enum.DESCRIPTOR)[value]


def enum_value(enum: Any, name: str | None) -> Any:
    """The inverse of `enum_name`. No name gives the unspecified value."""
    return enum.Value(enum.Name(0).removesuffix("UNSPECIFIED") + name.upper()) if name else 0


def safe_integer(value: int | None) -> int | None:
    """Returns a count, unless a JSON reader would round it."""
    return value if value is not None and value <= LARGEST_SAFE_INTEGER else None
