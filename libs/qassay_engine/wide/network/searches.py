"""Compiled searches for a cheap order of contraction. A set of indices is a row of 64-bit words."""

from math import log

from qassay_engine.arrays import Floats, Integers
from qassay_engine.compiling import inline, inner, kernel
from qassay_engine.wide.network.prices import loop_and_blas_seconds

MAX_WIDTH = 40
"""No order is worth improving if one of its tensors has more indices than this."""

_NEVER = 1e30
_loop_and_blas_seconds = inline(loop_and_blas_seconds)


@inline
def _bit_count(word: int) -> int:
    # The compiler turns these lines into one instruction.
    word -= word >> 1 & 0x5555555555555555
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333)
    return (word + (word >> 4) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56


@inner
def _list_members(sets: Integers, row: int, members: Integers) -> int:
    """Writes a row's members, and returns their number."""
    count = 0
    for k in range(sets.shape[1]):
        word = sets[row, k]
        while word:
            members[count] = 64 * k + _bit_count(~word & word - 1)
            word &= word - 1
            count += 1
    return count


@inner
def _fill(neighbours: Integers, index: int, members: Integers) -> float:
    """Returns the links that eliminating an index would add, with a little for each neighbour."""
    degree = _list_members(neighbours, index, members)
    if degree > MAX_WIDTH:
        return _NEVER
    missing = 0
    for j in range(degree):
        for k in range(neighbours.shape[1]):
            missing += _bit_count(neighbours[index, k] & ~neighbours[members[j], k])
    return missing + degree / 64


@kernel
def eliminate(neighbours: Integers, scores: Floats, lists: Integers, order: Integers) -> bool:
    """Writes the order that always takes the least fill, and returns whether it is narrow enough.

    Args:
        neighbours: For each index, those that share a tensor with it, itself included. It is
            overwritten. One more row holds all indices.
        scores, lists: Room for one number, and for two rows of numbers, for each index.
    """
    count = len(order)
    members, inner_members = lists[0], lists[1]
    for position in range(count):
        # The last row holds the indices whose fill may have changed.
        for j in range(_list_members(neighbours, count, members)):
            scores[members[j]] = _fill(neighbours, members[j], inner_members)
        best = 0
        for index in range(count):
            if scores[index] <= scores[best]:
                best = index
        if scores[best] >= _NEVER:
            return False
        order[position], scores[best] = best, _NEVER
        neighbours[best, best >> 6] ^= 1 << (best & 63)
        for k in range(neighbours.shape[1]):
            neighbours[count, k] = 0
        degree = _list_members(neighbours, best, members)
        for j in range(degree):
            other = members[j]
            neighbours[other, best >> 6] ^= 1 << (best & 63)
            for k in range(neighbours.shape[1]):
                neighbours[other, k] |= neighbours[best, k]
                neighbours[count, k] |= neighbours[other, k]
    return True


@inner
def _take_smallest(indices: Integers, nodes: Integers, count: int) -> int:
    """Returns the node with the fewest indices among the first `count`, and moves it past them."""
    best, least = 0, 1 << 62
    for j in range(count):
        rank = nodes[j]
        for k in range(indices.shape[1]):
            rank += _bit_count(indices[nodes[j], k]) << 32
        if rank < least:
            best, least = j, rank
    nodes[best], nodes[count - 1] = nodes[count - 1], nodes[best]
    return int(nodes[count - 1])


@kernel
def grow_tree(
    order: Integers, holders: Integers, indices: Integers, children: Integers, lists: Integers
) -> None:
    """Sums each index in turn, by contracting the tensors that hold it from the smallest up.

    Args:
        holders: The number of tensors that hold each index. It is overwritten.
        indices, children: As for `anneal`. The rows of the steps are written.
        lists: Room for three rows, each with a number for every leaf and every index.
    """
    spare = len(indices) - 1
    live_count = result = spare - len(children)
    live, bucket, members = lists[0], lists[1], lists[2]
    for node in range(live_count):
        live[node] = node
    for position in range(len(order) + 1):
        # The last round multiplies the numbers that unconnected parts have left.
        index, count = order[position] if position < len(order) else -1, 0
        for j in range(live_count - 1, -1, -1):
            if index < 0 or indices[live[j], index >> 6] >> (index & 63) & 1:
                live_count -= 1
                bucket[count], live[j] = live[j], live[live_count]
                count += 1
        if not count:
            continue
        a = _take_smallest(indices, bucket, count)
        for left in range(count - 1, 0, -1):
            b = _take_smallest(indices, bucket, left)
            for k in range(indices.shape[1]):
                indices[result, k] = indices[a, k] | indices[b, k]
                indices[spare, k] = indices[a, k] & indices[b, k]
            for j in range(_list_members(indices, spare, members)):
                holders[members[j]] -= 1
                if holders[members[j]] == 1:
                    indices[result, members[j] >> 6] ^= 1 << (members[j] & 63)
            step = result - spare + len(children)
            children[step, 0], children[step, 1] = a, b
            a, result = result, result + 1
        live[live_count] = a
        live_count += 1


@kernel
def write_patterns(children: Integers, indices: Integers, patterns: Integers) -> None:
    """Fills rows of zeros with each step's `Pattern`, in which its indices are numbered from 0."""
    for step in range(len(children)):
        rows = children[step, 0], children[step, 1], len(indices) - 1 - len(children) + step
        bit = 1
        for k in range(indices.shape[1]):
            union = indices[rows[0], k] | indices[rows[1], k]
            while union:
                for j in range(3):
                    if indices[rows[j], k] & union & -union:
                        patterns[step, j] |= bit
                union &= union - 1
                bit <<= 1


@inner
def _step_seconds(indices: Integers, first: int, second: int, result: int) -> float:
    """Returns the time of the contraction of two rows into a third."""
    a = b = c = union = 0
    for k in range(indices.shape[1]):
        a += _bit_count(indices[first, k])
        b += _bit_count(indices[second, k])
        c += _bit_count(indices[result, k])
        union += _bit_count(indices[first, k] | indices[second, k])
    if union > 62:
        return _NEVER
    loop, blas = _loop_and_blas_seconds(a, b, c, union)
    return loop if loop < blas else blas


@kernel
def anneal(
    children: Integers, indices: Integers, seconds: Floats, temperatures: Floats, seed: int
) -> None:
    """Improves a tree in place by regrouping (A B) C as (A C) B, in a sweep for each temperature.

    Args:
        children: The operands of each step. The leaves come first and have no row.
        indices: Those of each leaf and step. One more row is room for a trial.
        seconds: Receives the time of each step.
        temperatures: The typical rise in the logarithm of two steps' time that is accepted.
    """
    trial = len(indices) - 1
    leaf_count = trial - len(children)
    for step in range(len(children)):
        a, b = children[step, 0], children[step, 1]
        seconds[step] = _step_seconds(indices, a, b, leaf_count + step)
    for sweep in range(len(temperatures)):
        for step in range(len(children)):
            seed = seed * 6364136223846793005 + 1442695040888963407
            # A cold sweep makes the same choices in like parts of different trees.
            choice = seed >> 62 if temperatures[sweep] else sweep
            side, moved = choice & 1, choice >> 1 & 1
            lower, c = children[step, side] - leaf_count, children[step, 1 - side]
            if lower < 0:
                continue
            a, b, result = children[lower, 1 - moved], children[lower, moved], leaf_count + step
            for k in range(indices.shape[1]):
                needed = indices[b, k] | indices[result, k]
                indices[trial, k] = (indices[a, k] | indices[c, k]) & needed
            below = _step_seconds(indices, a, c, trial)
            above = _step_seconds(indices, trial, b, result)
            ratio = (below + above) / (seconds[lower] + seconds[step])
            chance = ((seed >> 30 & 0xFFFFFFFF) + 1) / 4294967296.0
            if ratio < 0.999 or log(ratio) < -temperatures[sweep] * log(chance):
                children[lower, moved], children[step, 1 - side] = c, b
                seconds[lower], seconds[step] = below, above
                for k in range(indices.shape[1]):
                    indices[leaf_count + lower, k] = indices[trial, k]
