"""Small circuits for the Lie analysis, written as text."""

from qassay_engine.angles import Angle, Expressions
from qassay_engine.circuit import PAULI_ROTATION, Circuit, Gate
from qassay_engine.lie import analyze_lie
from qassay_engine.lowering import lower
from qassay_engine.observable import parse_observable


def free(parameter, scale=1.0, offset=0.0):
    return Angle(offset, scale, parameter)


def gate(name, *qubits, angle=None):
    """A standard gate; or, if the name is in capitals, a rotation about those letters."""
    angles = () if angle is None else (angle if isinstance(angle, Angle) else Angle(angle),)
    if name.isupper():
        return Gate(PAULI_ROTATION, qubits, angles, letters=name)
    return Gate(name, qubits, angles)


def evolutions(sums):
    """Gates for sums of commuting words, such as [{"XX": 1, "YY": 1}], with a parameter each."""
    return [
        gate(word, *range(len(word)), angle=free(parameter, weight))
        for parameter, terms in enumerate(sums)
        for word, weight in terms.items()
    ]


def lowered(qubit_count, gates, expressions=None):
    used = [a.variable for g in gates for a in g.angles if a.variable is not None]
    expressions = expressions or Expressions(max(used, default=-1) + 1)
    names = tuple(f"t{k}" for k in range(expressions.parameter_count))
    return lower(Circuit(qubit_count, names, expressions, tuple(gates)))


def analyze(qubit_count, gates, observable="Z0", expressions=None, **settings):
    if isinstance(observable, str):
        observable = parse_observable(observable, qubit_count)
    settings.setdefault("time_budget_s", 600)
    return analyze_lie(lowered(qubit_count, gates, expressions), observable, **settings)


def layered(qubit_count, layers, rotations=("ry", "rz"), entangler="cz"):
    gates, parameter = [], 0
    for _ in range(layers):
        for qubit in range(qubit_count):
            for name in rotations:
                gates.append(gate(name, qubit, angle=free(parameter)))
                parameter += 1
        gates += [gate(entangler, q, q + 1) for q in range(qubit_count - 1)]
    return gates


def qaoa(qubit_count, edges, rounds=2):
    """`edges` maps pairs of qubits to weights."""
    gates = [gate("h", q) for q in range(qubit_count)]
    for r in range(rounds):
        gates += [gate("rzz", *edge, angle=free(2 * r, w)) for edge, w in edges.items()]
        gates += [gate("rx", q, angle=free(2 * r + 1, 2.0)) for q in range(qubit_count)]
    return gates


def heisenberg(qubit_count):
    """A Hamiltonian variational layer: odd bonds share an angle, and so do even ones."""
    return [
        gate(name, q, q + 1, angle=free(parity))
        for parity in (1, 0)
        for q in range(parity, qubit_count - 1, 2)
        for name in ("rxx", "ryy", "rzz")
    ]
