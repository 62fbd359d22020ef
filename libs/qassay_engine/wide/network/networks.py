"""Writes a cone's expectation as a tensor network whose indices each have two values.

Along a qubit, each run of entangling rotations that have the same letter there gets one index in
the ket and one in the bra, in the basis of that letter. The rotations are then diagonal, so each is
one small tensor on the indices of its runs. A 2×2 matrix links each run to the next, and takes in
the one-qubit rotations between them. Where nothing follows a qubit's last run, its ket and bra
share that index.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qassay_engine.angles import Angle
from qassay_engine.arrays import Complexes
from qassay_engine.lowering import PreparedState
from qassay_engine.wide.network.forms import Cone, ranked_qubits
from qassay_engine.wide.network.graph import Graph, Leaf
from qassay_engine.wide.network.prices import Pattern

# A rotation on more qubits than this is a sum of two products, with an index of its own.
_MAX_DENSE_QUBITS = 3
_PAULIS = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}
# The columns are the eigenvectors, for +1 and then -1.
_BASES = {
    "X": np.array([[1, 1], [1, -1]]) * 0.5**0.5,
    "Y": np.array([[1, 1], [1j, -1j]]) * 0.5**0.5,
    "Z": np.eye(2),
}
# A matrix is stored by rows, so that its column is its lower index.
_MATRIX_AFTER_MATRIX = Pattern(0b011, 0b110, 0b101)
_MATRIX_AFTER_VECTOR = Pattern(0b01, 0b11, 0b10)
_SUM_OVER_ROWS = Pattern(0b101, 0b110, 0b011)

_Turns = tuple[tuple[str, Angle], ...]
"""One-qubit rotations in time order."""

_Pair = tuple[int, int]
"""The indices or the nodes of the ket and the bra."""

Shape = tuple[tuple[int, ...], ...]
"""The rising indices of each tensor. Every index is on two tensors or more."""


class Network(NamedTuple):
    shape: Shape
    nodes: tuple[int, ...]


class _Wire:
    """One qubit's runs. `turns[k]` come before run k, and the last of them after all runs."""

    def __init__(self, is_prepared: bool) -> None:
        self.is_prepared = is_prepared
        self.letters = ["Z"] if is_prepared else []
        self.turns: list[_Turns] = [(), ()] if is_prepared else [()]
        self.indices: list[_Pair] = []

    def extends_run(self, letter: str) -> bool:
        return bool(self.letters) and self.letters[-1] == letter and not self.turns[-1]

    def run_for(self, letter: str) -> int:
        """Returns the number of the run that a rotation joins, which may be a new one."""
        if not self.extends_run(letter):
            self.letters.append(letter)
            self.turns.append(())
        return len(self.letters) - 1


