"""On a device, a gate costs no more than its framework's own decomposition, and does the same."""

import functools
import itertools
from dataclasses import replace

import numpy as np
import pytest
import sympy
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector, library
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp, Statevector

from support.noisy_readings import dense_cost, problem_of
from support.pennylane_inputs import qml

WIRES = range(5)
POINT = np.random.default_rng(0).uniform(0.2, 1.3, 8)
# Every pair is coupled, so that the counts do not depend on a search for a layout.
DEVICE = GenericBackendV2(5, ["rz", "sx", "x", "cz"], seed=0)
COST = "X0*Y1 + 0.7*Z1*X2 - 0.4*Y2*Y3 + 0.3*X0*X3*Z4"
SIMPLE = {"CNOT", "CY", "CZ", "GlobalPhase", "Hadamard", "PhaseShift", "RX", "RY", "RZ", "S", "X"}

PENNYLANE = {
    "single": lambda w: qml.SingleExcitation(w[0], [0, 1]),
    "single_plus": lambda w: qml.SingleExcitationPlus(w[0], [2, 1]),
    "double": lambda w: qml.DoubleExcitation(w[0], [0, 1, 2, 3]),
    "double_undone": lambda w: qml.adjoint(qml.DoubleExcitation(w[0], [3, 1, 0, 2])),
    "orbital": lambda w: qml.OrbitalRotation(w[0], [0, 1, 2, 3]),
    "fermionic_swap": lambda w: qml.FermionicSWAP(w[0], [1, 2]),
    "xy": lambda w: qml.IsingXY(w[0], [1, 2]),
    "evolution": lambda w: qml.evolve(qml.X(1) @ qml.X(2) + qml.Y(1) @ qml.Y(2), w[0]),
    "crot": lambda w: qml.CRot(*w[:3], [2, 1]),
    "crot_undone": lambda w: qml.adjoint(qml.ctrl(qml.Rot(*w[:3], 1), 2, control_values=[0])),
    "cccrot": lambda w: qml.ctrl(qml.Rot(*w[:3], 1), [0, 3, 2], [1, 1, 0]),
    "ccry": lambda w: qml.ctrl(qml.RY(w[0], 2), [0, 1]),
    "cxx": lambda w: qml.ctrl(qml.IsingXX(w[0], [1, 2]), 0),
    "csingle": lambda w: qml.ctrl(qml.SingleExcitation(w[0], [1, 2]), 0),
    "pc_phase": lambda w: qml.PCPhase(w[0], 3, [0, 1, 2]),
    "diagonal": lambda w: qml.DiagonalQubitUnitary(np.exp(1j * POINT), [2, 0, 1]),
    "select_x": lambda w: qml.SelectPauliRot(w[:2], [1], 2, "X"),
    "select_y": lambda w: qml.SelectPauliRot(w, [3, 0, 1], 2, "Y"),
    "select_z": lambda w: qml.SelectPauliRot(w[:4], [0, 3], 2, "Z"),
}


def on_device(circuit):
    """Returns the two-qubit gates once compiled, and the compiled circuit's cost without noise."""
    problem = problem_of(circuit, COST, noise=DEVICE)
    compiled, description = problem.noisy.circuit, problem.noisy.description
    gates = tuple(gate for gate in compiled.gates if gate.name != "channel")
    moved = {
        tuple(
            sum((mask >> q & 1) << at for q, at in enumerate(description.physical_qubits))
            for mask in pauli
        ): weight
        for pauli, weight in problem.observable.items()
    }
    ideal = replace(compiled, gates=gates)
    return description.two_qubit_gate_count, dense_cost(ideal, moved, POINT)


def qnode(gate):
    @qml.qnode(qml.device("default.qubit", wires=WIRES))
    def circuit(w):
        for wire in WIRES:
            qml.Rot(w[wire], w[wire + 1], w[wire + 3], wire)
        gate(w)
        x, y, z = qml.X, qml.Y, qml.Z
        terms = x(0) @ y(1), z(1) @ x(2), y(2) @ y(3), x(0) @ x(3) @ z(4)
        return qml.expval(qml.dot([1, 0.7, -0.4, 0.3], terms))

    return circuit


