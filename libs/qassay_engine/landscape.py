"""Evaluates a cost on a grid over a random plane in parameter space, for plotting."""

from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import Cost
from qassay_engine.draws import draw_points, side_generator
from qassay_engine.resources import Resources
from qassay_engine.statevector.cost_plan import CostPlan
from qassay_engine.statevector.simulator import AnyWorkspace


class Landscape(NamedTuple):
    """values[y, x] is the cost at center + axis[x] · directions[0] + axis[y] · directions[1]."""

    axis: Floats
    values: Floats
    center: Floats
    center_value: float
    directions: Floats


def analyze_landscape(
    cost: Cost,
    resolution: int,
    span: float,
    seed: int,
    resources: Resources,
    center: Floats | None = None,
) -> Landscape:
    """Returns the cost on a square grid, from -span to span radians along each direction.

    The center is by default a random point.

    Raises:
        QassayError: `no_parameters`, `too_many_qubits` or `out_of_memory`.
    """
    parameter_count = cost.lowered.circuit.require_parameters()
    plan = CostPlan(cost)
    batches = plan.batches(0, resources)
    if center is None:
        [center] = draw_points(1, parameter_count, "uniform", seed)
    first, second = directions = side_generator(seed, 2).normal(size=(2, parameter_count))
    first /= np.linalg.norm(first)
    second -= (second @ first) * first
    second *= 1 / np.linalg.norm(second) if parameter_count > 1 else 0
    axis = np.linspace(-span, span, resolution)
    steps = np.vstack([np.dstack(np.meshgrid(axis, axis)).reshape(-1, 2), [0, 0]])
    values = np.empty(len(steps))

    def evaluate(work: AnyWorkspace, rows: slice) -> None:
        points = center + steps[rows, :1] * first + steps[rows, 1:] * second
        values[rows] = plan.constant + plan.values(work, points)

    batches.run(evaluate, len(steps), "Evaluating the cost")
    return Landscape(axis, values[:-1].reshape(resolution, -1), center, values[-1], directions)
