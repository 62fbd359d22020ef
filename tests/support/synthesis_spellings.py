"""Honest candidates for users' own states and gates, in varied spellings, each with its config."""

import itertools

import numpy as np
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, Statevector

from qassay_engine.gates import STANDARD_GATES

EVERY_GATE = [name.upper() for name in STANDARD_GATES] + ["I", "CCCX", "CCCSX"]
FROM_QISKIT = """\
from qiskit import QuantumCircuit
from qiskit.circuit.random import random_circuit
def build(n):
    inner, circuit = random_circuit(n, 3, seed={seed}), QuantumCircuit(n)
    {wrapping}
    return circuit
"""
WRAPPINGS = [
    "circuit.compose(inner, inplace=True)",
    "circuit.append(inner.to_gate(), range(n))",
    "circuit.append(inner.inverse().to_gate().inverse(annotated=True), range(n))",
]
CIRQ_TOFFOLI = """\
import cirq
def build(n):
    return cirq.Circuit(cirq.decompose(cirq.TOFFOLI(*cirq.LineQubit.range(n))))
"""
QFT_LOOP = """\
OPENQASM 3.0;
include "stdgates.inc";
qubit[4] q;
for int high in [3:-1:0] {
    h q[high];
    for int low in [0:high - 1] { ctrl @ p(pi / 2 ** (high - low)) q[low], q[high]; }
}
swap q[0], q[3];
swap q[1], q[2];
"""
TRAINED = """\
from qiskit.circuit.library import n_local
def build(n):
    return n_local(n, ["rz", "ry", "rz"], "cz", "linear", reps={layers})
"""


def _pairs(array):
    return np.stack([array.real, array.imag], axis=-1).tolist()


def _random_cases(numbers_of):
    """Yields random circuits of standard gates. Every fifth has another circuit as its target."""
    for seed in itertools.count():
        width = 2 + seed % 3
        circuit = random_circuit(width, 3, seed=seed)
        meant = circuit if seed % 5 else QuantumCircuit(width)
        programs = [FROM_QISKIT.format(seed=seed, wrapping=wrapping) for wrapping in WRAPPINGS]
        programs += [qasm2.dumps(circuit), qasm3.dumps(circuit)]
        key, numbers = numbers_of(meant)
        targets = [{key: _pairs(numbers)}, {key: _pairs(numbers.round(4))}]
        targets += [{"qasm": qasm2.dumps(meant)}, {"qasm": qasm3.dumps(meant)}]
        cost = ("two_qubit_gates", "depth", "t_count")[seed // 3 % 3]
        config = {"target": targets[seed % 4], "cost": cost, "allowed_gates": EVERY_GATE}
        yield programs[seed // 2 % 5], config


def states():
    for layers, placement in ((1, {"coupling": "line"}), (3, {"device": "fake:manila"})):
        amplitudes = [0, 0.577, [0, 0.577], 0, -0.577, 0, 0, 0]
        yield TRAINED.format(layers=layers), {"target": {"amplitudes": amplitudes}, **placement}
    yield from _random_cases(lambda circuit: ("amplitudes", Statevector(circuit).data))


def gates():
    yield CIRQ_TOFFOLI, {"coupling": "line", "allowed_gates": EVERY_GATE}
    yield QFT_LOOP, {"target": {"name": "QFT4"}, "allowed_gates": EVERY_GATE}
    for layers in (2, 3):
        yield TRAINED.format(layers=layers), {"target": {"name": "swap"}, "device": "manila"}
        yield TRAINED.format(layers=2 * layers), {"cost": "t_count", "coupling": "line"}
    yield from _random_cases(lambda circuit: ("matrix", Operator(circuit).data))
