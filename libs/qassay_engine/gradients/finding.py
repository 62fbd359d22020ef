"""Says in words what a set of gradient variances means."""

from statistics import median

from qassay_engine.gradients.result import GradientStatistics

# Of the typical variance over `Cost.scale`. Haar-random states reach them near 10 and 20 qubits.
_HEALTHY = 1e-3
_VANISHING = 1e-6


def describe(statistics: GradientStatistics, scale: float) -> str:
    """Returns the finding, in a sentence or two. `scale` is `Cost.scale`."""
    if statistics.number_kind == "approximate":
        return "Nothing can be concluded: the numbers are approximate, and their error is unproved."
    count = len(statistics.variances)
    found = list(zip(statistics.variances, (statistics.means**2).tolist(), strict=True))
    live = [(v, square) for v, square in found if v.high > statistics.rounding_floor]
    if not live or not scale:
        return "This ansatz cannot train: no parameter moves the cost."
    typical_low = median(v.low if v.value is None else v.value for v, _ in live)
    typical = median(v.high if v.value is None else v.value for v, _ in live)
    measure = "variance"
    # Over a narrow range a derivative varies little, however large it is.
    if (mean_square := median((v.value or 0) + square for v, square in live)) > 2 * typical:
        measure, typical_low, typical = "mean square", mean_square, mean_square
    bounded = typical > 2 * typical_low
    if typical < _VANISHING * scale:
        verdict = "Gradients vanish at this size"
    elif bounded:
        verdict = "Nothing can be concluded"
    else:
        verdict = (
            f"Gradients are {'small' if typical < _HEALTHY * scale else 'healthy'} at this size"
        )
    if bounded:
        measure += " at most"
    finding = (
        f"{verdict}: a typical derivative has {measure} {typical:.2g}, "
        f"against {scale:.2g} for the observable's scale."
    )
    if dead := count - len(live):
        verb = "does" if dead == 1 else "do"
        finding += f" {dead} of the {count} parameters {verb} not move the cost."
    return finding
