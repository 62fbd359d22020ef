"""Schedules a reduced circuit's rotations into the tables that the kernels follow.

The state is a real vector. If the circuit needs complex numbers, bit 0 of an index picks the
real or imaginary part. Every Pauli rotation then turns pairs of entries (u, u ^ x), in a
direction given by the parity of u & z. A *stage* is a run of rotations whose x masks span a
small block, which is copied to the cache once for all of them. A *sweep* is one pass over that
block, applying one or two rotations.
"""

from collections import deque
from functools import reduce
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qassay_engine.arrays import Floats, Integers
from qassay_engine.lowering import Rotation
from qassay_engine.pauli import Pauli, bits
from qassay_engine.reduction import ReducedCircuit
from qassay_engine.spans import PauliGroup, Span
from qassay_engine.statevector.vectors import LANES

BLOCK_BITS = 8
"""Two blocks of this many bits, one vector for each entry, fit the first-level cache."""

WIDE_BITS = 20
"""From here up, lanes hold parts of one sample and not a sample each, to save memory."""

_LANE_BITS = LANES.bit_length() - 1
_MIN_STAGE_BITS = 4
_STAGE_LOOKAHEAD = 128
_PAIR_LOOKAHEAD = 6

_STAGE = np.dtype(
    [
        ("block_size", "i8"),
        ("bases", "i8"),  # The bits that tell one block from another.
        ("first_sweep", "i8"),
        ("end_sweep", "i8"),
        ("controlled", "i8"),  # If set: one sweep on the state itself, by `Plan.controls`.
        ("first_control", "i8"),
        ("end_control", "i8"),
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
        ("count", "i8"),  # Pairs or quadruples to visit, by a Gray code over `Plan.steps`.
        ("restart", "i8"),  # If nonzero, visit as many again from here with `second` reversed.
    ]
)


class Plan(NamedTuple):
    """Everything that the kernels know of a circuit."""

    size: int
    wide: bool
    initial: Floats
    stages: NDArray[Any]
    block_offsets: NDArray[np.int32]
    lane_offsets: Integers
    sweeps: NDArray[Any]
    steps: NDArray[np.int32]
    controls: Integers
    lane_signs: Floats
    variables: Integers  # -1 for a fixed angle.
    rates: Floats  # The angle's derivative by its variable.
    scales: Floats  # The kernels need the tangent of offset + scale · variable.
    offsets: Floats


class _Turn(NamedTuple):
    """A rotation as the real matrix exp(sign · angle · X^x Z^z / 2)."""

    x: int
    z: int
    sign: int
    rotation: Rotation


def real_string(pauli: Pauli, complex_state: bool) -> tuple[int, int, int]:
    """Returns (x, z, sign) such that a string acts on the real vector as sign · X^x Z^z."""
    return _real_form(pauli, 0, complex_state)


def real_generator(axis: Pauli, complex_state: bool) -> tuple[int, int, int]:
    """Like `real_string`, for -iP, which generates the rotation exp(-i angle P / 2)."""
    return _real_form(axis, 3, complex_state)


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


def make_plan(reduced: ReducedCircuit) -> tuple[Plan, list[Rotation]]:
    """Returns the plan, and the rotations in the order that it numbers them."""
    complex_state = needs_complex(reduced)
    state_bits = max(reduced.qubit_count + complex_state, _MIN_STAGE_BITS)
    builder = _Builder(state_bits, complex_state)
    least = BLOCK_BITS + _LANE_BITS if builder.wide else _MIN_STAGE_BITS
    levels = (max(level + complex_state, least) for level in reduced.levels)
    for (level, controlled), group in groupby(
        zip(levels, reduced.rotations, strict=True), lambda pair: (pair[0], bool(pair[1].controls))
    ):
        pending = deque(_Turn(*real_generator(r.axis, complex_state), r) for _, r in group)
        while pending:
            if controlled:
                builder.add_controlled(pending.popleft(), level)
            else:
                builder.add_stage(pending, level)
    initial = initial_state(reduced, complex_state)
    return builder.finish(initial), [turn.rotation for turn in builder.turns]


def _real_form(pauli: Pauli, power: int, complex_state: bool) -> tuple[int, int, int]:
    """Like `real_string`, for i^power times the string. On bit 0, i is the matrix XZ."""
    power += (pauli.x & pauli.z).bit_count()
    sign, imaginary = 1 - (power & 2), power & 1
    if complex_state:
        return pauli.x << 1 | imaginary, pauli.z << 1 | imaginary, sign
    return pauli.x, pauli.z, 0 if imaginary else sign


