"""Variances from whole gradients at random points, with or without noise, and their intervals."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qassay_engine.arrays import Floats
from qassay_engine.circuit import CHANNEL
from qassay_engine.compiling import kernel
from qassay_engine.cost import NoisyCost
from qassay_engine.draws import Init, Spread, draw_parameters, side_generator
from qassay_engine.gradients.interface import (
    FEW_DRAWS,
    GradientEngine,
    GradientProblem,
    GradientSettings,
)
from qassay_engine.gradients.rates import weight_rates
from qassay_engine.gradients.result import (
    LEVEL,
    ROUNDING_VARIANCE,
    ConfidenceMethod,
    Estimate,
    GradientStatistics,
)
from qassay_engine.gradients.tails import Moments, draw_until_settled, has_heavy_tails
from qassay_engine.noise.plan import NoisyPlan
from qassay_engine.noise.simulator import MAX_NOISY_QUBITS
from qassay_engine.pauli import support_of
from qassay_engine.plans import USUAL_SECONDS, AnyPlan, engine_of, is_wide, summary_of
from qassay_engine.resources import Resources
from qassay_engine.wide.plan import WidePlan
from qassay_engine.wide.truncation import TruncatedPlan

RESAMPLE_COUNT = 1000

_Counts = NDArray[np.float32]
_RESAMPLES_AT_ONCE = 25
_COLUMNS = 50
_EXTRA_SECONDS = 30.0
_EXTRA_PURPOSE = 5
# The median of fewer has no interval.
_FEWEST_DRAWS = 6


def sample_gradients(
    plan: AnyPlan, sample_count: int, init: Init | Spread, seed: int, resources: Resources
) -> tuple[Floats, Floats]:
    """Returns costs[draw], less `plan.constant`, and gradients[draw, weight]."""
    circuit = plan.cost.circuit
    row_bytes = (16 if circuit.input_ranges else 8) * len(circuit.parameters)
    batches = plan.batches(sample_count * (row_bytes + 4 * RESAMPLE_COUNT), resources)
    table = draw_parameters(circuit, sample_count, init, seed)
    costs = np.empty(sample_count)

    def replace_points(work: Any, rows: slice) -> None:
        costs[rows], table[rows] = plan.gradients(work, table[rows])

    batches.run(replace_points, sample_count, "Computing gradients")
    return costs, table[:, : circuit.weight_count]


def sample_statistics(
    plan: AnyPlan,
    sample_count: int,
    init: Init | Spread,
    seed: int,
    resources: Resources,
    most: float = 0,
) -> GradientStatistics:
    """Returns the statistics of `sample_count` draws.

    If their tails are heavy, it makes more, up to `most` in all.
    """
    # Most jobs make no more draws, so the first take most of the progress unless they are quick.
    share = 0.9 if most < 10 * sample_count else 0.1
    costs, table = sample_gradients(plan, sample_count, init, seed, resources.between(0, share))
    resources = resources.between(share, 1)
    parameter_count = table.shape[1]
    counts = _resample_counts(sample_count, seed, resources.between(0, 0.01))
    groups = [table[:, start : start + _COLUMNS] for start in range(0, parameter_count, _COLUMNS)]
    found = resources.between(0.01, 0.05).map(
        partial(_summarize, counts=counts), [*groups, costs[:, None]], "Resampling"
    )
    (*summaries, cost_summary), (*resampled, _) = zip(*found, strict=True)
    variances, lows, highs, means, abs_means, effective = np.hstack(summaries)
    squared_norms = np.einsum("ij,ij->i", table, table)

    size = plan.cost.size
    statistics = GradientStatistics(
        engine=engine_of(plan),
        number_kind="sampled",
        variances=list(map(Estimate, variances.tolist(), lows.tolist(), highs.tolist())),
        variance_mean=Estimate(
            float(variances.mean()),
            *_percentiles(np.sum(resampled, axis=0) / parameter_count).tolist(),
        ),
        means=means,
        cost_mean=plan.constant + float(costs.mean()),
        cost_variance=Estimate(*cost_summary[:3, 0].tolist()),
        norm_rms=float(np.sqrt(squared_norms.mean())),
        sample_count=sample_count,
        confidence=ConfidenceMethod("percentile", RESAMPLE_COUNT),
        abs_means=abs_means,
        norm_mean=float(np.sqrt(squared_norms).mean()),
        rounding_floor=ROUNDING_VARIANCE * size**2,
        draws=table,
    )
    is_heavy = has_heavy_tails(effective[variances > statistics.rounding_floor], sample_count)
    if sample_count >= FEW_DRAWS and not is_heavy:
        return statistics
    moments = Moments(np.column_stack([costs, table]))

    def draw(count: int, done: float) -> Floats:
        own_seed = int(side_generator(seed, _EXTRA_PURPOSE, moments.count).integers(2**63))
        step = resources.between(0.05, 1).between(done, min(done + count / most, 1))
        return np.column_stack(sample_gradients(plan, count, init, own_seed, step))

    draw_until_settled(moments, statistics.rounding_floor, most, draw)
    # No derivative can pass the observable's size times the weight's rates.
    limits = (size * weight_rates(plan.cost, init, seed).summed) ** 2
    return _from_moments(statistics, moments, np.array([size**2, *limits, limits.mean()]), plan)


def _from_moments(
    first: GradientStatistics, moments: Moments, limits: Floats, plan: AnyPlan
) -> GradientStatistics:
    """Returns the statistics of all the draws, in place of those of the first."""
    cost_variance, *variances, variance_mean = moments.estimates(limits, first.rounding_floor)
    warnings = []
    if unsure := sum(variance.value is None for variance in variances):
        why = f"A few of the {moments.count:,} draws dominate"
        if moments.count < FEW_DRAWS:
            why = f"{moments.count} draws are too few for"
        warnings.append(
            f"{why} the variance of {unsure} of {len(variances)} parameters, so only bounds are "
            "given for those."
        )
    return replace(
        first,
        variances=variances,
        variance_mean=variance_mean,
        means=moments.means[1:],
        cost_mean=plan.constant + float(moments.means[0]),
        cost_variance=cost_variance,
        norm_mean=moments.norms[0],
        norm_rms=None if variance_mean.value is None else moments.norms[1],
        sample_count=moments.count,
        confidence=ConfidenceMethod("gamma"),
        abs_means=moments.abs_means[1:],
        warnings=warnings,
    )


def _resample_counts(sample_count: int, seed: int, resources: Resources) -> _Counts:
    """Returns counts[resample, draw]: how often each resample holds each draw."""
    counts = np.empty((RESAMPLE_COUNT, sample_count), np.float32)

    def fill(start: int) -> None:
        rows = counts[start : start + _RESAMPLES_AT_ONCE]
        picks = side_generator(seed, 0, start).integers(0, sample_count, rows.shape, np.int32)
        rows.fill(0)  # Fresh zeros would fault twice, to be read and to be written.
        _tally(picks, rows)

    for _ in resources.map(fill, range(0, RESAMPLE_COUNT, _RESAMPLES_AT_ONCE), "Resampling"):
        pass
    return counts


@kernel
def _tally(picks: NDArray[np.int32], counts: _Counts) -> None:
    """Does what `np.bincount` does for each row, but without the GIL."""
    for row in range(len(picks)):
        for k in range(picks.shape[1]):
            counts[row, np.uint32(picks[row, k])] += np.float32(1)


def _summarize(columns: Floats, counts: _Counts) -> tuple[Floats, Floats]:
    """Returns six statistics of each column, and each resample's sum of variances."""
    n = len(columns)
    means = columns.mean(axis=0)
    centred = columns - means
    totals = np.einsum("ij,ij->j", centred, centred)
    # Each resample's variance is found as a multiple of the sample's. Single precision halves
    # the time, and errs thousands of times less than the resampling does.
    unit = (centred / np.sqrt(np.where(totals > 0, totals, 1))).astype(np.float32)
    shares = unit**2
    firsts, seconds = np.hsplit((counts @ np.hstack([unit, shares])).astype(float), 2)
    # That multiple averages (n - 1) / n. Left in, the bias would move the narrow interval of a
    # mean over many parameters off its value.
    multiples = np.maximum(seconds - firsts**2 / n, 0) * n / (n - 1)
    variances = totals / (n - 1)
    effective = 1 / np.maximum(np.einsum("ij,ij->j", shares, shares), 1 / n)
    lows, highs = _percentiles(multiples) * variances
    rows = [variances, lows, highs, means, abs(columns).mean(axis=0), effective]
    return np.array(rows), multiples @ variances


