"""Rewrites a script's line numbers as a notebook's cells, in results and errors."""

import asyncio
import contextlib
import re
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import Message

from qassay_engine.errors import QassayError
from qassay_frontends.notebooks import as_script, cell_of, is_notebook, place_name
from qassay_wire.scalars import is_repeated

# These are the two ways in which a worker names a line. A cell's own line follows a comma.
_LINE = re.compile(r"^Line (\d{1,9})\b|(?<=\bon )line (\d{1,9})\b")


async def add_cells(message: Message, script: str) -> None:
    """Fills each `cell` and `cell_line` beside a `line`, and names cells in the message's text."""
    if is_notebook(script):
        # A large result takes a second, and the gateway may share this event loop.
        await asyncio.to_thread(_fill, message, script)


@contextlib.contextmanager
def errors_by_cell(script: str) -> Iterator[None]:
    """Rewords a `QassayError` that names a line of a notebook."""
    try:
        yield
    except QassayError as error:
        if not is_notebook(script):
            raise
        message = _reworded(error.message, script)
        raise QassayError(error.code, message, error.line, error.column, error.path) from None


def _fill(message: Any, script: str) -> None:
    if "cell" in message.DESCRIPTOR.fields_by_name and (place := cell_of(script, message.line)):
        message.cell, message.cell_line = place
    for field, value in message.ListFields():
        if field.message_type and not field.message_type.GetOptions().map_entry:
            for inner in value if is_repeated(field) else [value]:
                _fill(inner, script)
        elif field.type == field.TYPE_STRING and is_repeated(field):
            value[:] = [_reworded(text, script) for text in value]
        elif field.type == field.TYPE_STRING:
            setattr(message, field.name, _reworded(value, script))


def _reworded(text: str, script: str) -> str:
    def place(found: re.Match[str]) -> str:
        name = place_name(script, int(found[1] or found[2]))
        return name.capitalize() if found[1] else name

    return _LINE.sub(place, text)


def error_message(
    error: QassayError, phase: str = "trainability", code: str = ""
) -> dict[str, Any]:
    """Returns the protocol's `error` message. If `code` is a notebook, it has the line's cell."""
    place = {"line": error.line, "column": error.column, "path": error.path}
    with contextlib.suppress(QassayError):  # A notebook that cannot be read has no cells.
        if error.line and (cell := cell_of(as_script(code), error.line)):
            place["cell"], place["cell_line"] = cell
    return {
        "type": "error",
        "phase": phase,
        "code": error.code,
        "message": error.message,
        **{key: value for key, value in place.items() if value is not None},
    }
