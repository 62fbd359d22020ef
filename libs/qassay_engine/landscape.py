"""Evaluates a cost on a grid over a random plane in parameter space, for plotting."""

import math
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import Cost
from qassay_engine.draws import draw_points, side_generator
from qassay_engine.nearest_size import require_plan
from qassay_engine.plans import USUAL_SECONDS, Demand, is_wide, summary_of
from qassay_engine.resources import Resources
from qassay_engine.wide.summary import SimulationSummary
from qassay_engine.wide.truncation import TruncatedPlan

USUAL_RESOLUTION, _LEAST_RESOLUTION = 41, 11
# A value takes about a third of a gradient's time, except in a truncation.
_VALUE_SHARE = 1 / 3


class Landscape(NamedTuple):
    """values[y, x] is the cost at center + axis[x] · directions[0] + axis[y] · directions[1]."""

    axis: Floats
    values: Floats
    center: Floats
    center_value: float
    directions: Floats
    simulation: SimulationSummary | None
    warnings: list[str]


def analyze_landscape(
    cost: Cost,
    resolution: int,
    span: float,
    seed: int,
    resources: Resources,
    center: Floats | None = None,
) -> Landscape:
    """Returns the cost on a square grid, from -span to span radians along each direction.

    The center is by default a random point. A wide circuit may get a coarser grid in place of the
    default one.

    Raises:
        QassayError: `no_parameters`, `too_many_qubits` or `out_of_memory`.
    """
    parameter_count = cost.lowered.circuit.require_parameters()
    if center is None:
        [center] = draw_points(1, parameter_count, "uniform", seed)
    first, second = directions = random_plane(parameter_count, seed)
    is_default = resolution == USUAL_RESOLUTION and is_wide(cost)
    fewest = (_LEAST_RESOLUTION if is_default else resolution) ** 2
    typical = center + span * np.array([(first + second) / 2, 0 * first, first - second])
    demand = Demand(
        gradient_count=resolution**2 // 3,
        quick_seconds=USUAL_SECONDS / fewest / _VALUE_SHARE,
        most_seconds=resources.seconds / fewest,
        points=lambda: typical,
    )
    advice = "A small landscape.span about small angles, as with --around 0, may work too."
    plan = require_plan(cost, resources, demand, advice)
    batches = plan.batches(0, resources)
    warnings: list[str] = []
    seconds = plan.seconds * (1 if isinstance(plan, TruncatedPlan) else _VALUE_SHARE)
    if is_default:
        resolution, warnings = affordable_resolution(seconds)
    axis = np.linspace(-span, span, resolution)
    steps = np.vstack([np.dstack(np.meshgrid(axis, axis)).reshape(-1, 2), [0, 0]])
    values = np.empty(len(steps))

    def evaluate(work: Any, rows: slice) -> None:
        points = center + steps[rows, :1] * first + steps[rows, 1:] * second
        values[rows] = plan.constant + plan.values(work, points)

    batches.run(evaluate, len(steps), "Evaluating the cost")
    grid = values[:-1].reshape(resolution, -1)
    return Landscape(axis, grid, center, values[-1], directions, summary_of(plan), warnings)


def random_plane(parameter_count: int, seed: int) -> Floats:
    """Returns two orthogonal unit vectors. With one parameter, the second is 0."""
    first, second = directions = side_generator(seed, 2).normal(size=(2, parameter_count))
    first /= np.linalg.norm(first)
    second -= (second @ first) * first
    second *= 1 / np.linalg.norm(second) if parameter_count > 1 else 0
    return directions


def affordable_resolution(seconds: float) -> tuple[int, list[str]]:
    """Returns the usual resolution, or a lower one and a warning, given the time of one value."""
    if USUAL_RESOLUTION**2 * seconds <= USUAL_SECONDS:
        return USUAL_RESOLUTION, []
    # An odd number keeps the center on the grid.
    resolution = max(int(math.sqrt(USUAL_SECONDS / seconds)) - 1 | 1, _LEAST_RESOLUTION)
    warning = (
        f"Each value is costly, so the grid has {resolution} points a side in place of "
        f"{USUAL_RESOLUTION}. Any other landscape.resolution is kept as it is."
    )
    return resolution, [warning]
