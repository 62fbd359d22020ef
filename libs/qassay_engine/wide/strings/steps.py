"""The kernel that takes a schedule's steps: it changes the strings, and writes the tape."""

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.compiling import inline, inner, kernel
from qassay_engine.wide.strings.instructions import bit_count
from qassay_engine.wide.strings.schedule import ADD_TERM, DROP_FLIPS, ROTATE
from qassay_engine.wide.strings.store import (
    Indices,
    Store,
    find,
    link,
    list_marked,
    mark_anticommuting,
    rewrite,
    unlink,
)

STEP, TERM, STRINGS, ROWS_USED, ENTRIES, NAMES, WANTED = range(7)
"""Places in `counts`: the next step and term, what is in use, and the room that the step needs."""

SECONDS, DISCARDED = range(2)
"""Places in `totals`: the predicted time so far, and the squared size of what was dropped."""

# Each includes the sweep back along the tape. The last is for each word of a string in a pair.
_STEP_SECONDS, _COLUMN_SECONDS, _LONE_SECONDS = 2e-7, 4e-10, 8e-9
_NAME_SECONDS, _PAIR_SECONDS, _WORD_SECONDS = 8e-8, 3e-8, 3e-9
_KEPT_SHARE = 0.5  # A string that exists is kept down to this share of the cutoff.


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
            count, read = mark_anticommuting(store.columns, string, marks)
        counts[WANTED], start, name_count = count, counts[ENTRIES], counts[NAMES]
        if (
            totals[SECONDS] > allowed_seconds[step]
            or counts[STRINGS] + count > len(store.rows)
            or start + count > len(entries)
            or name_count + count > len(coefficients)
        ):
            return
        listed, pair_count, lone_count = store.listed[:count], 0, 0
        if kind == ADD_TERM:
            _add_term(store, string, coefficients, entries, counts)
        elif count:
            list_marked(marks, listed)
            if kind == ROTATE:
                cos, sin, slope = turns[0, step], turns[1, step], slopes[step]
                _rotate(store, count, string, cos, sin, slope, cutoff, entries, counts)
                pair_count = counts[ENTRIES] - start
                lone_count = count - 2 * pair_count + counts[NAMES] - name_count
            elif kind == DROP_FLIPS:
                _remove(store, count, coefficients, counts)
            else:
                _remove(
                    store, _merge_signs(store, count, string, entries, counts), coefficients, counts
                )
                pair_count = count
        bounds[2 * step + 1] = counts[ENTRIES]
        if lone_count:
            list_marked(marks, listed)
            cos, sin, slope = turns[0, step], turns[1, step], slopes[step]
            faded = _shrink(store, lone_count, cos, sin, slope, cutoff, entries, counts, totals)
            _remove(store, faded, coefficients, counts)
        bounds[2 * step + 2], counts[STEP] = counts[ENTRIES], step + 1
        totals[SECONDS] += (
            _STEP_SECONDS
            + _COLUMN_SECONDS * read
            + _LONE_SECONDS * lone_count
            + _NAME_SECONDS * (counts[NAMES] - name_count)
            + (_PAIR_SECONDS + _WORD_SECONDS * len(string)) * pair_count
        )


@inline
def _row_of_sought(store: Store, counts: Integers) -> int:
    """Returns the row of `store.sought`, which joins with coefficient 0 if it is new."""
    row, place, code = find(store.words, store.table, store.sought)
    if row < 0:
        row = np.int64(store.rows[counts[STRINGS]])
        link(store.table, place, code, row)
        for k in range(len(store.sought)):
            rewrite(store.words, store.columns, row, k, store.sought[k])
        store.sizes[row, 0] = store.sizes[row, 1] = 0.0
        store.names[row] = counts[NAMES]
        counts[NAMES] += 1
        counts[STRINGS] += 1
        counts[ROWS_USED] = max(counts[ROWS_USED], row + 1)
    return row


@inline
def _write(entries: Indices, counts: Integers, first: int, second: int) -> None:
    entries[counts[ENTRIES], 0], entries[counts[ENTRIES], 1] = first, second
    counts[ENTRIES] += 1


@inline
def _branch(size: float, steepest: float, sin: float, slope: float) -> float:
    """Returns the size of a string's branch: of its coefficient, or of a derivative of that."""
    return max(abs(size) * max(abs(sin), slope), steepest * abs(sin))


@inner
def _add_term(
    store: Store, term: Integers, coefficients: Floats, entries: Indices, counts: Integers
) -> None:
    for k in range(len(term)):
        store.sought[k] = term[k]
    row = _row_of_sought(store, counts)
    store.sizes[row, 0] += coefficients[counts[TERM]]
    _write(entries, counts, counts[TERM], store.names[row])
    counts[TERM] += 1