class NetworkBuilder:
    """Makes networks out of the nodes of one graph."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._link = cache(self._new_link)
        self._ending = cache(self._new_ending)
        self._diagonal = cache(self._new_diagonal)
        self._turn = cache(self._new_turn)

    def build(self, cone: Cone) -> Network:
        """Returns the network. Indices are numbered so that like cones mostly get one shape."""
        prepared = {qubit for state in cone.prepared for qubit in state.qubits}
        wires = {qubit: _Wire(qubit in prepared) for qubit in ranked_qubits(cone)}
        diagonals = []
        for letters, angle in cone.rotations:
            qubit, letter = letters[0]
            if len(letters) > 1 or wires[qubit].extends_run(letter):
                diagonals.append(([(wires[q], wires[q].run_for(p)) for q, p in letters], angle))
            else:
                wires[qubit].turns[-1] += ((letter, angle),)

        tensors: list[tuple[tuple[int, ...], int]] = []
        count, measured = 0, dict(cone.term)
        for qubit, wire in wires.items():
            count = self._add_wire(tensors, wire, measured.get(qubit, "I"), count)
        for runs, angle in diagonals:
            sides = zip(*[wire.indices[run] for wire, run in runs], strict=True)
            if len(runs) <= _MAX_DENSE_QUBITS:
                for indices, node in zip(sides, self._diagonal(len(runs), angle), strict=True):
                    tensors.append((tuple(sorted(indices)), node))
                continue
            signs = self._graph.constant(1, 1, 1, -1)
            for indices, node in zip(sides, self._leaves((1, 0), (0, -1j), angle), strict=True):
                tensors += [((count,), node), *(((index, count), signs) for index in indices)]
                count += 1
        for state in cone.prepared:
            tensors += self._state_tensors(state, [wires[q].indices[0] for q in state.qubits])
        return Network(*zip(*sorted(tensors), strict=True))

    def _add_wire(
        self, tensors: list[tuple[tuple[int, ...], int]], wire: _Wire, measured: str, count: int
    ) -> int:
        """Numbers a wire's indices from `count`, adds its tensors, and returns the next number."""
        if not wire.letters:
            wire.run_for("Z")
        letters, turns = wire.letters, wire.turns
        is_shared = not turns[-1] and measured in ("I", letters[-1])
        wire.indices = [(k, k + 1) for k in range(count, count + 2 * len(letters), 2)]
        last = wire.indices[-1][0]
        if not is_shared:
            tensors.append((wire.indices[-1], self._ending(letters[-1], turns[-1], measured)))
        else:
            wire.indices[-1] = last, last
            if measured != "I":
                tensors.append(((last,), self._graph.constant(1, -1)))
        if not wire.is_prepared:
            ket, bra = self._link(None, turns[0], letters[0])
            tensors += ((count,), ket), (wire.indices[0][1:], bra)
        for run in range(1, len(letters)):
            ket, bra = self._link(letters[run - 1], turns[run], letters[run])
            before, after = wire.indices[run - 1 : run + 1]
            tensors += ((before[0], after[0]), ket), ((before[1], after[1]), bra)
        return wire.indices[-1][1] + 1

    def _state_tensors(
        self, state: PreparedState, indices: list[_Pair]
    ) -> list[tuple[tuple[int, ...], int]]:
        amplitudes = state.amplitudes.reshape((2,) * len(indices), order="F")
        entries = amplitudes.transpose(np.argsort([ket for ket, _ in indices])).ravel("F")
        nodes = self._leaves(entries, 0 * entries, Angle())
        return list(zip(zip(*sorted(indices), strict=True), nodes, strict=True))

    def _leaves(self, even: ArrayLike, odd: ArrayLike, angle: Angle) -> _Pair:
        ket = np.array([even, odd], complex).reshape(2, -1)
        first, second = (
            self._graph.leaf(Leaf(tuple(a), tuple(b), angle))
            for a, b in (ket.tolist(), ket.conj().tolist())
        )
        return first, second

    def _new_diagonal(self, qubit_count: int, angle: Angle) -> _Pair:
        signs = [(-1) ** k.bit_count() for k in range(1 << qubit_count)]
        return self._leaves([1] * len(signs), [-1j * sign for sign in signs], angle)

    def _new_turn(self, before: str, letter: str, angle: Angle, after: str) -> _Pair:
        """Returns a rotation's matrix from one letter's basis to another's."""
        return self._leaves(
            _matrix(before, "I", after), -1j * _matrix(before, letter, after), angle
        )

    def _new_link(self, before: str | None, turns: _Turns, after: str) -> _Pair:
        """Returns the turns' matrix between two bases, or with no `before` their image of |0⟩."""
        contract, basis = self._graph.contract, before or "Z"
        pattern = _MATRIX_AFTER_MATRIX if before else _MATRIX_AFTER_VECTOR
        product = None if before else (self._graph.constant(1, 0),) * 2
        for letter, angle in turns or [("I", Angle())]:
            ket, bra = self._turn(basis, letter, angle, after)
            if product:
                ket, bra = contract(product[0], ket, pattern), contract(product[1], bra, pattern)
            product, basis = (ket, bra), after
        return ket, bra

    def _new_ending(self, before: str, turns: _Turns, measured: str) -> int:
        """Returns the tensor that joins a qubit's last ket and bra indices through its letter."""
        ket, bra = self._link(before, turns, "Z")
        pauli = self._graph.constant(*_PAULIS[measured].ravel().tolist())
        applied = self._graph.contract(ket, pauli, _MATRIX_AFTER_MATRIX)
        return self._graph.contract(applied, bra, _SUM_OVER_ROWS)


@cache
def _matrix(before: str, letter: str, after: str) -> Complexes:
    return np.asarray(_BASES[after].conj().T @ _PAULIS[letter] @ _BASES[before], complex)
