"""Simulates the runs of a schedule, and keeps count of the work that this takes."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from qassay_engine.budget.attempts import Runs
from qassay_engine.budget.problem import BudgetProblem
from qassay_engine.budget.schedule import Schedule
from qassay_engine.draws import draw_points, side_generator
from qassay_engine.training.objective import Objective
from qassay_engine.training.optimizers import Shots, adam_seconds, run_adam, run_spsa, spsa_seconds
from qassay_engine.training.shot_noise import ShotNoise

SEARCH_BATCH = 0
"""The seeds that choose a schedule. Every other batch is used once, to test one."""

_PURPOSE = 22
# The Python time of one step of a batch, and of one run's share of it for each rotation.
_STEP_SECONDS = 8e-5
_ROTATION_SECONDS = 5e-8


def _trial_seconds(objective: Objective, noise: ShotNoise, schedule: Schedule, count: int) -> float:
    """Returns the predicted time of that many runs. It does not depend on the machine."""
    seconds_of = adam_seconds if schedule.optimizer == "adam" else spsa_seconds
    overhead = schedule.steps * (_STEP_SECONDS + count * noise.rotation_count * _ROTATION_SECONDS)
    return overhead + count * seconds_of(objective, schedule.steps, noise)


class Trials:
    """One optimizer's simulations.

    Args:
        progress: Is told the share of the allowance that is spent.

    Attributes:
        allowance: The predicted seconds that they may take in all.
    """

    def __init__(self, problem: BudgetProblem, progress: Callable[[float], None]) -> None:
        self._problem, self._progress = problem, progress
        self.allowance = self._spent = 0.0
        self._known: dict[tuple[Schedule, int, int], Runs] = {}
        self._batches = itertools.count(SEARCH_BATCH + 1)

    def fresh_batch(self) -> int:
        """Returns a batch of seeds that nothing has used."""
        return next(self._batches)

    def can_afford(self, schedule: Schedule, count: int, times: int = 1) -> bool:
        return self._spent + times * self._seconds(schedule, count) <= self.allowance

    def run(self, schedule: Schedule, count: int, batch: int) -> Runs:
        """Returns how that many runs end. A batch has its own starts and its own shot noise."""
        if (key := (schedule, count, batch)) not in self._known:
            self._known[key] = self._simulate(schedule, count, batch)
        return self._known[key]

    def _simulate(self, schedule: Schedule, count: int, batch: int) -> Runs:
        problem, step_seconds = self._problem, self._seconds(schedule, count) / schedule.steps

        def spend() -> None:
            self._spent += step_seconds
            self._progress(min(self._spent / self.allowance, 1.0))

        generator = side_generator(problem.seed, _PURPOSE, batch)
        weight_count = problem.reported.cost.circuit.weight_count
        starts = draw_points(count, weight_count, problem.init, int(generator.integers(2**63)))
        shots = Shots(schedule.shots, problem.noise, generator)
        if schedule.optimizer == "adam":
            points = run_adam(problem.reported, starts, schedule.rates, shots, spend).points
        else:
            rates, perturbation = schedule.rates, schedule.perturbation
            points = run_spsa(problem.reported, starts, rates, perturbation, shots, spend)
        # A single run has no reading, but the search may ask how several such runs would fare.
        reading = problem.prices.selection_shots(schedule._replace(restarts=2))
        deviations = np.sqrt(problem.noise.variances(points)) / math.sqrt(reading)
        return problem.judge(points, deviations * generator.standard_normal(count))

    def _seconds(self, schedule: Schedule, count: int) -> float:
        return _trial_seconds(self._problem.reported, self._problem.noise, schedule, count)
