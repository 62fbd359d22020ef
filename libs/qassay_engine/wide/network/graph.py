"""All the contractions of a cost, in which one that several cones need stands only once."""

from collections import defaultdict
from typing import NamedTuple

from qassay_engine.angles import Angle
from qassay_engine.wide.network.prices import Pattern, price_of

_MAX_SHARED_RANK = 18
_LEAF_SECONDS = 0.15e-6


class Leaf(NamedTuple):
    """The tensor whose entries are `even` · cos(angle / 2) + `odd` · sin(angle / 2)."""

    even: tuple[complex, ...]
    odd: tuple[complex, ...]
    angle: Angle


Step = tuple[int, int, Pattern]
"""The nodes of two operands, and how they are contracted."""


class Graph:
    """Numbered tensors, called nodes, each a leaf or a step that takes two earlier ones.

    Args:
        shared_entries: The most entries that may be offered for reuse, since those stay in memory.

    Attributes:
        sizes: Each node's number of entries.
        roots: The weight in the cost of each node that is a term's expectation, or a part of it.
        seconds: The predicted time of one gradient.
    """

    def __init__(self, shared_entries: int) -> None:
        self.sizes: list[int] = []
        self.leaves: dict[Leaf, int] = {}
        self.steps: dict[int, Step] = {}
        self.roots: defaultdict[int, float] = defaultdict(float)
        self.seconds = 0.0
        self._offered: dict[Step, int] = {}
        self._room = shared_entries

    def leaf(self, leaf: Leaf) -> int:
        node = self.leaves.setdefault(leaf, len(self.sizes))
        if node == len(self.sizes):
            self.sizes.append(len(leaf.even))
            self.seconds += _LEAF_SECONDS
        return node

    def constant(self, *entries: complex) -> int:
        return self.leaf(Leaf(entries, (0,) * len(entries), Angle()))

    def contract(self, first: int, second: int, pattern: Pattern) -> int:
        step = first, second, pattern
        if (node := self._offered.get(step)) is not None:
            return node
        node, size = len(self.sizes), 1 << pattern.result.bit_count()
        self.sizes.append(size)
        self.steps[node] = step
        self.seconds += price_of(pattern).seconds
        if size <= self._room and size <= 1 << _MAX_SHARED_RANK:
            self._offered[step] = node
            self._room -= size
        return node
