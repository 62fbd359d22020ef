"""Renumbers a cached evaluation's lines for another program that builds the same circuits."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from qassay.v1.evaluation_pb2 import Evaluation
from qassay.v1.runner_pb2 import Value

_MENTION = re.compile(r"\b[Ll]ines? \d{1,9}(?:(?:, and |, | and )\d{1,9})*\b")
_NUMBER = re.compile(r"\d+")


def named_lines(record: Evaluation) -> set[int]:
    """Returns the lines that a record's gradient map and sentences name."""
    texts = [*record.warnings, *(getattr(part, field) for part, field in _sentences(record))]
    mentions = " ".join(mention for text in texts for mention in _MENTION.findall(text))
    return {line.integer for _, line in _rows(record)} | set(map(int, _NUMBER.findall(mentions)))


def move_lines(record: Evaluation, old: Sequence[int], new: Sequence[int]) -> bool:
    """Renumbers a record's lines, and returns whether that could be done.

    Args:
        record: It is left alone if a line that it names was split, or joined to another.
        old, new: Each instruction's line in the record's text and in the other, or 0 if unknown.
    """
    if old == new:
        return True
    targets, sources = defaultdict[int, set[int]](set), defaultdict[int, set[int]](set)
    for before, after in set(zip(old, new, strict=True)):
        targets[before].add(after)
        sources[after].add(before)
    # A gate with no line is in no row of the map, so a line that becomes known may add one.
    if targets[0] - {0} or sources[0] - {0}:
        return False
    moved = {}
    for line in named_lines(record):
        if len(targets[line]) != 1 or len(sources[min(targets[line])]) != 1:
            return False
        moved[line] = min(targets[line])

    def renumbered(text: str) -> str:
        return _MENTION.sub(lambda m: _NUMBER.sub(lambda n: str(moved[int(n[0])]), m[0]), text)

    record.warnings[:] = map(renumbered, list(record.warnings))
    for part, field in _sentences(record):
        setattr(part, field, renumbered(getattr(part, field)))
    rows = list(_rows(record))
    for _, cell in rows:
        cell.integer = moved[cell.integer]
    if rows:
        rows[0][0].sort(key=lambda row: _member(row, "line").integer)
    return True


def _sentences(record: Evaluation) -> list[tuple[Any, str]]:
    """Returns each message that holds a sentence, with the name of that field."""
    parts = [*((check, "detail") for check in record.guardrails), (record.rejection, "message")]
    return [(part, field) for part, field in parts if getattr(part, field)]


def _rows(record: Evaluation) -> Iterator[tuple[Any, Value]]:
    """Yields the gradient map's list of rows with the line of each."""
    rows = _member(record.metrics.get("gradient_map", Value()), "lines").list.values
    for row in rows:
        if (line := _member(row, "line")).integer:
            yield rows, line


def _member(value: Value, key: str) -> Value:
    return next((member.value for member in value.map.members if member.key == key), Value())
