"""Products of a matrix and a vector over GF(2), at a cost that does not grow with their weights.

A ladder of CX gates turns a local Pauli string into one that covers half the circuit's width, so
visiting each string's bits would take time quadratic in the width. But such a string differs from
its neighbour in only a few bits, and a linear map needs to be applied only to that difference.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from qassay_engine.pauli import bits

HEAVY_WEIGHT = 32
"""Vectors with more set bits than this are not taken bit by bit."""

_RECENT_COUNT = 16


class RecentImages:
    """The latest heavy vectors that a linear map was applied to, each with its image."""

    def __init__(self) -> None:
        self.pairs: deque[list[int]] = deque(maxlen=_RECENT_COUNT)

    def nearest(self, vector: int) -> list[int]:
        """Returns the vector that differs least from this one, which may be 0, and its image."""
        return min([[0, 0], *self.pairs], key=lambda pair: (pair[0] ^ vector).bit_count())

    def remember(self, vector: int, image: int) -> None:
        if all(vector != known for known, _ in self.pairs):
            self.pairs.append([vector, image])


def nearest_earlier(vectors: Iterable[int]) -> Iterator[list[int]]:
    """Yields for each heavy vector a recent one like it, with its index, and for the others 0."""
    recent = RecentImages()
    for index, vector in enumerate(vectors):
        if vector.bit_count() <= HEAVY_WEIGHT:
            yield [0, 0]
        else:
            yield recent.nearest(vector)
            recent.remember(vector, index)


class BitMatrix:
    """A growing list of rows, each an integer.

    Examples:
        >>> matrix = BitMatrix()
        >>> for row in (0b011, 0b110, 0b100):
        ...     matrix.append(row)
        >>> bin(matrix.times(0b110))
        '0b101'
    """

    def __init__(self) -> None:
        self.size = 0
        self._light_columns: defaultdict[int, int] = defaultdict(int)
        self._heavy_rows: _HeavyRows | None = None
        self._recent: RecentImages | None = None

    def append(self, row: int) -> None:
        flag = 1 << self.size
        if row.bit_count() > HEAVY_WEIGHT:
            self._heavy_rows = self._heavy_rows or _HeavyRows(self.size)
            self._heavy_rows.put(self.size, row)
        else:
            for column in bits(row):
                self._light_columns[column] |= flag
        self.size += 1
        if self._recent and row:
            for pair in self._recent.pairs:
                if (pair[0] & row).bit_count() & 1:
                    pair[1] |= flag

    def times(self, vector: int) -> int:
        """Returns the mask of the rows that share an odd number of bits with `vector`."""
        if vector.bit_count() <= HEAVY_WEIGHT:
            return self._multiply(vector)
        self._recent = self._recent or RecentImages()
        known, image = self._recent.nearest(vector)
        image ^= self._multiply(vector ^ known)
        self._recent.remember(vector, image)
        return image

    def _multiply(self, vector: int) -> int:
        rows = self._heavy_rows.times(vector) if self._heavy_rows and vector else 0
        for column in bits(vector):
            rows ^= self._light_columns[column]
        return rows


class _HeavyRows:
    """Rows from number `first` on, as array[byte, row], so that NumPy visits their bits."""

    def __init__(self, first: int) -> None:
        self._first, self._count = first, 0
        self._array = np.zeros((0, 0), np.uint8)

    def put(self, number: int, row: int) -> None:
        content = _as_bytes(row)
        self._count = number - self._first + 1
        sizes = list(zip((len(content), self._count), self._array.shape, strict=True))
        if any(needed > held for needed, held in sizes):
            padding = [(0, 2 * needed - held if needed > held else 0) for needed, held in sizes]
            self._array = np.pad(self._array, padding)
        self._array[: len(content), self._count - 1] = content

    def times(self, vector: int) -> int:
        content = _as_bytes(vector)[: len(self._array)]
        used = content.nonzero()[0]
        shared = np.bitwise_xor.reduce(self._array[used, : self._count] & content[used, None])
        return mask_of(np.bitwise_count(shared) & 1) << self._first


def bit_positions(mask: int) -> NDArray[np.intp]:
    """Returns what `bits` yields, as an array."""
    return np.unpackbits(_as_bytes(mask), bitorder="little").view(bool).nonzero()[0]


def mask_of(flags: NDArray[np.bool_ | np.uint8]) -> int:
    """Returns the integer whose bit k is entry k of the flattened array."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _as_bytes(vector: int) -> NDArray[np.uint8]:
    return np.frombuffer(vector.to_bytes(-(-vector.bit_length() // 8), "little"), np.uint8)
