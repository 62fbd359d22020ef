"""Finds a cheap order in which to contract a network two tensors at a time."""

from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.wide.interface import Limits, TooCostlyError
from qassay_engine.wide.network.networks import Shape
from qassay_engine.wide.network.prices import ENTRY_BYTES, Pattern, price_of
from qassay_engine.wide.network.searches import (
    MAX_WIDTH,
    anneal,
    eliminate,
    grow_tree,
    write_patterns,
)

_MAX_INDICES = 12_000
_MAX_SLICED = 8
# The index to slice is the one that most entries of this many largest tensors depend on.
_WEIGHED_TENSORS = 200
# A search seldom makes the first order cheaper by more than this factor.
_MOST_GAIN = 300
_MAX_SEARCH_SECONDS = 0.5
_MOVE_SECONDS = 30e-9
_MOVE_WORD_SECONDS = 5e-9
_TENSOR_SECONDS = 8e-6
_COLD = np.zeros(8)
# Most steps have one of a few patterns, which they can share.
_pattern = lru_cache(1 << 12)(Pattern)


class Order(NamedTuple):
    """How to contract the networks of one shape.

    Attributes:
        steps: Each has the positions of two operands among the tensors and the earlier results.
        sliced: The indices that are fixed at each of their values in turn, to save memory.
        planning_seconds: The predicted time of finding this order.
    """

    steps: list[tuple[int, int, Pattern]]
    sliced: list[int]
    planning_seconds: float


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
    members = np.fromiter(chain.from_iterable(shape), np.int64)
    owners = np.arange(len(shape)).repeat(list(map(len, shape)))
    holders = np.bincount(members)
    if (count := len(holders)) > _MAX_INDICES:
        raise TooCostlyError("a term's light cone holds too many gates")
    indices = _as_sets(owners, members, 2 * len(shape), count)
    neighbours = _as_sets(count, np.arange(count), count + 1, count)
    np.bitwise_or.at(neighbours, members, indices[owners])
    order, lists = np.empty(count, np.int64), np.empty((3, count + len(shape)), np.int64)
    if not eliminate(neighbours, np.empty(count), lists, order):
        raise TooCostlyError(f"a term's light cone needs a tensor of over 2^{MAX_WIDTH} entries")
    children = np.empty((len(shape) - 1, 2), np.int64)
    grow_tree(order, holders, indices, children, lists)
    return Tree(children, indices, np.empty(len(children))).annealed(_COLD)


def best_order(shape: Shape, limits: Limits, effort: float) -> Order:
    """Returns an order within the limit on memory. The costlier it is, the longer the search.

    Args:
        effort: The time that the search may take, as a multiple of that of the contraction.

    Raises:
        TooCostlyError: No order was found within the limits.
    """
    tree = first_tree(shape)
    _require_time(tree.seconds / _MOST_GAIN, limits)
    tree, search_seconds = _improved(tree, effort)
    sliced: list[int] = []
    while True:
        _require_time(tree.seconds * 2 ** len(sliced), limits)
        steps = _steps_of(tree)
        sizes = 2.0 ** np.bitwise_count(tree.indices[:-1].view(np.uint64)).sum(axis=1)
        scratch = max(price_of(pattern).scratch for pattern in {step[2] for step in steps})
        if (sizes[len(shape) :].sum() + scratch) * ENTRY_BYTES <= limits.memory_bytes:
            return Order(steps, sliced, search_seconds + _TENSOR_SECONDS * len(shape))
        if len(sliced) == _MAX_SLICED or sizes.max() == 1:
            raise TooCostlyError("a term's light cone needs too much memory")
        largest = np.argsort(-sizes, kind="stable")[:_WEIGHED_TENSORS]
        held = np.unpackbits(tree.indices[largest].view(np.uint8), axis=1, bitorder="little")
        sliced.append(int(np.argmax(sizes[largest] @ held)))
        tree.indices[:] &= ~_as_sets(0, np.array(sliced), 1, held.shape[1])
        tree = tree.annealed(_COLD)


def _require_time(seconds: float, limits: Limits) -> None:
    if seconds > limits.seconds:
        raise TooCostlyError("a term's light cone would take too long to contract")


def _improved(tree: Tree, effort: float) -> tuple[Tree, float]:
    """Anneals for longer and longer, and returns the best tree with the search's predicted time."""
    word_count = tree.indices.shape[1]
    sweep_seconds = len(tree.children) * (_MOVE_SECONDS + _MOVE_WORD_SECONDS * word_count)
    sweeps, spent = 100, 0.0
    while spent + sweeps * sweep_seconds < min(effort * tree.seconds, _MAX_SEARCH_SECONDS):
        temperatures = np.concatenate([1 / np.linspace(3, 15, sweeps), _COLD])
        tree = min(tree, tree.annealed(temperatures, sweeps), key=lambda tree: tree.seconds)
        spent += sweeps * sweep_seconds
        sweeps *= 2
    return tree, spent


def _steps_of(tree: Tree) -> list[tuple[int, int, Pattern]]:
    """Returns the tree's steps with each after its operands."""
    children, leaf_count = tree.children.tolist(), len(tree.children) + 1
    order, pending = [], [2 * len(children)]
    while pending:
        if (step := pending.pop() - leaf_count) >= 0:
            order.append(step)
            pending += children[step]
    steps = np.array(order[::-1])
    positions = np.concatenate([np.arange(leaf_count), leaf_count + np.argsort(steps)])
    patterns = np.zeros((len(steps), 3), np.int64)
    write_patterns(tree.children, tree.indices, patterns)
    firsts, seconds = positions[tree.children[steps]].T.tolist()
    return list(zip(firsts, seconds, map(_pattern, *patterns[steps].T.tolist()), strict=True))


def _as_sets(rows: Integers | int, members: Integers, row_count: int, count: int) -> Integers:
    """Returns sets of indices below `count`, with each member in the row that is given for it."""
    sets = np.zeros((row_count, -(-count // 64)), np.int64)
    np.bitwise_or.at(sets, (np.asarray(rows), members >> 6), 1 << (members & 63))
    return sets
