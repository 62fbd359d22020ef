"""Brings a circuit into the Pauli class when its fixed rotations do not really matter."""

from dataclasses import replace

from qassay_engine.angles import Angle
from qassay_engine.clifford import Clifford
from qassay_engine.cost import Cost
from qassay_engine.lowering import LoweredCircuit, Rotation, move_cliffords, unknown_operation
from qassay_engine.pauli import Pauli
from qassay_engine.reduction import light_cone
from qassay_engine.spans import PauliTable

_MAX_PASSES = 8


def without_idle_offsets(cost: Cost) -> Cost | None:
    """Returns a cost with no fixed rotation and, if it is in the Pauli class, the same moments.

    A fixed rotation can go if it makes a Clifford with another, if it is outside the light cone,
    or if it commutes its way to a free rotation about the same axis, where it only shifts a
    uniform angle. Transpilers leave many such. Returns None if any other remains.
    """
    if unknown_operation(cost.lowered.circuit) or any(r.controls for r in cost.lowered.rotations):
        return None
    lowered = _merge_fixed(cost.lowered)
    _, rotations = light_cone(lowered, lowered.pull_back(cost.observable))
    for _ in range(_MAX_PASSES):
        for _ in range(2):  # Forwards, then backwards.
            rotations = _absorb(rotations)[::-1]
        if all(rotation.angle.variable is not None for rotation in rotations):
            free = tuple(r for r in lowered.rotations if r.angle.variable is not None)
            return Cost(replace(lowered, rotations=free), cost.observable)
    return None


def _merge_fixed(lowered: LoweredCircuit) -> LoweredCircuit:
    """Adds each fixed rotation to the next about the same axis, if it commutes that far."""
    local = list(lowered.local_rotations)
    clifford, earlier = Clifford(lowered.circuit.qubit_count), PauliTable()
    waiting: dict[Pauli, tuple[int, int, int]] = {}  # Its row, position and sign.
    merged_rows = 0
    for position, rotation in enumerate(local):
        sign, axis = clifford.pull_back(rotation.axis)
        fixed = rotation.angle.variable is None
        if fixed and rotation.quarter_turns is None and axis in waiting:
            row, other, other_sign = waiting.pop(axis)
            if not (earlier.anticommuting(axis) & ~merged_rows) >> row:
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


def _absorb(rotations: list[Rotation]) -> list[Rotation]:
    """Drops each fixed rotation that commutes back to an earlier free one with its axis."""
    kept: list[Rotation] = []
    free_positions: dict[Pauli, int] = {}
    earlier = PauliTable()
    for rotation in rotations:
        if rotation.angle.variable is not None:
            free_positions[rotation.axis] = len(kept)
        elif (
            rotation.axis in free_positions
            and not earlier.anticommuting(rotation.axis) >> free_positions[rotation.axis]
        ):
            continue
        kept.append(rotation)
        earlier.append(rotation.axis)
    return kept
