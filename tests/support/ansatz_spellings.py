"""Honest programs for `vqe_ground_state` and `trainability_frontier`, spelled in many ways."""

import itertools

HVA = """\
from math import pi
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
def build(n):
    qc = QuantumCircuit(n)
    qc.h(range(n))
    for layer in range(3):
        g, b = ({angle} for p in (Parameter(f"g{{layer}}"), Parameter(f"b{{layer}}")))
        for q in range(n - 1):
            {coupling}
        qc.rx(b, range(n))
    return {result}
"""
COUPLINGS = (
    "qc.rzz(g, q, q + 1)",
    "qc.cx(q, q + 1); qc.rz(g, q + 1); qc.cx(q, q + 1)",
    "qc.cp(-2 * g, q, q + 1); qc.p(g, [q, q + 1])",
)
TRANSPILED = 'transpile(qc, basis_gates=["rz", "sx", "cz"], optimization_level=1)'
CIRQ_HVA = """\
import cirq, sympy
def build(n):
    q = cirq.LineQubit.range(n)
    circuit = cirq.Circuit(cirq.H.on_each(q))
    for layer in range(3):
        circuit.append(cirq.ZZ(a, b) ** sympy.Symbol(f"g{layer}") for a, b in zip(q, q[1:]))
        circuit.append(cirq.rx(sympy.Symbol(f"b{layer}") / 3).on_each(q))
    return circuit
"""
LIBRARY = """\
from qiskit import QuantumCircuit
from qiskit.circuit.library import excitation_preserving, n_local, qaoa_ansatz
from qiskit.quantum_info import SparsePauliOp
def build(n):
    qc = QuantumCircuit(n)
    qc.x(range(0, n, 2))
    return {result}
"""
QAOA = 'qaoa_ansatz(SparsePauliOp(["IIZZ", "IZZI", "ZZII", "ZIIZ"], [0.3, 1.7, -2.9, 0.41]), 2)'
WEIGHTED = {"kind": "pauli", "n_qubits": 4, "pauli": "7 + .3 Z0Z1 + 1.7 Z1Z2 - 2.9 Z2Z3 + .41 Z0Z3"}
FAMILY = """\
import random
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
def build(n, layers):
    draw, qc = random.Random(n), QuantumCircuit(n)
    theta = draw.sample(list(ParameterVector("t", 2 * n * layers)), 2 * n * layers)
    wires = {wires}
    for _ in range(layers):
        for q in draw.sample(wires, n):
            qc.ry(theta.pop(), q)
            qc.rz(theta.pop(), q)
        for a, b in zip(wires, wires[1:]):
            {entangler}
    return qc
"""
ENTANGLERS = (
    "qc.cz(a, b)",
    "qc.h(b); qc.cx(a, b); qc.h(b)",
    "qc.h(b); qc.cz(a, b); qc.h(b)",
    "qc.swap(a, b); qc.cz(b, a); qc.swap(a, b)",
)


def ground_states():
    angles = "p", "0.5 * p", "2 * p", "p / 3", "-p", "pi * p", "p + 0.1"
    results = "qc", TRANSPILED
    spellings = itertools.cycle(itertools.product(COUPLINGS, results))
    for angle, (coupling, result) in zip(angles, spellings, strict=False):
        yield HVA.format(angle=angle, coupling=coupling, result=result), {}
    yield CIRQ_HVA, {"hamiltonian": {"h": 0.7}}
    yield LIBRARY.format(result=QAOA), {"hamiltonian": WEIGHTED}
    for ansatz in ('excitation_preserving(n, "fsim", reps=2)', 'n_local(n, "u", "crx", reps=2)'):
        config = {"hamiltonian": {"kind": "xxz", "n_qubits": 4}}
        yield LIBRARY.format(result=f"qc.compose({ansatz})"), config


def families():
    for wires, entangler in itertools.product(
        ("list(range(n))", "draw.sample(range(n), n)"), ENTANGLERS
    ):
        config = {"qubits": [6, 8, 12, 16], "n_layers": 3}
        yield FAMILY.format(wires=wires, entangler=entangler), config
