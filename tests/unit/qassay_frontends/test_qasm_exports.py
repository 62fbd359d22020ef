"""OpenQASM as Amazon Braket and Qiskit write and read it."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.quantum_info import Operator, Statevector
from scipy.linalg import block_diag, expm

from qassay_frontends.qasm.program import read_program
from qassay_wire.circuits import circuit_from_proto
from support.circuit_matrices import unitary

T = 0.7
PHASE = np.exp(1j * T)


def axis(angle):
    return np.array([[0, np.exp(-1j * angle)], [np.exp(1j * angle), 0]])


def matrix(code):
    circuit = read_program(code).circuit
    circuit_from_proto(circuit)
    return unitary(circuit, [T])


# As the Braket SDK's `to_unitary` gives them: the first qubit is the highest bit.
BRAKET = {
    "cphaseshift00(t)": np.diag([PHASE, 1, 1, 1]),
    "cphaseshift01(t)": np.diag([1, PHASE, 1, 1]),
    "cphaseshift10(t)": np.diag([1, 1, PHASE, 1]),
    "cv": block_diag(1, 1, np.array([[1 + 1j, 1 - 1j], [1 - 1j, 1 + 1j]]) / 2),
    "gpi(t)": axis(T),
    "gpi2(t)": expm(-0.25j * np.pi * axis(T)),
    "ms(t, 0.2, 1.1)": expm(-0.55j * np.kron(axis(T), axis(0.2))),
    "prx(1.1, t)": expm(-0.55j * axis(T)),
    "pswap(t)": block_diag(1, PHASE * axis(0), 1),
    "xy(t)": block_diag(1, expm(0.5j * T * axis(0)), 1),
    "#pragma braket unitary([[1.0, 0, 0, 0], [0, 0.6 - 0.8im, 0, 0], [0, 0, 0, -1.0im],  "
    "[0, 0, 1e-00im, 0]])": block_diag(1, 0.6 - 0.8j, axis(np.pi / 2)),
}


@pytest.mark.parametrize("call", BRAKET, ids=lambda call: call[:22])
def test_brakets_gates_have_their_matrices(call):
    operands = "qubit[2] q; {} q[1], q[0]" if len(BRAKET[call]) == 4 else "qubit q; {} q"
    end = "\n#pragma braket result state_vector" if call.startswith("#") else ";"
    found = matrix(f"OPENQASM 3.0; input float t; {operands.format(call)}{end}")
    np.testing.assert_allclose(found, BRAKET[call], atol=1e-12)


@pytest.mark.parametrize(("angle", "warns"), [("1/2*pi", True), ("7/2", True), ("pi*1/2", False)])
def test_whole_numbers_divide_as_in_qiskit_with_a_warning(angle, warns):
    code = f'OPENQASM 3.0; include "stdgates.inc"; qubit q;\nrx({angle}) q;\nry({angle}) q;'
    np.testing.assert_allclose(matrix(code), Operator(qasm3.loads(code)).data, atol=1e-12)
    assert [text[:22] for text in read_program(code).warnings] == ["Line 2: In OpenQASM 3,"] * warns


def test_qiskits_magnitudes_are_read():
    code = "input float t; qubit q; rx({}) q;"
    np.testing.assert_allclose(matrix(code.format("abs(t - 1)")), matrix(code.format("1 - t")))


def test_qiskits_initialize_and_delays_are_read_in_version_2():
    circuit = QuantumCircuit(2)
    circuit.initialize([0.6, 0, 0, 0.8])
    expected = Statevector(circuit)
    circuit.delay(10, 0)
    circuit.delay(20, 1)
    assert expected.equiv(matrix(qasm2.dumps(circuit))[:, 0])
