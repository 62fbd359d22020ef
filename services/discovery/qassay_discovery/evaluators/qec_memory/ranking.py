"""Turns error rates into a fitness that gains nothing from a larger code, or from one basis.

The fault distance alone cannot tell a code's size, since one planted weak spot sets it. But in a
code of distance d, every check lies on an undetected logical error of d faults. So the size is
read from the matching graph: by the mean weight of such errors, and by the number of checks.
Rare faults could be planted as shortcuts through every check, so those are left out.
"""

import math
import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import stim  # type: ignore[import-untyped]
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra

from qassay_discovery.evaluators.qec_memory.distance import read_errors
from qassay_discovery.evaluators.qec_memory.searches import Mechanism

_MOST_SOURCES = 256
_SOURCES_AT_ONCE = 16
_SHORTCUT_MARGIN = 1.5


class CodeSize(NamedTuple):
    """The part of the matching graph in which one observable can be flipped unseen.

    Attributes:
        check_count: Its detectors.
        mean_weight: Over those, the mean weight of the lightest such error through each.
        closed: Whether it has no boundary, as a toric code has none.
    """

    check_count: int
    mean_weight: float
    closed: bool

    def share(self, d: int, rounds: int, *, both_bases: bool) -> float:
        """Returns the part of its score that this code keeps, when distance `d` was asked for.

        A score grows as ⌈d/2⌉ at most, which the square of the ratio of distances always outweighs.
        A code may have the checks of an unrotated surface code, or for one basis of a repetition
        code.
        """
        chain = (d if self.closed else d - 1) * (rounds + 1) / self.check_count
        return min(1.0, (d / self.mean_weight) ** 2, d * chain if both_bases else chain**2)


def ranked(score: float, *, both_bases: bool) -> float:
    """Returns the fitness for a score, which lies between -1 and 7.5.

    A code that protects one basis gets 0 to 0.17, and one that protects both gets over 0.21. From
    0.26, which every code of the right size and proven distance exceeds, that is the score itself.

    Examples:
        >>> ranked(3.5, both_bases=True), ranked(4.0, both_bases=False)
        (3.5, 0.1)
    """
    return max(score, 0.25 + score / 25) if both_bases else (score + 1) / 50


def measure_sizes(model: stim.DetectorErrorModel, uniform: stim.Circuit) -> list[CodeSize]:
    """Returns the size for each observable that some path in the matching graph flips.

    Args:
        uniform: The circuit under `uniform` noise, so that it has one size under every model.
    """
    shortcuts = _shortcuts(uniform)
    edges = [edge for edge in read_errors(model)[1] if edge.detectors and edge not in shortcuts]
    count = model.num_detectors
    ends = np.array([(min(e.detectors), max(e.detectors)) for e in edges], int).reshape(-1, 2)
    a, b = ends.T
    part_count, parts = connected_components(_graph(a, b, count), directed=False)
    # Each part has a boundary of its own, or a path could borrow another part's weak spot.
    at_boundary = a == b
    b = np.where(at_boundary, count + parts[a], b)
    nodes = count + part_count
    sizes = []
    for observable in range(model.num_observables):
        # A second copy of the graph stands for a flipped observable.
        shift = nodes * np.array([edge.observables >> observable & 1 for edge in edges], int)
        graph = _graph(np.r_[a, a + nodes], np.r_[b + shift, b + nodes - shift], 2 * nodes)
        _, labels = connected_components(graph, directed=False)
        inside = labels[:count] == labels[nodes : nodes + count]
        if not (checks := np.flatnonzero(inside)).size:
            continue
        sources = checks[:: math.ceil(checks.size / _MOST_SOURCES)]
        weights = [
            dijkstra(graph, False, own, unweighted=True)[np.arange(own.size), own + nodes]
            for own in np.array_split(sources, math.ceil(sources.size / _SOURCES_AT_ONCE))
        ]
        closed = not inside[a[at_boundary]].any()
        sizes.append(CodeSize(checks.size, float(np.concatenate(weights).mean()), closed))
    return sizes


def _shortcuts(uniform: stim.Circuit) -> set[Mechanism]:
    """Returns the edges that are the sum of two far likelier ones.

    Errors are taken whole, since how Stim splits them depends on the order of the gates. Wrong
    measurements and resets take no part: at the memory's ends their edges are rare in any code, and
    in between they only lead to an edge's copy in another round.
    """
    only_flips = stim.Circuit(re.sub("DEPOLARIZE.*", "", str(uniform)))
    errors, flips = (read_errors(each.detector_error_model())[0] for each in (uniform, only_flips))
    chances = {e: p for e, p in errors.items() if 0 < len(e.detectors) <= 2 and e not in flips}
    touching = defaultdict(list)
    for step in (each for each in chances if len(each.detectors) == 2):
        for detector in step.detectors:
            touching[detector].append(step)

    def is_shortcut(edge: Mechanism) -> bool:
        least = _SHORTCUT_MARGIN * chances[edge]
        rests = (
            Mechanism(edge.detectors ^ step.detectors, edge.observables ^ step.observables)
            for step in touching[min(edge.detectors)]
            if chances[step] > least
        )
        return any(chances.get(rest, 0) > least for rest in rests)

    return set(filter(is_shortcut, chances))


def _graph(starts: np.ndarray, ends: np.ndarray, nodes: int) -> coo_array:
    return coo_array((np.ones(starts.size), (starts, ends)), (nodes, nodes)).tocsr()
