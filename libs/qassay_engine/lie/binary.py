"""Linear algebra over GF(2) on Pauli strings, up to sign.

A string on `width` qubits is the *vector* `x << width | z`. So a product is an exclusive or, and
the diagonal strings are the vectors below `1 << width`.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from qassay_engine.bit_matrix import nearest_earlier
from qassay_engine.lie.budget import TimeBudget
from qassay_engine.pauli import Pauli

# Past this many letters in all, array operations beat a Python step for each letter.
_MOST_LETTERS_BY_HAND = 100_000


def to_vector(pauli: Pauli, width: int) -> int:
    return pauli.x << width | pauli.z


def to_pauli(vector: int, width: int) -> Pauli:
    return Pauli(vector >> width, vector & (1 << width) - 1)


class Subspace:
    """A subspace, held as a basis whose leading bits differ.

    Attributes:
        basis: Each basis vector, by its bit length.
    """

    def __init__(self, vectors: Iterable[int] = ()) -> None:
        self.basis: dict[int, int] = {}
        self._leading = 0
        for vector in vectors:
            self.add(vector)

    def __len__(self) -> int:
        return len(self.basis)

    def add(self, vector: int) -> int:
        """Adds a vector and returns the new basis vector, or 0 if the span did not grow."""
        basis = self.basis
        while (length := vector.bit_length()) in basis:
            vector ^= basis[length]
        if vector:
            basis[length] = vector
            self._leading |= 1 << length - 1
        return vector

    def reduce(self, vector: int) -> int:
        """Returns the least vector of a coset. The map is linear, and its kernel is the span."""
        basis, leading = self.basis, self._leading
        while shared := vector & leading:
            vector ^= basis[shared.bit_length()]
        return vector

    def below(self, bit: int) -> list[int]:
        """Returns a basis of the vectors that are less than `1 << bit`."""
        return [vector for length, vector in self.basis.items() if length <= bit]


def all_sums(basis: Iterable[int]) -> list[int]:
    """Returns every sum of these vectors, starting with the empty one."""
    sums = [0]
    for vector in basis:
        sums += [vector ^ other for other in sums]
    return sums


def anticommutation_rows(paulis: Sequence[Pauli], width: int, budget: TimeBudget) -> list[int]:
    """Returns masks: bit j of row i is set if strings i and j anticommute."""
    vectors = [x << width | z for x, z in paulis]
    if sum(map(int.bit_count, vectors)) > _MOST_LETTERS_BY_HAND:
        return _rows_by_tables(vectors, width, budget)
    columns = [0] * (2 * width)
    positions = []
    for index, vector in enumerate(vectors):
        own, flag = [], 1 << index
        while vector:
            position = vector.bit_length() - 1
            vector ^= 1 << position
            columns[position] |= flag
            own.append(position)
        positions.append(own)
    partners = columns[width:] + columns[:width]
    rows = []
    for own in positions:
        row = 0
        for position in own:
            row ^= partners[position]
        rows.append(row)
    return rows


def _rows_by_tables(vectors: Sequence[int], width: int, budget: TimeBudget) -> list[int]:
    """Computes `anticommutation_rows` by the method of four Russians, eight columns at a time."""
    size = (2 * width + 7) // 8
    packed = as_bytes(vectors, size)
    # Transposing whole bytes first lets each column be packed from neighbouring entries.
    by_byte = np.ascontiguousarray(packed.T)
    columns = [np.packbits(by_byte & 1 << bit, axis=1, bitorder="little") for bit in range(8)]
    partners = np.roll(np.stack(columns, axis=1).reshape(8 * size, -1)[: 2 * width], width, axis=0)
    # The product is linear, and the differences between a ladder's long strings are mostly zeros.
    nearest = list(nearest_earlier(vectors))
    differences = as_bytes(
        [v ^ known for v, (known, _) in zip(vectors, nearest, strict=True)], size
    )
    rows = np.zeros((len(vectors), partners.shape[1]), np.uint8)
    table = np.zeros((256, partners.shape[1]), np.uint8)
    for byte in range(size):
        budget.check("Comparing the generators")
        for bit, column in enumerate(partners[8 * byte : 8 * byte + 8]):
            table[1 << bit : 2 << bit] = table[: 1 << bit] ^ column
        keys = differences[:, byte]
        for start in range(0, len(keys), 256):
            if (chunk := keys[start : start + 256]).any():
                rows[start : start + 256] ^= table[chunk]
    masks: list[int] = []
    for row, (known, index) in zip(rows, nearest, strict=True):
        masks.append(int.from_bytes(row.tobytes(), "little") ^ (masks[index] if known else 0))
    return masks


def as_bytes(masks: Sequence[int], size: int) -> NDArray[np.uint8]:
    """Returns an array of shape (masks, size), least significant byte first."""
    data = b"".join(mask.to_bytes(size, "little") for mask in masks)
    return np.frombuffer(data, np.uint8).reshape(len(masks), size)
