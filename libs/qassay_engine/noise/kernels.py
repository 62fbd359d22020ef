"""The compiled loops of the noisy engine. They follow a tape of instructions at each point."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.compiling import inline, inner, kernel
from qassay_engine.statevector.vectors import LANES, load, lowest_bit, splat, store
from qassay_engine.statevector.workspace import aligned_zeros

SLOTS = 16
"""The entries of the 4 by 4 matrix of a run of turns."""

SWEEP, SWEEP_WITH_DERIVATIVES, READ, INJECT, CLEAR = range(5)
"""What an instruction does. A row of a tape is (action, item, source, target, state).

The last three are places in the arena. A sweep multiplies the source by the matrix `item`, into
the target. READ adds the source's entries to the results, for the readings from `item` up to
`state`, and INJECT adds those readings' coefficients to the target. CLEAR zeroes `item` entries.
"""


class Sweep(NamedTuple):
    """A row of `Sweeps.headers`: one sparse matrix, applied for each value of the idle bits.

    A vector's lanes cover the lowest idle bits. Two more are covered at once, with the strides
    below, and a stride of 0 stands for a bit that is missing. A loop covers the others.
    """

    uses_vectors: int
    first_row: int
    end_row: int
    first_slot: int
    block_count: int
    first_jump: int
    source_near: int
    source_far: int
    target_near: int
    target_far: int


class Sweeps(NamedTuple):
    """Every matrix of a circuit, and every transpose."""

    headers: Integers
    rows: Integers  # (offset in the target, first entry, end entry)
    entries: Integers  # (offset in the source, slot)
    weights: Floats
    jumps: Integers  # How (source, target) move when the loop's counter carries into each bit.


class Runs(NamedTuple):
    """Products of turns. Those from starts[k] to starts[k + 1] fill slots from SLOTS (k + 1)."""

    starts: Integers
    matrices: Floats
    offsets: Floats
    scales: Floats
    variables: Integers


class Readings(NamedTuple):
    """Result outputs[k] gains coefficients[k] times the entry indices[k] of some state."""

    indices: Integers
    outputs: Integers
    coefficients: Floats


class NoisyWorkspace(NamedTuple):
    """One thread's memory."""

    arena: Floats  # The states, adjoints and checkpoints.
    slots: Floats
    slot_derivatives: Floats
    sums: Floats  # A vector for each slot of the present sweep.
    turns: Floats  # For each turn: its matrix, that matrix's derivative, and the product before it.


def make_noisy_workspace(arena_floats: int, turn_count: int) -> NoisyWorkspace:
    slot_count = SLOTS * (turn_count + 1)
    return NoisyWorkspace(
        arena=aligned_zeros(arena_floats),
        slots=np.zeros(slot_count),
        slot_derivatives=np.zeros(slot_count),
        sums=aligned_zeros(SLOTS * LANES),
        turns=np.zeros((turn_count, 3, SLOTS)),
    )


@inline
def _load_one(array: Floats, index: int) -> Any:
    return array[np.uint64(index)]


@inline
def _store_one(array: Floats, index: int, value: float) -> None:
    array[np.uint64(index)] = value


@inline
def _same(value: float) -> float:
    return value


def _compile_sweep(
    load: Callable[..., Any], store: Callable[..., Any], splat: Callable[..., Any]
) -> Callable[..., None]:
    """Returns the loop of a sweep, for whole vectors or for single numbers."""

    @inner
    def sweep(
        sweeps: Sweeps,
        item: int,
        arena: Floats,
        slots: Floats,
        sums: Floats,
        source: int,
        target: int,
        state: int,
    ) -> None:
        """Unless `state` is negative, also adds up source · state for each slot's entries."""
        headers, rows, entries, weights, jumps = sweeps
        first_slot, first_jump = headers[item, 3], np.uint64(headers[item, 5])
        s1, s2, t1, t2 = headers[item, 6], headers[item, 7], headers[item, 8], headers[item, 9]
        s3, t3 = s1 + s2, t1 + t2
        first_row, end_row = np.uint64(headers[item, 1]), np.uint64(headers[item, 2])
        to_state, with_derivatives = state - target, state >= 0
        for block in range(1, headers[item, 4] + 1):
            for row in range(first_row, end_row):
                out = target + rows[row, 0]
                y0 = y1 = y2 = y3 = r0 = r1 = r2 = r3 = splat(0.0)
                if with_derivatives:
                    at = out + to_state
                    r0, r1 = load(arena, at), load(arena, at + t1)
                    r2, r3 = load(arena, at + t2), load(arena, at + t3)
                for entry in range(np.uint64(rows[row, 1]), np.uint64(rows[row, 2])):
                    at, slot, weight = source + entries[entry, 0], entries[entry, 1], weights[entry]
                    factor = weight * slots[np.uint64(first_slot + slot)]
                    x0, x1 = load(arena, at), load(arena, at + s1)
                    x2, x3 = load(arena, at + s2), load(arena, at + s3)
                    y0, y1 = y0 + x0 * factor, y1 + x1 * factor
                    y2, y3 = y2 + x2 * factor, y3 + x3 * factor
                    if with_derivatives:
                        overlap = x0 * r0 + x1 * r1 + x2 * r2 + x3 * r3
                        store(sums, slot * LANES, load(sums, slot * LANES) + overlap * weight)
                store(arena, out, y0)
                store(arena, out + t1, y1)
                store(arena, out + t2, y2)
                store(arena, out + t3, y3)
            jump = first_jump + lowest_bit(block)
            source += jumps[jump, 0]
            target += jumps[jump, 1]

    return sweep


