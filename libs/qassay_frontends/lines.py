"""Finds the script's running line, and remembers the frames that built its circuits."""

import bisect
import sys
from collections.abc import Iterator
from types import CodeType, FrameType

# Keyed by id, because hashing code is slow. Each entry holds its code, so the id is never reused.
_tables: dict[int, tuple[CodeType, list[int], list[int | None]]] = {}
# A frame that is held keeps its variables and its caller after it has returned.
_last_frames: dict[int, FrameType] = {}


def current_line(path: str) -> int | None:
    """Returns the innermost line being run of the code compiled under this file name."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename != path:
        frame = frame.f_back
    return line_of(frame) if frame else None


def line_of(frame: FrameType) -> int | None:
    """Returns `f_lineno` from a table. Python's own scan makes a long script quadratic."""
    code = frame.f_code
    _last_frames[id(code)] = frame
    if id(code) not in _tables:
        spans = list(code.co_lines())
        _tables[id(code)] = code, [end for _, end, _ in spans], [line for _, _, line in spans]
    _, ends, lines = _tables[id(code)]
    return lines[bisect.bisect(ends, frame.f_lasti)]


def forget_frames() -> None:
    _last_frames.clear()


def building_frames() -> Iterator[FrameType]:
    """Yields the last call of each function that was asked for its line, and then its callers."""
    for last in list(_last_frames.values()):
        frame: FrameType | None = last
        while frame:
            yield frame
            frame = frame.f_back
