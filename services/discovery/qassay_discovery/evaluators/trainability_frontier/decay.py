"""How many bits of gradient variance a family loses each time that its width doubles."""

from collections.abc import Sequence
from math import fsum, log2
from typing import NamedTuple

from qassay_discovery.circuits.variance import VariancePoint
from qassay_engine.circuit import Circuit
from qassay_engine.scaling import Fit, Point, fit_scaling

MAX_DECAY = 6.0

_EXACT_WIDTH = 0.1
_TOLERATED_EXCESS = 0.1


class Sample(NamedTuple):
    """A scored circuit, and the propagation that gave its mean variance."""

    circuit: Circuit
    run: VariancePoint

    @property
    def point(self) -> Point:
        assert self.run.interval is not None
        return Point(self.circuit.qubit_count, self.run.variance, *self.run.interval)

    @property
    def exact(self) -> bool:
        _, variance, low, high, _, _ = self.point
        return variance is not None and high - low <= _EXACT_WIDTH * variance


class Decay(NamedTuple):
    """Bits lost for each doubling, and the slope in bits for each qubit."""

    bits: float
    method: str
    beta: float
    fit: Fit


def is_informative(point: Point) -> bool:
    return point.variance is not None and 0 < point.low <= point.high <= 2 * point.low


def fit_decay(points: Sequence[Point]) -> Decay:
    """Fits the informative points, and takes the pessimistic end of the slope's interval."""
    half_width = points[-1].qubit_count / 2
    points = [point for point in points if is_informative(point)]
    if len(points) < 2:
        fit = Fit("inconclusive", "Under two points are known within a factor of 2.")
        return Decay(MAX_DECAY, "unavailable", 1.0, fit)
    # One seed for all, so that a candidate cannot be lucky in its refits.
    fit = fit_scaling(points, seed=0, scatter=False)
    if fit.exponential and fit.power_law:
        by_beta, by_alpha = fit.exponential.interval[1] * half_width, fit.power_law.interval[1]
        bits = by_beta if preferred_model(fit) == "exponential" else by_alpha
        if fit.verdict == "inconclusive":
            bits = max(by_beta, by_alpha)
        return Decay(max(bits, 0.0), "weighted_log_fit", fit.exponential.decay, fit)
    first, last = points[0], points[-1]
    assert first.variance and last.variance
    span = last.qubit_count - first.qubit_count
    bits = half_width * log2(first.high / last.low) / span
    return Decay(max(bits, 0.0), "secant", log2(first.variance / last.variance) / span, fit)


def preferred_model(fit: Fit) -> str | None:
    if not (fit.exponential and fit.power_law):
        return None
    return "exponential" if fit.exponential.aic <= fit.power_law.aic else "power_law"


def measure_decay(samples: Sequence[Sample]) -> tuple[Decay, list[str]]:
    """Returns the fitted decay, or a larger one that the fit misses, with a warning if so."""
    decay = fit_decay([sample.point for sample in samples])
    hidden = (
        (
            _discounted_decay(samples),
            "once spare parameters and multipliers on angles are discounted",
        ),
        (_decay_from_bounds(samples), "by the bounds of a point that the fit leaves out"),
    )
    bits, reason = max(hidden)
    if bits <= decay.bits + 1e-9:
        return decay, []
    return decay._replace(bits=bits), [
        f"The fit gives a decay of {decay.bits:.3g} bits for each doubling, but it is {bits:.3g} "
        f"{reason}. The larger is scored."
    ]


def _discounted_decay(samples: Sequence[Sample]) -> float:
    """Refits without two ways of flattening the curve that do not help training.

    Spare parameters dilute the mean at small sizes, and an angle aθ multiplies a variance by a².
    """
    angles = (angle for sample in samples for gate in sample.circuit.gates for angle in gate.angles)
    plain = len({abs(round(angle.scale)) for angle in angles if angle.variable is not None}) <= 1
    spares = [_spare_parameters(sample, samples[-1]) for sample in samples]
    if plain and not any(spares):
        return 0.0
    points = []
    for (circuit, run), spare in zip(samples, spares, strict=True):
        gains = [1.0] * len(run.variances)
        for gate in circuit.gates:
            for _, scale, variable in gate.angles:
                if variable is not None and not plain:
                    gains[variable] = scale**2
        count = len(gains) - spare
        low = fsum(v.low / gain for v, gain in zip(run.variances, gains, strict=True)) / count
        high = fsum(v.high / gain for v, gain in zip(run.variances, gains, strict=True)) / count
        points.append(Point(circuit.qubit_count, run.variance and low, low, high))
    return fit_decay(points).bits


def _spare_parameters(sample: Sample, largest: Sample) -> float:
    """Returns the parameters beyond the largest size's share. A few may stay if they are live."""
    share = sample.circuit.qubit_count / largest.circuit.qubit_count
    own, last = sample.run.variances, largest.run.variances
    excess = len(own) - share * len(last)
    if excess <= _TOLERATED_EXCESS * len(own):
        dead_excess = sum(not v.high for v in own) - share * sum(not v.high for v in last)
        excess = min(excess, dead_excess)
    return excess if excess > 1e-9 else 0.0


def _decay_from_bounds(samples: Sequence[Sample]) -> float:
    """Returns the least decay from the first point that reaches every uninformative one."""
    first, bits = samples[0].point, 0.0
    for point in (sample.point for sample in samples[1:]):
        if first.low and not is_informative(point):
            doublings = log2(point.qubit_count / first.qubit_count)
            bits = max(bits, log2(first.low / point.high) / doublings if point.high else MAX_DECAY)
    return bits
