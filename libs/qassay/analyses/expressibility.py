"""The expressibility analysis on the client: how evenly an ansatz covers the state space."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from qassay._display import drawing
from qassay._display.estimates import IntervalEstimate
from qassay._display.quantities import Quantity, quantities_of
from qassay._views.base import Interval, View
from qassay._views.symmetry import Sector
from qassay.analyses.record import ResultRecord
from qassay_engine.symmetry.wording import sector_text
from qassay_wire.text import prose, warning_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Expressibility(View):
    """How evenly the ansatz covers the state space.

    Attributes:
        kl, kl_ci95: The divergence of its fidelities from Haar's, in nats, and a 95% interval.
        pairs, bins: The pairs of states sampled, and the histogram's bins.
        histogram: Each bin's `lo` and `hi`, and its `observed` and `haar` shares of the pairs.
        counted_qubits: The width of the Haar-random states. Idle qubits are left out.
        sector: What the ansatz keeps fixed, if anything. The Haar-random states lie within it.
        whole_space_kl: With a sector, the divergence from states of all the counted qubits.
        warnings: Reasons to treat the numbers with care.
    """

    kl: float
    kl_ci95: Interval
    pairs: int
    bins: int
    warnings: list[str]
    histogram: list[dict[str, Any]]
    counted_qubits: int
    sector: Sector | None = None
    whole_space_kl: float | None = None


def _text(result: Expressibility, code: str) -> Iterator[str]:
    kl = IntervalEstimate(result.kl, *result.kl_ci95, "sampled")
    text = f"Expressibility: KL divergence from Haar {kl}, {result.pairs:,} pairs"
    if sector := result.sector:
        text += (
            f", within the sector {sector_text(sector.values, short=True)} ({sector.dimension:,} "
            f"states). In the whole space it is {result.whole_space_kl:.3g}"
        )
    yield from prose(f"{text}.")
    yield from warning_lines(result.warnings)


def _figure(result: Expressibility) -> "Figure":
    bins = result.histogram
    figure, axes = drawing.new_axes(
        "Fidelity of two random states",
        "Share of pairs",
        "A histogram of fidelities, beside that of Haar-random states",
    )
    observed = drawing.draw_histogram(axes, bins, "observed")
    haar = drawing.draw_histogram(axes, bins, "haar", color=drawing.REFERENCE_COLOR, linewidth=1.1)
    last_filled = max(one["hi"] for one in bins if one["observed"] or one["haar"] > 1e-3)
    narrowest = bins[8]["lo"] if len(bins) > 8 else bins[-1]["hi"]
    axes.set_xlim(0, min(max(1.2 * last_filled, narrowest), 1))
    drawing.add_legend(
        figure,
        [
            ("This ansatz", observed),
            ("Haar-random in the sector" if result.sector else "Haar-random", haar),
        ],
    )
    return figure


def _quantities(result: Expressibility) -> Iterator[Quantity]:
    yield from quantities_of(result, "sampled", "kl", "whole_space_kl")
    if result.sector:
        yield Quantity("sector", note=result.sector.text)


RECORD = ResultRecord(
    view=Expressibility,
    text=_text,
    quantities=_quantities,
    template="states.html",
    figures={"expressibility": _figure},
)
