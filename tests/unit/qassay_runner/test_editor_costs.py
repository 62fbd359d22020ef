"""What a run of the editor asks of its simulator, and Bloch vectors against partial traces."""

import cirq
import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Pauli, Statevector
from qiskit_aer import AerSimulator

from qassay_runner.editor import cirq_circuits, qiskit_circuits


@pytest.mark.parametrize("width", [1, 2, 5, 17])
def test_bloch_vectors_are_qiskits_expectations(width):
    circuit = QuantumCircuit(width)
    for qubit in range(width):
        circuit.u(1 + qubit, 2 + qubit, 0, qubit)
    for qubit in range(1, width):
        circuit.crx(qubit, qubit, qubit // 2)
    state = Statevector(circuit)
    expected = [[state.expectation_value(Pauli(a), [q]) for a in "XYZ"] for q in range(width)]
    assert np.allclose(qiskit_circuits.simulate(circuit, 1, 0).bloch, expected, atol=1e-12)


def test_aer_makes_no_pass_over_the_state_for_each_qubit(monkeypatch):
    asked, run = [], AerSimulator.run

    def watch(simulator, circuit, **options):
        asked.extend(step.name for step in circuit.data if step.name.startswith("save_"))
        return run(simulator, circuit, **options)

    monkeypatch.setattr(AerSimulator, "run", watch)
    circuit = QuantumCircuit(6)
    circuit.h(range(6))
    circuit.measure_all()
    qiskit_circuits.simulate(circuit, 100, 0)
    assert asked == ["save_statevector"]


def test_cirq_applies_each_gate_once_and_samples_as_its_own_simulator_does():
    applied = []

    class Counted(cirq.testing.SingleQubitGate):
        def _has_unitary_(self):
            return True

        def _apply_unitary_(self, arguments):
            applied.append(self)
            return cirq.apply_unitary(cirq.X**0.3, arguments)

    a, b = cirq.LineQubit.range(2)
    circuit = cirq.Circuit(Counted()(a), cirq.H(b), cirq.CZ(a, b))
    circuit.append([cirq.measure(a, key="m", invert_mask=(True,)), cirq.measure(b, key="m")])
    counts = cirq_circuits.simulate(circuit, 200, 7).counts
    assert len(applied) == 1
    plain = cirq.Simulator(dtype=np.complex128, seed=7).run(circuit, repetitions=200)
    shots = ["".join(map(str, shot.ravel())) for shot in plain.records["m"]]
    assert counts == {key: shots.count(key) for key in set(shots)}
