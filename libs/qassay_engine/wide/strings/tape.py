"""The record of what each step did to the strings' coefficients, and the sweeps along it."""

from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Flags, Floats, Integers
from qassay_engine.compiling import kernel
from qassay_engine.wide.strings.schedule import ROTATE, Schedule
from qassay_engine.wide.strings.store import Indices


class Tape(NamedTuple):
    """Operations on coefficients, which are numbered by their strings' names. Terms come first.

    Attributes:
        entries: A rotation's pair (a, b) takes a to a cos - b sin, and b to b cos + a sin. Its lone
            string, whose partner was dropped, is only multiplied by cos; that entry holds the name
            and then the old coefficient as a float32. Any other step's (a, b) adds a to b.
        bounds: Step k has pairs from `bounds[2k]`, and lone strings from `bounds[2k + 1]`.
        ends, means: The strings that are left at the start of the circuit, and their means there.
        name_count: The number of names.
    """

    entries: Indices
    bounds: Integers
    ends: Indices
    means: Floats
    name_count: int

    def pruned(self, schedule: Schedule) -> "Tape":
        """Returns it without what cannot reach a nonzero mean. This tape is overwritten."""
        needed = np.zeros(self.name_count, bool)
        ends, means = self.ends[self.means != 0], self.means[self.means != 0]
        needed[ends] = needed[: len(schedule.terms)] = True
        first = _prune(self.entries, self.bounds, needed)
        names = np.cumsum(needed, dtype=np.uint32) - np.uint32(1)
        entries = names[self.entries[first : self.bounds[-1]]]
        return Tape(entries, self.bounds - first, names[ends], means, int(needed.sum()))

    def replay(self, schedule: Schedule, turns: Floats) -> Floats:
        """Returns the coefficients that each name ends with. There must be no lone strings."""
        coefficients = np.zeros(self.name_count)
        coefficients[: len(schedule.terms)] = schedule.terms
        _replay(self.entries, self.bounds, schedule.kinds, turns, coefficients)
        return coefficients

    def cost(self, schedule: Schedule, coefficients: Floats) -> float:
        """Returns the cost, given the coefficient that each name ends with."""
        return schedule.constant + schedule.unit * float(coefficients[self.ends] @ self.means)

    def derivatives(self, schedule: Schedule, turns: Floats, coefficients: Floats) -> Floats:
        """Returns the derivative by each step's angle. It overwrites those coefficients."""
        means, by_step = np.zeros(self.name_count), np.zeros(len(schedule.kinds))
        means[self.ends] = self.means
        _undo(self.entries, self.bounds, schedule.kinds, turns, coefficients, means, by_step)
        return by_step


@kernel
def _prune(entries: Indices, bounds: Integers, needed: Flags) -> int:
    """Gathers the entries that touch a needed name at the end, and returns where they start."""
    first = end = bounds[-1]
    for step in range(len(bounds) // 2 - 1, -1, -1):
        bounds[2 * step + 1] = first
        for k in range(end - 1, bounds[2 * step] - 1, -1):
            a, b = entries[k, 0], entries[k, 1]
            if needed[a] or needed[b]:
                needed[a] = needed[b] = True
                first -= 1
                entries[first, 0], entries[first, 1] = a, b
        end, bounds[2 * step] = bounds[2 * step], first
    return int(first)


@kernel
def _replay(
    entries: Indices, bounds: Integers, kinds: Integers, turns: Floats, coefficients: Floats
) -> None:
    for step in range(len(kinds)):
        cos, sin = turns[0, step], turns[1, step]
        pairs = entries[bounds[2 * step] : bounds[2 * step + 1]]
        if kinds[step] != ROTATE:
            for k in range(len(pairs)):
                coefficients[pairs[k, 1]] += coefficients[pairs[k, 0]]
            continue
        for k in range(len(pairs)):
            a, b = pairs[k, 0], pairs[k, 1]
            x, y = coefficients[a], coefficients[b]
            coefficients[a], coefficients[b] = cos * x - sin * y, cos * y + sin * x


@kernel
def _undo(
    entries: Indices,
    bounds: Integers,
    kinds: Integers,
    turns: Floats,
    coefficients: Floats,
    means: Floats,
    by_step: Floats,
) -> None:
    """Takes the coefficients back, and with them each string's mean in the evolving state."""
    for step in range(len(kinds) - 1, -1, -1):
        cos, sin, total = turns[0, step], turns[1, step], 0.0
        pairs = entries[bounds[2 * step] : bounds[2 * step + 1]]
        if kinds[step] != ROTATE:
            for k in range(len(pairs)):
                a, b = pairs[k, 0], pairs[k, 1]
                coefficients[b] -= coefficients[a]
                means[a] = means[b]
            continue
        lone = entries[bounds[2 * step + 1] : bounds[2 * step + 2]]
        for k in range(len(lone)):
            # Dividing by cos instead would let rounding errors grow exponentially with depth.
            a, x = lone[k, 0], np.uint32(lone[k, 1]).view(np.float32)
            total -= x * means[a]
            coefficients[a] = x
            means[a] *= cos
        total *= sin
        for k in range(len(pairs)):
            a, b = pairs[k, 0], pairs[k, 1]
            x, y, u, v = coefficients[a], coefficients[b], means[a], means[b]
            total += v * x - u * y
            coefficients[a], coefficients[b] = cos * x + sin * y, cos * y - sin * x
            means[a], means[b] = cos * u + sin * v, cos * v - sin * u
        by_step[step] = total
