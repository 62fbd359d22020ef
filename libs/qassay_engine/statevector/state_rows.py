"""The compiled loop that writes a planned circuit's states out as the rows of matrices.

A long run of rotations about strings of Z may end the circuit. Together they only multiply each
amplitude by a phase, which is a Walsh transform of their angles, and that takes one pass for all.
"""

from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.compiling import inner, kernel
from qassay_engine.statevector.passes import forward
from qassay_engine.statevector.plan import CpuPlan
from qassay_engine.statevector.tangents import tangent
from qassay_engine.statevector.vectors import LANES, add_to, load, parity_sign, splat, store
from qassay_engine.statevector.workspace import Workspace

# So many amplitudes of a batch stay in the first-level cache while each lane is copied out.
_TILE = 128


class LastPhases(NamedTuple):
    """Amplitude u is multiplied by exp(2i Σ ±angles[sample, k]), by the parity of u & masks[k].

    There may be any only if the state is complex and the batch is full. Angles are within ±π.
    """

    masks: Integers
    angles: Floats


@kernel
def state_rows(
    plan: CpuPlan, work: Workspace, values: Floats, phases: LastPhases, start: int, out: Floats
) -> None:
    """Sets out[part, start + sample] to each state's real part, and any imaginary one.

    Args:
        work: It must have room for the phases as well as the plan's rotations.
    """
    batch, state, angles = plan.batch, work.state, work.derivatives
    part_count, _, length = out.shape
    tile = min(_TILE, length)
    for first in range(0, len(values), batch):
        count = min(batch, len(values) - first)
        forward(plan, work, values, first, state)
        for k in range(len(phases.masks)):
            for lane in range(count):
                angles[k * LANES + lane] = phases.angles[first + lane, k]
        for base in range(0, length, tile):
            if len(phases.masks):
                _turn_tile(phases.masks, angles, base, tile, work.state_block, state)
            for lane in range(count):
                for part in range(part_count):
                    target = out[part, start + first + lane]
                    for u in range(base, base + tile):
                        entry = (u * part_count + part) * batch + lane
                        target[np.uint64(u)] = state[np.uint64(entry)]


@inner
def _turn_tile(
    masks: Integers, angles: Floats, base: int, tile: int, sums: Floats, state: Floats
) -> None:
    """Applies the phases to the amplitudes from `base` on. `sums` is room for a tile."""
    for i in range(tile):
        store(sums, i * LANES, splat(0.0))
    for k in range(len(masks)):
        term = load(angles, k * LANES) * parity_sign(base & masks[k])
        add_to(sums, (masks[k] & tile - 1) * LANES, term)
    half = LANES
    while half < tile * LANES:
        for low in range(0, tile * LANES, 2 * half):
            for i in range(low, low + half, LANES):
                a, b = load(sums, i), load(sums, i + half)
                store(sums, i, a + b)
                store(sums, i + half, a - b)
        half *= 2
    for i in range(tile):
        t, place = tangent(load(sums, i * LANES)), 2 * (base + i) * LANES
        twice = splat(2.0) / (t * t + 1.0)
        cos, sin = twice - 1.0, twice * t
        real, imaginary = load(state, place), load(state, place + LANES)
        store(state, place, cos * real - sin * imaginary)
        store(state, place + LANES, cos * imaginary + sin * real)
