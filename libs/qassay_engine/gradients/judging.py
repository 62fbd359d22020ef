"""Finds a cost's gradient statistics, the shots that they call for, and the finding."""

from dataclasses import replace
from typing import NamedTuple

from qassay_engine.cost import AnyCost
from qassay_engine.gradients.analysis import analyze_gradients
from qassay_engine.gradients.finding import describe, describe_range
from qassay_engine.gradients.interface import GradientSettings
from qassay_engine.gradients.rates import Rates, weight_rates
from qassay_engine.gradients.result import GradientStatistics
from qassay_engine.gradients.shots import ShotCounts, estimate_shots
from qassay_engine.resources import Resources


class JudgedGradients(NamedTuple):
    """The statistics of a cost, and its shots unless no weight is known to move it.

    Attributes:
        rough_shots: In place of `shots`, if approximated noise leaves only their range known.
    """

    cost: AnyCost
    settings: GradientSettings
    statistics: GradientStatistics
    shots: ShotCounts | None
    rough_shots: ShotCounts | None = None

    @property
    def finding(self) -> str:
        if self.rough_shots:
            return describe_range(self.rough_shots)
        return describe(self.statistics, self.shots, self.settings.init)

    @property
    def rates(self) -> Rates:
        return weight_rates(self.cost, self.settings.init, self.settings.seed)


def judge_gradients(
    cost: AnyCost, settings: GradientSettings, resources: Resources, contrast: float = 1.0
) -> JudgedGradients:
    """Runs `analyze_gradients` and then `estimate_shots`, and raises as they do."""
    statistics = analyze_gradients(cost, settings, resources.between(0, 0.9))
    shots = estimate_shots(statistics, cost, settings, resources.between(0.9, 1), contrast)
    rough = None
    if statistics.approximation and not statistics.can_be_judged:
        # The intervals hold the estimated error already, so the shots' interval holds it too.
        widened = replace(statistics, number_kind="sampled")
        rough = estimate_shots(widened, cost, settings, resources.between(1, 1), contrast)
    return JudgedGradients(cost, settings, statistics, shots, rough)
