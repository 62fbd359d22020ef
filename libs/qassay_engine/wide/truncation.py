"""Races the truncating methods at typical points, and runs the best to convergence at others."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import Cost
from qassay_engine.errors import QassayError
from qassay_engine.resources import Resources
from qassay_engine.wide.interface import Limits, TruncatingSimulator
from qassay_engine.wide.ladder import ESTIMATE_LEVELS, Ladder
from qassay_engine.wide.plan import Variables, WidePlan
from qassay_engine.wide.summary import (
    CONVERGED_SHARE,
    SecondOpinion,
    SimulationSummary,
    TruncationErrors,
)

_AIMED_SHARE = CONVERGED_SHARE / 2
# Typical points are tried until they have taken this long.
_TYPICAL_SECONDS = 2.0
# A point may take this many times as long as the slowest of the typical ones, or the least time.
_SLACK, _LEAST_SECONDS = 4, 1.0
# Points this close in every parameter ask about one place, where a rough value is still of use.
_ONE_PLACE = 0.01


class _Record(NamedTuple):
    cost_error: float
    gradient_error: float
    length: float
    level: int


class TruncatedPlan(WidePlan):
    """A method that truncates afresh at each point, until its estimated error there is small.

    Args:
        trials: Its ladders at the typical points.
        rival: Another method's ladder at the first of them, if one gave a usable result.
    """

    def __init__(
        self, cost: Cost, engine: str, trials: list[Ladder], rival: Ladder | None, limits: Limits
    ) -> None:
        first, times = trials[0], [trial.seconds for trial in trials]
        self._simulator = first.simulator
        mean_seconds = math.fsum(times) / len(times)
        super().__init__(cost, engine, first.simulator.title, mean_seconds, limits.memory_bytes)
        has_converged = first.relative_error() < CONVERGED_SHARE
        seconds = max((_SLACK if has_converged else 1.5) * max(times), _LEAST_SECONDS)
        self._limits = limits._replace(seconds=min(limits.seconds, seconds))
        self._is_patient = first.is_patient
        usual_level = min(trial.level for trial in trials) if has_converged else 0
        self._first_level = max(usual_level + 1 - ESTIMATE_LEVELS, 0)
        self._typical_length = _root_mean_square(trial.length for trial in trials)
        self._second: SecondOpinion | None = None
        self._least_errors = np.zeros(2)
        if rival:
            gaps = abs(first.cost - rival.cost), first.length_of(first.gradient - rival.gradient)
            self._second = SecondOpinion(rival.simulator.title, gaps[1])
            # What the rival's own error cannot explain is laid at this method's door.
            self._least_errors = np.maximum(np.subtract(gaps, rival.errors), 0)
        self._records = list(map(self._record, trials))
        self._trials = {trial.point.tobytes(): trial for trial in trials}

    @property
    def summary(self) -> SimulationSummary:
        cost_errors, gradient_errors, lengths, levels = zip(*self._records, strict=True)
        if not any(cost_errors + gradient_errors):
            return self._summary
        errors = TruncationErrors(
            _root_mean_square(cost_errors),
            _root_mean_square(gradient_errors),
            max(_root_mean_square(lengths), self._typical_length),
            self._simulator.describe(max(levels)),
            self._second,
        )
        return self._summary._replace(errors=errors)

    def forget(self) -> None:
        """Leaves the points so far out of the summary. Call it before those that are reported."""
        self._records = []

    def values(self, work: None, points: Floats) -> Floats:
        return self.gradients(work, points)[0]

    def gradients(self, work: None, points: Floats) -> tuple[Floats, Floats]:
        ladders = list(map(self._converge, points))
        self._records.extend(map(self._record, ladders))
        gradients = np.array([ladder.gradient for ladder in ladders])
        return np.array([ladder.cost for ladder in ladders]), gradients

    def _converge(self, point: Floats) -> Ladder:
        if trial := self._trials.get(point.tobytes()):
            return trial
        # Where even the usual levels cost too much, lower ones still give an error to report.
        for first_level in dict.fromkeys([self._first_level, 0]):
            ladder = Ladder(
                self.cost,
                self._simulator,
                point,
                self._limits,
                first_level=first_level,
                is_patient=self._is_patient,
            )
            while _should_climb(ladder, self._typical_length):
                ladder.climb(self._typical_length)
            if ladder.has_estimate or (ladder.has_result and not first_level):
                return ladder
        raise QassayError(
            "too_many_qubits",
            f"At some of the weights, {self._simulator.title} gives no result in the time "
            "allowed. Keep the angles smaller, or use fewer layers.",
        )

    def _record(self, ladder: Ladder) -> _Record:
        cost_error, gradient_error = np.maximum(ladder.errors, self._least_errors).tolist()
        return _Record(cost_error, gradient_error, ladder.length, ladder.level)


def best_truncation(
    cost: Cost,
    simulators: Mapping[str, TruncatingSimulator],
    points: Floats,
    limits: Limits,
    resources: Resources,
) -> TruncatedPlan | None:
    """Returns the first method to converge, or else the nearest, unless all are hopeless.

    Args:
        simulators: Each under its engine's name.
        points: Typical ones, as points[point, parameter]. A slow method sees only the hardest.
    """
    points = _hardest_first(cost, points)
    start = partial(Ladder, cost, limits=limits, is_patient=np.ptp(points, 0).max() < _ONE_PLACE)
    ladders = {name: start(simulator, points[0]) for name, simulator in simulators.items()}
    while climbing := [ladder for ladder in ladders.values() if _should_climb(ladder)]:
        done = [ladder for ladder in ladders.values() if ladder.relative_error() < _AIMED_SHARE]
        next_ladder = min(climbing, key=lambda ladder: ladder.seconds)
        # The others go on for a second opinion, until they have had as long as the winner.
        enough = max(min((ladder.seconds for ladder in done), default=math.inf), _LEAST_SECONDS)
        if len(done) > 1 or next_ladder.seconds > enough:
            break
        resources.progress(0.0, f"Trying {next_ladder.simulator.title}")
        next_ladder.climb()
    usable = sorted(
        (item for item in ladders.items() if item[1].is_usable()),
        key=lambda item: (max(item[1].relative_error(), _AIMED_SHARE), item[1].seconds),
    )
    if not usable:
        return None
    (engine, best), *others = usable
    trials = [best]
    for point in points[1:]:
        if math.fsum(trial.seconds for trial in trials) > _TYPICAL_SECONDS:
            break
        trials.append(ladder := start(best.simulator, point))
        while _should_climb(ladder, best.length):
            ladder.climb(best.length)
        if not ladder.is_usable(best.length):
            return None
    return TruncatedPlan(cost, engine, trials, others[0][1] if others else None, limits)


def _hardest_first(cost: Cost, points: Floats) -> Floats:
    """Orders points by their distance from a Clifford circuit. One easy point proves little."""
    moving = Counter(r.angle for r in cost.cone if r.angle.variable is not None)
    values = Variables(cost).at(points)
    distances = np.zeros(len(points))
    for angle, count in moving.items():
        radians = angle.offset + angle.scale * values[:, angle.variable]
        distances += count * abs(np.sin(2 * radians))
    return points[np.argsort(-distances, kind="stable")]


def _should_climb(ladder: Ladder, least_length: float = 0.0) -> bool:
    return not ladder.is_stuck and ladder.relative_error(least_length) >= _AIMED_SHARE


def _root_mean_square(values: Iterable[float]) -> float:
    squares = [value**2 for value in values]
    return math.sqrt(math.fsum(squares) / len(squares))
