"""A set of Pauli strings that finds a given string, or all that anticommute with one, quickly.

A string is known by a key of 128 bits: the exclusive or of a random key for each of its bits. So
a product's key takes the same time at any width. Two strings share one with a chance of 2⁻¹²⁸.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qassay_engine.arrays import Integers
from qassay_engine.compiling import inline, inner
from qassay_engine.wide.strings.instructions import bit_count, lowest_bit, prefetch

Indices = NDArray[np.uint32]

Key = tuple[int, int]

_CELL = np.dtype(
    [("low", "i8"), ("high", "i8"), ("coefficient", "f8"), ("steepest", "f4"), ("name", "u4")],
    align=True,
)
_MULTIPLIER = 0x2545F4914F6CDD1D
_LOW_HALF = (1 << 32) - 1
# Columns whose length is a power of two would compete for the same lines of the cache.
_COLUMN_PADDING = 8
_LOOKAHEAD = 8  # How many searches ahead their memory is fetched.


class Store(NamedTuple):
    """Strings in rows, which are used again when their strings go.

    Attributes:
        words: Each row's string, laid out as in a `Schedule`. The last row is the identity's.
        cells: Each row's key, as `low` and `high`; its `coefficient`; `steepest`, an estimate of
            that one's largest derivative by an angle; and `name`, its number on the tape, which
            no other string ever has.
        bit_keys: The key of each bit of a string.
        columns: For each bit of a string, the mask of the rows that have it.
        in_use: The mask of the rows that hold a string. The others keep their last one's bits.
        rows: From the number of strings on, the rows that are free.
        table: A hash table with linear probing. An entry is 0, or a hash above a row plus 1.
            It stays when its string goes, until the table is next filled.
        marks, listed, flip: Room for a mask of rows, a list of rows and a string.
    """

    words: Integers
    cells: NDArray[np.void]
    bit_keys: Integers
    columns: Integers
    in_use: Integers
    rows: Indices
    table: Integers
    marks: Integers
    listed: Indices
    flip: Integers


def store_bytes(capacity: int, word_count: int) -> int:
    """Returns the memory of a store for so many strings of so many words."""
    return capacity * (16 * word_count + 57)


def make_store(capacity: int, word_count: int, old: Store | None = None) -> Store:
    """Returns a store with any smaller one's strings, whose table is still to be filled.

    Args:
        capacity: A power of two from 64.
    """
    store = Store(
        words=np.zeros((capacity + 1, word_count), np.int64),
        cells=np.zeros(capacity + 1, _CELL),
        bit_keys=np.random.default_rng(0).integers(-(1 << 63), 1 << 63, (64 * word_count, 2)),
        columns=np.zeros((64 * word_count, capacity // 64 + _COLUMN_PADDING), np.int64),
        in_use=np.zeros(capacity // 64, np.int64),
        rows=np.arange(capacity, dtype=np.uint32),
        table=np.empty(2 * capacity, np.int64),
        marks=np.empty(capacity // 64, np.int64),
        listed=np.empty(capacity, np.uint32),
        flip=np.empty(word_count, np.int64),
    )
    if old:
        for name in ("words", "cells", "columns", "in_use", "rows"):
            kept = getattr(old, name)
            getattr(store, name)[tuple(map(slice, kept.shape))] = kept
    return store


@inner
def key_of(bit_keys: Integers, string: Integers) -> Key:
    """Returns a string's key."""
    low = high = 0
    for k in range(len(string)):
        word = string[k]
        while word:
            bit = 64 * k + lowest_bit(word)
            low, high = low ^ bit_keys[bit, 0], high ^ bit_keys[bit, 1]
            word &= word - 1
    return low, high


@inline
def _hash(store: Store, row: int, key: Key) -> int:
    low: int = store.cells[row]["low"] ^ key[0]
    return low * _MULTIPLIER >> 33 & _LOW_HALF >> 1