_sweep_vectors = _compile_sweep(load, store, splat)
_sweep_numbers = _compile_sweep(_load_one, _store_one, _same)


@inner
def _multiply_runs(runs: Runs, values: Floats, point: int, slots: Floats, turns: Floats) -> None:
    starts, matrices, offsets, scales, variables = runs
    slots[0] = 1.0
    for run in range(len(starts) - 1):
        first = SLOTS * (run + 1)
        for k in range(SLOTS):
            slots[first + k] = 1.0 if k % 5 == 0 else 0.0
        for turn in range(starts[run], starts[run + 1]):
            angle = offsets[turn] + scales[turn] * values[point, variables[turn]]
            cosine, sine = math.cos(angle), math.sin(angle)
            for k in range(SLOTS):
                with_cosine, with_sine = matrices[turn, 1, k], matrices[turn, 2, k]
                turns[turn, 0, k] = matrices[turn, 0, k] + cosine * with_cosine + sine * with_sine
                turns[turn, 1, k] = cosine * with_sine - sine * with_cosine
                turns[turn, 2, k] = slots[first + k]
            for k in range(SLOTS):
                total = 0.0
                for j in range(4):
                    total += turns[turn, 0, (k & 12) + j] * turns[turn, 2, 4 * j + (k & 3)]
                slots[first + k] = total


@inner
def _differentiate_runs(
    runs: Runs, by_slot: Floats, turns: Floats, derivatives: Floats, point: int
) -> None:
    """Adds to derivatives[point, variable], given those by the slots. It overwrites `turns`."""
    starts, _, _, scales, variables = runs
    for run in range(len(starts) - 1):
        first = SLOTS * (run + 1)
        for turn in range(starts[run + 1] - 1, starts[run] - 1, -1):
            derivative = 0.0
            for k in range(SLOTS):
                total = 0.0
                for j in range(4):
                    total += turns[turn, 1, (k & 12) + j] * turns[turn, 2, 4 * j + (k & 3)]
                derivative += total * by_slot[first + k]
            derivatives[point, variables[turn]] += scales[turn] * derivative
            for k in range(SLOTS):
                turns[turn, 2, k] = by_slot[first + k]
            for k in range(SLOTS):
                total = 0.0
                for j in range(4):
                    total += turns[turn, 0, 4 * j + (k >> 2)] * turns[turn, 2, 4 * j + (k & 3)]
                by_slot[first + k] = total


@kernel
def multiply_runs(runs: Runs, values: Floats, slots: Floats, turns: Floats) -> None:
    """Sets slots[point, slot], for a device that follows the tape itself."""
    for point in range(len(values)):
        _multiply_runs(runs, values, point, slots[point], turns)


@kernel
def differentiate_runs(
    runs: Runs, values: Floats, slots: Floats, by_slot: Floats, turns: Floats, derivatives: Floats
) -> None:
    """Adds to derivatives[point, variable], given such a device's by_slot[point, slot]."""
    for point in range(len(values)):
        _multiply_runs(runs, values, point, slots[point], turns)
        _differentiate_runs(runs, by_slot[point], turns, derivatives, point)


@kernel
def run_tape(
    tape: Integers,
    sweeps: Sweeps,
    runs: Runs,
    readings: Readings,
    work: NoisyWorkspace,
    values: Floats,
    results: Floats,
    derivatives: Floats,
) -> None:
    """Adds to results[point, output] and, if it has any rows, to derivatives[point, variable]."""
    arena, slots, by_slot, sums, turns = work
    indices, outputs, coefficients = readings
    headers = sweeps.headers
    for point in range(len(values)):
        _multiply_runs(runs, values, point, slots, turns)
        arena[0] = 1.0  # The state of no qubits.
        for line in range(len(tape)):
            action, item = tape[line, 0], tape[line, 1]
            source, target, state = tape[line, 2], tape[line, 3], tape[line, 4]
            if action == READ:
                for k in range(item, state):
                    results[point, outputs[k]] += coefficients[k] * arena[source + indices[k]]
            elif action == INJECT:
                for k in range(item, state):
                    arena[target + indices[k]] += coefficients[k]
            elif action == CLEAR:
                for index in range(np.uint64(target), np.uint64(target + item)):
                    arena[index] = 0.0
            elif headers[item, 0]:
                _sweep_vectors(sweeps, item, arena, slots, sums, source, target, state)
            else:
                _sweep_numbers(sweeps, item, arena, slots, sums, source, target, state)
            if action == SWEEP_WITH_DERIVATIVES:
                # A missing idle bit made the sweep count each product twice.
                share = (1.0 if headers[item, 6] else 0.5) * (1.0 if headers[item, 7] else 0.5)
                for slot in range(SLOTS):
                    total = 0.0
                    for lane in range(LANES):
                        total += sums[slot * LANES + lane]
                    store(sums, slot * LANES, splat(0.0))
                    by_slot[headers[item, 3] + slot] = share * total
        if len(derivatives):
            _differentiate_runs(runs, by_slot, turns, derivatives, point)
