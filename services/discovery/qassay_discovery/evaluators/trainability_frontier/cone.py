"""Measures the width of a circuit's light cone, and detects entangling gates that cancel."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qassay_discovery.evaluators.trainability_frontier.stripping import LoweredGate
from qassay_engine.clifford import Clifford
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import Pauli, bits
from qassay_engine.reduction import light_cone
from qassay_engine.spans import PauliTable, Span

_CHANCE_SHARE = 0.25


class Cone(NamedTuple):
    """A light cone's width. It is `traced` through the gates, unless some of those cancel."""

    width: int
    traced: bool


def measure_cone(
    steps: Sequence[LoweredGate], lowered: LoweredCircuit, terms: Sequence[Pauli]
) -> Cone:
    """Returns the cone of a stripped circuit, which is given both as steps and lowered."""
    n = lowered.circuit.qubit_count
    tail = _diagonal_tail(steps, n)
    traced = max(
        _traced_width(steps[:tail], [term for term in terms if not term.x], n),
        _traced_width(steps, [term for term in terms if term.x], n),
    )
    if not entanglers_cancel(steps, n):
        return Cone(traced, True)
    # Which copies of a gate cancel is not unique, and the others may trace a wider cone than the
    # unpadded circuit's. The true cone is no wider than any.
    return Cone(min(traced, max(_true_width(lowered, term) for term in terms)), False)


def entanglers_cancel(steps: Sequence[LoweredGate], n: int) -> bool:
    """Returns whether fixed multi-qubit gates undo each other by design.

    A family with random axes cancels a few by chance, each across rotations on all its qubits.
    """
    entanglers = sum(len(step.gate.all_qubits) > 1 and step.fixed for step in steps)
    closing = set()
    for index, across_rotations in _cancellations(steps, n):
        closing.add(index)
        if not across_rotations or len(closing) > _CHANCE_SHARE * entanglers:
            return True
    return False


def _cancellations(steps: Sequence[LoweredGate], n: int) -> Iterator[tuple[int, bool]]:
    """Yields each step that undoes others unused, and whether all its qubits rotated meanwhile.

    Carried to the circuit's start, either two of them turn about the same string, or they bring
    one qubit's three Paulis back to strings that it had before.
    """
    clifford, axes, table = Clifford(n), list[Pauli](), PauliTable()

    def wire(qubit: int) -> frozenset[Pauli]:
        x, z = (
            clifford.pull_back(pauli)[1] for pauli in (Pauli(x=1 << qubit), Pauli(z=1 << qubit))
        )
        return frozenset((x, z, Pauli(x.x ^ z.x, x.z ^ z.z)))

    # For each string and each wire, how many free rotations had passed when it was last seen.
    turned: dict[Pauli, int] = {}
    left: dict[tuple[int, frozenset[Pauli]], int] = {}
    wires = [wire(qubit) for qubit in range(n)]
    rotated = [0] * n
    for index, step in enumerate(steps):
        all_rotated = min(rotated[qubit] for qubit in step.gate.all_qubits)
        for rotation in step.rotations:
            if rotation.angle.variable is not None:
                axes.append(clifford.pull_back(rotation.axis)[1])
                table.append(axes[-1])
                for qubit in bits(rotation.axis.support):
                    rotated[qubit] = len(axes)
                continue
            if rotation.axis.support.bit_count() > 1:
                _, axis = clifford.pull_back(rotation.axis)
                if axis in turned and not table.anticommuting(axis) >> turned[axis]:
                    yield index, all_rotated > turned[axis]
                turned[axis] = len(axes)
            clifford.append(rotation.axis, 1)
        if len(step.gate.all_qubits) == 1 or not step.fixed:
            continue
        for qubit in step.gate.all_qubits:
            left[qubit, wires[qubit]] = len(axes)
            wires[qubit] = own = wire(qubit)
            if (since := left.get((qubit, own))) is not None:
                x, z, _ = own
                touching = (table.anticommuting(x) | table.anticommuting(z)) >> since
                if all(axes[since + offset] in own for offset in bits(touching)):
                    yield index, all_rotated > since


class _StringsByQubit:
    """Pauli strings without signs, stored by qubit so that one step moves them all."""

    def __init__(self, strings: Sequence[Pauli], n: int) -> None:
        self.x, self.z = [0] * n, [0] * n
        for row, string in enumerate(strings):
            self._multiply(string, 1 << row)

    def anticommuting(self, axis: Pauli) -> int:
        rows = 0
        for qubit in bits(axis.x):
            rows ^= self.z[qubit]
        for qubit in bits(axis.z):
            rows ^= self.x[qubit]
        return rows

    def turn(self, axis: Pauli) -> None:
        self._multiply(axis, self.anticommuting(axis))

    def _multiply(self, string: Pauli, rows: int) -> None:
        for qubit in bits(string.x):
            self.x[qubit] ^= rows
        for qubit in bits(string.z):
            self.z[qubit] ^= rows


def _diagonal_tail(steps: Sequence[LoweredGate], n: int) -> int:
    """Returns where the longest run of last steps starts that is diagonal as a whole."""
    identity = [1 << qubit for qubit in range(n)]
    strings, start = _StringsByQubit([Pauli(z=z) for z in identity], n), len(steps)
    for index in reversed(range(len(steps))):
        for rotation in reversed(steps[index].rotations):
            if rotation.angle.variable is None:
                strings.turn(rotation.axis)
            elif strings.anticommuting(rotation.axis):
                return start
        if strings.z == identity and not any(strings.x):
            start = index
    return start


def _traced_width(steps: Sequence[LoweredGate], terms: Sequence[Pauli], n: int) -> int:
    """A gate that touches a cone adds its qubits, unless both it and the term are diagonal."""
    if not terms:
        return 0
    strings = _StringsByQubit(terms, n)
    reach = [x | z for x, z in zip(strings.x, strings.z, strict=True)]
    single = (1 << len(terms)) - 1  # The terms that no free rotation has met.
    for step in reversed(steps):
        qubits, touching = step.gate.all_qubits, 0
        for qubit in qubits:
            touching |= reach[qubit]
        if touching & single and step.diagonal:
            all_z = single
            for rows in strings.x:
                all_z &= ~rows
            touching &= ~all_z
        for qubit in qubits:
            reach[qubit] |= touching
        if not step.fixed:
            single &= ~touching
        if touching & single:
            for rotation in reversed(step.rotations):
                if rotation.angle.variable is None:
                    strings.turn(rotation.axis)
    return max(Counter(row for rows in reach for row in bits(rows)).values(), default=0)


def _true_width(lowered: LoweredCircuit, term: Pauli) -> int:
    """Returns the qubits that simulating a term takes: the rank of the flips that reach it."""
    flips = Span()
    _, rotations = light_cone(lowered, [lowered.clifford.pull_back(term)[1]])
    return sum(flips.add(rotation.axis.x) for rotation in rotations)
