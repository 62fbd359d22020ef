"""The kernel that takes a schedule's steps: it changes the strings, and writes the tape."""

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.compiling import inline, inner, kernel
from qassay_engine.wide.strings.instructions import bit_count, lowest_bit
from qassay_engine.wide.strings.schedule import ADD_TERM, MERGE_SIGNS, ROTATE
from qassay_engine.wide.strings.store import (
    Indices,
    Key,
    Store,
    clear_bit,
    fill_table,
    find,
    key_of,
    list_rows,
    look_ahead,
    mark_anticommuting,
    put,
)

_Turn = tuple[float, float, float]  # A rotation's cosine, sine and slope.

STEP, TERM, STRINGS, ROWS_USED, ENTRIES, NAMES, LINKS_LEFT, WANTED = range(8)
"""Places in `counts`: the next step and term, what is in use, how many more strings the table
takes before it is filled afresh, and the room that the step needs."""

SECONDS, DISCARDED = range(2)
"""Places in `totals`: the predicted time so far, and the squared size of what was dropped."""

# Each includes the sweep back along the tape. The last is for each word of a new string.
_STEP_SECONDS, _COLUMN_SECONDS, _LONE_SECONDS = 1.5e-7, 5e-10, 7e-9
_PAIR_SECONDS, _NAME_SECONDS, _WORD_SECONDS = 3e-8, 8e-8, 8e-9
# The work slows as the rows outgrow the processor's caches: it takes twice as long at this many.
_CACHED_ROWS = 200_000
_KEPT_SHARE = 0.5  # A string that exists is kept down to this share of the cutoff.
_FULLEST_TABLE = 0.625


@kernel
def take_steps(
    store: Store,
    kinds: Integers,
    strings: Integers,
    turns: Floats,
    slopes: Floats,
    cutoff: float,
    allowed_seconds: Floats,
    entries: Indices,
    bounds: Integers,
    coefficients: Floats,
    counts: Integers,
    totals: Floats,
) -> None:
    """Takes steps until they end, an array is too short, or the time allowed by then is spent.

    Args:
        slopes: For each step, what a derivative by its angle counts for beside a coefficient.
        cutoff: The least size of a branch that is followed. If it is 0, all are.
        coefficients: By name: each term's, and the last one of each string that has gone.
    """
    for step in range(counts[STEP], len(kinds)):
        kind, string = kinds[step], strings[step]
        marks = store.marks[: counts[ROWS_USED] + 63 >> 6]
        count, read = 1, 0
        if kind != ADD_TERM:
            count, read = mark_anticommuting(store.columns, store.in_use, string, marks)
        counts[WANTED], start, name_count = count, counts[ENTRIES], counts[NAMES]
        if (
            totals[SECONDS] > allowed_seconds[step]
            or counts[STRINGS] + count > len(store.rows)
            or start + count > len(entries)
            or name_count + count > len(coefficients)
        ):
            return
        if counts[LINKS_LEFT] < count:
            fill_table(store)
            counts[LINKS_LEFT] = int(_FULLEST_TABLE * len(store.table)) - counts[STRINGS]
        turn = turns[0, step], turns[1, step], slopes[step]
        leaving = lone_count = 0
        if kind == ADD_TERM:
            _add_term(store, string, coefficients, entries, counts)
        elif kind == ROTATE and count:
            _rotate(store, marks, string, turn, cutoff, entries, counts)
            lone_count = list_rows(marks, marks, 0, store.listed)
        elif count:
            leaving = list_rows(marks, marks, 0, store.listed)
            if kind == MERGE_SIGNS:
                leaving = _merge_signs(store, count, string, entries, counts)
        bounds[2 * step + 1] = counts[ENTRIES]
        if lone_count:
            leaving = _shrink(store, lone_count, turn, cutoff, entries, counts, totals)
        _remove(store, leaving, coefficients, counts)
        bounds[2 * step + 2], counts[STEP] = counts[ENTRIES], step + 1
        totals[SECONDS] += np.log2(2 + 2 * counts[ROWS_USED] / _CACHED_ROWS) * (
            _STEP_SECONDS
            + _COLUMN_SECONDS * read
            + _LONE_SECONDS * lone_count
            + _PAIR_SECONDS * (bounds[2 * step + 1] - start)
            + (_NAME_SECONDS + _WORD_SECONDS * len(string)) * (counts[NAMES] - name_count)
        )


@inline
def _partner(store: Store, row: int, flip: Integers, key: Key, counts: Integers) -> int:
    """Returns the row that `find` seeks. If there is none, it is made, with coefficient 0."""
    other, place = find(store, row, key)
    if other < 0:
        other = store.rows[counts[STRINGS]]
        put(store, other, row, flip, key, place)
        cell = store.cells[other]
        cell["coefficient"], cell["steepest"], cell["name"] = 0.0, 0.0, counts[NAMES]
        counts[NAMES] += 1
        counts[STRINGS] += 1
        counts[LINKS_LEFT] -= 1
        counts[ROWS_USED] = max(counts[ROWS_USED], other + 1)
    return other


@inline
def _write(entries: Indices, counts: Integers, first: int, second: int) -> None:
    entries[counts[ENTRIES], 0], entries[counts[ENTRIES], 1] = first, second
    counts[ENTRIES] += 1


@inline
def _branch(coefficient: float, steepest: float, sin: float, slope: float) -> float:
    """Returns the size of a string's branch: of its coefficient, or of a derivative of that."""
    return max(abs(coefficient) * max(abs(sin), slope), steepest * abs(sin))


