"""The shots that a device needs to resolve the gradient, by parameter shifts.

A weight that turns rotations at rates a_j has the derivative g = Σ a_j (C⁺_j − C⁻_j) / 2. With N
shots shared out in proportion to |a_j|, the estimate of u = g / Σ|a_j| has the variance σ²/N, where
σ²/S is the variance of a cost from S shots in the shifted states. If every live weight gets N
shots, the error of the vector u is half its length when N = 4 σ² / mean(u²).
"""

import contextlib
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from qassay_engine.arrays import Flags, Floats, Integers
from qassay_engine.cost import AnyCost, Cost
from qassay_engine.draws import spread_of
from qassay_engine.errors import QassayError
from qassay_engine.gradients import measurement
from qassay_engine.gradients.interface import GradientSettings
from qassay_engine.gradients.intervals import mean_estimate, median_interval
from qassay_engine.gradients.penalties import Penalties, without_penalties
from qassay_engine.gradients.rates import Rates, weight_rates
from qassay_engine.gradients.result import Estimate, GradientStatistics
from qassay_engine.gradients.shape import Shape, shape_of
from qassay_engine.gradients.starts import Starts, cone_simulation, start_simulation
from qassay_engine.pauli import IDENTITY
from qassay_engine.resources import Resources
from qassay_engine.statevector.batches import predicted_seconds

_SIGNAL_TO_NOISE = 2
_FEWEST_STARTS, _USUAL_STARTS, _MOST_STARTS = 8, 32, 2048
_WIDEST_INTERVAL = 1.4
# The predicted time that the fewest starts may take, and that all may, beside a quick engine.
_FEWEST_SECONDS, _MOST_SECONDS = 1.0, 3.0
# If only the noise is simulated, it is the mean over this many starts or more.
_FEWEST_NOISE_STARTS = 2
# Starts are simulated on the CPU, so they get no share of a long job on a GPU.
_ENGINE_SECONDS_BESIDE_GPU = 20.0


class ShotCounts(NamedTuple):
    """The shots for each derivative, and what they rest on.

    Attributes:
        per_derivative: The count. Its value is None if only bounds are known.
        worst_case: The count with the worst noise that any state could give.
        setting_count: The settings that the observable is measured in.
        start: Whether it is the median over starts, or comes from the mean squared gradient.
        noise: Whether σ² is that of the circuit's states, or of a random state.
        live_count: The weights that move the cost.
        signal_to_noise: The sum of the live E[u²], over the σ² of a random state.
        term_weight: As `measurement.term_weight` gives it.
        shape: The circuit's depth and reach.
        penalties: Whether the observable had parts that the circuit holds constant.
        variance: The mean of σ².
        gates_per_weight: The mean number of rotations that a live weight turns.
    """

    per_derivative: Estimate
    worst_case: float | None
    setting_count: int
    start: Literal["median", "average"]
    noise: Literal["circuit", "random_state"]
    live_count: int
    signal_to_noise: Estimate
    term_weight: int
    shape: Shape
    penalties: Penalties
    variance: Estimate
    gates_per_weight: float = 1.0

    @property
    def definition(self) -> str:
        start = {
            "median": "It is the median over random starts.",
            "average": "It comes from the mean squared gradient, as single starts are too costly "
            "to simulate here. Rare starts can carry that mean, and the median start then needs "
            "more.",
        }[self.start]
        noise = {
            "circuit": "The shot noise is that of the circuit's own shifted states.",
            "random_state": "Each term is taken to read as an independent fair coin, as it does "
            "in a random state.",
        }[self.noise]
        return (
            "The shots for each weight that moves the cost, over all its shifted circuits and "
            "measurement settings, that bring the error of the whole parameter-shift gradient down "
            f"to half its length. {start} {noise} Terms that commute qubit by qubit are measured "
            "together. worst_case holds for any state."
        )


