"""Reads the point that `around` names from a file, as a program or a spreadsheet saved it."""

import contextlib
import io
import json
import os
import re
import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

from qassay_engine.errors import QassayError
from qassay_engine.formulas import evaluate
from qassay_wire.limits import MAX_FILES_BYTES

# Quoted cells, and the words between separators. A name such as `w[0,1]` is one word.
_CELL = re.compile(r""""[^"]*"|'[^']*'|[^\W\d]\w*(?:\[[\d, ]*\])+|[^][\s,;:=]+""")
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+[^,]*")
_SPACED_OPERATOR = re.compile(r" *([*/^]) *| +([-+]) +")
# What Python prints around the numbers of an array or a tuple.
_WRAPPING = re.compile(r"^(?:array|tensor|np\.float\d+)?\(|\)+$")
_STARTS_AS_VALUE = re.compile(
    r"(?i)[\W_]*(\d|pi\b|π|array\(|tensor\(|np\.|n/?a\W*$|none\W*$|null\W*$)"
)
_SEPARATOR = re.compile(r"[,;\t](?![\d, ]*\])")
_COMMENT = re.compile(r"(^|\s)#(?!N/A|[A-Z/0]+[!?]).*")
_EMPTY_CELL = re.compile(r"(^|[,;]) *([,;]|$)")
_GAP = re.compile(r"\d *[,;] *[,;][,; ]*[-+.\d]")
_NOT_FINITE = re.compile(r"[-+]?(nan|inf(inity)?)", re.IGNORECASE)


class _Row(NamedTuple):
    number: int
    text: str
    names: list[str]
    values: list[float]


def read_numbers(text: str) -> list[float] | None:
    """Returns numbers that commas or spaces separate, or None if the text is anything else.

    Examples:
        >>> read_numbers("[0.5, -1e-1 2]"), read_numbers("pi/pi"), read_numbers("point.json")
        ([0.5, -0.1, 2.0], [1.0], None)
    """
    numbers = [_number(word) for word in re.findall(r"[^][\s,]+", text)]
    found = [number for number in numbers if number is not None]
    return found if found and len(found) == len(numbers) else None


def is_scripts_start(around: object) -> bool:
    """Returns whether `around` asks for the script's own start. A file of that name comes first."""
    return (
        isinstance(around, str)
        and around.strip().lower() == "script"
        and not Path(around).is_file()
    )


def read_point(path: str | os.PathLike[str]) -> Any:
    """Returns the values in a file, in order or by name.

    It is NumPy's `.npy`, a JSON array or object, a saved analysis with training, or a table.

    Raises:
        QassayError: `invalid_request`, with the cause.
    """
    try:
        with Path(path).open("rb") as stream:
            data = stream.read(MAX_FILES_BYTES + 1)
        if len(data) > MAX_FILES_BYTES:
            raise ValueError(f"it is over {MAX_FILES_BYTES >> 20} MiB. Keep only the point in it")
        if not data.strip():
            raise ValueError("it is empty. Put a value for each weight in it")
        readers = {".npy": _read_array, ".npz": _read_array, ".json": _read_json}
        return readers.get(Path(path).suffix.lower(), _read_table)(data)
    except OSError as error:
        cause = error.strerror
    except UnicodeError:
        cause = "it is not UTF-8 text. Save it as plain text in UTF-8, as .json or as .npy"
    except (RecursionError, MemoryError):
        cause = "it is too large or too deeply nested. Keep only the point in it"
    except ValueError as error:
        cause = str(error)
    raise QassayError("invalid_request", f"Cannot read the point in {path}: {cause}.")


def _read_array(data: bytes) -> Any:
    import numpy as np

    try:
        return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError) as error:
        fault = "it is an archive of arrays" if data.startswith(b"PK") else f"{error!s:.200}"
        raise ValueError(f"{fault}. Save one array of numbers, with numpy.save") from None


def _read_json(data: bytes) -> Any:
    try:
        point = json.loads(data)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON. {error}") from None
    match point:
        case {"results": {"training": {"best_point": best}}}:
            return best
        case {"type": "comparison"}:
            raise ValueError("it compares several ansätze. Save one with `analyze -a training`")
        case {"format_version": _} | {"type": "trainability_result"}:
            raise ValueError("that result has no training. Save one with `analyze -a training`")
        case None:
            raise ValueError("it holds only null. Give an array, or an object by name")
    return point


def _read_table(data: bytes) -> list[float] | dict[str, list[float]]:
    """Reads numbers row by row, below any title. Names may stand before them or above them."""
    text = data.decode("utf-8-sig").replace("\N{MINUS SIGN}", "-")
    lines = [_COMMENT.sub("", line) for line in text.splitlines()]
    lines = [_SPACED_OPERATOR.sub(r"\1\2", line) for line in lines]
    start = _first_row_of_values(lines)
    titles, rows = (
        _rows(lines[:start], 1),
        _rows(_with_decimal_points(lines[start:], start), start + 1),
    )
    header = titles[-1] if titles else None
    is_named = all(row.names for row in rows)
    if not any(row.names for row in rows):
        _refuse_row_numbers(rows)
    for row in rows:
        if not row.values or len(row.names) != is_named:
            raise ValueError(
                f"its rows must all be numbers, or all a name and numbers{_quoted(row)}. Start "
                "any other line with #"
            )
        is_short = len(row.values) < max(len(rows[0].values), len(rows[-1].values))
        if _GAP.search(row.text) or (
            is_short and row is not rows[-1] and _EMPTY_CELL.search(row.text)
        ):
            raise ValueError(f"a value is missing{_quoted(row)}. Fill it in")
    if is_named:
        return _by_name([row.names[0] for row in rows], [row.values for row in rows])
    if header and len(rows) == 1 and len(header.names) > 1 and _SEPARATOR.search(header.text):
        if len(header.names) != len(rows[0].values):
            raise ValueError(
                f"it has {len(header.names)} names{_quoted(rows[0])}. Give one for each"
            )
        return _by_name(header.names, [[value] for value in rows[0].values])
    values = [value for row in rows for value in row.values]
    if len(values) == 1 and header and re.search(r"\d", header.text):  # One value serves for all.
        raise ValueError(f"it is ambiguous. It could have a title or two values{_quoted(header)}")
    return values


