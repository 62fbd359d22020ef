"""A hardware-efficient ansatz for the ground state of a transverse-field Ising chain.

qassay supplies `params`, so that `-p n_qubits=20` or a scaling study can resize it.
"""

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

n_qubits = params.get("n_qubits", 8)
n_layers = params.get("n_layers", 4)

tilt = ParameterVector("tilt", n_qubits * n_layers)
turn = ParameterVector("turn", n_qubits * n_layers)

ansatz = QuantumCircuit(n_qubits)
for layer in range(n_layers):
    for qubit in range(n_qubits):
        k = layer * n_qubits + qubit
        ansatz.rz(turn[k], qubit)
        ansatz.ry(tilt[k], qubit)
    for qubit in range(n_qubits - 1):
        ansatz.cx(qubit, qubit + 1)

nuclei_observable = "preset:tfim(h=0.5)"
