"""Takes a schedule's steps within limits, and gives the kernel more memory as it needs it."""

from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.wide.interface import TooCostlyError
from qassay_engine.wide.strings.means import means_in, seconds_of_means
from qassay_engine.wide.strings.schedule import Schedule
from qassay_engine.wide.strings.steps import (
    DISCARDED,
    ENTRIES,
    LINKS_LEFT,
    NAMES,
    SECONDS,
    STEP,
    STRINGS,
    WANTED,
    take_steps,
)
from qassay_engine.wide.strings.store import make_store, store_bytes
from qassay_engine.wide.strings.tape import Tape

_START_SECONDS = 1e-4
_FIRST_CAPACITY = 1 << 10
_MAX_COUNT = 1 << 30  # Rows and names must fit in 32 bits, and the table's places in 31.
# What a derivative by an angle counts for beside a coefficient. A branch whose sine is smaller
# than this is followed as if its sine were this, but only one such branch on any path.
_SLOPE = 0.125


class Recording(NamedTuple):
    """A tape, the coefficient that each name ended with, and the totals of `take_steps`."""

    tape: Tape
    coefficients: Floats
    seconds: float
    discarded: float


def record(
    schedule: Schedule,
    turns: Floats,
    cutoff: float,
    allowed_seconds: Floats,
    memory_bytes: int,
    max_strings: int = _MAX_COUNT,
) -> Recording:
    """Carries the observable back, following each branch that reaches the cutoff.

    Args:
        allowed_seconds: The most predicted time on reaching each step, and then at the end.
        max_strings: The most strings to make room for at one time.

    Raises:
        TooCostlyError: One of the limits was reached.
    """
    step_count, word_count = schedule.strings.shape
    store = make_store(_FIRST_CAPACITY, word_count)
    entries, coefficients = np.empty((0, 2), np.uint32), schedule.terms.copy()
    bounds = np.zeros(2 * step_count + 1, np.int64)
    counts, totals = np.zeros(WANTED + 1, np.int64), np.zeros(DISCARDED + 1)
    counts[NAMES], totals[SECONDS] = len(coefficients), _START_SECONDS
    steps = schedule.kinds, schedule.strings, turns, _SLOPE * schedule.varies
    while True:
        take_steps(
            store, *steps, cutoff, allowed_seconds, entries, bounds, coefficients, counts, totals
        )
        string_count, entry_count, name_count = (
            int(counts[place] + counts[WANTED]) for place in (STRINGS, ENTRIES, NAMES)
        )
        if counts[STEP] == step_count:
            totals[SECONDS] += seconds_of_means(schedule.prepared, int(counts[STRINGS]))
        if totals[SECONDS] > allowed_seconds[counts[STEP]]:
            raise TooCostlyError("the Pauli strings take too long to follow")
        if counts[STEP] == step_count:
            break
        capacity = max(len(store.rows), 1 << (string_count - 1).bit_length())
        entry_count = _grown(len(entries), entry_count)
        name_count = _grown(len(coefficients), name_count)
        # The sweep back along the tape holds a mean beside each coefficient.
        needed = store_bytes(capacity, word_count) + 8 * entry_count + 16 * name_count
        if capacity > len(store.rows):
            needed += store_bytes(len(store.rows), word_count)
        if capacity > max_strings or name_count > _MAX_COUNT:
            raise TooCostlyError("the observable spreads over too many Pauli strings")
        if needed > memory_bytes:
            raise TooCostlyError("the Pauli strings take too much memory")
        if capacity > len(store.rows):
            store, counts[LINKS_LEFT] = make_store(capacity, word_count, store), 0
        entries.resize((entry_count, 2), refcheck=False)
        coefficients.resize(name_count, refcheck=False)

    left = np.flatnonzero(np.unpackbits(store.in_use.view(np.uint8), bitorder="little"))
    ends, means = store.cells["name"][left], means_in(schedule.prepared, store.words[left])
    coefficients[ends] = store.cells["coefficient"][left]
    tape = Tape(entries, bounds, ends, means, int(counts[NAMES]))
    return Recording(tape, coefficients, float(totals[SECONDS]), float(totals[DISCARDED]))


def _grown(length: int, wanted: int) -> int:
    return length if wanted <= length else wanted + wanted // 4 + 8 * _FIRST_CAPACITY
