"""Reference answers from Qiskit and dense matrices, sharing no code with the engine."""

import itertools

import numpy as np
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector


def pauli_matrix(pauli, qubit_count):
    letters = ("IXZY"[(pauli.x >> q & 1) + 2 * (pauli.z >> q & 1)] for q in range(qubit_count))
    return SparsePauliOp("".join(letters)[::-1]).to_matrix()


def qiskit_unitary(circuit):
    return Operator(circuit).data


def qiskit_state(circuit, point):
    return Statevector(circuit.assign_parameters(point))


def qiskit_cost(circuit, observable, point):
    return qiskit_state(circuit, point).expectation_value(observable).real


def qiskit_gradient(circuit, observable, point, directions):
    """Derivatives along each direction by an eighth-order difference, good to about 1e-12."""
    step, weights = 5e-3, [4 / 5, -1 / 5, 4 / 105, -1 / 280]

    def cost(shift):
        return qiskit_cost(circuit, observable, point + shift)

    return np.array(
        [
            sum(w * (cost(k * h) - cost(-k * h)) for k, w in enumerate(weights, 1)) / step
            for h in step * directions
        ]
    )


def exact_moments(circuit, observable):
    """Returns E[C], Var[C] and each Var[∂C/∂θ] for uniform angles, by Parseval's theorem.

    Five points on each axis fix a trigonometric polynomial of degree up to 2.
    """
    m = circuit.num_parameters
    grid = itertools.product(2 * np.pi * np.arange(5) / 5, repeat=m)
    costs = np.reshape([qiskit_cost(circuit, observable, point) for point in grid], (5,) * m)
    power = np.abs(np.fft.fftn(costs) / costs.size) ** 2
    frequencies = np.meshgrid(*[[0, 1, 2, -2, -1]] * m, indexing="ij")
    return costs.mean(), costs.var(), [(power * k**2).sum() for k in frequencies]
