"""Layers of RY and RZ rotations, each followed by CZ gates on the even and then the odd bonds.

For `trainability_frontier`, whose defaults are 4 layers on 8, 16, 32 and 64 qubits.
"""

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter


def build(n_qubits, n_layers):
    circuit = QuantumCircuit(n_qubits)

    def free():
        return Parameter(f"theta_{circuit.num_parameters:04}")

    # EVOLVE-BLOCK-START
    for _ in range(n_layers):
        for qubit in range(n_qubits):
            circuit.ry(free(), qubit)
            circuit.rz(free(), qubit)
        for qubit in range(0, n_qubits - 1, 2):
            circuit.cz(qubit, qubit + 1)
        for qubit in range(1, n_qubits - 1, 2):
            circuit.cz(qubit, qubit + 1)
    # EVOLVE-BLOCK-END
    return circuit
