"""A set of Pauli strings that finds a given string, or all that anticommute with one, quickly."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qassay_engine.arrays import Integers
from qassay_engine.compiling import inline, inner
from qassay_engine.wide.strings.instructions import bit_count, lowest_bit, prefetch

Indices = NDArray[np.uint32]

_CELL = np.dtype([("coefficient", "f8"), ("steepest", "f4"), ("name", "u4")], align=True)
_MULTIPLIER = 0x2545F4914F6CDD1D
_LOW_HALF = (1 << 32) - 1
# Columns whose length is a power of two would compete for the same lines of the cache.
_COLUMN_PADDING = 8
_LOOKAHEAD = 8  # How many searches ahead their memory is fetched.


class Store(NamedTuple):
    """Strings in rows, which are used again when their strings go.

    Attributes:
        words: Each row's string, laid out as in a `Schedule`. One more holds the identity.
        cells: Each row's `coefficient`; `steepest`, an estimate of that one's largest derivative
            by an angle; and `name`, its number on the tape, which no other string ever has.
        columns: For each bit of a string, the mask of the rows that have it.
        in_use: The mask of the rows that hold a string. The others keep their last one's bits.
        rows: From the number of strings on, the rows that are free.
        table: A hash table with linear probing. An entry is 0, or a hash above a row plus 1.
            It stays when its string goes, until the table is next filled.
        marks, listed, hashes, flip: Room for a mask of rows, a list of rows, a hash for each of
            those, and a string.
    """

    words: Integers
    cells: NDArray[np.void]
    columns: Integers
    in_use: Integers
    rows: Indices
    table: Integers
    marks: Integers
    listed: Indices
    hashes: Indices
    flip: Integers


def store_bytes(capacity: int, word_count: int) -> int:
    """Returns the memory of a store for so many strings of so many words."""
    return capacity * (16 * word_count + 45)


def make_store(capacity: int, word_count: int, old: Store | None = None) -> Store:
    """Returns a store with any smaller one's strings, whose table is still to be filled.

    Args:
        capacity: A power of two from 64.
    """
    store = Store(
        words=np.zeros((capacity + 1, word_count), np.int64),
        cells=np.empty(capacity, _CELL),
        columns=np.zeros((64 * word_count, capacity // 64 + _COLUMN_PADDING), np.int64),
        in_use=np.zeros(capacity // 64, np.int64),
        rows=np.arange(capacity, dtype=np.uint32),
        table=np.empty(2 * capacity, np.int64),
        marks=np.empty(capacity // 64, np.int64),
        listed=np.empty(capacity, np.uint32),
        hashes=np.empty(capacity, np.uint32),
        flip=np.empty(word_count, np.int64),
    )
    if old:
        for name in ("words", "cells", "columns", "in_use", "rows"):
            kept = getattr(old, name)
            getattr(store, name)[tuple(map(slice, kept.shape))] = kept
    return store


@inner
def hash_listed(words: Integers, listed: Indices, flip: Integers, hashes: Indices) -> None:
    """Hashes each listed row's string, with the bits of `flip` flipped."""
    for i in range(len(listed)):
        row, code = listed[i], 0
        for k in range(len(flip)):
            word = words[row, k] ^ flip[k]
            code = (code ^ word ^ word >> 32 & _LOW_HALF) * _MULTIPLIER
            code ^= code >> 29
        hashes[i] = code * _MULTIPLIER >> 32


@inline
def look_ahead(store: Store, i: int, count: int) -> None:
    """Starts to fetch what `find` will read for the hashes after the i-th, of so many."""
    last = len(store.table) - 1
    prefetch(store.table, store.hashes[min(i + 2 * _LOOKAHEAD, count - 1)] & last)
    entry = store.table[store.hashes[min(i + _LOOKAHEAD, count - 1)] & last]
    prefetch(store.words, (entry & _LOW_HALF) - 1)
    prefetch(store.cells, (entry & _LOW_HALF) - 1)


@inline
def find(store: Store, row: int, flip: Integers, code: int) -> tuple[int, int]:
    """Seeks a row's string with the bits of `flip` flipped, given the hash of the result.

    Returns:
        The row that holds it, or -1 and the place in the table where it would go.
    """
    words, table = store.words, store.table
    place = np.uint32(code & len(table) - 1)
    while table[place]:
        entry = table[place]
        if np.uint32(entry >> 32) == code:
            other, k = np.uint32(entry - 1), 0
            while k < len(flip) and words[other, k] == words[row, k] ^ flip[k]:
                k += 1
            if k == len(flip) and store.in_use[other >> 6] >> (other & 63) & 1:
                return np.int64(other), np.int64(place)
        place = np.uint32(place + 1 & len(table) - 1)
    return -1, np.int64(place)


@inline
def put(store: Store, new: int, row: int, flip: Integers, code: int, place: int) -> None:
    """Puts in the row `new` the string that `find` has just failed to find."""
    words, block, bit = store.words, np.uint32(new >> 6), 1 << (new & 63)
    _link(store.table, place, code, new)
    store.in_use[block] |= bit
    for k in range(len(flip)):
        word = words[row, k] ^ flip[k]
        changed, words[new, k] = words[new, k] ^ word, word
        while changed:
            store.columns[np.uint32(64 * k + lowest_bit(changed)), block] ^= bit
            changed &= changed - 1


@inline
def _link(table: Integers, place: int, code: int, row: int) -> None:
    table[place] = np.int64(code) << 32 | row + 1


@inline
def clear_bit(mask: Integers, row: int) -> None:
    """Takes a row out of a mask."""
    mask[np.uint32(row >> 6)] &= ~(1 << (row & 63))


@inner
def fill_table(store: Store) -> None:
    """Makes the table afresh, from the rows in use. It overwrites the list and its hashes."""
    table, hashes, last = store.table, store.hashes, len(store.table) - 1
    for place in range(len(table)):
        table[place] = 0
    count = list_rows(store.in_use, store.in_use, 0, store.listed)
    hash_listed(store.words, store.listed[:count], store.words[-1], hashes)
    for i in range(count):
        prefetch(table, hashes[min(i + 2 * _LOOKAHEAD, count - 1)] & last)
        place = hashes[i] & last
        while table[place]:
            place = place + 1 & last
        _link(table, place, hashes[i], store.listed[i])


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
