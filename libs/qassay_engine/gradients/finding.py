"""Says in words what a set of gradient variances means."""

from statistics import median

from qassay_engine.gradients.result import GradientStatistics
from qassay_engine.pauli import PauliSum

# A derivative of variance v takes about (squared coefficient) / v shots to tell from zero.
_HEALTHY_SHOTS = 1e3
_VANISHING_SHOTS = 1e6


def observable_scale(observable: PauliSum) -> float:
    """Returns the largest squared coefficient, the constant aside."""
    return max((c * c for pauli, c in observable.items() if pauli.support), default=0.0)


def describe(statistics: GradientStatistics, observable: PauliSum) -> str:
    """Returns the finding, in a sentence or two."""
    count = len(statistics.variances)
    live = [v for v in statistics.variances if v.high > statistics.rounding_floor]
    if not live:
        return "This ansatz cannot train: no parameter moves the cost."
    typical_low = median(v.low if v.value is None else v.value for v in live)
    typical = median(v.high if v.value is None else v.value for v in live)
    relative = typical / observable_scale(observable)
    bounded = typical > 2 * typical_low
    size = f"a typical derivative has variance {'at most ' * bounded}{typical:.2g}"
    if relative < 1 / _VANISHING_SHOTS:
        finding = f"Gradients vanish at this size: {size}, too little for a million shots to see."
    elif bounded:
        finding = f"Nothing can be concluded: {size}, and may be far below that."
    elif relative < 1 / _HEALTHY_SHOTS:
        finding = (
            f"Gradients are small at this size: {size}, which takes over a thousand shots to see."
        )
    else:
        finding = f"Gradients are healthy at this size: {size}."
    if dead := count - len(live):
        finding += (
            f" {dead} of the {count} parameters {'does' if dead == 1 else 'do'} not move the cost."
        )
    return finding
