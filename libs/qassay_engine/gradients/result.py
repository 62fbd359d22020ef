"""The statistics of a cost's derivatives, which every gradient engine returns."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from qassay_engine.arrays import Flags, Floats
from qassay_engine.wide.summary import SimulationSummary

NumberKind = Literal["exact", "bounded", "sampled", "approximate"]
DeadReason = Literal["unused_parameter", "light_cone", "annihilated"]

LEVEL = 0.95
"""The coverage of every confidence interval."""

ROUNDING_VARIANCE = 1e-26
"""What rounding alone may give, relative to the squared sum of the coefficients' sizes."""

# Verdicts lie orders of magnitude apart, so an error of this share can hardly change one.
_JUDGED_ERROR = 0.25


class Estimate(NamedTuple):
    """A number with its interval. The value is None where only the interval is known."""

    value: float | None
    low: float
    high: float

    def divided_by(self, divisor: float) -> "Estimate":
        return Estimate(
            self.value and self.value / divisor, self.low / divisor, self.high / divisor
        )


class Truncation(NamedTuple):
    """How much of a Pauli propagation was kept."""

    complete: bool
    peak_rows: int
    discarded_weight: float


class ConfidenceMethod(NamedTuple):
    """How confidence intervals were made, and from how many resamples if they used any."""

    construction: Literal["percentile", "gamma"]
    resample_count: int | None = None
    level: float = LEVEL


class Approximation(NamedTuple):
    """What an approximate result left out, and how much that is estimated to matter.

    A variance v may be wrong by about `relative_error` · v + `absolute_error`. That is no bound.
    `mean_absolute_error` takes the place of the second for the mean variance, if it was found.
    """

    sentence: str
    relative_error: float
    absolute_error: float
    mean_absolute_error: float | None = None

    @property
    def of_mean(self) -> "Approximation":
        """The same for the mean variance."""
        if self.mean_absolute_error is None:
            return self
        return self._replace(absolute_error=self.mean_absolute_error)

    def is_small_for(self, variance: float | None) -> bool:
        """Returns whether a verdict may rest on this variance alone."""
        return bool(
            variance and self.relative_error + self.absolute_error / variance <= _JUDGED_ERROR
        )

    def widen(self, estimate: Estimate) -> Estimate:
        """Adds the estimated error to an interval, unless that is exactly 0."""
        value, low, high = estimate
        low = max(low * (1 - self.relative_error) - self.absolute_error, 0.0)
        return Estimate(value, low, high and high * (1 + self.relative_error) + self.absolute_error)


@dataclass
class GradientStatistics:
    """Statistics of the cost C and of its derivatives, with a list entry for each weight.

    Attributes:
        engine: The algorithm that gave them, as the proto's enum `Engine` names it.
        number_kind: How far they can be trusted.
        variances: Var[∂C/∂θ].
        variance_mean: Their mean.
        means: E[∂C/∂θ].
        cost_mean: E[C].
        cost_variance: Var[C].
        norm_rms: The root of the gradient's mean squared length, if known.
        sample_count: Draws or paths, for a sampled result.
        confidence: How a sampled result's intervals were made.
        abs_means: E[|∂C/∂θ|], if known.
        norm_mean: The gradient's mean length, if known.
        dead: For engines that can prove a derivative zero: why, or None if it is not proved.
        rounding_floor: A variance up to this may be nothing but rounding error.
        draws: gradients[draw, weight], for an engine that computes whole gradients.
        truncation: How much a Pauli propagation kept.
        approximation: What approximate numbers left out, if its size could be estimated.
        simulation: How whole gradients were got, unless it was by a small statevector.
        method: The engine's method. `analyze_gradients` sets this and the next two.
        engine_reason: Why that engine was used.
        fallback_reason: Why an earlier engine was tried and given up.
    """

    engine: str
    number_kind: NumberKind
    variances: list[Estimate]
    variance_mean: Estimate
    means: Floats
    cost_mean: float
    cost_variance: Estimate
    norm_rms: float | None
    sample_count: int | None = None
    confidence: ConfidenceMethod | None = None
    abs_means: Floats | None = None
    norm_mean: float | None = None
    dead: list[DeadReason | None] | None = None
    rounding_floor: float = 0.0
    draws: Floats | None = None
    truncation: Truncation | None = None
    approximation: Approximation | None = None
    simulation: SimulationSummary | None = None
    method: str = ""
    engine_reason: str = ""
    fallback_reason: str | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def is_live(self) -> Flags:
        """Whether each weight may move the cost."""
        return self.means**2 + [v.high for v in self.variances] > self.rounding_floor

    @property
    def can_be_judged(self) -> bool:
        """Whether a verdict may rest on it. An approximation needs a small estimated error."""
        if self.number_kind != "approximate":
            return True
        if self.simulation:
            return self.simulation.can_be_judged
        if not self.approximation:
            return False
        return self.approximation.of_mean.is_small_for(self.variance_mean.value)
