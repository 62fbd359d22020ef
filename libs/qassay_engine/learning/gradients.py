"""The statistics of a loss's derivatives over random weights, and the shots that they call for."""

import math
from dataclasses import replace

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.draws import side_generator, spread_of
from qassay_engine.errors import QassayError
from qassay_engine.gradients import measurement
from qassay_engine.gradients.interface import FEW_DRAWS, GradientSettings
from qassay_engine.gradients.intervals import mean_estimate, median_interval
from qassay_engine.gradients.judging import JudgedGradients
from qassay_engine.gradients.rates import Rates, cone_of, weight_rates
from qassay_engine.gradients.result import (
    ROUNDING_VARIANCE,
    ConfidenceMethod,
    Estimate,
    GradientStatistics,
)
from qassay_engine.gradients.shape import shape_of
from qassay_engine.gradients.shots import ShotCounts
from qassay_engine.gradients.tails import Moments, draw_until_settled, has_heavy_tails
from qassay_engine.learning.plan import CLASSICAL_DEVIATION, LossGradients, LossPlan
from qassay_engine.plans import USUAL_SECONDS
from qassay_engine.resources import Resources

SHOTS_DEFINITION = (
    "The shots for each weight that turns a gate, over all rows, shifted circuits and measurement "
    "settings, that bring the error of the whole parameter-shift gradient down to half its length. "
    "It is the median over random starts, and is at least two for each row. Each term is taken to "
    "read as an independent fair coin, as it does in a random state. The readouts at the unshifted "
    "point, which all weights share, are taken as known."
)

_EXTRA_PURPOSE = 5
_EXTRA_SECONDS = 10.0
_MAX_GRID_POINTS, _MAX_GRID_SECONDS = 1 << 16, 1.0


def judge_loss_gradients(
    plan: LossPlan, settings: GradientSettings, resources: Resources
) -> JudgedGradients:
    """Returns exact variances if a small grid gives them, and else sampled ones.

    Their mean is over the weights that are angles, since a bias would hide a plateau.

    Raises:
        QassayError: `ppe_not_applicable`, `over_budget`, `no_parameters` or `invalid_loss`.
    """
    if settings.method == "ppe":
        raise QassayError(
            "ppe_not_applicable",
            "Pauli propagation does not apply to a loss. Use the method auto or sampling.",
        )
    plan.circuit.require_parameters()
    count = _draw_count(plan, settings, resources)
    points = plan.draw(count, spread_of(settings.init), settings.seed)
    first = _gradients(plan, points, resources.between(0, 0.7))
    rates = weight_rates(plan.cost, settings.init, settings.seed)
    later = resources.between(0.7, 1)
    statistics = _on_grid(plan, rates, settings, later) or _sampled(plan, first, settings, later)
    statistics.method, statistics.draws = "sampling", first.gradients
    if count < settings.sample_count and settings.budget_seconds == math.inf:
        statistics.warnings.append(
            f"Each gradient is costly, so {count} draws were made in place of "
            f"{settings.sample_count}. For more, set budget_s above {USUAL_SECONDS:g}."
        )
    if starts := plan.loss.classical_starts:
        names = ", ".join(f"{plan.circuit.parameters[k]:.40}" for k in list(starts)[:4])
        place = f" They are drawn near their own start, with deviation {CLASSICAL_DEVIATION:g}."
        statistics.warnings.append(
            f"The weights that turn no gate ({names}{', …' if len(starts) > 4 else ''}) are left "
            "out of the mean variance and the shots."
            + (place if spread_of(settings.init).center is None else "")
        )
    return JudgedGradients(plan.cost, settings, statistics, _shots(plan, statistics, first, rates))


def _draw_count(plan: LossPlan, settings: GradientSettings, resources: Resources) -> int:
    count, seconds = settings.sample_count, settings.budget_seconds
    most = min(seconds, resources.seconds * plan.thread_count * plan.gain)
    if seconds == math.inf and count == GradientSettings().sample_count:
        seconds = USUAL_SECONDS
    count = int(min(count, max(seconds / plan.seconds, FEW_DRAWS)))
    if count * plan.seconds > most:
        raise QassayError(
            "over_budget",
            f"One gradient over {plan.loss.row_count:,} rows is predicted to take "
            f"{plan.seconds:.2g} s, so {count} draws do not fit in {most:,g} s. Use fewer rows or "
            "qubits, or raise any budget_s.",
        )
    return count


def _gradients(plan: LossPlan, points: Floats, resources: Resources) -> LossGradients:
    size = plan.points_at_once
    parts = replace(resources, thread_count=plan.thread_count).map(
        lambda start: plan.gradients(points[start : start + size], with_noises=True),
        range(0, len(points), size),
        "Computing gradients",
    )
    found = LossGradients(*map(np.concatenate, zip(*parts, strict=True)))
    # Statistics take fourth powers of these.
    if not ((abs(found.losses) < 1e70).all() and (abs(found.gradients) < 1e70).all()):
        raise QassayError(
            "invalid_loss",
            "The loss or its derivative is undefined at some of the random weights, as a logarithm "
            "of 0 is. Keep its argument within bounds, or narrow the weights with --init.",
        )
    return found


def _rounding_floor(found: LossGradients) -> float:
    return ROUNDING_VARIANCE * float(found.noises.mean() + np.mean(found.losses**2))


