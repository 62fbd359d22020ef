"""Simplifies a circuit to Pauli rotations and a last Clifford, so that its spelling is lost."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from math import floor, pi
from typing import NamedTuple

from qassay_discovery.circuits.layers import commuting_layers
from qassay_engine.angles import Angle
from qassay_engine.circuit import Circuit
from qassay_engine.clifford import Clifford
from qassay_engine.lowering import Rotation, gate_rotations
from qassay_engine.pauli import Pauli

_ROUNDING = 1e-10


@dataclass(eq=False)
class MergedRotation:
    """A rotation by offset + Σ rate·parameter, about an axis as the circuit's start sees it.

    Attributes:
        axis, controls: As in `Rotation`.
        gate_index: The first gate that went into it.
        rates: By parameter. None is zero.
        slots: The gates' angles that went into it, numbered in time order.
    """

    axis: Pauli
    controls: tuple[tuple[int, Pauli], ...]
    gate_index: int
    offset: float = 0.0
    rates: dict[int, float] = field(default_factory=dict)
    slots: list[int] = field(default_factory=list)

    @property
    def strings(self) -> list[Pauli]:
        return [self.axis, *(string for _, string in self.controls)]

    def clashes(self, other: "MergedRotation") -> bool:
        """Returns whether the order of the two may matter."""
        if self.controls or other.controls:
            return any(a.anticommutes(b) for a in self.strings for b in other.strings)
        return self.axis.anticommutes(other.axis)

    def add(self, angle: Angle) -> None:
        self.offset += angle.offset
        if is_on_grid(self.offset):
            self.offset = round(self.offset / (pi / 4)) * (pi / 4)
        if angle.variable is not None:
            rate = self.rates.pop(angle.variable, 0.0) + angle.scale
            if abs(rate) > _ROUNDING * abs(angle.scale):
                self.rates[angle.variable] = rate


class SimplifiedCircuit(NamedTuple):
    """Rotations, then a Clifford. Commuting rotations are in an order that the gates do not set."""

    rotations: list[MergedRotation]
    clifford: Clifford


class Simplifier:
    """Simplifies a circuit's gates, for any choice of their angles.

    Attributes:
        rotation_counts: How many rotations each slot, or angle of a gate, turns.
    """

    def __init__(self, circuit: Circuit) -> None:
        self._qubit_count, slots = circuit.qubit_count, count()
        self._pieces: list[Rotation] = []
        known: dict[object, list[Rotation]] = {}
        for index, gate in enumerate(circuit.gates):
            if gate.angles:
                angles = tuple(Angle(0.0, 1.0, next(slots)) for _ in gate.angles)
                self._pieces += gate_rotations(gate._replace(angles=angles), index)
                continue
            if (key := (gate.name, gate.qubits, gate.controls, gate.inverse)) not in known:
                known[key] = gate_rotations(gate, index)
            self._pieces += [Rotation(r.axis, r.angle, index, r.controls) for r in known[key]]
        self.rotation_counts = Counter(piece.angle.variable for piece in self._pieces)

    def simplify(self, angles: Sequence[Angle]) -> SimplifiedCircuit:
        """Moves Cliffords to the end, merges rotations that meet, and drops those that do nothing.

        One pass is enough. What keeps two rotations apart could only vanish by merging with a
        later one, which the second of the two keeps from it.

        Args:
            angles: For each slot. Each is a·θ + b.
        """
        clifford = Clifford(self._qubit_count)
        kept: dict[MergedRotation, None] = {}
        for piece in self._pieces:
            _, share, slot = piece.angle
            angle = piece.angle if slot is None else angles[slot].times(share)
            if angle.variable is None and not piece.controls and is_on_grid(angle.offset / 2):
                clifford.append(piece.axis, round(angle.offset / (pi / 2)))
                continue
            sign, axis = clifford.pull_back(piece.axis)
            images = ((wanted, *clifford.pull_back(string)) for wanted, string in piece.controls)
            controls = tuple((wanted * flip, string) for wanted, flip, string in images)
            rotation = _merge_into(kept, MergedRotation(axis, controls, piece.gate_index))
            if rotation is None:
                continue
            rotation.add(angle.times(sign))
            if slot is not None:
                rotation.slots.append(slot)
            if not controls and is_on_grid(rotation.offset):
                quarters = floor(rotation.offset / (pi / 2) + 0.25)
                clifford.append(piece.axis, sign * quarters)
                rotation.add(Angle(-quarters * pi / 2))
            if not (rotation.offset or rotation.rates):
                del kept[rotation]
        layers = commuting_layers(kept, lambda rotation: rotation.strings)
        ordered = (sorted(layer, key=lambda r: (r.axis, r.controls)) for layer in layers)
        return SimplifiedCircuit([rotation for layer in ordered for rotation in layer], clifford)


def is_on_grid(radians: float) -> bool:
    """Returns whether an angle is a multiple of π/4, but for rounding."""
    return abs(radians - round(radians / (pi / 4)) * (pi / 4)) <= _ROUNDING


def _merge_into(kept: dict[MergedRotation, None], new: MergedRotation) -> MergedRotation | None:
    """Returns the kept rotation that a new one joins or becomes, or None if it is only a phase."""
    for earlier in reversed(kept):
        if earlier.axis == new.axis and earlier.controls == new.controls:
            return earlier
        if earlier.clashes(new):
            break
    else:
        if not any(string.x for string in new.strings):
            return None
    kept[new] = None
    return new
