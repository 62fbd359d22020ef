"""Takes the useless rotations out of a fitted skeleton, and rounds the rest where that is free.

A fit leaves three arbitrary angles in every gap. Each in turn is fixed at 0, or else at a multiple
of π/4, and stays so if the others can make up for it.
"""

import math
from collections.abc import Iterator

import numpy as np
from qiskit.synthesis import OneQubitEulerDecomposer

from qassay_discovery.circuit_edits.gate_sets import CX, Entangler, GateSet, around_each, as_written
from qassay_discovery.circuit_edits.pauli_frames import without_stray_paulis
from qassay_discovery.circuit_edits.skeleton import IDENTITY, Block, Skeleton, Step, Y, Z, rotation
from qassay_discovery.circuit_edits.walks import Walker
from qassay_engine.arrays import Complexes

_EULER = OneQubitEulerDecomposer("ZYZ")
_ROUNDING = 1e-22
# A target that was typed with few digits leaves less than this, and then twice as much is as good.
_TYPING_ERROR = 1e-9


def tidy(skeleton: Skeleton, walker: Walker, gate_set: GateSet, work: float) -> Skeleton:
    """Returns a skeleton with the same pairs, that is as near to the walker's target or nearer.

    Args:
        work: About the most to spend. What is not tidy by then stays as it is.
    """
    end, fitter, skeleton = walker.work.spent + work, walker.fitter, _oriented(skeleton)
    gates, error = fitter.fit(*skeleton.arrays(walker.axes), least_gain=1e-3)
    allowed = error * (2 if error < _TYPING_ERROR else 1.001) + _ROUNDING
    allowed = min(allowed, max(walker.tolerance, error))
    entangler = gate_set.entangler or CX
    angles = _EulerCircuit(skeleton.with_gates(gates), entangler, walker.axes)
    for places, unit in angles.trials():
        if walker.work.spent > end:
            break
        if not angles.wires[places, 2].any():
            continue
        wires, gates = angles.wires.copy(), angles.gates.copy()
        for place in places:
            if axis := int(wires[place, 2]):
                nearest = unit and unit * round(_angle(axis, gates[place]) / unit)
                wires[place, 2], gates[place] = 0, rotation(axis, nearest)
        gates, error = fitter.fit(wires, gates, enough=allowed / 1e4, least_gain=0.05)
        if error <= allowed:
            angles.wires, angles.gates = wires, gates
    found = angles.skeleton()
    return without_stray_paulis(found, entangler) if gate_set.is_universal else found


class _EulerCircuit:
    """A skeleton whose written one-qubit gates are each an RZ, an RY and an RZ."""

    def __init__(self, skeleton: Skeleton, entangler: Entangler, axes: int) -> None:
        self._qubit_count = len(skeleton.last)
        self._firsts: list[int] = []
        wires: list[tuple[int, int, int]] = []
        gates: list[Complexes] = []
        for qubit, other in as_written(skeleton, entangler).steps():
            if isinstance(other, np.ndarray):
                self._firsts.append(len(wires))
                theta, phi, lam = _EULER.angles(other)
                wires += [(qubit, -1, axis & axes) for axis in (Z, Y, Z)]
                if axes & Z:
                    gates += [rotation(Z, lam), rotation(Y, theta), rotation(Z, phi)]
                else:
                    gates += [_turn_in(other).T @ other, _turn_in(other), IDENTITY]
                continue
            for at, part in around_each(iter([(qubit, other)]), entangler.before, entangler.after):
                if part is not IDENTITY:
                    is_gate = isinstance(part, np.ndarray)
                    wires.append((at, -1 if is_gate else other, 0))
                    gates.append(part if isinstance(part, np.ndarray) else IDENTITY)
        self.wires, self.gates = np.array(wires, np.int64), np.array(gates)

    def trials(self) -> Iterator[tuple[list[int], float]]:
        """Yields the gates to fix together, and the unit to round their angles to, or 0."""
        for offsets in ((0, 1, 2), (0, 1), (0,), (2,), (1,)):
            yield from (([first + k for k in offsets], 0.0) for first in self._firsts)
        for unit in (math.pi / 2, math.pi / 4):
            yield from (([first + k], unit) for k in (1, 0, 2) for first in self._firsts)

    def skeleton(self) -> Skeleton:
        steps: list[Step] = [
            (qubit, gate) if other < 0 else (qubit, other)
            for (qubit, other, _), gate in zip(self.wires.tolist(), self.gates, strict=True)
        ]
        return Skeleton.from_steps(steps, self._qubit_count)


def _oriented(skeleton: Skeleton) -> Skeleton:
    """Makes each block's target the qubit whose neighbouring gates are further from diagonal."""
    blocks, following = [], [0.0] * len(skeleton.last)
    for pair, gates in reversed(skeleton.blocks):
        mixing = [abs(gate[0, 0] * gate[0, 1]) for gate in gates]
        first, second = (own + following[q] for own, q in zip(mixing, pair, strict=True))
        is_flipped = first > second + 1e-6
        blocks.append(Block(pair[::-1], gates[::-1]) if is_flipped else Block(pair, gates))
        following[pair[0]], following[pair[1]] = mixing
    return skeleton._replace(blocks=tuple(reversed(blocks)))


def _turn_in(gate: Complexes) -> Complexes:
    """Returns the gate without its phase if it is an RY, and otherwise the identity."""
    plain = gate / np.sqrt(np.linalg.det(gate))
    return plain.real + 0j if abs(plain.imag).max() < 1e-9 else IDENTITY


def _angle(axis: int, gate: Complexes) -> float:
    return 2 * float(np.angle(gate[1, 1] if axis == Z else gate[0, 0] + 1j * gate[1, 0]))
