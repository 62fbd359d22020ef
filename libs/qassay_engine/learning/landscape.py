"""Evaluates a loss on a grid over a random plane of its weights, for plotting."""

import math
from dataclasses import replace

import numpy as np

from qassay_engine.draws import Spread, spread_of
from qassay_engine.errors import QassayError
from qassay_engine.landscape import USUAL_RESOLUTION, Landscape, affordable_resolution, random_plane
from qassay_engine.learning.plan import LossPlan
from qassay_engine.resources import Resources


def loss_landscape(
    plan: LossPlan, resolution: int, span: float, init: Spread, seed: int, resources: Resources
) -> Landscape:
    """Returns what `analyze_landscape` does. The plane leaves classical weights where they start.

    Raises:
        QassayError: `no_parameters`, `over_budget` or `invalid_loss`.
    """
    plan.circuit.require_parameters()
    center = plan.draw(1, spread_of("uniform"), seed)[0] if init.center is None else init.center
    angles = [k for k in range(len(center)) if k not in plan.loss.classical_starts]
    directions = np.zeros((2, len(center)))
    warnings: list[str] = []
    directions[:, angles] = random_plane(len(angles), seed)
    if resolution == USUAL_RESOLUTION:
        resolution, warnings = affordable_resolution(plan.seconds / 3)
    seconds = resolution**2 * plan.seconds / (3 * plan.thread_count * plan.gain)
    if seconds > resources.seconds:
        raise QassayError(
            "over_budget",
            f"The landscape of this loss would take about {math.ceil(seconds):,} s, and a job may "
            f"take {resources.seconds:,.0f}. Use fewer rows, or a lower landscape.resolution.",
        )
    axis, size = np.linspace(-span, span, resolution), plan.points_at_once
    steps = np.vstack([np.dstack(np.meshgrid(axis, axis)).reshape(-1, 2), [0, 0]])
    parts = replace(resources, thread_count=plan.thread_count).map(
        lambda start: plan.values(center + steps[start : start + size] @ directions),
        range(0, len(steps), size),
        "Evaluating the loss",
    )
    if not np.isfinite(values := np.concatenate(list(parts))).all():
        raise QassayError(
            "invalid_loss",
            "The loss is undefined on a part of the plane, as a logarithm of 0 is. Keep its "
            "argument within bounds, or lower landscape.span.",
        )
    grid = values[:-1].reshape(resolution, -1)
    return Landscape(axis, grid, center, values[-1], directions, None, warnings)
