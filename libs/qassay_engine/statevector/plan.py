"""Schedules a reduced circuit's rotations into the tables that the kernels follow.

The state is a real vector, on which they are `turns`. A *stage* is a run of turns whose x masks
span a small block, which is copied to the cache once for all of them. A *sweep* is one pass over
that block, applying one or two turns. A controlled turn goes alone, and visits only its own pairs.
"""

from collections import defaultdict, deque
from functools import reduce
from itertools import cycle, groupby, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qassay_engine.arrays import Floats, Integers
from qassay_engine.lowering import Rotation
from qassay_engine.pauli import bits
from qassay_engine.reduction import ReducedCircuit
from qassay_engine.spans import PauliGroup, Span
from qassay_engine.statevector.turns import Turn, joined, turn_of
from qassay_engine.statevector.vectors import LANES

_LANE_BITS = LANES.bit_length() - 1

BLOCK_BITS = 11 - _LANE_BITS
"""Two blocks of this many bits, one vector for each entry, fit the first-level cache."""

WIDE_BITS = 20
"""From here up, lanes hold parts of one sample and not a sample each, to save memory."""

# A batch of states of more bits, with its adjoints, is slow to reach in the last cache.
_CACHED_BITS = 15
_MIN_STAGE_BITS = 4
_STAGE_LOOKAHEAD = 128
_PAIR_LOOKAHEAD = 6

_STAGE = np.dtype(
    [
        ("number", "i8"),
        ("block_size", "i8"),
        ("bases", "i8"),  # The bits that tell one block from another.
        ("in_place", "i8"),  # If set, the only block is the start of the state, and is not copied.
        ("first_sweep", "i8"),
        ("end_sweep", "i8"),
    ]
)
_SWEEP = np.dtype(
    [
        ("first", "i8"),  # Rotations, by their position in the plan. A single has second = -1.
        ("second", "i8"),
        ("first_x", "i8"),  # In block coordinates, times LANES.
        ("second_x", "i8"),
        ("first_z", "i8"),  # In state coordinates.
        ("second_z", "i8"),
        ("first_flip", "f8"),  # -1 if the other rotation's x reverses this one's direction.
        ("second_flip", "f8"),
        ("count", "i8"),  # Pairs or quadruples to visit, by a Gray code over `CpuPlan.steps`.
        ("restart", "i8"),  # If nonzero, visit as many again from here with `second` reversed.
        ("first_step", "u8"),
        ("first_control", "i8"),
        ("end_control", "i8"),
    ]
)
_ANGLE = np.dtype(
    [
        ("variable", "i8"),  # -1 for a fixed angle.
        ("rate", "f8"),  # The angle's derivative by its variable.
        ("scale", "f8"),  # The kernels need the tangent of offset + scale · variable.
        ("offset", "f8"),
    ]
)

Steps = NDArray[np.int32]


class CpuPlan(NamedTuple):
    """Everything that the kernels know of a circuit."""

    size: int
    batch: int  # The samples in a state. Entry u of each is at u * batch + sample.
    initial: Floats
    stages: NDArray[Any]
    block_offsets: Integers
    lane_offsets: Integers  # Empty unless the batch is 1.
    sweeps: NDArray[Any]
    steps: Steps
    # Rows of (mask, parity, the mask in the block, a step there that changes no earlier parity).
    # The step is 0 if the earlier controls and the block's place already settle this one.
    controls: Integers
    lane_signs: Floats
    angles: NDArray[Any]
    # Where each stage's first block has its vectors. It is empty if the whole state is cached.
    line_offsets: Integers


def initial_state(reduced: ReducedCircuit, complex_state: bool) -> Floats:
    """Returns the first entries of the real vector before any rotation. The rest are 0."""
    amplitudes = reduce(
        np.kron, [s.amplitudes for s in reduced.prepared][::-1], np.ones(1, complex)
    )
    return amplitudes.view(float) if complex_state else amplitudes.real.copy()


def needs_complex(reduced: ReducedCircuit) -> bool:
    """Returns whether amplitudes can leave the real line."""
    return any((r.axis.x & r.axis.z).bit_count() % 2 == 0 for r in reduced.rotations) or any(
        state.amplitudes.imag.any() for state in reduced.prepared
    )


def batch_size(reduced: ReducedCircuit) -> int:
    """Returns how many samples one state holds."""
    return 1 if reduced.qubit_count + needs_complex(reduced) >= WIDE_BITS else LANES


def state_entries(reduced: ReducedCircuit) -> int:
    """Returns how many floats one of a thread's two state buffers holds."""
    return batch_size(reduced) << max(reduced.qubit_count + needs_complex(reduced), BLOCK_BITS)


def most_turns(reduced: ReducedCircuit) -> int:
    """Returns a bound on the turns of its plan. A controlled one may be repeated for each lane."""
    return sum(LANES if rotation.controls else 1 for rotation in reduced.rotations)