@pytest.mark.parametrize("name", PENNYLANE)
def test_a_pennylane_gate(name):
    gate = PENNYLANE[name]
    count, cost = on_device(functools.partial(qnode(gate), POINT))
    trained = qml.tape.QuantumScript([gate(qml.numpy.array(POINT))])
    (own,), _ = qml.transforms.decompose(trained, gate_set=SIMPLE)
    assert 0 < count <= sum(len(part.wires) == 2 and part.name != "GlobalPhase" for part in own)
    assert cost == pytest.approx(qnode(gate)(POINT), abs=1e-8)


def test_a_state_of_trained_amplitudes():
    @qml.qnode(qml.device("default.qubit", wires=WIRES))
    def circuit(w):
        qml.MottonenStatePreparation(w / qml.math.sqrt(qml.math.sum(w * w)), [0, 1, 2])
        return qml.expval(0.7 * qml.Z(1) @ qml.X(2))

    count, cost = on_device(functools.partial(circuit, POINT))
    own = qml.MottonenStatePreparation(POINT / np.linalg.norm(POINT), [0, 1, 2]).decomposition()
    assert count <= sum(part.name == "CNOT" for part in own)
    assert cost == pytest.approx(circuit(POINT), abs=1e-8)


def test_an_excitation_is_routed_as_its_decomposition_is():
    def counted(gate):
        circuit = functools.partial(qnode(lambda w: gate(w[0], wires=[0, 1, 2, 3])), POINT)
        return problem_of(circuit, noise="fake:manila").noisy.description.two_qubit_gate_count

    assert counted(qml.DoubleExcitation) == counted(qml.DoubleExcitation.compute_decomposition)


def test_depolarizing_noise_still_takes_an_excitation_for_one_wide_gate():
    circuit = functools.partial(qnode(PENNYLANE["double"]), POINT)
    noisy = problem_of(circuit, noise="depolarizing:0.1,0.2").noisy
    assert sum(gate.name == "channel" for gate in noisy.circuit.gates) == len(WIRES)
    assert "no error on its gates of 3 or more qubits" in noisy.description.clause


def test_controlled_rotations_that_were_written_apart_are_compiled_apart():
    def apart(w):
        for turn, angle in zip((qml.CRZ, qml.CRY, qml.CRZ), w, strict=False):
            turn(angle, [2, 1])

    assert on_device(functools.partial(qnode(apart), POINT))[0] == 6


@pytest.mark.parametrize("name", ["CCX", "CCZ", "ISWAP", "controlled ZZ"])
def test_a_cirq_gate(name):
    cirq = pytest.importorskip("cirq")
    qubits, symbols = cirq.LineQubit.range(5), sympy.symbols("a:h")
    gate = getattr(cirq, name.split()[-1]) ** symbols[0]
    gate = gate.controlled() if " " in name else gate
    start = [cirq.ry(s)(q) for s, q in zip(symbols, itertools.cycle(qubits))]
    operation = gate.on(*qubits[: gate.num_qubits()])
    count, cost = on_device(cirq.Circuit(start, operation))
    own = cirq.Circuit(start, cirq.decompose(operation))
    assert 0 < count <= on_device(own)[0]
    assert cost == pytest.approx(on_device(own)[1], abs=1e-8)


@pytest.mark.parametrize("state", [3, 1])
def test_qiskits_flip_of_several_targets(state):
    circuit = QuantumCircuit(5)
    for angle, qubit in zip(ParameterVector("w", 8), itertools.cycle(WIRES)):
        circuit.ry(angle, qubit)
    circuit.append(library.MCMTGate(library.XGate(), 2, 3, ctrl_state=state), WIRES)
    count, cost = on_device(circuit)
    assert count <= transpile(circuit, DEVICE, seed_transpiler=0).count_ops()["cz"]
    observable = SparsePauliOp(["IIIYX", "IIXZI", "IYYII", "ZXIIX"], [1, 0.7, -0.4, 0.3])
    exact = Statevector(circuit.assign_parameters(POINT)).expectation_value(observable)
    assert cost == pytest.approx(exact.real, abs=1e-8)
