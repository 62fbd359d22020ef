"""Finds the one circuit that a loss runs at every row, and the numbers that tell its rows apart.

Each slot, as `angles` calls it, is a constant plus multiples of some functions of the weights. A
row's *factors* are those constants and multiples. The ones that differ among rows are its data.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_frontends.watching import BoundCircuit, CircuitRun
from qassay_runner.problems import angles
from qassay_runner.problems.angles import Term, WeightedCircuit, shape_of
from qassay_runner.problems.losses.preparations import as_rotations, drop_idle_turns
from qassay_runner.problems.probing import Prober, snapped
from qassay_runner.problems.problem import unreadable

_MAX_FITS = 4
# With fewer rows, one column is easily linear in another by chance.
_TELLING_ROWS = 4
_INDEX_PATTERNS = (re.compile(r"^([^[]+)\[\d+\]"), re.compile(r"(.+)\[\d+\]$"))


class _Shape(NamedTuple):
    """A function of some weights, of which a slot holds a multiple."""

    slot: int
    weights: tuple[int, ...]
    function: Callable[..., Any]


class RowData(NamedTuple):
    """One row's factors, and any numbers that the script passed in for it, by name."""

    factors: Floats
    named: dict[str, float]


class SharedCircuit(NamedTuple):
    """The circuit of some rows.

    Attributes:
        weighted: Its `data` has the parameters that are fixed.
        columns: The values of each other input, by name.
        is_derived: Whether some of those are angles, bits or amplitudes, and not just any number.
    """

    weighted: WeightedCircuit
    columns: dict[str, Floats]
    is_derived: bool


class RowReader:
    """Reads the rows of one or more batches against the circuit of the first.

    Args:
        used: The places of the evaluations that the loss depends on.

    Raises:
        QassayError: `unsupported_cost` if the rows do not share a circuit.
    """

    def __init__(self, prober: Prober, used: Sequence[int]) -> None:
        self._prober, self._first = prober, prober.evaluations[used[0]]
        self._precision = prober.objective.precision
        bounds = [prober.evaluations[index].bound() for index in used]
        self._rewrites = len({shape_of(bound)[0] for bound in bounds}) > 1
        self._bound = self._read(self._first)
        self._shape, slots = shape_of(self._bound)
        self._slot_count = len(slots)
        self._shapes: list[_Shape] = []
        self._usual = np.zeros(0)
        self._points = [prober.point, prober.wide_point()]
        self._add_shapes(prober, used[0])

    def read(self, prober: Prober, used: Sequence[int]) -> list[RowData]:
        """Returns the data of each of those evaluations."""
        runs = prober.evaluations
        distinct = list({runs[index].bound: index for index in used}.values())
        tables = [self._slots([runs[index] for index in distinct])]

        def table(count: int) -> Floats:
            """Returns slots[point, row, slot] at the first few points."""
            while len(tables) < count:
                if len(self._points) == len(tables):
                    self._points.append(self._prober.wide_point())
                found = prober.evaluations_at(self._points[len(tables)])
                tables.append(self._slots([found[index] for index in distinct]))
            return np.array(tables[:count])

        for _ in range(_MAX_FITS):
            factors, misfit = self._fit(table)
            if misfit is None:
                named = _named_by_row([runs[index] for index in distinct])
                rows = map(RowData, factors, named)
                by_bound = dict(zip((runs[index].bound for index in distinct), rows, strict=True))
                return [by_bound[runs[index].bound] for index in used]
            self._add_shapes(prober, distinct[misfit])
        raise unreadable(
            "mixes its data and its weights into angles in a way that cannot be followed"
        )

    def circuit(self, rows: Sequence[RowData]) -> SharedCircuit:
        prober, own = self._prober, self._bound.reading.circuit.parameters
        table = np.zeros((len(rows), self._slot_count + len(self._shapes)))
        for target, row in zip(table, rows, strict=True):
            target[: len(row.factors)] = row.factors
        error = 64 * self._precision * (1 + abs(table).max(axis=0, initial=0))
        is_varying = np.ptp(table, axis=0) > error
        moving = {shape.slot for shape in self._shapes}
        inputs = _Inputs(rows, len(prober.point), own)
        formulas: defaultdict[int, list[Term]] = defaultdict(list)
        fixed: dict[str, float] = {}
        for k, shape in enumerate([*[None] * self._slot_count, *self._shapes]):
            slot, column = shape.slot if shape else k, table[:, k]
            is_own = slot < len(own) and slot not in moving
            if is_varying[k]:
                terms = inputs.terms(column, own[slot] if is_own else "", float(error[k]))
            elif slot in moving:
                terms = [Term(snapped(column[0], error[k]))]
            else:
                fixed |= {own[slot]: column[0]} if is_own else {}
                continue
            formulas[slot] += [_times(term, shape) for term in terms if term.coefficient]
        columns = inputs.columns()
        weights = list(range(len(prober.point)))
        places = angles.named_places(
            prober, weights, self._first.named_values(), [*fixed, *columns]
        )
        order = [name for name in own if name in places or name in fixed or name in columns]
        order = list(dict.fromkeys([*order, *places, *fixed, *columns]))
        plain = angles.without_idle_phases(self._bound.reading.circuit)
        circuit = angles.substituted(plain, order, places | inputs.places, formulas)
        if self._rewrites:
            drop_idle_turns(circuit)
        weighted = WeightedCircuit(self._bound.reading._replace(circuit=circuit), places, fixed)
        return SharedCircuit(weighted, columns, inputs.is_derived or self._rewrites)

    @property
    def turning_weights(self) -> set[int]:
        """The places of the weights that some angle depends on."""
        return {k for shape in self._shapes for k in shape.weights}

    def _read(self, run: CircuitRun) -> BoundCircuit:
        return as_rotations(run.bound()) if self._rewrites else run.bound()

    def _slots(self, runs: Sequence[CircuitRun]) -> Floats:
        shapes, slots = zip(*(shape_of(self._read(run)) for run in runs), strict=True)
        if set(shapes) != {self._shape}:
            raise unreadable(
                "minimizes a loss over circuits that differ in more than their angles and their "
                "first state, as one with an overlap or with several bases does"
            )
        return np.array(slots).reshape(len(runs), self._slot_count)

    def _add_shapes(self, prober: Prober, index: int) -> None:
        """Adds the functions of the weights that one evaluation's slots hold."""

        def slots_at(point: Floats) -> Floats:
            return np.asarray(self._slots([prober.evaluation_at(index, point)])[0])

        first = self._slots([prober.evaluations[index]])[0]
        for slot, formula in angles.find_formulas(prober, first, slots_at).items():
            for coefficient, weights, function in formula:
                if weights and _Shape(slot, weights, function) not in self._shapes:
                    self._shapes.append(_Shape(slot, weights, function))
                    self._usual = np.append(self._usual, coefficient)

    def _fit(self, table: Callable[[int], Floats]) -> tuple[Floats, int | None]:
        """Returns factors[row, k], and a row that they do not fit if there is one."""
        slots, owners = table(2), np.array([shape.slot for shape in self._shapes], int)
        usual = np.zeros((2, self._slot_count))
        np.add.at(usual.T, owners, (self._values(2) * self._usual).T)
        constants = slots[0] - usual[0]
        factors = np.hstack([constants, np.tile(self._usual, (len(constants), 1))])
        error = 256 * self._precision * (1 + abs(slots).max(initial=0))
        # Scripts and frameworks alike take angles modulo a turn.
        misses = (constants + usual[1] - slots[1] + np.pi) % (2 * np.pi) - np.pi
        for slot in np.flatnonzero((abs(misses) > error).any(axis=0)):
            own = np.flatnonzero(owners == slot)
            seen = table(len(own) + 3)[:, :, slot]
            basis = np.column_stack([np.ones(len(seen)), self._values(len(seen))[:, own]])
            solved = np.linalg.lstsq(basis, seen)[0]
            if (is_off := (abs(basis @ solved - seen) > error).any(axis=0)).any():
                return factors, int(is_off.argmax())
            factors[:, [slot, *(self._slot_count + own)]] = solved.T
        return factors, None

    def _values(self, count: int) -> Floats:
        """Returns each shape's value at the first few points."""
        points = np.transpose(self._points[:count])
        values = [shape.function(*points[list(shape.weights)]) for shape in self._shapes]
        return np.reshape(values, (-1, count)).T


