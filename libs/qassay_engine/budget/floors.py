"""The errors that are left with unlimited shots and steps."""

import contextlib
import itertools
from functools import partial
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.budget.attempts import MAX_RESTARTS
from qassay_engine.budget.lockstep import Gradient, in_lockstep
from qassay_engine.budget.problem import BudgetProblem
from qassay_engine.draws import draw_points
from qassay_engine.errors import QassayError
from qassay_engine.resources import Resources
from qassay_engine.training.analysis import TrainingSchedule
from qassay_engine.training.objective import Objective
from qassay_engine.training.optimizers import GROUP_SIZE, train_restarts

# L-BFGS finishes a restart in at most about so many gradients, or the fewer if they are slow.
_REFINING_GRADIENTS, _FEWEST_GRADIENTS = 300, 30
# Past this predicted time, the noisy cost is minimized only from the best noiseless angles.
_MAX_SECONDS = 100
_BEST_RUNS = 2
_SURE_SHARE = 0.95


class Floors(NamedTuple):
    """Heights above the aim. Each is infinite if no restart ends in the sector.

    Attributes:
        noiseless: The least in size that training without noise gets.
        reported: That of the least noisy cost.
        true: That of the same angles without noise.
        attainable: The least size of the judged error that nearly every attempt gets within.
        point: The angles of `reported`.
        is_shortcut: Whether those were sought only near the best noiseless angles.
    """

    noiseless: float
    reported: float
    true: float
    attainable: float
    point: Floats
    is_shortcut: bool


def least_floor_seconds(objective: Objective) -> float:
    """Returns the predicted time on one core that finding the floors takes at the very least."""
    return _BEST_RUNS * _FEWEST_GRADIENTS * objective.gradient_seconds


def find_floors(problem: BudgetProblem, schedule: TrainingSchedule, resources: Resources) -> Floors:
    """Trains on exact gradients, and takes each restart on to its local minimum."""
    refine = partial(_refined, scale=problem.noiseless.scale or 1.0)
    points = refine(problem.true, problem.noiseless.points, resources.between(0, 0.1))
    errors = problem.true_errors(points)
    noiseless = min(errors.tolist(), key=abs)
    steps, seconds = schedule.step_count, problem.reported.gradient_seconds
    has_noise = problem.reported is not problem.true
    is_shortcut = has_noise and len(points) * (steps + _REFINING_GRADIENTS) * seconds > _MAX_SECONDS
    if is_shortcut:
        best_points = points[np.argsort(errors, kind="stable")[:_BEST_RUNS]]
        points = refine(problem.reported, best_points, resources.between(0.1, 1))
    elif has_noise:
        starts = draw_points(len(points), points.shape[1], problem.init, problem.seed)
        share = resources.between(0.1, 0.6)
        found = train_restarts(problem.reported, starts, steps, schedule.learning_rate, share)
        points = refine(problem.reported, found.points, resources.between(0.6, 1))
    runs = problem.judge(points)
    best = int(runs.readings.argmin())
    return Floors(
        noiseless=noiseless,
        reported=float(runs.readings[best]) - (problem.noiseless.aim or 0.0),
        true=float(problem.true_errors(points[best : best + 1])[0]),
        attainable=min(runs.quantile(_SURE_SHARE, count) for count in range(1, MAX_RESTARTS + 1)),
        point=points[best],
        is_shortcut=is_shortcut,
    )


def _refined(objective: Objective, points: Floats, resources: Resources, scale: float) -> Floats:
    from scipy.optimize import minimize  # Slow to import.

    affordable = int(_MAX_SECONDS / (len(points) * objective.gradient_seconds))
    most = min(max(affordable, _FEWEST_GRADIENTS), _REFINING_GRADIENTS)
    taken, activity = itertools.count(1), "Finding the least error"

    def refine(start: Floats, gradient_at: Gradient) -> Floats:
        first, _ = gradient_at(start)

        def relative(point: Floats) -> tuple[float, Floats]:
            resources.progress(min(next(taken) / (most * len(points)), 1.0), activity)
            cost, gradient = gradient_at(point)
            return (cost - first) / scale, gradient / scale

        limits = {"maxfun": most, "ftol": 1e-14, "gtol": 1e-8, "maxcor": 30}
        # A trial step may leave the range in which an angle is defined.
        with contextlib.suppress(QassayError):
            found = minimize(relative, start, jac=True, method="L-BFGS-B", options=limits)
            return np.asarray(found.x if found.fun < 0 else start)
        return start

    size = GROUP_SIZE if objective.has_lanes else 1
    groups = [points[first : first + size] for first in range(0, len(points), size)]
    refine_group = partial(in_lockstep, refine, gradients=objective.gradients)
    threads = Resources(thread_count=objective.thread_count)
    return np.concatenate(list(threads.map(refine_group, groups, activity)))
