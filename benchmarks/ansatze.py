"""The benchmarks' circuits, as lists of (gate, qubits, parameter or None)."""

import itertools
import random
from typing import NamedTuple

from qassay_engine.angles import Angle, Expressions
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
            gate
            for name, qubits, k in self.gates
            for gate in _gates(name, qubits, () if k is None else (expressions.parameter(k),))
        )
        names = tuple(f"t{k}" for k in range(self.parameter_count))
        return lower(Circuit(self.qubit_count, names, expressions, gates))

    def cost(self) -> Cost:
        strings = [Pauli.from_letters("Z" * len(term), term) for term in self.terms]
        return Cost(self.lowered(), dict.fromkeys(strings, 1 / len(strings)))


def _gates(name: str, qubits: tuple[int, ...], angles: tuple[Angle, ...]) -> list[Gate]:
    """Spells an excitation as scripts do, with a rotation for each string of its generator."""
    if not name.endswith("Excitation"):
        return [Gate(name, qubits, angles)]
    gates, half = [], len(qubits) // 2
    for letters in itertools.product("xy", repeat=len(qubits)):
        if (count := letters.count("y")) % 2:
            sign = (-1) ** (count // 2 + letters[half:].count("y"))
            into = [
                Gate("h" if a == "x" else "sx", (q,)) for a, q in zip(letters, qubits, strict=True)
            ]
            into += [Gate("cx", pair) for pair in itertools.pairwise(qubits)]
            turn = Gate("rz", qubits[-1:], (angles[0].times(-sign / 2 ** (len(qubits) - 1)),))
            gates += [*into, turn, *(gate._replace(inverse=True) for gate in into[::-1])]
    return gates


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


def strongly_entangling(n: int, layers: int, turns: str = "rz ry rz") -> Ansatz:
    """PennyLane's template: three rotations on each qubit, then a CX ring whose reach grows."""
    steps: list[tuple[str, tuple[int, ...]]] = []
    for layer in range(layers):
        steps += [(name, (q,)) for q in range(n) for name in turns.split()]
        steps += [("cx", (q, (q + layer % (n - 1) + 1) % n)) for q in range(n)]
    return _numbered(n, steps)


def excitations(n: int, count: int) -> Ansatz:
    """Half filling, and then a random choice of UCCSD's double and single excitations."""
    rng, half = random.Random(0), n // 2
    steps: list[tuple[str, tuple[int, ...]]] = [("x", (q,)) for q in range(half)]
    for k in range(count):
        size, name = (2, "DoubleExcitation") if k % 4 else (1, "SingleExcitation")
        steps.append((name, (*rng.sample(range(half), size), *rng.sample(range(half, n), size))))
    return _numbered(n, steps)


def _numbered(n: int, steps: list[tuple[str, tuple[int, ...]]]) -> Ansatz:
    """Gives each rotation a parameter of its own."""
    numbers = itertools.count()
    gates = [
        (name, qubits, None if name in ("x", "cx") else next(numbers)) for name, qubits in steps
    ]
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
