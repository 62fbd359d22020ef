"""Hamiltonian-variational: singlets, then the model's own exchange on odd and on even bonds."""

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

n_qubits = params.get("n_qubits", 10)
n_layers = params.get("n_layers", n_qubits // 2)
if n_qubits % 2:
    raise ValueError("Singlets pair the qubits, so their number must be even.")

odd = ParameterVector("odd", n_layers)
even = ParameterVector("even", n_layers)

ansatz = QuantumCircuit(n_qubits)
for qubit in range(0, n_qubits, 2):
    ansatz.x([qubit, qubit + 1])
    ansatz.h(qubit)
    ansatz.cx(qubit, qubit + 1)
for layer in range(n_layers):
    for first, angle in ((1, odd[layer]), (0, even[layer])):
        for qubit in range(first, n_qubits - 1, 2):
            ansatz.rxx(angle, qubit, qubit + 1)
            ansatz.ryy(angle, qubit, qubit + 1)
            ansatz.rzz(angle, qubit, qubit + 1)

nuclei_observable = "preset:heisenberg"
