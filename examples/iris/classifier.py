"""A classifier for four features in centimetres. Its first two qubits show the class."""

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

n_qubits, n_layers = 4, 3
x = ParameterVector("x", n_qubits)
w = ParameterVector("w", n_qubits * (n_layers + 1))

circuit = QuantumCircuit(n_qubits)
for layer in range(n_layers + 1):
    for qubit in range(n_qubits):
        if layer < n_layers:
            circuit.ry(0.4 * x[qubit], qubit)
        circuit.ry(w[layer * n_qubits + qubit], qubit)
    if layer < n_layers:
        for qubit in range(n_qubits):
            circuit.cx(qubit, (qubit + 1) % n_qubits)
