"""The proof that a parameter is dead, against differences of Qiskit's own expectation values."""

import numpy as np
import pytest
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.circuit.library import RYGate
from qiskit.quantum_info import SparsePauliOp, Statevector

from qassay_engine.lowering import lower
from qassay_engine.observable import parse_observable
from qassay_frontends import observable_to_text
from qassay_frontends.qiskit.circuits import circuit_to_proto
from qassay_lint.dead import live_parameters
from qassay_wire.circuits import circuit_from_proto

CIRCUIT_COUNT = 150
WIDTH = 4
CLIFFORDS = {"h": 1, "s": 1, "x": 1, "sx": 1, "cx": 2, "cz": 2, "swap": 2}
ROTATIONS = {"rx": 1, "ry": 1, "rz": 1, "p": 1, "rzz": 2, "rxx": 2, "rzx": 2}
OTHER_FIXED = {"t": 1, "ch": 2, "ccx": 3}
OTHER_ROTATIONS = {"crx": 2, "cp": 2, "cry": 2, "cccry": 4}


def random_circuit(rng, *, general):
    """Unless `general`, it has only Cliffords and rotations with a parameter each."""
    fixed = CLIFFORDS | (OTHER_FIXED if general else {})
    gates = fixed | ROTATIONS | (OTHER_ROTATIONS if general else {})
    circuit, t = QuantumCircuit(WIDTH), ParameterVector("t", 16)
    if general and rng.random() < 0.2:
        circuit.initialize([0.6, 0, 0, 0.8j], rng.permutation(WIDTH)[:2].tolist())
    for k, name in enumerate(rng.choice(list(gates), rng.integers(3, 16))):
        qubits = rng.permutation(WIDTH)[: gates[name]].tolist()
        earlier = t[int(rng.integers(k + 1))]
        angles = [t[k], 2 * t[k] + 0.3, *([earlier, -earlier, t[k] * earlier] if general else [])]
        angle = angles[rng.integers(len(angles))]
        if name == "cccry":
            circuit.append(RYGate(angle).control(3, annotated=True), qubits)
        else:
            getattr(circuit, name)(*([] if name in fixed else [angle]), *qubits)
    return circuit


def random_observable(rng):
    labels = {"".join(rng.choice(list("IIZZXY"), WIDTH)) for _ in range(rng.integers(1, 4))}
    return SparsePauliOp(sorted(labels), rng.choice([-1.0, 1.0], len(labels)))


def moving_parameters(circuit, observable, rng):
    def cost(point):
        return Statevector(circuit.assign_parameters(point)).expectation_value(observable).real

    moving = set()
    for point in rng.uniform(0, 2 * np.pi, (2, circuit.num_parameters)):
        here = cost(point)
        for k, step in enumerate(np.eye(len(point))):
            if k not in moving and abs(cost(point + 0.7 * step) - here) > 1e-11:
                moving.add(k)
    return moving


@pytest.mark.parametrize("general", [False, True])
def test_no_live_parameter_is_called_dead_and_a_certain_answer_misses_none(general):
    dead_count = uncertain_count = 0
    for seed in range(CIRCUIT_COUNT):
        rng = np.random.default_rng(seed)
        circuit, observable = random_circuit(rng, general=general), random_observable(rng)
        moving = moving_parameters(circuit, observable, rng)
        lowered = lower(circuit_from_proto(circuit_to_proto(circuit))[0])
        terms = parse_observable(observable_to_text(observable), WIDTH)
        for most_visits in (0, 5, 10**6):
            live = live_parameters(lowered, terms, most_visits)
            assert live.parameters >= moving, seed
            assert not live.certain or live.parameters == moving, seed
            uncertain_count += not live.certain
        assert live.certain or general, seed
        dead_count += circuit.num_parameters - len(live.parameters)
    assert dead_count > CIRCUIT_COUNT
    assert uncertain_count > 0
