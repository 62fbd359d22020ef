"""Splits a target's text into a header and rows of cells, and reads cells as complex numbers."""

import cmath
import contextlib
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from qassay.files.tables import split_rows
from qassay.files.targets.notation import REAL, plain_notation, value_of

_WORD = re.compile(r"(?<![\w.])(?!i?e\^)[^\W\d]\w*")
# The words that stand among numbers and Pauli terms, and so do not make a line a title.
_VALUE_WORD = re.compile(r"(?i)[ij]|im|nan|inf|[ij]?(pi|π|sqrt|exp|cos|sin)[ij]?|([ixyz]_?\d*)+")
_PRINTED_TYPES = re.compile(
    r"\b(?:np\.)?(?:array|matrix|tensor|Statevector|Operator)\((?=\[)"
    r"""|(?<=\])(?:,\s*(?:dtype|shape|\w*dims|requires_grad)=(?:\([^()]*\)|[\w.'"]+))+"""
)
_COMMENT = re.compile(r"(^|\s)(#(?!N/A|[A-Z/0]+[!?])|%|//).*")
_STARTS_AS_ROW = re.compile(r"""[\s"(]*([-+]?\d*\.\d|([IXYZ]{2,}|([IXYZ]\d+)+)\b)""")
_ASSIGNMENT = re.compile(r"^\s*[^\W\d][\w.]*\s*=")
_COLUMNS = re.compile(r"\s*Columns? \d+( (through|and) \d+)?:?\s*")
_COMMON_FACTOR = re.compile(r"\s*(1\.0+e[-+]\d+)\s+\*\s*")
_IMAGINARY = rf"{REAL}\*?(?:[ijIJ]|im)\b"
_COMPLEX = re.compile(rf"\(?[-+]?{REAL}[-+]{_IMAGINARY}\)?")


class Grid(NamedTuple):
    """Rows of cells, as text or as numbers, with the columns' names if they have any.

    Attributes:
        is_array: Whether it stood in brackets, so that no row or column is of labels.
    """

    rows: Sequence[Sequence[Any]]
    header: Sequence[str] = ()
    is_array: bool = False


def number(cell: Any) -> complex | None:
    """Returns a cell's number, or None if it has none or that is not finite.

    Examples:
        >>> [number(cell) for cell in ("1+2j", "(1 - 2i)", "-i", "0,5", "1/sqrt(4)", "nan", "ZZ")]
        [(1+2j), (1-2j), -1j, (0.5+0j), (0.5+0j), None, None]
    """
    if isinstance(cell, str):
        plain = re.sub(r"\s", "", cell).replace(",", ".").replace("+-", "-")
        try:
            cell = complex(re.sub(r"\*?(?:(?<=[\d.])im|[iIJ])(?=\)?$)", "j", plain))
        except ValueError:
            # Letters alone, such as `ij`, are a name and not a product.
            is_name = plain.isalpha() and plain.lower() not in ("pi", "π")
            cell = None if is_name else value_of(plain_notation(plain))
    with contextlib.suppress(TypeError, OverflowError):
        return complex(cell) if cmath.isfinite(cell) else None
    return None


def split_titles(text: str) -> tuple[list[str], list[str]]:
    """Returns the lines above the first value, and those from there on without their comments."""
    titles: list[str] = []
    lines: list[str] = []
    for written in _PRINTED_TYPES.sub("", text).splitlines():
        line = _ASSIGNMENT.sub("", _COMMENT.sub("", written))
        is_blank = not line.strip(" \t,;\"'")
        if lines or _COLUMNS.fullmatch(line) or not (is_blank or _is_title(line)):
            lines += [] if is_blank else [line]
        elif not _ASSIGNMENT.match(written) and written.strip(" \t,;"):
            titles.append(written.lstrip("#% "))
    if not lines:
        raise ValueError("it has no row of numbers or Pauli terms")
    return titles, lines


def _is_title(line: str) -> bool:
    """Tells a title from a row. A faulty row must not pass for a title, and so be left out."""
    words = [word for word in _WORD.findall(line) if not _VALUE_WORD.fullmatch(word)]
    cells = [cell.strip('" ') for cell in re.split(r"[,;\t|]", line)]
    if not words or _STARTS_AS_ROW.match(line) or any(number(cell) is not None for cell in cells):
        return False
    has_number = re.search(r"(?<![\w.])\.?\d[\d.]*(?![^\W\dijeE])", line)
    is_numbered = re.fullmatch(r"\s*[^\W\d][\w ]* \d+[\s:,;]*", line) and not line.isupper()
    return bool(len(words) > 1 or not has_number or is_numbered)


