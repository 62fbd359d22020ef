"""An orthonormal basis of the closure of Pauli sums, in floating point."""

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.lie.adjoint import Adjoint
from qassay_engine.lie.budget import MEMORY_LIMIT_BYTES, OutOfMemoryError

# Dividing by a small remainder magnifies rounding, so large remainders are taken first.
_THRESHOLDS = (0.3, 0.1, 0.03, 1e-2, 1e-3, 1e-4, 1e-5)
_DOUBTFUL = 1e-7
_CLOSED = 1e-9
_ZERO = 1e-14
_BATCH = 64
_ENTRIES_PER_BATCH = 1 << 21


class OrthonormalClosure:
    """Builds the basis by Gram-Schmidt on commutators.

    Attributes:
        dimension: The number of elements so far.
        certain: How many of them came before the first remainder that may have been rounding.
    """

    def __init__(self, adjoint: Adjoint, limit: int) -> None:
        """Prepares a closure that stops once it has more than `limit` elements."""
        self.dimension = self.certain = 0
        self._in_doubt = False
        self._count = adjoint.generator_count
        self._adjoint = adjoint
        self._limit = limit
        self._rows = np.zeros((0, 0))

    @property
    def basis(self) -> Floats:
        """Orthonormal rows, with a column for each of the adjoint's strings."""
        self._reserve(self.dimension)
        return self._rows[: self.dimension]

    def run(self) -> bool:
        """Returns whether the basis closed, with every remainder clearly large or clearly zero.

        Raises:
            OutOfTimeError, OutOfMemoryError: It stopped early.
        """
        if self._absorb(self._adjoint.generator_values(), _THRESHOLDS[-1]).max() > _CLOSED:
            return False
        # For each element, the largest remainder of its commutators when last looked at.
        remainders = np.full(self.dimension, np.inf)
        while self.dimension <= self._limit and (largest := remainders.max()) > _CLOSED:
            if largest <= _THRESHOLDS[-1]:
                # Later elements may have accounted for these since.
                rows = np.flatnonzero(remainders > _CLOSED)
                return all(self._commute(r, np.inf)[0] <= _CLOSED for r in rows.reshape(-1, 1))
            threshold = next(t for t in _THRESHOLDS if t < largest)
            rows = np.flatnonzero(remainders > threshold)[: self._batch_size()]
            remainders[rows] = self._commute(rows, threshold)
            remainders = np.append(remainders, np.full(self.dimension - len(remainders), np.inf))
        return self.dimension <= self._limit

    def adjoint_matrices(self) -> Floats:
        """Returns m[generator, i, j]: the share of element j in [generator, element i] / 2i."""
        size, step = self.dimension, self._batch_size()
        if 8 * self._count * size**2 > MEMORY_LIMIT_BYTES:
            raise OutOfMemoryError
        matrices = np.empty((size, self._count, size))
        for start in range(0, size, step):
            self._adjoint.budget.check("Splitting the algebra into simple ideals")
            shares = self._commutators(self.basis[start : start + step]) @ self.basis.T
            matrices[start : start + step] = shares.reshape(-1, self._count, size)
        return np.ascontiguousarray(matrices.transpose(1, 0, 2))

    def _batch_size(self) -> int:
        return max(1, min(_BATCH, _ENTRIES_PER_BATCH // self._adjoint.size) // self._count)

    def _commute(self, rows: Integers, threshold: float) -> Floats:
        remainders = self._absorb(self._commutators(self.basis[rows]), threshold)
        return np.asarray(remainders.reshape(len(rows), self._count).max(axis=1))

    def _commutators(self, rows: Floats) -> Floats:
        """Returns a row for each given row and generator."""
        columns = np.flatnonzero(np.abs(rows).max(axis=0) > _ZERO)
        matrix = self._adjoint.values(columns)
        if 8 * len(rows) * matrix.shape[1] > MEMORY_LIMIT_BYTES:
            raise OutOfMemoryError
        product = (matrix.T @ rows[:, columns].T).reshape(-1, self._count, len(rows))
        return np.asarray(product.transpose(2, 1, 0).reshape(len(rows) * self._count, -1))

    def _absorb(self, candidates: Floats, threshold: float) -> Floats:
        """Adds the directions whose remainders pass the threshold, and returns what remains."""
        basis = self.basis
        candidates = candidates - (candidates @ basis.T) @ basis
        fresh: list[Floats] = []
        while True:
            self._adjoint.budget.check(f"Closing the algebra: {self.dimension} elements")
            norms = np.sqrt(np.einsum("ij,ij->i", candidates, candidates))
            if norms[best := norms.argmax()] <= threshold:
                break
            fresh.append(candidates[best] / norms[best])
            candidates -= np.outer(candidates @ fresh[-1], fresh[-1])
        if fresh:
            rows = np.array(fresh)
            rows -= (rows @ basis.T) @ basis
            rows = np.linalg.inv(np.linalg.cholesky(rows @ rows.T)) @ rows
            self._reserve(self.dimension + len(rows))
            self._rows[self.dimension : self.dimension + len(rows)] = rows
            self.dimension += len(rows)
        if not self._in_doubt:
            self.certain = self.dimension
            self._in_doubt = bool(((norms > _CLOSED) & (norms < _DOUBTFUL)).any())
        return np.asarray(norms)

    def _reserve(self, count: int) -> None:
        height, width = self._rows.shape
        if count > height or self._adjoint.size > width:
            height = height if count <= height else count + count // 4
            if 8 * height * self._adjoint.size > MEMORY_LIMIT_BYTES:
                raise OutOfMemoryError
            rows = np.zeros((height, self._adjoint.size))
            rows[: self.dimension, :width] = self._rows[: self.dimension]
            self._rows = rows
