"""A set of weighted Pauli strings, and the steps of their Markov chain.

Each step returns a record from which values on the new rows can be carried to the old ones.
A string is a column of words, in which slot s has its X bit at 2s and its Z bit at 2s + 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qassay_engine.arrays import Flags, Floats, Words
from qassay_engine.compiling import kernel

_Labels = NDArray[np.int32]
_X_BITS = np.uint64(0x5555555555555555)


class RotationRecord(NamedTuple):
    """The rows that anticommuted were paired up, and each pair's weight shared evenly.

    The new rows are the commuting ones, then one of each pair, then the other of each.
    """

    anticommuting: Flags
    pairs: _Labels
    shared_weights: Floats


class MergeRecord(NamedTuple):
    """Old row i became row `targets[i]`, or went if that is -1.

    A row that went is either one that can never end diagonal, or was `discarded` unexamined.
    """

    targets: _Labels
    discarded: bool = False


class DampingRecord(NamedTuple):
    """The weight of row i was multiplied by `factors[indices[i]]`."""

    indices: NDArray[np.unsignedinteger]
    factors: Floats


class Frontier:
    """Distinct strings, rows[word, row], with nonnegative weights."""

    def __init__(self, word_count: int) -> None:
        self.rows: Words = np.zeros((word_count, 0), np.uint64)
        self.weights: Floats = np.zeros(0)

    def __len__(self) -> int:
        return len(self.weights)

    def add(self, strings: Words, weights: Floats) -> MergeRecord:
        """Adds strings. The record covers the old rows, then the added ones."""
        self.rows = np.hstack([self.rows, strings])
        self.weights = np.concatenate([self.weights, weights])
        return self._merge(np.ones(len(self), bool), self.rows)

    def rotate(self, axis: Words) -> RotationRecord:
        """Averages over a uniformly random rotation about `axis`."""
        anticommuting = self._anticommuting(axis).view(bool)
        moving, staying = np.flatnonzero(anticommuting), np.flatnonzero(~anticommuting)
        keys = self.rows.take(moving, axis=1)
        word = np.flatnonzero(axis)[0]
        pivot = axis[word] & ~(axis[word] - np.uint64(1))
        keys ^= axis[:, None] * (keys[word] & pivot != 0)
        pairs, keys = _group(keys)
        shared = np.bincount(pairs, self.weights[moving], keys.shape[1]) / 2
        self.rows = np.hstack([self.rows.take(staying, axis=1), keys, keys ^ axis[:, None]])
        self.weights = np.concatenate([self.weights[staying], shared, shared])
        return RotationRecord(anticommuting, pairs, shared)

    def damp(self, probes: list[Words], factors: Floats) -> DampingRecord:
        """Multiplies each weight by `factors[k]`, where bit j of k is set by probes[j].

        A probe sets its bit if it anticommutes with the string.
        """
        indices = np.zeros(len(self), np.min_scalar_type(len(factors) - 1))
        for bit, probe in enumerate(probes):
            indices |= self._anticommuting(probe).astype(indices.dtype, copy=False) << bit
        self.weights = self.weights * factors.take(indices)
        return DampingRecord(indices, factors)

    def keep(self, kept: Flags) -> MergeRecord:
        """Removes the other rows, which are known to add nothing."""
        return self._merge(kept, self.rows.compress(kept, axis=1))

    def retire(self, slot: int) -> MergeRecord:
        """Frees the slot of a qubit that no earlier rotation flips, so that it reads 0."""
        word, bit = divmod(2 * slot, 64)
        kept = self.rows[word] & np.uint64(1 << bit) == 0
        keys = self.rows.compress(kept, axis=1)
        keys[word] &= ~np.uint64(2 << bit)
        return self._merge(kept, keys)

    def keep_heaviest(self, count: int) -> MergeRecord:
        kept = np.zeros(len(self), bool)
        kept[np.argsort(-self.weights, kind="stable")[:count]] = True
        return self.keep(kept)._replace(discarded=True)

    def _anticommuting(self, string: Words) -> NDArray[np.uint8]:
        swapped = ((string & _X_BITS) << 1 | (string >> 1) & _X_BITS).view(np.uint64)
        overlap = np.zeros(len(self), np.uint64)
        _add_overlaps(np.ascontiguousarray(self.rows), swapped, overlap)
        return np.bitwise_count(overlap) & np.uint8(1)

    def _merge(self, kept: Flags, keys: Words) -> MergeRecord:
        targets = np.full(len(self), -1, np.int32)
        labels, self.rows = _group(keys)
        targets[kept] = labels
        self.weights = np.bincount(labels, self.weights[kept], self.rows.shape[1]).astype(float)
        return MergeRecord(targets)


def _group(keys: Words) -> tuple[_Labels, Words]:
    """Returns each column's label, and the distinct columns in order of first appearance."""
    count = keys.shape[1]
    table = np.full(2 << count.bit_length(), -1, np.int32)
    labels, firsts = np.empty(count, np.int32), np.empty(count, np.int32)
    distinct = _label_columns(np.ascontiguousarray(keys), table, labels, firsts)
    return labels, keys.take(firsts[:distinct], axis=1)


@kernel
def _add_overlaps(rows: Words, string: Words, overlap: Words) -> None:
    for word in range(len(string)):
        mask = string[word]
        if mask != 0:
            for row in range(len(overlap)):
                overlap[row] ^= rows[word, row] & mask


@kernel
def _label_columns(keys: Words, table: _Labels, labels: _Labels, firsts: _Labels) -> int:
    distinct = 0
    for column in range(keys.shape[1]):
        mixed = np.uint64(0)
        for word in range(keys.shape[0]):
            mixed = (mixed ^ keys[word, column]) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
        position = np.int64(mixed >> np.uint64(32))
        while True:
            position &= len(table) - 1
            other = table[position]
            if other < 0:
                table[position], labels[column], firsts[distinct] = column, distinct, column
                distinct += 1
                break
            word = 0
            while word < keys.shape[0] and keys[word, other] == keys[word, column]:
                word += 1
            if word == keys.shape[0]:
                labels[column] = labels[other]
                break
            position += 1
    return distinct
