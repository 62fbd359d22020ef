"""The training analysis: how low a short run of Adam gets, against the exact ground energy."""

import math
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import Cost
from qassay_engine.draws import Init, Spread, draw_points
from qassay_engine.errors import QassayError
from qassay_engine.gradients.result import LEVEL
from qassay_engine.resources import Resources
from qassay_engine.statevector.cost_plan import gradient_seconds
from qassay_engine.training.loss import Loss
from qassay_engine.training.outcome import TrainingOutcome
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
    cost: Cost, schedule: TrainingSchedule, init: Init | Spread, seed: int, resources: Resources
) -> TrainingOutcome:
    """Minimizes the cost from random starts.

    Raises:
        QassayError: `no_parameters`, `too_many_qubits`, `training_too_long`, `out_of_memory`,
            `invalid_angle`, or `invalid_request` for the sector.
    """
    steps, restarts = schedule.step_count, schedule.restart_count
    weight_count = cost.lowered.circuit.require_parameters()
    loss = Loss.energy(cost)
    seconds = (steps + 1) * gradient_seconds(cost.whole) * max(restarts / resources.thread_count, 1)
    if seconds > _MAX_SECONDS:
        raise QassayError(
            "training_too_long",
            f"Training may take up to {_MAX_SECONDS:,} s, and {restarts} restarts of "
            f"{steps} steps would take about {seconds:,.0f}. Lower training.steps or "
            "training.restarts, or use fewer qubits.",
        )
    starts = draw_points(restarts, weight_count, init, seed)
    target = Target(cost, schedule.sector, starts, resources)
    found = loss.train(starts, steps, schedule.learning_rate, resources.between(0, 0.9))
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
        best_point=found.points[found.winner],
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


def median_interval(values: Floats) -> tuple[float, float] | None:
    """Returns the narrowest pair of order statistics that covers the median at 95%, if any.

    Examples:
        >>> median_interval(np.arange(1.0, 17.0)), median_interval(np.arange(5.0))
        ((4.0, 13.0), None)
    """
    count = len(values)
    tails = np.cumsum([math.comb(count, k) / 2**count for k in range(count)])
    rank = int((tails <= (1 - LEVEL) / 2).sum())
    ordered = np.sort(values).tolist()
    return (ordered[rank - 1], ordered[-rank]) if rank else None
