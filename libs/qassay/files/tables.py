"""Reads a delimited text file as a header and rows of cells, and cells as numbers."""

import io
import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from qassay_engine.errors import QassayError
from qassay_wire.data_sets import invalid_data
from qassay_wire.limits import MAX_DATA_VALUES, MAX_FILES_BYTES
from qassay_wire.secret_files import holds_secrets

# A comma comes last, since files with any of the others may have commas in their numbers.
_SEPARATORS = "\t;|,"
_SAMPLED_LINES = 200
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"[-+]?\d+", re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}
_QUOTED = re.compile(r'(?<![^\t;|,\n\r]) *"(?:[^"]|"")*"')
_FLAGS = {"false": 0.0, "true": 1.0}
_TIME = r"\d{1,2}:\d\d[\d:.,+\- ]*[a-z]{0,4}"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = (
    r"\d{1,4}(?P<mark>[-/.])\d{1,2}(?P=mark)\d{1,4}|\d{4}[-/ ]?[qw]\d\d?|\d{4}[-/]\d\d"
    rf"|\d{{1,4}}[-./ ]*{_MONTH}[-./, \d]*"
)
_DATE = re.compile(rf"({_DAY})([t, ]+{_TIME})?|{_TIME}", re.IGNORECASE)
_SUMMARY = re.compile(
    r"((grand|column) |sub-?)?(totals?|sum|mean|average|avg|median|std)[.:]?", re.IGNORECASE
)
_SHOWN_ROUNDING, _LEAST_ADDED = 5e-3, 9
# A table of a function may well start at 0,1, but hardly at 0,1,2 if no other value is whole.
_LEAST_NUMBERED = 3
# NumPy writes its header as a comment, but "# of rooms" is a name.
_COMMENT_MARK = re.compile(r"^#\s*(?!of )(?=\S)")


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

    @property
    def is_dates(self) -> bool:
        """Whether it holds only dates or times of day."""
        return bool(self._filled) and all(map(_DATE.fullmatch, self._filled))

    @property
    def is_flags(self) -> bool:
        """Whether it holds only TRUE and FALSE, in any case."""
        return bool(self._filled) and self._filled <= _FLAGS.keys()

    @property
    def _filled(self) -> set[str]:
        return set(map(str.lower, self.cells)) - _MISSING