def _percentiles(resampled: Floats) -> Floats:
    return np.asarray(np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0))


def _obstacle(problem: GradientProblem) -> str | None:
    if obstacle := problem.plan.obstacle:
        return obstacle
    if _predicted_seconds(problem) > problem.settings.budget_seconds:
        return "it would take too long"
    return None


def _draw_count(problem: GradientProblem) -> int:
    """Returns the draws that fit the budget. A wide circuit's default draws have one too."""
    count, seconds = problem.settings.sample_count, problem.settings.budget_seconds
    is_default = seconds == math.inf and count == GradientSettings().sample_count
    is_on_gpu = problem.resources.gpu and not isinstance(problem.plan, WidePlan)
    if _is_rough(problem.plan):
        return _FEWEST_DRAWS  # More would give no verdict either.
    fewest = FEW_DRAWS
    if is_default and is_wide(problem.cost) and not is_on_gpu:
        seconds, fewest = USUAL_SECONDS, _FEWEST_DRAWS
    return int(min(count, max(seconds / problem.plan.seconds, fewest)))


def _is_rough(plan: AnyPlan) -> bool:
    return isinstance(plan, TruncatedPlan) and not plan.summary.can_be_judged


def _predicted_seconds(problem: GradientProblem) -> float:
    return _draw_count(problem) * problem.plan.seconds


