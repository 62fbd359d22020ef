"""Finds a cheap order in which to contract a network two tensors at a time."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.pauli import bits
from qassay_engine.wide.interface import Limits, TooCostlyError
from qassay_engine.wide.network.networks import Shape
from qassay_engine.wide.network.prices import ENTRY_BYTES, Pattern, price_of
from qassay_engine.wide.network.searches import MAX_WIDTH, anneal, eliminate

_MAX_INDICES = 12_000
_MAX_SLICED = 8
# A search seldom makes the first order cheaper by more than this factor.
_MOST_GAIN = 300
# The search may take this share of one gradient's time, and this long for one network.
_SEARCH_SHARE = 1.0
_MAX_SEARCH_SECONDS = 0.5
_MOVE_SECONDS = 30e-9
_MOVE_WORD_SECONDS = 5e-9
_COLD = np.zeros(8)


class Order(NamedTuple):
    """How to contract the networks of one shape.

    Attributes:
        steps: Each has the positions of two operands among the tensors and the earlier results.
        sliced: The indices that are fixed at each of their values in turn, to save memory.
    """

    steps: list[tuple[int, int, Pattern]]
    sliced: list[int]


class Tree(NamedTuple):
    """A contraction tree, in the arrays that `anneal` takes. Its last step is its root."""

    children: Integers
    indices: Integers
    step_seconds: Floats

    @property
    def seconds(self) -> float:
        return float(self.step_seconds.sum())

    def annealed(self, temperatures: Floats, seed: int = 0) -> "Tree":
        tree = Tree(self.children.copy(), self.indices.copy(), self.step_seconds.copy())
        anneal(*tree, temperatures, seed)
        return tree


def first_tree(shape: Shape) -> Tree:
    """Returns the tree of the order of least fill.

    Raises:
        TooCostlyError: The network is far too large.
    """
    return _tree_of(shape, _least_fill(shape, 1))


def best_order(shape: Shape, limits: Limits) -> Order:
    """Returns an order within the limit on memory. The costlier it is, the longer the search.

    Raises:
        TooCostlyError: No order was found within the limits.
    """
    tree = first_tree(shape)
    _require_time(tree.seconds / _MOST_GAIN, limits)
    tree = _improved(shape, tree)
    sliced: list[int] = []
    while True:
        _require_time(tree.seconds * 2 ** len(sliced), limits)
        masks = [int.from_bytes(row.tobytes(), "little") for row in tree.indices[:-1]]
        steps = _steps_of(tree, masks)
        scratch = max(price_of(pattern).scratch for pattern in {step[2] for step in steps})
        entries = sum(1 << mask.bit_count() for mask in masks[len(shape) :])
        if (entries + scratch) * ENTRY_BYTES <= limits.memory_bytes:
            return Order(steps, sliced)
        held: Counter[int] = Counter()
        for mask in masks:
            held.update(dict.fromkeys(bits(mask), 1 << mask.bit_count()))
        if len(sliced) == _MAX_SLICED or not held:
            raise TooCostlyError("a term's light cone needs too much memory")
        sliced.append(held.most_common(1)[0][0])
        tree.indices[:] &= ~_as_rows([1 << sliced[-1]], tree.indices.shape[1])
        tree = tree.annealed(_COLD)


def _require_time(seconds: float, limits: Limits) -> None:
    if seconds > limits.seconds:
        raise TooCostlyError("a term's light cone would take too long to contract")


def _improved(shape: Shape, tree: Tree) -> Tree:
    """Anneals for longer and longer, while that takes less time than the tree's contraction."""
    sweep_seconds = len(shape) * (_MOVE_SECONDS + _MOVE_WORD_SECONDS * tree.indices.shape[1])
    sweeps, spent = 100, 0.0
    while (spent := spent + sweeps * sweep_seconds) < min(
        _SEARCH_SHARE * tree.seconds, _MAX_SEARCH_SECONDS
    ):
        temperatures = np.concatenate([1 / np.linspace(3, 15, sweeps), _COLD])
        tree = min(tree, tree.annealed(temperatures, sweeps), key=lambda tree: tree.seconds)
        sweeps *= 2
    return tree


