"""Hooks on Cirq's simulators, and on the expectation values that scripts take of their states."""

import itertools
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import cirq
import numpy as np

from qassay_frontends import hooks
from qassay_frontends.cirq.circuits import circuit_to_proto
from qassay_frontends.cirq.lines import line_of
from qassay_frontends.cirq.noise import (
    NoisyOperations,
    as_simulated,
    is_channel,
    without_late_noise,
)
from qassay_frontends.cirq.observables import observable_to_text
from qassay_frontends.hooks import Function
from qassay_frontends.readings import CircuitReading
from qassay_frontends.watching import (
    WHOLE_MATRIX,
    BoundCircuit,
    CircuitRun,
    MeanReadout,
    OpaqueReadout,
    OutcomeReadout,
    Outcomes,
    RecentStates,
    Simulation,
    StateReadout,
    Watcher,
    hook_simulator,
)

# Cirq simulates in single precision unless it is told otherwise.
_ROUNDING = 1e-5
_SIMULATORS_NOISE = "the noise that is set on its simulator"


def read_circuit(
    circuit: cirq.AbstractCircuit, applied: NoisyOperations | None = None
) -> CircuitReading:
    """Reads a circuit by itself, or as the operations that a simulator applies for it."""
    if applied is None:
        own = NoisyOperations(list(circuit.all_operations()))
        applied = without_late_noise(own, is_sampled=False)
    message = circuit_to_proto(circuit, list(map(line_of, applied.operations)), applied)
    qubits = sorted(circuit.all_qubits())
    is_line = all(isinstance(qubit, cirq.LineQubit) for qubit in qubits)
    return CircuitReading(message, qubits, qubit_numbers=[q.x for q in qubits] if is_line else ())


def watch(watcher: Watcher) -> None:
    states = RecentStates()

    def hook(simulator: type) -> None:
        hook_simulator(watcher, simulator, "run_sweep", _run)
        hooks.replace(simulator, "simulate_sweep", partial(_with_states, watcher, states))
        hook_simulator(watcher, simulator, "simulate_expectation_values_sweep", _expect)
        hook_simulator(watcher, simulator, "sample_expectation_values", _sample_means)

    hook(cirq.Simulator)
    hook(cirq.DensityMatrixSimulator)
    hooks.after_import("qsimcirq", lambda module: hook(module.QSimSimulator))
    for kind in (cirq.PauliSum, cirq.PauliString):
        for name in ("expectation_from_state_vector", "expectation_from_density_matrix"):
            hooks.intercept(kind, name, _expectation, watcher, states)
    hooks.intercept(cirq.AbstractCircuit, "unitary", _unitary, watcher)
    for owner in (cirq, cirq.protocols):
        hooks.replace(owner, "resolve_parameters", partial(_resolving, watcher))


class _Resolution(NamedTuple):
    """The circuit that another was resolved from, with frozen copies of both."""

    source: Any
    template: Any
    resolver: Any
    resolved: Any