def _slow_to_plan(problem: GradientProblem) -> bool:
    """On a wide circuit, finding every term's cone already takes longer than sampling paths."""
    if problem.settings.method != "auto":
        return False
    if isinstance(cost := problem.cost, NoisyCost):
        used = support_of(rotation.axis for rotation in cost.with_channels.local_rotations)
        return used.bit_count() > MAX_NOISY_QUBITS
    return is_wide(cost)


def _run(problem: GradientProblem, resources: Resources) -> GradientStatistics:
    wanted, seed, init, _, budget_seconds, max_count = problem.settings
    plan, count = problem.plan, _draw_count(problem)
    extra_seconds = min(_EXTRA_SECONDS, budget_seconds - count * plan.seconds)
    most = 0 if _is_rough(plan) else min(count + extra_seconds / plan.seconds, max_count)
    if isinstance(plan, TruncatedPlan):
        plan.forget()
    statistics = sample_statistics(plan, count, init, seed, resources, most)
    statistics.simulation = summary = summary_of(plan)
    if summary and summary.errors:
        _add_errors(statistics, summary.errors.cost, summary.errors.gradient)
    if _is_rough(plan):
        enough = 2 * FEW_DRAWS * problem.demand.most_seconds
        statistics.warnings.append(
            f"Only {count} draws were made. Use smaller angles or fewer layers. To let the "
            f"truncation keep more, set budget_s above {enough:,.0f}."
        )
    elif (made := statistics.sample_count or 0) < wanted and budget_seconds == math.inf:
        statistics.warnings.append(
            f"Each gradient is costly, so {made} draws were made in place of {wanted}. For more, "
            f"set budget_s above {USUAL_SECONDS:g}."
        )
    return statistics


def _add_errors(statistics: GradientStatistics, cost_error: float, gradient_error: float) -> None:
    """Widens each interval by what those errors could do to a standard deviation."""

    def widened(estimate: Estimate, error: float) -> Estimate:
        low, high = math.sqrt(estimate.low) - error, math.sqrt(estimate.high) + error
        return Estimate(estimate.value, max(low, 0) ** 2, high**2)

    statistics.number_kind = "approximate"
    statistics.variances = [widened(one, gradient_error) for one in statistics.variances]
    mean_error = gradient_error / math.sqrt(len(statistics.variances))
    statistics.variance_mean = widened(statistics.variance_mean, mean_error)
    statistics.cost_variance = widened(statistics.cost_variance, cost_error)


def _reason(problem: GradientProblem) -> str:
    plan = problem.plan
    if isinstance(plan, WidePlan):
        if isinstance(plan, TruncatedPlan):
            return f"No exact method is quick enough, and {plan.summary.title} did best in a trial."
        return f"The quickest exact method is predicted to be {plan.summary.title}."
    width = "1 qubit" if plan.width == 1 else f"{plan.width} qubits"
    if len(plan.parts) <= 1:
        state = "noisy state" if isinstance(plan, NoisyPlan) else "statevector"
        return f"The {state} needs {width}."
    return (
        f"The observable splits into {len(plan.parts)} light cones, each needing at most {width}."
    )


ENGINE = GradientEngine(
    title="Simulation",
    method="sampling",
    rank=20,  # Gradients at random points say more than paths do.
    number_kinds=("sampled", "approximate"),
    obstacle=_obstacle,
    predicted_seconds=_predicted_seconds,
    run=_run,
    reason=_reason,
    slow_to_plan=_slow_to_plan,
    extra_operations=(CHANNEL,),
)
