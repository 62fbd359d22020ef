"""One round of a search for a state or a unitary: reach the target, and then take blocks out."""

import math
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import NamedTuple

from qassay_discovery.circuit_edits.gate_sets import GateSet
from qassay_discovery.circuit_edits.routing import routed
from qassay_discovery.circuit_edits.skeleton import Pair, Skeleton
from qassay_discovery.circuit_edits.tidying import tidy
from qassay_discovery.circuit_edits.translating import textbook_circuit
from qassay_discovery.circuit_edits.walks import Fitted, Walker, WorkCounter, by_count, by_depth
from qassay_discovery.circuit_edits.windows import window_at
from qassay_engine.arrays import Complexes
from qassay_engine.circuit import Gate
from qassay_engine.fitting.fit import unitary_of

ROUND_WORK = 4e6
"""About the most microseconds that a round spends on shrinking."""

_TIDYING_WORK = 2e6
# A gain is sent this often, untidy as it is, so that a round that is cut short has one to show.
_REPORTING_WORK = 4e5
# A round gives up after this many steps of fits without a gain, times the number of edges
# and a power of the number of blocks. A walk on Toffoli's 6 blocks needs about 300 steps in all.
_PATIENCE = 2.6
_WINDOW_PATIENCE = 0.7
_WINDOW_TOLERANCE = 1e-17
_SHOWN_MISSES = 3


class SynthesisTask(NamedTuple):
    """What a circuit must do, and what it costs.

    Attributes:
        target: A unitary, or a state as one column.
        tolerance: The greatest infidelity that meets the threshold.
        cost: The config's name for `price`.
    """

    target: Complexes
    tolerance: float
    edges: Sequence[Pair]
    gate_set: GateSet
    cost: str
    price: Callable[[Sequence[Gate]], float]


class Found(NamedTuple):
    """A circuit, with the edits that made it by name and in words."""

    gates: list[Gate]
    operators: list[str]
    description: str


