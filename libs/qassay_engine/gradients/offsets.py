"""Brings a circuit into the Pauli class when its fixed rotations do not really matter."""

from collections.abc import Sequence
from dataclasses import replace

from qassay_engine.angles import Angle
from qassay_engine.clifford import Clifford
from qassay_engine.cost import Cost
from qassay_engine.gradients.damping import ChannelFrames, PauliChannel
from qassay_engine.lowering import LoweredCircuit, Rotation, move_cliffords
from qassay_engine.pauli import Pauli
from qassay_engine.reduction import light_cone
from qassay_engine.spans import PauliTable

_MAX_PASSES = 8


def without_idle_offsets(cost: Cost, channels: Sequence[PauliChannel] = ()) -> Cost | None:
    """Returns a cost with no fixed rotation and, if it is in the Pauli class, the same moments.

    A fixed rotation can go if it makes a Clifford with another, if it is outside the light cone,
    or if it commutes its way to a free rotation about the same axis, where it only shifts a
    uniform angle. Transpilers leave many such. Returns None if any other remains.

    Args:
        channels: Pauli channels among the gates. A rotation passes only those that it commutes
            with, so the result has the same moments with them too.
    """
    if any(r.controls for r in cost.lowered.rotations):
        return None
    frames = ChannelFrames(channels)
    lowered = _merge_fixed(cost.lowered, frames)
    _, rotations = light_cone(lowered, lowered.pull_back(cost.observable))
    for _ in range(_MAX_PASSES):
        for _ in range(2):  # Forwards, then backwards.
            rotations = _absorb(rotations, frames)[::-1]
        if all(rotation.angle.variable is not None for rotation in rotations):
            free = tuple(r for r in lowered.rotations if r.angle.variable is not None)
            return Cost(replace(lowered, rotations=free), cost.observable)
    return None


def _merge_fixed(lowered: LoweredCircuit, frames: ChannelFrames) -> LoweredCircuit:
    """Adds each fixed rotation to the next about the same axis, if it commutes that far.

    It fills in `frames` up to the last rotation, since merging changes the Cliffords.
    """
    local = list(lowered.local_rotations)
    clifford, earlier = Clifford(lowered.circuit.qubit_count), PauliTable()
    waiting: dict[Pauli, tuple[int, int, int]] = {}  # Its row, position and sign.
    merged_rows = 0
    for position, rotation in enumerate(local):
        frames.advance(clifford, rotation.gate_index)
        sign, axis = clifford.pull_back(rotation.axis)
        fixed = rotation.angle.variable is None
        if fixed and rotation.quarter_turns is None and axis in waiting:
            row, other, other_sign = waiting.pop(axis)
            blocked = (earlier.anticommuting(axis) & ~merged_rows) >> row
            if not blocked and frames.commute_with(
                axis, local[other].gate_index, rotation.gate_index
            ):
                total = rotation.angle.offset + sign * other_sign * local[other].angle.offset
                local[position] = rotation._replace(angle=Angle(total))
                local[other] = local[other]._replace(angle=Angle())
                merged_rows |= 1 << row
        if (turns := local[position].quarter_turns) is not None:
            clifford.append(rotation.axis, turns)
            continue
        if fixed:
            waiting[axis] = earlier.size, position, sign
        earlier.append(axis)
    return move_cliffords(lowered.circuit, lowered.prepared, local)


def _absorb(rotations: list[Rotation], frames: ChannelFrames) -> list[Rotation]:
    """Drops each fixed rotation that commutes back to an earlier free one with its axis."""
    kept: list[Rotation] = []
    free_positions: dict[Pauli, int] = {}
    earlier = PauliTable()
    for rotation in rotations:
        if rotation.angle.variable is not None:
            free_positions[rotation.axis] = len(kept)
        elif (position := free_positions.get(rotation.axis)) is not None:
            blocked = earlier.anticommuting(rotation.axis) >> position
            ends = sorted([kept[position].gate_index, rotation.gate_index])
            if not blocked and frames.commute_with(rotation.axis, *ends):
                continue
        kept.append(rotation)
        earlier.append(rotation.axis)
    return kept
