"""Infers the formulas of a circuit's angles in the weights, from their values at a few points.

A *slot* is a number that may depend on the weights: the value of one of the circuit's own
parameters, or one of its fixed angles.
"""

import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay.v1 import circuit_pb2 as pb
from qassay_engine.arrays import Floats
from qassay_frontends.readings import CircuitReading
from qassay_frontends.steps import AngleWriter
from qassay_frontends.symbols import Graph, Symbol
from qassay_frontends.watching import BoundCircuit
from qassay_runner.problems.probing import Prober, snapped
from qassay_runner.problems.problem import unreadable

_STEP = 0.25
_WIDE_POINT_COUNT = 3
# Slots that depend on several weights take one call for each weight.
_MAX_SEPARATE_PROBES = 2000
# The functions with which scripts keep an angle within bounds.
_SQUASHES: tuple[Callable[[Any], Any], ...] = (
    *(np.tanh, np.arctan, np.sin, np.cos, np.exp, np.sqrt),
    lambda x: 1 / (1 + np.exp(-x)),
    lambda x: x * x,
)


class Term(NamedTuple):
    """A coefficient times a function of some weights. It takes numbers and symbols alike."""

    coefficient: float
    weights: tuple[int, ...] = ()
    function: Callable[..., Any] = lambda *factors: math.prod(factors[1:], start=factors[0])


_Formula = list[Term]


class WeightedCircuit(NamedTuple):
    """A circuit whose parameters are the weights and the data.

    Attributes:
        reading: That circuit.
        places: For each of its parameters that is a weight, its place in the objective's vector.
        data: The value of each of the others.
    """

    reading: CircuitReading
    places: dict[str, int]
    data: dict[str, float]

    def values(self, point: Floats) -> list[float]:
        names = self.reading.circuit.parameters
        return [self.data[n] if n in self.data else point[self.places[n]] for n in names]


def in_weights(
    prober: Prober,
    bound_at: Callable[[Floats], BoundCircuit],
    named: Mapping[str, float],
    *,
    keep_unused: bool,
) -> WeightedCircuit:
    """Returns the circuit that a function gives at any weights.

    Args:
        prober: The objective.
        bound_at: Returns the circuit at one point.
        named: The values that the script passed to it at the prober's point, by name.
        keep_unused: Whether weights that reach no gate are parameters all the same.

    Raises:
        QassayError: `unsupported_cost` if no formulas give its angles.
    """
    bound = bound_at(prober.point)
    shape, first_slots = shape_of(bound)

    def slots_at(point: Floats) -> Floats:
        own_shape, slots = shape_of(bound_at(point))
        if own_shape != shape:
            raise unreadable(
                "changes more than angles with its weights, such as a gate, a matrix, a state or "
                "the strength of a channel"
            )
        return slots

    formulas = find_formulas(prober, first_slots, slots_at)
    used = {k for formula in formulas.values() for term in formula for k in term.weights}
    own = bound.reading.circuit.parameters
    data = {name: bound.values[slot] for slot, name in enumerate(own) if slot not in formulas}
    kept = [k for k in range(len(prober.point)) if keep_unused or k in used]
    places = named_places(prober, kept, named, data)
    order = [name for name in named if name in places or name in data]
    order = order if len(order) == len(places) + len(data) else [*places, *data]
    circuit = substituted(without_idle_phases(bound.reading.circuit), order, places, formulas)
    return WeightedCircuit(bound.reading._replace(circuit=circuit), places, data)


def named_places(
    prober: Prober, kept: list[int], named: Mapping[str, float], data: Collection[str]
) -> dict[str, int]:
    """Names weights after the parameters that take them as they are, or else as the script does."""
    by_value = {value: name for name, value in reversed(list(named.items()))}
    names = [by_value.get(prober.point[k], "") for k in kept]
    if not all(names):
        names = [prober.objective.weight_names[k] for k in kept]
    if len({*names, *data}) < len(names) + len(data):
        names = [f"weight[{k}]" for k in kept]
    return dict(zip(names, kept, strict=True))


