"""The blocks' 4 × 4 unitaries at a point, and the chain rule from those back to the variables."""

from collections.abc import Sequence

import numpy as np

from qassay_engine.arrays import Complexes, Floats, Integers
from qassay_engine.wide.states.blocks import Block

LETTERS: Complexes = np.array(
    [[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[1, 0], [0, -1]], [[0, -1j], [1j, 0]]]
)
"""The matrices of I, X, Z and Y."""

_AXES = np.array([np.kron(first, second) for first in LETTERS for second in LETTERS])


class BlockUnitaries:
    """Multiplies out all blocks together. A block's first qubit is the higher bit of an index."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._block_count = len(blocks)
        rows = [
            (index, position, 4 * first + second, angle.variable or 0, angle.offset, angle.scale)
            for index, block in enumerate(blocks)
            for position, (first, second, angle) in enumerate(block.rotations)
        ]
        table = np.array(rows).reshape(-1, 6).T
        self._blocks, positions, self._axes, variables = table[:4].astype(np.int64)
        self._offsets, scales = table[4:]
        self._varying = np.flatnonzero(scales)
        self._variables, self._scales = variables[self._varying], scales[self._varying]
        # Round k holds the k-th rotation of every block that has one.
        ends = np.cumsum(np.bincount(positions))[:-1]
        self._rounds = np.split(np.argsort(positions, kind="stable"), ends)
        self.seconds = 2.5e-6 * len(rows) + 5e-5 * len(self._rounds)

    def largest_scales(self, variable_count: int) -> Floats:
        """Returns the most that any angle changes for a unit change of each variable."""
        largest = np.zeros(variable_count)
        np.maximum.at(largest, self._variables, abs(self._scales))
        return largest

    def angles(self, values: Floats) -> Floats:
        """Returns every rotation's angle at values[variable]."""
        angles: Floats = self._offsets.copy()
        angles[self._varying] += self._scales * values[self._variables]
        return angles

    def unitaries(self, angles: Floats) -> Complexes:
        """Returns unitaries[block, row, column]."""
        unitaries = np.tile(_AXES[0], (self._block_count, 1, 1))
        for rows in self._rounds:
            blocks = self._blocks[rows]
            unitaries[blocks] = _rotations(self._axes[rows], angles[rows]) @ unitaries[blocks]
        return unitaries

    def derivatives(
        self, angles: Floats, unitaries: Complexes, adjoints: Complexes, variable_count: int
    ) -> Floats:
        """Returns derivatives by variable, if the cost changes by 2 Re Σ adjoints · d unitaries."""
        products = unitaries @ adjoints.transpose(0, 2, 1)
        by_angle = np.zeros(len(angles))
        for rows in reversed(self._rounds):
            blocks, axes = self._blocks[rows], self._axes[rows]
            by_angle[rows] = np.einsum("bij,bji->b", _AXES[axes], products[blocks]).imag
            rotations = _rotations(axes, angles[rows])
            products[blocks] = rotations.conj().transpose(0, 2, 1) @ products[blocks] @ rotations
        derivatives = np.zeros(variable_count)
        np.add.at(derivatives, self._variables, self._scales * by_angle[self._varying])
        return derivatives


def _rotations(axes: Integers, angles: Floats) -> Complexes:
    halves = angles[:, None, None] / 2
    rotations: Complexes = np.cos(halves) * _AXES[0] - 1j * np.sin(halves) * _AXES[axes]
    return rotations