class SynthesisRound:
    """Yields circuits that are cheaper than a parent, and a few of the nearest misses."""

    def __init__(self, task: SynthesisTask, rng: Random, work: WorkCounter) -> None:
        self._task, self._rng, self._work = task, rng, work
        size = by_depth if task.cost == "depth" else by_count
        axes = task.gate_set.axes
        self._walker = Walker(task.target, task.tolerance, task.edges, axes, rng, work, size)
        # Where only some angles will do, the number of blocks does not settle a circuit's cost.
        self._is_choosy = task.cost == "t_count" or not task.gate_set.is_continuous
        self._price: tuple[float, ...] = (math.inf,)
        self._operators: dict[str, None] = {}
        self._offered_at = 0.0

    def run(self, parent: Skeleton, parent_gates: Sequence[Gate]) -> Iterator[Found]:
        walker, best = self._walker, parent
        if walker.fitter.infidelity(*parent.arrays()) <= self._task.tolerance:
            self._price = self._price_of(parent_gates)
        elif (reached := self._reach(parent)) is None:
            yield from self._misses(math.inf)
            return
        else:
            best = reached
            if self._work.spent > _REPORTING_WORK / 8:
                yield from self._offer(best, is_tidy=False)
        price, end = self._price, self._work.spent + ROUND_WORK
        # A much shorter circuit may share nothing with this one. Growing has tried for it already
        # if that is how this one was found.
        operator, fresh = "insert_block", None
        if operator not in self._operators:
            fresh = walker.grow(len(best.blocks) * 3 // 4, self._work.spent + ROUND_WORK / 5)
        if not fresh and len(best.blocks) > self._task.target.size // 2:
            fresh, operator = self._textbook(), "decompose"
        if fresh and walker.size(fresh) < walker.size(best):
            best, self._operators = fresh, {operator: None}
            yield from self._offer(best)
        while self._work.spent < end and (smaller := self._shrink(best, end)):
            best = smaller
            if self._is_choosy:
                yield from self._offer(best) or self._offer(self._tidy(best))
            elif self._work.spent > self._offered_at + _REPORTING_WORK:
                yield from self._offer(best)
        if best is not parent:
            yield from self._offer(self._tidy(best))
        if self._is_choosy or self._task.cost == "depth":
            yield from self._others_like(best)
        if self._price < price:
            yield from self._misses(len(best.blocks))

    def _reach(self, parent: Skeleton) -> Skeleton | None:
        """Returns a first circuit that meets the threshold, however long it is."""
        task, walker = self._task, self._walker
        if parent.blocks and walker.can_fit(len(parent.blocks)):
            retrained = walker.fit(parent)
            if retrained.infidelity <= task.tolerance:
                self._operators["retrain"] = None
                return retrained.skeleton
        self._operators["insert_block"] = None
        if grown := walker.grow(end=self._work.spent + 2 * ROUND_WORK):
            return grown
        self._operators = {"decompose": None}
        return self._textbook()

    def _textbook(self) -> Skeleton | None:
        task = self._task
        found = textbook_circuit(task.target) if task.gate_set.is_universal else None
        return routed(found, task.edges) if found else None

    def _shrink(self, skeleton: Skeleton, end: float) -> Skeleton | None:
        """Tries the cheapest kinds of edit first, and returns the first gain."""
        walker = self._walker
        if len((cancelled := skeleton.cancelled()).blocks) < len(skeleton.blocks):
            self._operators["cancel"] = None
            return cancelled
        # Fits of a small circuit are as quick as those of its windows, and see more.
        is_large = walker.step_work(len(skeleton.blocks)) > 300 or self._is_choosy
        has_windows = is_large and "move_block" not in self._operators
        if has_windows and (smaller := self._shrink_windows(skeleton, end - ROUND_WORK / 3)):
            self._operators["refit_window"] = None
            return smaller
        patience = min(_patience(walker, skeleton, _PATIENCE), end - self._work.spent)
        if walker.can_fit(1) and (smaller := walker.shrink(skeleton, patience)):
            self._operators |= {"remove_block": None, "move_block": None}
            return smaller
        return None

    def _shrink_windows(self, skeleton: Skeleton, end: float) -> Skeleton | None:
        found, task, count = skeleton, self._task, len(skeleton.blocks)
        for first in self._rng.sample(range(count), count):
            if self._work.spent > end:
                break
            window = window_at(found, first % max(len(found.blocks), 1), self._rng)
            self._work.spend(100 + len(found.blocks))
            if len((inside := window.inside).blocks) < 2:
                continue
            target, edges = unitary_of(*inside.arrays(), len(inside.last)), window.edges(task.edges)
            axes = task.gate_set.axes
            walker = Walker(target, _WINDOW_TOLERANCE, edges, axes, self._rng, self._work)
            while smaller := walker.shrink(inside, _patience(walker, inside, _WINDOW_PATIENCE)):
                inside = smaller
            if inside is window.inside:
                continue
            inside = tidy(inside, walker, task.gate_set, _TIDYING_WORK / 10)
            replaced = window.replaced(inside)
            if task.cost != "two_qubit_gates" or self._is_choosy:
                self._work.spend(200 * len(found.blocks))
                new, old = (self._price_of(task.gate_set.spell(s)) for s in (replaced, found))
                replaced = replaced if new < old else found
            if not (found := replaced).blocks:
                break
        return None if found is skeleton else found

    def _others_like(self, skeleton: Skeleton) -> Iterator[Found]:
        """Tries other circuits of about its size, whose one-qubit gates may cost less."""
        walker, count = self._walker, len(skeleton.blocks)
        end = self._work.spent + min(10 * _patience(walker, skeleton, _PATIENCE), ROUND_WORK)
        first, *rest = walker.size(skeleton)
        while walker.can_fit(count) and self._work.spent < end:
            self._work.spend(1000)
            limit = first + self._rng.choice((1, 1, 2, 3)), *rest
            if other := walker.walk(walker.random_start(limit), end, limit, walker.size):
                self._operators["move_block"] = None
                yield from self._offer(self._tidy(other))

    def _tidy(self, skeleton: Skeleton) -> Skeleton:
        if not self._walker.can_fit(len(skeleton.blocks)):
            return skeleton
        return tidy(skeleton, self._walker, self._task.gate_set, _TIDYING_WORK)

    def _offer(self, skeleton: Skeleton, *, is_tidy: bool = True) -> list[Found]:
        """Returns the circuit alone if it is the cheapest so far, and otherwise nothing."""
        gates = self._task.gate_set.spell(skeleton, is_tidy=is_tidy)
        if gates is None or (price := self._price_of(gates)) >= self._price:
            return []
        self._price, self._offered_at = price, self._work.spent
        words = f"reached the target with {len(skeleton.blocks)} entangling gates"
        return [Found(gates, list(self._operators), words)]

    def _misses(self, below: float) -> Iterator[Found]:
        """Yields the best fits with a few of the sizes that fell short, for the search's front."""
        front: list[Fitted] = []
        for count, found in sorted(self._walker.closest.items()):
            if count < below and (not front or found.infidelity < 0.999 * front[-1].infidelity):
                front.append(found)
        for skeleton, _ in front[-_SHOWN_MISSES:]:
            if gates := self._task.gate_set.spell(skeleton, is_tidy=False):
                words = f"came nearest to the target with {len(skeleton.blocks)} entangling gates"
                yield Found(gates, ["move_block"], words)

    def _price_of(self, gates: Sequence[Gate] | None) -> tuple[float, ...]:
        if gates is None:
            return (math.inf,)
        return self._task.price(gates), sum(len(gate.qubits) > 1 for gate in gates), len(gates)


def _patience(walker: Walker, skeleton: Skeleton, steps: float) -> float:
    count = len(skeleton.blocks)
    return steps * (math.pow(count, 2.5) + 14) * max(len(walker.edges), 1) * walker.step_work(count)
