"""The compiled loops of a contraction, over tensors that lie in one flat array."""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from qassay_engine.arrays import Complexes, Integers
from qassay_engine.compiling import inline, kernel


def _packing_table() -> NDArray[np.uint8]:
    masks, words = np.ogrid[:256, :256]
    table = np.zeros((256, 256), np.int64)
    for bit in reversed(range(8)):
        table = np.where(masks >> bit & 1, 2 * table + (words >> bit & 1), table)
    return table.astype(np.uint8)


PACKED = _packing_table()
"""[mask, byte]: the bits of the byte that the mask picks, moved together to the low end."""


@inline
def _block_start(packed: NDArray[np.uint8], mask: int, block: int) -> int:
    """Returns the position in a tensor that goes with the value 256 · block of all indices."""
    position, stride = 0, packed[mask & 255, 255] + 1
    while block:
        mask >>= 8
        position += stride * packed[mask & 255, block & 255]
        stride *= packed[mask & 255, 255] + 1
        block >>= 8
    return position


@kernel
def run_forwards(steps: Integers, packed: NDArray[np.uint8], values: Complexes) -> None:
    """Runs steps. A row has the starts of two operands and their result, then their `Pattern`."""
    for step in range(len(steps)):
        first, second, result = steps[step, 3], steps[step, 4], steps[step, 5]
        union, start = first | second, steps[step, 2]
        for k in range(_block_start(packed, result, union >> 8) + packed[result & 255, 255] + 1):
            values[uint64(start + k)] = 0
        in_a, in_b, in_c = packed[first & 255], packed[second & 255], packed[result & 255]
        for block in range((union >> 8) + 1):
            a = uint64(steps[step, 0] + _block_start(packed, first, block))
            b = uint64(steps[step, 1] + _block_start(packed, second, block))
            c = uint64(start + _block_start(packed, result, block))
            for k in range(uint64((union & 255) + 1)):
                values[c + in_c[k]] += values[a + in_a[k]] * values[b + in_b[k]]


@kernel
def run_backwards(
    steps: Integers, packed: NDArray[np.uint8], values: Complexes, adjoints: Complexes
) -> None:
    """Adds to the adjoints of the steps' operands, from the last step to the first."""
    for step in range(len(steps) - 1, -1, -1):
        first, second, result = steps[step, 3], steps[step, 4], steps[step, 5]
        union = first | second
        in_a, in_b, in_c = packed[first & 255], packed[second & 255], packed[result & 255]
        for block in range((union >> 8) + 1):
            a = uint64(steps[step, 0] + _block_start(packed, first, block))
            b = uint64(steps[step, 1] + _block_start(packed, second, block))
            c = uint64(steps[step, 2] + _block_start(packed, result, block))
            for k in range(uint64((union & 255) + 1)):
                i, j, adjoint = a + in_a[k], b + in_b[k], adjoints[c + in_c[k]]
                adjoints[i] += adjoint * values[j]
                adjoints[j] += adjoint * values[i]


@kernel
def regroup(
    tensor: Complexes, matrices: Complexes, packed: NDArray[np.uint8], masks: Integers, way: int
) -> None:
    """Moves entries between a tensor and matrices[batch, row, column].

    Args:
        masks: The tensor's indices that make up the batch, the row and the column.
        way: 0 copies the tensor to the matrices, 1 copies them to it, and 2 adds them to it.
    """
    in_batch, in_row, in_column = (
        packed[masks[0] & 255],
        packed[masks[1] & 255],
        packed[masks[2] & 255],
    )
    last = len(tensor) - 1
    for block in range((last >> 8) + 1):
        batch = uint64(_block_start(packed, masks[0], block))
        row = uint64(_block_start(packed, masks[1], block))
        column = uint64(_block_start(packed, masks[2], block))
        for k in range(uint64((last & 255) + 1)):
            here = uint64(256 * block) + k
            there = batch + in_batch[k], row + in_row[k], column + in_column[k]
            if way == 0:
                matrices[there] = tensor[here]
            elif way == 1:
                tensor[here] = matrices[there]
            else:
                tensor[here] += matrices[there]
