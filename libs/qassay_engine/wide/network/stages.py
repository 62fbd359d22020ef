"""The two ways to run contractions: many in a compiled loop, or a large one through BLAS."""

from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Complexes, Integers
from qassay_engine.pauli import bits
from qassay_engine.wide.network.kernels import PACKED, regroup, run_backwards, run_forwards

_TO_MATRICES, _FROM_MATRICES, _ADD_MATRICES = range(3)


class Workspace(NamedTuple):
    """One thread's tensors, the cost's derivatives by their entries, and room for matrices."""

    values: Complexes
    adjoints: Complexes
    scratch: Complexes


class LoopStage(NamedTuple):
    """Steps, as the rows that `run_forwards` takes."""

    rows: Integers

    def forwards(self, space: Workspace) -> None:
        run_forwards(self.rows, PACKED, space.values)

    def backwards(self, space: Workspace) -> None:
        run_backwards(self.rows, PACKED, space.values, space.adjoints)


class _Matrices:
    """A tensor seen as a stack of matrices, given the masks of the batch, row and column."""

    def __init__(self, start: int, groups: tuple[int, int, int]) -> None:
        indices = list(bits(sum(groups)))
        self._masks = np.array([sum(1 << indices.index(k) for k in bits(g)) for g in groups])
        self._shape = tuple(1 << group.bit_count() for group in groups)
        self.size = 1 << len(indices)
        self._entries = slice(start, start + self.size)

    def room(self, scratch: Complexes) -> Complexes:
        return scratch[: self.size].reshape(self._shape)

    def move(self, tensors: Complexes, scratch: Complexes, way: int = _TO_MATRICES) -> Complexes:
        matrices = self.room(scratch)
        regroup(tensors[self._entries], matrices, PACKED, self._masks, way)
        return matrices


class BlasStage:
    """One step, given by such a row, as a stack of matrix products."""

    def __init__(self, row: list[int]) -> None:
        first, second, result = row[3:]
        batch, summed = first & second & result, first & second & ~result
        rows, columns = first & ~second, second & ~first
        self._first = _Matrices(row[0], (batch, rows, summed))
        self._second = _Matrices(row[1], (batch, summed, columns))
        self._result = _Matrices(row[2], (batch, rows, columns))

    def forwards(self, space: Workspace) -> None:
        a, b, c = self._parts(space.scratch)
        first, second = self._first.move(space.values, a), self._second.move(space.values, b)
        np.matmul(first, second, out=self._result.room(c))
        self._result.move(space.values, c, _FROM_MATRICES)

    def backwards(self, space: Workspace) -> None:
        a, b, c = self._parts(space.scratch)
        adjoint = self._result.move(space.adjoints, c)
        np.matmul(adjoint, self._second.move(space.values, b).mT, out=self._first.room(a))
        self._first.move(space.adjoints, a, _ADD_MATRICES)
        np.matmul(self._first.move(space.values, a).mT, adjoint, out=self._second.room(b))
        self._second.move(space.adjoints, b, _ADD_MATRICES)

    def _parts(self, scratch: Complexes) -> tuple[Complexes, Complexes, Complexes]:
        rest = scratch[self._first.size :]
        return scratch, rest, rest[self._second.size :]