def estimate_shots(
    statistics: GradientStatistics,
    cost: AnyCost,
    settings: GradientSettings,
    resources: Resources,
    contrast: float = 1.0,
) -> ShotCounts | None:
    """Returns the shots, or None if no weight is known to move the cost.

    With a `NoisyCost` the gradients and the shot noise are both those of the noisy states.

    Args:
        contrast: The factor by which global depolarizing noise has shrunk the cost's terms. The
            shots are spent on the terms as they were.
    """
    penalties: Penalties = "none"
    # In the Pauli class no two terms are correlated, so no sum of varying terms is constant.
    if isinstance(cost, Cost) and statistics.draws is not None:
        # The search may take as long as the engine did on whole states.
        engine_seconds = _engine_seconds(
            predicted_seconds(cost.whole.reduced), statistics, resources
        )
        seconds = max(_MOST_SECONDS, engine_seconds)
        cost, penalties = without_penalties(cost, seconds, resources.between(0, 0))
    terms = measurement.varying_terms(cost)
    if not terms or not statistics.can_be_judged:
        return None
    if isinstance(cost, Cost) and len(terms) < len(cost.observable) - (IDENTITY in cost.observable):
        cost = Cost(cost.lowered, terms)  # A term that cannot vary must not widen the light cone.
    rates = weight_rates(cost, settings.init, settings.seed)
    is_live = statistics.is_live & (rates.summed > 0)
    live = _in_order_of_use(cost, is_live)
    if not len(live):
        return None
    groups = measurement.measurement_settings(terms)
    noise = measurement.random_state_noise(groups) / contrast**2
    most_noise = measurement.worst_noise(groups) / contrast**2
    total = _summed_signal(statistics, rates, live)
    ratio, weight = total.divided_by(noise), measurement.term_weight(terms)
    sharing = float(rates.counts[live].mean())

    def counts(
        signal: Estimate, shots: Estimate, start: Any, variance: Estimate | None = None
    ) -> ShotCounts:
        worst = signal.value and _shots(most_noise, signal.value)
        source: Any = "circuit" if variance else "random_state"
        variance = variance or Estimate(noise, 0.0, most_noise)
        rest = len(live), ratio, weight, shape_of(cost, terms, is_live), penalties, variance
        return ShotCounts(shots, worst or None, len(groups), start, source, *rest, sharing)

    def as_measured(noises: Floats) -> Floats:
        return noises / contrast + (1 - contrast) * noise

    spread, whole = spread_of(settings.init), None
    if simulation := start_simulation(cost, groups):
        starts = whole = Starts(simulation, rates, live, spread)

        def simulate(rows: range, step: Resources) -> tuple[Floats, Floats]:
            gradients, noises = starts.simulate(rows, settings.seed, step)
            return _signals(gradients, rates, live), as_measured(noises)

        # An angle may be undefined at a shifted point, though it is defined at every start.
        with contextlib.suppress(QassayError):
            if limit := _start_limit(starts, statistics, settings, resources):
                signals, noises = _enough_starts(simulate, limit, resources)
                shots = _median(_shots(noises, signals))
                return counts(_median(signals), shots, "median", mean_estimate(noises))
    if statistics.draws is not None:
        signals = _signals(statistics.draws, rates, live)
        ways = [whole] if whole else []
        on_cones = statistics.engine == "light_cones"
        if on_cones and isinstance(cost, Cost) and (cones := cone_simulation(cost, groups)):
            ways.append(Starts(cones, rates, live, spread))
        few = _a_few_noises(ways, statistics, settings, resources)
        variance = None if few is None else mean_estimate(as_measured(few))
        shots = _median(_shots(variance.value if variance else noise, signals))
        return counts(_median(signals), shots, "median", variance)
    value, low, high = signal = total.divided_by(len(live))
    shots = Estimate(value and _shots(noise, value), _shots(noise, high), _shots(noise, low))
    return counts(signal, shots, "average")


def _shots(noise: Any, signal: Any) -> Any:
    """Returns N for σ² and mean(u²). Each of a derivative's two shifts takes at least one shot."""
    with np.errstate(all="ignore"):
        needed = np.divide(_SIGNAL_TO_NOISE**2 * noise, signal)
    return np.maximum(np.nan_to_num(needed, nan=math.inf, posinf=math.inf), 2).tolist()


