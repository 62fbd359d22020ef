"""Computes each qubit's Bloch vector, at about the cost of one gate on each qubit."""

from typing import Any

import numpy as np

from qassay_engine.arrays import Complexes, Floats

# So many amplitudes fit in a processor's cache.
_SLAB_SIZE = 1 << 15


def probabilities_and_bloch(state: Complexes) -> tuple[Floats, Floats]:
    """Returns each index's probability, and the means of X, Y and Z on each bit, highest first.

    Examples:
        >>> probabilities_and_bloch(np.array([0.6, 0.8j, 0, 0]))[1].round(2).tolist()
        [[0.0, 0.0, 1.0], [0.0, 0.96, -0.28]]
    """
    probabilities = state.real**2 + state.imag**2
    # Sums over neighbouring entries are fast only for the bits of a row's index, so those of a
    # column's index are taken from the transpose.
    table = state.reshape(1 << (len(state).bit_length() // 2), -1)
    slabs = np.split(table, max(len(state) // _SLAB_SIZE, 1))
    by_column = np.sum([_coherences(slab.T.copy()) for slab in slabs], axis=0)
    across = 2 * np.concatenate([_coherences(table), by_column])
    chances = probabilities.reshape(table.shape)
    z = [
        zero.sum() - one.sum()
        for marginal in (chances.sum(axis=1), chances.sum(axis=0))
        for zero, one in _halves(marginal)
    ]
    return probabilities, np.column_stack([across.real, across.imag, z])


def _coherences(table: Complexes) -> list[complex]:
    return [np.vecdot(zero, one).sum() for zero, one in _halves(table)]


def _halves(rows: Any) -> list[Any]:
    """Returns, for each bit of a row's index, views of the rows where it is 0 and where it is 1."""
    bit_count = len(rows).bit_length() - 1
    return [rows.reshape(1 << bit, 2, -1).swapaxes(0, 1) for bit in range(bit_count)]
