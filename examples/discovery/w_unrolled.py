"""A 5-qubit W state with 12 two-qubit gates, as a start for `qassay search`.

One excitation is handed down the chain. Each step is a controlled RY, which shares it with the
next qubit, and a CX back. The evaluator trains the angles.
"""

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector


def build(n_qubits):
    theta = ParameterVector("theta", 8)
    qc = QuantumCircuit(n_qubits)
    # EVOLVE-BLOCK-START
    qc.x(0)
    qc.ry(theta[0], 1)
    qc.cx(0, 1)
    qc.ry(theta[1], 1)
    qc.cx(0, 1)
    qc.cx(1, 0)
    qc.ry(theta[2], 2)
    qc.cx(1, 2)
    qc.ry(theta[3], 2)
    qc.cx(1, 2)
    qc.cx(2, 1)
    qc.ry(theta[4], 3)
    qc.cx(2, 3)
    qc.ry(theta[5], 3)
    qc.cx(2, 3)
    qc.cx(3, 2)
    qc.ry(theta[6], 4)
    qc.cx(3, 4)
    qc.ry(theta[7], 4)
    qc.cx(3, 4)
    qc.cx(4, 3)
    # EVOLVE-BLOCK-END
    return qc
