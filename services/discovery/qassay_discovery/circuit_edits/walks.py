"""Walks among skeletons by inserting, moving and removing blocks, with a fit after each edit.

Each fit starts from its parent's gates. All limits are on counted work, so a seed repeats exactly.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from qassay_discovery.circuit_edits.skeleton import (
    IDENTITY,
    Pair,
    Skeleton,
    Step,
    X,
    Y,
    Z,
    rotation,
)
from qassay_engine.arrays import Complexes
from qassay_engine.fitting.fit import Fitter

Size = tuple[int, ...]

# A fit whose steps take longer than this many microseconds is not tried.
_MAX_STEP_WORK = 25_000
_SOLVED = 1e-18
# An edit that multiplies the infidelity by e^x is taken with probability e^(−x / this).
_TEMPERATURE = 0.15
_NEARLY = 0.02
# Growing spends this many steps for each block on a size, and at most this much work.
_GROWING_STEPS, _MAX_GROWING_WORK = 15, 4e5
_S = rotation(Z, math.pi / 2)


class Fitted(NamedTuple):
    skeleton: Skeleton
    infidelity: float


class WorkCounter:
    """Adds up the work of fits, in about microseconds."""

    def __init__(self) -> None:
        self.spent = 0.0

    def spend(self, work: float) -> None:
        self.spent += work


def by_count(skeleton: Skeleton) -> Size:
    return (len(skeleton.blocks),)


def by_depth(skeleton: Skeleton) -> Size:
    return skeleton.depth(), len(skeleton.blocks)


class Walker:
    """Looks for small skeletons that reach one target.

    Args:
        target: A unitary, or a state as one column.
        tolerance: The greatest infidelity that counts as reaching it.
        edges: The pairs of qubits that a block may join.
        axes: Those about which one-qubit gates may turn: all three, or only `Y`.
        size: What is to be made small.

    Attributes:
        closest: For each number of blocks, the best fit so far that missed.
    """

    def __init__(
        self,
        target: Complexes,
        tolerance: float,
        edges: Sequence[Pair],
        axes: int,
        rng: Random,
        work: WorkCounter,
        size: Callable[[Skeleton], Size] = by_count,
    ) -> None:
        self.fitter = Fitter(target, work.spend)
        self.tolerance, self.edges, self.axes, self.size = tolerance, edges, axes, size
        self.rng, self.work = rng, work
        self.closest: dict[int, Fitted] = {}

    def step_work(self, block_count: int) -> float:
        return self.fitter.step_work(4 * block_count + 3 * self.fitter.qubit_count)

    def can_fit(self, block_count: int) -> bool:
        return self.step_work(block_count) <= _MAX_STEP_WORK

    def fit(self, skeleton: Skeleton) -> Fitted:
        wires, gates = skeleton.arrays(self.axes)
        gates, error = self.fitter.fit(wires, gates, enough=_SOLVED)
        if _SOLVED < error < _NEARLY:
            gates, error = self.fitter.fit(wires, gates, enough=_SOLVED, least_gain=0.004)
        found, count = Fitted(skeleton.with_gates(gates), error), len(skeleton.blocks)
        if self.tolerance < error <= self.closest.get(count, found).infidelity:
            self.closest[count] = found
        return found

    def grow(self, below: float = math.inf, end: float = math.inf) -> Skeleton | None:
        """Takes short walks from ever more layers of blocks, and returns the first hit.

        One block at a time would gain nothing on a state such as GHZ until the last is in place.

        Args:
            below, end: A number of blocks and a total of work at which to give up.
        """
        count = 0
        while self.can_fit(count) and count < below and self.work.spent < end:
            start = self.fit(self._random(list(itertools.islice(self._layers(), count))))
            effort = min(_GROWING_STEPS * count * self.step_work(count), _MAX_GROWING_WORK)
            if hit := self.walk(start, self.work.spent + effort, (count + 1,), by_count):
                return hit
            # With twice as many angles as the target has numbers, more blocks will not help.
            if not self.edges or count > self.fitter.target.size:
                break
            count += max(1, self.fitter.qubit_count - 1, count // 3)
        return None

    def shrink(self, parent: Skeleton, patience: float) -> Skeleton | None:
        """Returns a smaller skeleton that reaches the target, if about that much work finds one."""
        limit, began = self.size(parent), self.work.spent
        starts = []
        if self.can_fit(len(parent.blocks)):
            for pruned in self._prunings(parent):
                starts.append(found := self.fit(pruned))
                if found.infidelity <= self.tolerance:
                    return found.skeleton
                if self.work.spent > began + patience / 4:
                    break
        starts.sort(key=lambda found: found.infidelity)
        # Every other walk starts afresh, in case the parent's neighbourhood is a trap.
        for number, share in enumerate((0.35, 0.65, 0.85, 1) if parent.blocks else ()):
            is_near = number % 2 == 0 and number // 2 < len(starts)
            start = starts[number // 2] if is_near else self.random_start(limit)
            if hit := self.walk(start, began + share * patience, limit, self.size):
                return hit
        return None

    def random_start(self, limit: Size) -> Fitted:
        """Returns the fit of a random skeleton that is just under a size."""
        pairs: list[Pair] = []
        while self.edges and self.can_fit(len(pairs) + 1):
            longer = [*pairs, self.rng.choice(self.edges)]
            if self.size(Skeleton.from_steps(longer, self.fitter.qubit_count)) >= limit:
                break
            pairs = longer
        return self.fit(self._random(pairs))

    def walk(
        self, here: Fitted, end: float, limit: Size, size: Callable[[Skeleton], Size]
    ) -> Skeleton | None:
        """Anneals among skeletons under a size, until one is a hit or the work passes `end`."""
        while here.infidelity > self.tolerance:
            if self.work.spent > end:
                return None
            self.work.spend(20 + 5 * len(here.skeleton.blocks))
            has_room = size is not by_count or len(here.skeleton.blocks) + 1 < limit[0]
            edits = self._edits(here.skeleton, has_room)
            if not (edited := next((one for one in edits if size(one) < limit), None)):
                continue
            found, allowed = self.fit(edited), math.exp(_TEMPERATURE * self.rng.expovariate(1))
            if _odds(found.infidelity) < _odds(here.infidelity) * allowed:
                here = found
        return here.skeleton

    def _prunings(self, parent: Skeleton) -> Iterator[Skeleton]:
        """Yields it without each block, and without each two that are next on one pair."""
        for place in self.rng.sample(range(len(parent.blocks)), len(parent.blocks)):
            pair = set(parent.blocks[place].pair)
            yield (pruned := self._without(parent, place))
            later = range(place, len(pruned.blocks))
            after = next((k for k in later if pair & set(pruned.blocks[k].pair)), None)
            if after is not None and set(pruned.blocks[after].pair) == pair:
                yield self._without(pruned, after)

    def _edits(self, skeleton: Skeleton, has_room: bool) -> Iterator[Skeleton]:
        """Yields an edit or two. The caller takes the first that is small enough."""
        count, drawn = len(skeleton.blocks), self.rng.random()
        if has_room and drawn < 0.5 and self.edges and self.can_fit(count + 1):
            yield self._with(skeleton, self.rng.randint(0, count))
        if not count:
            yield self._random([])
            return
        edited = self._without(skeleton, place := self.rng.randrange(count))
        if drawn < 0.92:
            place = place if self.rng.random() < 0.3 else self.rng.randrange(count)
            edited = self._with(edited, place)
        yield edited

    def _without(self, skeleton: Skeleton, place: int) -> Skeleton:
        pair, gates = skeleton.blocks[place]
        near = self._near_cz()
        return skeleton.spliced(place, 1, zip(pair, (near @ gate for gate in gates), strict=True))

    def _with(self, skeleton: Skeleton, place: int) -> Skeleton:
        pair, near = self.rng.choice(self.edges), self._near_cz()
        turns = [(qubit, self._random_gate()) for qubit in pair]
        back = [(qubit, gate.conj().T @ near) for qubit, gate in turns]
        return skeleton.spliced(place, 0, [*turns, pair, *back])

    def _near_cz(self) -> Complexes:
        """Returns a gate that, on both qubits, is as near to a CZ as one-qubit gates come."""
        return self.rng.choice((_S, _S.conj())) if self.axes & Z else IDENTITY

    def _layers(self) -> Iterator[Pair]:
        """Yields the edges again and again, those between neighbouring numbers first."""
        yield from sorted(self.edges, key=lambda edge: abs(edge[0] - edge[1]))
        while self.edges:
            yield from self.rng.sample(self.edges, len(self.edges))

    def _random(self, pairs: Sequence[Pair]) -> Skeleton:
        width = self.fitter.qubit_count
        steps: list[Step] = [(qubit, self._random_gate()) for qubit in range(width)]
        for pair in pairs:
            steps += [pair, *((qubit, self._random_gate()) for qubit in pair)]
        return Skeleton.from_steps(steps, width)

    def _random_gate(self) -> Complexes:
        w, x, y, z = (self.rng.gauss() if self.axes & k else 0.0 for k in (Y, X, Y, Z))
        rows = [[complex(w, -z), complex(-y, -x)], [complex(y, -x), complex(w, z)]]
        return np.asarray(np.array(rows) / math.hypot(w, x, y, z))


def _odds(infidelity: float) -> float:
    """Returns a measure of error whose ratios are telling both near the target and far from it."""
    return infidelity / math.sqrt(max(1 - infidelity, 1e-12))
