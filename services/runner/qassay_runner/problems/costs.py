"""Finds how an objective combines its readouts, and writes that as one observable."""

import contextlib
import functools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.circuit import CHANNEL, Circuit
from qassay_engine.errors import QassayError
from qassay_engine.observable import parse_observable
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum
from qassay_frontends.watching import (
    CircuitRun,
    MeanReadout,
    OpaqueReadout,
    OutcomeReadout,
    Readout,
    StateReadout,
)
from qassay_runner.problems import bases, diagonals, quadratics
from qassay_runner.problems.probing import Prober, any_value, snapped
from qassay_runner.problems.problem import NotAMean, unreadable
from qassay_runner.problems.vectors import expectation
from qassay_wire.layouts import moved
from qassay_wire.limits import MAX_QUBITS

_TEST_COUNT = 4
_MANY_READOUTS = 8
_TOLERANCE = 1e-6


class LinearCost(NamedTuple):
    """An objective as one observable.

    Attributes:
        main: The place of the evaluation in whose state it is measured.
        terms: The observable.
        spread: The standard error of the script's own result, or a bound on it.
        mixed_spread: Its further error if the circuit leaves a mixed state.
        caveat: A clause that says what of the simulator's noise is not in the reading, if any.
    """

    main: int
    terms: PauliSum
    spread: float
    mixed_spread: float
    caveat: str


class _ReadoutPart(NamedTuple):
    """What one readout adds to the objective: an observable, and its mean at any value."""

    terms: PauliSum
    mean: Callable[[Any], float]
    slope: float = 0.0


class MeanRange:
    """The values that an observable's mean may take. Round ones keep the script's sums exact."""

    def __init__(self, readout: MeanReadout) -> None:
        self.terms = _parsed(readout.observable())
        self._middle = self.terms.get(IDENTITY, 0.0)
        self._radius = _radius(self.terms)

    def exact_value(self, position: float) -> float:
        """Returns the one at a position from -1 to 1."""
        return self._middle + position * self._radius

    def value(self, position: float) -> float:
        """Returns one near a position from -1 to 1."""
        if not self._radius:
            return self._middle
        grid = 2.0 ** (math.floor(math.log2(self._radius)) - 6)
        return grid * round((self._middle + position * (self._radius - grid)) / grid)


@functools.lru_cache(maxsize=64)
def _parsed(text: str) -> PauliSum:
    return parse_observable(text, MAX_QUBITS)


def _radius(terms: PauliSum) -> float:
    return math.fsum(abs(c) for pauli, c in terms.items() if pauli != IDENTITY)


def some_value(readout: Readout, draws: np.random.Generator) -> Any:
    """Returns a random value for a readout."""
    if isinstance(readout, OutcomeReadout):
        return next(diagonals.some_outcomes(readout, draws))
    if isinstance(readout, StateReadout):
        return quadratics.some_state(len(readout.qubits), draws)
    return draws.uniform(0.25, 0.75)