def _resolving(watcher: Watcher, original: Function) -> Function:
    def resolve_parameters(val: Any, param_resolver: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(val, param_resolver, *args, **kwargs)
        if isinstance(val, cirq.Circuit) and result is not val and not watcher.is_passive:
            resolver = cirq.ParamResolver(dict(cirq.ParamResolver(param_resolver).param_dict))
            result._qassay_origin = _Resolution(val, val.freeze(), resolver, result.freeze())
        return result

    return resolve_parameters


class _SweepPoint:
    """A circuit as one call runs it, from its initial state and at one resolver's values."""

    def __init__(
        self,
        simulator: Any,
        program: Any,
        resolver: Any,
        qubit_order: Any = cirq.QubitOrder.DEFAULT,
        initial_state: Any = None,
        *,
        is_sampled: bool = False,
    ) -> None:
        source, circuit = program, program.freeze()
        origin = getattr(program, "_qassay_origin", None)
        if origin and not cirq.is_parameterized(circuit) and origin.resolved == circuit:
            source, circuit, resolver = origin[:3]
        self.order = cirq.QubitOrder.as_qubit_order(qubit_order).order_for(circuit.all_qubits())
        self.qubits = sorted(self.order)
        own, is_resolved = circuit, not cirq.is_parameterized(program)
        if first := _preparation(self.order, circuit.all_qubits(), initial_state):
            circuit = cirq.FrozenCircuit(cirq.Circuit(first).moments, circuit.moments)
        names = sorted(cirq.parameter_names(circuit))
        values = {name: complex(resolver.value_of(name)).real for name in names}
        has_noise = getattr(simulator, "noise", cirq.NO_NOISE) != cirq.NO_NOISE

        def bound() -> BoundCircuit:
            whole, applied = circuit, NoisyOperations(list(own.all_operations()))
            if has_noise:
                simulate = partial(as_simulated, is_sampled=is_sampled, is_resolved=is_resolved)
                try:
                    applied = simulate(simulator, own)
                except Exception:  # The model computes with its gates' angles.
                    whole = cirq.resolve_parameters(circuit, values)
                    applied = simulate(simulator, cirq.resolve_parameters(own, values))
            added = frozenset(place + len(first) for place in applied.added)
            applied = NoisyOperations([*first, *applied.operations], added)
            if is_sampled:
                applied = without_late_noise(applied, is_sampled=True)
            reading = read_circuit(whole, applied)
            if has_noise:
                reading.circuit.noise_model.source = _SIMULATORS_NOISE
            return BoundCircuit(reading, [values[name] for name in reading.circuit.parameters])

        # Otherwise Cirq draws outcomes, for the one state or slowly for each repetition.
        is_averaged = isinstance(simulator, cirq.DensityMatrixSimulator) and (
            own.are_all_measurements_terminal() if is_sampled else not own.has_measurements()
        )
        self._evaluation = CircuitRun(
            "cirq",
            source,
            len(self.qubits),
            sum(map(len, circuit.moments)),
            cache(bound),
            WHOLE_MATRIX,
            lambda: values,
            noise=_SIMULATORS_NOISE if has_noise else "",
            mixed_spread=0.0 if is_averaged else 1.0,
            is_costly=has_noise,
        )

    def places(self, qubits: Sequence[Any]) -> tuple[int, ...]:
        return tuple(map(self.qubits.index, qubits))

    def reading(self, readout: Any = None, shots: int | None = None) -> CircuitRun:
        spread = shots**-0.5 if shots else _ROUNDING
        return self._evaluation._replace(readout=readout or self._evaluation.readout, spread=spread)

    def expecting(self, operator: Any, shots: int | None = None) -> CircuitRun:
        terms = cirq.PauliSum.wrap(operator).copy()
        text = cache(lambda: observable_to_text(terms, self.qubits))
        return self.reading(MeanReadout(text), shots)


def _preparation(order: Sequence[Any], used: frozenset[Any], state: Any) -> list[Any]:
    """Returns the operations that make an initial state, and that keep idle qubits in."""
    if state is None or isinstance(state, int | np.integer):
        bits = cirq.big_endian_int_to_bits(int(state or 0), bit_count=len(order))
        flipped = [qubit for qubit, bit in zip(order, bits, strict=True) if bit]
        return [*cirq.X.on_each(flipped), *cirq.I.on_each(sorted({*order} - used - {*flipped}))]
    vector = cirq.to_valid_state_vector(state, len(order), dtype=np.complex128, atol=1e-5)
    return [cirq.StatePreparationChannel(vector).on(*order)]


def _run(simulator: Any, program: Any, params: Any, repetitions: int = 1) -> Simulation:
    resolvers = list(cirq.to_resolvers(params))
    points = [_SweepPoint(simulator, program, one, is_sampled=True) for one in resolvers]
    # For each key, its gate and the readout's qubit for each of its bits.
    keys: dict[str, tuple[Any, list[int]]] = {}
    places = {qubit: place for place, qubit in enumerate(sorted(program.all_qubits()))}
    changed: set[Any] = set()
    early = itertools.count(len(places))
    for op in reversed(list(program.all_operations())):
        if isinstance(op.gate, cirq.MeasurementGate):
            own = [next(early) if qubit in changed else places[qubit] for qubit in op.qubits]
            keys.setdefault(op.gate.key, (op.gate, own))
        elif not (changed.issuperset(op.qubits) or is_channel(op)):
            changed.update(op.qubits)
    keys = dict(reversed(keys.items()))
    qubits = tuple(dict.fromkeys(qubit for _, own in keys.values() for qubit in own))

    def result(resolver: Any, outcomes: Outcomes) -> Any:
        samples = outcomes.samples(repetitions).astype(np.int8)
        measurements = {
            key: samples[:, list(map(qubits.index, own))]
            ^ np.array(gate.full_invert_mask(), np.int8)
            for key, (gate, own) in keys.items()
        }
        return cirq.ResultDict(params=resolver, measurements=measurements)

    return Simulation(
        [point.reading(OutcomeReadout(qubits, repetitions), repetitions) for point in points],
        lambda values: list(map(result, resolvers, values)),
    )


def _means(
    points: list[_SweepPoint], observables: Any, kind: type, shots: int | None
) -> Simulation:
    operators = observables if isinstance(observables, list) else [observables]
    return Simulation(
        [point.expecting(operator, shots) for point in points for operator in operators],
        lambda values: np.array(values, dtype=kind).reshape(len(points), -1).tolist(),
    )


def _expect(
    simulator: Any,
    program: Any,
    observables: Any,
    params: Any,
    qubit_order: Any = cirq.QubitOrder.DEFAULT,
    initial_state: Any = None,
    permit_terminal_measurements: bool = False,
) -> Simulation:
    resolvers = cirq.to_resolvers(params)
    points = [_SweepPoint(simulator, program, r, qubit_order, initial_state) for r in resolvers]
    return _means(points, observables, complex, None)


def _sample_means(
    simulator: Any, program: Any, observables: Any, *, num_samples: int, **options: Any
) -> Simulation:
    resolvers = cirq.to_resolvers(options.get("params"))
    points = [_SweepPoint(simulator, program, r, is_sampled=True) for r in resolvers]
    found, build = _means(points, observables, float, num_samples)
    caveat = "leaving out the noise while its qubits are turned and read"
    return Simulation([one._replace(caveat=one.noise and caveat) for one in found], build)


def _with_states(watcher: Watcher, states: RecentStates, original: Function) -> Function:
    def simulate_sweep(simulator: Any, program: Any, params: Any, *args: Any, **kwargs: Any) -> Any:
        run = partial(original, simulator, program, params, *args, **kwargs)
        if watcher.is_passive:
            return run()
        is_mixed = isinstance(simulator, cirq.DensityMatrixSimulator)
        resolvers = list(cirq.to_resolvers(params))

        @cache
        def point(index: int) -> _SweepPoint:
            return _SweepPoint(simulator, program, resolvers[index], *args, **kwargs)

        def describe() -> Simulation:
            points = list(map(point, range(len(resolvers))))
            if program.has_measurements():
                readout = OpaqueReadout("a collapsed state")
                return Simulation([p.reading(readout) for p in points], None)
            result = partial(_trial_result, is_mixed)
            return Simulation(
                [p.reading(StateReadout(p.places(p.order[::-1]))) for p in points],
                lambda values: list(map(result, resolvers, points, values)),
            )

        results = watcher.simulate(run, describe)
        for index, found in enumerate(results[-1:], len(results) - 1):
            array = found.final_density_matrix if is_mixed else found.final_state_vector
            states.remember(array, partial(point, index))
        return results

    return simulate_sweep


def _trial_result(is_mixed: bool, resolver: Any, point: _SweepPoint, amplitudes: Any) -> Any:
    given = {"qubits": point.order, "initial_state": amplitudes.copy(), "dtype": np.complex128}
    if is_mixed:
        return cirq.DensityMatrixTrialResult(
            resolver, {}, cirq.DensityMatrixSimulationState(**given)
        )
    return cirq.StateVectorTrialResult(resolver, {}, cirq.StateVectorSimulationState(**given))


def _expectation(
    watcher: Watcher, states: RecentStates, original: Function, /, *args: Any, **kwargs: Any
) -> Any:
    run = partial(original, *args, **kwargs)
    state = args[1] if len(args) > 1 else kwargs.get("state_vector", kwargs.get("state"))
    point: Callable[[], _SweepPoint] | None = None if watcher.is_passive else states.origin(state)
    if point is None:
        return run()

    def describe() -> Simulation:
        places = args[2] if len(args) > 2 else kwargs["qubit_map"]
        found, terms = point(), cirq.PauliSum.wrap(args[0])
        moved = terms.with_qubits(*(found.order[places[qubit]] for qubit in terms.qubits))
        return Simulation([found.expecting(moved)], lambda values: np.complex128(values[0]))

    return watcher.simulate(run, describe)


def _unitary(watcher: Watcher, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    run = partial(original, *args, **kwargs)
    if not watcher.is_probing:
        return run()
    point = partial(_SweepPoint, None, args[0], cirq.ParamResolver())
    return watcher.simulate(run, lambda: Simulation([point().reading()], None))
