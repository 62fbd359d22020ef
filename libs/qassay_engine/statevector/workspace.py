"""Allocates the arrays that one thread's statevector kernels work in."""

from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Flags, Floats
from qassay_engine.statevector.plan import BLOCK_BITS
from qassay_engine.statevector.terms import CHUNK
from qassay_engine.statevector.vectors import LANES

# A load waits for a recent store to the same place in any page. Arrays that are swept together
# therefore start at different places in theirs.
_PAGE = 4096


class Workspace(NamedTuple):
    """One thread's memory. Arrays by rotation or by sweep hold a vector for each."""

    state: Floats
    adjoint: Floats
    state_block: Floats
    adjoint_block: Floats
    tangents: Floats
    derivatives: Floats
    stretches: Floats  # The state's squared norm on reaching each rotation.
    rescaled: Flags
    rescales: Floats
    table: Floats


def make_workspace(entries: int, rotation_count: int) -> Workspace:
    """Returns the memory for one thread, good for any simulator up to these sizes."""
    return Workspace(
        state=aligned_zeros(entries),
        adjoint=aligned_zeros(entries, _PAGE // 2),
        state_block=aligned_zeros(LANES << BLOCK_BITS),
        adjoint_block=aligned_zeros(LANES << BLOCK_BITS, _PAGE // 2),
        tangents=aligned_zeros(rotation_count * LANES),
        derivatives=aligned_zeros(rotation_count * LANES, _PAGE // 4),
        stretches=aligned_zeros(rotation_count * LANES, _PAGE // 2),
        rescaled=np.zeros(rotation_count, bool),
        rescales=aligned_zeros(rotation_count * LANES),
        table=aligned_zeros(CHUNK),
    )


def aligned_zeros(length: int, offset: int = 0) -> Floats:
    """Returns zeros that start `offset` bytes into a page."""
    buffer = np.zeros(length + _PAGE // 8)
    start = (offset - buffer.ctypes.data) % _PAGE // 8
    return buffer[start : start + length]