def _first_row_of_values(lines: list[str]) -> int:
    """Returns the index of the first line below the titles, which may be such as `Run 2`."""
    rows = _rows(lines, 1)
    for row in rows:
        if _STARTS_AS_VALUE.match(row.text):
            return row.number - 1
        is_listed = bool(_SEPARATOR.search(row.text.rstrip(",;\t")))
        # Among rows such as `beta = 0.1`, a line like them is no title.
        is_like_last = (
            len(row.names) == 1 and rows[-1].names and not _SEPARATOR.search(rows[-1].text)
        )
        if row.values and (is_listed or is_like_last):
            return row.number - 1
    raise ValueError(f"it has no row of numbers{_quoted(rows[0]) if rows else ''}")


def _rows(lines: list[str], first_number: int) -> list[_Row]:
    rows = (_row(number, line) for number, line in enumerate(lines, first_number))
    return [row for row in rows if row.names or row.values]


def _with_decimal_points(lines: list[str], title_count: int) -> list[str]:
    """Rewrites decimal commas where semicolons or quotes show them to be that.

    Raises:
        ValueError: The commas could be decimal marks, and could as well be separators.
    """
    cells = [
        (number, line, cell.strip(","))
        for number, line in enumerate(lines, title_count + 1)
        for cell in re.split(r"""\b\[[\d, ]*\]|[\s;"'=:\[\]]+""", line)
        if re.match(r",?[-+]?\.?\d", cell)
    ]
    commas = [found for found in cells if "," in found[2]]
    if not commas or not all(
        _DECIMAL_COMMA.fullmatch(cell) and "." not in cell for *_, cell in commas
    ):
        return lines
    if all(
        (";" in line and "[" not in line[:1]) or f'"{cell}"' in line for _, line, cell in commas
    ):
        return [re.sub(r"(?<=\d),(?=\d+(?![\d,\]]))", ".", line) for line in lines]
    if re.search(r"(?<!\w)\[", "\n".join(lines)):
        return lines
    number, _, cell = commas[0]
    raise ValueError(
        f"it is ambiguous. On line {number}, {cell:.40} could be one number with a decimal comma, "
        f"or two numbers. Write {cell.replace(',', '.'):.40} for one, or "
        f"{cell.replace(',', ', '):.40} for two"
    )


def _row(number: int, line: str) -> _Row:
    row = _Row(number, line, [], [])
    for cell in filter(None, (cell.strip("\"' ") for cell in _CELL.findall(line))):
        if _NOT_FINITE.fullmatch(cell):
            raise ValueError(f"every value must be a finite number{_quoted(row)}")
        if re.fullmatch(r"\([\d.]+\)", cell):
            raise ValueError(f"{cell:.40} may be a negative number. Write it with or without a -")
        bare = _WRAPPING.sub("", cell)
        if (value := _number(cell)) is not None or (value := _number(bare)) is not None:
            row.values.append(value)
        elif bare:
            row.names.append(cell)
    return row


def _refuse_row_numbers(rows: list[_Row]) -> None:
    """A data frame is saved with its index, which must not pass for weights."""
    top = rows[0]
    is_count = len(top.values) > 1 and top.values == list(range(len(top.values)))
    if is_count and "." not in top.text and "." in rows[-1].text:
        raise ValueError(
            "it is ambiguous. Its first row could be values, or could number the columns. "
            "Remove the row, as pandas does with header=False, or write its values as 0.0"
        )
    first = [row.values[0] for row in rows if len(row.values) > 1]
    for numbers in (first, first[1:]):
        counts = any(numbers == list(range(start, start + len(numbers))) for start in (0, 1))
        is_whole = all(re.match(r"\W*\d*[^\d.]", row.text) for row in rows[-len(numbers) :])
        if len(numbers) > 1 and counts and is_whole:
            raise ValueError(
                "it is ambiguous. Its first column could be values, or could number the rows. "
                "Remove the column, as pandas does with index=False, or write its values as 0.0"
            )


def _by_name(names: list[str], values: list[list[float]]) -> dict[str, list[float]]:
    point = dict(zip(names, values, strict=True))
    if len(point) < len(names):
        twice = next(name for name, last in zip(names, [*point, ""], strict=False) if name != last)
        raise ValueError(f"it names {twice!r:.60} twice. Keep one")
    return point


def _number(word: str) -> float | None:
    word = unicodedata.normalize("NFKC", word)
    with contextlib.suppress(ValueError):
        return float(word)
    return evaluate(word, {})


def _quoted(row: _Row) -> str:
    return f", and line {row.number} is {row.text.strip()!r:.60}"
