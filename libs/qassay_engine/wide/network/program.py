"""Lays a graph out in memory, and runs it forwards for the cost and backwards for the gradient.

The roots are taken in groups, each of one large root or of many small ones. The nodes that several
groups need are computed first and kept. Then each group's own nodes are computed and differentiated
at once, so that the next group can have their memory.
"""

from collections import defaultdict
from itertools import accumulate, chain, groupby
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Complexes, Floats, Integers
from qassay_engine.wide.network.graph import Graph
from qassay_engine.wide.network.prices import ENTRY_BYTES, price_of
from qassay_engine.wide.network.stages import BlasStage, LoopStage, Workspace

_SHARED = -1
_GROUP_ENTRIES = 1 << 13
_GROUP_SECONDS = 8e-6
_CALL_SECONDS = 30e-6


class _Part(NamedTuple):
    """The stages that compute some nodes, and the end of the memory that those take."""

    stages: list[LoopStage | BlasStage]
    end: int


class _Group(NamedTuple):
    """Some roots' positions in memory and weights, with the part that only they need."""

    part: _Part
    roots: Integers
    weights: Floats


class _Leaves:
    """The entries of all leaves, end to end, as functions of the variables."""

    def __init__(self, graph: Graph) -> None:
        leaves = graph.leaves
        self._even = np.fromiter(chain.from_iterable(leaf.even for leaf in leaves), complex)
        self._odd = np.fromiter(chain.from_iterable(leaf.odd for leaf in leaves), complex)
        self.size = len(self._even)
        numbers = {angle: k for k, angle in enumerate(dict.fromkeys(leaf.angle for leaf in leaves))}
        by_leaf = np.array([numbers[leaf.angle] for leaf in leaves], np.int64)
        self._angle_numbers = by_leaf.repeat([len(leaf.even) for leaf in leaves])
        self._offsets = np.array([angle.offset / 2 for angle in numbers])
        self._scales = np.array([angle.scale / 2 for angle in numbers])
        # A fixed angle reads a zero that is put before the variables.
        self._variables = np.array([0 if v is None else v + 1 for *_, v in numbers], np.int64)

    def half_angles(self, values: Floats) -> Floats:
        variables: Floats = np.concatenate([[0], values])[self._variables]
        return np.asarray(self._offsets + self._scales * variables)

    def entries(self, cosines: Floats, sines: Floats) -> Complexes:
        numbers = self._angle_numbers
        return np.asarray(self._even * cosines[numbers] + self._odd * sines[numbers])

    def by_variable(self, by_entry: Floats, variable_count: int) -> Floats:
        """Adds up the derivatives by each entry's half angle into those by variable."""
        by_angle = np.bincount(self._angle_numbers, by_entry) * self._scales
        return np.bincount(self._variables, by_angle, variable_count + 1)[1:].astype(float)


class Program:
    """A graph, ready to run. Threads may share one."""

    def __init__(self, graph: Graph) -> None:
        self._leaves = _Leaves(graph)
        self._scratch_size = 0
        starts = [0] * len(graph.sizes)
        _place(graph, list(graph.leaves.values()), starts, 0)
        groups = _grouped_roots(graph)
        owned = _nodes_by_owner(graph, groups)
        self._shared = self._part(graph, owned[_SHARED], starts, self._leaves.size)
        self._groups = [
            _Group(
                self._part(graph, owned[number], starts, self._shared.end),
                np.array([starts[root] for root in roots]),
                np.array([graph.roots[root] for root in roots]),
            )
            for number, roots in enumerate(groups)
        ]
        self._size = max((group.part.end for group in self._groups), default=0)
        self.seconds = graph.seconds + _CALL_SECONDS + _GROUP_SECONDS * len(groups)
        self.workspace_bytes = ENTRY_BYTES * self._size + ENTRY_BYTES // 2 * self._scratch_size
        # Workspaces are kept, as the first touch of new memory can cost more than a gradient.
        self._idle: list[Workspace] = []

    def run(self, values: Floats, derivatives: Floats | None = None) -> Floats:
        """Returns the roots' weighted sum at each of values[point, variable].

        It also fills derivatives[point, variable], if that is given.
        """
        try:
            space = self._idle.pop()
        except IndexError:
            sizes = self._size, self._size, self._scratch_size
            space = Workspace(*(np.empty(size, complex) for size in sizes))
        totals = np.empty(len(values))
        for k, point in enumerate(values):
            totals[k] = self._run_one(point, space, None if derivatives is None else derivatives[k])
        self._idle.append(space)
        return totals

    def _run_one(self, values: Floats, space: Workspace, derivatives: Floats | None) -> float:
        leaves, shared, total = self._leaves, self._shared, 0.0
        half_angles = leaves.half_angles(values)
        cosines, sines = np.cos(half_angles), np.sin(half_angles)
        space.values[: leaves.size] = leaves.entries(cosines, sines)
        if derivatives is not None:
            space.adjoints[: shared.end] = 0
        for stage in shared.stages:
            stage.forwards(space)
        for part, roots, weights in self._groups:
            for stage in part.stages:
                stage.forwards(space)
            total += float(weights @ space.values[roots].real)
            if derivatives is not None:
                space.adjoints[shared.end : part.end] = 0
                space.adjoints[roots] += weights
                for stage in reversed(part.stages):
                    stage.backwards(space)
        if derivatives is not None:
            for stage in reversed(shared.stages):
                stage.backwards(space)
            by_entry = space.adjoints[: leaves.size] * leaves.entries(-sines, cosines)
            derivatives[:] = leaves.by_variable(by_entry.real, len(derivatives))
        return total

    def _part(self, graph: Graph, nodes: list[int], starts: list[int], start: int) -> _Part:
        end = _place(graph, nodes, starts, start)
        stages: list[LoopStage | BlasStage] = []
        for scratch, group in groupby(nodes, lambda n: price_of(graph.steps[n][2]).scratch):
            steps = ((node, *graph.steps[node]) for node in group)
            rows = [[starts[a], starts[b], starts[node], *pattern] for node, a, b, pattern in steps]
            stages += map(BlasStage, rows) if scratch else [LoopStage(np.array(rows))]
            self._scratch_size = max(self._scratch_size, scratch)
        return _Part(stages, end)


def _place(graph: Graph, nodes: list[int], starts: list[int], start: int) -> int:
    """Puts nodes end to end from `start`, and returns where they end."""
    for node in nodes:
        starts[node] = start
        start += graph.sizes[node]
    return start


def _grouped_roots(graph: Graph) -> list[list[int]]:
    ends = list(accumulate(graph.sizes))
    runs = groupby(sorted(graph.roots), lambda root: ends[root] // _GROUP_ENTRIES)
    return [list(roots) for _, roots in runs]


def _nodes_by_owner(graph: Graph, groups: list[list[int]]) -> defaultdict[int, list[int]]:
    """Returns the steps in order, each under the one group that needs it or else `_SHARED`."""
    owners = {root: number for number, roots in enumerate(groups) for root in roots}
    for node in reversed(graph.steps):
        owner = owners.setdefault(node, _SHARED)
        for operand in graph.steps[node][:2]:
            if owners.setdefault(operand, owner) != owner:
                owners[operand] = _SHARED
    owned = defaultdict(list)
    for node in graph.steps:
        owned[owners[node]].append(node)
    return owned
