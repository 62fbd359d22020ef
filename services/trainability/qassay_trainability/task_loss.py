"""Reads the loss of a worker's task, and describes it."""

import hashlib
from collections.abc import Sequence

from qassay.v1 import loss_pb2 as pb
from qassay.v1.trainability_pb2 import AnalyzeRequest
from qassay_engine.data import DataSet
from qassay_engine.learning.loss import DataLoss
from qassay_engine.learning.named_losses import named_loss
from qassay_engine.observable import DEFAULT_OBSERVABLE, format_observable, parse_observable
from qassay_wire.loss_names import loss_title
from qassay_wire.losses import read_loss
from qassay_wire.scalars import enum_name
from qassay_wire.text import cut

_MAX_LISTED = 16


class TaskLoss:
    """A task's loss, on the circuit as it is written.

    Args:
        data: The task's rows. Without any, it has one row and no columns.
        weights: The names of the circuit's weights.

    Attributes:
        loss, data: The loss and its rows.
        is_formula: Whether it was given as formulas, as a script's is, and not by name.
        warnings: Signs that it is not what its author meant.

    Raises:
        QassayError: `invalid_loss`, `invalid_data` or `invalid_observable`.
    """

    def __init__(self, request: AnalyzeRequest, data: DataSet, weights: Sequence[str]) -> None:
        self._message, self.data, self._weights = request.loss, data, weights
        self.warnings: list[str] = []
        self.loss: DataLoss
        width = request.circuit.qubit_count
        self.is_formula = bool(request.loss.readouts)
        if self.is_formula:
            self.loss = read_loss(request.loss, weights, width, data.row_count)
            self._detail = ""
            return
        observable = parse_observable(request.observable, width)
        name = enum_name(pb.LossName, request.loss.name) if request.loss.name else ""
        self.loss, self._detail, uses_observable = named_loss(name, data, observable, width)
        if not uses_observable and request.observable != DEFAULT_OBSERVABLE:
            self.warnings.append(
                f"One observable cannot tell {len(data.classes)} classes apart, so it only "
                f"chose the qubits: {self._detail}."
            )

    def description(self) -> pb.LossDescription:
        loss = self.loss
        return pb.LossDescription(
            name=loss_title(self._message),
            detail=self._detail,
            readouts=[cut(format_observable(terms), 120) for terms in loss.readouts[:_MAX_LISTED]],
            classical_weights=[self._weights[k] for k in loss.classical_starts],
            sha256=self._sha256(),
        )

    def _sha256(self) -> str:
        """Hashes what the loss does with its readouts, whatever they are and its weights' names."""
        message = pb.Loss(name=self._message.name, row_formulas=self._message.row_formulas)
        message.total.CopyFrom(self._message.total)
        digest = hashlib.sha256(message.SerializeToString(deterministic=True))
        arrays = self.loss.kinds, self.loss.constants, self.data.features
        for array in arrays:
            digest.update((array.round(9) + 0).tobytes())
        return digest.hexdigest()
