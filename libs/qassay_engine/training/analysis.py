"""The training analysis: how low a short run of Adam gets, against the exact ground energy."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import AnyCost, Cost
from qassay_engine.draws import Init, Spread, draw_points
from qassay_engine.errors import QassayError
from qassay_engine.gradients.intervals import median_interval
from qassay_engine.nearest_size import SMALL_ANGLES, require_plan
from qassay_engine.plans import (
    USUAL_SECONDS,
    AnyPlan,
    Demand,
    gain_of,
    gpu_for,
    is_wide,
    summary_of,
)
from qassay_engine.resources import Resources
from qassay_engine.statevector.cost_plan import CostPlan, gradient_seconds
from qassay_engine.training.loss import Loss, Training
from qassay_engine.training.metric import Metric
from qassay_engine.training.objective import Objective
from qassay_engine.training.optimizers import train_naturally, train_restarts
from qassay_engine.training.outcome import TrainingOutcome
from qassay_engine.training.purification import purified
from qassay_engine.training.reference import classical_reference
from qassay_engine.training.target import Target
from qassay_engine.wide.truncation import TruncatedPlan

_MAX_SECONDS = 1200
_USUAL_SECONDS = 6 * USUAL_SECONDS
# Steps and restarts, for a wide circuit that cannot afford the default.
_SHORTER_SCHEDULES = ((150, 16), (150, 8), (100, 6), (100, 4), (100, 2), (50, 2))


class TrainingSchedule(NamedTuple):
    """The length of the run, and what counts as reaching the ground.

    Attributes:
        tolerance: A relative error, which `absolute_tolerance` replaces if it is given.
        reference_energy: What to measure against, in place of the ground energy.
        sector: The user's text for a sector, or "" for the one that the ansatz keeps to.
        is_natural: Whether to follow the natural gradient, in place of Adam.
    """

    step_count: int = 300
    restart_count: int = 16
    learning_rate: float = 0.05
    tolerance: float = 0.01
    absolute_tolerance: float | None = None
    reference_energy: float | None = None
    sector: str = ""
    is_natural: bool = False

    @property
    def gradient_count(self) -> int:
        return (self.step_count + 1) * self.restart_count


def train(
    cost: AnyCost, schedule: TrainingSchedule, init: Init | Spread, seed: int, resources: Resources
) -> TrainingOutcome:
    """Minimizes the cost from random starts. Any channels stand for resets and measurements.

    Raises:
        QassayError: `no_parameters`, `too_many_qubits`, `training_too_long`, `out_of_memory`,
            `invalid_angle`, or `invalid_request` for the sector.
    """
    weight_count = cost.circuit.require_parameters()
    starts = draw_points(schedule.restart_count, weight_count, init, seed)
    metric = Metric(cost, resources) if schedule.is_natural else None
    plan, wanted = _plan(cost, schedule, starts, resources), schedule
    # One statevector has compiled loops for many steps, so light cones must do far better.
    single = cost if not metric and isinstance(cost, Cost) and _is_no_gain(plan, cost) else None
    if single:
        plan = CostPlan(single, [single.whole], resources=resources)
    gpu = None if metric else gpu_for([plan], schedule.gradient_count, resources)
    minimize: Callable[[Floats, int, float, Resources], Training]
    if metric:
        minimize = partial(train_naturally, Objective(cost, resources, plan), metric)
    elif single and not gpu:
        minimize = Loss.energy(single, resources).train
    else:
        minimize = partial(train_restarts, Objective(cost, resources, plan, gpu))
    step_seconds = plan.seconds / gain_of(gpu)
    if _may_shorten(cost, schedule):
        schedule = _shortened(schedule, step_seconds)
    steps, starts = schedule.step_count, starts[: schedule.restart_count]
    require_time(
        (steps + 1) * (step_seconds + (metric.seconds if metric else 0)), schedule, resources
    )
    target = Target(purified(cost), schedule.sector, starts, resources)
    if schedule != wanted:
        target.warnings.append(
            f"Each gradient is costly, so there were {len(starts)} restarts of {steps} steps in "
            "place of the default. Any other training.restarts or training.steps is kept as it is."
        )
    found = minimize(starts, steps, schedule.learning_rate, resources.between(0, 0.9))
    if isinstance(plan, TruncatedPlan):
        plan.forget()
        plan.values(None, found.points)
    if not np.isfinite(found.curves).all():
        raise QassayError(
            "invalid_angle",
            "An angle is undefined at some of the starting points. Rewrite it, or start the "
            "weights in a range where it is defined.",
        )
    inside, whole = target.energies(resources.between(0.9, 1))
    ground = inside.lowest
    if isinstance(ground, str):
        ground = f"The exact ground energy was not computed: the observable {ground}."
    return TrainingOutcome(
        curves=found.curves,
        points=found.points,
        median_interval=median_interval(found.curves[:, -1]),
        target=target,
        endings=target.endings(found.points),
        ground=ground,
        global_ground=None if isinstance(whole.lowest, str) else whole.lowest,
        reference=schedule.reference_energy,
        mean=inside.mean,
        tolerance=schedule.tolerance,
        absolute_tolerance=schedule.absolute_tolerance,
        classical=classical_reference(cost.observable, seed) if isinstance(ground, str) else None,
        simulation=summary_of(plan),
    )


def _plan(
    cost: AnyCost, schedule: TrainingSchedule, starts: Floats, resources: Resources
) -> AnyPlan:
    shortest = _shortened(schedule, math.inf)
    least = shortest if _may_shorten(cost, schedule) else schedule
    demand = Demand(
        gradient_count=schedule.gradient_count,
        quick_seconds=_USUAL_SECONDS / least.gradient_count,
        most_seconds=_MAX_SECONDS / shortest.gradient_count,
        points=lambda: starts,
    )
    return require_plan(cost, replace(resources, gpu=None), demand, SMALL_ANGLES)


def _is_no_gain(plan: AnyPlan, cost: Cost) -> bool:
    if not isinstance(plan, CostPlan):
        return False
    is_whole = plan.parts[0] is cost.whole
    return is_whole or (not is_wide(cost) and 4 * plan.seconds > gradient_seconds(cost.whole))


def _may_shorten(cost: AnyCost, schedule: TrainingSchedule) -> bool:
    return is_wide(cost) and schedule[:2] == TrainingSchedule()[:2]


def _shortened(schedule: TrainingSchedule, seconds: float) -> TrainingSchedule:
    """Returns a schedule that keeps to the usual time if it can, given that of a gradient."""
    for steps, restarts in (schedule[:2], *_SHORTER_SCHEDULES):
        schedule = schedule._replace(step_count=steps, restart_count=restarts)
        if schedule.gradient_count * seconds <= _USUAL_SECONDS:
            break
    return schedule


def require_time(restart_seconds: float, schedule: TrainingSchedule, resources: Resources) -> None:
    """Raises `training_too_long` unless restarts of this predicted length will end in time."""
    seconds = restart_seconds * max(schedule.restart_count / resources.thread_count, 1)
    if seconds > _MAX_SECONDS:
        raise QassayError(
            "training_too_long",
            f"Training may take up to {_MAX_SECONDS:,} s, and {schedule.restart_count} restarts of "
            f"{schedule.step_count} steps would take about {seconds:,.0f}. Lower training.steps or "
            "training.restarts, or use fewer qubits.",
        )
