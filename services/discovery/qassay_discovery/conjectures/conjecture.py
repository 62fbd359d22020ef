"""Validates a conjecture: a prediction about circuits of a family, and how to test it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from qassay_discovery.conjectures.family import CircuitFamily, read_family
from qassay_discovery.conjectures.predicate import STRING_OPS, operand_rule, read_predicate
from qassay_discovery.conjectures.rules import (
    Array,
    Choice,
    Integer,
    JsonObject,
    Number,
    Text,
    must_be,
)

CIRCUITS = Integer(5, 32)
POINTS = Integer(4, 8)
WIDTH = Integer(2, 128)
PER_CIRCUIT_SECONDS = 60.0
TOTAL_SECONDS = 600.0

_MIN_WIDTH_SPAN = 3
_SECONDS = Number((0, 1200))
_THRESHOLD = Number((-(10**6), 10**6))
_FIT_VERDICT = Choice(["barren_plateau", "polynomial", "inconclusive"])


class PredictedQuantity(NamedTuple):
    """Something that a prediction may be about."""

    value_type: str
    description: str

    @property
    def ops(self) -> tuple[str, ...]:
        return STRING_OPS if self.value_type == "string" else ("<", "<=", ">", ">=")


QUANTITIES = {
    "beta_upper95": PredictedQuantity(
        "number",
        "β in the fit variance ∝ 2^(−βn) of the mean gradient variance. The whole 95% interval "
        "must satisfy the comparison. Above 0.1 is a real decay.",
    ),
    "verdict": PredictedQuantity(
        "string", f"The scaling fit's verdict: one of {', '.join(_FIT_VERDICT.choices)}."
    ),
    "variance_at_max_n": PredictedQuantity(
        "number", "The mean gradient variance at the largest width."
    ),
    "log2_dla_dimension": PredictedQuantity(
        "number", "log2 of the dynamical Lie algebra's dimension on dla_probe_qubits qubits."
    ),
}


@dataclass(frozen=True)
class Prediction:
    quantity: str
    op: str
    value: Any


@dataclass(frozen=True)
class TimeLimits:
    per_circuit_s: float
    total_s: float


@dataclass(frozen=True)
class Conjecture:
    """A valid conjecture with its defaults filled in. `dataclasses.asdict` gives its JSON."""

    id: str
    statement: str
    feature_predicate: dict[str, Any] | None
    prediction: Prediction
    test_family: CircuitFamily
    n_range: list[int]
    circuits: int
    points: int
    dla_probe_qubits: int
    budget: TimeLimits

    @property
    def widths(self) -> list[int]:
        """Geometric steps across `n_range`. The lowest unused widths replace any that collide."""
        low, high = self.n_range
        count = min(self.points, high - low + 1)
        steps = {round(low * (high / low) ** (step / (count - 1))) for step in range(count)}
        unused = [width for width in range(low, high) if width not in steps]
        return sorted([*steps, *unused[: count - len(steps)]])


def read_conjecture(data: Any) -> Conjecture:
    """Returns the conjecture that JSON data describes.

    Raises:
        QassayError: `invalid_conjecture`, with the `path` of the first fault.
    """
    members = JsonObject(data, "", Conjecture.__annotations__)
    return Conjecture(
        id=members.read("id", Text(80)),
        statement=members.read("statement", Text(800)),
        feature_predicate=read_predicate(members.given.get("feature_predicate")),
        prediction=_read_prediction(members.require("prediction")),
        test_family=read_family(members.require("test_family")),
        n_range=_read_range(members.require("n_range")),
        circuits=members.read("circuits", CIRCUITS),
        points=members.read("points", POINTS, 5),
        dla_probe_qubits=members.read("dla_probe_qubits", Integer(3, 8), 4),
        budget=_read_budget(members.given.get("budget")),
    )


def _read_prediction(value: Any) -> Prediction:
    members = JsonObject(value, "prediction", Prediction.__annotations__)
    name = members.read("quantity", Choice(QUANTITIES))
    op = members.read("op", Choice(QUANTITIES[name].ops))
    rule = _FIT_VERDICT if name == "verdict" else _THRESHOLD
    return Prediction(name, op, members.read("value", operand_rule(op, rule)))


def _read_range(value: Any) -> list[int]:
    low, high = Array(WIDTH, 2, 2).read(value, "n_range")
    if high - low < _MIN_WIDTH_SPAN:
        raise must_be("n_range", f"[min, max], with max at least min + {_MIN_WIDTH_SPAN}", value)
    return [low, high]


def _read_budget(value: Any) -> TimeLimits:
    members = JsonObject({} if value is None else value, "budget", TimeLimits.__annotations__)
    return TimeLimits(
        members.read("per_circuit_s", _SECONDS, PER_CIRCUIT_SECONDS),
        members.read("total_s", _SECONDS, TOTAL_SECONDS),
    )
