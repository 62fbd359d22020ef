"""A W state: one excitation, of which each qubit keeps its share and passes on the rest.

For `state_synthesis`. On 5 qubits it takes 12 two-qubit gates, where 7 are enough.
"""

import math

from qiskit import QuantumCircuit


def build(n_qubits):
    circuit = QuantumCircuit(n_qubits)
    # EVOLVE-BLOCK-START
    circuit.x(0)
    for qubit in range(n_qubits - 1):
        half_angle = math.acos(math.sqrt(1 / (n_qubits - qubit)))
        circuit.ry(half_angle, qubit + 1)
        circuit.cx(qubit, qubit + 1)
        circuit.ry(-half_angle, qubit + 1)
        circuit.cx(qubit, qubit + 1)
        circuit.cx(qubit + 1, qubit)
    # EVOLVE-BLOCK-END
    return circuit
