"""Measures an observable on a network by passing messages, which is exact if it has no loops.

A message is a matrix on a bond, indexed by ket and then bra. It stands for all that lies behind it.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Complexes
from qassay_engine.wide.interface import TooCostlyError
from qassay_engine.wide.states.network import Graph, Network, edge
from qassay_engine.wide.states.unitaries import LETTERS

Term = tuple[Mapping[int, int], float]
"""A Pauli string, as the letter on each of its sites, with its coefficient."""

# Planning takes about a second if the searches for the terms' sites visit this many.
_MAX_VISITS = 1_000_000


class _Contraction(NamedTuple):
    """One site's ket and bra, with a letter between them and messages on their bonds.

    Attributes:
        inputs: The index of each bond's message. The bond with None, if any, is left open.
        divisor: The index of the contraction whose trace normalizes this one.
    """

    site: int
    letter: int
    inputs: tuple[int | None, ...]
    divisor: int


class Measured(NamedTuple):
    """The observable's value and its adjoint network.

    Attributes:
        messages: The plain message of each (sender, receiver).
        other_error: As in `Truncated`.
    """

    value: float
    adjoints: Network
    messages: dict[tuple[int, int], Complexes]
    other_error: float = 0.0


class Measurement:
    """The contractions that measure some terms. Terms that end alike share them.

    Args:
        graph: Its sites are numbered in the order of a breadth-first search.
        sweep_count: How often messages cross the graph and return. A tree needs one sweep.

    Attributes:
        reach: The most sites that it takes to join one term's letters.

    Raises:
        TooCostlyError: Too many terms have their qubits far apart.
    """

    def __init__(self, graph: Graph, terms: Sequence[Term], sweep_count: int = 1) -> None:
        self._graph = graph
        self._links = [(site, other) for site, near in enumerate(graph) for other in near]
        # The first messages come from the bonds' weights, and each contraction adds another.
        self._plain = {link: index for index, link in enumerate(self._links)}
        self._indices: dict[_Contraction, int] = {}
        self._visits = self.reach = 0
        inward = [(site, other) for site, other in reversed(self._links) if other < site]
        outward = [(site, other) for site, other in self._links if other > site]
        for site, other in (inward + outward) * sweep_count:
            self._plain[site, other] = self._add(site, 0, {other: None})
        self._norms: dict[int, int] = {}
        self._outputs = [(self._add_term(letters), coefficient) for letters, coefficient in terms]
        self._counts = np.bincount([c.site for c in self._indices], minlength=len(graph)).tolist()

    def seconds_and_bytes(self, network: Network) -> tuple[float, int]:
        """Returns the predicted time and memory of `measure`."""
        seconds, size = 0.0, 0
        for count, tensor in zip(self._counts, network.tensors, strict=True):
            seconds += count * (1 + tensor.ndim) * contraction_seconds(tensor)
            size += 32 * count * max(tensor.shape) ** 2
        return seconds, size

    def measure(self, network: Network) -> Measured:
        """Returns the sum of the terms in the normalized state."""
        messages = [np.diag(network.weights[edge(*link)]).astype(complex) for link in self._links]
        tensors = [np.ascontiguousarray(tensor) for tensor in network.tensors]
        traces: dict[int, complex] = {}
        for (site, letter, inputs, divisor), index in self._indices.items():
            result = contract(tensors[site], _gather(messages, inputs), letter)
            traces[index] = result.trace()
            messages.append(result / traces[divisor])
        value = sum(c * messages[index].item().real for index, c in self._outputs)

        by_tensor = [np.zeros_like(tensor) for tensor in tensors]
        by_message = {index: np.full((1, 1), c + 0j) for index, c in self._outputs}
        by_trace = dict.fromkeys(traces, 0j)
        for (site, letter, inputs, divisor), index in reversed(self._indices.items()):
            if index not in by_message and not by_trace[index]:
                continue
            adjoint = by_message.pop(index, np.zeros_like(messages[index])) / traces[divisor]
            by_trace[divisor] -= np.sum(adjoint * messages[index])
            adjoint += by_trace[index] * np.eye(len(adjoint))
            # With the adjoint on the open bond, every derivative is another contraction.
            closed = [adjoint if i is None else messages[i] for i in inputs]
            factor = 1 if None in inputs else adjoint.item()
            bra = _absorb(tensors[site].conj(), [m.T for m in closed], LETTERS[letter])
            by_tensor[site] += factor * bra
            for axis, source in enumerate(inputs):
                if source is not None:
                    others = [*closed[:axis], None, *closed[axis + 1 :]]
                    change = factor * contract(tensors[site], others, letter)
                    by_message[source] = by_message.get(source, 0) + change
        plain = {link: messages[index] for link, index in self._plain.items()}
        return Measured(value, Network(self._graph, by_tensor, {}), plain)

    def _add(
        self, site: int, letter: int, special: Mapping[int, int | None], divisor: int | None = None
    ) -> int:
        """Returns the index of a contraction with plain messages from all but `special` sites."""
        index = len(self._links) + len(self._indices)
        inputs = tuple(special.get(other, self._plain[other, site]) for other in self._graph[site])
        contraction = _Contraction(site, letter, inputs, index if divisor is None else divisor)
        return self._indices.setdefault(contraction, index)

    def _add_term(self, letters: Mapping[int, int]) -> int:
        """Returns the index of a term's value. Messages carry its letters to its first site."""
        root = min(letters)
        parents = {}
        missing = set(letters)
        for site, parent in search(self._graph, root):
            parents[site] = parent
            missing.discard(site)
            if not missing:
                break
        self._visits += len(parents)
        if missing or self._visits > _MAX_VISITS:
            raise TooCostlyError("the observable's terms join qubits that are too far apart")
        arrived: dict[int, dict[int, int | None]] = {site: {} for site in letters}
        for site, parent in reversed(parents.items()):
            if site in arrived and site != root:
                special = arrived[site] | {parent: None}
                sent = self._add(site, letters.get(site, 0), special, self._plain[site, parent])
                arrived.setdefault(parent, {})[site] = sent
        self.reach = max(self.reach, len(arrived))
        if root not in self._norms:
            self._norms[root] = self._add(root, 0, {})
        return self._add(root, letters[root], arrived[root], self._norms[root])


