"""Reference answers from Qiskit and dense matrices, sharing no code with the engine."""

import numpy as np
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector


def pauli_matrix(pauli, qubit_count):
    letters = ("IXZY"[(pauli.x >> q & 1) + 2 * (pauli.z >> q & 1)] for q in range(qubit_count))
    return SparsePauliOp("".join(letters)[::-1]).to_matrix()


def qiskit_state(circuit, point):
    return Statevector(circuit.assign_parameters(point))


def qiskit_cost(circuit, observable, point):
    return qiskit_state(circuit, point).expectation_value(observable).real


def qiskit_gradient(circuit, observable, point):
    """An eighth-order central difference, good to about 1e-12 for gentle angles."""
    step, weights = 1e-2 / 2, [4 / 5, -1 / 5, 4 / 105, -1 / 280]

    def cost(shift):
        return qiskit_cost(circuit, observable, point + shift)

    return np.array(
        [
            sum(w * (cost(k * h) - cost(-k * h)) for k, w in enumerate(weights, 1)) / step
            for h in step * np.eye(len(point))
        ]
    )


def qiskit_unitary(circuit):
    return Operator(circuit).data
