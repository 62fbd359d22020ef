"""A state as one tensor for each site, with the update that applies a gate and its adjoint.

The network is in the gauge of belief propagation: the message along a bond, in either direction,
is the diagonal matrix of the bond's weights. On a chain, those are the Schmidt values. Unitary
gates keep that gauge, and truncation disturbs it only as much as it disturbs the state.

An adjoint of an array holds the cost's derivatives by its entries, with their conjugates fixed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import linalg

from qassay_engine.arrays import Complexes, Floats

Graph = Sequence[Sequence[int]]
"""Each site's neighbours, in the order of its tensor's axes. The last axis is the qubit's."""

# Singular values below this share of the largest are rounding errors.
_ROUNDING = 1e-13
# Squaring a matrix halves the time of its decomposition, but blurs singular values below this.
_SQUARED_ROUNDING = 1e-5


def edge(site: int, other: int) -> tuple[int, int]:
    """Returns the key of the bond between two sites."""
    return min(site, other), max(site, other)


class Update(NamedTuple):
    """What the adjoint needs to know of one gate. Each pair has an entry for either site.

    Attributes:
        ends: The site, and the other one.
        gate: Indexed by the two qubits after it and the two before. It is scaled to restore the
            norm that truncation took.
        before: The tensors, as [other bonds, qubit, shared bond].
        after: The new tensors, likewise.
        duals: Contracting the untruncated pair with one site's dual gives the other's new tensor.
        discarded: The share of the squared norm that was dropped.
    """

    ends: Sequence[tuple[int, int]]
    gate: Complexes
    before: Sequence[Complexes]
    after: Sequence[Complexes]
    duals: Sequence[Complexes]
    weights: Floats
    norm: float
    discarded: float


