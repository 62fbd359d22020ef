"""Bricks that keep the magnetization: the Néel state, then XY and ZZ gates, each with its angle."""

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

n_qubits = params.get("n_qubits", 10)
n_layers = params.get("n_layers", n_qubits // 2)

bonds = [*range(0, n_qubits - 1, 2), *range(1, n_qubits - 1, 2)] * n_layers
hop = ParameterVector("hop", len(bonds))
phase = ParameterVector("phase", len(bonds))

ansatz = QuantumCircuit(n_qubits)
ansatz.x(range(1, n_qubits, 2))
for k, qubit in enumerate(bonds):
    ansatz.rxx(hop[k], qubit, qubit + 1)
    ansatz.ryy(hop[k], qubit, qubit + 1)
    ansatz.rzz(phase[k], qubit, qubit + 1)

nuclei_observable = "preset:heisenberg"
