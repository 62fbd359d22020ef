"""Lists the operations that one of Cirq's simulators really applies, its noise included."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cirq
from cirq.sim.simulator import split_into_matching_protocol_then_general


class NoisyOperations(NamedTuple):
    """Operations in time order, and the places of those that a noise model added."""

    operations: list[Any]
    added: frozenset[int] = frozenset()


def as_simulated(
    simulator: Any, circuit: Any, *, is_sampled: bool, is_resolved: bool
) -> NoisyOperations:
    """Returns what a simulator with noise does for a circuit.

    Cirq first runs the operations that need no parameter and no measurement, and then the rest.
    It adds noise to each part by itself, so the result is not always that of `with_noise`.

    Args:
        is_sampled: Whether the call is `run`, and not `simulate`.
        is_resolved: Whether the simulator was given numbers in place of the circuit's symbols.
    """
    may_run_first = getattr(simulator, "_can_be_in_run_prefix", None)
    parts = [circuit]
    if may_run_first and may_run_first(simulator.noise):
        numbers = dict.fromkeys(cirq.parameter_names(circuit), 0.5)

        def runs_first(operation: Any) -> bool:
            if cirq.is_parameterized(operation) and not (is_sampled or is_resolved):
                return False
            return bool(may_run_first(cirq.resolve_parameters(operation, numbers)))

        parts = list(split_into_matching_protocol_then_general(circuit, runs_first))
    operations = []
    for part in filter(len, parts):
        moments = simulator.noise.noisy_moments(part, sorted(part.all_qubits()))
        noisy = list(cirq.flatten_to_ops(moments))
        if is_sampled and may_run_first and all(map(_is_measurement, part.all_operations())):
            noisy = _before_sampling(noisy)
        operations += noisy
    own = {id(operation) for operation in circuit.all_operations()}
    # A model may replace gates, and then only its channels can be told from them.
    is_intact = own <= set(map(id, operations))
    added = frozenset(
        place
        for place, operation in enumerate(operations)
        if id(operation) not in own and (is_intact or is_channel(operation))
    )
    return NoisyOperations(operations, added)


def without_late_noise(given: NoisyOperations, *, is_sampled: bool) -> NoisyOperations:
    """Drops the noise that follows the readout of its qubits, which no outcome shows.

    Unless the circuit is sampled, a measurement that controls a gate is no readout.
    """
    operations = given.operations
    if not any(map(_is_measurement, operations)):
        return given
    tested = {key for operation in operations for key in cirq.control_keys(operation)}
    is_noise = [place in given.added or is_channel(one) for place, one in enumerate(operations)]
    read_at: dict[Any, float] = {}
    for place, operation in enumerate(operations):
        if not is_noise[place]:
            is_readout = _is_measurement(operation) and (
                is_sampled or operation.gate.mkey not in tested
            )
            read_at.update(dict.fromkeys(operation.qubits, place if is_readout else math.inf))
    kept = []
    for place, operation in reversed(list(enumerate(operations))):
        is_late = all(read_at.get(qubit, math.inf) < place for qubit in operation.qubits)
        if not (is_noise[place] and is_late):
            kept.append(place)
            read_at.update(dict.fromkeys(operation.qubits, math.inf))
    kept.reverse()
    added = frozenset(new for new, old in enumerate(kept) if old in given.added)
    return NoisyOperations([operations[place] for place in kept], added)


def holds_noise(value: Any) -> bool:
    """Returns whether a noise model, or that of a simulator, adds anything."""
    return bool((value if isinstance(value, cirq.NoiseModel) else value.noise) != cirq.NO_NOISE)


def is_channel(operation: Any) -> bool:
    """Returns whether an operation is noise, and neither a gate, a measurement nor a reset."""
    gate = operation.gate
    if isinstance(gate, cirq.ResetChannel | cirq.StatePreparationChannel):
        return False
    if not (hasattr(gate, "_kraus_") or hasattr(gate, "_mixture_")):
        return False
    return not (cirq.is_measurement(gate) or cirq.has_unitary(gate)) and cirq.has_kraus(gate)


def _is_measurement(operation: Any) -> bool:
    return isinstance(operation.gate, cirq.MeasurementGate)


def _before_sampling(operations: Sequence[Any]) -> list[Any]:
    """Orders final measurements and their noise as Cirq does when it samples one final state.

    It skips the noise after a measurement only if that is on exactly the measurement's qubits.
    """
    measured, noise = set(), []
    for operation in operations:
        if _is_measurement(operation):
            measured.add(operation.qubits)
        elif operation.qubits not in measured:
            noise.append(operation)
    return noise + list(filter(_is_measurement, operations))
