"""The rows that a model learns from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.labels import numeric_classes


@dataclass(frozen=True)
class DataSet:
    """A table whose k columns fill a circuit's last k parameters, in order.

    Attributes:
        features: features[row, column].
        columns: The name of each column.
        labels: One number for each row, or None. With `class_names`, each is an index into that.
        class_names: The distinct labels, if they are text.
        holds_amounts: Whether numbers with over two values are amounts, even if they are whole.

    Examples:
        >>> data = DataSet(np.zeros((4, 1)), ("x",), np.array([1.0, -1.0, 1.0, -1.0]))
        >>> data.classes, data.class_indices.tolist()
        (('-1', '1'), [1, 0, 1, 0])
    """

    features: Floats
    columns: tuple[str, ...]
    labels: Floats | None = None
    class_names: tuple[str, ...] = ()
    holds_amounts: bool = False

    @property
    def row_count(self) -> int:
        return len(self.features)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The classes in order, or none if the labels are amounts or absent."""
        if self.class_names or self.labels is None:
            return self.class_names
        values = numeric_classes(self.labels.tolist(), holds_amounts=self.holds_amounts)
        return tuple(f"{value:g}" for value in values)

    @cached_property
    def class_indices(self) -> Integers:
        """Each row's place in `classes`."""
        assert self.labels is not None and self.classes
        if self.class_names:
            return self.labels.astype(np.int64)
        return np.unique(self.labels, return_inverse=True)[1]

    def with_rows(self, rows: Integers) -> Self:
        """Returns some of the rows. Their classes are still those of the whole."""
        labels = None if self.labels is None else self.labels[rows]
        part = replace(self, features=self.features[rows], labels=labels)
        part.__dict__["classes"] = self.classes
        if self.classes:
            part.__dict__["class_indices"] = self.class_indices[rows]
        return part
