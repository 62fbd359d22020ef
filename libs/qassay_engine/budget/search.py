"""Searches for the cheapest schedule of one optimizer that reaches a goal.

Every candidate runs on the same starts and the same random numbers, so that a difference between
two is not luck. The one that is chosen still owes something to those seeds: see `confirmation`.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qassay_engine.budget.attempts import Runs
from qassay_engine.budget.schedule import Prices, Schedule
from qassay_engine.budget.trials import SEARCH_BATCH, Trials

# The search asks for more than a confirmation does, so that most confirmations pass.
_SEARCH_SUCCESS = 0.95
_MAX_STEPS = 1 << 16
_MAX_SHOTS = 1e15
_MAX_RATE_MOVES = 6
# Shots are known well enough within this factor, and another shape must save this much.
_SHOT_RESOLUTION = 1.4
_WORTHWHILE_SHARE = 0.6
_LONGEST_JUMP = 30
# The work of this many trials is kept for finding the shots, and for confirming the result.
_SHOT_TRIALS, _CONFIRMING_TRIALS = 3, 7

RESERVED_TRIALS = 1 + _SHOT_TRIALS + _CONFIRMING_TRIALS
"""A number of steps is tried only if the work that is left pays for this many trials of it."""


class Goal(NamedTuple):
    """The error to get within, and the smaller one that unlimited shots and steps leave."""

    error: float
    floor: float

    def scaled(self, factor: float) -> float:
        """Returns the error that lies this many times as far above the floor."""
        return self.floor + factor * (self.error - self.floor)


class ScheduleSearch:
    """The search for one optimizer.

    Attributes:
        longest: The schedule with the most steps that was tried on exact values, and its runs.
    """

    def __init__(self, trials: Trials, prices: Prices, goal: Goal, run_count: int) -> None:
        self._trials, self._prices, self._goal, self._count = trials, prices, goal, run_count
        self.longest: tuple[Schedule, Runs] | None = None

    def cheapest(self, first: Schedule, run_shots: float) -> Schedule | None:
        """Returns a schedule that reaches the goal on the search's seeds, if one is found.

        Args:
            first: A short schedule on exact values.
            run_shots: A guess at the shots of each circuit times the steps.
        """
        if not (exact := self._enough_steps(first)):
            return None
        best = self._fewest_shots(exact.with_shots(run_shots / exact.steps))
        while cheaper := next(filter(self._passes, self._cheaper_shapes(best)), None):
            best = self._fewest_shots(cheaper)
        return best

    def _enough_steps(self, schedule: Schedule) -> Schedule | None:
        """Doubles the steps on exact values, for as long as that spares restarts."""
        best = None
        while schedule.steps <= _MAX_STEPS and self._can_afford(schedule, RESERVED_TRIALS):
            schedule = self._best_rate(schedule)
            self.longest = schedule, self._run(schedule)
            # Half of the room above the floor is left for the shot noise.
            restarts = self._run(schedule).restarts_for(_SEARCH_SUCCESS, self._goal.scaled(0.5))
            if best and (not restarts or restarts >= best.restarts):
                break
            if restarts:
                best = schedule._replace(restarts=restarts)
            if restarts == 1:
                break
            schedule = schedule._replace(steps=2 * schedule.steps)
        return best

    def _best_rate(self, schedule: Schedule) -> Schedule:
        """Doubles or halves the learning rate while that helps, and while work is plentiful."""

        def badness(candidate: Schedule) -> float:
            errors = np.clip(self._run(candidate).errors, self._goal.scaled(0.25), 1e100)
            return float(np.log(errors).mean())

        first = schedule
        for factor in (2, 0.5):
            for _ in range(_MAX_RATE_MOVES):
                moved = schedule._replace(learning_rate=factor * schedule.learning_rate)
                is_affordable = self._can_afford(moved, 4 * RESERVED_TRIALS)
                if not is_affordable or badness(moved) > badness(schedule) - 0.05:
                    break
                schedule = moved
            if schedule != first:
                break
        return schedule

    def _fewest_shots(self, schedule: Schedule) -> Schedule:
        """Brackets the shots that just suffice. If none is seen to, it returns its next guess."""
        too_few, enough = 0.0, None
        while self._can_afford(schedule, 1 + _CONFIRMING_TRIALS) and schedule.shots < _MAX_SHOTS:
            error = self._run(schedule).quantile(_SEARCH_SUCCESS, schedule.restarts)
            if error <= self._goal.error:
                enough = schedule
            else:
                too_few = schedule.shots
            if enough and enough.shots <= max(_SHOT_RESOLUTION * too_few, too_few + 1):
                break
            if enough and too_few:
                schedule = schedule.with_shots(math.sqrt(too_few * enough.shots))
                continue
            # Near a minimum, the height above the floor falls as one over the shots.
            excess = (error - self._goal.floor) / max(self._goal.error - self._goal.floor, 1e-300)
            bounds = (1 / _LONGEST_JUMP, 0.5) if enough else (2, _LONGEST_JUMP)
            schedule = schedule.with_shots(schedule.shots * float(np.clip(excess, *bounds)))
        return enough or schedule

    def _cheaper_shapes(self, best: Schedule) -> Iterator[Schedule]:
        """Yields neighbours that cost clearly less, the likeliest to pass first."""
        rate, steps = best.learning_rate, best.steps
        longer = best._replace(steps=2 * steps).with_shots(best.shots / 2)
        shapes = [best._replace(learning_rate=rate / 2), longer._replace(learning_rate=rate / 2)]
        if best.perturbation:
            shapes.insert(0, best._replace(perturbation=2 * best.perturbation))
            shapes.append(best._replace(perturbation=best.perturbation / 2))
        shapes += [longer, best._replace(learning_rate=2 * rate)]
        cheaper = [shape.scaled(_WORTHWHILE_SHARE) for shape in shapes]
        shorter = best._replace(steps=max(round(steps * _WORTHWHILE_SHARE), 1))
        cheaper += [shorter, shorter._replace(learning_rate=2 * rate)]
        cheaper.append(best._replace(restarts=(best.restarts + 1) // 2))
        limit = 0.9 * self._prices.seconds(best)
        return (one for one in cheaper if self._prices.seconds(one) < limit)

    def _passes(self, schedule: Schedule) -> bool:
        if not self._can_afford(schedule, RESERVED_TRIALS):
            return False
        return self._run(schedule).success(self._goal.error, schedule.restarts) >= _SEARCH_SUCCESS

    def _can_afford(self, schedule: Schedule, trial_count: int) -> bool:
        return self._trials.can_afford(schedule, self._count, times=trial_count)

    def _run(self, schedule: Schedule) -> Runs:
        return self._trials.run(schedule._replace(restarts=1), self._count, SEARCH_BATCH)
