"""Draws and simulates Cirq circuits. Qubits are those in use, sorted."""

from collections import Counter, deque
from typing import Any

import cirq
import numpy as np

from qassay.v1.editor_pb2 import Snapshot
from qassay_frontends.cirq.angles import is_symbolic
from qassay_frontends.cirq.gates import standard_gate
from qassay_runner.editor.bloch import probabilities_and_bloch
from qassay_runner.editor.gates import add_gate, check_size
from qassay_runner.editor.outcome import SimulatedState

BINDING = "cirq.resolve_parameters(circuit, values)"

# Cirq runs each shot in Python.
_MOST_AVERAGED = 1024

_Readings = list[tuple[Any, Any]]
"""Each measurement, in time order, with its bits[shot, qubit]."""


def draw(circuit: cirq.AbstractCircuit) -> Snapshot:
    """Returns a gate for each operation, moment by moment."""
    check_size(sum(map(len, circuit)))
    places = {qubit: place for place, qubit in enumerate(sorted(circuit.all_qubits()))}
    snapshot = Snapshot(framework="cirq", qubit_count=len(places), depth=len(circuit))
    for layer, moment in enumerate(circuit):
        for operation in moment:
            name, controls, angles = _describe(operation.untagged)
            qubits = [places[qubit] for qubit in operation.qubits]
            values = [angle if is_symbolic(angle) else float(angle) for angle in angles]
            add_gate(snapshot, name, qubits, controls, values, layer)
            if cirq.is_measurement(operation):
                snapshot.classical_bit_count += len(qubits)
    return snapshot


def parameter_names(circuit: cirq.AbstractCircuit) -> list[str]:
    return sorted(cirq.parameter_names(circuit))


def simulate(circuit: cirq.AbstractCircuit, shots: int, seed: int) -> SimulatedState:
    qubits = sorted(circuit.all_qubits())
    if any(qubit.dimension != 2 for qubit in qubits):
        raise ValueError("The circuit has a qudit. Use only qubits.")
    generator = np.random.RandomState(seed)
    # Cirq takes sympy's constants for parameters until it resolves some, and skips an empty table.
    circuit = cirq.resolve_parameters(circuit, {"": 0})
    flat = cirq.unroll_circuit_op(circuit, deep=True, tags_to_check=None)
    operations = list(flat.all_operations())
    body, finals = _split_off_final_measurements(operations)
    certain = next((k for k, op in enumerate(body) if not cirq.has_unitary(op)), len(body))
    simulator = cirq.Simulator(dtype=np.complex128, seed=generator)
    steps = simulator.simulate_moment_steps(cirq.Circuit(body[:certain]), qubit_order=qubits)
    start = deque(steps, maxlen=1).pop()
    state = start.state_vector()
    if certain == len(body):
        counts = _count(_sample(start, finals, shots, generator)) if finals else None
        return SimulatedState(state, *probabilities_and_bloch(state), counts, 0)

    averaged = min(shots, _MOST_AVERAGED)
    before = cirq.StateVectorSimulationState(
        qubits=qubits, initial_state=state, prng=generator, dtype=np.complex128
    )
    probabilities, bloch = np.zeros(len(state)), np.zeros((len(qubits), 3))
    for _ in range(averaged):
        shot = before.copy()
        for operation in body[certain:]:
            cirq.act_on(operation, shot)
        state = shot.target_tensor.reshape(-1)
        own_probabilities, own_bloch = probabilities_and_bloch(state)
        probabilities += own_probabilities / averaged
        bloch += own_bloch / averaged
    counts = None
    if flat.has_measurements():
        counts = _count(_recorded(simulator.run(flat, repetitions=shots).records, operations))
    return SimulatedState(state, probabilities, bloch, counts, averaged)


def _describe(operation: Any) -> tuple[str, int, tuple[Any, ...]]:
    """Returns an operation's name, in Qiskit if it has one there, its controls and its angles."""
    if isinstance(operation, cirq.ClassicallyControlledOperation):
        name, controls, angles = _describe(operation.without_classical_controls().untagged)
        return f"if_{name}", controls, angles
    gate = operation.gate
    if isinstance(gate, cirq.ControlledGate):
        count = gate.num_controls()
        name, controls, angles = _describe(gate.sub_gate.on(*operation.qubits[count:]))
        states = list(gate.control_values.expand())
        suffix = "" if states == [(1,) * count] else "_o"  # As Qiskit marks an open control.
        return "c" * count + name + suffix, count + controls, angles
    if isinstance(gate, cirq.MeasurementGate):
        return "measure", 0, ()
    if isinstance(gate, cirq.ResetChannel):
        return "reset", 0, ()
    if found := standard_gate(gate):
        name, angles, _, controls = found[0]
        return "c" * controls + name, controls, angles
    kind = type(operation if gate is None else gate).__name__
    return kind.removesuffix("Gate") or kind, 0, ()


def _split_off_final_measurements(operations: list[Any]) -> tuple[list[Any], list[Any]]:
    """Returns the operations that act, and the measurements that nothing later depends on."""
    body, finals = [], []
    needed: set[Any] = set()
    for operation in reversed(operations):
        wires = {*operation.qubits, *cirq.measurement_keys_touched(operation)}
        if isinstance(operation.gate, cirq.MeasurementGate) and needed.isdisjoint(wires):
            finals.append(operation)
        else:
            body.append(operation)
            needed |= wires
    return body[::-1], finals[::-1]


def _sample(step: Any, finals: list[Any], shots: int, generator: Any) -> _Readings:
    """Measures a state that is already simulated, for which each key must be distinct."""
    renamed = [final.gate.with_key(str(k)).on(*final.qubits) for k, final in enumerate(finals)]
    sampled = step.sample_measurement_ops(renamed, shots, seed=generator)
    return [(final, sampled[str(k)]) for k, final in enumerate(finals)]


def _recorded(records: Any, operations: list[Any]) -> _Readings:
    readings = []
    seen: Counter[str] = Counter()
    for operation in filter(cirq.is_measurement, operations):
        key = cirq.measurement_key_name(operation)
        readings.append((operation, records[key][:, seen[key]]))
        seen[key] += 1
    return readings


def _count(readings: _Readings) -> dict[str, int]:
    """Returns the counts of all measured bits, in the order of their qubits and then of time."""
    columns: list[tuple[Any, Any]] = []
    for operation, bits in readings:
        # The measurement of a Pauli string has one bit, however many qubits.
        columns += zip(operation.qubits, bits.T, strict=False)
    columns.sort(key=lambda column: column[0])
    digits = np.stack([bits for _, bits in columns], axis=1).astype(np.uint8) + ord("0")
    return Counter(row.tobytes().decode() for row in digits)
