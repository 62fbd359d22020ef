"""Qiskit circuits for the engine's tests, and the way from them to the engine."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import (
    PauliEvolutionGate,
    UnitaryGate,
    get_standard_gate_name_mapping,
)
from qiskit.quantum_info import SparsePauliOp, random_statevector, random_unitary

from qassay_engine.cost import Cost
from qassay_engine.lowering import lower
from qassay_engine.observable import parse_observable
from qassay_engine.statevector.cost_plan import CostPlan
from qassay_frontends import observable_to_text
from qassay_frontends.qiskit.circuits import circuit_to_proto
from qassay_wire.circuits import circuit_from_proto

GATES = [
    gate
    for name, gate in get_standard_gate_name_mapping().items()
    if name not in ("measure", "reset", "delay", "global_phase")
]
CLIFFORDS = [
    get_standard_gate_name_mapping()[name]
    for name in ("h", "s", "sdg", "sx", "x", "y", "cx", "cy", "cz", "swap", "iswap", "ecr")
]


def lowered(circuit):
    return lower(circuit_from_proto(circuit_to_proto(circuit))[0])


def cost_of(circuit, observable):
    text = observable_to_text(observable)
    return Cost(lowered(circuit), parse_observable(text, circuit.num_qubits))


def plan_of(circuit, observable):
    return CostPlan(cost_of(circuit, observable))


def hea(n, layers, entangler="cz", rotations=("ry", "rz"), fixed=None):
    """Layers of rotations on each qubit, any `fixed` gate on each, then a chain."""
    circuit = QuantumCircuit(n)
    angles = iter(ParameterVector("t", n * layers * len(rotations)))
    for _ in range(layers):
        for q in range(n):
            for name in rotations:
                getattr(circuit, name)(next(angles), q)
            if fixed:
                getattr(circuit, fixed)(q)
        for q in range(n - 1 if entangler else 0):
            getattr(circuit, entangler)(q, q + 1)
    return circuit


def random_observable(rng, n, term_count=4, weight=3):
    terms = [("", [], rng.normal())]
    for _ in range(term_count):
        qubits = rng.permutation(n)[: rng.integers(1, min(weight, n) + 1)].tolist()
        terms.append(("".join(rng.choice(list("XYZZ"), len(qubits))), qubits, rng.normal()))
    return SparsePauliOp.from_sparse_list(terms, n)


def random_circuit(rng, n, gate_count, parameter_count=4):
    """Every kind of gate, with shared parameters and nonlinear angles."""
    theta = ParameterVector("t", parameter_count)

    def angle():
        a, b = (theta[k] for k in rng.integers(parameter_count, size=2))
        choices = [a, a, -2 * a + 0.3, a + b / 2, a * b / 7, a.sin(), (a / 4).exp() / (b + 9)]
        choices += [rng.normal(), np.pi / 2, np.pi]
        return choices[rng.integers(len(choices))]

    circuit = QuantumCircuit(n)
    if rng.random() < 0.3:
        qubits = rng.permutation(n)[:2].tolist()
        circuit.initialize(random_statevector(2 ** len(qubits), seed=rng), qubits)
    for q in range(n):
        if rng.random() < 0.8:
            circuit.ry(theta[q % parameter_count], q)
    circuit.rx(theta[0], 0)
    for _ in range(gate_count):
        gate = GATES[rng.integers(len(GATES))]
        gate = gate.base_class(*(angle() for _ in gate.params))
        if rng.random() < 0.05:
            gate = UnitaryGate(random_unitary(2 ** rng.integers(1, 3), seed=rng))
        if rng.random() < 0.15:
            count = int(rng.integers(1, 4))
            gate = gate.control(count, ctrl_state=int(rng.integers(2**count)), annotated=True)
        if gate.num_qubits <= n:
            circuit.append(gate, rng.permutation(n)[: gate.num_qubits].tolist())
    return circuit


def random_pauli_circuit(rng, n, rotation_count, scales=(1, 1, -1, 2)):
    """Cliffords, and rotations about any string by aθ + b with a θ for each."""
    circuit = QuantumCircuit(n)
    for theta in ParameterVector("t", rotation_count):
        for _ in range(rng.integers(3)):
            gate = CLIFFORDS[rng.integers(len(CLIFFORDS))]
            if gate.num_qubits <= n:
                circuit.append(gate, rng.permutation(n)[: gate.num_qubits].tolist())
        qubits = rng.permutation(n)[: rng.integers(1, min(n, 3) + 1)].tolist()
        string = SparsePauliOp("".join(rng.choice(list("XYZ"), len(qubits))), 0.5)
        angle = int(rng.choice(scales)) * theta + rng.choice([0, rng.normal()])
        circuit.compose(PauliEvolutionGate(string, angle).definition, qubits, inplace=True)
    return circuit
