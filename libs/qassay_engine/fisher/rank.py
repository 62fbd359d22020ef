"""Finds a Fisher matrix's rank, and which weights add nothing to it, from a square root of it."""

from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats, Integers

LEAST_SINGULAR_VALUE = 1e-7
"""A direction counts if the state moves this fast along it, with each weight at unit speed.

That is an eigenvalue of 1e-14. It is far above a root's rounding, and above what an angle such as
1.57079633 leaves of an exact symmetry.
"""

_DOUBTFUL = 1e-11, 1e-6
_LEAST_PARTNER_SHARE = 1e-5


class Dependence(NamedTuple):
    """Which weights span the directions, taken in a given order.

    Attributes:
        independent: Those that each add a direction to all before them.
        partners: For each other weight, the independent ones that it is a combination of.
    """

    independent: list[int]
    partners: dict[int, list[int]]


class ScaledRoot:
    """A square root of the matrix, with each weight at unit speed so that its units do not count.

    Args:
        root: R[any, weight], with F = Rᵀ R.
        speeds: As `FisherPlan.speeds` gives them.
    """

    def __init__(self, root: Floats, speeds: Floats) -> None:
        self.root = root
        self._scaled = root / np.where(speeds > 0, speeds, 1)
        self._values = np.linalg.svd(self._scaled, compute_uv=False)
        self.rank = int((self._values > LEAST_SINGULAR_VALUE).sum())

    @property
    def doubtful_count(self) -> int:
        """The directions that are so near the threshold that another choice might move them."""
        low, high = _DOUBTFUL
        return int(((low < self._values) & (self._values < high)).sum())

    def spectrum(self) -> Floats:
        """Returns an eigenvalue for each weight, from the largest."""
        eigenvalues = np.zeros(self.root.shape[1])
        eigenvalues[: self.rank] = np.linalg.svd(self.root, compute_uv=False)[: self.rank] ** 2
        return eigenvalues

    def dependence(self, order: Integers) -> Dependence:
        """Goes through the weights in order, and finds exactly `rank` independent ones."""
        rank, weight_count = self.rank, len(order)
        if rank in (0, weight_count):
            return Dependence(order[:rank].tolist(), {k: [] for k in order[rank:].tolist()})
        # The singular vectors have the same dependences as the weights, and no small directions.
        columns = np.linalg.svd(self._scaled, full_matrices=False)[2][:rank].T.copy()
        dropped = max(self._values[rank:].max(initial=0), 1e-15 * self._values[0])
        least = min(np.sqrt(dropped / self._values[rank - 1]), 0.5 / np.sqrt(weight_count))
        basis = np.zeros((rank, rank))
        independent: list[int] = []
        redundant: list[int] = []
        for weight in order.tolist():
            rest, known = columns[weight], basis[: len(independent)]
            for _ in range(2):  # The second pass removes the rounding of the first.
                rest = rest - known @ rest @ known
            if len(independent) < rank and (length := np.linalg.norm(rest)) > least:
                basis[len(independent)] = rest / length
                independent.append(weight)
            else:
                redundant.append(weight)
        shares = np.abs(np.linalg.solve(columns[independent].T, columns[redundant].T).T)
        moves = np.linalg.norm(self._scaled[:, redundant], axis=0) > LEAST_SINGULAR_VALUE
        are_partners = moves[:, None] & (
            shares > _LEAST_PARTNER_SHARE * shares.max(axis=1)[:, None]
        )
        partners = (np.array(independent)[row].tolist() for row in are_partners)
        return Dependence(independent, dict(zip(redundant, partners, strict=True)))