def shape_of(bound: BoundCircuit) -> tuple[bytes, Floats]:
    """Returns a circuit's gates without their numbers, lines or names, and then its slots."""
    shape, numbers = without_idle_phases(bound.reading.circuit), list(bound.values)
    for holder in _constants(shape):
        numbers.append(holder.constant)
        holder.constant = 0
    for definition in shape.definitions:
        definition.name = ""
    circuit_has_noise = shape.HasField("noise_model")
    for instruction in shape.instructions:
        instruction.ClearField("line")
        if not circuit_has_noise:  # A script may put its angles into labels.
            instruction.ClearField("label")
    shape.ClearField("quantum_registers")
    shape.ClearField("classical_registers")
    return shape.SerializeToString(deterministic=True), np.array(numbers, dtype=float)


def without_idle_phases(circuit: pb.Circuit) -> pb.Circuit:
    """Returns a copy without its blocks' global phases, unless one is controlled."""
    copy = pb.Circuit()  # Frameworks wrap those phases, which no formula would fit.
    copy.CopyFrom(circuit)
    if copy.definitions and not any(
        item.control_states and item.HasField("definition") for item in _instructions(copy)
    ):
        for definition in copy.definitions:
            definition.ClearField("global_phase")
    return copy


def _instructions(circuit: pb.Circuit) -> Iterator[pb.Instruction]:
    for definition in circuit.definitions:
        yield from definition.instructions
    yield from circuit.instructions


def _angles(circuit: pb.Circuit) -> Iterator[pb.Angle]:
    yield from (d.global_phase for d in circuit.definitions if d.HasField("global_phase"))
    for instruction in _instructions(circuit):
        yield from instruction.angles


def _constants(circuit: pb.Circuit) -> Iterator[pb.Expression | pb.Angle]:
    yield from (node for node in circuit.expressions if node.HasField("constant"))
    yield from (angle for angle in _angles(circuit) if angle.HasField("constant"))


def find_formulas(
    prober: Prober, first_slots: Floats, slots_at: Callable[[Floats], Floats]
) -> dict[int, _Formula]:
    """Returns a formula for each slot that changes.

    Most slots are linear in one weight. One step in all weights gives their slopes, and a step of
    another length in each weight then tells which it is.
    """
    start, count = prober.point, len(prober.point)
    unit = _STEP / 2 ** count.bit_length()
    points = [start, start + _STEP, start + unit * np.arange(1, count + 1)]
    points += [prober.wide_point() for _ in range(_WIDE_POINT_COUNT)]
    table = np.array([first_slots, *map(slots_at, points[1:])])
    fit = _FormulaFit(np.array(points), table, prober.objective.precision)
    formulas, pending = {}, []
    for slot in np.flatnonzero((table != table[0]).any(axis=0)).tolist():
        first, stepped, marked = table[:3, slot]
        slope = (stepped - first) / _STEP
        place = (marked - first) / (slope * unit) - 1 if slope else -1
        k = round(place) if -0.5 < place < count - 0.5 else 0
        if formula := fit.checked(slot, [Term(slope, (k,))]):
            formulas[slot] = formula
        else:
            pending.append(slot)
    if pending and count <= _MAX_SEPARATE_PROBES:
        steps = (start + _STEP * (np.arange(count) == k) for k in range(count))
        slopes = (np.array([slots_at(p)[pending] for p in steps]) - table[0, pending]) / _STEP
        for slot, column in zip(pending, slopes.T, strict=True):
            candidates = (fit.checked(slot, terms) for terms in fit.candidates(slot, column))
            if formula := next(filter(None, candidates), None):
                formulas[slot] = formula
    if not formulas.keys() >= set(pending):
        raise unreadable(
            "turns its weights into angles by a formula that cannot be followed from outside the "
            "circuit"
        )
    return formulas