def _sampled(
    plan: LossPlan, first: LossGradients, settings: GradientSettings, resources: Resources
) -> GradientStatistics:
    """Returns the statistics of the first draws, and of more if their tails are heavy."""
    is_angle = np.ones(plan.circuit.weight_count, bool)
    is_angle[list(plan.loss.classical_starts)] = False
    floor, count = _rounding_floor(first), len(first.losses)
    moments = Moments(np.column_stack([first.losses, first.gradients]))
    angles = Moments(np.column_stack([first.losses, first.gradients[:, is_angle]]))
    seconds = min(_EXTRA_SECONDS, settings.budget_seconds - count * plan.seconds)
    most = min(count + seconds / plan.seconds, settings.max_sample_count)

    def draw(extra: int, done: float) -> Floats:
        seed = int(side_generator(settings.seed, _EXTRA_PURPOSE, moments.count).integers(2**63))
        step = resources.between(done, min(done + extra / most, 1))
        losses, gradients, _ = _gradients(
            plan, plan.draw(extra, spread_of(settings.init), seed), step
        )
        moments.add(np.column_stack([losses, gradients]))
        return np.column_stack([losses, gradients[:, is_angle]])

    if has_heavy_tails(angles.live_effective_draws(floor), count):
        draw_until_settled(angles, floor, most, draw)
    cost_variance, *variances, _ = _estimates(moments, floor)
    statistics = GradientStatistics(
        engine=plan.engine,
        number_kind="sampled",
        variances=variances,
        variance_mean=_estimates(angles, floor)[-1],
        means=moments.means[1:],
        cost_mean=float(moments.means[0]),
        cost_variance=cost_variance,
        norm_rms=moments.norms[1],
        sample_count=moments.count,
        confidence=ConfidenceMethod("gamma"),
        abs_means=moments.abs_means[1:],
        norm_mean=moments.norms[0],
        rounding_floor=floor,
        engine_reason="A loss is simulated row by row, at random weights.",
    )
    if unsure := sum(variance.value is None for variance in variances):
        statistics.warnings.append(
            f"A few of the {moments.count:,} draws dominate the variance of {unsure} of "
            f"{len(variances)} parameters. A logarithm or a quotient can make it infinite, so "
            "only a lower bound is given for those. The shots are of the median start, and hold."
        )
    return statistics


def _estimates(moments: Moments, floor: float) -> list[Estimate]:
    """Nothing bounds a loss's derivative, so a variance that has not settled has no upper end."""
    found = moments.estimates(np.zeros(len(moments.variances)), floor)
    return [one._replace(high=math.inf) if one.value is None else one for one in found]


def _on_grid(
    plan: LossPlan, rates: Rates, settings: GradientSettings, resources: Resources
) -> GradientStatistics | None:
    """Returns exact statistics if the loss is a polynomial in the readouts, with few weights.

    Its frequencies in a weight are then whole numbers up to some d, and 2d + 1 evenly spaced values
    of that weight average a squared derivative exactly.
    """
    low, high = spread_of(settings.init).bounds or (0, 0)
    circuit, degree = plan.circuit, plan.loss.degree
    if settings.method != "auto" or len(plan.loss.weights) or degree == math.inf:
        return None
    if not math.isclose(high - low, 2 * math.pi, rel_tol=1e-12):
        return None
    for rotation in cone_of(plan.cost):
        _, scale, variable = rotation.angle
        used = circuit.expressions.parameters_of(rotation.angle)
        is_whole = used == (variable,) and not scale % 1 and not rotation.controls
        if used and used[0] < circuit.weight_count and not is_whole:
            return None
    sizes = [2 * round(degree * rate) + 1 for rate in rates.summed]
    most = min(_MAX_GRID_POINTS, min(_MAX_GRID_SECONDS, settings.budget_seconds) / plan.seconds)
    if (count := math.prod(sizes)) > most:
        return None
    points = np.zeros((count, len(sizes)))
    for k, size in enumerate(sizes):
        points[:, k] = np.arange(count) // math.prod(sizes[:k]) % size * (2 * math.pi / size)
    found = _gradients(plan, points, resources)
    # The derivative of a periodic loss averages to 0.
    variances, floor = (found.gradients**2).mean(axis=0), _rounding_floor(found)
    variances[variances <= floor] = 0
    *each, mean, of_loss = (
        Estimate(*[float(value)] * 3)
        for value in (*variances, variances.mean(), found.losses.var())
    )
    return GradientStatistics(
        engine=plan.engine,
        number_kind="exact",
        variances=each,
        variance_mean=mean,
        means=np.zeros(len(variances)),
        cost_mean=float(found.losses.mean()),
        cost_variance=of_loss,
        norm_rms=math.sqrt(variances.sum()),
        rounding_floor=floor,
        engine_reason=f"The loss's gradients on a grid of {count:,} points average exactly.",
    )


def _shots(
    plan: LossPlan, statistics: GradientStatistics, draws: LossGradients, rates: Rates
) -> ShotCounts | None:
    """Counts as `gradients.shots` does, for the sum of readouts that the chain rule gives."""
    is_live = statistics.is_live & (rates.summed > 0)
    terms = measurement.varying_terms(plan.cost)
    if not (is_live.any() and terms and draws.noises.any()):
        return None
    signals = np.mean((draws.gradients[:, is_live] / rates.summed[is_live]) ** 2, axis=1)
    ratios = signals / np.where(draws.noises > 0, draws.noises, math.inf)
    with np.errstate(divide="ignore"):
        shots = np.maximum(4 / ratios, 2 * plan.loss.row_count)
    middle = float(np.median(shots))
    ends = median_interval(shots) or (0.0, math.inf)
    return ShotCounts(
        per_derivative=Estimate(middle if middle < math.inf else None, *ends),
        worst_case=None,
        setting_count=len(measurement.measurement_settings(terms)),
        start="median",
        noise="random_state",
        live_count=int(is_live.sum()),
        signal_to_noise=mean_estimate(is_live.sum() * ratios),
        term_weight=measurement.term_weight(terms),
        shape=shape_of(plan.cost, terms, is_live),
        penalties="none",
        variance=mean_estimate(draws.noises),
    )
