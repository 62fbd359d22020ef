"""Commutators of Pauli sums with a Lie algebra's generators, as sparse matrices."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from qassay_engine.arrays import Floats, Integers, Words
from qassay_engine.lie.binary import as_bytes
from qassay_engine.lie.budget import MEMORY_LIMIT_BYTES, OutOfMemoryError, TimeBudget
from qassay_engine.lie.coefficients import PRIME, Generator
from qassay_engine.pauli import Pauli, support_of

_WORDS_PER_CHUNK = 1 << 18


class Adjoint:
    """Numbers strings as they are met, and maps each sum A to [G, A] / 2i for each generator G.

    A sum is a row with a column for each string. Strings are told apart by a random linear 64-bit
    key, so a product's key is found without the product, and every lookup is checked.

    Attributes:
        size: The number of strings so far.
    """

    def __init__(self, generators: Sequence[Generator], budget: TimeBudget) -> None:
        self.budget = budget
        self.generator_count = len(generators)
        terms = [pauli for generator in generators for pauli in generator]
        coefficients = [c for generator in generators for c in generator.values()]
        self._values = np.array([c.value for c in coefficients])
        residues = np.array([c.residue for c in coefficients])
        self._residues = np.where(residues > PRIME // 2, residues - PRIME, residues)
        self._owner = np.repeat(np.arange(self.generator_count), [len(g) for g in generators])
        self._words = -(-support_of(terms).bit_length() // 64)
        masks = [x | z << 64 * self._words for x, z in terms]
        self._terms = as_bytes(masks, 16 * self._words).view(np.uint64)
        by_byte = _key_table(16 * self._words)
        picked = by_byte[np.arange(16 * self._words), self._terms.view(np.uint8)]
        self._term_keys = np.bitwise_xor.reduce(picked, axis=1)

        self.size = 0
        self._strings = np.zeros((0, 2 * self._words), np.uint64)
        self._keys = self._sorted_keys = np.zeros(0, np.uint64)
        self._sorted_columns = np.zeros(0, np.int64)
        self._expanded = np.zeros(0, bool)
        # Row `string` of this has ±(term + 1) in column `product * generators + generator`.
        self._products = csr_array((0, 0), dtype=np.int32)
        self._term_columns = self._columns_of(self._terms, self._term_keys)

    def generator_values(self) -> Floats:
        """Returns the generators as rows."""
        return np.asarray(self._generator_rows(self._values).toarray())

    def generator_residues(self) -> csr_array:
        """Returns the generators as rows, modulo the prime."""
        return self._generator_rows(self._residues % PRIME)

    def _generator_rows(self, data: Floats | Integers) -> csr_array:
        shape = self.generator_count, self.size
        return csr_array((data, (self._owner, self._term_columns)), shape)

    def values(self, columns: Integers) -> csr_array:
        """Returns the commutators of some strings with every generator.

        Row r, column `string * generators + generator`, is that string's coefficient in the
        commutator of that generator with string `columns[r]`.
        """
        return self._commutators(columns, self._values)

    def residues(self, columns: Integers) -> csr_array:
        """Returns `values` modulo the prime, with each entry below half of it in size."""
        return self._commutators(columns, self._residues)

    def _commutators(self, columns: Integers, coefficients: Floats | Integers) -> csr_array:
        self._expand(columns[~self._expanded[columns]])
        rows = self._products[columns]
        signed = np.concatenate([[0], coefficients, -coefficients[::-1]])
        return csr_array((signed[rows.data], rows.indices, rows.indptr), rows.shape)

    def paulis(self) -> list[Pauli]:
        """Returns the string of each column."""
        halves = self._strings.reshape(-1, self._words)
        masks = [int.from_bytes(half.tobytes(), "little") for half in halves]
        return list(map(Pauli, masks[::2], masks[1::2]))

    def _expand(self, columns: Integers) -> None:
        """Multiplies strings by each term that anticommutes with them."""
        if not len(columns):
            return
        words, terms = self._words, self._terms
        swapped = np.roll(terms, words, axis=1)
        step = max(1, _WORDS_PER_CHUNK // terms.size)
        entries = self._products.nnz
        sources, targets, labels = [], [], []
        for start in range(0, len(columns), step):
            self.budget.check("Closing the algebra")
            chunk = columns[start : start + step]
            overlap = np.zeros((len(chunk), len(terms)), np.uint64)
            for own, other in zip(self._strings[chunk].T, swapped.T, strict=True):
                overlap ^= own[:, None] & other
            row, term = np.nonzero(np.bitwise_count(overlap) & 1)
            source = chunk[row]
            left, right = terms[term], self._strings[source]
            products = left ^ right
            # As in `Pauli.times`: term · string is i^power times the product.
            power = _y_count(left) + _y_count(right) - _y_count(products)
            power += 2 * _popcount(left[:, words:] & right[:, :words])
            numbers = self._columns_of(products, self._term_keys[term] ^ self._keys[source])
            sources.append(source)
            targets.append(numbers * self.generator_count + self._owner[term])
            labels.append(((term + 1) * (2 - power % 4)).astype(np.int32))
            entries += len(term)
            if 32 * entries + self._strings.nbytes > MEMORY_LIMIT_BYTES:
                raise OutOfMemoryError
        shape = self.size, self.size * self.generator_count
        places = np.concatenate(sources), np.concatenate(targets)
        self._products.resize(shape)
        self._products = self._products + csr_array((np.concatenate(labels), places), shape)
        self._expanded[columns] = True

    def _columns_of(self, strings: Words, keys: Words) -> Integers:
        """Returns the column of each string, and adds those that are new."""
        distinct, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        places = np.searchsorted(self._sorted_keys, distinct)
        known = places < self.size
        known[known] = self._sorted_keys[places[known]] == distinct[known]
        columns = np.empty(len(distinct), np.int64)
        columns[known] = self._sorted_columns[places[known]]
        if count := int(np.count_nonzero(new := ~known)):
            columns[new] = np.arange(self.size, self.size + count)
            self.size += count
            self._sorted_keys = np.insert(self._sorted_keys, places[new], distinct[new])
            self._sorted_columns = np.insert(self._sorted_columns, places[new], columns[new])
            self._keys = np.concatenate([self._keys, distinct[new]])
            self._strings = np.concatenate([self._strings, strings[first[new]]])
            self._expanded = np.concatenate([self._expanded, np.zeros(count, bool)])
        numbers: Integers = columns[inverse]
        if not np.array_equal(self._strings[numbers], strings):
            raise AssertionError("Two Pauli strings have the same 64-bit key.")
        return numbers


def _key_table(size: int) -> Words:
    """Returns table[place, byte]: the share of a string's key that one of its bytes gives."""
    by_bit = np.random.default_rng(0).integers(0, 2**64, (8, size, 1), np.uint64)
    table = np.zeros((size, 1), np.uint64)
    for keys in by_bit:
        table = np.hstack([table, table ^ keys])
    return table


def _popcount(words: Words) -> Integers:
    return np.asarray(np.bitwise_count(words).sum(axis=1, dtype=np.int64))


def _y_count(strings: Words) -> Integers:
    words = strings.shape[1] // 2
    return _popcount(strings[:, :words] & strings[:, words:])
