"""Tests a schedule on seeds that had no part in choosing it, and brackets what is needed."""

import math
from collections.abc import Callable
from typing import NamedTuple

from qassay_engine.budget.attempts import Runs
from qassay_engine.budget.schedule import Schedule
from qassay_engine.budget.search import Goal
from qassay_engine.budget.trials import Trials
from qassay_engine.budget.wording import SUCCESS_RATE

# A test has this many times the runs of one trial of the search.
_TEST_SIZE = 3
_MAX_TESTS = 8


class Check(NamedTuple):
    """A schedule, and how its attempts fare on fresh seeds."""

    schedule: Schedule
    runs: Runs
    success: float
    success_interval: tuple[float, float]


class Confirmation(NamedTuple):
    """The tests of one optimizer's schedule.

    Attributes:
        passed: The first that succeeds often enough, if any does.
        too_little, ample: A cheaper one whose interval lies wholly below that rate, and one whose
            interval lies wholly above it. Each is None if the work ran out first.
        checks: All that were made.
    """

    passed: Check | None
    too_little: Check | None
    ample: Check | None
    checks: list[Check]

    def interval(self, price: Callable[[Schedule], float]) -> tuple[float, float]:
        """Returns the price of too little and of ample, or 0 and infinity for those not found."""
        low = price(self.too_little.schedule) if self.too_little else 0.0
        return low, price(self.ample.schedule) if self.ample else math.inf


def confirm(trials: Trials, schedule: Schedule, goal: Goal, run_count: int) -> Confirmation:
    """Raises the schedule until it passes, and then tests cheaper and dearer ones."""
    checks: list[Check] = []

    def check(candidate: Schedule, count: int) -> Check | None:
        if not trials.can_afford(candidate, count):
            return None
        runs, restarts = trials.run(candidate, count, trials.fresh_batch()), candidate.restarts
        interval = runs.success_interval(goal.error, restarts)
        checks.append(Check(candidate, runs, runs.success(goal.error, restarts), interval))
        return checks[-1]

    def raise_until(found: Check | None, is_enough: Callable[[Check], bool]) -> Check | None:
        for _ in range(_MAX_TESTS):
            if not found or is_enough(found):
                return found
            found = check(_raised(found, goal), _TEST_SIZE * run_count)
        return None

    first = check(schedule, _TEST_SIZE * run_count)
    if not (passed := raise_until(first, lambda one: one.success >= SUCCESS_RATE)):
        return Confirmation(None, None, None, checks)
    too_little, cheaper = None, passed.schedule
    for _ in range(_MAX_TESTS):
        cheaper = cheaper.scaled(0.4)
        if not (found := check(cheaper, run_count)) or found.success_interval[1] < SUCCESS_RATE:
            too_little = found
            break
    ample = raise_until(passed, lambda one: one.success_interval[0] >= SUCCESS_RATE)
    return Confirmation(passed, too_little, ample, checks)


def _raised(failed: Check, goal: Goal) -> Schedule:
    """Returns more restarts if runs are stuck far from the goal, and else more shots and steps."""
    schedule = failed.schedule
    restarts = failed.runs.restarts_for((1 + SUCCESS_RATE) / 2, goal.scaled(4)) or 0
    if restarts > schedule.restarts:
        return schedule._replace(restarts=restarts)
    more = schedule.restarts // 4
    longer = schedule._replace(steps=math.ceil(1.25 * schedule.steps))
    return longer._replace(restarts=schedule.restarts + more).with_shots(1.5 * schedule.shots)
