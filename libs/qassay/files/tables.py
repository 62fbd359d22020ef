"""Reads a delimited text file as a header and rows of cells, and cells as numbers."""

import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from qassay_engine.errors import QassayError
from qassay_wire.data_sets import invalid_data
from qassay_wire.limits import MAX_DATA_VALUES, MAX_FILES_BYTES
from qassay_wire.secret_files import holds_secrets

# A comma comes last, since files with any of the others may have commas in their numbers.
_SEPARATORS = "\t;|,"
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}


class Column(NamedTuple):
    """A column's name, and its cells without the space around them."""

    name: str
    cells: Sequence[str]

    @property
    def has_numbers(self) -> bool:
        return any(map(_is_number, self.cells))

    @property
    def is_words(self) -> bool:
        """Whether it has no digits at the start of any cell, so that it cannot be a feature."""
        return not any(_NUMBER.match(_plain(cell).lstrip("($€£¥")) for cell in self.cells)


class Table(NamedTuple):
    """A file's columns, the line of each row, and what separates its cells."""

    columns: list[Column]
    lines: Sequence[int]
    separator: str

    def texts(self, column: Column) -> Sequence[str]:
        """Returns a column's cells, or raises `invalid_data` at the first that is missing."""
        for line, cell in zip(self.lines, column.cells, strict=True):
            # `None` is as likely to name a class, so only an empty cell is missing among words.
            if not cell or (cell.lower() in _MISSING - {"none", "-"}):
                raise _missing(column, line)
        return column.cells

    def numbers(self, column: Column) -> list[float]:
        """Returns a column's numbers, which may have a decimal point or a decimal comma.

        Raises:
            QassayError: `invalid_data` if a cell is no number, or could be either of two.
        """
        for line, cell in zip(self.lines, column.cells, strict=True):
            if cell.lower() in _MISSING:
                raise _missing(column, line)
            if not _is_number(cell):
                raise invalid_data(
                    f"The column {column.name!r:.60} has {cell!r:.40}, which is not a plain "
                    "number. Write numbers without units or thousands separators, and drop any "
                    "row or column that is not data.",
                    line,
                )
        self._check_decimal_mark(column)
        return [float(_plain(cell).replace(",", ".")) for cell in column.cells]

    def _check_decimal_mark(self, column: Column) -> None:
        """Refuses a mark that may separate thousands, as that of 1,234 may."""
        marks = [mark for mark in ".," if any(mark in cell for cell in column.cells)]
        if len(marks) == 2:
            point, comma = (next(c for c in column.cells if mark in c) for mark in marks)
            raise invalid_data(
                f"The column {column.name!r:.60} has both {point!r:.40} and {comma!r:.40}. Write "
                "all its numbers with a decimal point, and without thousands separators.",
                self.lines[column.cells.index(comma)],
            )
        if not marks or (marks == ["."] and self.separator != ";"):
            return
        # One number anywhere in the file that cannot be read as thousands settles the matter.
        cells = (cell for other in (column, *self.columns) for cell in other.cells)
        marked = (cell for cell in cells if marks[0] in cell and _is_number(cell))
        if all(_THOUSANDS.fullmatch(_plain(cell)) for cell in marked):
            cell = next(cell for cell in column.cells if marks[0] in cell)
            raise invalid_data(
                f"In the column {column.name!r:.60}, {cell!r} could be a decimal or have a "
                "thousands separator. Save the file with commas between cells, decimal points "
                "and no thousands separators.",
                self.lines[column.cells.index(cell)],
            )