def make_plan(
    reduced: ReducedCircuit, *, full_batch: bool = False
) -> tuple[CpuPlan, list[Rotation]]:
    """Returns the plan, and the rotations in the order that it numbers them.

    Args:
        full_batch: Whether each lane holds a whole state, however wide that is.
    """
    complex_state = needs_complex(reduced)
    state_bits = max(reduced.qubit_count + complex_state, _MIN_STAGE_BITS)
    builder = _CpuPlanBuilder(state_bits, complex_state, full_batch)
    least = BLOCK_BITS + _LANE_BITS if builder.wide else _MIN_STAGE_BITS
    levels = (max(level + complex_state, least) for level in reduced.levels)
    for level, group in groupby(zip(levels, reduced.rotations, strict=True), lambda pair: pair[0]):
        pending = deque(joined([turn_of(rotation, complex_state) for _, rotation in group]))
        while pending:
            builder.add_stage(pending, level)
    initial = initial_state(reduced, complex_state)
    return builder.finish(initial), [turn.rotation for turn in builder.turns]


class _CpuPlanBuilder:
    def __init__(self, state_bits: int, complex_state: bool, full_batch: bool) -> None:
        self.wide = state_bits >= WIDE_BITS and not full_batch
        self.turns: list[Turn] = []
        self._state_bits = state_bits
        self._complex_state = complex_state
        self._stages: list[tuple[int, ...]] = []
        self._block_bases: list[list[int]] = []
        self._lane_offsets: list[list[int]] = []
        self._sweeps: list[tuple[int, ...]] = []
        self._steps: list[int] = []
        self._controls: list[tuple[int, int, int, int]] = []
        self._turn_stages: list[int] = []
        self._turn_lanes: list[int] = []

    def add_stage(self, pending: deque[Turn], level: int) -> None:
        """Takes from `pending` as many rotations as one block can hold."""
        block_bits = min(level, BLOCK_BITS)
        block = Span()
        if in_place := level == block_bits:
            taken = pending.copy()
            pending.clear()
        else:
            block.add(int(self._complex_state))
            taken = self._take(pending, block)
        block.pad_to(block_bits)
        bases = (1 << level) - 1 & ~block.pivots
        lane_offsets = [0]
        for bit in islice(bits(bases), _LANE_BITS if self.wide else 0):
            lane_offsets += [offset | 1 << bit for offset in lane_offsets]
        first_sweep = len(self._sweeps)
        while taken:
            first = taken.popleft()
            if first.controls:
                self._add_controlled(block, first, lane_offsets)
            else:
                self._add_sweep(block, first, _take_partner(first, taken))
        bases ^= lane_offsets[-1]
        end_sweep = len(self._sweeps)
        self._stages.append(
            (len(self._stages), 1 << block_bits, bases, in_place, first_sweep, end_sweep)
        )
        self._block_bases.append(block.basis)
        self._lane_offsets.append(lane_offsets)

    def finish(self, initial: Floats) -> CpuPlan:
        bases = _padded(self._block_bases, BLOCK_BITS)
        block_offsets = np.zeros((len(bases), 1), np.int64)
        for bit in range(BLOCK_BITS):
            block_offsets = np.hstack([block_offsets, block_offsets ^ bases[:, bit, None]])
        lane_offsets = _padded(self._lane_offsets, LANES)
        z = np.array([turn.z for turn in self.turns], np.int64)
        lane_parities = np.bitwise_count(lane_offsets[self._turn_stages] & z[:, None]) & 1
        line_offsets = block_offsets * LANES
        if self.wide:
            entries = block_offsets[:, :, None] ^ lane_offsets[:, None]
            entries = entries.reshape(len(bases), LANES << BLOCK_BITS)
            line_offsets = np.ascontiguousarray(np.sort(entries)[:, ::LANES])
        is_used = np.array(self._turn_lanes, np.int64)[:, None] >> np.arange(LANES) & 1
        return CpuPlan(
            size=1 << self._state_bits,
            batch=1 if self.wide else LANES,
            initial=initial,
            stages=np.array(self._stages, _STAGE),
            block_offsets=block_offsets,
            lane_offsets=lane_offsets if self.wide else lane_offsets[:0],
            sweeps=np.array(self._sweeps, _SWEEP),
            steps=np.array(self._steps, np.int32) * np.int32(LANES),
            controls=np.array(self._controls, np.int64).reshape(-1, 4),
            lane_signs=((1.0 - 2.0 * lane_parities) * is_used).ravel(),
            angles=np.array([_angle_row(turn) for turn in self.turns], _ANGLE),
            line_offsets=line_offsets if self._state_bits > _CACHED_BITS else line_offsets[:0],
        )

    def _take(self, pending: deque[Turn], block: Span) -> deque[Turn]:
        taken: deque[Turn] = deque()
        skipped: list[Turn] = []
        passed = PauliGroup(self._state_bits)
        while pending and len(skipped) < _STAGE_LOOKAHEAD:
            turn = pending.popleft()
            fits = len(block.basis) < BLOCK_BITS or block.coordinates(turn.x) is not None
            if fits and all(map(passed.commutes_with, turn.strings)):
                block.add(turn.x)
                taken.append(turn)
            else:
                for string in turn.strings:
                    passed.add(string)
                skipped.append(turn)
        pending.extendleft(reversed(skipped))
        return taken

    def _add_sweep(self, block: Span, first: Turn, second: Turn | None) -> None:
        steps = [1 << bit for bit in range(len(block.basis))]
        x1, z1 = _in_block(block, first)
        x2, z2 = _in_block(block, second) if second else (0, 0)
        flip1, flip2 = (z1 & x2).bit_count() & 1, (z2 & x1).bit_count() & 1
        # Visit each pair or quadruple from a corner where both rotations turn forwards. If both
        # x masks reverse both rotations, only half the quadruples have such a corner.
        _restrict(steps, z1)
        restart = 0
        if flip1 and flip2:
            _restrict(steps, (x1 ^ x2) & -(x1 ^ x2))
            restart = _restrict(steps, z2)
        else:
            _restrict(steps, z2)
        self._sweeps.append(
            (
                *(self._number(first), self._number(second) if second else -1),
                *(x1 * LANES, x2 * LANES, first.z, second.z if second else 0),
                *(1 - 2 * flip1, 1 - 2 * flip2, 1 << len(steps), restart * LANES),
                *(len(self._steps), 0, 0),
            )
        )
        self._steps += [*steps, 0]  # The step after the last visit is read too.

    def _add_controlled(self, block: Span, turn: Turn, lane_offsets: list[int]) -> None:
        """Adds a sweep for each set of lanes in which the controls hold at the same places."""
        steps, (x, z) = [1 << bit for bit in range(len(block.basis))], _in_block(block, turn)
        _restrict(steps, z)
        masks = [_mask_in_block(block, mask) for mask, _ in turn.controls]
        in_block = [(mask * LANES, _restrict(steps, mask) * LANES) for mask in masks]
        lane_sets: defaultdict[tuple[int, ...], int] = defaultdict(int)
        for lane, offset in zip(range(LANES), cycle(lane_offsets)):
            parities = (odd ^ (mask & offset).bit_count() & 1 for mask, odd in turn.controls)
            lane_sets[tuple(parities)] |= 1 << lane
        for wanted, lanes in lane_sets.items():
            first = len(self._controls)
            for (mask, _), odd, own in zip(turn.controls, wanted, in_block, strict=True):
                self._controls.append((mask, odd, *own))
            self._sweeps.append(
                (
                    *(self._number(turn, lanes), -1, x * LANES, 0, turn.z, 0, 1, 1),
                    *(1 << len(steps), 0, len(self._steps), first, len(self._controls)),
                )
            )
        self._steps += [*steps, 0]

    def _number(self, turn: Turn, lanes: int = (1 << LANES) - 1) -> int:
        self._turn_lanes.append(lanes)
        self.turns.append(turn)
        self._turn_stages.append(len(self._stages))
        return len(self.turns) - 1


