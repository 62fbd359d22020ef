"""Orders a circuit's rotations along the circuit, from nothing but which of them anticommute.

A propagation's cost, and so what it must discard, depends on the order of commuting rotations.
These orders keep neighbours together, and ignore how they were written and the qubits' numbers.
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from qassay_engine.arrays import Floats, Integers
from qassay_engine.bit_matrix import bit_positions
from qassay_engine.pauli import Pauli
from qassay_engine.spans import PauliTable

_ROUNDS = 4
_PRIME = 2**31 - 1


def orders_along(layers: Sequence[Sequence[Pauli]]) -> list[Integers]:
    """Returns places[string], for the strings of each layer in turn, in two ways.

    One goes by the distance from an end, which suits bricks. The other follows a ladder of gates
    that do not commute, where all strings are near each other but later ones have more causes.
    """
    strings, table = [string for layer in layers for string in layer], PauliTable()
    for string in strings:
        table.append(string)
    rows = [bit_positions(table.anticommuting(s) | 1 << k) for k, s in enumerate(strings)]
    starts = np.cumsum([0, *map(len, rows)])
    graph = sparse.csr_array((np.ones(starts[-1], np.int64), np.concatenate(rows), starts))
    colours = _refined(graph, np.repeat(np.arange(len(layers)), list(map(len, layers))))
    # Each connected part is entered at the string that is farthest from its first by colour.
    _, parts = connected_components(graph, directed=False)
    firsts = _leaders(parts, colours)
    ends = _leaders(parts, colours, -_distances(graph, firsts))
    distances = _distances(graph, ends)
    part_colours = colours[ends][parts]
    colours = _refined(graph, colours + distances.astype(np.int64))
    # Distances are coarse, since one axis spans several qubits. Their local means are not.
    for _ in range(_ROUNDS):
        distances = graph @ distances / np.diff(starts)
    keys = colours, distances.round(9), parts, part_colours
    lateness = _reach_counts(rows, range(len(rows))) - _reach_counts(rows, range(len(rows))[::-1])
    return [np.argsort(np.lexsort(keys)), np.argsort(np.lexsort((*keys, lateness)))]


def _reach_counts(neighbours: Sequence[Integers], order: range) -> Integers:
    """Returns how many strings lead to each, by steps that keep to this order."""
    reached = [0] * len(neighbours)
    for k in order:
        reached[k] = reduce(or_, (reached[other] for other in neighbours[k].tolist()), 1 << k)
    return np.array([mask.bit_count() for mask in reached])


def _refined(graph: sparse.csr_array, colours: Integers) -> Integers:
    """Returns colours that also tell apart strings whose neighbours' colours differ."""
    for _ in range(_ROUNDS):
        mixed = (colours + 12345) ** 2 % _PRIME * (colours + 1) % _PRIME
        colours = (graph @ mixed + 48271 * mixed) % _PRIME
    return colours


def _leaders(parts: Integers, *keys: Floats | Integers) -> Integers:
    """Returns each part's least member. The last key counts most."""
    order = np.lexsort((*keys, parts))
    return order[np.unique(parts[order], return_index=True)[1]]


def _distances(graph: sparse.csr_array, sources: Integers) -> Floats:
    return np.asarray(dijkstra(graph, indices=sources, unweighted=True, min_only=True))
