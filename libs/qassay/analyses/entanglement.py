"""The entanglement analysis on the client: how entangled an ansatz's states are."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from qassay._display import drawing
from qassay._display.estimates import IntervalEstimate
from qassay._display.quantities import Quantity, quantities_of
from qassay._views.base import Interval, View
from qassay.analyses.record import UNIT_ROUNDING, ResultRecord, VerificationRules
from qassay_wire.text import prose, warning_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Entanglement(View):
    """The Meyer-Wallach measure of the ansatz's states, from 0 to 1.

    Attributes:
        mean, std, ci95: Its mean, its standard deviation, and the mean's 95% interval.
        haar_mean: The mean over Haar-random states.
        samples, histogram: The states sampled, and each bin's `lo`, `hi` and `count`.
        warnings: Reasons to treat the numbers with care.
    """

    mean: float
    std: float
    ci95: Interval
    haar_mean: float
    samples: int
    warnings: list[str]
    histogram: list[dict[str, Any]]


def _text(result: Entanglement, code: str) -> Iterator[str]:
    mean = IntervalEstimate(result.mean, *result.ci95, "sampled")
    yield from prose(
        f"Entanglement: Meyer-Wallach mean {mean}; Haar-random states have {result.haar_mean:.3g}."
    )
    yield from warning_lines(result.warnings)


def _figure(result: Entanglement) -> "Figure":
    figure, axes = drawing.new_axes(
        "Meyer-Wallach entanglement", "States", "A histogram of the entanglement of random states"
    )
    observed = drawing.draw_histogram(axes, result.histogram, "count")
    haar = axes.axvline(result.haar_mean, color=drawing.REFERENCE_COLOR)
    axes.set_xlim(0, 1.01)
    drawing.add_legend(figure, [("This ansatz", observed), ("Haar-random mean", haar)])
    return figure


def _quantities(result: Entanglement) -> Iterator[Quantity]:
    yield Quantity("mean", result.mean, "sampled", result.ci95)
    yield from quantities_of(result, "sampled", "std")
    yield from quantities_of(result, "exact", "haar_mean")


RECORD = ResultRecord(
    view=Entanglement,
    text=_text,
    quantities=_quantities,
    template="states.html",
    figures={"entanglement": _figure},
    verification=VerificationRules(rounding=lambda _: UNIT_ROUNDING),
)
