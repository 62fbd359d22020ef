"""Circuit families for the trainability frontier's tests."""

import itertools
import random
from math import pi

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

KIND = "trainability_frontier"
CONFIG = {"qubits": [8, 16, 24, 32]}
_NUMBERS = itertools.count()


def free():
    return Parameter(f"t{next(_NUMBERS):09}")


def rotations(circuit, axes="yz"):
    for qubit in range(circuit.num_qubits):
        for axis in axes:
            getattr(circuit, f"r{axis}")(free(), qubit)


def bricks(n):
    return [(q, q + 1) for start in (0, 1) for q in range(start, n - 1, 2)]


def chain(n):
    return [(q, q + 1) for q in range(n - 1)]


def entangle(circuit, gate="cz", bonds=bricks):
    for bond in bonds(circuit.num_qubits):
        getattr(circuit, gate)(*bond)


def layered(*, first=None, turn=rotations, join=entangle, after=None, last=None, depth=None):
    """Returns the template's entry, with steps replaced or added. `after` follows each layer."""

    def build(n, layers):
        circuit = QuantumCircuit(n)
        for step in (first, *(turn, join, after) * (depth(n) if depth else layers), last):
            if step:
                step(circuit)
        return circuit

    return build


def random_circuit(n, seed, length=40):
    """Returns a circuit in the Pauli class, with every kind of gate and some that cancel."""
    draw, circuit = random.Random(seed), QuantumCircuit(n)
    entangling = draw.choice([0.1, 0.3, 0.5])
    for _ in range(length):
        a, b = draw.sample(range(n), 2)
        quarters = draw.randrange(-2, 3) * pi / 2
        if draw.random() < entangling:
            name = draw.choice(["cx", "cy", "cz", "cz", "swap", "iswap", "dcx", "ecr", "?", "?"])
            if name != "?":
                getattr(circuit, name)(a, b)
            elif draw.random() < 0.3:
                getattr(circuit, draw.choice(["cp", "crx", "cry", "crz"]))(2 * quarters, a, b)
            else:
                angle = draw.choice([quarters, free()])
                getattr(circuit, draw.choice(["rxx", "ryy", "rzz", "rzx"]))(angle, a, b)
        elif draw.random() < 0.3:
            getattr(circuit, draw.choice(["h", "x", "y", "z", "s", "sdg", "sx", "sxdg", "id"]))(a)
        elif draw.random() < 0.1:
            circuit.r(free(), quarters, a)
        else:
            angle = draw.choice([quarters, free(), 0.3 - 2 * free()])
            getattr(circuit, draw.choice(["rx", "ry", "rz", "p"]))(angle, a)
    return circuit


def there_and_back(gate, between=None):
    def step(circuit):
        entangle(circuit, gate, chain)
        if between:
            between(circuit)
        entangle(circuit, gate, lambda n: chain(n)[::-1])

    return step