def _angle_row(turn: Turn) -> tuple[int, float, float, float]:
    offset, rate, variable = turn.rotation.angle.times(turn.sign)
    fraction = 0.25 if turn.controls else 0.5
    return -1 if variable is None else variable, rate, fraction * rate, fraction * offset


def _take_partner(first: Turn, later: deque[Turn]) -> Turn | None:
    """Removes and returns a rotation that can come next and share a sweep with `first`."""
    for index, turn in enumerate(islice(later, _PAIR_LOOKAHEAD)):
        passed = (string for other in islice(later, index) for string in other.strings)
        if turn.x != first.x and not (
            turn.controls or any(map(turn.rotation.axis.anticommutes, passed))
        ):
            del later[index]
            return turn
    return None


def _in_block(block: Span, turn: Turn) -> tuple[int, int]:
    x = block.coordinates(turn.x)
    assert x is not None
    return x, _mask_in_block(block, turn.z)


def _mask_in_block(block: Span, mask: int) -> int:
    return sum([1 << bit for bit, v in enumerate(block.basis) if (mask & v).bit_count() & 1])


def _restrict(basis: list[int], mask: int) -> int:
    """Cuts a subspace down to its vectors of even parity under `mask`; returns an odd one or 0."""
    for index, odd in enumerate(basis):
        if (odd & mask).bit_count() & 1:
            basis[index:] = [
                v ^ odd if (v & mask).bit_count() & 1 else v for v in basis[index + 1 :]
            ]
            return odd
    return 0


def _padded(rows: list[list[int]], width: int) -> Integers:
    return np.array([row + [0] * (width - len(row)) for row in rows], np.int64).reshape(-1, width)