@dataclass
class Network:
    """Tensors on a graph, with the weights of each `edge`. No array is ever changed in place."""

    graph: Graph
    tensors: list[Complexes]
    weights: dict[tuple[int, int], Floats]

    @classmethod
    def of_product(cls, graph: Graph, states: Complexes) -> "Network":
        """Returns the product of states[site, amplitude]."""
        tensors = [
            state.reshape(*[1] * len(near), 2) for near, state in zip(graph, states, strict=True)
        ]
        edges = (edge(site, other) for site, near in enumerate(graph) for other in near)
        return cls(graph, tensors, dict.fromkeys(edges, np.ones(1)))

    def copy(self) -> "Network":
        return Network(self.graph, list(self.tensors), dict(self.weights))

    def apply(self, sites: tuple[int, ...], unitary: Complexes, max_bond: int) -> Update:
        """Applies a 4 × 4 unitary to two neighbours, and keeps their bond's largest weights."""
        ends = (sites[0], sites[1]), (sites[1], sites[0])
        before = [self._facing(*end) for end in ends]
        outer = [self._outer_weights(*end) for end in ends]
        bases, cores = zip(
            *(_reduce(w * t) for w, t in zip(outer, before, strict=True)), strict=True
        )
        rows, columns = len(cores[0]), len(cores[1])
        pair = _merge_rows(cores[0]) @ _merge_rows(cores[1]).T
        pair = unitary @ pair.reshape(rows, 2, columns, 2).transpose(0, 1, 3, 2).reshape(
            rows, 4, -1
        )
        pair = pair.reshape(2 * rows, 2, columns).transpose(0, 2, 1).reshape(2 * rows, -1)
        left, weights, right, discarded = _truncated_svd(pair, max_bond)
        norm = float(np.linalg.norm(weights))
        weights = weights / norm
        gate = unitary.reshape(2, 2, 2, 2) / norm

        # Projecting the pair, instead of dividing by the outer weights, keeps small weights safe.
        duals = [(v.conj() / np.sqrt(weights)).reshape(-1, 2, len(weights)) for v in (left, right)]
        overlaps = [_overlap(core, dual) for core, dual in zip(cores, duals, strict=True)]
        after = _through_gate(before, gate.transpose(2, 3, 0, 1), overlaps, backward=False)
        for side, end in enumerate(ends):
            self._set_facing(*end, after[side])
            if bases[side] is not None:
                duals[side] = np.tensordot(bases[side].conj(), duals[side], 1)
            duals[side] = outer[side] * duals[side]
        self.weights[edge(*sites)] = weights
        return Update(ends, gate, before, after, duals, weights, norm, discarded)

    def pull_back(self, update: Update) -> Complexes:
        """Takes a network of adjoints to before an update, and returns the unitary's adjoint.

        Truncation counts as the projection on the changes that keep the bond's size. Unlike the
        derivative of a singular value decomposition, that is bounded where weights are equal.
        """
        ends = update.ends
        first, second = (self._facing(*end) for end in ends)
        # Either tensor could carry a change within the kept space. It goes mostly to the one that
        # needs the smaller change, since later truncations spoil what leans on small weights.
        squares = update.weights**2
        shares = squares / (squares + squares[:, None])
        counted_twice = shares * (_merge_rows(second).T @ _merge_rows(update.after[1]))
        counted_twice += shares.T * (_merge_rows(update.after[0]).T @ _merge_rows(first))
        first = first - (_merge_rows(update.duals[0]) @ counted_twice).reshape(first.shape)
        # The pair's adjoint is the product of these two factors.
        factors = [
            np.concatenate([first, update.duals[0]], axis=2),
            np.concatenate([update.duals[1], second], axis=2),
        ]
        overlaps = [_overlap(t, f) for t, f in zip(update.before, factors, strict=True)]
        adjoints = _through_gate(factors, update.gate, overlaps, backward=True)
        for end, adjoint in zip(ends, adjoints, strict=True):
            self._set_facing(*end, adjoint)
        by_gate = np.tensordot(overlaps[0], overlaps[1], ((2, 3), (2, 3))) / update.norm
        return by_gate.transpose(1, 3, 0, 2).reshape(4, 4)

    def _facing(self, site: int, other: int) -> Complexes:
        """Returns a site's tensor as [other bonds, qubit, the bond to `other`]."""
        axis, tensor = self.graph[site].index(other), self.tensors[site]
        moved = tensor.transpose(*range(axis), *range(axis + 1, tensor.ndim), axis)
        return moved.reshape(-1, 2, tensor.shape[axis])

    def _set_facing(self, site: int, other: int, facing: Complexes) -> None:
        axis, shape = self.graph[site].index(other), self.tensors[site].shape
        moved = facing.reshape(*shape[:axis], *shape[axis + 1 :], -1)
        last = len(shape) - 1
        self.tensors[site] = moved.transpose(*range(axis), last, *range(axis, last))

    def _outer_weights(self, site: int, other: int) -> Floats:
        """Returns the roots of the other bonds' weights, shaped to multiply `_facing`."""
        product = np.ones(1)
        for neighbour in self.graph[site]:
            if neighbour != other:
                product = (product[:, None] * self.weights[edge(site, neighbour)]).ravel()
        return np.sqrt(product)[:, None, None]

    def update_seconds(self, site: int, other: int) -> tuple[float, float]:
        """Returns the predicted times of `apply` and `pull_back`, at the bonds' present sizes."""
        bond = len(self.weights[edge(site, other)])
        outer = [prod(self.tensors[s].shape) // (2 * bond) for s in (site, other)]
        small, large = sorted(2 * min(size, 2 * bond) for size in outer)
        products = sum(outer) * bond**2
        reductions = sum(size * bond**2 for size in outer if size > 2 * bond)
        forward = 1.3e-4 + 1e-7 * small * large + 7e-10 * small**2 * large
        forward += 1.5e-9 * products + 1.5e-8 * reductions
        return forward, 1e-4 + 5e-9 * products + 1e-7 * sum(outer) * bond


def _merge_rows(tensor: Complexes) -> Complexes:
    return tensor.reshape(-1, tensor.shape[-1])


def _merge_columns(tensor: Complexes) -> Complexes:
    return tensor.reshape(len(tensor), -1)


def _reduce(tensor: Complexes) -> tuple[Complexes | None, Complexes]:
    """Returns an isometry, if one helps, and the smaller tensor that it maps to this one."""
    if len(tensor) <= tensor[0].size:
        return None, tensor
    basis, core = linalg.qr(_merge_columns(tensor), mode="economic", check_finite=False)
    return basis, core.reshape(len(core), 2, -1)


def _overlap(first: Complexes, second: Complexes) -> Complexes:
    """Sums over two tensors' other bonds. The axes are both qubits, and then both shared bonds."""
    product = _merge_columns(first).T @ _merge_columns(second)
    return np.ascontiguousarray(product.reshape(2, -1, 2, second.shape[2]).transpose(0, 2, 1, 3))


def _through_gate(
    tensors: Sequence[Complexes], gate: Complexes, overlaps: Sequence[Complexes], backward: bool
) -> list[Complexes]:
    """Contracts each site's tensor with the gate and with the other site's overlap."""
    results = []
    for tensor, matrix, overlap in zip(
        tensors, (gate, gate.transpose(1, 0, 3, 2)), overlaps[::-1], strict=True
    ):
        if backward:
            overlap = overlap.transpose(1, 0, 3, 2)
        mixed = matrix.transpose(0, 2, 1, 3).reshape(4, 4) @ overlap.reshape(4, -1)
        mixed = mixed.reshape(overlap.shape).transpose(0, 2, 1, 3).reshape(tensor[0].size, -1)
        results.append((_merge_columns(tensor) @ mixed).reshape(len(tensor), 2, -1))
    return results


def _truncated_svd(matrix: Complexes, max_rank: int) -> tuple[Complexes, Floats, Complexes, float]:
    """Returns U, S and V with matrix ≈ U S Vᵀ, and the share of its squared norm that is lost."""
    if len(matrix) > matrix.shape[1]:
        right, values, left, discarded = _truncated_svd(matrix.T, max_rank)
        return left, values, right, discarded
    if len(matrix) > max_rank:
        squares, vectors = np.linalg.eigh(matrix @ matrix.conj().T)
        if squares[-max_rank - 1] > _SQUARED_ROUNDING**2 * squares[-1]:
            left, values = vectors[:, -max_rank:], np.sqrt(squares[-max_rank:])
            discarded = float(squares[:-max_rank].sum() / squares.sum())
            return left, values, matrix.T @ left.conj() / values, discarded
    try:
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
    except np.linalg.LinAlgError:  # The faster driver fails to converge on rare matrices.
        left, values, right = linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")
    squares = values[values > _ROUNDING * values[0]] ** 2
    rank = min(max_rank, len(squares))
    return (
        left[:, :rank],
        values[:rank],
        right[:rank].T,
        float(squares[rank:].sum() / squares.sum()),
    )
