"""QAOA over the bit strings that have a fixed number of ones. Site i is qubit i."""

import itertools
from collections.abc import Callable

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector
from scipy.optimize import minimize


def ones_in(state: int) -> list[int]:
    """Returns the qubits that are 1 in a basis state."""
    return [qubit for qubit in range(state.bit_length()) if state >> qubit & 1]


def trained_circuit(
    distances: np.ndarray, count: int, layers: int, evaluations: int, on_step: Callable[..., None]
) -> tuple[QuantumCircuit, np.ndarray]:
    """Returns a circuit that favours a large total distance, and its angles.

    Training is local and not random. Every outcome of the circuit has `count` ones.
    """
    size = len(distances)
    # Shifting all distances alike changes no ranking. This lets one start suit every input.
    pairs = distances[np.triu_indices(size, 1)]
    weights = np.triu(distances - pairs.mean(), 1) / (pairs.std() * count or 1)
    bits = np.arange(2**size)[:, None] >> np.arange(size) & 1
    totals = np.einsum("si,ij,sj->s", bits, weights, bits)
    start = _all_choices(size, count)
    start_state = Statevector(start)
    steps = itertools.count(1)

    def cost(angles: np.ndarray) -> float:
        value = -start_state.evolve(_layers(weights, angles)).probabilities() @ totals
        on_step(step=next(steps), value=float(value))
        return value

    ramp = (np.arange(layers) + 0.5) / layers
    first = np.column_stack([2 * ramp, 0.6 * (1 - ramp)]).ravel()
    options = {"maxiter": max(evaluations, len(first) + 2), "rhobeg": 0.3}
    angles = minimize(cost, first, method="COBYLA", options=options).x
    return start.compose(_layers(weights, angles)), angles


def _all_choices(size: int, count: int) -> QuantumCircuit:
    """Prepares the Dicke state, in which every choice is equally likely."""
    circuit = QuantumCircuit(size)
    circuit.x(range(size - count, size))
    for last in range(size - 1, 0, -1):
        # If the qubits up to `last` end in `run` ones, it keeps its one in run / (last + 1) of
        # the choices. Otherwise that one moves to the front of the run.
        for run in range(1, min(count, last) + 1):
            front = last - run
            angle = 2 * np.arccos(np.sqrt(run / (last + 1)))
            circuit.cx(front, last)
            circuit.mcry(angle, sorted({front + 1, last}), front)
            circuit.cx(front, last)
    return circuit


def _layers(weights: np.ndarray, angles: np.ndarray) -> QuantumCircuit:
    """Each pair of angles is one layer's cost and mixer."""
    size = len(weights)
    circuit = QuantumCircuit(size)
    for gamma, beta in angles.reshape(-1, 2):
        for i, j in itertools.combinations(range(size), 2):
            circuit.cp(-gamma * weights[i, j], i, j)
        # XX + YY exchanges 01 and 10 between neighbours on a ring, and leaves 00 and 11 alone.
        for i in (*range(0, size, 2), *range(1, size, 2)):
            circuit.rxx(beta, i, (i + 1) % size)
            circuit.ryy(beta, i, (i + 1) % size)
    return circuit
