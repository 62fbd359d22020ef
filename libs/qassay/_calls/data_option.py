"""Turns `data`, `label` and `loss`, as people give them, into a request's fields."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from qassay.files.tables import Column, read_table
from qassay.v1.common_pb2 import Row
from qassay.v1.data_pb2 import DataSet
from qassay.v1.loss_pb2 import LOSS_NAME_CROSS_ENTROPY, LOSS_NAME_MSE, LossName
from qassay_engine.errors import QassayError
from qassay_wire.data_sets import check_data_set, check_size, invalid_data
from qassay_wire.secrets import without_secrets
from qassay_wire.text import cut

_MAX_LISTED = 12
# These are a spreadsheet's errors, as #REF! is, and marks that people put in empty cells.
_NO_LABEL = re.compile(r"#[^\W\d][\w/]*[!?]|#N/?[AVD]|Err:\d+|#{2,}|[-\u2010-\u2015\u2212.?_]*")
_ID = re.compile(
    r"(?i:(.*[\W_])?(id|idx|index)|(row|sample|case|serial|s)?[\W_]*(no|nr|num|number)\.?"
    r"|row|#|unnamed: 0)|.*[a-z](Id|ID)"
)
_LOSSES = {"mse": LOSS_NAME_MSE, "cross-entropy": LOSS_NAME_CROSS_ENTROPY}


def data_set(data: Any, label: Any) -> DataSet:
    """Returns a checked data set.

    Args:
        data: A file's path, a data frame, a dict of columns, an array of rows, or `(X, y)`.
        label: The name of the labels' column, or for an array the labels themselves.

    Raises:
        QassayError: `invalid_data`, with the cause.

    Examples:
        >>> found = data_set({"size": [1, 2], "kind": ["b", "a"]}, "kind")
        >>> list(found.columns), list(found.labels), list(found.classes)
        (['size'], [1.0, 0.0], ['a', 'b'])
    """
    if isinstance(data, tuple) and len(data) == 2 and label is None:
        data, label = data
    message = (
        _from_file(data, label)
        if isinstance(data, str | os.PathLike)
        else _from_arrays(data, label)
    )
    if not message.columns:
        raise invalid_data(
            "The data has no column of numbers besides its labels. Add the features."
        )
    message.label = without_secrets(message.label)
    for names in (message.columns, message.unused_columns, message.classes):
        names[:] = map(without_secrets, list(names))
    check_data_set(message)
    return message


def loss_name(loss: Any) -> LossName.ValueType:
    """Returns a loss's number, or raises `invalid_request`."""
    if (name := str(loss).strip().lower().replace("_", "-")) not in _LOSSES:
        raise QassayError("invalid_request", f"`loss` is {loss!r:.60}. Give mse or cross-entropy.")
    return _LOSSES[name]


def _from_file(path: str | os.PathLike[str], label: Any) -> DataSet:
    table = read_table(path, None if label is None else str(label).strip())
    columns, message = list(table.columns), DataSet(name=_text(Path(path).name))
    check_size(len(table.lines), len(columns) - (label is not None))
    if label is not None:
        own = columns.pop(_place_of(label, [column.name for column in columns]))
        message.label = own.name
        labels = table.numbers(own) if own.has_numbers else table.texts(own)
        _set_labels(message, labels, table.lines)
    if columns and columns[0] is table.columns[0] and _counts_rows(*columns[0]):
        del columns[0]
    message.unused_columns.extend(column.name for column in columns if not _is_feature(column))
    columns = list(filter(_is_feature, columns))
    message.columns.extend(column.name for column in columns)
    message.rows.extend(Row(values=row) for row in zip(*map(table.numbers, columns), strict=True))
    return message


def _counts_rows(name: str, cells: Sequence[str]) -> bool:
    """Returns whether a column is named like an id, and holds consecutive numbers in any order."""
    if not _ID.fullmatch(name) or not all(cell.isdecimal() and len(cell) < 20 for cell in cells):
        return False
    numbers = sorted(map(int, cells))
    return len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _is_feature(column: Column) -> bool:
    # An index may be a measurement, and so may an Id with fractions, such as a drain current.
    is_id = column.name.lower().endswith("id") and _ID.fullmatch(column.name)
    is_distinct = len(set(column.cells)) == len(column.cells) > 1
    if is_id and is_distinct and not any("." in cell or "," in cell for cell in column.cells):
        return False
    return column.is_flags or not (column.is_words or column.is_dates)


