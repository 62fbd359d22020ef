"""Shrinks a lowered circuit to the part that matters, without changing any expectation value.

Rotations outside the observable's light cone go. The rest can only reach basis states in
the span of their bit flips, so that span's coordinates become the qubits; this removes idle
qubits and every parity symmetry. Commuting rotations are then reordered so that each
coordinate comes into use as late as possible.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import fsum, pi
from operator import attrgetter
from typing import NamedTuple, TypeVar

from qassay_engine.angles import Angle
from qassay_engine.arrays import Floats
from qassay_engine.bit_matrix import BitMatrix
from qassay_engine.lowering import LoweredCircuit, PreparedState, Rotation
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum, bits
from qassay_engine.spans import PauliGroup, PauliTable, Span

_Channel = TypeVar("_Channel")


class Damping(NamedTuple):
    """A Pauli channel. It multiplies a string by `eigenvalues[k]`.

    Bit j of k says whether the string anticommutes with `probes[j]`.
    """

    probes: tuple[Pauli, ...]
    eigenvalues: Floats
    gate_index: int


def in_time_order(
    rotations: Iterable[Rotation], channels: Iterable[_Channel]
) -> list[Rotation | _Channel]:
    """Merges rotations with channels that have a `gate_index`. Each is in time order already."""
    return sorted([*rotations, *channels], key=attrgetter("gate_index"))


def light_cone(
    lowered: LoweredCircuit, strings: Iterable[Pauli]
) -> tuple[list[PreparedState], list[Rotation]]:
    """Returns the states and rotations that can affect `strings`, measured before the Clifford.

    A rotation is left out only if it commutes with all that the strings have become when
    carried back to it.
    """
    reached = PauliGroup(lowered.circuit.qubit_count)
    for string in strings:
        reached.add(string)
    kept = []
    for rotation in reversed(lowered.rotations):
        if not reached.commutes_with(rotation.axis) or any(
            not reached.commutes_with(string) for _, string in rotation.controls
        ):
            kept.append(rotation)
            for string in _strings(rotation):
                reached.add(string)
    return _prepared_on(lowered, reached.support), kept[::-1]


class LightCones:
    """An index for tracing many light cones, each without visiting the rotations outside it."""

    def __init__(self, lowered: LoweredCircuit) -> None:
        self._lowered = lowered
        self._table = PauliTable()
        self._owners: list[tuple[Rotation, int]] = []  # Each row's rotation, with its first row.
        for rotation in lowered.rotations:
            first_row = self._table.size
            for string in _strings(rotation):
                self._table.append(string)
                self._owners.append((rotation, first_row))

    def trace(self, strings: Iterable[Pauli]) -> tuple[list[PreparedState], list[Rotation]]:
        """Returns what `light_cone` does."""
        reached = PauliGroup(self._lowered.circuit.qubit_count)
        kept: list[Rotation] = []
        anticommuting, end = 0, self._table.size
        while True:
            for string in strings:
                if reached.add(string):
                    anticommuting |= self._table.anticommuting(string)
            anticommuting &= (1 << end) - 1
            if not anticommuting:
                return _prepared_on(self._lowered, reached.support), kept[::-1]
            rotation, end = self._owners[anticommuting.bit_length() - 1]
            kept.append(rotation)
            strings = _strings(rotation)


class ReducedCircuit:
    """Prepared states and rotations on the fewest qubits.

    Attributes:
        prepared: The prepared states, which fill the lowest qubits in order.
        qubit_count: How many qubits are left.
        rotations: In an order with rising `levels`. All their controls are diagonal.
        levels: For each rotation, a k such that it and all before it keep to qubits below k.
        dampings: Any Pauli channels, each with its level. A channel is a random choice of flips,
            so it is reduced and placed as rotations about its probes would be.
    """

    def __init__(
        self,
        prepared: Sequence[PreparedState],
        rotations: Iterable[Rotation],
        dampings: Sequence[Damping] = (),
    ) -> None:
        self.prepared = tuple(prepared)
        self._flips = Span()
        self._basis = BitMatrix()
        for state in prepared:
            for qubit in state.qubits:
                self._allow(1 << qubit)
        self._first_level = self._basis.size
        restricted: list[Rotation | Damping] = []
        for original in in_time_order(rotations, dampings) if dampings else rotations:
            if isinstance(original, Damping):
                restricted.append(self._restrict_damping(original))
                continue
            for rotation in _with_diagonal_controls(original):
                self._allow(rotation.axis.x)
                restricted.append(self._restrict_rotation(rotation))
        self.qubit_count = self._basis.size

        self._placed = PauliTable()
        # For each binary digit, the mask of the placed rows whose level has it.
        self._rows_by_digit = [0] * self.qubit_count.bit_length()
        self._level_spans: defaultdict[int, Span] = defaultdict(Span)
        placed = []
        self.dampings: list[tuple[int, Damping]] = []
        for step in restricted:
            if isinstance(step, Damping):
                level = self._place(step.probes)
                probes = tuple(below(probe, level) for probe in step.probes)
                self.dampings.append((level, Damping(probes, *step[1:])))
            elif step.controls or step.axis != IDENTITY:
                placed.append((self._place(_strings(step)), step))
        placed.sort(key=lambda pair: pair[0])
        self.levels = [level for level, _ in placed]
        self.rotations = [Rotation(below(r.axis, level), *r[1:]) for level, r in placed]

    def restrict(self, pauli: Pauli) -> tuple[int, Pauli]:
        """Returns (sign, Q) such that ⟨pauli⟩ = sign · ⟨Q⟩; sign is 0 if that is always 0."""
        x = self._flips.coordinates(pauli.x)
        if x is None:
            return 0, IDENTITY
        z = self._basis.times(pauli.z)
        return 1 - ((pauli.x & pauli.z).bit_count() - (x & z).bit_count()) % 4, Pauli(x, z)

    def restrict_sum(self, observable: PauliSum) -> PauliSum:
        """Returns an observable with the same expectation, equivalent terms merged."""
        parts = defaultdict(list)
        for pauli, coefficient in observable.items():
            sign, image = self.restrict(pauli)
            parts[image].append(sign * coefficient)
        return {pauli: total for pauli, values in parts.items() if (total := fsum(values))}

    def level_of(self, pauli: Pauli) -> int:
        """Returns the least level past which every rotation commutes with a restricted string."""
        rows, highest = self._placed.anticommuting(pauli), 0
        for with_digit in reversed(self._rows_by_digit):
            higher = rows & with_digit
            rows, highest = higher or rows, 2 * highest + bool(higher)
        return max(highest, self._first_level, pauli.x.bit_length())

    def _allow(self, flip: int) -> None:
        if self._flips.add(flip):
            self._basis.append(flip)

    def _restrict_rotation(self, rotation: Rotation) -> Rotation:
        sign, axis = self.restrict(rotation.axis)
        controls = tuple((wanted, self.restrict(z)[1]) for wanted, z in rotation.controls)
        return Rotation(axis, rotation.angle.times(sign), rotation.gate_index, controls)

    def _restrict_damping(self, damping: Damping) -> Damping:
        for probe in damping.probes:
            self._allow(probe.x)
        return Damping(tuple(self.restrict(probe)[1] for probe in damping.probes), *damping[1:])

    def _place(self, strings: Sequence[Pauli]) -> int:
        level = max(map(self.level_of, strings))
        for string in strings:
            if self._level_spans[level].add(string.x << self.qubit_count | string.z):
                for digit in bits(level):
                    self._rows_by_digit[digit] |= 1 << self._placed.size
                self._placed.append(string)
        return level


def below(pauli: Pauli, level: int) -> Pauli:
    """Drops a string's Z factors from qubit `level` up, where the state is still |0⟩."""
    return Pauli(pauli.x, pauli.z & (1 << level) - 1)


