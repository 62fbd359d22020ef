"""Says in words what a gradient's count of shots means."""

from qassay_engine.gradients.result import GradientStatistics
from qassay_engine.gradients.shots import ShotCounts
from qassay_engine.wording import CANNOT_TRAIN, VANISHING_SHOTS, rounded_shots, shots_text

_SMALL_SHOTS = 1e4


def strength(shots: ShotCounts) -> str | None:
    """Returns what gradients that take these shots do, or None if bounds are too loose to tell."""
    value, fewest, _ = shots.per_derivative
    count = rounded_shots(fewest if value is None else value)
    if count >= VANISHING_SHOTS:
        return "vanish"
    if value is None:
        return None
    return "are healthy" if count < _SMALL_SHOTS else "are small"


def _doubt_about_noise(statistics: GradientStatistics, shots: ShotCounts) -> str | None:
    """Returns a sentence if a random state's noise stood in, and the real one might read otherwise.

    In the Pauli class, where no whole gradients are drawn, terms are as independent as assumed.
    """
    if shots.noise == "circuit" or statistics.draws is None or not (words := strength(shots)):
        return None
    assumed = (
        "That is with a random state's shot noise, as the circuit's own costs too much to find"
    )
    if words != "are healthy":
        return f"{assumed}. If the circuit keeps much of the cost constant, it needs far fewer."
    if shots.worst_case and rounded_shots(shots.worst_case) >= _SMALL_SHOTS:
        return f"{assumed}. The noisiest state would need {shots_text(shots.worst_case)}."
    return None


def describe(statistics: GradientStatistics, shots: ShotCounts | None) -> str:
    """Returns the finding, in a sentence or two. It follows from the shots as they are shown."""
    if not statistics.can_be_judged:
        return "Nothing can be concluded: the numbers are approximate, and their error is unproved."
    if shots is None:
        return CANNOT_TRAIN
    value, fewest, _ = shots.per_derivative
    count = fewest if value is None else value
    words = strength(shots)
    verdict = f"Gradients {words} at this size" if words else "Nothing can be concluded"
    finding = (
        f"{verdict}: at the {shots.start} start, resolving the gradient takes "
        f"{'at least' if value is None else 'about'} {shots_text(count)} shots for each derivative."
    )
    if doubt := _doubt_about_noise(statistics, shots):
        finding += f" {doubt}"
    total = len(statistics.variances)
    if dead := total - shots.live_count:
        verb = "does" if dead == 1 else "do"
        finding += f" {dead} of the {total} parameters {verb} not move the cost."
    if statistics.approximation:
        finding += " This is approximate: a part of the noise, estimated to be small, was left out."
    return finding
