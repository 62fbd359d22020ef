"""The oracle's own Hamiltonians, written out from their definitions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from qassay_discovery.statevector.oracle.states import PAULIS

_MAX_DENSE_QUBITS = 10

Term = tuple[float, Iterable[tuple[str, int]]]
"""A coefficient, and the letter and qubit of each factor in turn."""

_TERM = re.compile(r"([+-]?)((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)?((?:[ixyz]\d+)*)")


def hamiltonian_matrix(hamiltonian: Mapping[str, Any]) -> Any:
    """Returns the sparse matrix that a valid config's `hamiltonian` names."""
    kind, n = hamiltonian["kind"], hamiltonian["n_qubits"]
    if kind == "pauli":
        return matrix_of(_text_terms(re.sub(r"[\s*]", "", hamiltonian["pauli"].lower()), n), n)
    bonds = [(q, q + 1) for q in range(n - 1)]
    if hamiltonian["periodic"] and n > 2:
        bonds.append((n - 1, 0))
    if kind == "tfim":
        return matrix_of(_ising(bonds, hamiltonian["h"], n), n)
    couplings = {"x": 1, "y": 1, "z": hamiltonian["delta"] if kind == "xxz" else 1}
    return matrix_of([(j, [(c, a), (c, b)]) for a, b in bonds for c, j in couplings.items()], n)


def matrix_of(terms: Iterable[Term], n: int) -> Any:
    """Returns a sum of Kronecker products, as a sparse matrix.

    Each has one entry in a column, and those that flip the same qubits have it in the same place.
    """
    entries: dict[int, Any] = defaultdict(complex)
    for coefficient, factors in terms:
        sites = [PAULIS["i"]] * n
        for letter, qubit in factors:
            sites[qubit] = sites[qubit] @ PAULIS[letter]
        flips = sum(2**qubit for qubit, site in enumerate(sites) if not site[0, 0])
        columns = (site.sum(axis=0) for site in sites)
        first: Any = coefficient
        entries[flips] += reduce(lambda low, site: np.outer(site, low), columns, first).ravel()
    states = np.arange(2**n)
    places = np.concatenate([states ^ flips for flips in entries]), np.tile(states, len(entries))
    total = sparse.csr_array((np.concatenate(list(entries.values())), places), shape=(2**n, 2**n))
    total.eliminate_zeros()
    return total if total.data.imag.any() else total.real


def spectrum_ends(matrix: Any) -> tuple[float, float]:
    """Returns the lowest and highest eigenvalue."""
    if matrix.shape[0] <= 2**_MAX_DENSE_QUBITS:
        values = np.linalg.eigvalsh(matrix.toarray())
        return float(values[0]), float(values[-1])
    # Shifted past every eigenvalue, the largest in size is the one at the far end.
    reach = 2 * abs(matrix).sum(axis=1).max() * sparse.eye_array(matrix.shape[0])
    start = np.random.default_rng(1).standard_normal(matrix.shape[0])
    vectors = (eigsh(matrix + sign * reach, 1, v0=start)[1] for sign in (-1, 1))
    lowest, highest = (float(np.vdot(vector, matrix @ vector).real) for vector in vectors)
    return lowest, highest


def _ising(bonds: list[tuple[int, int]], field: float, n: int) -> list[Term]:
    terms: list[Term] = [(-1, [("z", a), ("z", b)]) for a, b in bonds]
    return terms + [(-field, [("x", q)]) for q in range(n)]


def _text_terms(text: str, n: int) -> list[Term]:
    chain = [(q, q + 1) for q in range(n - 1)]
    if text.startswith("preset:tfim"):
        return _ising(chain, float(text.partition("=")[2].rstrip(")") or 1), n)
    if text.startswith("preset:heisenberg"):
        couplings = {"x": 1, "y": 1, "z": float(text.partition("=")[2].rstrip(")") or 1)}
        return [(c, [(axis, a), (axis, b)]) for a, b in chain for axis, c in couplings.items()]
    if text == "preset:local_z":
        return [(1 / n, [("z", q)]) for q in range(n)]
    if text == "preset:global_z":
        return [(1, [("z", q) for q in range(n)])]
    if text == "preset:zz_chain":
        return [(1, [("z", a), ("z", b)]) for a, b in chain]
    return [
        (float(sign + (number or "1")), [(c, int(q)) for c, q in re.findall(r"(\D)(\d+)", factors)])
        for sign, number, factors in _TERM.findall(text)
        if number or factors
    ]
