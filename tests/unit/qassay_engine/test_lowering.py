import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import UnitaryGate, get_standard_gate_name_mapping
from scipy.linalg import expm
from scipy.stats import unitary_group

from qassay_engine.angles import Angle, Expressions
from qassay_engine.circuit import MATRIX, Circuit, Gate
from qassay_engine.lowering import lower
from qassay_engine.pauli import Pauli
from support.statevector_oracles import pauli_matrix, qiskit_unitary

QISKIT_GATES = {
    name: gate
    for name, gate in get_standard_gate_name_mapping().items()
    if name not in ("measure", "reset", "delay")
}


def product_of(rotations, n):
    unitary = np.eye(2**n)
    for rotation in rotations:
        generator = pauli_matrix(rotation.axis, n)
        for sign, string in rotation.controls:
            generator = generator @ (np.eye(2**n) + sign * pauli_matrix(string, n)) / 2
        unitary = expm(-0.5j * rotation.angle.offset * generator) @ unitary
    return unitary


def assert_equal_up_to_phase(actual, expected):
    overlap = np.vdot(expected, actual)
    np.testing.assert_allclose(actual, expected * overlap / abs(overlap), atol=1e-12)


def check_gate(gate, matrix, control_states):
    """Controls on the highest qubits make the matrix one block of the identity."""
    width = len(gate.qubits)
    n = max(1, width + len(control_states))
    gate = gate._replace(controls=tuple(enumerate(control_states, width)))
    start = sum(state << qubit for qubit, state in gate.controls)
    expected = np.eye(2**n, dtype=complex)
    if gate.all_qubits:
        block = slice(start, start + 2**width)
        expected[block, block] = matrix.conj().T if gate.inverse else matrix
    lowered = lower(Circuit(n, (), Expressions(0), (gate,)))
    assert_equal_up_to_phase(product_of(lowered.local_rotations, n), expected)


@pytest.mark.parametrize("name", QISKIT_GATES)
@pytest.mark.parametrize(("control_states", "inverse"), [((), False), ((False,), True)])
def test_standard_gates_match_qiskit_with_their_phase(name, control_states, inverse):
    template = QISKIT_GATES[name]
    angles = [0.3, -1.1, 2.6, 0.9][: len(template.params)]
    gate = Gate(name, tuple(range(template.num_qubits)), tuple(map(Angle, angles)), (), inverse)
    check_gate(gate, template.base_class(*angles).to_matrix(), control_states)


@pytest.mark.parametrize(
    "matrix",
    [
        *(unitary_group.rvs(2**k, random_state=k) for k in (1, 2, 3)),
        np.eye(8)[[3, 1, 2, 0, 7, 5, 6, 4]],
        -np.eye(4),
    ],
)
@pytest.mark.parametrize("control_states", [(), (True,)])
def test_a_matrix_becomes_rotations(matrix, control_states):
    qubits = tuple(range(UnitaryGate(matrix).num_qubits))
    check_gate(Gate(MATRIX, qubits, array=matrix.astype(complex)), matrix, control_states)


@pytest.mark.parametrize("seed", range(10))
def test_cliffords_move_to_the_end(seed):
    rng = np.random.default_rng(seed)
    names = ["h", "s", "sdg", "sx", "x", "y", "z", "cx", "cy", "cz", "swap", "iswap", "ecr", "dcx"]
    reference, gates = QuantumCircuit(3), []
    for name in rng.choice(names, 20):
        qubits = rng.permutation(3)[: QISKIT_GATES[name].num_qubits].tolist()
        reference.append(QISKIT_GATES[name], qubits)
        gates.append(Gate(name, tuple(qubits)))
    lowered = lower(Circuit(3, (), Expressions(0), tuple(gates)))
    assert not lowered.rotations

    unitary = qiskit_unitary(reference)
    pauli = Pauli(int(rng.integers(8)), int(rng.integers(1, 8)))
    [(image, sign)] = lowered.pull_back({pauli: 1.0}).items()
    np.testing.assert_allclose(
        sign * pauli_matrix(image, 3),
        unitary.conj().T @ pauli_matrix(pauli, 3) @ unitary,
        atol=1e-12,
    )
