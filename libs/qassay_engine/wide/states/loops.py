"""Passes messages on a graph with loops, and estimates what the loops would add.

Messages are wrong only by the correlation that leaves a term, goes round a loop and comes back. To
weigh it, a random disturbance of a message is sent along the arc that the term leaves free.
The arc matters: in a unitary circuit, a whole loop with no term on it contributes nothing.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice
from math import ceil, log

import numpy as np

from qassay_engine.arrays import Complexes
from qassay_engine.wide.interface import TooCostlyError
from qassay_engine.wide.states.messages import (
    Measured,
    Measurement,
    Term,
    contract,
    contraction_seconds,
    search,
)
from qassay_engine.wide.states.network import Graph, Network

_LEAST_LOOP = 8
# On heavy-hex after 20 layers, further sweeps change the gradient by a part in 10,000.
_SWEEPS = 3
_MAX_ARCS_PER_LOOP = 16
_MAX_CORNER_VISITS = 100
# A disturbance this small is a rounding error.
_ROUNDING = 1e-13


class LoopMeasurement(Measurement):
    """A `Measurement` that sets `other_error`.

    Raises:
        TooCostlyError: A loop is short, or a term could cover most of one.
    """

    def __init__(self, graph: Graph, terms: Sequence[Term]) -> None:
        loops = list({frozenset(loop): loop for loop in _loops(graph)}.values())
        shortest = min(map(len, loops), default=np.inf)
        if shortest < _LEAST_LOOP:
            raise TooCostlyError(
                f"the gates form a loop of {shortest} qubits, "
                f"and messages need loops of at least {_LEAST_LOOP}"
            )
        super().__init__(graph, terms, _SWEEPS if loops else 1)
        if 2 * self.reach > shortest:
            raise TooCostlyError(
                f"a term stretches over {self.reach} qubits, "
                f"which is more than half of a loop of {shortest}"
            )
        # A term meets a loop at its own sites, or else through a branch.
        entries = {site for letters, _ in terms for site in letters}
        entries.update(site for site, near in enumerate(graph) if len(near) > 2)
        self._arcs = [arc for loop in loops for arc in _arcs(loop, entries, self.reach)]
        self._passes = Counter(site for arc in self._arcs for site in arc[1:-1])

    def seconds_and_bytes(self, network: Network) -> tuple[float, int]:
        seconds, size = super().seconds_and_bytes(network)
        for site, count in self._passes.items():
            seconds += (count + 1) * (contraction_seconds(network.tensors[site]) + 1e-5)
        return seconds, size

    def measure(self, network: Network) -> Measured:
        measured = super().measure(network)
        channel = _Channel(network, measured.messages)
        strength = max(map(channel.strength, self._arcs), default=0.0)
        # Against statevectors, the cost errs by up to a fifth of the strength, and the gradient by
        # about all of it. A weak loop is a high power of the angles, so its slope is steeper still.
        steepness = max(1.0, -log(max(strength, _ROUNDING)) / 3)
        return measured._replace(other_error=steepness * strength)


class _Channel:
    """Carries disturbances of the converged messages from site to site."""

    def __init__(self, network: Network, messages: Mapping[tuple[int, int], Complexes]) -> None:
        self._graph = network.graph
        self._tensors = [np.ascontiguousarray(tensor) for tensor in network.tensors]
        self._messages = {link: m / np.linalg.norm(m) for link, m in messages.items()}
        self._gains: dict[tuple[int, int], float] = {}
        self._rng = np.random.default_rng(0)

    def strength(self, arc: Sequence[int]) -> float:
        """Estimates the Frobenius norm of an arc's transfer matrix, less the messages' own part."""
        signal = np.exp(2j * np.pi * self._rng.random(self._messages[arc[0], arc[1]].shape))
        for before, site, after in zip(arc, arc[1:], arc[2:], strict=False):
            if (site, after) not in self._gains:
                self._gains[site, after] = float(np.linalg.norm(self._send(site, after, {})))
            signal = self._send(site, after, {before: signal}) / self._gains[site, after]
            plain, opposite = self._messages[site, after], self._messages[after, site]
            signal -= plain * np.sum(signal * opposite) / np.sum(plain * opposite)
            if np.linalg.norm(signal) < _ROUNDING:
                return 0.0
        return float(np.linalg.norm(signal))

    def _send(self, site: int, receiver: int, special: Mapping[int, Complexes]) -> Complexes:
        inputs = [
            None if other == receiver else special.get(other, self._messages[other, site])
            for other in self._graph[site]
        ]
        return contract(self._tensors[site], inputs)


def _arcs(loop: list[int], entries: set[int], reach: int) -> Iterator[list[int]]:
    """Yields what a term may leave free of a loop, with the covered site at either end."""
    # On a long loop, one slightly shorter arc stands for several neighbouring ones.
    stride = ceil(len(loop) / _MAX_ARCS_PER_LOOP)
    gap = reach + stride - 1
    for start in range(0, len(loop), stride):
        turned = loop[start:] + loop[:start]
        if not entries.isdisjoint(turned[:gap]):
            yield [*turned[gap - 1 :], turned[0]]


def _loops(graph: Graph) -> Iterator[list[int]]:
    """Yields loops that span all others, and then the shortest through each corner of a branch.

    The bonds are added in the sites' order, and each that closes a loop gives the shortest that it
    closes. So the shortest loop of all is among them, and a lattice gives its faces.
    """
    grown: list[list[int]] = [[] for _ in graph]
    for site, near in enumerate(graph):
        for other in (other for other in near if other < site):
            if grown[site]:
                yield _path_to(other, search(grown, site))
            grown[site].append(other)
            grown[other].append(site)
    for site, near in enumerate(graph):
        for first, second in combinations(near, 2) if len(near) > 2 else ():
            if path := _path_to(second, islice(search(graph, first, site), _MAX_CORNER_VISITS)):
                yield [*path, site]


def _path_to(goal: int, visits: Iterable[tuple[int, int]]) -> list[int]:
    """Returns the sites from a goal back to a search's root, or none if the search misses it."""
    parents = {}
    for site, parent in visits:
        parents[site] = parent
        if site == goal:
            path = [goal]
            while parents[path[-1]] != path[-1]:
                path.append(parents[path[-1]])
            return path
    return []
