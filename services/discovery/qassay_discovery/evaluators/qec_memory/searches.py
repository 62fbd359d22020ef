"""Searches for a light set of errors that flips an observable and fires no detector.

Each takes `below`, the weight to beat, and returns it if nothing is lighter.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_BOUNDARY = -1
_MAX_BYTES = 600_000_000
_WORK_PER_STATE = 10

_Graph = dict[int, list[tuple[int, int]]]
"""Each node's neighbours, with 1 where the edge flips the observable."""


class Mechanism(NamedTuple):
    """An error mechanism: the detectors that it fires, and its observables, with k as bit k."""

    detectors: frozenset[int]
    observables: int


class SearchLimitError(Exception):
    """A search has used up its work or its memory."""


class SearchBudget:
    """The steps that a search has left."""

    def __init__(self, work: int) -> None:
        self._left = work

    def spend(self, work: int) -> None:
        self._left -= work
        if self._left < 0:
            raise SearchLimitError


def shortest_path(
    edges: Iterable[Mechanism], observable: int, below: float, budget: SearchBudget
) -> float:
    """Needs errors of at most two detectors. The set is then a cycle, or joins two boundaries."""
    graph: _Graph = defaultdict(list)
    for detectors, observables in edges:
        a, b, *_ = *detectors, _BOUNDARY, _BOUNDARY
        graph[a].append((b, observables >> observable & 1))
        graph[b].append((a, observables >> observable & 1))
    budget.spend(sum(map(len, graph.values())))
    done: set[int] = set()
    for source in [_BOUNDARY, *_on_every_odd_cycle(graph)]:
        reached = {source: (0, 0)}
        queue = [source]
        for node in queue:
            depth, parity = reached[node]
            if 2 * depth + 1 >= below:
                break
            budget.spend(len(graph[node]))
            for other, flip in graph[node]:
                if other in reached:
                    if reached[other][1] != parity ^ flip:
                        below = min(below, depth + reached[other][0] + 1)
                elif other not in done:
                    reached[other] = depth + 1, parity ^ flip
                    queue.append(other)
        done.add(source)
    return below


def _on_every_odd_cycle(graph: _Graph) -> list[int]:
    """Returns nodes of which each cycle that flips the observable has one, or has the boundary.

    They end the edges that disagree with the parities along a spanning forest. A planar code has
    none.
    """
    parities: dict[int, int] = {}
    found = set()
    for root in sorted(graph.keys() - {_BOUNDARY}):
        if root in parities:
            continue
        parities[root] = 0
        queue = [root]
        for node in queue:
            for other, flip in graph[node]:
                if other == _BOUNDARY:
                    continue
                if other not in parities:
                    parities[other] = parities[node] ^ flip
                    queue.append(other)
                elif parities[other] != parities[node] ^ flip:
                    found.add(min(node, other))
    return sorted(found)


def search_errors(
    errors: Sequence[Mechanism],
    below: float,
    budget: SearchBudget,
    limit: float,
    *,
    growth: bool = True,
) -> float:
    """Starts from each error that flips an observable, and keeps cancelling the first detector.

    Args:
        limit: The most detectors that may fire at any point. Without one the search is exact.
        growth: Whether a step may leave more of them firing than there were.
    """
    errors = [error for error in errors if len(error.detectors) <= limit]
    width = max((len(error.detectors) for error in errors), default=0)
    count = 1 + max((max(error.detectors, default=0) for error in errors), default=0)
    cost = 1 + count // 512
    room = _MAX_BYTES // (200 + count // 7) - 2 * len(errors)
    if room < 0:
        raise SearchLimitError
    # The first detector is the top bit, which an integer knows without a scan.
    steps = [(sum(1 << (count - 1 - d) for d in detectors), mask) for detectors, mask in errors]
    touching, endings = defaultdict(list), defaultdict(set)
    for error, step in zip(errors, steps, strict=True):
        endings[step[0]].add(step[1])
        for detector in error.detectors:
            touching[count - detector].append(step)
    if any(endings[0]):
        return min(below, 1)

    frontier = [step for step in steps if step[1]]
    known = set(frontier)
    if below > 2 and any(len(masks) > 1 for masks in endings.values()):
        return 2
    # States of this weight are looked up in `endings` as they are made, which saves a level.
    weight = 2
    while frontier and weight + 1 < below:
        most = min(limit, width * (below - 1 - weight))
        kept = weight + 2 < below
        reached = []
        for firing, mask in frontier:
            options = touching[firing.bit_length()]
            size = most if growth else min(most, firing.bit_count())
            states = [
                (new, mask ^ flipped)
                for fired, flipped in options
                if 0 < (new := firing ^ fired).bit_count() <= size
            ]
            budget.spend(cost * (len(options) + _WORK_PER_STATE * len(states)))
            for state in states:
                if state[0] in endings and state[1] not in endings[state[0]]:
                    return weight + 1
                if kept and state not in known:
                    known.add(state)
                    reached.append(state)
            if len(known) > room:
                raise SearchLimitError
        frontier = reached
        weight += 1
    return below
