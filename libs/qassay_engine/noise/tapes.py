"""Writes the instructions of a pass through a program, and places its states in one arena.

A gradient needs the states again, from last to first. A channel is never inverted to get them, as
that would magnify rounding errors. They are kept if there is room, and else computed again from
checkpoints, which gives the same numbers to the last bit.
"""

from bisect import bisect_right
from itertools import accumulate
from math import isqrt

import numpy as np

from qassay_engine.arrays import Integers
from qassay_engine.noise.kernels import CLEAR, INJECT, READ, SWEEP, SWEEP_WITH_DERIVATIVES
from qassay_engine.noise.program import Step

# States start at different places in their pages, so that they do not compete for cache sets.
_GAP = 72
# Up to this many floats, keeping every state is always worth the memory.
_AMPLE_FLOATS = 1 << 24


def value_floats(steps: list[Step]) -> int:
    """Returns the size of the arena for `value_tape`."""
    return _GAP + 2 * _largest(steps)


def gradient_floats(steps: list[Step]) -> tuple[int, int]:
    """Returns the least size of an arena for `gradient_tape`, and the most that is of use."""
    largest, every = _largest(steps), sum(_kept_floats(steps))
    count = -(-every // largest)
    least = min(every, (count.bit_length() + 2) * largest)
    # With this much, no state is computed more than twice.
    most = min(every, max((isqrt(2 * count) + 2) * largest, _AMPLE_FLOATS, least))
    return _GAP + 4 * largest + least, _GAP + 4 * largest + most


def value_tape(steps: list[Step]) -> Integers:
    """Returns the instructions that take every reading."""
    writer = _Writer(steps)
    writer.advance(0, len(steps), {0: 0})
    return np.array(writer.lines, np.int64)


def gradient_tape(steps: list[Step], arena_floats: int) -> Integers:
    """Returns the instructions that take every reading, and differentiate the readings' sum."""
    writer = _Writer(steps)
    writer.reverse(0, len(steps), 0, _GAP + 4 * _largest(steps), arena_floats)
    return np.array(writer.lines, np.int64)


class _Writer:
    """The arena holds the first state, two passing states, two adjoints, then the kept states."""

    def __init__(self, steps: list[Step]) -> None:
        self.lines: list[tuple[int, int, int, int, int]] = []
        self._steps = steps
        self._largest = _largest(steps)
        self._kept_before = [0, *accumulate(_kept_floats(steps))]
        self._first_unread = 0
        self._first_varying = next((k for k, step in enumerate(steps) if step.varies), len(steps))

    def advance(self, start: int, end: int, places: dict[int, int]) -> None:
        """Computes the states up to `end` from that at `start`. Those in `places` are kept."""
        source = places[start]
        for k in range(start, end):
            target = places.get(k + 1, _GAP + k % 2 * self._largest)
            self.lines.append((SWEEP, 2 * k, source, target, -1))
            if k == self._first_unread:
                self._first_unread += 1
                if readings := self._steps[k].readings:
                    self.lines.append((READ, readings.start, target, 0, readings.stop))
            source = target

    def reverse(self, start: int, end: int, place: int, free: int, limit: int) -> None:
        """Carries the adjoint from `end` back to `start`, whose state lies at `place`.

        The arena is free for it from `free` up to `limit`.
        """
        checkpoints = []
        while (needed := self._kept_before[end] - self._kept_before[start + 1]) > limit - free:
            room, before = limit - free, self._kept_before[start + 1]
            # Where one round of checkpoints is enough, each lies as far on as the room allows.
            fits_in_one_round = 2 * needed * self._largest <= room * room
            reach = before + (room if fits_in_one_round else needed // 2)
            middle = min(max(bisect_right(self._kept_before, reach) - 1, start + 1), end - 1)
            checkpoints.append((start, middle, place, free))
            self.advance(start, middle, {start: place, middle: free})
            start, place, free = middle, free, free + _padded(self._steps[middle - 1].size)
            assert free <= limit
        places = {start: place}
        for k in range(start + 1, end):
            if self._steps[k].varies:
                places[k] = free + self._kept_before[k] - self._kept_before[start + 1]
        self.advance(start, end if self._first_unread < end else max(places), places)
        for k in reversed(range(max(start, self._first_varying), end)):
            self._step_back(k, places.get(k, -1))
        for checkpoint in reversed(checkpoints):
            self.reverse(*checkpoint, limit)

    def _step_back(self, k: int, state: int) -> None:
        step = self._steps[k]
        source, target = (_GAP + (2 + parity % 2) * self._largest for parity in (k, k + 1))
        if k == len(self._steps) - 1:
            self.lines.append((CLEAR, step.size, 0, source, -1))
        if step.readings:
            self.lines.append((INJECT, step.readings.start, 0, source, step.readings.stop))
        if step.traces:
            self.lines.append((CLEAR, self._steps[k - 1].size, 0, target, -1))
        if step.varies:
            self.lines.append((SWEEP_WITH_DERIVATIVES, 2 * k + 1, source, target, state))
        else:
            self.lines.append((SWEEP, 2 * k + 1, source, target, -1))


def _kept_floats(steps: list[Step]) -> list[int]:
    """Returns the room that each state takes if the step after it needs it for a derivative."""
    sizes = [1, *(step.size for step in steps[:-1])]
    return [_padded(size) * step.varies for size, step in zip(sizes, steps, strict=True)]


def _largest(steps: list[Step]) -> int:
    return _padded(max(step.size for step in steps))


def _padded(size: int) -> int:
    return max(size, 8) + _GAP * (size >= 512)
