"""The errors that are left with unlimited shots and steps."""

import contextlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.budget.attempts import MAX_RESTARTS
from qassay_engine.budget.problem import BudgetProblem
from qassay_engine.draws import draw_points
from qassay_engine.errors import QassayError
from qassay_engine.resources import Resources
from qassay_engine.training.analysis import TrainingSchedule
from qassay_engine.training.objective import Objective
from qassay_engine.training.optimizers import train_restarts

REFINING_GRADIENTS = 300
"""About the most gradients that L-BFGS takes to finish one restart."""

_SURE_SHARE = 0.95


class Floors(NamedTuple):
    """Heights above the aim. Each is infinite if no restart ends in the sector.

    Attributes:
        noiseless: The least in size that training without noise gets.
        reported: That of the least noisy cost.
        true: That of the same angles without noise.
        attainable: The least size of the judged error that nearly every attempt gets within.
        point: The angles of `reported`.
    """

    noiseless: float
    reported: float
    true: float
    attainable: float
    point: Floats


def find_floors(problem: BudgetProblem, schedule: TrainingSchedule, resources: Resources) -> Floors:
    """Trains on exact gradients, and takes each restart on to its local minimum."""
    scale = problem.noiseless.scale or 1.0
    points = _refined(problem.true, problem.noiseless.points, scale, resources.between(0, 0.1))
    noiseless = min(problem.true_errors(points).tolist(), key=abs)
    if problem.reported is not problem.true:
        starts = draw_points(len(points), points.shape[1], problem.init, problem.seed)
        steps, rate = schedule.step_count, schedule.learning_rate
        found = train_restarts(problem.reported, starts, steps, rate, resources.between(0.1, 0.6))
        points = _refined(problem.reported, found.points, scale, resources.between(0.6, 1))
    runs = problem.judge(points)
    best = int(runs.readings.argmin())
    return Floors(
        noiseless=noiseless,
        reported=float(runs.readings[best]) - (problem.noiseless.aim or 0.0),
        true=float(problem.true_errors(points[best : best + 1])[0]),
        attainable=min(runs.quantile(_SURE_SHARE, count) for count in range(1, MAX_RESTARTS + 1)),
        point=points[best],
    )


def _refined(objective: Objective, points: Floats, scale: float, resources: Resources) -> Floats:
    from scipy.optimize import minimize  # Slow to import.

    def refine(start: Floats) -> Floats:
        [first] = objective.values(start[None])

        def relative(point: Floats) -> tuple[float, Floats]:
            costs, gradients = objective.gradients(point[None])
            return (costs[0] - first) / scale, gradients[0] / scale

        limits = {"maxfun": REFINING_GRADIENTS, "ftol": 1e-14, "gtol": 1e-8, "maxcor": 30}
        # A trial step may leave the range in which an angle is defined.
        with contextlib.suppress(QassayError):
            found = minimize(relative, start, jac=True, method="L-BFGS-B", options=limits)
            return np.asarray(found.x if found.fun < 0 else start)
        return start

    one_thread = replace(resources, thread_count=1)
    return np.array(list(one_thread.map(refine, points, "Finding the least error")))
