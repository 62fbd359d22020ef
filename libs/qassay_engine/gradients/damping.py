"""Pauli noise in the Pauli class, where each channel only multiplies a string by an eigenvalue.

The strings of a path are those that it has without noise. So the light cone and the dead
parameters stay, and only the weights change. Terms that read alike without noise are the
exception: they stay correlated, but each is damped in its own way.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from math import fsum, prod
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.clifford import Clifford
from qassay_engine.cost import Cost, ReducedCost
from qassay_engine.lowering import LoweredCircuit, Rotation
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum, bits, support_of
from qassay_engine.reduction import Damping, ReducedCircuit, in_time_order
from qassay_engine.spans import PauliGroup, PauliTable

_EQUAL_EIGENVALUES = 1e-13
# A bound on a path's damping goes no lower, so that its square cannot underflow.
_LEAST_BOUND = 1e-50


class PauliChannel(NamedTuple):
    """A channel whose transfer matrix is diagonal, with these eigenvalues."""

    gate_index: int
    qubits: tuple[int, ...]
    eigenvalues: Floats


class DampedCost:
    """A cost whose only noise is Pauli channels, or that has none.

    Attributes:
        gates_alone: The cost without the channels. Its merged terms do not hold with them.
        channels: In time order.
    """

    def __init__(self, gates_alone: Cost, channels: Sequence[PauliChannel] = ()) -> None:
        self.gates_alone, self.channels = gates_alone, channels

    @cached_property
    def term_sets(self) -> list[PauliSum]:
        """The given terms that can vary, in sets that read alike but for their damping.

        Each coefficient includes the sign that makes its string read as the others of its set.
        """
        if not self.channels:
            return [{pauli: c} for pauli, c in self.gates_alone.distinct_terms.items()]
        return [
            {pauli: sign * c for pauli, sign, c in members}
            for image, members in self.gates_alone.terms_by_image.items()
            if image != IDENTITY
        ]

    @cached_property
    def mean(self) -> float:
        """E[C]. Only a term that commutes with every rotation adds to it."""
        if not self.channels:
            return self.gates_alone.whole.constant
        lowered = self.gates_alone.lowered
        constants = [term for term in self.gates_alone.terms_by_image.get(IDENTITY, []) if term[1]]
        # Such terms are rare, and mostly lie on idle qubits, so few channels need a frame.
        reached, met = support_of(pauli for pauli, _, _ in constants), []
        for step in reversed(in_time_order(lowered.local_rotations, self.channels)):
            if isinstance(step, Rotation):
                reached |= step.axis.support if reached & step.axis.support else 0
            elif any(reached >> qubit & 1 for qubit in step.qubits):
                met.append(step)
        frames = ChannelFrames.of(lowered, met[::-1])
        return fsum(
            sign * coefficient * frames.damping_of(lowered.clifford.pull_back(pauli)[1])
            for pauli, sign, coefficient in constants
        )

    @cached_property
    def reduced(self) -> ReducedCost | None:
        """The varying terms on a reduced circuit with `dampings`, where no two are correlated.

        It is None if the noise damps two terms differently that read alike without it.
        """
        cost = self.gates_alone
        if not self.channels:
            return cost.whole
        circuit = ReducedCircuit([], cost.cone, self._dampings_in_cone())
        observable: PauliSum = {}
        for terms in self.term_sets:
            pulled_back = cost.lowered.pull_back({p: cost.observable[p] for p in terms})
            if len(restricted := circuit.restrict_sum(pulled_back)) > 1:
                return None
            observable |= restricted
        return ReducedCost(circuit, observable, self.mean)

    def amplitude_bounds(self) -> list[float]:
        """Returns a bound for each qubit on the damping of any path whose term acts on it.

        A string that is not the identity on a gate's qubits stays so. Some letter of it can
        therefore be followed through the whole circuit, and meets at least the best eigenvalues.
        """
        lowered = self.gates_alone.lowered
        bounds = [1.0] * lowered.circuit.qubit_count
        best: dict[int, list[float]] = {}
        wide = [r for r in lowered.local_rotations if r.axis.support.bit_count() > 1]
        for step in in_time_order(wide, self.channels):
            if isinstance(step, Rotation):
                qubits = list(bits(step.axis.support))
                highest = max(bounds[qubit] for qubit in qubits)
                for qubit in qubits:
                    bounds[qubit] = highest
                continue
            if id(step.eigenvalues) not in best:
                sizes, indices = abs(step.eigenvalues), np.arange(len(step.eigenvalues))
                best[id(step.eigenvalues)] = [
                    float(sizes[indices >> 2 * k & 3 > 0].max()) for k in range(len(step.qubits))
                ]
            for qubit, size in zip(step.qubits, best[id(step.eigenvalues)], strict=True):
                bounds[qubit] = bounds[qubit] and size and max(bounds[qubit] * size, _LEAST_BOUND)
        return bounds

    def _dampings_in_cone(self) -> list[Damping]:
        """Returns the channels that some path can meet, less the probes that none can trigger."""
        reached = PauliGroup(self.gates_alone.lowered.circuit.qubit_count)
        for pauli in self.gates_alone.pulled_back:
            reached.add(pauli)
        kept, frames = [], ChannelFrames.of(self.gates_alone.lowered, self.channels)
        for step in reversed(in_time_order(self.gates_alone.cone, frames.dampings)):
            if isinstance(step, Rotation):
                reached.add(step.axis)
                continue
            live = [k for k, probe in enumerate(step.probes) if not reached.commutes_with(probe)]
            if len(live) == len(step.probes):
                kept.append(step)
            elif live:
                indices = [sum(1 << live[k] for k in bits(i)) for i in range(1 << len(live))]
                probes = tuple(step.probes[k] for k in live)
                kept.append(Damping(probes, step.eigenvalues[indices], step.gate_index))
        return kept[::-1]


class ChannelFrames:
    """Channels as they act on strings that have been pulled back through the Cliffords."""

    def __init__(self, channels: Sequence[PauliChannel]) -> None:
        self.dampings: list[Damping] = []
        self._channels = channels
        self._table = PauliTable()
        self._owners: list[tuple[int, int]] = []  # For each row, its damping and its probe.

    @classmethod
    def of(cls, lowered: LoweredCircuit, channels: Sequence[PauliChannel]) -> "ChannelFrames":
        """Returns the frames of all the channels of a circuit."""
        frames, clifford = cls(channels), Clifford(lowered.circuit.qubit_count)
        for rotation in lowered.local_rotations if channels else ():
            if turns := rotation.quarter_turns:
                frames.advance(clifford, rotation.gate_index)
                clifford.append(rotation.axis, turns)
        frames.advance(clifford, len(lowered.circuit.gates))
        return frames

    def advance(self, clifford: Clifford, gate_index: int) -> None:
        """Adds the channels that are left before a gate, given the Cliffords before them."""
        while len(self.dampings) < len(self._channels):
            index, qubits, eigenvalues = self._channels[len(self.dampings)]
            if index >= gate_index:
                break
            # The low bit of a letter says that it anticommutes with Y, and the high bit with X.
            letters = [pauli for q in qubits for pauli in (Pauli(1 << q, 1 << q), Pauli(x=1 << q))]
            probes = tuple(clifford.pull_back(letter)[1] for letter in letters)
            self.dampings.append(Damping(probes, eigenvalues, index))

    def damping_of(self, pauli: Pauli) -> float:
        """Returns the product of the eigenvalues that a string meets if no rotation moves it."""
        found = self._indices(pauli, 0, len(self.dampings))
        return prod(float(self.dampings[k].eigenvalues[index]) for k, index in found.items())

    def commute_with(self, axis: Pauli, first_gate: int, last_gate: int) -> bool:
        """Returns whether every channel between two gates commutes with rotations about `axis`."""
        start, end = (
            bisect_left(self.dampings, gate, key=lambda damping: damping.gate_index)
            for gate in (first_gate, last_gate)
        )
        for k, index in self._indices(axis, start, end).items():
            probes, eigenvalues, _ = self.dampings[k]
            strings = np.arange(len(eigenvalues))
            own_part = IDENTITY
            for bit in bits(index):
                _, own_part = own_part.times(probes[bit ^ 1])
            # If the axis acts on other qubits too, any letters here may be part of a moved string.
            if own_part == axis:
                partners = sum(1 << (bit ^ 1) for bit in bits(index))
                strings = strings[np.bitwise_count(strings & partners) % 2 == 1]
            if abs(eigenvalues[strings] - eigenvalues[strings ^ index]).max() > _EQUAL_EIGENVALUES:
                return False
        return True

    def _indices(self, pauli: Pauli, start: int, end: int) -> dict[int, int]:
        """Returns the eigenvalue's index for each of some dampings that a string meets."""
        indices: defaultdict[int, int] = defaultdict(int)
        if start >= end:
            return indices
        for k in range(self._owners[-1][0] + 1 if self._owners else 0, len(self.dampings)):
            for bit, probe in enumerate(self.dampings[k].probes):
                self._table.append(probe)
                self._owners.append((k, bit))
        first, last = (bisect_left(self._owners, (k, 0)) for k in (start, end))
        for row in bits((self._table.anticommuting(pauli) & (1 << last) - 1) >> first):
            k, bit = self._owners[first + row]
            indices[k] |= 1 << bit
        return indices


def as_damped(cost: Cost | DampedCost) -> DampedCost:
    """Returns the cost, with an empty list of channels if it has no noise."""
    return cost if isinstance(cost, DampedCost) else DampedCost(cost)
