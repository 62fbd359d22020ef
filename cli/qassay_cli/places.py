"""Helps to name an error's place in a user's file, which in a notebook is a cell and a line."""

import contextlib
import re
from pathlib import Path

from qassay_engine.errors import QassayError
from qassay_frontends.notebooks import as_script

_OWN_PLACE = re.compile(r"(Cell \d+, line|Line) \d+: ")


def is_notebook_file(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def notebook_script(path: Path) -> str:
    """Returns the script that a notebook runs as, or "" if the file is no readable notebook."""
    if is_notebook_file(path):
        from qassay.files.source import read_raw_code

        with contextlib.suppress(QassayError):  # Its job reports that.
            return as_script(read_raw_code(path))
    return ""


def without_place(message: str) -> str:
    """Returns a message without the place that it starts with, if it does.

    Examples:
        >>> without_place("Line 3: NameError"), without_place("Cell 2, line 1: NameError")
        ('NameError', 'NameError')
    """
    return message[found.end() :] if (found := _OWN_PLACE.match(message)) else message
