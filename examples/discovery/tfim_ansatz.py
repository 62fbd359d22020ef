"""Three layers of RY rotations, with chains of CZ gates between them.

For `vqe_ground_state`, whose default is the critical Ising chain on 6 qubits.
"""

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter


def build(n_qubits):
    circuit = QuantumCircuit(n_qubits)

    def free():
        return Parameter(f"theta_{circuit.num_parameters:03}")

    # EVOLVE-BLOCK-START
    for qubit in range(n_qubits):
        circuit.ry(free(), qubit)
    for _ in range(2):
        for qubit in range(n_qubits - 1):
            circuit.cz(qubit, qubit + 1)
        for qubit in range(n_qubits):
            circuit.ry(free(), qubit)
    # EVOLVE-BLOCK-END
    return circuit
