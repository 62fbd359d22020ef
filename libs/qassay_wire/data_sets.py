"""Checks a data set's message, which comes from a caller or a script. It needs no NumPy."""

from qassay.v1.data_pb2 import DataSet
from qassay_engine.errors import QassayError
from qassay_wire.limits import MAX_CLASSES, MAX_DATA_ROWS, MAX_DATA_VALUES, MAX_NAME_BYTES

MAX_DATA_MAGNITUDE = 1e9


def check_size(row_count: int, column_count: int) -> None:
    """Raises `invalid_data` for a table that is empty or too large."""
    if not row_count:
        raise invalid_data("The data has no rows. Give at least one.")
    if row_count > MAX_DATA_ROWS or row_count * column_count > MAX_DATA_VALUES:
        raise invalid_data(
            f"The data has {row_count:,} rows of {column_count:,} features, and the limit is "
            f"{MAX_DATA_ROWS:,} rows and {MAX_DATA_VALUES:,} features in all. Give a sample of it."
        )


def check_data_set(data: DataSet) -> None:
    """Raises `invalid_data` unless the message is a whole table of numbers within the limits."""
    width = len(data.columns) or (len(data.rows[0].values) if data.rows else 0)
    check_size(len(data.rows), width)
    for number, row in enumerate(data.rows, 1):
        if len(row.values) != width:
            raise invalid_data(
                f"Row {number} of the data has {len(row.values)} features, and each needs {width}."
            )
        if not all(abs(value) <= MAX_DATA_MAGNITUDE for value in row.values):
            raise invalid_data(
                f"Row {number} of the data has a feature that is missing or is not a number "
                f"within ±{MAX_DATA_MAGNITUDE:g}. Fill it in, or drop the row."
            )
    if len(data.labels) not in (0, len(data.rows)) or (data.classes and not data.labels):
        raise invalid_data(
            f"The data has {len(data.rows):,} rows and {len(data.labels):,} labels. Give each row "
            "one label."
        )
    if len(data.classes) > MAX_CLASSES:
        raise invalid_data(
            f"The labels name {len(data.classes):,} classes, and the limit is {MAX_CLASSES}. "
            "Check that the right column holds them."
        )
    for number, label in enumerate(data.labels, 1):
        if not abs(label) <= MAX_DATA_MAGNITUDE:
            raise invalid_data(
                f"Row {number} of the data has a label that is missing or is not a number within "
                f"±{MAX_DATA_MAGNITUDE:g}. Fill it in, or drop the row."
            )
        if data.classes and (label % 1 or not 0 <= label < len(data.classes)):
            raise invalid_data(f"Row {number}'s label, {label:g}, is no index into `classes`.")
    if len(data.inputs) > width:
        raise invalid_data(f"The data has {width} features for {len(data.inputs):,} inputs.")
    names = (data.name, data.label, *data.columns, *data.unused_columns, *data.classes)
    if long := next((name for name in names if len(name) > MAX_NAME_BYTES), None):
        raise invalid_data(
            f"A name in the data may have {MAX_NAME_BYTES} characters, and {long[:40]!r}… has "
            f"{len(long):,}. Shorten it."
        )


def invalid_data(message: str, line: int | None = None) -> QassayError:
    return QassayError("invalid_data", message if line is None else f"Line {line}: {message}")
