"""A circuit as CZ gates with a free one-qubit gate in every gap, and the edits of its blocks."""

import cmath
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from qassay_discovery.inverse_pairs import without_pairs
from qassay_engine.arrays import Complexes, Integers

Pair = tuple[int, int]
X, Y, Z = 1, 2, 4
IDENTITY = np.eye(2, dtype=complex)
_ROUNDING = 1e-12


class Block(NamedTuple):
    """A one-qubit gate on each of a pair of qubits, and then a CZ on them.

    The pair's order is that of the control and target, if it is written as a CX.
    """

    pair: Pair
    gates: tuple[Complexes, Complexes]


Step = Pair | tuple[int, Complexes]
"""A CZ on a pair, or a matrix on a qubit."""


class Skeleton(NamedTuple):
    """Blocks in time order, and then a last gate on each qubit."""

    blocks: tuple[Block, ...]
    last: tuple[Complexes, ...]

    @classmethod
    def from_steps(cls, steps: Iterable[Step], qubit_count: int) -> "Skeleton":
        blocks, waiting = [], [IDENTITY] * qubit_count
        for qubit, other in steps:
            if isinstance(other, np.ndarray):
                waiting[qubit] = other if waiting[qubit] is IDENTITY else other @ waiting[qubit]
            else:
                blocks.append(Block((qubit, other), (waiting[qubit], waiting[other])))
                waiting[qubit] = waiting[other] = IDENTITY
        return cls(tuple(blocks), tuple(waiting))

    def steps(self) -> Iterator[Step]:
        """Yields three steps for each block, and then one for each qubit."""
        yield from block_steps(self.blocks)
        yield from enumerate(self.last)

    def arrays(self, axes: int = X | Y | Z) -> tuple[Integers, Complexes]:
        """Returns the wires and gates that a `Fitter` takes, with turns about these axes."""
        wires, gates = [], []
        inner = axes & ~Z  # A turn about Z passes through the CZ, into the next gate.
        for (a, b), (on_a, on_b) in self.blocks:
            wires += [a, -1, inner, b, -1, inner, a, b, 0]
            gates += [on_a, on_b, IDENTITY]
        for qubit in range(len(self.last)):
            wires += [qubit, -1, axes]
        return np.array(wires, np.int64).reshape(-1, 3), np.array([*gates, *self.last])

    def with_gates(self, gates: Complexes) -> "Skeleton":
        """Returns the same blocks, with gates in the order that `arrays` gives."""
        each = list(gates)
        before = zip(each[::3], each[1::3], strict=False)
        blocks = tuple(map(Block, (block.pair for block in self.blocks), before))
        return Skeleton(blocks, tuple(each[3 * len(blocks) :]))

    def spliced(self, place: int, removed: int, steps: Iterable[Step]) -> "Skeleton":
        """Returns it with some steps in the place of `removed` blocks."""
        before, after = self.blocks[:place], self.blocks[place + removed :]
        rest = [*steps, *block_steps(after), *enumerate(self.last)]
        tail = Skeleton.from_steps(rest, len(self.last))
        return Skeleton(before + tail.blocks, tail.last)

    def depth(self) -> int:
        """Returns the number of layers of CZ gates."""
        free = [0] * len(self.last)
        for (a, b), _ in self.blocks:
            free[a] = free[b] = max(free[a], free[b]) + 1
        return max(free)

    def cancelled(self) -> "Skeleton":
        """Returns it without the pairs of CZ gates that only commuting gates keep apart."""
        found = self
        # The one-qubit gates that come together are multiplied, which may free more pairs.
        while True:
            steps = list(found.steps())
            if len(kept := without_pairs(steps, _meets, _are_the_same_cz)) == len(steps):
                return found
            found = Skeleton.from_steps(kept, len(self.last))


def _are_the_same_cz(step: Step, other: Step) -> bool:
    has_matrix = isinstance(step[1], np.ndarray) or isinstance(other[1], np.ndarray)
    return not has_matrix and {*step} == {*other}


def _meets(step: Step, earlier: Step) -> bool:
    """Returns whether a step stops at an earlier one. Only a CZ moves, past diagonal gates."""
    if isinstance(step[1], np.ndarray):
        return True
    qubit, gate = earlier
    if isinstance(gate, np.ndarray):
        return qubit in step and abs(gate[0, 1]) > _ROUNDING
    return _are_the_same_cz(step, earlier)


def block_steps(blocks: Iterable[Block]) -> Iterator[Step]:
    for pair, gates in blocks:
        yield pair[0], gates[0]
        yield pair[1], gates[1]
        yield pair


def rotation(axis: int, angle: float) -> Complexes:
    """Returns exp(−i·angle·P/2), where P is `X`, `Y` or `Z`."""
    if axis == Z:
        return np.array([[cmath.exp(-0.5j * angle), 0], [0, cmath.exp(0.5j * angle)]])
    cos, sin = math.cos(angle / 2), math.sin(angle / 2)
    rows = [[cos, -sin], [sin, cos]] if axis == Y else [[cos, -1j * sin], [-1j * sin, cos]]
    return np.array(rows, complex)
