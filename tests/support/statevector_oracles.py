"""Reference answers from Qiskit and dense matrices, sharing no code with the engine."""

import itertools

import numpy as np
from qiskit.circuit import ParameterExpression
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


def qiskit_costs(circuit, observable, points):
    """Like `qiskit_cost` at each point, but asks Qiskit only once for each gate's matrix."""
    bound = [circuit.assign_parameters(point).data for point in points]
    index = np.arange(2**circuit.num_qubits)
    states = np.tile((index == 0).astype(complex), (len(points), 1))
    for position, instruction in enumerate(circuit.data):
        gates = [instruction.operation]
        if any(isinstance(angle, ParameterExpression) for angle in instruction.operation.params):
            gates = [data[position].operation for data in bound]
        qubits = [circuit.find_bit(qubit).index for qubit in instruction.qubits]
        own = sum((index[: 2 ** len(qubits)] >> j & 1) << q for j, q in enumerate(qubits))
        entries = own[:, None] | index[index & own[-1] == 0]
        states[:, entries] = _matrices(gates) @ states.take(entries, axis=1)
    return np.array([Statevector(state).expectation_value(observable).real for state in states])


def _matrices(gates):
    """Returns the matrices of one gate at various angles."""
    if gates[0].name == "initialize":  # Its qubits are still |0…0⟩.
        amplitudes = np.array(gates[0].params, complex)
        return np.outer(amplitudes, np.eye(len(amplitudes))[0])
    if len(gates) == 1:
        return Operator(gates[0]).data
    distinct = {tuple(gate.params): gate for gate in gates}
    found = {angles: Operator(gate).data for angles, gate in distinct.items()}
    return np.array([found[tuple(gate.params)] for gate in gates])


def qiskit_gradient(circuit, observable, point, directions):
    """Derivatives along each direction by an eighth-order difference, good to about 1e-12."""
    step, weights = 5e-3, [4 / 5, -1 / 5, 4 / 105, -1 / 280]
    shifts = step * np.multiply.outer([[1, 2, 3, 4], [-1, -2, -3, -4]], directions)
    costs = qiskit_costs(circuit, observable, point + shifts.reshape(-1, len(point)))
    above, below = costs.reshape(2, 4, -1)
    return weights @ (above - below) / step


def exact_moments(circuit, observable):
    """Returns E[C], Var[C] and each Var[∂C/∂θ] for uniform angles, by Parseval's theorem.

    Five points on each axis fix a trigonometric polynomial of degree up to 2.
    """
    m = circuit.num_parameters
    grid = itertools.product(2 * np.pi * np.arange(5) / 5, repeat=m)
    costs = np.reshape(qiskit_costs(circuit, observable, list(grid)), (5,) * m)
    power = np.abs(np.fft.fftn(costs) / costs.size) ** 2
    frequencies = np.meshgrid(*[[0, 1, 2, -2, -1]] * m, indexing="ij")
    return costs.mean(), costs.var(), [(power * k**2).sum() for k in frequencies]
