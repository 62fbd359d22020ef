"""Names a place in a user's file: by its line, or in a notebook by its cell."""

import contextlib
import re
from pathlib import Path

from qassay_engine.errors import QassayError
from qassay_frontends.notebooks import as_script, is_notebook, place_name

_OWN_PLACE = re.compile(r"(Cell \d+, line|Line) \d+: ")


def is_notebook_file(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def notebook_script(path: Path) -> str:
    """Returns the script that a notebook runs as, or none if the file is no readable notebook."""
    if is_notebook_file(path):
        from qassay.files.source import read_code

        with contextlib.suppress(QassayError):  # Its job reports that.
            return as_script(read_code(path))
    return ""


def place_in(path: Path | str, script: str, line: int) -> str:
    """Returns `path:12`, or with a notebook's script `path:cell 3, line 2`."""
    return f"{path}:{place_name(script, line) if is_notebook(script) else line}"


def without_place(message: str) -> str:
    """Returns a message without the place that it starts with, if it does.

    Examples:
        >>> without_place("Line 3: NameError"), without_place("Cell 2, line 1: NameError")
        ('NameError', 'NameError')
    """
    return message[found.end() :] if (found := _OWN_PLACE.match(message)) else message
