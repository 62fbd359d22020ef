"""Splits a compact Lie algebra into its centre and simple ideals, given its adjoint action.

The ideals are the irreducible subspaces of that action, and no two are equivalent. So a random
symmetric operator built from it has distinct eigenvalues, each eigenvector lies in one ideal, and
the ideals are the sets of eigenvectors that the generators connect.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from qassay_engine.arrays import Floats
from qassay_engine.lie.budget import TimeBudget
from qassay_engine.lie.names import SimpleAlgebra, identify

_ATTEMPTS = 3
_CONJUGATIONS = 3
_MESSAGE = "Splitting the algebra into simple ideals"


class Decomposition(NamedTuple):
    """Subspaces, each as orthonormal rows in the coordinates of the algebra's basis."""

    centre: Floats
    ideals: list[tuple[SimpleAlgebra, Floats]]


def decompose(matrices: Floats, budget: TimeBudget) -> Decomposition | None:
    """Returns the decomposition, or None if rounding leaves it in doubt.

    Args:
        matrices: Shape (generators, dimension, dimension): the action of each generator on an
            orthonormal basis.
    """
    stacked = matrices.reshape(-1, matrices.shape[2])
    squares, vectors = np.linalg.eigh(stacked.T @ stacked)
    scale = max(1.0, squares[-1])
    central = squares < 1e-13 * scale
    if (squares[~central] < 1e-8 * scale).any():
        return None
    centre, rest = vectors.T[central], vectors.T[~central]
    if not len(rest):
        return Decomposition(centre, [])
    if len(centre):
        matrices = rest @ matrices @ rest.T
    rng = np.random.default_rng(0)
    for attempt in range(1, _ATTEMPTS + 1):
        element, symmetric = _generic(matrices, attempt * _CONJUGATIONS, rng, budget)
        if ideals := _split(matrices, element, symmetric, budget):
            return Decomposition(centre, [(s, v @ rest if len(centre) else v) for s, v in ideals])
    return None


def _generic(
    matrices: Floats, conjugations: int, rng: np.random.Generator, budget: TimeBudget
) -> tuple[Floats, Floats]:
    """Returns the action of a random element, and a random symmetric operator."""
    element, symmetric = np.zeros((2, *matrices.shape[1:]))
    for _ in range(conjugations):
        budget.check(_MESSAGE)
        part, generator = np.tensordot(rng.normal(size=(2, len(matrices))), matrices, 1)
        part /= np.abs(part).sum(axis=1).max()
        # exp(G) = cos(w) + G · sin(w) / w, where w² = -G². It is an automorphism.
        squares, vectors = np.linalg.eigh(generator.T @ generator)
        speeds = np.sqrt(squares.clip(0))
        time = 20 / speeds[-1]
        sines = generator @ vectors * (time * np.sinc(time * speeds / np.pi))
        rotation = (vectors * np.cos(time * speeds) + sines) @ vectors.T
        budget.check(_MESSAGE)
        element = rotation @ element @ rotation.T + part
        symmetric = rotation @ symmetric @ rotation.T + part @ part
    return element, symmetric


def _split(
    matrices: Floats, element: Floats, symmetric: Floats, budget: TimeBudget
) -> list[tuple[SimpleAlgebra, Floats]] | None:
    budget.check(_MESSAGE)
    values, vectors = np.linalg.eigh(symmetric)
    if np.diff(values).min() < 1e-8 * np.abs(values).max():
        return None
    coupling = np.zeros_like(symmetric)
    for matrix in matrices:
        budget.check(_MESSAGE)
        coupling = np.maximum(coupling, np.abs(vectors.T @ matrix @ vectors))
    coupling /= coupling.max()
    count, labels = connected_components(coupling > 1e-3, directed=False)
    if coupling[labels[:, None] != labels].max(initial=0) > 1e-6:
        return None
    ideals = []
    for label in range(count):
        rows = vectors.T[labels == label]
        simple = _identify_ideal(rows @ element @ rows.T)
        if simple is None:
            return None
        ideals.append((simple, rows))
    return sorted(ideals, key=lambda ideal: -ideal[0].dimension)


def _identify_ideal(element: Floats) -> SimpleAlgebra | None:
    """Names a simple algebra from the action of a generic element.

    Its eigenvalues are the roots' values, and a zero for each unit of rank. The highest root is the
    sum of 2h - 4 ordered pairs of roots, where h is the dual Coxeter number.
    """
    values = np.linalg.svd(element, compute_uv=False)
    if not values[0]:
        return None
    roots = (values[values > 1e-7 * values[0]] / values[0])[::2]
    pairs = int(np.count_nonzero(np.abs(roots[:, None] + roots - 1) < 1e-9))
    return identify(len(values), len(values) - 2 * len(roots), pairs // 2 + 2)
