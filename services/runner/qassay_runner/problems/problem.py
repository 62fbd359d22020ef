"""The record of what a script trains: its circuit, cost and data, and how each was found."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from qassay.v1.problem_pb2 import ORIGIN_READ, Origin
from qassay_engine.errors import QassayError
from qassay_frontends.readings import CircuitReading


def unreadable(reason: str) -> QassayError:
    """Returns the error for a cost that cannot be read. The reason follows `The script`."""
    return QassayError("unsupported_cost", reason)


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
        assumptions, premises: As in `BuildCircuitResponse`.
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
    assumptions: list[str] = field(default_factory=list)
    premises: list[str] = field(default_factory=list)