class _Inputs:
    """Names the columns of factors that vary. They come after the weights, as places."""

    def __init__(self, rows: Sequence[RowData], first_place: int, taken: Sequence[str]) -> None:
        shared = [name for name in rows[0].named if all(name in row.named for row in rows)]
        passed = {name: np.array([row.named[name] for row in rows]) for name in shared}
        self._passed = {k: v for k, v in passed.items() if np.ptp(v) and k not in taken}
        self._first_place = first_place
        self._found: dict[str, Floats] = {}
        self._angles: dict[str, Floats] = {}
        self.places: dict[str, int] = {}

    @property
    def is_derived(self) -> bool:
        return bool(self._angles)

    def columns(self) -> dict[str, Floats]:
        """Returns those in use, in the order in which the script passes them."""
        return {
            name: self._found[name] for name in self._passed if name in self._found
        } | self._found

    def terms(self, column: Floats, name: str, error: float) -> list[Term]:
        """Returns a column as terms in an input: the named one, or any that it is linear in."""
        if name:
            return [Term(1, (self._place(name, column),))]
        known = self._passed | self._angles
        for other, values in known.items():
            if abs(column - values).max() <= error:
                return [Term(1, (self._place(other, values),))]
        for other, values in known.items() if len(column) >= _TELLING_ROWS else ():
            low, high = values.argmin(), values.argmax()
            rate = (column[high] - column[low]) / (values[high] - values[low])
            if rate and np.ptp(column - rate * values) <= error:
                constant = snapped(column[low] - rate * values[low], error)
                return [Term(snapped(rate, error), (self._place(other, values),)), Term(constant)]
        self._angles[name := f"angle[{len(self._angles)}]"] = column
        return self.terms(column, name, error)

    def _place(self, name: str, values: Floats) -> int:
        self._found.setdefault(name, values)
        return self.places.setdefault(name, self._first_place + len(self.places))


def _times(term: Term, shape: _Shape | None) -> Term:
    """Returns a term, which is a constant or a multiple of one input, times a shape."""
    if shape is None:
        return term
    function = functools.partial(_product, shape.function) if term.weights else shape.function
    return Term(term.coefficient, (*term.weights, *shape.weights), function)


def _product(function: Callable[..., Any], factor: Any, *weights: Any) -> Any:
    return factor * function(*weights)


def _named_by_row(runs: Sequence[CircuitRun]) -> list[dict[str, float]]:
    """Returns the numbers passed in for each run. One call for all has them along an axis."""
    if len({run.named_values for run in runs}) > 1 or len(runs) == 1:
        return [dict(run.named_values()) for run in runs]
    slices: defaultdict[tuple[int, str], list[float]] = defaultdict(list)
    for name, value in runs[0].named_values().items():
        for axis, pattern in enumerate(_INDEX_PATTERNS):
            slices[axis, pattern.sub(r"\1", name)].append(value)
    whole = {
        name: v
        for (_, name), v in sorted(slices.items(), key=lambda item: -item[0][0])
        if len(v) == len(runs)
    }
    return [{name: values[row] for name, values in whole.items()} for row in range(len(runs))]
