"""Targets that the client is given as objects, against each framework's own matrices."""

import functools

import cirq
import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit.library import MCPhaseGate
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector, random_unitary
from qiskit_ibm_runtime.fake_provider import FakeLimaV2

from qassay import Client, QassayError


def read(*arguments, **options):
    return Client().read_target(*arguments, **options)


def operator_of(target):
    return Operator(qasm3.loads(target.config["target"]["qasm"]))


def test_circuit_objects_keep_their_unitaries():
    dense = QuantumCircuit(3)
    dense.unitary(random_unitary(4, seed=1), [2, 0])
    dense.ecr(1, 2)
    dense.mcp(0.4, [0, 2], 1)
    assert operator_of(read(dense)).equiv(dense)

    a, b, c = cirq.GridQubit(1, 0), cirq.GridQubit(0, 5), cirq.GridQubit(2, 2)
    grid = cirq.Circuit(cirq.H(a), cirq.FSimGate(0.2, 0.7)(a, c), cirq.CCX(c, a, b) ** 0.3)
    assert operator_of(read(grid)).reverse_qargs().equiv(cirq.unitary(grid))

    @qml.qnode(qml.device("default.qubit"))
    def qnode(angle):
        qml.CRX(angle, [2, 0])
        qml.S(2)
        return qml.state()

    matrix = qml.matrix(qnode, wire_order=[2, 1, 0])(0.4)
    assert operator_of(read(functools.partial(qnode, 0.4))).equiv(matrix)


def test_a_circuit_that_starts_from_amplitudes_gives_its_state():
    circuit = QuantumCircuit(4)
    circuit.initialize(random_unitary(4, seed=3).data[0], [3, 1])
    circuit.h(0)
    circuit.cry(0.7, 1, 0)
    circuit.s(3)
    amplitudes = np.array(read(circuit).config["target"]["amplitudes"]) @ [1, 1j]
    assert Statevector(amplitudes).equiv(Statevector(circuit))


def test_operator_objects_keep_their_qubits():
    a, b = cirq.LineQubit.range(2)
    for operator in (
        SparsePauliOp(["ZX", "IZ"], [0.5, -2]),
        0.5 * cirq.X(a) * cirq.Z(b) - 2 * cirq.Z(a),
        qml.Hamiltonian([0.5, -2], [qml.Z(1) @ qml.X(0), qml.Z(0)]),
    ):
        assert read(operator).config == {
            "hamiltonian": {"kind": "pauli", "pauli": "0.5*X0*Z1 - 2*Z0", "n_qubits": 2}
        }


def test_a_gate_is_read_on_its_own_qubits():
    phase = MCPhaseGate(0.3, 2, ctrl_state=1)
    assert operator_of(read(phase)).equiv(Operator(phase))
    for gate, matrix in ((cirq.CCX**0.3, cirq.unitary), (qml.CRY(0.4, [0, 1]), qml.matrix)):
        assert operator_of(read(gate)).reverse_qargs().equiv(matrix(gate))


@pytest.mark.parametrize("name", ["qft3", "iqft3"])
def test_a_big_endian_fourier_transform_is_cirqs(name):
    matrix = np.array(read(name, big_endian=True).config["target"]["matrix"]) @ [1, 1j]
    theirs = cirq.qft(*cirq.LineQubit.range(3), inverse=name == "iqft3")
    assert Operator(matrix).reverse_qargs().equiv(cirq.unitary(theirs))


def test_a_fake_backend_is_taken_by_its_name():
    assert read("cx", device=FakeLimaV2()).config["device"] == "fake_lima"


def test_a_config_may_hold_arrays_and_complex_numbers():
    for given in ([0.6, 0.8j], np.array([0.6, 0.8j]), Statevector([0.6, 0.8j]), ["3/5", "0.8i"]):
        target = read(None, config={"target": {"amplitudes": given}}).config["target"]
        assert target == {"amplitudes": [0.6, [0, 0.8]]}
    for given in (np.diag([1, 1j]), [np.array([1, 0]), (0, np.complex64(1j))]):
        target = read(None, config={"target": {"matrix": given}}).config["target"]
        assert target == {"matrix": [[1, 0], [0, [0, 1]]]}


@pytest.mark.parametrize("width", [7, 8])
def test_a_matrix_that_is_too_wide_is_refused_with_the_limit(width):
    with pytest.raises(QassayError, match=f"on {width} qubits, which is too wide.* may have 6"):
        read(np.eye(2**width))