@dataclass(frozen=True)
class Table:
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

        A column of TRUE and FALSE gives 1 and 0.

        Raises:
            QassayError: `invalid_data` if a cell is no number, or could be either of two.
        """
        is_flags = column.is_flags
        for line, cell in zip(self.lines, column.cells, strict=True):
            if cell.lower() in _MISSING:
                raise _missing(column, line)
            if not is_flags and not _is_number(cell):
                raise invalid_data(
                    f"The column {column.name!r:.60} has {cell!r:.40}, which is not a plain "
                    "number. Write numbers without units or thousands separators, and drop any "
                    "row or column that is not data.",
                    line,
                )
        if is_flags:
            return [_FLAGS[cell.lower()] for cell in column.cells]
        self._check_decimal_mark(column)
        return list(map(_value, column.cells))

    @cached_property
    def _file_marks(self) -> set[str]:
        return set().union(*(_decimal_marks(column) for column in self.columns))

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
        if not marks or _decimal_marks(column):
            return
        # The other columns settle the matter if they agree. If they show nothing, a point is a
        # decimal one, except among semicolons or where only some numbers are padded with zeros.
        is_padded = any("." in cell and cell.endswith("0") for cell in column.cells)
        is_uneven = is_padded and any("." not in cell and cell != "0" for cell in column.cells)
        is_usual = self.separator == "," or (self.separator != ";" and not is_uneven)
        if (self._file_marks or ({"."} if is_usual else set())) != set(marks):
            cell = next(cell for cell in column.cells if marks[0] in cell)
            raise invalid_data(
                f"In the column {column.name!r:.60}, {cell!r} could be a decimal or have a "
                "thousands separator. Save the file with commas between cells, decimal points "
                "and no thousands separators.",
                self.lines[column.cells.index(cell)],
            )


def read_table(path: str | os.PathLike[str], known_name: str | None = None) -> Table:
    """Returns a file's table, without blank rows and columns, a title or a row of totals.

    Args:
        known_name: That of one column, which tells the header from the rows around it.

    Raises:
        QassayError: `invalid_data` if the file cannot be read, is too large or is no such table.
    """
    text = read_text(Path(path))
    separator = _separator(text)
    rows = split_rows(text, separator)
    if not rows:
        raise invalid_data("The data file is empty. Give it a header and a row for each example.")
    [(width, _)] = Counter(sum(map(bool, cells)) for cells in rows.values()).most_common(1)
    start = _line_naming(known_name, rows, width) or _header_line(rows, width)
    if known_name and known_name not in rows[start]:
        start = next((k for k in range(start, 0, -1) if known_name in rows.get(k, ())), start)
    header = rows[start]
    if header[0] != known_name:
        header[0] = _COMMENT_MARK.sub("", header[0])
    body = {line: cells for line, cells in rows.items() if line > start}
    if not body:
        raise invalid_data("The data file has a header and no rows. Give at least one.")
    is_label = [_is_named(name, known_name) for name in header]
    for line in {min(body), max(body)}:
        if _is_summary(line, body, is_label):
            del body[line]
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


def read_text(path: Path) -> str:
    """Returns a file's text in any encoding that spreadsheets use, or raises `invalid_data`."""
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
    # Valid UTF-8 is that, though a few signs among many digits would score better as cp1252.
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    decoded = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if decoded is None or "\0" in str(decoded):
        raise invalid_data(f"The data file {path.name} is not text. Save it as CSV in UTF-8.")
    return unicodedata.normalize("NFC", str(decoded))


def _separator(text: str) -> str:
    """Returns the mark that sets the most numbers apart, of those that most lines have unquoted."""
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    sample = _QUOTED.sub(
        lambda quoted: "0" if _is_number(quoted[0].strip('" ')) else "text",
        "\n".join(lines[:_SAMPLED_LINES]),
    ).splitlines()

    def number_count(mark: str) -> int:
        return sum(_is_number(cell.strip()) for line in sample for cell in line.split(mark))

    marks = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in sample) > len(sample)]
    return max(marks, key=number_count, default=",")


def split_rows(text: str, separator: str) -> dict[int, list[str]]:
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


def _is_named(cell: str, name: str | None) -> bool:
    spellings = cell.casefold(), _COMMENT_MARK.sub("", cell).casefold()
    return name is not None and name.casefold() in spellings


def _line_naming(name: str | None, rows: dict[int, list[str]], width: int) -> int | None:
    """Returns the first full line if it has the name, even though its other names be numbers."""
    if not name or _is_number(name):
        return None
    for line, cells in rows.items():
        if sum(map(bool, cells)) + (not cells[0]) < width:
            continue
        for place, cell in enumerate(cells):
            # A name that recurs in its column is a value, in a file without a header.
            if _is_named(cell, name):
                return line if sum(row[place] == cell for row in rows.values()) == 1 else None
        if any(map(_is_number, cells)) and not cells[0].startswith("#"):
            break
    return None