class _FormulaFit:
    """Tries formulas against the slots' values at some points."""

    def __init__(self, points: Floats, table: Floats, precision: float) -> None:
        self._points, self._table, self._precision = points, table, precision

    def candidates(self, slot: int, slopes: Floats) -> Iterator[_Formula]:
        """Yields formulas in the weights that a slot was seen to move with."""
        weights = tuple(np.flatnonzero(slopes).tolist())
        linear = [Term(slopes[k], (k,)) for k in weights]
        yield linear
        shapes = [[Term(1, weights, squash)] for squash in _SQUASHES] if len(weights) == 1 else []
        if len(weights) == 2:
            shapes = [[*linear, Term(1, weights)]]
        for terms in shapes:
            columns = [self._values([term._replace(coefficient=1)]) for term in [*terms, Term(1)]]
            found = np.linalg.lstsq(np.transpose(columns), self._table[:, slot])[0]
            yield [term._replace(coefficient=c) for term, c in zip(terms, found, strict=False)]

    def checked(self, slot: int, terms: _Formula) -> _Formula | None:
        """Returns the terms with the constant that completes them, if they then give the slot."""
        seen = self._table[:, slot]
        if not np.isfinite(seen).all():
            return None
        error = 16 * self._precision * (1 + abs(seen[:3]).max())
        terms = [term._replace(coefficient=snapped(term.coefficient, error)) for term in terms]
        terms.append(Term(snapped(seen[0] - self._values(terms)[0], error * len(terms))))
        # Scripts and frameworks alike take angles modulo a turn.
        misses = (self._values(terms) - seen + np.pi) % (2 * np.pi) - np.pi
        fits = abs(misses).max() <= 8 * error * len(terms)
        return [term for term in terms if term.coefficient] if fits else None

    def _values(self, terms: _Formula) -> Floats:
        return np.broadcast_to(_evaluate(terms, self._points.T), len(self._points))


def _evaluate(formula: _Formula, weights: Any) -> Any:
    def value(term: Term) -> Any:
        if not term.weights:
            return term.coefficient
        result = term.function(*(weights[k] for k in term.weights))
        return result if term.coefficient == 1 else result * term.coefficient

    return functools.reduce(lambda a, b: a + b, map(value, formula)) if formula else 0.0


def substituted(
    circuit: pb.Circuit,
    order: Sequence[str],
    places: Mapping[str, int],
    formulas: Mapping[int, _Formula],
) -> pb.Circuit:
    """Puts each slot's formula in its place, and gives the circuit these parameters."""
    graph = Graph()
    symbols = {name: graph.parameter(name) for name in order}
    weights = {place: symbols[name] for name, place in places.items()}
    slots = itertools.count(len(circuit.parameters))

    def in_slot(slot: int, fixed: Any) -> Any:
        return _evaluate(formulas[slot], weights) if slot in formulas else fixed

    def node_of(value: Any) -> int:
        return value.node if isinstance(value, Symbol) else graph.add("constant", value)

    nodes: list[int] = []
    for node in circuit.expressions:
        if node.HasField("function"):
            name = pb.Function.Name(node.function).removeprefix("FUNCTION_").lower()
            nodes.append(graph.add(name, *(nodes[operand] for operand in node.operands)))
        elif node.HasField("constant"):
            nodes.append(node_of(in_slot(next(slots), node.constant)))
        else:
            own = symbols.get(circuit.parameters[node.parameter])
            nodes.append(node_of(in_slot(node.parameter, own)))
    circuit.ClearField("expressions")
    circuit.parameters[:] = order
    writer = AngleWriter(circuit, graph, range(len(order)))
    for angle in _angles(circuit):
        if angle.HasField("constant"):
            value = in_slot(next(slots), angle.constant)
        else:
            value = Symbol(graph, nodes[angle.expression])
        angle.CopyFrom(writer.write(value))
    return circuit
