"""Compiled loops that apply a planned circuit to a state, and undo it to find derivatives."""

from typing import Any

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.compiling import inline, inner
from qassay_engine.statevector.plan import CpuPlan, Steps
from qassay_engine.statevector.sweeps import sweep_backward, sweep_controlled, sweep_forward
from qassay_engine.statevector.tangents import load_tangents, track_stretch
from qassay_engine.statevector.vectors import LANES, Vector, load, prefetch, splat, store
from qassay_engine.statevector.workspace import Workspace

# numba compiles a function again for each Python literal passed to it, but not for these.
_FIRST_BLOCK: Any = np.int64(0)
_FORWARD: Any = np.bool_(False)
_BACKWARD: Any = np.bool_(True)


@inner
def gather(
    stage: Any, offsets: Integers, lanes: Integers, base: int, state: Floats, block: Floats
) -> None:
    """Copies a block out of the state. Where there are `lanes`, each has an offset of its own."""
    if stage.in_place:
        return
    row = np.uint64(stage.number)
    if not len(lanes):
        for i in range(stage.block_size):
            store(block, i * LANES, load(state, (base ^ offsets[row, i]) * LANES))
        return
    for i in range(stage.block_size):
        u = base ^ offsets[row, i]
        for lane in range(LANES):
            block[i * LANES + lane] = state[np.uint64(u ^ lanes[row, lane])]


@inner
def scatter(
    stage: Any, offsets: Integers, lanes: Integers, base: int, state: Floats, block: Floats
) -> None:
    """Copies a block back into the state, as the inverse of `gather`."""
    if stage.in_place:
        return
    row = np.uint64(stage.number)
    if not len(lanes):
        for i in range(stage.block_size):
            store(state, (base ^ offsets[row, i]) * LANES, load(block, i * LANES))
        return
    for i in range(stage.block_size):
        u = base ^ offsets[row, i]
        for lane in range(LANES):
            state[np.uint64(u ^ lanes[row, lane])] = block[i * LANES + lane]


@inner
def _fetch_ahead(stage: Any, lines: Integers, sweep: int, start: int, state: Floats) -> None:
    """Asks for one sweep's share of the next block, so that it arrives during the arithmetic."""
    if not len(lines) or stage.in_place:
        return
    share = stage.block_size // (stage.end_sweep - stage.first_sweep) + 1
    first = (sweep - stage.first_sweep) * share
    for i in range(first, min(first + share, stage.block_size)):
        prefetch(state, start ^ lines[np.uint64(stage.number), np.uint64(i)])


@inner
def multiply(array: Floats, length: int, factor: Vector) -> None:
    for i in range(0, length, LANES):
        store(array, i, load(array, i) * factor)


@inline
def apply_sweep(
    sweep: Any, steps: Steps, controls: Integers, tangents: Floats, base: int, block: Floats
) -> None:
    if sweep.end_control:
        sweep_controlled(sweep, steps, controls, tangents, base, block, block, block, _FORWARD)
    else:
        sweep_forward(sweep, steps, tangents, base, block)


@inner
def forward(plan: CpuPlan, work: Workspace, values: Floats, start: int, state: Floats) -> None:
    """Leaves in `state` the normalized states of the batch of samples from `start` on."""
    size, batch, initial, stages, offsets, lanes, sweeps, steps, controls, signs, angles, _ = plan
    lines = plan.line_offsets
    _, _, state_block, _, tangents, _, stretches, rescaled, rescales, _ = work
    load_tangents(angles, signs, values, start, batch, tangents)
    for i in range(0, size * batch, LANES):
        store(state, i, splat(0.0))
    for u in range(len(initial)):
        for lane in range(batch):
            state[u * batch + lane] = initial[u]
    # The sweeps stretch the state, so it starts that much shorter.
    normalizer = track_stretch(sweeps, tangents, stretches, rescaled, rescales, _FORWARD)
    multiply(state, len(initial) * batch, normalizer)
    for number in range(len(stages)):
        stage = stages[number]
        base, block = _FIRST_BLOCK, state if stage.in_place else state_block
        while True:
            following = (base - stage.bases) & stage.bases
            gather(stage, offsets, lanes, base, state, block)
            for index in range(stage.first_sweep, stage.end_sweep):
                if rescaled[index]:
                    multiply(block, stage.block_size * LANES, load(rescales, index * LANES))
                _fetch_ahead(stage, lines, index, following * batch, state)
                apply_sweep(sweeps[index], steps, controls, tangents, base, block)
            scatter(stage, offsets, lanes, base, state, block)
            base = following
            if base == 0:
                break


@inner
def backward(plan: CpuPlan, work: Workspace) -> None:
    """Undoes the circuit on the state and its adjoint, and sets each rotation's derivative."""
    _, batch, _, stages, offsets, lanes, sweeps, steps, controls, _, angles, lines = plan
    state, adjoint = work.state, work.adjoint
    _, _, state_block, adjoint_block, tangents, derivatives, stretches, rescaled, rescales, _ = work
    track_stretch(sweeps, tangents, stretches, rescaled, rescales, _BACKWARD)
    for r in range(len(angles)):
        store(derivatives, r * LANES, splat(0.0))
    for number in range(len(stages) - 1, -1, -1):
        stage = stages[number]
        base, block = _FIRST_BLOCK, state if stage.in_place else state_block
        dual = adjoint if stage.in_place else adjoint_block
        while True:
            following = (base - stage.bases) & stage.bases
            gather(stage, offsets, lanes, base, state, block)
            gather(stage, offsets, lanes, base, adjoint, dual)
            for index in range(stage.end_sweep - 1, stage.first_sweep - 1, -1):
                if rescaled[index]:
                    factor = load(rescales, index * LANES)
                    multiply(block, stage.block_size * LANES, factor)
                    multiply(dual, stage.block_size * LANES, factor)
                _fetch_ahead(stage, lines, index, following * batch, state)
                _fetch_ahead(stage, lines, index, following * batch, adjoint)
                sweep = sweeps[index]
                if sweep.end_control:
                    sweep_controlled(
                        sweep, steps, controls, tangents, base, block, dual, derivatives, _BACKWARD
                    )
                else:
                    sweep_backward(sweep, steps, tangents, base, block, dual, derivatives)
            scatter(stage, offsets, lanes, base, state, block)
            scatter(stage, offsets, lanes, base, adjoint, dual)
            base = following
            if base == 0:
                break
