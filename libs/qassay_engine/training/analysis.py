"""The training analysis: how low a short run of Adam gets, against the exact ground energy."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import AnyCost, Cost
from qassay_engine.draws import Init, Spread, draw_points
from qassay_engine.errors import QassayError
from qassay_engine.gradients.intervals import median_interval
from qassay_engine.resources import Resources
from qassay_engine.statevector.cost_plan import gradient_seconds
from qassay_engine.training.loss import Loss, Training
from qassay_engine.training.objective import Objective
from qassay_engine.training.optimizers import train_restarts
from qassay_engine.training.outcome import TrainingOutcome
from qassay_engine.training.purification import purified
from qassay_engine.training.target import Target

_MAX_SECONDS = 1200


class TrainingSchedule(NamedTuple):
    """The length of the run, and what counts as reaching the ground.

    Attributes:
        tolerance: A relative error, which `absolute_tolerance` replaces if it is given.
        reference_energy: What to measure against, in place of the ground energy.
        sector: The user's text for a sector, or "" for the one that the ansatz keeps to.
    """

    step_count: int = 300
    restart_count: int = 16
    learning_rate: float = 0.05
    tolerance: float = 0.01
    absolute_tolerance: float | None = None
    reference_energy: float | None = None
    sector: str = ""


def train(
    cost: AnyCost, schedule: TrainingSchedule, init: Init | Spread, seed: int, resources: Resources
) -> TrainingOutcome:
    """Minimizes the cost from random starts. Any channels stand for resets and measurements.

    Raises:
        QassayError: `no_parameters`, `too_many_qubits`, `training_too_long`, `out_of_memory`,
            `invalid_angle`, or `invalid_request` for the sector.
    """
    steps, restarts = schedule.step_count, schedule.restart_count
    weight_count = cost.circuit.require_parameters()
    minimize: Callable[[Floats, int, float, Resources], Training]
    if isinstance(cost, Cost):
        minimize, seconds = Loss.energy(cost).train, gradient_seconds(cost.whole)
    else:
        objective = Objective(cost, resources)
        minimize, seconds = partial(train_restarts, objective), objective.gradient_seconds
    require_time((steps + 1) * seconds, schedule, resources)
    starts = draw_points(restarts, weight_count, init, seed)
    target = Target(purified(cost), schedule.sector, starts, resources)
    found = minimize(starts, steps, schedule.learning_rate, resources.between(0, 0.9))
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
    )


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
