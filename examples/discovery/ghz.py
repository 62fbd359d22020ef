"""A GHZ state by a chain of CX gates: the fewest possible, but not the shallowest.

For `state_synthesis`, with the config {"target": {"kind": "ghz"}}.
"""

from qiskit import QuantumCircuit


def build(n_qubits):
    circuit = QuantumCircuit(n_qubits)
    # EVOLVE-BLOCK-START
    circuit.h(0)
    for qubit in range(1, n_qubits):
        circuit.cx(qubit - 1, qubit)
    # EVOLVE-BLOCK-END
    return circuit
