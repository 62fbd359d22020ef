"""Writes large JSON messages a chunk at a time, so that an event loop can run in between."""

import heapq
import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from google.protobuf.message import Message

_Item = TypeVar("_Item")

_CHUNK_LENGTH = 64
_KEYS_SORTED_AT_ONCE = 4096
_HEAVY_BYTES = 2048


@dataclass(frozen=True)
class Chunked:
    """An array or an object that can be read once.

    Attributes:
        brackets: `[]` or `{}`.
        chunks: Lists or dicts that together hold its members. An empty one is only a pause.
    """

    brackets: str
    chunks: Iterator[Any]


def is_large(message: Message) -> bool:
    """Returns whether a member of a chunk is so large that it needs chunks of its own."""
    return message.ByteSize() > _HEAVY_BYTES


def chunked_array(items: Iterable[Any]) -> Chunked:
    return Chunked("[]", _batches(items))


def chunked_object(pairs: Iterable[tuple[str, Any] | None]) -> Chunked:
    """Takes the members, with None wherever finding the next one is taking long."""
    return Chunked("{}", (dict(filter(None, batch)) for batch in _batches(pairs)))


def sorted_with_pauses(keys: Iterable[Any]) -> Iterator[Any]:
    """Yields None between the steps of a long sort, and then the keys."""
    parts: list[list[Any]] = []
    for part in _batches(keys, _KEYS_SORTED_AT_ONCE):
        if parts:
            yield from [None] * 2 * _CHUNK_LENGTH  # One whole chunk then falls among them.
        parts.append(sorted(part))
    yield from heapq.merge(*parts)


def text_pieces(value: Any) -> Iterator[str]:
    """Yields the compact text of JSON data in which any value may be `Chunked`.

    An empty piece marks a pause in work that has given no text yet.

    Examples:
        >>> "".join(text_pieces({"a": [chunked_array(range(3))], "b": chunked_object([])}))
        '{"a":[[0,1,2]],"b":{}}'
    """
    if isinstance(value, dict | list):
        value = Chunked("{}" if isinstance(value, dict) else "[]", iter([value] if value else []))
    if not isinstance(value, Chunked):
        yield _ENCODER.encode(value)
        return
    yield value.brackets[0]
    comma = ""
    for chunk in value.chunks:
        if chunk:
            yield from _member_pieces(chunk, comma)
            comma = ","
        else:
            yield ""
    yield value.brackets[1]


def _member_pieces(members: Any, comma: str) -> Iterator[str]:
    try:
        yield comma + _ENCODER.encode(members)[1:-1]
    except _HasChunksError:
        is_object = isinstance(members, dict)
        for member in members:
            if lead := f"{comma}{_ENCODER.encode(member)}:" if is_object else comma:
                yield lead
            yield from text_pieces(members[member] if is_object else member)
            comma = ","


def _batches(items: Iterable[_Item], length: int = _CHUNK_LENGTH) -> Iterator[list[_Item]]:
    pending = iter(items)
    while batch := list(itertools.islice(pending, length)):
        yield batch


class _HasChunksError(Exception):
    """The value cannot be written in one step."""


def _refuse(value: object) -> None:
    if isinstance(value, Chunked):
        raise _HasChunksError
    raise TypeError(f"JSON cannot hold a {type(value).__name__}.")


_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=_refuse)
