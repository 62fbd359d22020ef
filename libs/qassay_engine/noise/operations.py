"""Turns gates and channels into transfer matrices, and joins each run of them on one qubit."""

from collections import defaultdict
from collections.abc import Mapping
from math import cos, pi, sin
from typing import NamedTuple

import numpy as np

from qassay_engine.angles import Angle
from qassay_engine.arrays import Floats
from qassay_engine.circuit import CHANNEL, Gate
from qassay_engine.lowering import LoweredCircuit, Rotation
from qassay_engine.noise.transfers import (
    RESET,
    ROUNDING,
    Transfer,
    index_of,
    rotation_matrices,
)
from qassay_engine.pauli import Pauli, bits
from qassay_engine.reduction import conjugated

# A fixed gate up to the first size becomes one matrix, and a rotation up to the second.
_MAX_GATE_QUBITS = 3
_MAX_AXIS_QUBITS = 4
# Past these, the matrices alone would fill the memory.
_MAX_PREPARED_QUBITS = 11
_MAX_CONTROLS = 11

_IDENTITY = np.eye(4)
# An operation on several qubits finds 1, cos θ and sin θ in these slots of a rotation about Z.
_ABOUT_Z = rotation_matrices(3, 1)
_ANGLE_SLOTS = (0, 5, 9)


class Turn(NamedTuple):
    """The 4×4 matrix A + B cos θ + C sin θ, where `matrices` holds A, B and C."""

    matrices: Floats
    angle: Angle
    gate_index: int


class Operation(NamedTuple):
    """A matrix on some qubits. Its slots are the entries of the product of `turns`."""

    qubits: tuple[int, ...]
    transfer: Transfer
    turns: tuple[Turn, ...] = ()


def oversized_gate(lowered: LoweredCircuit) -> Gate | None:
    """Returns a gate on so many qubits that `operations_of` cannot take it, if there is one."""
    indices = [s.gate_index for s in lowered.prepared if len(s.qubits) > _MAX_PREPARED_QUBITS]
    indices += [r.gate_index for r in lowered.rotations if len(r.controls) > _MAX_CONTROLS]
    return lowered.circuit.gates[indices[0]] if indices else None


def operations_of(
    lowered: LoweredCircuit, switches: Mapping[int, int] | None = None
) -> list[Operation]:
    """Returns the whole circuit in time order, from the preparation of each qubit.

    Args:
        lowered: From `lower(circuit, [CHANNEL])`.
        switches: A variable t for each of some channels Λ, by gate index. Such a channel becomes
            Λ + (1 − Λ) sin t, so the derivative at t = 0 is the effect of removing it.
    """
    rotations = defaultdict(list)
    for rotation in lowered.local_rotations:
        rotations[rotation.gate_index].append(rotation)
    prepared = {state.gate_index: state for state in lowered.prepared}
    builder = _Builder(lowered.circuit.qubit_count)
    for index, gate in enumerate(lowered.circuit.gates):
        if gate.name == CHANNEL:
            builder.add_channel(gate, index, (switches or {}).get(index))
        elif index in prepared:
            builder.add_state(gate.qubits, Transfer.from_state(prepared[index].amplitudes))
        elif index in rotations:
            builder.add_gate(gate, rotations[index])
    return builder.finish()


