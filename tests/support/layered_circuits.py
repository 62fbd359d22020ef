"""Circuits of layers with shared angles, and their gradients from Qiskit's own statevector."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp, Statevector


def line(n):
    return [(q, q + 1) for q in range(n - 1)]


def ring(n):
    return [*line(n), (n - 1, 0)]


def cubic(n, seed=0):
    """A ring with a random chord at each node."""
    rng, taken = np.random.default_rng(seed), set(map(frozenset, ring(n)))
    while True:
        chords = rng.permutation(n).reshape(-1, 2).tolist()
        if not taken & set(map(frozenset, chords)):
            return [*ring(n), *map(tuple, chords)]


def width_of(edges):
    return 1 + max(map(max, edges))


def qaoa(edges, layers, weights=None, field=0.0):
    """Returns the circuit, and the weighted mean of ZZ over the edges plus a transverse field."""
    n, weights = width_of(edges), np.ones(len(edges)) if weights is None else weights
    angles, circuit = ParameterVector("t", 2 * layers), QuantumCircuit(n)
    circuit.h(range(n))
    for layer in range(layers):
        for edge, weight in zip(edges, weights, strict=True):
            circuit.rzz(weight * angles[2 * layer], *edge)
        circuit.rx(angles[2 * layer + 1], range(n))
    terms = [("ZZ", edge, w / len(edges)) for edge, w in zip(edges, weights, strict=True)]
    terms += [("X", [q], field / n) for q in range(n) if field]
    return circuit, SparsePauliOp.from_sparse_list(terms, n)


def xxz(edges, layers):
    """Returns brick layers on the Néel state, and the energy for each qubit."""
    n = width_of(edges)
    angles, circuit = ParameterVector("t", 2 * layers), QuantumCircuit(n)
    circuit.x(range(0, n, 2))
    for layer in range(layers):
        for edge in edges[layer % 2 :: 2]:
            circuit.rxx(angles[2 * layer], *edge)
            circuit.ryy(angles[2 * layer], *edge)
            circuit.rzz(angles[2 * layer + 1], *edge)
    couplings = {"XX": 1.0, "YY": 1.0, "ZZ": 0.5}
    terms = [(word, edge, size / n) for edge in edges for word, size in couplings.items()]
    return circuit, SparsePauliOp.from_sparse_list(terms, n)


def energy(circuit, observable, point):
    return Statevector(circuit.assign_parameters(point)).expectation_value(observable).real


def gradient(circuit, observable, point, step=1e-5):
    """Returns central differences."""
    shifts = step * np.eye(len(point))
    ends = [
        [energy(circuit, observable, point + sign * shift) for shift in shifts] for sign in (1, -1)
    ]
    return np.subtract(*ends) / (2 * step)
