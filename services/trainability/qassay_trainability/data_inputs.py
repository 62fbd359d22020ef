"""Fills a circuit's inputs from a task's data set, and gives that set the engine's type."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from qassay.v1 import data_pb2
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.common_pb2 import Interval
from qassay.v1.loss_pb2 import LOSS_NAME_MSE, Loss
from qassay_engine.circuit import Circuit
from qassay_engine.data import DataSet
from qassay_wire.data_sets import invalid_data
from qassay_wire.inputs import ParameterNames, listed_names

# Usual feature maps turn a gate up to twice over a column's range.
_MOST_TURNS = 2.01


class FilledInputs:
    """A data set, and the parameters that it fills.

    Args:
        loss: The loss that the rows are used for, which may show that their labels are amounts.

    Attributes:
        data: The table.
        names: The parameter that each of its columns fills.

    Raises:
        QassayError: `invalid_data` if the columns and the parameters differ in number.
    """

    def __init__(
        self, message: data_pb2.DataSet, parameters: Sequence[str], loss: Loss | None = None
    ) -> None:
        self._message = message
        features = np.array([list(row.values) for row in message.rows])
        columns = tuple(message.columns) or tuple(map(str, range(1, features.shape[1] + 1)))
        labels = np.array(message.labels) if message.labels else None
        holds_amounts = loss is not None and _takes_amounts(loss, message.labels)
        self.data = DataSet(features, columns, labels, tuple(message.classes), holds_amounts)
        known = ParameterNames(parameters, "parameter")
        places = (k for pattern in message.inputs for k in known.match(pattern, 0))
        self.names = [parameters[k] for k in dict.fromkeys(places)]
        if message.cycles_columns and self.names and columns:
            turns = np.arange(len(self.names)) % len(columns)
            columns = tuple(columns[k] for k in turns)
            self.data = replace(self.data, features=features[:, turns], columns=columns)
        if len(self.names) != len(columns):
            advice = (
                "Drop the columns that are no features"
                if message.labels
                else ("Name any column of labels with --label")
            )
            raise invalid_data(
                f"The data has {len(columns):,} columns of features ({listed_names(columns)}), "
                f"and the circuit has {len(self.names):,} inputs ({listed_names(self.names)}). "
                f"{advice}, or mark one parameter for each with --input."
            )

    def settings(self) -> list[pb.InputSetting]:
        """Returns each input as spanning its column's range."""
        features = self.data.features
        return [
            pb.InputSetting(name=name, range=Interval(low=low, high=high))
            for name, low, high in zip(self.names, features.min(0), features.max(0), strict=True)
        ]

    def warnings(self, circuit: Circuit) -> Iterator[str]:
        """Yields signs that the table was not read, or is not used, as its author meant."""
        if turns := self._excess_turns(circuit):
            yield (
                f"Features enter the circuit unscaled, and these turn their gates up to "
                f"{max(turns.values()):,.0f} full times over their range: "
                f"{listed_names(list(turns))}. Distant rows then look alike. Unless the labels are "
                "periodic in them, scale them so that each angle spans about π."
            )
        if unused := self._message.unused_columns:
            yield (
                "These columns hold words, dates or ids, so they were left out: "
                f"{listed_names(unused)}."
            )
        if names := self.data.class_names:
            counts = np.bincount(self.data.class_indices)
            if counts.max() > 2 and (lone := [names[k] for k in np.flatnonzero(counts == 1)]):
                yield f"Each of these labels has only one row: {listed_names(lone)}. Check them."

    def _excess_turns(self, circuit: Circuit) -> dict[str, float]:
        """Returns the full turns of each column's slowest gate, where those are many."""
        scales: dict[str, float] = {}
        for gate in circuit.gates:
            for angle in gate.angles:
                if angle.variable is not None and angle.variable < len(circuit.parameters):
                    name = circuit.parameters[angle.variable]
                    scales[name] = min(scales.get(name, math.inf), abs(angle.scale))
        spans = zip(self.data.columns, self.names, np.ptp(self.data.features, axis=0), strict=True)
        turns = {column: scales.get(name, 0) * span / math.tau for column, name, span in spans}
        return {column: count for column, count in turns.items() if count > _MOST_TURNS}

    def description(self) -> data_pb2.DataDescription:
        data, digest = self.data, hashlib.sha256((self.data.features.round(9) + 0).tobytes())
        if data.classes:  # Each row is given the first row of its class, which no name changes.
            _, firsts = np.unique(data.class_indices, return_index=True)
            digest.update(firsts[np.unique(data.class_indices, return_inverse=True)[1]].tobytes())
        elif data.labels is not None:
            digest.update((data.labels.round(9) + 0).tobytes())
        return data_pb2.DataDescription(
            sha256=digest.hexdigest(),
            name=self._message.name,
            row_count=self.data.row_count,
            columns=self.data.columns,
            inputs=self.names,
            label=None if self.data.labels is None else self._message.label,
            classes=self.data.classes,
        )


def _takes_amounts(loss: Loss, labels: Sequence[float]) -> bool:
    """Returns whether a loss is the mean squared error, or one formula in each row's label."""
    constants = [list(row.values) for row in loss.row_constants]
    is_in_labels = len(loss.row_formulas) == 1 and constants == [[label] for label in labels]
    return loss.name == LOSS_NAME_MSE or is_in_labels