class _Builder:
    def __init__(self, state_bits: int, complex_state: bool) -> None:
        self.wide = state_bits >= WIDE_BITS
        self.turns: list[_Turn] = []
        self._state_bits = state_bits
        self._complex_state = complex_state
        self._stages: list[tuple[int, ...]] = []
        self._block_bases: list[list[int]] = []
        self._lane_offsets: list[list[int]] = []
        self._sweeps: list[tuple[int, ...]] = []
        self._steps: list[list[int]] = []
        self._controls: list[tuple[int, int]] = []
        self._turn_stages: list[int] = []

    def add_stage(self, pending: deque[_Turn], level: int) -> None:
        """Takes from `pending` as many rotations as one block can hold."""
        block_bits = min(level, BLOCK_BITS)
        block = Span()
        block.add(int(self._complex_state))
        taken = self._take(pending, block, block_bits)
        for bit in range(level):
            if len(block.basis) < block_bits:
                block.add(1 << bit)
        bases = (1 << level) - 1 & ~block.pivots
        lane_offsets = [0]
        for bit in islice(bits(bases), _LANE_BITS if self.wide else 0):
            lane_offsets += [offset | 1 << bit for offset in lane_offsets]
        first_sweep = len(self._sweeps)
        while taken:
            first = taken.popleft()
            self._add_sweep(block, first, _take_partner(first, taken))
        bases ^= lane_offsets[-1]
        self._stages.append((1 << block_bits, bases, first_sweep, len(self._sweeps), 0, 0, 0))
        self._block_bases.append(block.basis)
        self._lane_offsets.append(lane_offsets)

    def add_controlled(self, turn: _Turn, level: int) -> None:
        first_control, sweep = len(self._controls), len(self._sweeps)
        self._controls += [(z.z << self._complex_state, s < 0) for s, z in turn.rotation.controls]
        self._sweeps.append((self._number(turn), -1, turn.x, 0, turn.z, 0, 1, 1, 0, 0))
        self._steps.append([])
        self._stages.append(
            (1 << level, 0, sweep, sweep + 1, 1, first_control, len(self._controls))
        )
        self._block_bases.append([])
        self._lane_offsets.append([])

    def finish(self, initial: Floats) -> Plan:
        bases = _padded(self._block_bases, BLOCK_BITS).astype(np.int32)
        block_offsets = np.zeros((len(bases), 1), np.int32)
        for bit in range(BLOCK_BITS):
            block_offsets = np.hstack([block_offsets, block_offsets ^ bases[:, bit, None]])
        lane_offsets = _padded(self._lane_offsets, LANES)
        z = np.array([turn.z for turn in self.turns], np.int64)
        lane_parities = np.bitwise_count(lane_offsets[self._turn_stages] & z[:, None]) & 1
        angles = [turn.rotation.angle.times(turn.sign) for turn in self.turns]
        fractions = np.array([0.25 if turn.rotation.controls else 0.5 for turn in self.turns])
        rates = np.array([angle.scale for angle in angles])
        return Plan(
            size=1 << self._state_bits,
            wide=self.wide,
            initial=initial,
            stages=np.array(self._stages, _STAGE),
            block_offsets=block_offsets,
            lane_offsets=lane_offsets,
            sweeps=np.array(self._sweeps, _SWEEP),
            steps=_padded(self._steps, BLOCK_BITS).astype(np.int32) * np.int32(LANES),
            controls=np.array(self._controls, np.int64).reshape(-1, 2),
            lane_signs=1.0 - 2.0 * lane_parities.ravel(),
            variables=np.array([-1 if a.variable is None else a.variable for a in angles], int),
            rates=rates,
            scales=fractions * rates,
            offsets=fractions * [angle.offset for angle in angles],
        )

    def _take(self, pending: deque[_Turn], block: Span, block_bits: int) -> deque[_Turn]:
        taken: deque[_Turn] = deque()
        skipped: list[_Turn] = []
        passed = PauliGroup(self._state_bits)
        while pending and len(skipped) < _STAGE_LOOKAHEAD:
            turn = pending.popleft()
            fits = len(block.basis) < block_bits or block.coordinates(turn.x) is not None
            if fits and passed.commutes_with(turn.rotation.axis):
                block.add(turn.x)
                taken.append(turn)
            else:
                passed.add(turn.rotation.axis)
                skipped.append(turn)
        pending.extendleft(reversed(skipped))
        return taken

    def _add_sweep(self, block: Span, first: _Turn, second: _Turn | None) -> None:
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
        self._steps.append(steps)
        self._sweeps.append(
            (
                *(self._number(first), self._number(second) if second else -1),
                *(x1 * LANES, x2 * LANES, first.z, second.z if second else 0),
                *(1 - 2 * flip1, 1 - 2 * flip2, 1 << len(steps), restart * LANES),
            )
        )

    def _number(self, turn: _Turn) -> int:
        self.turns.append(turn)
        self._turn_stages.append(len(self._stages))
        return len(self.turns) - 1


def _take_partner(first: _Turn, later: deque[_Turn]) -> _Turn | None:
    """Removes and returns a rotation that can come next and share a sweep with `first`."""
    for index, turn in enumerate(islice(later, _PAIR_LOOKAHEAD)):
        if turn.x != first.x and not any(
            turn.rotation.axis.anticommutes(other.rotation.axis) for other in islice(later, index)
        ):
            del later[index]
            return turn
    return None


def _in_block(block: Span, turn: _Turn) -> tuple[int, int]:
    x = block.coordinates(turn.x)
    assert x is not None
    return x, sum(((turn.z & v).bit_count() & 1) << bit for bit, v in enumerate(block.basis))


def _restrict(basis: list[int], mask: int) -> int:
    """Cuts a subspace down to its vectors of even parity under `mask`; returns an odd one or 0."""
    odd = next((v for v in basis if (v & mask).bit_count() & 1), 0)
    basis[:] = [v ^ odd if (v & mask).bit_count() & 1 else v for v in basis if v != odd]
    return odd


def _padded(rows: list[list[int]], width: int) -> Integers:
    return np.array([row + [0] * (width - len(row)) for row in rows], np.int64).reshape(-1, width)
