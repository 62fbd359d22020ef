"""Exact variances of a noisy circuit with few weights, from its gradients on a grid.

A cost whose frequencies in a weight are whole numbers up to d has a squared derivative with
frequencies up to 2d, and 2d + 1 evenly spaced values of that weight average it exactly.
"""

import math
from typing import Any

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.circuit import CHANNEL
from qassay_engine.cost import NoisyCost
from qassay_engine.draws import draw_points, spread_of
from qassay_engine.gradients.interface import GaveUpError, GradientEngine, GradientProblem
from qassay_engine.gradients.rates import weight_rates
from qassay_engine.gradients.result import ROUNDING_VARIANCE, Estimate, GradientStatistics
from qassay_engine.plans import AnyPlan, fits, plan_for
from qassay_engine.resources import Resources

_MAX_WEIGHTS, _MAX_POINTS, _MAX_SECONDS = 12, 1 << 18, 2.0
_PERIOD_DRAWS = 2
# Relative to the sum of the sizes of the observable's coefficients.
_SAME_COST = 1e-11


def _axis_sizes(problem: GradientProblem) -> list[int]:
    rates = weight_rates(problem.cost, problem.settings.init, problem.settings.seed)
    return [2 * math.floor(rate + 1e-9) + 1 for rate in rates.summed]


def _obstacle(problem: GradientProblem) -> str | None:
    circuit, settings = problem.cost.circuit, problem.settings
    low, high = spread_of(settings.init).bounds or (0, 0)
    if settings.method != "auto" or not isinstance(problem.cost, NoisyCost):
        return "it is only chosen automatically, and for noise"
    if not math.isclose(high - low, 2 * math.pi, rel_tol=1e-12):
        return "the weights are not uniform over one turn"
    if circuit.expressions.variable_count > circuit.weight_count:
        return "some angle depends on data, or is not linear in one weight"
    if circuit.weight_count > _MAX_WEIGHTS or not fits(plan := problem.plan(plan_for)):
        return "the circuit is too large"
    count = math.prod(_axis_sizes(problem))
    is_quick = count * plan.seconds <= min(_MAX_SECONDS, settings.budget_seconds)
    return None if count <= _MAX_POINTS and is_quick else "it would have too many points"


def _gradients(plan: AnyPlan, points: Floats, resources: Resources) -> tuple[Floats, Floats]:
    costs, gradients = np.empty(len(points)), np.empty(points.shape)

    def fill(work: Any, rows: slice) -> None:
        costs[rows], gradients[rows] = plan.gradients(work, points[rows])

    plan.batches(3 * points.nbytes, resources).run(fill, len(points), "Computing gradients")
    return costs, gradients


def _has_whole_frequencies(plan: AnyPlan, resources: Resources) -> bool:
    """A controlled rotation, or a weight times 0.3, may take more than a turn to come round."""
    count = plan.cost.circuit.weight_count
    turns = 2 * math.pi * np.vstack([np.zeros(count), np.eye(count)])
    points = draw_points(_PERIOD_DRAWS, count, "uniform", 0)[:, None] + turns
    costs, _ = _gradients(plan, points.reshape(-1, count), resources)
    return bool(
        np.ptp(costs.reshape(_PERIOD_DRAWS, -1), axis=1).max() <= _SAME_COST * plan.cost.size
    )


def _run(problem: GradientProblem, resources: Resources) -> GradientStatistics:
    plan = problem.plan(plan_for)
    if not _has_whole_frequencies(plan, resources.between(0, 0.05)):
        raise GaveUpError("the cost does not repeat after one turn of each weight")
    axes = [2 * math.pi * np.arange(size) / size for size in _axis_sizes(problem)]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    costs, gradients = _gradients(plan, points, resources.between(0.05, 1))
    # The derivative of a periodic cost averages to 0.
    variances, floor = (gradients**2).mean(axis=0), ROUNDING_VARIANCE * plan.cost.size**2
    variances[variances <= floor] = 0
    return GradientStatistics(
        engine="density_matrix",
        number_kind="exact",
        variances=list(map(_exact, variances.tolist())),
        variance_mean=_exact(float(variances.mean())),
        means=np.zeros(len(variances)),
        cost_mean=plan.constant + float(costs.mean()),
        cost_variance=_exact(float(costs.var())),
        norm_rms=math.sqrt(variances.sum()),
        rounding_floor=floor,
    )


def _exact(value: float) -> Estimate:
    return Estimate(value, value, value)


ENGINE = GradientEngine(
    title="A grid of angles",
    method="sampling",
    rank=15,
    number_kinds=("exact",),
    obstacle=_obstacle,
    predicted_seconds=None,
    run=_run,
    reason=lambda problem: (
        f"The noisy state's gradients on a grid of {math.prod(_axis_sizes(problem)):,} points "
        "average exactly."
    ),
    is_expected=False,
    progress_share=0.5,
    extra_operations=(CHANNEL,),
)