def read_grid(titles: Sequence[str], lines: Sequence[str]) -> Grid:
    """Returns the cells of lines that `split_titles` gave."""
    text = "\n".join(lines)
    if "..." in text or "…" in text:
        raise ValueError("it was printed with numbers left out as '...'. Save it with numpy.save")
    if bracketed := re.search(r"(?<![\w)])\(\d*[.,]?\d+\)", text):
        raise ValueError(f"{bracketed[0]:.40} may be a negative number. Write it with or without -")
    if text.lstrip().startswith("["):
        return Grid(_bracketed_rows(text), is_array=True)
    if separator := _separator(lines):
        rows = list(split_rows(text, separator).values())
        headers = [split_rows(title, separator).get(1, []) for title in titles[-1:]]
    else:
        rows = _matlab_rows(lines)
        headers = [title.replace(",", " ").split() for title in titles[-1:]]
    used = [
        k for k in range(max(map(len, rows))) if any(row[k:][:1] not in ([], [""]) for row in rows)
    ]
    if len({len(row) for row in rows}) > 1:
        return Grid(rows)
    header = [name for names in headers for k, name in enumerate(names) if name or k in used]
    return Grid([[row[k] for k in used] for row in rows], header * (len(header) == len(used)))


def _separator(lines: Sequence[str]) -> str | None:
    """Returns the mark between cells, or None for spaces. A comma may be a decimal mark."""
    sample = [re.sub(r'"[^"]*"|\|[01]+[>⟩]', "x", line).strip(" ") for line in lines[:200]]
    for mark in "\t;|,:":
        if all(mark in line for line in sample):
            is_decimal = mark == "," and all(re.search(r"\d +[-+]?\d", line) for line in sample)
            return None if is_decimal else mark
    return None


def _bracketed_rows(text: str) -> list[list[str]]:
    """Reads NumPy's print, whose rows may wrap, or MATLAB's `[1 0; 0 1]`."""
    if text.count("[") != text.count("]") or re.search(r"\][\s,;)]*+[^\[\]]", text):
        raise ValueError(
            "its brackets do not hold one whole array, with nothing after it. Keep only the "
            "array, or compute it in a Python script and name that"
        )
    groups = re.findall(r"\[([^][]*)\]", text)
    if len(groups) == 1 and ";" in groups[0]:
        groups = re.split(r"[;\n]", groups[0])
    return _spaced_rows(group.replace(",", " ") for group in groups if group.strip())


def _matlab_rows(lines: Sequence[str]) -> list[list[str]]:
    """Reads rows that MATLAB may have shown with a common factor, or a few columns at a time."""
    factor = _COMMON_FACTOR.fullmatch(lines[0])
    blocks: list[list[str]] = [[]]
    for line in lines[1:] if factor else lines:
        if _COLUMNS.fullmatch(line):
            blocks.append([])
        else:
            blocks[-1].append(line)
    if len({len(block) for block in blocks if block}) != 1:
        raise ValueError("its blocks of columns differ in length. Copy the whole of it")
    rows = _spaced_rows(map(" ".join, zip(*filter(None, blocks), strict=True)))
    if not factor:
        return rows
    return [[str(float(factor[1]) * required_number(cell)) for cell in row] for row in rows]


def _spaced_rows(lines: Iterable[str]) -> list[list[str]]:
    """Splits at spaces, but not at those within a complex number.

    NumPy pads a real part, as in `0.  -0.5j`, which could also be two numbers. It then writes both
    parts of every number, and the widest without padding.
    """
    tight = [
        re.sub(rf"(?<=[\d.])\s*(?:\+\s*|(-)\s+)(?={_IMAGINARY})", lambda m: m[1] or "+", line)
        for line in (line.replace('"', " ") for line in lines)
    ]
    rows = [line.split() for line in tight]
    joined = [re.sub(rf"(?<=[\d.])\s+(?=-{_IMAGINARY})", "", line).split() for line in tight]
    is_padded = any(_COMPLEX.fullmatch(cell) for row in rows for cell in row)
    return joined if is_padded and all(_COMPLEX.fullmatch(c) for r in joined for c in r) else rows


def required_number(cell: Any) -> complex:
    if (value := number(cell)) is None:
        found = "an empty cell" if cell in ("", None) else f"{cell!r:.60}"
        raise ValueError(
            f"it has {found} where a finite number such as 0.5 or 1+2j should be. Mend that, and "
            "start any line that is not data with #"
        )
    return value


def columns_named(grid: Grid, pattern: str) -> list[int]:
    """Returns the columns in whose names a word matches."""
    word = re.compile(rf"(?<![a-z])({pattern})(?![a-z])", re.IGNORECASE)
    return [place for place, name in enumerate(grid.header) if word.search(name)]


def counts_rows(cells: Sequence[Any]) -> bool:
    """Returns whether cells are whole numbers in text, that count up from 0 or from 1."""
    return any(list(cells) == [str(k + start) for k in range(len(cells))] for start in (0, 1))
