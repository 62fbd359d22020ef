"""Variances from exact statevector gradients at random points, with bootstrap intervals."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from qassay_engine.arrays import Floats
from qassay_engine.compiling import kernel
from qassay_engine.draws import Init, Spread, draw_parameters, side_generator
from qassay_engine.gradients.interface import GradientEngine, GradientProblem
from qassay_engine.gradients.result import LEVEL, ConfidenceMethod, Estimate, GradientStatistics
from qassay_engine.resources import Resources
from qassay_engine.statevector.cost_plan import CostPlan
from qassay_engine.statevector.simulator import MAX_QUBITS, AnyWorkspace

RESAMPLE_COUNT = 1000

# Relative to the squared sum of the coefficients' sizes.
_ROUNDING_VARIANCE = 1e-26
_Counts = NDArray[np.float32]
_RESAMPLES_AT_ONCE = 25
_COLUMNS = 50
_MIN_EFFECTIVE_DRAWS = 12


def sample_gradients(
    plan: CostPlan, sample_count: int, init: Init | Spread, seed: int, resources: Resources
) -> tuple[Floats, Floats]:
    """Returns costs[draw], less `plan.constant`, and gradients[draw, weight]."""
    circuit = plan.cost.lowered.circuit
    row_bytes = (16 if circuit.input_ranges else 8) * len(circuit.parameters)
    batches = plan.batches(sample_count * (row_bytes + 4 * RESAMPLE_COUNT), resources)
    table = draw_parameters(circuit, sample_count, init, seed)
    costs = np.empty(sample_count)

    def replace_points(work: AnyWorkspace, rows: slice) -> None:
        costs[rows], table[rows] = plan.gradients(work, table[rows])

    batches.run(replace_points, sample_count, "Computing gradients")
    return costs, table[:, : circuit.weight_count]


def sample_statistics(
    plan: CostPlan, sample_count: int, init: Init | Spread, seed: int, resources: Resources
) -> GradientStatistics:
    """Returns the statistics of `sample_count` draws."""
    costs, table = sample_gradients(plan, sample_count, init, seed, resources.between(0, 0.9))
    parameter_count = table.shape[1]
    counts = _resample_counts(sample_count, seed, resources.between(0.9, 0.92))
    groups = [table[:, start : start + _COLUMNS] for start in range(0, parameter_count, _COLUMNS)]
    found = resources.between(0.92, 1).map(
        partial(_summarize, counts=counts), [*groups, costs[:, None]], "Resampling"
    )
    (*summaries, cost_summary), (*resampled, _) = zip(*found, strict=True)
    variances, lows, highs, means, abs_means, effective = np.hstack(summaries)
    squared_norms = np.einsum("ij,ij->i", table, table)

    floor = _ROUNDING_VARIANCE * sum(map(abs, plan.cost.whole.observable.values())) ** 2
    return GradientStatistics(
        engine="statevector" if len(plan.parts) == 1 else "light_cones",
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
        rounding_floor=floor,
        warnings=_dominance_warnings(effective[variances > floor], sample_count),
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


def _dominance_warnings(effective_draws: Floats, sample_count: int) -> list[str]:
    """Warns if, for a quarter of the live parameters, few draws make up most of the variance."""
    dominated = effective_draws[effective_draws < _MIN_EFFECTIVE_DRAWS]
    if 4 * len(dominated) < max(len(effective_draws), 1):
        return []
    return [
        f"A few draws dominate the variance of {len(dominated)} of {len(effective_draws)} live "
        f"parameters: about {np.median(dominated):.0f} of the {sample_count} count. Those "
        "variances are often too low, and their intervals cover less than 95%. Use more samples."
    ]


def _obstacle(problem: GradientProblem) -> str | None:
    width = problem.plan(CostPlan).width
    return f"it needs {width} qubits" if width > MAX_QUBITS else None


def _slow_to_plan(problem: GradientProblem) -> bool:
    """On a wide circuit, finding every term's cone already takes longer than sampling paths."""
    return problem.settings.method == "auto" and problem.cost.whole.reduced.qubit_count > MAX_QUBITS


def _run(problem: GradientProblem, resources: Resources) -> GradientStatistics:
    sample_count, seed, init, _ = problem.settings
    return sample_statistics(problem.plan(CostPlan), sample_count, init, seed, resources)


def _reason(problem: GradientProblem) -> str:
    plan = problem.plan(CostPlan)
    width = "1 qubit" if plan.width == 1 else f"{plan.width} qubits"
    if len(plan.parts) == 1:
        return f"The statevector needs {width}."
    return (
        f"The observable splits into {len(plan.parts)} light cones, each needing at most {width}."
    )


ENGINE = GradientEngine(
    title="The statevector",
    method="sampling",
    rank=20,  # Gradients at random points say more than paths do.
    number_kinds=("sampled",),
    obstacle=_obstacle,
    predicted_seconds=lambda problem: (
        problem.settings.sample_count * problem.plan(CostPlan).seconds
    ),
    run=_run,
    reason=_reason,
    slow_to_plan=_slow_to_plan,
)
