"""The compiled loop that carries a state's derivatives through a planned circuit.

Lane 0 holds the state, and each other lane its derivative by one weight. All lanes go through the
same rotations, and a rotation adds its generator times lane 0 to the lanes of its weights. A group
of weights starts at its first rotation, from a copy of the state that the group before has left.
"""

from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.compiling import inner, kernel
from qassay_engine.statevector.passes import apply_sweep, gather, multiply, scatter
from qassay_engine.statevector.plan import CpuPlan, Steps
from qassay_engine.statevector.sweeps import first_pair
from qassay_engine.statevector.tangents import load_tangents, track_stretch
from qassay_engine.statevector.vectors import (
    LANES,
    add_to,
    any_greater,
    load,
    lowest_bit,
    parity_sign,
    splat,
    store,
)
from qassay_engine.statevector.workspace import Workspace

GROUP_SIZE = LANES - 1

# numba compiles a function again for each Python literal passed to it, but not for these.
_ZERO: Any = np.int64(0)
_FORWARD: Any = np.bool_(False)


class WeightUses(NamedTuple):
    """Which rotations each weight turns. Weights come in groups of GROUP_SIZE, by their first use.

    Attributes:
        first_sweeps: For each group, the first sweep with one of its weights, and then the end.
        ends: Group g has the uses from ends[g] to ends[g + 1].
        rotations, lanes: For each use, the rotation's place in the plan, and the weight's lane.
        rows: For each group and lane, the row of the result, or -1 if the lane is spare.
    """

    first_sweeps: Integers
    ends: Integers
    rotations: Integers
    lanes: Integers
    rows: Integers


@kernel
def derivative_states(
    plan: CpuPlan, work: Workspace, uses: WeightUses, values: Floats, slopes: Floats, out: Floats
) -> None:
    """Sets out[weight] to the state's derivative at values[0], and the last row to the state.

    Args:
        plan: One with a full batch.
        work: Its `adjoint` needs only one float for each entry of a state.
        slopes: For each use, half the derivative of the plan's angle by the weight.
    """
    size, _, initial, _, _, _, sweeps, _, _, lane_signs, angles, _ = plan
    state, saved, _, _, tangents, factors, stretches, rescaled, rescales, table = work
    load_tangents(angles, lane_signs, values, _ZERO, plan.batch, tangents)
    store(table, 0, track_stretch(sweeps, tangents, stretches, rescaled, rescales, _FORWARD))
    for u in range(size):
        saved[u] = initial[u] * table[0] if u < len(initial) else 0.0
    for group in range(len(uses.rows)):
        for r in range(len(angles)):
            store(factors, r * LANES, splat(0.0))
        for k in range(uses.ends[group], uses.ends[group + 1]):
            factors[uses.rotations[k] * LANES + uses.lanes[k]] = slopes[k]
        for u in range(size):
            store(state, u * LANES, splat(0.0))
            state[u * LANES] = saved[u]
        _run_from(plan, work, uses.first_sweeps[group], uses.first_sweeps[group + 1])
        for lane in range(1, LANES):
            if uses.rows[group, lane] >= 0:
                copy_lane(state, lane, out[uses.rows[group, lane]])
    copy_lane(state, _ZERO, out[len(out) - 1])


@inner
def copy_lane(state: Floats, lane: int, target: Floats) -> None:
    """Fills `target` with the first entries of one lane's state."""
    for u in range(len(target)):
        target[u] = state[np.uint64(u * LANES + lane)]


@inner
def _run_from(plan: CpuPlan, work: Workspace, first: int, saved_at: int) -> None:
    """Applies the sweeps from `first` on, and saves lane 0 on reaching the sweep `saved_at`."""
    _, _, _, stages, offsets, lanes, sweeps, steps, controls, _, _, _ = plan
    state, saved, state_block, _, tangents, factors, _, rescaled, rescales, _ = work
    for number in range(len(stages)):
        stage = stages[number]
        if stage.end_sweep <= first:
            continue
        base, block = _ZERO, state if stage.in_place else state_block
        places, count = offsets[number], stage.block_size
        while True:
            gather(stage, offsets, lanes, base, state, block)
            for index in range(max(stage.first_sweep, first), stage.end_sweep):
                for i in range(count if index == saved_at else 0):
                    saved[base ^ places[i]] = block[i * LANES]
                if rescaled[index]:
                    multiply(block, count * LANES, load(rescales, index * LANES))
                # A generator commutes with its own rotation, so neither need come in between.
                pair = sweeps[index]
                if pair.end_control:
                    _add_controlled(pair, steps, controls, factors, base, block)
                else:
                    x, z = pair.first_x, pair.first_z
                    _add(pair.first, x, z, factors, places, base, count, block)
                apply_sweep(pair, steps, controls, tangents, base, block)
                _add(pair.second, pair.second_x, pair.second_z, factors, places, base, count, block)
            scatter(stage, offsets, lanes, base, state, block)
            base = (base - stage.bases) & stage.bases
            if base == 0:
                break


@inner
def _add(
    rotation: int,
    x: int,
    z: int,
    factors: Floats,
    places: Integers,
    base: int,
    count: int,
    block: Floats,
) -> None:
    """Adds a rotation's generator times lane 0, to each lane of a block by that lane's factor."""
    factor = load(factors, rotation * LANES) if rotation >= 0 else splat(0.0)
    if not any_greater(factor * factor, splat(0.0)):
        return
    for i in range(count):
        image = block[np.uint64(i * LANES ^ x)] * -parity_sign((base ^ places[np.uint64(i)]) & z)
        add_to(block, i * LANES, factor * image)


@inner
def _add_controlled(
    sweep: Any, steps: Steps, controls: Integers, factors: Floats, base: int, block: Floats
) -> None:
    """Does as `_add` does, on the pairs at which the controls hold."""
    factor = load(factors, sweep.first * LANES) * parity_sign(base & sweep.first_z)
    u = first_pair(sweep, controls, base)
    if u < 0 or not any_greater(factor * factor, splat(0.0)):
        return
    for step in range(1, sweep.count + 1):
        v = u ^ sweep.first_x
        a, b = block[np.uint64(u)], block[np.uint64(v)]
        add_to(block, u, factor * -b)
        add_to(block, v, factor * a)
        u ^= steps[sweep.first_step + lowest_bit(step)]
