"""Writes exported rows as CSV or as a data frame, with every digit."""

import calendar
import csv
import io
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from qassay._display.quantities import ExportRow
from qassay_wire.text import cut, printable

if TYPE_CHECKING:
    from pandas import DataFrame

COLUMNS = {
    **dict.fromkeys(["ansatz", "analysis", "quantity", "name"], "object"),
    **dict.fromkeys(["qubits", "layers"], "Int64"),
    **dict.fromkeys(["value", "low", "high"], "float64"),
    **{"kind": "object", "interval": "object", "seed": "Int64", "note": "object"},
}
# Excel's cells hold 32,767 characters.
_MAX_CELL_LENGTH = 30_000
# A spreadsheet that is set for semicolons starts a cell after each.
_FORMULA_START = re.compile(r"""(^|;)(?=[\s"]*[-+=@\uff0b\uff0d\uff1d\uff20])""")
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in [*calendar.month_name[1:], "Sept"])
_DATE_OR_TIME = rf"(?=.*\d)[-\d\s.,/]*(?:{_MONTH})[-\d\s.,/]*|\s*\d[\d:]*\s+[ap]m?"
_LIKE_A_VALUE = re.compile(
    rf"(?i)'.*|#n/a|#[a-z/0]+[!?]|true|false|[\s$(.]*\d[-+\d\s.,:/%e)]*|{_DATE_OR_TIME}"
)


def to_frame(rows: Iterable[ExportRow]) -> "DataFrame":
    import pandas

    return pandas.DataFrame(map(_cells, rows), columns=list(COLUMNS), dtype=object).astype(COLUMNS)


def to_csv(rows: Iterable[ExportRow]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    for row in rows:
        writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in _cells(row))
    return text.getvalue()


def as_text(cell: str) -> str:
    """Puts an apostrophe before what a spreadsheet would run, or turn into a number or a date.

    Examples:
        >>> [as_text(cell) for cell in ("=1+1", "007", "Mar-1", "θ[0]", "a;@b")]
        ["'=1+1", "'007", "'Mar-1", 'θ[0]', "a;'@b"]
    """
    cell = cut(printable(cell), _MAX_CELL_LENGTH)
    is_converted = _LIKE_A_VALUE.fullmatch(cell)
    return _FORMULA_START.sub(r"\1'", f"'{cell}" if is_converted else cell)


def _cells(row: ExportRow) -> list[Any]:
    found = row.found
    place = row.ansatz, row.analysis, found.quantity, found.name, found.qubits, found.layers
    return [
        *place,
        found.value,
        *found.bounds,
        found.number_kind,
        found.interval,
        row.seed,
        found.note,
    ]