def search(graph: Graph, root: int, avoided: int | None = None) -> Iterator[tuple[int, int]]:
    """Yields each (site, parent) in breadth-first order, never passing the site `avoided`."""
    queue, seen = [(root, root)], {root, avoided}
    for site, parent in queue:
        yield site, parent
        for other in graph[site]:
            if other not in seen:
                seen.add(other)
                queue.append((other, site))


def contract(tensor: Complexes, messages: Sequence[Complexes | None], letter: int = 0) -> Complexes:
    """Returns the message that leaves by the bond that has none, or else a 1 × 1 matrix."""
    ket = _absorb(tensor, messages, LETTERS[letter].T)
    axis = next((axis for axis, message in enumerate(messages) if message is None), None)
    if axis is None:
        return np.full((1, 1), np.vdot(tensor, ket))
    shape = prod(tensor.shape[:axis]), tensor.shape[axis], -1
    ket, bra = (t.reshape(shape).transpose(1, 0, 2).reshape(shape[1], -1) for t in (ket, tensor))
    return ket @ bra.conj().T


def contraction_seconds(tensor: Complexes) -> float:
    """Returns the predicted time of `contract`."""
    bonds = tensor.shape[:-1]
    return 1.5e-5 + tensor.size * (1.5e-10 * sum(bonds) + 2e-9 * len(bonds))


def _absorb(tensor: Complexes, messages: Sequence[Complexes | None], last: Complexes) -> Complexes:
    """Multiplies each axis by its matrix, if it has one. `last` is for the qubit's axis."""
    shape = tensor.shape
    # Each step moves the first axis to the end, so that all return to their places.
    for size, matrix in zip(shape, [*messages, last], strict=True):
        tensor = tensor.reshape(size, -1).T
        if matrix is not None:
            tensor = tensor @ matrix
    return tensor.reshape(shape)


def _gather(messages: list[Complexes], inputs: Sequence[int | None]) -> list[Complexes | None]:
    return [None if index is None else messages[index] for index in inputs]
