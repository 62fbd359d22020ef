"""Finds the run of gates that a circuit repeats."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qassay_engine.circuit import Circuit, Gate

_MAX_PERIODS = 16


class Layers(NamedTuple):
    """From the gate `start` on, a circuit has `run_count` runs of `length` gates."""

    start: int
    length: int
    run_count: int

    def split(self, circuit: Circuit, kept: int) -> tuple[tuple[Gate, ...], ...]:
        """Returns the gates before the runs, those of the first runs, and those after them all."""
        gates, end = circuit.gates, self.start + self.run_count * self.length
        return gates[: self.start], gates[self.start : self.start + kept * self.length], gates[end:]

    def shortened(self, circuit: Circuit, kept: int) -> Circuit:
        before, runs, after = self.split(circuit, kept)
        return replace(circuit, gates=(*before, *runs, *after))


def fixed_part(gate: Gate) -> tuple[object, ...]:
    """Returns all of a gate but its weights, as a key."""
    angles = tuple(offset if variable is None else None for offset, _, variable in gate.angles)
    array = None if gate.array is None else gate.array.tobytes()
    return gate.label, gate.all_qubits, gate.inverse, angles, array


def find_layers(circuit: Circuit) -> Layers | None:
    """Returns the shortest run of gates whose repeats, weights aside, make most of the circuit."""
    numbers: dict[object, int] = {}
    keys = map(fixed_part, circuit.gates)
    kinds = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    middle = len(kinds) // 2
    distances = np.abs(np.flatnonzero(kinds == kinds[middle]) - middle)
    for length in np.unique(distances)[1 : _MAX_PERIODS + 1].tolist():
        breaks = np.flatnonzero([True, *(kinds[length:] != kinds[:-length]), True])
        longest = int(np.diff(breaks).argmax())
        start, end = int(breaks[longest]), int(breaks[longest + 1]) - 1 + length
        count = (end - start) // length
        if count > 1 and 2 * count * length > len(kinds):
            return Layers(start, length, count)
    return None