@inline
def look_ahead(store: Store, i: int, count: int, key: Key) -> None:
    """Starts to fetch what `find` and `put` will read for the listed rows after the i-th."""
    listed, table, last = store.listed, store.table, len(store.table) - 1
    prefetch(store.cells, listed[min(i + 3 * _LOOKAHEAD, count - 1)])
    prefetch(table, _hash(store, listed[min(i + 2 * _LOOKAHEAD, count - 1)], key) & last)
    row = listed[min(i + _LOOKAHEAD, count - 1)]
    prefetch(store.words, row)
    prefetch(store.cells, (table[_hash(store, row, key) & last] & _LOW_HALF) - 1)


@inline
def find(store: Store, row: int, key: Key) -> tuple[int, int]:
    """Seeks the product of a row's string and the string with that key.

    Returns:
        The row that holds it, or -1 and the place in the table where it would go.
    """
    cells, table, code = store.cells, store.table, _hash(store, row, key)
    low, high = cells[row]["low"] ^ key[0], cells[row]["high"] ^ key[1]
    place = code & len(table) - 1
    while table[place]:
        entry = table[place]
        if entry >> 32 == code:
            other = entry - 1 & _LOW_HALF
            is_equal = cells[other]["low"] == low and cells[other]["high"] == high
            if is_equal and store.in_use[other >> 6] >> (other & 63) & 1:
                return other, place
        place = place + 1 & len(table) - 1
    return -1, place


@inline
def put(store: Store, new: int, row: int, flip: Integers, key: Key, place: int) -> None:
    """Puts in the row `new` the product of `row` and `flip`, which `find` has just missed."""
    words, cells, block, bit = store.words, store.cells, np.uint32(new >> 6), 1 << (new & 63)
    _link(store.table, place, _hash(store, row, key), new)
    cells[new]["low"], cells[new]["high"] = cells[row]["low"] ^ key[0], cells[row]["high"] ^ key[1]
    store.in_use[block] |= bit
    for k in range(len(flip)):
        word = words[row, k] ^ flip[k]
        changed, words[new, k] = words[new, k] ^ word, word
        while changed:
            store.columns[np.uint32(64 * k + lowest_bit(changed)), block] ^= bit
            changed &= changed - 1


@inline
def _link(table: Integers, place: int, code: int, row: int) -> None:
    table[place] = code << 32 | row + 1


@inline
def clear_bit(mask: Integers, row: int) -> None:
    """Takes a row out of a mask."""
    mask[np.uint32(row >> 6)] &= ~(1 << (row & 63))


@inner
def fill_table(store: Store) -> None:
    """Makes the table afresh, from the rows in use. It overwrites the list."""
    table, listed, last = store.table, store.listed, len(store.table) - 1
    for place in range(len(table)):
        table[place] = 0
    count = list_rows(store.in_use, store.in_use, 0, listed)
    for i in range(count):
        prefetch(table, _hash(store, listed[min(i + 2 * _LOOKAHEAD, count - 1)], (0, 0)) & last)
        code = _hash(store, listed[i], (0, 0))
        place = code & last
        while table[place]:
            place = place + 1 & last
        _link(table, place, code, listed[i])


@inner
def mark_anticommuting(
    columns: Integers, in_use: Integers, string: Integers, marks: Integers
) -> tuple[int, int]:
    """Marks the rows that anticommute with a string. Returns their number, and the words read."""
    for block in range(len(marks)):
        marks[block] = 0
    count, read = 0, len(marks)
    for k in range(len(string)):
        word = string[k]
        while word:
            column = columns[64 * (k ^ 1) + lowest_bit(word)]
            for block in range(len(marks)):
                marks[block] ^= column[block]
            word &= word - 1
            read += len(marks)
    for block in range(len(marks)):
        marks[block] &= in_use[block]
        count += bit_count(marks[block])
    return count, read


@inner
def list_rows(mask: Integers, among: Integers, invert: int, listed: Indices) -> int:
    """Lists and counts the rows that are in both masks. If `invert` is -1, it inverts `among`."""
    count = 0
    for block in range(len(mask)):
        word = mask[block] & (among[block] ^ invert)
        while word:
            listed[np.uint32(count)] = 64 * block + lowest_bit(word)
            word &= word - 1
            count += 1
    return count