def _median(values: Floats) -> Estimate:
    low, high = median_interval(np.asarray(values)) or (0.0, math.inf)
    middle = float(np.median(values))
    return Estimate(middle if middle < math.inf else None, low, high)


def _signals(gradients: Floats, rates: Rates, live: Integers) -> Floats:
    """Returns mean(u²) for each of gradients[start, weight]."""
    return np.asarray(np.mean((gradients[:, live] / rates.summed[live]) ** 2, axis=1))


def _summed_signal(statistics: GradientStatistics, rates: Rates, live: Integers) -> Estimate:
    """Returns the sum of E[u²] over the live weights, as well known as the mean variance is."""
    found = [statistics.variances[k] for k in live]
    shares = rates.summed[live] ** -2.0
    steady = float(shares @ statistics.means[live] ** 2)
    value, low, high = statistics.variance_mean
    if not value:
        in_all = len(statistics.variances) * high
        most = min(shares @ [v.high for v in found], shares.max() * in_all)
        return Estimate(None, steady + float(shares @ [v.low for v in found]), steady + float(most))
    varying = float(shares @ [v.low if v.value is None else v.value for v in found])
    return Estimate(*(steady + varying * part / value for part in (value, low, high)))


def _in_order_of_use(cost: AnyCost, is_live: Flags) -> Integers:
    used = dict.fromkeys(k for _, _, k in cost.circuit.parameter_uses())
    return np.array([k for k in used if k < len(is_live) and is_live[k]], np.int64)


def _start_limit(
    starts: Starts, statistics: GradientStatistics, settings: GradientSettings, resources: Resources
) -> int:
    """Returns the most starts that may be simulated, or 0 if even the fewest take too long."""
    engine_seconds = _engine_seconds(starts.gradient_seconds, statistics, resources)
    if _FEWEST_STARTS * starts.seconds > max(_FEWEST_SECONDS, engine_seconds / 2):
        return 0
    affordable = (
        max(min(_MOST_SECONDS, settings.budget_seconds / 10), engine_seconds / 5) / starts.seconds
    )
    return int(np.clip(affordable, _FEWEST_STARTS, _MOST_STARTS))


def _engine_seconds(
    gradient_seconds: float, statistics: GradientStatistics, resources: Resources
) -> float:
    """Returns the predicted time that the engine spent on whole states."""
    if statistics.engine not in ("statevector", "density_matrix"):
        return 0.0
    seconds = (statistics.sample_count or 0) * gradient_seconds
    has_gpu = resources.gpu and resources.gpu.card
    return min(seconds, _ENGINE_SECONDS_BESIDE_GPU) if has_gpu else seconds


def _a_few_noises(
    ways: list[Starts],
    statistics: GradientStatistics,
    settings: GradientSettings,
    resources: Resources,
) -> Floats | None:
    """Returns σ² at a few starts, in the cheapest way, or None if even the fewest take too long."""
    if not ways:
        return None
    starts = min(ways, key=lambda way: way.noise_seconds)
    allowed = max(
        _MOST_SECONDS, _engine_seconds(starts.gradient_seconds, statistics, resources) / 2
    )
    if _FEWEST_NOISE_STARTS * starts.noise_seconds > allowed:
        return None
    count = np.clip(_FEWEST_SECONDS / starts.noise_seconds, _FEWEST_NOISE_STARTS, _USUAL_STARTS)
    try:
        return starts.noises(range(int(count)), settings.seed, resources)
    except QassayError:
        return None


def _enough_starts(
    simulate: Callable[[range, Resources], tuple[Floats, Floats]], limit: int, resources: Resources
) -> tuple[Floats, Floats]:
    """Returns mean(u²) and σ² at each start, doubling the starts until N's median is well known."""
    found, rows = np.zeros((2, 0)), range(min(_USUAL_STARTS, limit))
    while True:
        step = resources.between(rows.start / limit, rows.stop / limit)
        signals, noises = found = np.hstack([found, simulate(rows, step)])
        shots, rows = _median(_shots(noises, signals)), range(rows.stop, 2 * rows.stop)
        if rows.stop > limit or shots.high <= _WIDEST_INTERVAL * shots.low:
            return signals, noises