class _Builder:
    """Collects operations. Equal gates share one `Transfer`, and with it all that it remembers."""

    def __init__(self, qubit_count: int) -> None:
        self._operations: list[Operation] = []
        # The run that is open on each qubit: its turns, and the fixed matrix that follows them.
        self._turns: list[list[Turn]] = [[] for _ in range(qubit_count)]
        self._fixed = [RESET] * qubit_count
        self._gate_matrices: dict[object, Floats] = {}
        self._transfers: dict[object, Transfer] = {}

    def add_channel(self, gate: Gate, index: int, switch: int | None) -> None:
        assert gate.array is not None
        matrix = gate.array.real
        if switch is None:
            self._add_fixed(gate.qubits, matrix, id(gate.array))
            return
        matrices = np.array([matrix, 0 * matrix, np.eye(len(matrix)) - matrix])
        turn = Turn(matrices, Angle(0.0, 1.0, switch), index)
        self._add_turn(gate.qubits, turn, ("switched", id(gate.array)))

    def add_state(self, qubits: tuple[int, ...], transfer: Transfer) -> None:
        self._emit(Operation(qubits, transfer))

    def add_gate(self, gate: Gate, rotations: list[Rotation]) -> None:
        qubits = gate.all_qubits
        if len(qubits) > _MAX_GATE_QUBITS or any(a.variable is not None for a in gate.angles):
            for rotation in rotations:
                for plain in rotation.without_controls():
                    self._add_rotation(plain)
            return
        values = tuple(value for _, value in gate.controls)
        key = gate.name, gate.angles, values, gate.inverse, gate.letters, id(gate.array)
        if key not in self._gate_matrices:
            matrix = np.eye(4 ** len(qubits))
            for rotation in rotations:
                matrix = _fixed_rotation(rotation, qubits) @ matrix
            # Snapping to whole numbers keeps a Clifford an exact permutation.
            whole = matrix.round()
            self._gate_matrices[key] = np.where(abs(matrix - whole) <= ROUNDING, whole, matrix)
        self._add_fixed(qubits, self._gate_matrices[key], key)

    def finish(self) -> list[Operation]:
        for qubit in range(len(self._fixed)):
            self._close_run(qubit)
        return self._operations

    def _add_rotation(self, rotation: Rotation) -> None:
        axis, angle, index, _ = rotation
        qubits = tuple(bits(axis.support))
        if len(qubits) > 1 and (rotation.quarter_turns or 0) % 4 == 2:
            for qubit in qubits:  # A half turn is the string itself.
                self._add_rotation(rotation._replace(axis=axis.on(1 << qubit)))
        elif len(qubits) > _MAX_AXIS_QUBITS:
            # A quarter turn about this string clears the axis from all but the first of its qubits.
            first = 1 << qubits[0]
            cleared = axis.on(sum(1 << qubit for qubit in qubits[1:_MAX_AXIS_QUBITS]))
            _, pivot = cleared.times(Pauli(z=first) if axis.x & first else Pauli(x=first))
            sign, shorter = conjugated(pivot, 1, axis)
            self._add_rotation(Rotation(pivot, Angle(pi / 2), index))
            self._add_rotation(Rotation(shorter, angle.times(sign), index))
            self._add_rotation(Rotation(pivot, Angle(-pi / 2), index))
        elif angle.variable is None:
            key = index_of(axis, qubits), angle.offset
            if key not in self._transfers:
                self._add_fixed(qubits, _fixed_rotation(rotation, qubits), key)
            else:
                self._emit(Operation(qubits, self._transfers[key]))
        else:
            axis_index = index_of(axis, qubits)
            turn = Turn(rotation_matrices(axis_index, len(qubits)), angle, index)
            self._add_turn(qubits, turn, ("rotation", axis_index))

    def _add_fixed(self, qubits: tuple[int, ...], matrix: Floats, key: object) -> None:
        if len(qubits) == 1:
            self._fixed[qubits[0]] = matrix.dot(self._fixed[qubits[0]])
            return
        if key not in self._transfers:
            self._transfers[key] = Transfer.from_dense(matrix[None])
        self._emit(Operation(qubits, self._transfers[key]))

    def _add_turn(self, qubits: tuple[int, ...], turn: Turn, key: object) -> None:
        if len(qubits) == 1:
            [qubit] = qubits
            matrices = turn.matrices.dot(self._fixed[qubit])
            self._turns[qubit].append(Turn(matrices, turn.angle, turn.gate_index))
            self._fixed[qubit] = _IDENTITY
            return
        if key not in self._transfers:
            self._transfers[key] = Transfer.from_dense(turn.matrices, _ANGLE_SLOTS)
        self._emit(Operation(qubits, self._transfers[key], (turn._replace(matrices=_ABOUT_Z),)))

    def _emit(self, operation: Operation) -> None:
        for qubit in operation.qubits:
            self._close_run(qubit)
        self._operations.append(operation)

    def _close_run(self, qubit: int) -> None:
        turns, fixed = self._turns[qubit], self._fixed[qubit]
        if not turns and fixed is _IDENTITY:
            return
        self._turns[qubit], self._fixed[qubit] = [], _IDENTITY
        if turns:
            turns[-1] = turns[-1]._replace(matrices=fixed @ turns[-1].matrices)
            transfer = self._run_transfer(turns)
        else:
            if (key := fixed.tobytes()) not in self._transfers:
                self._transfers[key] = Transfer.from_dense(fixed[None])
            transfer = self._transfers[key]
        self._operations.append(Operation((qubit,), transfer, tuple(turns)))

    def _run_transfer(self, turns: list[Turn]) -> Transfer:
        """Returns the matrix that takes each entry from its own slot, unless that is always 0."""
        pattern = np.eye(4, dtype=bool)
        for turn in turns:
            pattern = np.dot((abs(turn.matrices) > ROUNDING).any(axis=0), pattern)
        if (key := pattern.tobytes()) not in self._transfers:
            slots = np.flatnonzero(pattern)
            self._transfers[key] = Transfer(1, slots, slots // 4, slots % 4, np.ones(len(slots)))
        return self._transfers[key]


def _fixed_rotation(rotation: Rotation, qubits: tuple[int, ...]) -> Floats:
    still, with_cosine, with_sine = rotation_matrices(index_of(rotation.axis, qubits), len(qubits))
    angle = rotation.angle.offset
    return np.asarray(still + cos(angle) * with_cosine + sin(angle) * with_sine)
