"""The record of what a script trains: its circuit, cost and data, and how each was found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from qassay.v1.data_pb2 import DataSet
from qassay.v1.loss_pb2 import Loss
from qassay.v1.problem_pb2 import ORIGIN_READ, Origin
from qassay_engine.errors import QassayError
from qassay_frontends.readings import CircuitReading


def unreadable(reason: str) -> QassayError:
    """Returns the error for a cost that cannot be read. The reason follows `The script`."""
    return QassayError("unsupported_cost", reason)


class NotAMean(QassayError):
    """A cost is not the mean of one observable on one circuit, and may yet be read as a loss."""

    def __init__(self) -> None:
        super().__init__("unsupported_cost", "minimizes a loss")


class GrowingLoss(Protocol):
    """A loss as far as it has been seen. `losses.reading` has the one kind."""

    def add_batch(self, prober: Any) -> bool: ...

    def problem(self) -> "ScriptProblem": ...


@dataclass
class ScriptProblem:
    """A circuit, and what the script does with it.

    Attributes:
        framework: The front end's name.
        reading: The circuit.
        line: Where the script trains or evaluates it, if it does.
        variable: The name that the script has for it, if any.
        rivals: The variables that it was chosen from.
        circuit_origin, weights_origin, cost_origin: How each part was found.
        cost: The script's own, as an observable's text. Empty if it has none that can be taken.
        cost_name: How messages name that cost.
        check: How the cost was compared with the script's function, in a few words.
        refusal: Why the script's cost cannot be taken, in whole sentences.
        cost_error: Why the script's observable is invalid.
        inputs: The parameters that hold data, each with its value, or None to draw it.
        start: The script's own value for each weight, if known.
        as_loss: The cost as a loss, which takes this problem's place unless an observable is named.
        loss, data, inputs_are_derived, assumptions, premises: As in `BuildCircuitResponse`.
    """

    framework: str
    reading: CircuitReading
    line: int | None = None
    variable: str = ""
    rivals: Sequence[str] = ()
    circuit_origin: Origin.ValueType = ORIGIN_READ
    weights_origin: Origin.ValueType = ORIGIN_READ
    cost_origin: Origin.ValueType = ORIGIN_READ
    cost: str = ""
    cost_name: str = ""
    check: str = ""
    refusal: str = ""
    cost_error: str = ""
    inputs: dict[str, float | None] = field(default_factory=dict)
    start: Sequence[float] = ()
    as_loss: GrowingLoss | None = None
    loss: Loss | None = None
    data: DataSet | None = None
    inputs_are_derived: bool = False
    assumptions: list[str] = field(default_factory=list)
    premises: list[str] = field(default_factory=list)
