"""The audit's own measure of how much larger a code is than was asked for."""

from collections import defaultdict
from itertools import combinations
from statistics import fmean

import stim  # type: ignore[import-untyped]
from scipy.cluster.hierarchy import DisjointSet

_MOST_STARTS = 256
_SHORTCUT_MARGIN = 1.5

_Edge = tuple[int, int, frozenset[int]]
"""Two detectors, which are the same at a boundary, and the observables that flip."""

_Links = dict[int, list[tuple[int, bool]]]
"""Each node's neighbours, and whether the edge flips the observable. Boundaries are negative."""


def kept_shares(
    model: stim.DetectorErrorModel, uniform: stim.Circuit, d: int, rounds: int
) -> dict[bool, float]:
    """Returns the part of its score that a code keeps, by whether it protects both bases.

    Args:
        uniform: The circuit under `uniform` noise.
    """
    edges = _chances(model).keys() - _shortcuts(uniform)
    parts = DisjointSet(range(model.num_detectors))
    for a, b, _ in edges:
        parts.merge(a, b)
    shares = {False: 1.0, True: 1.0}
    for observable in range(model.num_observables):
        links: _Links = defaultdict(list)
        for a, b, flipped in edges:
            other = ~parts[a] if a == b else b
            links[a].append((other, observable in flipped))
            links[other].append((a, observable in flipped))
        roots = {parts[a] for a, _, flipped in edges if observable in flipped}
        roots = {root for root in roots if _odd_walk(links, root)}
        if checks := sorted(node for root in roots for node in parts.subset(root)):
            starts = checks[:: -(-len(checks) // _MOST_STARTS)]
            by_weight = (d / fmean(_odd_walk(links, start) for start in starts)) ** 2
            allowed = (rounds + 1) * (d - any(~root in links for root in roots))
            shares[False] = min(shares[False], by_weight, (allowed / len(checks)) ** 2)
            shares[True] = min(shares[True], by_weight, d * allowed / len(checks))
    return shares


def _chances(model: stim.DetectorErrorModel) -> dict[_Edge, float]:
    chances: dict[_Edge, float] = defaultdict(float)
    for error in (each for each in model.flattened() if each.type == "error"):
        for group in error.target_groups():
            nodes = [t.val for t in group if t.is_relative_detector_id()]
            if 0 < len(nodes) <= 2:
                flipped = frozenset(t.val for t in group if t.is_logical_observable_id())
                chances[min(nodes), max(nodes), flipped] += error.args_copy()[0]
    return chances


def _shortcuts(uniform: stim.Circuit) -> set[_Edge]:
    """Returns the edges that join the ends of two far likelier ones, with flips set aside."""
    only_flips = stim.Circuit()
    for instruction in uniform.flattened():
        if not instruction.name.startswith("DEPOLARIZE"):
            only_flips.append(instruction)
    every, flips = (_chances(each.detector_error_model()) for each in (uniform, only_flips))
    chances = {edge: chance for edge, chance in every.items() if edge not in flips}
    spokes = defaultdict(list)
    for (a, b, flipped), chance in chances.items():
        for hub in {a, b}:
            spokes[hub].append(({a, b} - {hub}, flipped, chance))
    found = set()
    for own in spokes.values():
        for (first, f, p), (second, g, q) in combinations(own, 2):
            if ends := first ^ second:
                edge = min(ends), max(ends), f ^ g
                if min(p, q) > _SHORTCUT_MARGIN * chances.get(edge, 1):
                    found.add(edge)
    return found


def _odd_walk(links: _Links, start: int) -> int:
    """Returns the length of the shortest closed walk that flips the observable, or 0 if none."""
    reached = {start: (0, False)}
    frontier = [start]
    while frontier:
        lengths, following = [], []
        for node in frontier:
            depth, parity = reached[node]
            for other, flips in links[node]:
                if other not in reached:
                    reached[other] = depth + 1, parity ^ flips
                    following.append(other)
                elif reached[other][1] != parity ^ flips:
                    lengths.append(depth + 1 + reached[other][0])
        if lengths:
            return min(lengths)
        frontier = following
    return 0