def _header_line(rows: dict[int, list[str]], width: int) -> int:
    """Returns the fullest line of names above the first line that has a number."""
    lines = list(rows)
    filled = [[cell for cell in rows[line] if cell] for line in lines]
    header, most = None, 0
    for place, cells in enumerate(filled):
        numbers = [cell for cell in cells if _is_number(cell)]
        counts = len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))
        is_numbered = counts and _is_unlike_data(lines[place], rows)
        if numbers and header and not (is_numbered and header != lines[place - 1]):
            return header
        if not numbers and len(cells) >= max(min(width, 2), width - 1):
            count = min(sum(cell.lower() not in _MISSING for cell in cells), width)
            is_remark = header and cells[0].startswith("#") and rows[header][0][:1] != "#"
            if count >= most and not is_remark:
                header, most = lines[place], 0 if cells[0].startswith("#") else count
        if is_numbered:  # pandas names its columns so by default.
            return lines[place]
        if counts and len(cells) >= width:
            raise invalid_data(
                "This row could be data, or could number the columns. If it is data, put a line "
                "of column names above it. If not, write names in its place.",
                lines[place],
            )
        if numbers and len(cells) >= width:
            raise invalid_data(
                "This row has numbers, and no header names each of its cells. Put a line of "
                "column names above it.",
                lines[place],
            )
    return next(line for line, cells in zip(lines, filled, strict=True) if len(cells) >= width)


def _is_unlike_data(line: int, rows: dict[int, list[str]]) -> bool:
    """Returns whether a row such as `0,1,2` differs so from those below that it must name them."""
    fractional = 0
    for place, cell in enumerate(rows[line]):
        below = Column(cell, [row[place] for k, row in rows.items() if k > line and row[place]])
        if not below.cells:
            continue
        if _is_number(cell) != below.has_numbers and (
            cell.lower() not in _MISSING or (place == 0 and below.cells[0] == "0")
        ):
            return True
        if _is_number(cell) and not any(map(_WHOLE.fullmatch, below.cells)):
            # A program that writes 1 as 1.0 would not have written this cell as a value.
            if any(_is_number(other) and _value(other).is_integer() for other in below.cells):
                return True
            fractional += 1
    return fractional >= _LEAST_NUMBERED


def _is_summary(line: int, body: dict[int, list[str]], is_label: Sequence[bool]) -> bool:
    """Returns whether a row is named as a total or a mean, and is that of the other rows.

    Raises:
        QassayError: `invalid_data` if it only seems so, by its name or by its numbers.
    """
    cells, others = body[line], [row for k, row in body.items() if k != line]
    if len(others) < 2:
        return False
    names = [
        place
        for place, cell in enumerate(cells)
        if _SUMMARY.fullmatch(cell) and all(row[place] != cell for row in others)
    ]
    count = sums = means = 0
    for place, cell in enumerate(cells):
        if _is_number(cell):
            values = [_value(row[place]) for row in others if _is_number(row[place])] or [0]
            value, total, count = _value(cell), sum(values), count + 1
            is_large = abs(value) > max(map(abs, values))
            sums += is_large and math.isclose(value, total, rel_tol=_SHOWN_ROUNDING)
            means += math.isclose(value, total / len(values), rel_tol=_SHOWN_ROUNDING)
    if names and 2 * max(sums, means) > count:
        return True
    # A few small numbers may add up by chance, and "average" may name a class.
    adds_up = 2 * sums > count and len(others) > 2 and sums * len(others) >= _LEAST_ADDED
    if adds_up or any(not is_label[place] for place in names):
        raise invalid_data(
            "This row seems to sum up the others, as a total or a mean does. Drop it, or move it "
            "among the other rows if it is data.",
            line,
        )
    return False


def _decimal_marks(column: Column) -> set[str]:
    """Returns the marks of the column's numbers that cannot be read as thousands."""
    return {
        mark
        for mark in ".,"
        if any(
            mark in cell and _is_number(cell) and not _THOUSANDS.fullmatch(_plain(cell))
            for cell in column.cells
        )
    }


def _value(cell: str) -> float:
    return float(_plain(cell).replace(",", "."))


def _plain(cell: str) -> str:
    return cell.replace("\N{MINUS SIGN}", "-")


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(_plain(cell)) is not None


def _missing(column: Column, line: int) -> QassayError:
    return invalid_data(
        f"The column {column.name!r:.60} has no value. Fill it in, or drop the row.", line
    )
