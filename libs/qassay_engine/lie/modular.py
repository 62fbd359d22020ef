"""The dimension of the closure of Pauli sums, by exact arithmetic modulo a prime.

Elements that are independent modulo the prime are independent over the reals, so every count is a
rigorous lower bound. A finished closure is too small only if the prime divides a determinant that
is not zero, which for each element has a chance of about one in two billion.
"""

from collections import deque

import numpy as np
from scipy.sparse import csr_array, vstack

from qassay_engine.arrays import Floats, Integers
from qassay_engine.lie.adjoint import Adjoint
from qassay_engine.lie.budget import MEMORY_LIMIT_BYTES, OutOfMemoryError
from qassay_engine.lie.coefficients import PRIME

_BATCH = 32
_BLOCK = 256
_ENTRIES_PER_BATCH = 1 << 19
_BUCKETS_PER_STRING = 3


class ModularClosure:
    """Commutes each new element with every generator until nothing new appears.

    Attributes:
        dimension: The number of independent elements so far.
        abelian: Whether every commutator so far was zero.
    """

    def __init__(self, adjoint: Adjoint, limit: int) -> None:
        """Prepares a closure that stops once it has `limit` elements."""
        self.dimension = 0
        self.abelian = True
        self._count = adjoint.generator_count
        self._adjoint = adjoint
        self._limit = limit
        self._sketch = _Sketch(limit + limit // 4 + 4 * _BATCH)
        self._echelon = _Echelon()
        self._pending: deque[csr_array] = deque()
        self._pending_bytes = 0

    def run(self) -> None:
        """Goes on until the algebra is closed or has `limit` elements.

        Raises:
            OutOfTimeError, OutOfMemoryError: It stopped early; `dimension` is a lower bound.
        """
        self._keep_new(self._adjoint.generator_residues())
        while self._pending and (self.dimension < self._limit or self.abelian):
            self._keep_new(self._commute(self._next_batch()))

    def _next_batch(self) -> csr_array:
        rows: list[csr_array] = []
        entries = 0
        while self._pending and entries < _ENTRIES_PER_BATCH and len(rows) * self._count < _BLOCK:
            rows.append(self._pending.popleft())
            rows[-1].resize((1, self._adjoint.size))
            entries += rows[-1].nnz
        self._pending_bytes -= 12 * entries
        return vstack(rows, format="csr")

    def _commute(self, batch: csr_array) -> csr_array:
        """Returns the commutators that are not zero, one to a row."""
        used = np.zeros(batch.shape[1], bool)
        used[batch.indices] = True
        columns = np.flatnonzero(used)
        compact = (np.cumsum(used) - 1)[batch.indices]
        left = csr_array((batch.data, compact, batch.indptr), (batch.shape[0], len(columns)))
        right = self._adjoint.residues(columns)
        # A sparse product takes memory for every column, so with many generators drop the empty.
        targets = None
        if right.shape[1] > 4 * right.nnz:
            targets, compact = np.unique(right.indices, return_inverse=True)
            right = csr_array((right.data, compact, right.indptr), (len(columns), len(targets)))
        product = _sparse_product(left, right).tocoo()
        found = product.col if targets is None else targets[product.col]
        string, generator = np.divmod(found, self._count)
        places = product.row * self._count + generator, string
        rows = csr_array((product.data, places), (batch.shape[0] * self._count, self._adjoint.size))
        self.abelian &= not rows.nnz
        return rows[np.flatnonzero(np.diff(rows.indptr))]

    def _keep_new(self, candidates: csr_array) -> None:
        for start in range(0, candidates.shape[0], _BATCH):
            self._adjoint.budget.check(f"Closing the algebra: {self.dimension} elements")
            if self.dimension >= self._limit:
                return
            rows = candidates[start : start + _BATCH]
            for index in self._echelon.add(self._sketch.apply(rows)):
                first, last = rows.indptr[index : index + 2]
                data, indices = rows.data[first:last].copy(), rows.indices[first:last]
                parts = data, indices.astype(np.int32), np.array([0, len(data)], np.int32)
                self._pending.append(csr_array(parts, (1, rows.shape[1])))
                self._pending_bytes += 12 * len(data)
                self.dimension += 1
            if max(self._pending_bytes, self._echelon.nbytes) > MEMORY_LIMIT_BYTES:
                raise OutOfMemoryError


class _Sketch:
    """A linear map to at most `width` columns: the first strings stay, and the rest are hashed.

    It never makes dependent rows independent. With the width a quarter more than the rank, it makes
    independent ones dependent about as rarely as the prime does.
    """

    def __init__(self, width: int) -> None:
        self._width = width
        self._rng = np.random.default_rng(0)
        self._buckets = np.repeat(np.arange(width)[None], _BUCKETS_PER_STRING, axis=0)
        self._weights = np.ones_like(self._buckets)

    def apply(self, rows: csr_array) -> Integers:
        if rows.shape[1] <= self._width:
            return np.asarray(rows.toarray() * _BUCKETS_PER_STRING % PRIME)
        if (missing := rows.shape[1] - self._buckets.shape[1]) > 0:
            shape = _BUCKETS_PER_STRING, missing
            self._buckets = np.hstack([self._buckets, self._rng.integers(0, self._width, shape)])
            self._weights = np.hstack([self._weights, self._rng.integers(1, PRIME, shape)])
        size = rows.shape[0] * self._width
        starts = np.repeat(np.arange(0, size, self._width), np.diff(rows.indptr))
        total = np.zeros(size, np.int64)
        for buckets, weights in zip(self._buckets, self._weights, strict=True):
            shares = _residue(rows.data * weights[rows.indices])
            np.add.at(total, starts + buckets[rows.indices], shares)
        return _residue(total).reshape(-1, self._width)


class _Echelon:
    """Independent rows, held in blocks.

    A row is 1 at its pivot, and 0 at the other pivots of its own and earlier blocks.
    """

    def __init__(self) -> None:
        self._blocks: list[tuple[list[int], Floats]] = []

    @property
    def nbytes(self) -> int:
        return sum(block.nbytes for _, block in self._blocks)

    def add(self, rows: Integers) -> list[int]:
        """Adds rows, which it overwrites, and returns the positions of those that were new."""
        for columns, block in self._blocks:
            _subtract_product(rows, rows[:, columns], block)
        kept, pivots = [], []
        live = np.flatnonzero(rows.any(axis=0))
        compact = rows[:, live]
        for index in np.flatnonzero(compact.any(axis=1)):
            row = compact[index]
            if not row[pivot := int(row.argmax())]:
                continue
            row = _residue(row * pow(int(row[pivot]), -1, PRIME))
            others = np.flatnonzero(compact[:, pivot])
            compact[others] = _residue(compact[others] - compact[others, pivot, None] * row)
            compact[index] = row
            kept.append(int(index))
            pivots.append(int(live[pivot]))
        if kept:
            rows[:, live] = compact
            fresh = rows[kept].astype(np.float64)
            if self._blocks and len(self._blocks[-1][0]) < _BLOCK:
                columns, block = self._blocks.pop()
                old = np.zeros((len(block), rows.shape[1]), np.int64)
                old[:, : block.shape[1]] = block
                _subtract_product(old, old[:, pivots], fresh)
                pivots, fresh = columns + pivots, np.vstack([old, fresh])
            self._blocks.append((pivots, fresh))
        return kept


def _residue(numbers: Integers) -> Integers:
    # NumPy divides by a constant several times faster than it takes a remainder.
    return numbers - numbers // PRIME * PRIME


def _subtract_product(target: Integers, left: Integers, right: Floats) -> None:
    """Subtracts left @ right. Sums of 2^11 products of 11 by 31 bits are exact as floats."""
    rows = np.flatnonzero(left.any(axis=1))
    left = left[rows]
    limbs = np.concatenate([left >> 22, left >> 11 & 2047, left & 2047]).astype(np.float64)
    high, middle, low = (limbs @ right).astype(np.int64).reshape(3, len(rows), right.shape[1])
    product = (_residue(high) << 22) + (middle << 11) + low
    target[rows, : right.shape[1]] = _residue(target[rows, : right.shape[1]] - product)


def _sparse_product(left: csr_array, right: csr_array) -> csr_array:
    """Returns left @ right. Sums of 2^18 products of 31 by 14 bits do not overflow."""
    if not right.nnz or np.abs(right.data).max() < 1 << 14:
        product = left @ right
    else:
        product = csr_array((left.shape[0], right.shape[1]), dtype=np.int64)
        for limb in right.data >> 22, right.data >> 11 & 2047, right.data & 2047:
            product.data = _residue(product.data) << 11
            product += left @ csr_array((limb, right.indices, right.indptr), right.shape)
    product.data = _residue(product.data)
    product.eliminate_zeros()
    return product
