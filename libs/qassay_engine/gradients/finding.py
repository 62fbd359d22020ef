"""Says in words what a gradient's count of shots means."""

import math

from qassay_engine.draws import Init, Spread, spread_of
from qassay_engine.gradients.result import GradientStatistics
from qassay_engine.gradients.shots import ShotCounts
from qassay_engine.wording import (
    CANNOT_TRAIN,
    NOT_CONVERGED,
    SMALL_SHOTS,
    VANISHING_SHOTS,
    rounded_shots,
    shots_text,
)

# In radians.
_NEAR, _SMALL_DEVIATION = 0.03, 0.1
_MANY_GATES = 20
# By the strengths at the two ends of a range, which count from healthy to vanishing.
_RANGE_WORDS = {
    (0, 0): "are healthy",
    (0, 1): "do not vanish",
    (1, 1): "are small",
    (1, 2): "are small or vanish",
    (2, 2): "vanish",
}
_WITHOUT_APPROXIMATION = (
    "For a sharper answer, use fewer qubits or layers, or noise with no relaxation, such as "
    "depolarizing:0.001,0.01."
)


def strength(shots: ShotCounts) -> str | None:
    """Returns what gradients that take these shots do, or None if that cannot be told."""
    value, fewest, _ = shots.per_derivative
    count = rounded_shots(fewest if value is None else value)
    if value is not None and count < SMALL_SHOTS:
        return "are healthy"
    if _may_be_inflated(shots):
        return None
    if count >= VANISHING_SHOTS:
        return "vanish"
    return None if value is None else "are small"


def _may_be_inflated(shots: ShotCounts) -> bool:
    """Returns whether a penalty that the circuit never pays may have counted as noise."""
    return shots.noise == "random_state" and shots.penalties == "unchecked"


def _deviation(init: Init | Spread) -> float:
    bounds, deviation, _ = spread_of(init)
    return (bounds[1] - bounds[0]) / math.sqrt(12) if bounds else deviation


def _is_near_stationary(statistics: GradientStatistics, deviation: float) -> bool:
    """Returns whether a narrow start lies about a point where the gradient is zero.

    Over such a start the gradient varies by the curvature times the deviation. The mean gradient
    over that curvature is the length of a Newton step, which on a plateau is about a radian.
    """
    if deviation > _NEAR or not (variance := statistics.variance_mean.value):
        return False
    # A mean of few draws is as long as this even at the stationary point itself.
    chance = 2 * len(statistics.means) * variance / (statistics.sample_count or 1)
    squared_length = float(statistics.means @ statistics.means) - chance
    return squared_length * deviation**2 < _NEAR**2 * variance


def describe_range(shots: ShotCounts) -> str:
    """Returns what holds over the whole range of shots that approximated noise leaves open."""
    _, fewest, most = shots.per_derivative
    if most == math.inf:
        count = f"at least {shots_text(fewest)}"
    else:
        count = f"between {shots_text(fewest)} and {shots_text(most)}"
    best, worst = (
        sum(shown >= limit for limit in (SMALL_SHOTS, VANISHING_SHOTS))
        for shown in (rounded_shots(fewest), most if most == math.inf else rounded_shots(most))
    )
    words = _RANGE_WORDS.get((best, worst))
    verdict = f"Gradients {words} at this size" if words else "Nothing can be concluded"
    finding = (
        f"{verdict}: at the {shots.start} start, resolving the gradient takes {count} shots for "
        "each derivative. This is approximate: relaxation was left out, and the range allows for "
        "its estimated effect."
    )
    return finding if best == worst else f"{finding} {_WITHOUT_APPROXIMATION}"


def describe(statistics: GradientStatistics, shots: ShotCounts | None, init: Init | Spread) -> str:
    """Returns the finding, in a sentence or two. It follows from the shots as they are shown."""
    if statistics.simulation and not statistics.can_be_judged:
        return NOT_CONVERGED
    if not statistics.can_be_judged:
        return (
            "Nothing can be concluded: the numbers are approximate, and their error may be as "
            f"large as they are. {_WITHOUT_APPROXIMATION}"
        )
    if shots is None:
        return CANNOT_TRAIN
    value, fewest, _ = shots.per_derivative
    count = fewest if value is None else value
    words = strength(shots)
    is_poor, deviation = words in ("are small", "vanish"), _deviation(init)
    # A step of 1/√m radians in a weight that turns m gates needs 1/m of the shifts' shots.
    is_shared = shots.gates_per_weight >= _MANY_GATES and deviation <= _SMALL_DEVIATION
    threshold = VANISHING_SHOTS if words == "vanish" else SMALL_SHOTS
    if is_poor and is_shared and value and value < threshold * shots.gates_per_weight:
        return (
            f"Gradients are costly by parameter shifts: at the {shots.start} start, resolving the "
            f"gradient takes about {shots_text(value)} shots for each derivative. Each weight "
            f"turns about {shots.gates_per_weight:,.0f} gates, so finite differences or SPSA may "
            "need that many times fewer."
        )
    is_stationary = is_poor and _is_near_stationary(statistics, deviation)
    where = "start" if is_stationary else "size"
    verdict = f"Gradients {words} at this {where}" if words else "Nothing can be concluded"
    finding = (
        f"{verdict}: at the {shots.start} start, resolving the gradient takes "
        f"{'at least' if value is None else 'about'} {shots_text(count)} shots for each derivative."
    )
    if is_stationary:
        finding += (
            " The start is close to a stationary point, such as an optimum, so this says nothing "
            "of the rest of the landscape."
        )
    # In the Pauli class, where no whole gradients are drawn, terms are as independent as assumed.
    if shots.noise == "random_state" and statistics.draws is not None:
        finding += " That is with a random state's shot noise, as its own is too costly to find."
    if _may_be_inflated(shots) and not words:
        finding += " If the circuit conserves a part of the cost, it needs fewer."
    total = len(statistics.variances)
    if dead := total - shots.live_count:
        verb = "does" if dead == 1 else "do"
        finding += f" {dead} of the {total} parameters {verb} not move the cost."
    if statistics.approximation:
        finding += " This is approximate: a part of the noise, estimated to be small, was left out."
    return finding