class CostSearch:
    """Finds the one observable, on one of an objective's circuits, that the objective equals.

    Raises:
        QassayError: `unsupported_cost` if it is something else, or a reader's own error.
    """

    def __init__(self, prober: Prober) -> None:
        self._prober, self._evaluations = prober, prober.evaluations
        for evaluation in self._evaluations:
            if isinstance(evaluation.readout, OpaqueReadout):
                raise unreadable(f"makes its cost from {evaluation.readout.name}")
        self._ranges = {
            index: MeanRange(evaluation.readout)
            for index, evaluation in enumerate(self._evaluations)
            if isinstance(evaluation.readout, MeanReadout)
        }
        self._base = [
            self._ranges[index].value(-0.5) if index in self._ranges else any_value(one.readout)
            for index, one in enumerate(self._evaluations)
        ]
        self._other_point = prober.wide_point()
        self._gates = functools.cache(
            lambda bound, with_channels: bases.fixed_gates(bound(), with_channels=with_channels)
        )
        self._caveat = next(filter(None, (one.caveat for one in self._evaluations)), "")
        self._copies = self._find_copies()
        self._base_cost = self._value(self._base)

    def _find_copies(self) -> dict[int, int]:
        """Returns the later evaluations of the first whole state, as in `conj(f(w)) @ H @ f(w)`."""
        states = [
            i for i, one in enumerate(self._evaluations) if isinstance(one.readout, StateReadout)
        ]
        copies = {}
        with contextlib.suppress(QassayError):  # The two are of different circuits.
            for index in states[1:]:
                is_alike = self._evaluations[index].readout == self._evaluations[states[0]].readout
                if is_alike and not ((change := self._change(states[0], index)) and change.gates):
                    copies[index] = states[0]
        return copies

    def _value(self, values: Sequence[Any], point: Floats | None = None) -> float:
        shared = [values[self._copies.get(index, index)] for index in range(len(values))]
        return self._prober.value(shared, point)

    def run(self) -> LinearCost:
        tests = [self._some_values(kind) for kind in range(_TEST_COUNT)]
        costs = [self._value(values) for values in tests]
        self._size = max(map(abs, [self._base_cost, *costs]))
        if not math.isfinite(sum(costs) + self._base_cost):
            raise NotAMean
        self._require_only_readouts(tests[-1], costs[-1])
        parts = self._even_parts(tests, costs) or self._each_part()
        if not self._fits(parts, tests, costs):
            raise NotAMean
        if not parts:
            raise unreadable("has a cost that was not seen to depend on what its circuits measure")
        return self._joined(parts)

    def _some_values(self, kind: int) -> list[Any]:
        """Returns a value for each readout. The first two kinds are the ends of their ranges."""
        draws = self._prober.draws

        def value(index: int, readout: Any) -> Any:
            if index not in self._ranges:
                return some_value(readout, draws)
            return self._ranges[index].value((-1, 1, draws.uniform(-1, 1))[min(kind, 2)])

        return [value(index, one.readout) for index, one in enumerate(self._evaluations)]

    def _require_only_readouts(self, values: list[Any], cost: float) -> None:
        there = self._value(values, self._other_point)
        if not abs(there - cost) <= 100 * self._prober.precision * self._size:
            raise NotAMean

    def _even_parts(self, tests: list[list[Any]], costs: list[float]) -> dict[int, _ReadoutPart]:
        """Tries a plain sum or mean of many readouts, which needs no further calls."""
        if len(self._ranges) < max(len(self._evaluations), _MANY_READOUTS):
            return {}
        slope = self._slope(costs[1] - costs[0], sum(tests[1]) - sum(tests[0]))
        parts = {index: self._scaled(index, slope) for index in self._ranges if slope}
        if not self._fits(parts, tests, costs):
            return {}
        for index in parts:
            self._change(0, index)
        return parts

    def _each_part(self) -> dict[int, _ReadoutPart]:
        if len(self._evaluations) > _MANY_READOUTS and all(map(self._is_another_row, range(4))):
            raise NotAMean  # That spares a search for each row's part.
        parts: dict[int, _ReadoutPart] = {}
        for index in range(len(self._evaluations)):
            if index not in self._copies and (part := self._part(index)).terms:
                parts[index] = part
                self._change(next(iter(parts)), index)  # Rows of data are refused at the second.
        return parts

    def _is_another_row(self, index: int) -> bool:
        """Returns whether the next evaluation's circuit differs by more than a change of basis."""
        try:
            self._change(index, index + 1)
        except QassayError as error:
            return isinstance(error, NotAMean)
        return False

    def _part(self, index: int) -> _ReadoutPart:
        readout, prober = self._evaluations[index].readout, self._prober

        def cost(value: Any) -> float:
            return self._value([*self._base[:index], value, *self._base[index + 1 :]])

        if isinstance(readout, OutcomeReadout):
            strings = diagonals.StringSearch(readout, cost, prober.draws, prober.precision).run()
            terms = moved({Pauli(z=mask): c for mask, c in strings.items()}, readout.qubits)
            if any(pauli.z >> self._evaluations[index].qubit_count for pauli in terms):
                raise unreadable(
                    "makes its cost from a bit that is measured before the circuit ends"
                )
            return _ReadoutPart(terms, functools.partial(diagonals.mean_of, strings))
        if isinstance(readout, StateReadout):
            terms = quadratics.find_terms(len(readout.qubits), cost, prober.draws, prober.precision)
            return _ReadoutPart(moved(terms, readout.qubits), functools.partial(expectation, terms))
        value = self._ranges[index].value(0.5)
        slope = self._slope(cost(value) - self._base_cost, value - self._base[index])
        return self._scaled(index, slope)

    def _slope(self, rise: float, run: float) -> float:
        return snapped(rise / run, 4 * self._prober.precision * self._size / run) if run else 0.0

    def _scaled(self, index: int, slope: float) -> _ReadoutPart:
        terms = {pauli: slope * c for pauli, c in self._ranges[index].terms.items() if slope}
        return _ReadoutPart(terms, lambda value: slope * value, slope)

    def _constant(
        self, parts: dict[int, _ReadoutPart], values: Sequence[Any], cost: float
    ) -> float:
        return cost - math.fsum(part.mean(values[index]) for index, part in parts.items())

    def _fits(
        self, parts: dict[int, _ReadoutPart], tests: list[list[Any]], costs: list[float]
    ) -> bool:
        pairs = zip([self._base, *tests], [self._base_cost, *costs], strict=True)
        misses = np.ptp([self._constant(parts, values, cost) for values, cost in pairs])
        rounding = 32 * self._prober.precision * self._size * max(len(parts), 4)
        return bool(misses <= rounding + _TOLERANCE * np.ptp([self._base_cost, *costs]))

    @functools.cached_property
    def _elsewhere(self) -> list[CircuitRun]:
        return self._prober.evaluations_at(self._other_point)

    def _change(self, first: int, second: int) -> Circuit | None:
        """Returns the fixed gates that lead from one evaluation's state to another's, if any."""
        if self._evaluations[first].bound is self._evaluations[second].bound:
            return None
        one, other = self._evaluations[first].bound, self._evaluations[second].bound
        if not bases.is_same_noise(one(), other()):
            raise _several_noises()
        change = self._difference(self._evaluations, first, second, True)
        has_channels = any(gate.name == CHANNEL for gate in change.gates)
        if has_channels:
            change = self._difference(self._evaluations, first, second, False)
        there = self._difference(self._elsewhere, first, second, not has_channels)
        if not bases.is_same(change, there):
            raise NotAMean
        model = one().reading.circuit.noise_model
        if has_channels or (change.gates and (model.gate_errors or model.readout_errors)):
            if not change.gates or any(len(gate.all_qubits) > 1 for gate in change.gates):
                raise _several_noises()
            if has_channels or model.gate_errors:
                self._caveat = "leaving out the noise of the gates that change its basis"
        return change

    def _difference(
        self, found: Sequence[CircuitRun], first: int, second: int, with_channels: bool
    ) -> Circuit:
        one, other = (self._gates(found[index].bound, with_channels) for index in (first, second))
        return bases.difference(one, other)

    def _joined(self, parts: dict[int, _ReadoutPart]) -> LinearCost:
        evaluations = self._evaluations
        main = min(parts, key=lambda i: (-evaluations[i].qubit_count, evaluations[i].gate_count))
        total: defaultdict[Pauli, float] = defaultdict(float)
        constant = self._constant(parts, self._base, self._base_cost)
        total[IDENTITY] = snapped(constant, 8 * self._prober.precision * self._size)
        spread = mixed_spread = 0.0
        for index, part in parts.items():
            readouts = evaluations[index].readout, self._elsewhere[index].readout
            if len({r.observable() for r in readouts if isinstance(r, MeanReadout)}) > 1:
                raise unreadable(
                    "measures an observable that changes with its weights or by chance"
                )
            change = self._change(main, index)
            if (terms := bases.pulled_back(part.terms, change) if change else part.terms) is None:
                raise NotAMean
            for pauli, coefficient in terms.items():
                total[pauli] += coefficient
            size = max(_radius(part.terms), abs(part.slope))
            spread = math.hypot(spread, evaluations[index].spread * size)
            mixed_spread = math.hypot(mixed_spread, evaluations[index].mixed_spread * size)
        floor = 1e-14 * max(map(abs, total.values())) if len(parts) > 1 else 0.0
        kept = {pauli: c for pauli, c in total.items() if abs(c) > floor}
        return LinearCost(main, kept, spread, mixed_spread, self._caveat)


def _several_noises() -> Exception:
    return unreadable("combines runs under different noise, as an extrapolation to zero noise does")