def _least_fill(shape: Shape, tries: int) -> list[int]:
    count = 1 + max(indices[-1] for indices in shape)
    if count > _MAX_INDICES:
        raise TooCostlyError("a term's light cone holds too many gates")
    linked = [0] * count
    for indices, mask in zip(shape, _masks_of(shape), strict=True):
        for index in indices:
            linked[index] |= mask
    neighbours = _as_rows([*linked, (1 << count) - 1], -(-count // 64))
    scores, lists = np.empty(count), np.empty((2, count), np.int64)
    best, least = None, np.inf
    for seed in range(tries):
        weights = 1 + np.random.default_rng(seed).random(count) if seed else np.ones(count)
        order = np.empty(count, np.int64)
        if (total := eliminate(neighbours.copy(), weights, scores, lists, order)) < least:
            best, least = order, total
    if best is None:
        raise TooCostlyError(f"a term's light cone needs a tensor of over 2^{MAX_WIDTH} entries")
    return best.tolist()  # type: ignore[no-any-return]


def _tree_of(shape: Shape, order: list[int]) -> Tree:
    """Sums each index in turn, by contracting the tensors that hold it from the smallest up."""
    masks = _masks_of(shape)
    position = dict(zip(order, range(len(order)), strict=True))
    buckets: list[list[tuple[int, int, int]]] = [[] for _ in range(len(order) + 1)]
    for node, (indices, mask) in enumerate(zip(shape, masks, strict=True)):
        buckets[min(map(position.__getitem__, indices))].append((len(indices), mask, node))
    children = []
    for bucket, index in zip(buckets, [*order, None], strict=True):
        bucket.sort()
        _, left, node = bucket[0]
        for _, mask, other in bucket[1:]:
            children.append((node, other))
            masks.append(masks[node] | masks[other])
            left, node = left | mask, len(masks) - 1
        if index is not None:
            left ^= 1 << index
            following = min(map(position.__getitem__, bits(left)), default=-1)
            buckets[following].append((left.bit_count(), left, node))
    # So far a step's mask has all indices below it. It keeps those that are also outside it.
    masks[-1] = 0
    for node, (a, b) in zip(range(len(masks) - 1, 0, -1), reversed(children), strict=False):
        masks[a], masks[b] = (
            masks[a] & (masks[node] | masks[b]),
            masks[b] & (masks[node] | masks[a]),
        )
    indices_by_node = _as_rows([*masks, 0], -(-len(order) // 64))
    return Tree(np.array(children), indices_by_node, np.empty(len(children))).annealed(_COLD)


def _steps_of(tree: Tree, masks: list[int]) -> list[tuple[int, int, Pattern]]:
    """Returns the tree's steps with each after its operands."""
    children = tree.children.tolist()
    leaf_count = len(masks) - len(children)
    nodes, pending = [], [len(masks) - 1]
    while pending:
        if (node := pending.pop()) >= leaf_count:
            nodes.append(node)
            pending += children[node - leaf_count]
    positions = list(range(len(masks)))
    steps = []
    for position, node in enumerate(reversed(nodes), leaf_count):
        a, b = children[node - leaf_count]
        positions[node] = position
        steps.append((positions[a], positions[b], _packed(masks[a], masks[b], masks[node])))
    return steps


def _packed(first: int, second: int, result: int) -> Pattern:
    """Renumbers a contraction's indices from 0."""
    union, bit = first | second, 1
    a = b = c = 0
    while union:
        lowest = union & -union
        union ^= lowest
        if first & lowest:
            a |= bit
        if second & lowest:
            b |= bit
        if result & lowest:
            c |= bit
        bit <<= 1
    return Pattern(a, b, c)


def _masks_of(shape: Shape) -> list[int]:
    return [sum(map((1).__lshift__, indices)) for indices in shape]


def _as_rows(masks: list[int], word_count: int) -> Integers:
    content = b"".join([mask.to_bytes(8 * word_count, "little") for mask in masks])
    return np.frombuffer(content, np.int64).reshape(-1, word_count).copy()
