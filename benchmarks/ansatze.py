"""The benchmarks' circuits, as lists of (gate, qubits, parameter or None)."""

import itertools
from typing import NamedTuple

from qassay_engine.angles import Expressions
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.cost import Cost
from qassay_engine.lowering import LoweredCircuit, lower
from qassay_engine.pauli import Pauli


class Ansatz(NamedTuple):
    """A circuit, measured by the mean of the products of Z on each of `terms`."""

    qubit_count: int
    parameter_count: int
    gates: list[tuple[str, tuple[int, ...], int | None]]
    terms: list[tuple[int, ...]]

    def lowered(self) -> LoweredCircuit:
        expressions = Expressions(self.parameter_count)
        gates = tuple(
            Gate(name, qubits, () if k is None else (expressions.parameter(k),))
            for name, qubits, k in self.gates
        )
        names = tuple(f"t{k}" for k in range(self.parameter_count))
        return lower(Circuit(self.qubit_count, names, expressions, gates))

    def cost(self) -> Cost:
        strings = [Pauli.from_letters("Z" * len(term), term) for term in self.terms]
        return Cost(self.lowered(), dict.fromkeys(strings, 1 / len(strings)))


def hea(n: int, layers: int, entangler: str = "cz") -> Ansatz:
    """Layers of RY and RZ on each qubit and then a chain, measured by preset:local_z."""
    gates: list[tuple[str, tuple[int, ...], int | None]] = []
    for layer in range(layers):
        for q in range(n):
            k = 2 * (n * layer + q)
            gates += [("ry", (q,), k), ("rz", (q,), k + 1)]
        gates += [(entangler, (q, q + 1), None) for q in range(n - 1)]
    return Ansatz(n, 2 * n * layers, gates, [(q,) for q in range(n)])


def qaoa(n: int, rounds: int) -> Ansatz:
    """QAOA on a ring, measured by the ring's own ZZ terms."""
    ring: list[tuple[int, ...]] = [(q, (q + 1) % n) for q in range(n)]
    gates: list[tuple[str, tuple[int, ...], int | None]] = [("h", (q,), None) for q in range(n)]
    for k in range(0, 2 * rounds, 2):
        gates += [("rzz", bond, k) for bond in ring] + [("rx", (q,), k + 1) for q in range(n)]
    return Ansatz(n, 2 * rounds, gates, ring)


def crx_ring(n: int, layers: int) -> Ansatz:
    """Layers of RX and RZ on each qubit and then a ring of CRX: Sim et al.'s circuit 18."""
    ring = [("crx", (q, (q + 1) % n)) for q in reversed(range(n))]
    return _numbered(n, ([(name, (q,)) for q in range(n) for name in ("rx", "rz")] + ring) * layers)


def strongly_entangling(n: int, layers: int) -> Ansatz:
    """PennyLane's template: three rotations on each qubit, then a CX ring whose reach grows."""
    steps: list[tuple[str, tuple[int, ...]]] = []
    for layer in range(layers):
        steps += [(name, (q,)) for q in range(n) for name in ("rz", "ry", "rz")]
        steps += [("cx", (q, (q + layer % (n - 1) + 1) % n)) for q in range(n)]
    return _numbered(n, steps)


def _numbered(n: int, steps: list[tuple[str, tuple[int, ...]]]) -> Ansatz:
    """Gives each rotation a parameter of its own."""
    numbers = itertools.count()
    gates = [(name, qubits, next(numbers) if "r" in name else None) for name, qubits in steps]
    return Ansatz(n, next(numbers), gates, [(q,) for q in range(n)])


HEA_SCRIPT = """\
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

n, layers = params["n_qubits"], params["n_layers"]
angles = iter(ParameterVector("t", 2 * n * layers))
qc = QuantumCircuit(n)
for _ in range(layers):
    for q in range(n):
        qc.ry(next(angles), q)
        qc.rz(next(angles), q)
    for q in range(n - 1):
        qc.cz(q, q + 1)
"""