def read_table(path: str | os.PathLike[str], known_name: str | None = None) -> Table:
    """Returns a file's table, without blank rows and columns or any title above its header.

    Args:
        known_name: That of one column, which tells the header from a row of units below it.

    Raises:
        QassayError: `invalid_data` if the file cannot be read, is too large or is no such table.
    """
    text = _read_text(Path(path))
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    counts = {mark: sum(mark in line for line in lines) for mark in _SEPARATORS}
    separator = next((mark for mark in _SEPARATORS if 2 * counts[mark] > len(lines)), ",")
    rows = _split(text, separator)
    if not rows:
        raise invalid_data("The data file is empty. Give it a header and a row for each example.")
    [(width, _)] = Counter(sum(map(bool, cells)) for cells in rows.values()).most_common(1)
    start = _header_line(rows, width)
    if known_name and known_name not in rows[start]:
        start = next((k for k in range(start, 0, -1) if known_name in rows.get(k, ())), start)
    header = rows[start]
    body = {line: cells for line, cells in rows.items() if line > start}
    if not body:
        raise invalid_data("The data file has a header and no rows. Give at least one.")
    columns = [
        Column(name, cells)
        for name, cells in zip(header, zip(*body.values(), strict=True), strict=True)
        if name or any(cells)
    ]
    if not columns[0].name and all(cell.isdigit() for cell in columns[0].cells):
        del columns[0]  # pandas and R write their row numbers there.
    if nameless := next((column for column in columns if not column.name), None):
        line, cell = next(pair for pair in zip(body, nameless.cells, strict=True) if pair[1])
        raise invalid_data(
            f"The cell {cell!r:.40} has no column in the header of line {start}. Give each row "
            "as many cells as the header, and name every column.",
            line,
        )
    return Table(columns, list(body), separator)


def _read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    if holds_secrets(path.name):
        raise invalid_data(f"The name {path.name!r} says that the file holds secrets. Rename it.")
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_FILES_BYTES + 1)
    except OSError as error:
        raise invalid_data(f"The data file {path} cannot be read: {error.strerror}.") from None
    if len(content) > MAX_FILES_BYTES:
        raise invalid_data(f"The data file is over {MAX_FILES_BYTES >> 20} MiB. Give a sample.")
    decoded = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None or "\0" in str(decoded):
        raise invalid_data(f"The data file {path.name} is not text. Save it as CSV in UTF-8.")
    return unicodedata.normalize("NFC", str(decoded))


def _split(text: str, separator: str) -> dict[int, list[str]]:
    """Returns the cells of each row that has any, by line. All rows are padded to one length."""
    import pandas

    lines = text.splitlines()
    width = 1 + max((line.count(separator) for line in lines), default=0)
    if width * len(lines) > 8 * MAX_DATA_VALUES:
        raise invalid_data(
            f"The data file has {len(lines):,} lines of up to {width:,} cells, and the limit is "
            f"{MAX_DATA_VALUES:,} features in all. Give a sample of it."
        )
    try:
        frame = pandas.read_csv(
            io.StringIO(text, newline=None),
            sep=separator,
            names=range(width),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except ValueError as error:
        reason = str(error).rpartition("error: ")[2].strip()
        raise invalid_data(f"The data file is not valid CSV: {reason}.") from None
    rows = ([cell.strip() for cell in cells] for cells in frame.to_numpy().tolist())
    return {line: cells for line, cells in enumerate(rows, 1) if any(cells)}


def _header_line(rows: dict[int, list[str]], width: int) -> int:
    """Returns the last line of names above the first line that has a number."""
    lines = list(rows)
    filled = [[cell for cell in rows[line] if cell] for line in lines]
    for place, cells in enumerate(filled):
        numbers = [cell for cell in cells if _is_number(cell)]
        is_numbered = len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))
        above = filled[place - 1] if place else []
        has_header = len(above) >= max(min(width, 2), width - 1)
        if numbers and has_header and not any(map(_is_number, above)):
            return lines[place - 1]
        if is_numbered:  # pandas names its columns so by default.
            return lines[place]
        if numbers and len(cells) >= width:
            raise invalid_data(
                "This row has numbers, and no header names each of its cells. Put a line of "
                "column names above it.",
                lines[place],
            )
    return next(line for line, cells in zip(lines, filled, strict=True) if len(cells) >= width)


def _plain(cell: str) -> str:
    return cell.replace("\N{MINUS SIGN}", "-")


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(_plain(cell)) is not None


def _missing(column: Column, line: int) -> QassayError:
    return invalid_data(
        f"The column {column.name!r:.60} has no value. Fill it in, or drop the row.", line
    )
