"""Sets a noisy circuit's gradients beside the ideal one's, and says what the noise costs."""

from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Flags, Integers
from qassay_engine.cost import AnyCost, NoisyCost
from qassay_engine.errors import QassayError
from qassay_engine.gradients.analysis import analyze_gradients
from qassay_engine.gradients.finding import strength
from qassay_engine.gradients.interface import GradientSettings
from qassay_engine.gradients.judging import JudgedGradients, judge_gradients
from qassay_engine.gradients.result import GradientStatistics
from qassay_engine.noise_effects.culprits import Culprits, find_culprits
from qassay_engine.noise_effects.depth import NO_GROWTH, NOT_COMPUTED, DepthLimit, depth_limit
from qassay_engine.noise_effects.layers import Layer, by_layer, weight_layers
from qassay_engine.resources import Resources
from qassay_engine.wording import VANISHING_SHOTS, shots_text

# The predicted time that finding the ideal variances a second time may take.
_MAX_REPEAT_SECONDS = 5.0


class NoiseEffects(NamedTuple):
    """What the noise does.

    Attributes:
        ideal: The gradients without noise, or why they are not known.
        layer_count: All the circuit's layers, with or without a live weight.
        layers: Under noise, the layers that have one.
        ideal_layers: The same layers without noise, found in the same way if possible, or none.
        depth: Where the noise ends training, or a sentence on why there is no such number.
        culprits: The noise that costs most, if any is in the circuit.
    """

    ideal: JudgedGradients | str
    layer_count: int
    layers: list[Layer]
    ideal_layers: list[Layer]
    depth: DepthLimit | str
    culprits: Culprits | None

    @property
    def lost_count(self) -> int:
        """The layers whose gradients vanish, and would not without noise."""
        ideal = [layer.shots for layer in self.ideal_layers] or [0] * len(self.layers)
        pairs = zip(self.layers, ideal, strict=True)
        return sum(layer.shots >= VANISHING_SHOTS > shots for layer, shots in pairs)

    def finding(self, noisy: JudgedGradients) -> str:
        """Returns the noisy finding with the ideal one beside it."""
        finding, lost = noisy.finding, self.lost_count
        if lost and noisy.shots and strength(noisy.shots) in ("are healthy", "are small"):
            # The last layers can carry the whole gradient's length, and hide the loss of the rest.
            in_layers = f"{lost} of the {len(self.layers)} layers"
            if 2 * lost >= len(self.layers):
                rest = finding.partition(": ")[2]
                finding = f"Gradients vanish in {in_layers}: only the rest can train, and {rest}"
            else:
                finding += f" In {in_layers} they vanish."
        if isinstance(self.ideal, str) or not (shots := self.ideal.shots):
            return finding
        if not (words := strength(shots)):
            return finding
        value, fewest, _ = shots.per_derivative
        count = f"about {shots_text(value)}" if value else f"at least {shots_text(fewest)}"
        return f"{finding} Without noise, gradients {words}: they take {count} shots."


def noise_effects(
    cost: AnyCost,
    noisy: JudgedGradients,
    ideal_cost: AnyCost,
    settings: GradientSettings,
    resources: Resources,
) -> NoiseEffects:
    """Returns the effects of the noise that `cost` has and `ideal_cost` lacks."""
    ideal: JudgedGradients | str
    try:
        ideal = judge_gradients(ideal_cost, settings, resources.between(0, 0.3))
    except QassayError as error:
        ideal = error.message
    known = [noisy]
    if not isinstance(ideal, str):
        alike = _found_alike(noisy.statistics, ideal, resources.between(0.3, 0.4))
        known.append(ideal._replace(statistics=alike))
        if alike.number_kind == "exact":
            ideal = known[-1]
    numbers = weight_layers(ideal_cost.circuit)
    layers, ideal_layers = _layers(known, numbers)
    depth: DepthLimit | str = NO_GROWTH
    culprits = None
    if isinstance(cost, NoisyCost):
        if not layers:
            depth = f"{NOT_COMPUTED}, as no layer's gradient is known well enough."
        elif not ideal_layers:
            depth = f"{NOT_COMPUTED}, as the gradients without noise are not known."
        elif ideal_layers[0].shots >= VANISHING_SHOTS:
            depth = (
                "The first layer's gradient vanishes even without noise, so noise sets no limit."
            )
        else:
            step = resources.between(0.4, 0.9)
            first, shots = layers[0], ideal_layers[0].shots
            noise = next(one.shots.variance.value or 0.0 for one in known if one.shots)
            depth = depth_limit(cost, ideal_cost.circuit, first, shots, noise, settings, step)
        culprits = find_culprits(cost, ideal_cost.circuit, settings, resources.between(0.9, 1))
    return NoiseEffects(ideal, int(numbers.max()) + 1, layers, ideal_layers, depth, culprits)


def effects_on_loss(noisy: JudgedGradients, ideal: JudgedGradients) -> NoiseEffects:
    """Returns the effects that follow from a loss's gradients with and without the noise."""
    numbers = weight_layers(ideal.cost.circuit)
    layers, ideal_layers = _layers([noisy, ideal], numbers, ideal.rates.summed > 0)
    return NoiseEffects(
        ideal, int(numbers.max()) + 1, layers, ideal_layers, f"{NOT_COMPUTED} for a loss.", None
    )


def _layers(
    known: list[JudgedGradients], numbers: Integers, among: Flags | bool = True
) -> list[list[Layer]]:
    """Returns the layers under noise and without it, given the gradients of one or both."""
    counted: Flags = np.logical_or.reduce([one.statistics.is_live for one in known]) & among
    found: list[list[Layer]] = [[], []]
    # Noise that leaves no gradient at all has no shots either, and every layer is then lost.
    noises = [one.shots.variance.value or 0.0 for one in known if one.shots]
    if noises and known[0].statistics.can_be_judged:
        for k, one in enumerate(known):
            noise = one.shots.variance.value or 0.0 if one.shots else noises[0]
            found[k] = by_layer(one.statistics, one.rates.summed, noise, numbers, counted)
    return found


def _found_alike(
    noisy: GradientStatistics, ideal: JudgedGradients, resources: Resources
) -> GradientStatistics:
    """Returns the ideal statistics at the points that gave the noisy ones, if that is cheap.

    Weak noise changes a variance by less than its sampling error. Set beside an exact number, a
    sampled one would show that error as the effect of the noise, and could even show a gain.
    """
    cost, settings, own = ideal.cost, ideal.settings, ideal.statistics
    if noisy.draws is not None and own.draws is None:
        count = len(noisy.draws)
        settings = settings._replace(method="sampling", sample_count=count, max_sample_count=count)
    elif noisy.engine == "density_matrix" and noisy.draws is None and own.draws is not None:
        # The exact grid of angles takes only this type of cost.
        cost = NoisyCost(cost.circuit, cost.observable)
    else:
        return own
    seconds = min(settings.budget_seconds, _MAX_REPEAT_SECONDS)
    try:
        found = analyze_gradients(cost, settings._replace(budget_seconds=seconds), resources)
    except QassayError:
        return own
    is_alike = (found.number_kind, found.sample_count) == (noisy.number_kind, noisy.sample_count)
    return found if is_alike and (found.draws is None) == (noisy.draws is None) else own
