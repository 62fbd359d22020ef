"""Tells whether numbers are classes or amounts. It needs no NumPy, so that a server can load it."""

from collections.abc import Collection

# More distinct numbers than this are amounts, and not the names of classes.
_MAX_NUMERIC_CLASSES = 10


def numeric_classes(labels: Collection[float], *, holds_amounts: bool = False) -> list[float]:
    """Returns the classes in rising order, or none if the labels are amounts.

    Numbers name classes if there are just two, or if they are a few whole numbers that repeat.

    Args:
        holds_amounts: Whether over two values are amounts, even if they are whole.

    Examples:
        >>> numeric_classes([2, 0, 1, 0, 1, 2]), numeric_classes([2, 0, 1])
        ([0, 1, 2], [])
    """
    values = sorted(set(labels))
    most = 2 if holds_amounts else min(_MAX_NUMERIC_CLASSES, len(labels) // 2)
    are_few = 2 < len(values) <= most and not any(value % 1 for value in values)
    return values if len(values) == 2 or are_few else []
