"""Turns a Jupyter notebook into a script, and finds the cell that each line came from.

Cells are numbered from 1 at the top, and text cells count too, as in the status bars of JupyterLab
and VS Code. The number in `In [7]` plays no part. Each line of a cell is one line of the script.
"""

import bisect
import functools
import json
import re
from typing import Any

from qassay_engine.errors import QassayError
from qassay_frontends.notebook_cells import cell_to_python
from qassay_wire.text import without_byte_order_mark

_HEADER = "# The code cells of a notebook.\n"
_MARKER = re.compile(r"# Cell (\d{1,9}), of (\d{1,9}) lines\.")
_JSON_START = re.compile(
    r'[\s\ufeff]*+\{\s*+"(?:cells|metadata|nbformat|nbformat_minor|worksheets)"\s*+:'
)


def as_script(code: str) -> str:
    """Returns a notebook's code cells as one script, and any other text as it is.

    Raises:
        QassayError: As `notebook_to_script` does, if the text starts as a notebook.
    """
    return notebook_to_script(code) if _JSON_START.match(code) else code


def notebook_to_script(text: str) -> str:
    """Returns the code cells of a notebook's JSON, in format 3 or 4, without their outputs.

    Raises:
        QassayError: `compile_error` if it is no notebook, or `unsupported_language`.
    """
    try:
        notebook = json.loads(without_byte_order_mark(text))
    except (ValueError, RecursionError) as error:
        raise _broken(f"it is not valid JSON ({error})") from None
    try:
        language, cells = _language(notebook), _code_cells(notebook)
    except (AttributeError, KeyError, TypeError):
        raise _broken("it has no list of cells as Jupyter writes them") from None
    if "python" not in language.lower():
        raise QassayError(
            "unsupported_language",
            f"The notebook is in {language[:40]!r}, and only Python notebooks can be read.",
        )
    parts = [_HEADER]
    # This is the one future that changes anything, and a script must ask for it first.
    if any(re.search(r"(?m)^from __future__ import[^#\n]*annotations", cell) for _, cell in cells):
        parts.append("from __future__ import annotations\n")
    for number, cell in cells:
        python = cell_to_python(cell) + "\n"
        length = python.count("\n")
        parts += [f"# Cell {number}, of {length} lines.\n", python]
    return "".join(parts)


def is_notebook(code: str) -> bool:
    """Returns whether a script was made from a notebook."""
    return code.startswith(_HEADER)


def cell_of(code: str, line: int) -> tuple[int, int] | None:
    """Returns the cell that a script's line came from, and its line there, both from 1.

    Examples:
        >>> cells = '[{"cell_type": "markdown"}, {"cell_type": "code", "source": "n = 4"}]'
        >>> script = as_script(f'{{"cells": {cells}}}')
        >>> cell_of(script, script.splitlines().index("n = 4") + 1)
        (2, 1)
    """
    markers = _markers(code) if is_notebook(code) else []
    if not (count := bisect.bisect_left(markers, (line, 0))):
        return None
    marker_line, cell = markers[count - 1]
    return cell, line - marker_line


def place_name(code: str, line: int) -> str:
    """Returns `line 12`, or for a script made from a notebook `cell 3, line 2`."""
    place = cell_of(code, line)
    return f"cell {place[0]}, line {place[1]}" if place else f"line {line}"


@functools.lru_cache(maxsize=4)
def _markers(script: str) -> list[tuple[int, int]]:
    """Returns each marker's line and cell. Text that looks like one inside a cell is skipped."""
    markers, cell_end = [], 0
    for line, text in enumerate(script.split("\n"), 1):
        if line > cell_end and (marker := _MARKER.fullmatch(text)):
            markers.append((line, int(marker[1])))
            cell_end = line + int(marker[2])
    return markers


def _language(notebook: Any) -> str:
    metadata = notebook.get("metadata") or {}
    return str(
        (metadata.get("kernelspec") or {}).get("language")
        or (metadata.get("language_info") or {}).get("name")
        or "python"
    )


def _code_cells(notebook: Any) -> list[tuple[int, str]]:
    """Returns the number and the text of each code cell that is not blank."""
    sheets = notebook.get("worksheets") or [notebook]
    cells = [cell for sheet in sheets for cell in sheet["cells"]]
    texts = [
        (number, "".join(cell.get("source") or cell.get("input") or ""))
        for number, cell in enumerate(cells, 1)
        if cell["cell_type"] == "code"
    ]
    return [(number, re.sub(r"\r\n?", "\n", text)) for number, text in texts if text.strip()]


def _broken(reason: str) -> QassayError:
    return QassayError(
        "compile_error", f"The notebook cannot be read: {reason}. Open it in Jupyter and save it."
    )
