"""Trains a loss on some of its rows, and scores the result on the others."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.data import DataSet
from qassay_engine.draws import Spread, side_generator
from qassay_engine.errors import QassayError
from qassay_engine.learning.baselines import baseline_scores
from qassay_engine.learning.held_out import Score, Split, score, split_fault, split_rows
from qassay_engine.learning.loss import DataLoss
from qassay_engine.learning.plan import LossPlan
from qassay_engine.learning.predictions import predict
from qassay_engine.plans import USUAL_SECONDS
from qassay_engine.resources import Resources
from qassay_engine.training import descent
from qassay_engine.training.analysis import TrainingSchedule, require_time
from qassay_engine.training.metric import Metric
from qassay_engine.training.optimizers import natural_steps

_CHECKPOINTS = 31
_FEWEST_RESTARTS = 4
_MOST_METRIC_ROWS = 256
_METRIC_PURPOSE = 29


class LossRuns(NamedTuple):
    """Restarts of an optimizer.

    Attributes:
        curves: curves[restart, k] is the least loss at its first k + 1 points.
        points: The weights that gave each restart's least loss.
        checkpoints: checkpoints[restart, k] is that point as it was at step `checked_steps[k]`.
    """

    curves: Floats
    points: Floats
    checkpoints: Floats

    @property
    def best(self) -> int:
        """The restart of least training loss. The held-out rows have no say in it."""
        return int(self.curves[:, -1].argmin())

    @property
    def checked_steps(self) -> list[int]:
        return _checked_steps(self.curves.shape[1] - 1)


@dataclass
class LearningOutcome:
    """What training achieved.

    Attributes:
        noiseless: The same restarts without noise, if there is any.
        held_out_curve: The best restart's loss over the held-out rows, at each checked step.
        scores: Those of `circuit`, of any `noiseless` one and of the baselines, or none.
        unscored: A sentence that says why there are none.
    """

    runs: LossRuns
    split: Split
    noiseless: LossRuns | None = None
    held_out_curve: Floats = field(default_factory=lambda: np.zeros(0))
    scores: dict[str, Score] = field(default_factory=dict)
    unscored: str = ""
    warnings: list[str] = field(default_factory=list)


def learn(
    plan: LossPlan,
    data: DataSet,
    schedule: TrainingSchedule,
    init: Spread,
    seed: int,
    resources: Resources,
    *,
    held_out_share: float,
    noiseless: LossPlan | None = None,
) -> LearningOutcome:
    """Trains from random starts, on all the training rows at each step.

    Raises:
        QassayError: `no_parameters`, `training_too_long`, `invalid_angle` or `invalid_loss`, or
            as `Metric` does.
    """
    plan.circuit.require_parameters()
    split, unscored = _split(plan.loss, data, seed, held_out_share)
    plans = [one.with_rows(split.training) for one in (plan, noiseless) if one]
    metric = None
    if schedule.is_natural:
        rows = side_generator(seed, _METRIC_PURPOSE).permutation(split.training)
        metric = Metric(plan.cost, resources, data.features[rows[:_MOST_METRIC_ROWS]])
    step_seconds = sum(one.seconds / one.gain for one in plans) + (metric.seconds if metric else 0)
    restart_seconds = (schedule.step_count + 1) * step_seconds
    wanted, warnings = schedule.restart_count, []
    if schedule[:2] == TrainingSchedule()[:2] and wanted * restart_seconds > USUAL_SECONDS:
        count = max(int(USUAL_SECONDS / restart_seconds), _FEWEST_RESTARTS)
        schedule = schedule._replace(restart_count=count)
        warnings.append(
            f"Each gradient is costly, so there were {count} restarts in place of {wanted}. Any "
            "other training.restarts or training.steps is kept as it is."
        )
    require_time(restart_seconds, schedule, resources)
    starts = plan.draw(schedule.restart_count, init, seed)
    runs = _descend(plans[0], starts, schedule, resources.between(0, 0.85), metric)
    found = LearningOutcome(runs, split, unscored=unscored, warnings=warnings)
    if noiseless:
        found.noiseless = _descend(plans[1], starts, schedule, resources.between(0.85, 0.95))
    if unscored:
        return found
    found.held_out_curve = plan.with_rows(split.held_out).values(runs.checkpoints[runs.best])
    for name, one, own in (("circuit", plan, runs), ("noiseless", noiseless, found.noiseless)):
        if one and own:
            point = own.points[own.best]
            if (predicted := predict(one.loss, data, one.readouts(point), point)) is None:
                found.unscored = (
                    "No label can be predicted from this loss, so there is no baseline."
                )
                return found
            found.scores[name] = score(data, split.held_out, predicted[split.held_out])
    resources.progress(0.95, "Fitting the classical models")
    found.scores |= baseline_scores(data, split)
    return found


def _split(loss: DataLoss, data: DataSet, seed: int, share: float) -> tuple[Split, str]:
    """Returns the split, and a sentence if it holds nothing out."""
    rows, split = np.arange(data.row_count), split_rows(data, seed, share)
    if not share or not data.columns:
        reason = "No rows were held out"
    elif data.labels is None and (len(loss.row_formulas) > 1 or np.ptp(loss.constants, 0).any()):
        reason = "The labels could not be read from the loss, so no rows were held out"
    elif data.labels is None:
        reason = "The rows have no labels, so none were held out"
    elif fault := split_fault(data, split):
        reason = f"No rows were held out, because {fault}"
    else:
        return split, ""
    return Split(rows, rows[:0]), f"{reason}, and nothing is known of new data."


def _checked_steps(step_count: int) -> list[int]:
    return sorted({round(step) for step in np.linspace(0, step_count, _CHECKPOINTS)})


def _descend(
    plan: LossPlan,
    starts: Floats,
    schedule: TrainingSchedule,
    resources: Resources,
    metric: Metric | None = None,
) -> LossRuns:
    """Runs Adam, or with a metric the natural gradient. No number depends on the threads."""
    steps, size = schedule.step_count, 1 if metric else plan.points_at_once
    rate = float(schedule.learning_rate)
    places = {step: place for place, step in enumerate(_checked_steps(steps))}
    curves = np.full((len(starts), steps + 1), np.inf)
    runs = LossRuns(curves, starts.copy(), np.empty((len(starts), len(places), starts.shape[1])))
    firsts, taken = range(0, len(starts), size), itertools.count(1)

    def differentiate(points: Floats) -> tuple[Floats, Floats]:
        losses, gradients, _ = plan.gradients(points)
        # A restart that meets an undefined loss keeps its best point so far.
        gradients[~np.isfinite(gradients)] = 0
        return losses, gradients

    def take_steps(own_curves: Floats, best: Floats) -> Iterator[int]:
        """Yields each step, once it has brought the curves and the best points up to date."""
        if metric:
            path = natural_steps(differentiate, metric, best[0].copy(), rate)
            for step in range(steps + 1):
                own_curves[0, step], best[0] = next(path)
                yield step
            return
        moments = np.zeros(best.shape), np.zeros(best.shape)
        adam = descent.Adam(best.copy(), *moments, best, own_curves, rate)
        for step in range(steps + 1):
            losses, gradients = differentiate(adam.points)
            descent.advance(adam, step, losses.reshape(-1, 1).copy(), gradients)
            yield step

    def run(first: int) -> None:
        own_curves, best, checkpoints = (array[first : first + size] for array in runs)
        for step in take_steps(own_curves, best):
            if step in places:
                checkpoints[:, places[step]] = best
            resources.progress(next(taken) / (len(firsts) * (steps + 1)), "Training")

    thread_count = min(one.thread_count for one in (plan, metric) if one)
    threads = replace(resources.between(0, 0), thread_count=thread_count)
    for _ in threads.map(run, firsts, "Training"):
        pass
    if not np.isfinite(curves).all():
        raise QassayError(
            "invalid_loss",
            "The loss is undefined at some of the starting points, as a logarithm of 0 is. Keep "
            "its argument within bounds, or narrow the weights with --init.",
        )
    return runs
