"""Observables with symmetries, ansätze that keep them, and a dense oracle for their sectors."""

import itertools

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import XXPlusYYGate
from qiskit.quantum_info import SparsePauliOp

# HeH+ in STO-3G with interleaved spins, from PennyLane's `molecular_hamiltonian`, to 8 decimals.
# Its two electrons have the energy -2.85114, and a third would lower that to -3.01406.
HEH = (
    "-1.54281203 + 0.7587786 Z0 + 0.7587786 Z1 + 0.1915284 Z2 + 0.1915284 Z3"
    " + 0.23578384 Z0 Z1 + 0.12883443 Z0 Z2 + 0.16522826 Z0 Z3 + 0.16522826 Z1 Z2"
    " + 0.12883443 Z1 Z3 + 0.18815184 Z2 Z3 + 0.05249119 Y0 Z1 Y2 + 0.05249119 X0 Z1 X2"
    " + 0.04323314 Y0 Y2 + 0.04323314 X0 X2 + 0.05249119 Y1 Z2 Y3 + 0.05249119 X1 Z2 X3"
    " + 0.04323314 Z0 Y1 Z2 Y3 + 0.04323314 Z0 X1 Z2 X3 + 0.03639383 Y0 X1 X2 Y3"
    " - 0.03639383 Y0 Y1 X2 X3 - 0.03639383 X0 X1 Y2 Y3 + 0.03639383 X0 Y1 Y2 X3"
    " - 0.00925711 Y0 Z1 Y2 Z3 - 0.00925711 X0 Z1 X2 Z3 - 0.00925711 Y1 Y3 - 0.00925711 X1 X3"
)


def occupations(mode_count):
    """Returns bits[basis state, mode]."""
    return np.arange(2**mode_count)[:, None] >> np.arange(mode_count) & 1


def electron_matrix(rng, ups, downs):
    """A random Hamiltonian of hops, pair hops and repulsion, between these spin orbitals."""
    n = len(ups) + len(downs)
    lowering, z = np.array([[0, 1.0], [0, 0]]), np.diag([1.0, -1])
    a = []
    for mode in range(n):
        matrix = np.eye(1)
        for factor in [*[z] * mode, lowering, *[np.eye(2)] * (n - mode - 1)]:
            matrix = np.kron(factor, matrix)
        a.append(matrix)
    hops = [[a[p].T @ a[q] for p, q in itertools.product(own, own)] for own in (ups, downs)]
    total = sum(rng.normal() * hop for hop in [*hops[0], *hops[1]])
    total += sum(0.2 * rng.normal() * up @ down for up, down in itertools.product(*hops))
    return total + total.T


def as_operator(matrix):
    operator = SparsePauliOp.from_operator(matrix, atol=1e-12, rtol=1e-12)
    return SparsePauliOp(operator.paulis, operator.coeffs.real)


def lowest_where(matrix, chosen):
    return np.linalg.eigvalsh(matrix[np.ix_(chosen, chosen)])[0]


def hopping(n, occupied, pairs, layers=2):
    """Fills some modes, and then has each pair of modes hop and repel."""
    circuit = QuantumCircuit(n)
    for qubit in occupied:
        circuit.x(qubit)
    angles = iter(ParameterVector("t", 2 * layers * len(pairs)))
    for a, b in pairs * layers:
        circuit.append(XXPlusYYGate(next(angles), np.pi / 2), [a, b])
        circuit.rzz(next(angles), a, (b + 1) % n if (b + 1) % n != a else b)
    return circuit


def ising_layers(n, layers, odd=False):
    """The Hamiltonian variational ansatz of the Ising chain, in one sector of its parity."""
    circuit = QuantumCircuit(n)
    if odd:
        circuit.x(0)
    circuit.h(range(n))
    angles = iter(ParameterVector("t", 2 * layers))
    for _ in range(layers):
        coupling = next(angles)
        for q in range(n - 1):
            circuit.rzz(coupling, q, q + 1)
        circuit.rx(next(angles), range(n))
    return circuit


def singles_and_doubles(with_doubles=True):
    """Two electrons in four interleaved spin orbitals, written with CX and RY alone."""
    circuit = QuantumCircuit(4)
    t = ParameterVector("t", 3)
    circuit.x([0, 1])
    if with_doubles:
        circuit.ry(t[2], 2)
        for target in (0, 1, 3):
            circuit.cx(2, target)
    for angle, (a, b) in zip(t, [(0, 2), (1, 3)], strict=False):
        circuit.cx(a, b)
        circuit.ry(angle / 2, a)
        circuit.cx(b, a)
        circuit.ry(-angle / 2, a)
        circuit.cx(b, a)
        circuit.cx(a, b)
    return circuit