@inner
def _add_term(
    store: Store, term: Integers, coefficients: Floats, entries: Indices, counts: Integers
) -> None:
    identity, key = len(store.rows), key_of(store.bit_keys, term)
    cell = store.cells[_partner(store, identity, term, key, counts)]
    cell["coefficient"] += coefficients[counts[TERM]]
    _write(entries, counts, counts[TERM], cell["name"])
    counts[TERM] += 1


@inner
def _rotate(
    store: Store,
    marks: Integers,
    axis: Integers,
    turn: _Turn,
    cutoff: float,
    entries: Indices,
    counts: Integers,
) -> None:
    """Mixes each marked string whose branch reaches the cutoff with its partner; unmarks both."""
    words, cells, listed = store.words, store.cells, store.listed
    cos, sin, slope = turn
    key, first, end = key_of(store.bit_keys, axis), 0, len(axis) // 2
    while not axis[2 * first] | axis[2 * first + 1]:
        first += 1
    while not axis[2 * end - 2] | axis[2 * end - 1]:
        end -= 1
    # Partners differ in every bit of the axis, so one such bit splits each pair between two rounds.
    k = 2 * first + (axis[2 * first] == 0)
    side = store.columns[64 * k + lowest_bit(axis[k])]
    for invert in range(-1, 1):
        count = 0
        for i in range(list_rows(marks, side, invert, listed)):
            row = listed[count] = listed[i]
            cell = cells[row]
            count += _branch(cell["coefficient"], cell["steepest"], sin, slope) >= cutoff
        for i in range(count):
            look_ahead(store, i, count, key)
            a = listed[i]
            b = _partner(store, a, axis, key, counts)
            clear_bit(store.marks, a)
            clear_bit(store.marks, b)
            power, k = 0, first  # The axis times the string is i to this power times the partner.
            while k < end:
                x, z = words[a, 2 * k], words[a, 2 * k + 1]
                axis_x, axis_z = axis[2 * k], axis[2 * k + 1]
                power += bit_count(axis_x & axis_z) + bit_count(x & z) + 2 * bit_count(axis_z & x)
                power -= bit_count((x ^ axis_x) & (z ^ axis_z))
                k += 1
            swap = (a ^ b) * (~power >> 1 & 1)
            one, two = cells[np.uint32(a ^ swap)], cells[np.uint32(b ^ swap)]
            _write(entries, counts, one["name"], two["name"])
            u, v = one["coefficient"], two["coefficient"]
            u, v = cos * u - sin * v, cos * v + sin * u
            one["coefficient"], two["coefficient"] = u, v
            one["steepest"], two["steepest"] = (
                max(abs(cos) * one["steepest"], abs(sin) * two["steepest"], slope * abs(v)),
                max(abs(cos) * two["steepest"], abs(sin) * one["steepest"], slope * abs(u)),
            )


@inner
def _shrink(
    store: Store,
    count: int,
    turn: _Turn,
    cutoff: float,
    entries: Indices,
    counts: Integers,
    totals: Floats,
) -> int:
    """Rotates the listed strings without their branches. Lists those that fade, and counts them."""
    cos, sin, slope = turn
    listed, written, faded, discarded = store.listed, entries[counts[ENTRIES] :], 0, 0.0
    for i in range(count):
        row = listed[i]
        cell = store.cells[row]
        coefficient, steepest = cell["coefficient"], cell["steepest"]
        written[i, 0], written[i, 1] = cell["name"], np.float32(coefficient).view(np.uint32)
        cell["coefficient"], cell["steepest"] = cos * coefficient, abs(cos) * steepest
        discarded += _branch(coefficient, steepest, sin, slope) ** 2
        left = abs(cos) * max(abs(coefficient), steepest)
        if left < _KEPT_SHARE * cutoff:
            discarded += left**2
            listed[faded] = row
            faded += 1
    counts[ENTRIES] += count
    totals[DISCARDED] += discarded
    return faded


@inner
def _merge_signs(
    store: Store, count: int, probe: Integers, entries: Indices, counts: Integers
) -> int:
    """Takes a qubit's Z off the listed strings. Lists those that join others, and counts them."""
    cells, listed, flip, merged = store.cells, store.listed, store.flip, 0
    for k in range(len(probe)):
        flip[k] = probe[k ^ 1]
    key = key_of(store.bit_keys, flip)
    for i in range(count):
        look_ahead(store, i, count, key)
        row = listed[i]
        other, place = find(store, row, key)
        if other < 0:
            put(store, row, row, flip, key, place)
            counts[LINKS_LEFT] -= 1
            continue
        cell, joined = cells[row], cells[other]
        _write(entries, counts, cell["name"], joined["name"])
        joined["coefficient"] += cell["coefficient"]
        joined["steepest"] = max(joined["steepest"], cell["steepest"])
        listed[merged] = row
        merged += 1
    return merged


@inner
def _remove(store: Store, count: int, coefficients: Floats, counts: Integers) -> None:
    """Frees the listed rows, and saves their coefficients under their names."""
    for i in range(count - 1, -1, -1):
        row = store.listed[i]
        coefficients[store.cells[row]["name"]] = store.cells[row]["coefficient"]
        clear_bit(store.in_use, row)
        counts[STRINGS] -= 1
        store.rows[counts[STRINGS]] = row
