"""Adam, SPSA and the natural gradient, on any cost.

The first two take exact values, or the noise of a finite number of shots. An estimate from shots
is drawn as a normal number with the mean and variance of real counts.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.draws import side_generator
from qassay_engine.resources import Resources
from qassay_engine.training import descent
from qassay_engine.training.loss import Training
from qassay_engine.training.metric import Metric
from qassay_engine.training.objective import Objective
from qassay_engine.training.shot_noise import ShotNoise

# The variances of the shifted circuits cost far more than a gradient, and change slowly. They are
# found anew after these shares of Adam's steps. SPSA finds its own two every few steps.
_REFRESH_SHARES = (0, 1 / 32, 1 / 8, 1 / 4, 1 / 2, 3 / 4)
_SPSA_REFRESH_STEPS = 8

_PURPOSE = 21
# Restarts go side by side while the Python time of a step would otherwise outweigh them.
GROUP_SIZE = 8
_SLOW_GRADIENT_SECONDS = 1e-3


class Shots(NamedTuple):
    """The shots that each circuit gets, and where their randomness comes from."""

    per_circuit: float
    noise: ShotNoise
    generator: np.random.Generator


def run_adam(
    objective: Objective,
    starts: Floats,
    rates: Sequence[float],
    shots: Shots | None = None,
    on_step: Callable[[], None] = lambda: None,
) -> Training:
    """Takes a step for each learning rate, from each of starts[run, parameter].

    With shots, the gradient is that of parameter shifts. No run can then tell which point was its
    best, so the result has the last points, and the exact cost after each step.
    """
    curves, costs = np.full((2, len(starts), len(rates) + 1), np.inf)
    points, best = np.array(starts, float, order="C"), np.array(starts, float, order="C")
    adam = descent.Adam(points, np.zeros(points.shape), np.zeros(points.shape), best, curves, 0.0)
    refreshes = {int(share * len(rates)) for share in _REFRESH_SHARES}
    for step, rate in enumerate([*rates, 0.0]):
        values, gradients = objective.gradients(points)
        costs[:, step] = values
        if shots:
            if step in refreshes:
                deviations = shots.noise.shift_deviations(points) / math.sqrt(shots.per_circuit)
            errors = deviations * shots.generator.standard_normal(deviations.shape)
            gradients = gradients + shots.noise.by_weight(points, errors)
        moving = adam._replace(learning_rate=float(rate))
        descent.advance(moving, step, values.reshape(-1, 1), np.ascontiguousarray(gradients))
        on_step()
    return Training(costs, points) if shots else Training(curves, best)


def adam_seconds(objective: Objective, steps: int, noise: ShotNoise | None) -> float:
    """Returns the predicted time of one run of `run_adam`."""
    shifted = 2 * noise.rotation_count * noise.seconds if noise else 0.0
    return (steps + 1) * objective.gradient_seconds + len(_REFRESH_SHARES) * shifted


def run_spsa(
    objective: Objective,
    starts: Floats,
    rates: Sequence[float],
    perturbation: float,
    shots: Shots,
    on_step: Callable[[], None] = lambda: None,
) -> Floats:
    """Returns the last points of SPSA, by Spall, IEEE Trans. Autom. Control 37, 332 (1992)."""
    points, count, generator = np.array(starts, float), len(starts), shots.generator
    for step, rate in enumerate(rates):
        signs = np.where(generator.random(points.shape) < 0.5, -1.0, 1.0)
        pairs = np.concatenate([points + perturbation * signs, points - perturbation * signs])
        values = objective.values(pairs)
        if step % _SPSA_REFRESH_STEPS == 0:
            variances = shots.noise.variances(pairs)
            deviations = np.sqrt((variances[:count] + variances[count:]) / shots.per_circuit)
        rises = values[:count] - values[count:] + deviations * generator.standard_normal(count)
        points -= rate / (2 * perturbation) * rises[:, None] * signs
        on_step()
    return points


def spsa_seconds(objective: Objective, steps: int, noise: ShotNoise) -> float:
    """Returns the predicted time of one run of `run_spsa`."""
    return 2 * steps * (objective.value_seconds + noise.seconds / _SPSA_REFRESH_STEPS)


def natural_steps(
    gradients: Callable[[Floats], tuple[Floats, Floats]], metric: Metric, start: Floats, rate: float
) -> Iterator[tuple[float, Floats]]:
    """Yields the cost and the point, at the start and after each step of the natural gradient.

    Unlike Adam's, its steps grow with the size of the cost. A step that would raise the cost is
    therefore not taken, and the rate is halved.
    """
    point, direction, least = start, np.zeros(len(start)), math.inf
    while True:
        trial = point - rate * direction
        [cost], [gradient] = gradients(trial[None])
        if cost < least:
            point, least, direction = trial, cost, metric.natural_gradient(trial, gradient)
        else:
            rate /= 2
        yield least, point


def run_natural_gradient(
    objective: Objective,
    metric: Metric,
    start: Floats,
    steps: int,
    rate: float,
    on_step: Callable[[], None] = lambda: None,
) -> Training:
    """Follows the natural gradient from one start."""
    curve, path = np.empty(steps + 1), natural_steps(objective.gradients, metric, start, rate)
    for step in range(steps + 1):
        curve[step], point = next(path)
        on_step()
    return Training(curve[None], point[None])


def train_naturally(
    objective: Objective,
    metric: Metric,
    starts: Floats,
    steps: int,
    learning_rate: float,
    resources: Resources,
) -> Training:
    """Runs `run_natural_gradient` from each of starts[restart, weight]."""
    report = _step_reporter(resources, len(starts) * (steps + 1))
    return _joined(
        lambda start: run_natural_gradient(objective, metric, start, steps, learning_rate, report),
        starts,
        min(objective.thread_count, metric.thread_count),
    )


def train_restarts(
    objective: Objective,
    starts: Floats,
    steps: int,
    learning_rate: float,
    resources: Resources,
    *,
    noise: ShotNoise | None = None,
    shot_count: int = 0,
    seed: int = 0,
) -> Training:
    """Runs Adam at one rate, as `Loss.train` does. No number depends on the count of threads."""
    is_quick = objective.gradient_seconds < _SLOW_GRADIENT_SECONDS
    size = GROUP_SIZE if is_quick or (objective.has_lanes and not noise) else 1
    size = len(starts) if objective.gpu else size
    firsts = range(0, len(starts), size)
    report = _step_reporter(resources, len(firsts) * (steps + 1))

    def run(first: int) -> Training:
        shots = Shots(shot_count, noise, side_generator(seed, _PURPOSE, first)) if noise else None
        own = starts[first : first + size]
        return run_adam(objective, own, [learning_rate] * steps, shots, report)

    return _joined(run, firsts, objective.thread_count)


def _step_reporter(resources: Resources, step_count: int) -> Callable[[], None]:
    taken = itertools.count(1)
    return lambda: resources.progress(next(taken) / step_count, "Training")


def _joined(run: Callable[[Any], Training], items: Iterable[Any], thread_count: int) -> Training:
    groups = list(Resources(thread_count=thread_count).map(run, items, "Training"))
    return Training(
        np.concatenate([group.curves for group in groups]),
        np.concatenate([group.points for group in groups]),
    )