def _from_arrays(data: Any, label: Any) -> DataSet:
    import pandas

    has_names = hasattr(data, "columns") or isinstance(data, Mapping)
    try:
        frame = pandas.DataFrame(data if has_names else _listed(data))
    except (TypeError, ValueError) as error:
        raise invalid_data(
            "`data` must be a file's path, a data frame, a dict of columns, an array of rows or "
            f"a pair (X, y), and this is none: {error}"
        ) from None
    # An array's label is a column's place, which counts from 0 as that of its data frame does.
    names_column = isinstance(label, str | Integral)
    is_numbered = not has_names and not names_column
    given = range(1, frame.shape[1] + 1) if is_numbered else getattr(data, "columns", frame.columns)
    names, message = list(map(_text, given)), DataSet()
    columns = [frame.iloc[:, place] for place in range(len(names))]
    check_size(len(frame), len(names) - 1)
    if names_column:
        place = _place_of(label, names)
        message.label, label = names.pop(place), columns.pop(place)
    elif isinstance(label, pandas.Series) and has_names:
        # Labels that were taken from the frame must not stay among its features.
        name = _text(label.name)
        if name in names and label.equals(columns[place := names.index(name)]):
            message.label = names.pop(place)
            del columns[place]
    if label is not None:
        labels = pandas.DataFrame(_listed(label))
        if labels.shape[1] != 1:
            raise invalid_data("Give one label for each row, as a number or text, and not one-hot.")
        if labels[0].isna().any():
            row = int(labels[0].isna().argmax()) + 1
            raise invalid_data(f"Row {row} of the data has no label. Give it one, or drop the row.")
        _set_labels(message, labels[0].tolist())
    if names and _counts_rows(names[0], list(map(str, columns[0]))):
        del names[0], columns[0]
    for name, column in zip(names, columns, strict=True):
        if column.dtype.kind not in "biuf":
            raise invalid_data(
                f"The column {name!r:.60} holds {column.dtype}, and features must be real "
                "numbers. Convert it or drop it. If it holds the labels, name it as `label`."
            )
    message.columns.extend(names)
    values = (column.astype(float).tolist() for column in columns)
    message.rows.extend(Row(values=row) for row in zip(*values, strict=True))
    return message


def _listed(array: Any) -> Any:
    """Returns any library's array as plain lists."""
    array = array.to_numpy() if hasattr(array, "to_numpy") else array
    return array.tolist() if hasattr(array, "tolist") else array


def _text(name: object) -> str:
    return str(name).encode(errors="replace").decode()


def _place_of(label: Any, names: Sequence[str]) -> int:
    """Returns the one column of that name, in whatever case if none has it exactly."""
    wanted = unicodedata.normalize("NFC", str(label).strip())
    found = [k for k, name in enumerate(names) if name == wanted]
    found = found or [k for k, name in enumerate(names) if name.casefold() == wanted.casefold()]
    if len(found) == 1:
        return found[0]
    listed = ", ".join(repr(cut(without_secrets(name), 40)) for name in names[:_MAX_LISTED])
    raise invalid_data(
        f"The data has {len(found) or 'no'} columns named {wanted!r:.60}, and the labels need "
        f"one. Its columns are {listed}{', …' if names[_MAX_LISTED:] else ''}."
    )


def _set_labels(message: DataSet, labels: Sequence[Any], lines: Sequence[int] = ()) -> None:
    """Sets the labels and any classes. An error names one of `lines`, if a file gave them."""
    if all(isinstance(label, int | float) for label in labels):
        message.labels.extend(map(float, labels))
        return
    texts = list(map(_text, labels))
    places = {name: place for place, name in enumerate(sorted(set(texts)))}
    signs = {"-", "--", "\N{MINUS SIGN}"} if places.keys() & {"+", "++"} else set()
    for row, text in enumerate(texts):
        if text not in signs and _NO_LABEL.fullmatch(text.strip()):
            raise invalid_data(
                f"{'This row' if lines else f'Row {row + 1} of the data'} has {text!r:.40} in "
                "place of a label. Give it one, or drop the row.",
                lines[row] if lines else None,
            )
    spellings: dict[str, str] = {}
    for name in places:
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        if (other := spellings.setdefault(plain, name)) != name and len(name) > 1:
            raise invalid_data(
                f"The labels {other!r:.40} and {name!r:.40} differ only in case or form. Spell "
                "each class in one way."
            )
    message.classes.extend(places)
    message.labels.extend(places[text] for text in texts)
