"""A set of Pauli strings that finds a given string, or all that anticommute with one, quickly."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qassay_engine.arrays import Floats, Integers
from qassay_engine.compiling import inline, inner, kernel
from qassay_engine.wide.strings.instructions import bit_count, lowest_bit

Indices = NDArray[np.uint32]

_MULTIPLIER = 0x2545F4914F6CDD1D
_LOW_HALF = (1 << 32) - 1
# Columns whose length is a power of two would compete for the same lines of the cache.
_COLUMN_PADDING = 8


class Store(NamedTuple):
    """Strings in rows, which are used again when their strings go.

    Attributes:
        words: Each row's string, laid out as in a `Schedule`.
        columns: For each bit of a string, the mask of the rows that have it.
        table: A hash table with linear probing. An entry is 0, or a hash above a row plus 1.
        rows: From the number of strings on, the rows that are free.
        sizes: Each row's coefficient, and an estimate of its largest derivative by an angle.
        names: Each row's number on the tape, which no other string ever has.
        marks, listed, sought: Room for a mask of rows, a list of rows and a string.
    """

    words: Integers
    columns: Integers
    table: Integers
    rows: Indices
    sizes: Floats
    names: Indices
    marks: Integers
    listed: Indices
    sought: Integers


def store_bytes(capacity: int, word_count: int) -> int:
    """Returns the memory of a store for so many strings of so many words."""
    return capacity * (16 * word_count + 44)


def make_store(capacity: int, word_count: int, old: Store | None = None) -> Store:
    """Returns a store with any smaller one's strings. Its capacity is a power of two from 64."""
    store = Store(
        words=np.zeros((capacity, word_count), np.int64),
        columns=np.zeros((64 * word_count, capacity // 64 + _COLUMN_PADDING), np.int64),
        table=np.zeros(2 * capacity, np.int64),
        rows=np.arange(capacity, dtype=np.uint32),
        sizes=np.empty((capacity, 2)),
        names=np.empty(capacity, np.uint32),
        marks=np.empty(capacity // 64, np.int64),
        listed=np.empty(capacity, np.uint32),
        sought=np.empty(word_count, np.int64),
    )
    if old:
        for name in ("words", "columns", "rows", "sizes", "names"):
            kept = getattr(old, name)
            getattr(store, name)[tuple(map(slice, kept.shape))] = kept
    # An empty table is copied too, so that any use of a store compiles the kernel.
    _copy_entries(old.table if old else store.table[:0], store.table)
    return store


@kernel
def _copy_entries(old: Integers, table: Integers) -> None:
    for entry in old:
        if entry:
            place = entry >> 32 & len(table) - 1
            while table[place]:
                place = place + 1 & len(table) - 1
            table[place] = entry


@inline
def _mixed(code: int, word: int) -> int:
    code = (code ^ word ^ word >> 32 & _LOW_HALF) * _MULTIPLIER
    return code ^ code >> 29


@inline
def _hash(code: int) -> int:
    return code * _MULTIPLIER >> 33 & _LOW_HALF >> 1


@inline
def find(words: Integers, table: Integers, sought: Integers) -> tuple[int, int, int]:
    """Returns the row of `sought` or -1, and for `link` its place in the table and its hash."""
    code = 0
    for k in range(len(sought)):
        code = _mixed(code, sought[k])
    code = _hash(code)
    place = code & len(table) - 1
    while table[place]:
        entry = table[place]
        if entry >> 32 == code:
            row, k = (entry & _LOW_HALF) - 1, 0
            while k < len(sought) and words[row, k] == sought[k]:
                k += 1
            if k == len(sought):
                return row, place, code
        place = place + 1 & len(table) - 1
    return -1, place, code


@inline
def link(table: Integers, place: int, code: int, row: int) -> None:
    """Enters a row in the table, where `find` has just failed to find its string."""
    table[place] = code << 32 | row + 1


@inner
def unlink(words: Integers, table: Integers, row: int) -> None:
    """Takes a row out of the table, and moves up the entries that it had displaced."""
    code, last = 0, len(table) - 1
    for k in range(words.shape[1]):
        code = _mixed(code, words[row, k])
    code = _hash(code)
    hole = code & last
    while table[hole] != code << 32 | row + 1:
        hole = hole + 1 & last
    place = hole + 1 & last
    while table[place]:
        entry = table[place]
        if place - (entry >> 32) & last >= place - hole & last:
            table[hole], hole = entry, place
        place = place + 1 & last
    table[hole] = 0


@inline
def rewrite(words: Integers, columns: Integers, row: int, k: int, word: int) -> None:
    """Sets word k of a row's string, and keeps the columns in step. A free row holds zeros."""
    changed = words[row, k] ^ word
    words[row, k] = word
    while changed:
        columns[np.uint64(64 * k + lowest_bit(changed)), np.uint64(row >> 6)] ^= 1 << (row & 63)
        changed &= changed - 1


@inner
def mark_anticommuting(columns: Integers, string: Integers, marks: Integers) -> tuple[int, int]:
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
        count += bit_count(marks[block])
    return count, read


@inner
def list_marked(marks: Integers, listed: Indices) -> None:
    """Lists the marked rows, in rising order."""
    count = 0
    for block in range(len(marks)):
        word = marks[block]
        while word:
            listed[count] = 64 * block + lowest_bit(word)
            word &= word - 1
            count += 1
