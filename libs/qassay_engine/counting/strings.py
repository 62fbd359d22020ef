"""Counts the Pauli strings that an exact propagation of ⟨O⟩ holds at generic angles.

Where each rotation has its own parameter, every path through the rotations has its own product
of sines and cosines, so no two cancel. The count is then the same at almost every point, and
needs no coefficients. It is taken between layers of commuting rotations, so that it does not
depend on the order in which those are written, nor on how the Clifford gates are.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qassay_engine.arrays import Words
from qassay_engine.bit_matrix import BitMatrix
from qassay_engine.compiling import inline, kernel
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import Pauli
from qassay_engine.reduction import light_cone
from qassay_engine.spans import PauliTable, Span
from qassay_engine.statevector.vectors import parity

_Table = NDArray[np.int32]
_FIRST_CAPACITY = 1 << 12


class StringCount(NamedTuple):
    """The most strings held at once. If `censored`, a budget ran out and it is a lower bound."""

    peak: int
    censored: bool


def count_strings(
    lowered: LoweredCircuit, terms: Iterable[Pauli], *, max_rows: int, max_work: int
) -> StringCount:
    """Carries the terms back to the first layer, whose effect has a closed form.

    Args:
        lowered: A circuit in the Pauli class.
        terms: The observable's strings.
        max_rows: The most strings to hold.
        max_work: The most to spend. A layer costs its rotations times the strings that enter it.
    """
    strings = [lowered.clifford.pull_back(term)[1] for term in terms]
    layers = _layers([rotation.axis for rotation in light_cone(lowered, strings)[1]])
    # The state stays in the span of the bit flips so far, whose coordinates serve as the qubits.
    flips, basis, ranks = Span(), BitMatrix(), [0]
    for layer in layers:
        for axis in layer:
            if flips.add(axis.x):
                basis.append(axis.x)
        ranks.append(basis.size)
    half = basis.size // 64 + 1

    def pack(paulis: Iterable[Pauli]) -> Words:
        data = b"".join(
            (x | basis.times(pauli.z) << 64 * half).to_bytes(16 * half, "little")
            for pauli in paulis
            if (x := flips.coordinates(pauli.x)) is not None
        )
        return np.frombuffer(data, "<u8").reshape(-1, 2 * half)

    def mask(rank: int) -> Words:
        return np.frombuffer(((1 << rank) - 1).to_bytes(8 * half, "little") * 2, "<u8")

    rows, peak, work = pack(strings), 1, 0
    for depth in range(len(layers), 0, -1):
        kept = mask(ranks[depth])
        rows = rows[~(rows[:, :half] & ~kept[:half]).any(axis=1)] & kept
        rows = _propagate(rows, rows[:0], max_rows)
        peak = max(peak, len(rows))
        if depth == 1 or peak > max_rows:
            break
        work += len(rows) * len(layers[depth - 1])
        if work > max_work:
            return StringCount(peak, True)
        rows = _propagate(rows, pack(layers[depth - 1]) & kept, max_rows)
        peak = max(peak, len(rows))
    return StringCount(min(peak, max_rows), peak > max_rows)


def _layers(axes: Sequence[Pauli]) -> list[list[Pauli]]:
    """Puts each axis just after the last layer that it anticommutes with.

    A diagonal axis that would be in the first layer only gives |0…0⟩ a phase, and is left out.
    """
    layers: list[dict[Pauli, None]] = []
    members: list[int] = []
    placed = PauliTable()
    for axis in axes:
        clashes, depth = placed.anticommuting(axis), len(layers)
        while depth and not clashes & members[depth - 1]:
            depth -= 1
        if not depth and not axis.x:
            continue
        if depth == len(layers):
            layers.append({})
            members.append(0)
        layers[depth][axis] = None
        members[depth] |= 1 << placed.size
        placed.append(axis)
    return [list(layer) for layer in layers]


def _propagate(strings: Words, axes: Words, max_rows: int) -> Words:
    """Returns the distinct strings and all that the rotations make of them, up to max_rows + 1."""
    rows, table, count = _indexed(strings, max(_FIRST_CAPACITY, 2 * len(strings)))
    for axis, swapped in zip(axes, np.roll(axes, axes.shape[1] // 2, axis=1), strict=True):
        if count > max_rows:
            break
        if len(rows) < min(2 * count, max_rows + 1):
            rows, table, count = _indexed(rows[:count], min(2 * len(rows), max_rows + 1))
        count = _branch(rows, count, table, axis.copy(), swapped, max_rows)
    return rows[:count]


def _indexed(strings: Words, capacity: int) -> tuple[Words, _Table, int]:
    """Returns rows that start with the distinct strings, their hash table, and their number."""
    rows = np.empty((capacity, strings.shape[1]), np.uint64)
    rows[: len(strings)] = strings
    table = np.full(2 << (capacity - 1).bit_length(), -1, np.int32)
    return rows, table, _deduplicate(rows, len(strings), table)


@kernel
def _deduplicate(rows: Words, length: int, table: _Table) -> int:
    """Moves the distinct rows among the first `length` to the front, and returns their number."""
    count: Any = np.int64(0)  # A literal would compile `_is_new` a second time.
    for source in range(length):
        for word in range(rows.shape[1]):
            rows[count, word] = rows[source, word]
        count += _is_new(rows, count, table)
    return int(count)


@kernel
def _branch(
    rows: Words, count: int, table: _Table, axis: Words, swapped: Words, max_rows: int
) -> int:
    """Adds the axis's product with each row that anticommutes with it. Returns the new count."""
    for source in range(count):
        overlap = np.uint64(0)
        for word in range(len(axis)):
            overlap ^= rows[source, word] & swapped[word]
        if parity(overlap):
            for word in range(len(axis)):
                rows[count, word] = rows[source, word] ^ axis[word]
            count += _is_new(rows, count, table)
            if count > max_rows:
                break
    return count


@inline
def _is_new(rows: Words, row: int, table: _Table) -> int:
    """Enters a row in the table and returns 1, unless an equal one is there."""
    width = rows.shape[1]
    mixed = np.uint64(0)
    for word in range(width):
        mixed = (mixed ^ rows[row, word]) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    position = np.int64(mixed >> np.uint64(32)) & len(table) - 1
    while table[position] >= 0:
        word = 0
        while word < width and rows[table[position], word] == rows[row, word]:
            word += 1
        if word == width:
            return 0
        position = position + 1 & len(table) - 1
    table[position] = row
    return 1