def _prepared_on(lowered: LoweredCircuit, support: int) -> list[PreparedState]:
    return [state for state in lowered.prepared if any(support >> q & 1 for q in state.qubits)]


def _strings(rotation: Rotation) -> list[Pauli]:
    return [rotation.axis, *(string for _, string in rotation.controls)]


def _with_diagonal_controls(rotation: Rotation) -> list[Rotation]:
    """Surrounds a rotation with quarter turns that leave only Z factors in its controls."""
    turns = []
    for position in range(len(rotation.controls)):
        _, control = rotation.controls[position]
        if not control.x:
            continue
        _, pivot = Pauli(z=control.x & -control.x).times(control)
        turns.append(Rotation(pivot, Angle(pi / 2), rotation.gate_index))
        sign, axis = conjugated(pivot, 1, rotation.axis)
        controls = tuple(conjugated(pivot, *pair) for pair in rotation.controls)
        rotation = Rotation(axis, rotation.angle.times(sign), rotation.gate_index, controls)
    return [*turns, rotation, *(turn._replace(angle=Angle(-pi / 2)) for turn in reversed(turns))]


def conjugated(axis: Pauli, sign: int, pauli: Pauli) -> tuple[int, Pauli]:
    """Returns R (sign · pauli) R†, for the quarter turn R about `axis`."""
    if not axis.anticommutes(pauli):
        return sign, pauli
    power, product = axis.times(pauli)
    return sign * (2 - power), product