@inner
def _rotate(
    store: Store,
    count: int,
    axis: Integers,
    cos: float,
    sin: float,
    slope: float,
    cutoff: float,
    entries: Indices,
    counts: Integers,
) -> None:
    """Mixes each listed string whose branch reaches the cutoff with its partner; unmarks both."""
    words, sizes, marks, listed = store.words, store.sizes, store.marks, store.listed
    large_count = 0
    for i in range(count):
        row = listed[large_count] = listed[i]
        large_count += _branch(sizes[row, 0], sizes[row, 1], sin, slope) >= cutoff
    for i in range(large_count):
        a = np.int64(listed[i])
        if not marks[a >> 6] >> (a & 63) & 1:
            continue
        power = 0  # The axis times the string is i to this power times the partner.
        for k in range(len(axis) // 2):
            x, z, axis_x, axis_z = (
                words[a, 2 * k],
                words[a, 2 * k + 1],
                axis[2 * k],
                axis[2 * k + 1],
            )
            store.sought[2 * k], store.sought[2 * k + 1] = x ^ axis_x, z ^ axis_z
            power += bit_count(axis_x & axis_z) + bit_count(x & z) + 2 * bit_count(axis_z & x)
            power -= bit_count((x ^ axis_x) & (z ^ axis_z))
        b = _row_of_sought(store, counts)
        marks[a >> 6] &= ~(1 << (a & 63))
        marks[b >> 6] &= ~(1 << (b & 63))
        swap = (a ^ b) * (~power >> 1 & 1)
        a, b = a ^ swap, b ^ swap
        _write(entries, counts, store.names[a], store.names[b])
        u, v, steepest_a, steepest_b = sizes[a, 0], sizes[b, 0], sizes[a, 1], sizes[b, 1]
        u, v = cos * u - sin * v, cos * v + sin * u
        sizes[a, 0], sizes[b, 0] = u, v
        sizes[a, 1] = max(abs(cos) * steepest_a, abs(sin) * steepest_b, slope * abs(v))
        sizes[b, 1] = max(abs(cos) * steepest_b, abs(sin) * steepest_a, slope * abs(u))


@inner
def _shrink(
    store: Store,
    count: int,
    cos: float,
    sin: float,
    slope: float,
    cutoff: float,
    entries: Indices,
    counts: Integers,
    totals: Floats,
) -> int:
    """Rotates the listed strings without their branches. Lists those that fade, and counts them."""
    sizes, listed = store.sizes, store.listed
    written, faded, discarded = entries[counts[ENTRIES] :], 0, 0.0
    for i in range(count):
        row = listed[faded] = listed[i]
        size, steepest = sizes[row, 0], sizes[row, 1]
        written[i, 0], written[i, 1] = store.names[row], np.float32(size).view(np.uint32)
        sizes[row, 0], sizes[row, 1] = cos * size, abs(cos) * steepest
        left = abs(cos) * max(abs(size), steepest)
        fades = left < _KEPT_SHARE * cutoff
        discarded += _branch(size, steepest, sin, slope) ** 2 + fades * left**2
        faded += fades
    counts[ENTRIES] += count
    totals[DISCARDED] += discarded
    return faded


@inner
def _merge_signs(
    store: Store, count: int, flip: Integers, entries: Indices, counts: Integers
) -> int:
    """Takes a qubit's Z off the listed strings. Lists those that join others, and counts them."""
    words, sizes, listed, merged = store.words, store.sizes, store.listed, 0
    for i in range(count):
        row = np.int64(listed[i])
        for k in range(len(flip)):
            store.sought[k] = words[row, k] ^ flip[k ^ 1]
        other, place, code = find(words, store.table, store.sought)
        if other < 0:
            link(store.table, place, code, row)
            unlink(words, store.table, row)
            for k in range(len(flip)):
                rewrite(words, store.columns, row, k, store.sought[k])
            continue
        _write(entries, counts, store.names[row], store.names[other])
        sizes[other, 0] += sizes[row, 0]
        sizes[other, 1] = max(sizes[other, 1], sizes[row, 1])
        listed[merged] = row
        merged += 1
    return merged


@inner
def _remove(store: Store, count: int, coefficients: Floats, counts: Integers) -> None:
    """Frees the listed rows, and saves their coefficients under their names."""
    for i in range(count - 1, -1, -1):
        row = np.int64(store.listed[i])
        coefficients[store.names[row]] = store.sizes[row, 0]
        unlink(store.words, store.table, row)
        for k in range(len(store.sought)):
            rewrite(store.words, store.columns, row, k, 0)
        counts[STRINGS] -= 1
        store.rows[counts[STRINGS]] = row
