"""Axes, colours, legends and marks for the figures of results.

Printing a result imports this module, so Matplotlib and NumPy are imported only where they draw.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, TypeAlias

from qassay._display.estimates import IntervalEstimate
from qassay_wire.text import cut, printable

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

LegendEntries: TypeAlias = "list[tuple[str, Artist]]"

# They can be told apart with the common kinds of colour blindness, on white and on dark grey.
_COLORS = ("#2b7bba", "#d9730d", "#13967a", "#b5569b", "#8a7a1c", "#6f6fd6", "#c8453b", "#4fa8c9")
DATA_COLOR, REFERENCE_COLOR = _COLORS[:2]
GREY, RED = "#858c96", "#d6453d"
_MARKERS = "osD^P*h"
_LEGEND_CHARACTERS = 62
_SMALLEST = 1e-307
# The share of the axes' height that is kept for marks that a logarithmic axis cannot hold.
_STRIP = 0.09
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def new_axes(x_label: str, y_label: str, description: str) -> tuple[Figure, Axes]:
    """Returns a figure with one pair of axes. A screen reader speaks the description."""
    from qassay.figures import ResultFigure

    figure = ResultFigure()
    figure.set_label(description)
    return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label)


def color(place: int) -> str:
    return _COLORS[place % len(_COLORS)]


def marker(place: int) -> str:
    return _MARKERS[place % len(_MARKERS)]


def label(text: str, width: int) -> str:
    """Makes a user's text fit to draw."""
    return cut(printable(text), width)


def integer_ticks(axis: Axis, most: int, fewest: int = 2) -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(most, integer=True, steps=[1, 2, 5, 10], min_n_ticks=fewest))


def legend_line(**style: Any) -> Artist:
    """Returns a line that is drawn only in a legend."""
    from matplotlib.lines import Line2D

    return Line2D([], [], **style)


def add_legend(figure: Figure, entries: LegendEntries) -> None:
    """Puts a legend above the axes, where it hides no data, and grows the figure to hold it."""
    if not entries:
        return
    texts, handles = zip(*entries, strict=True)
    widths = sorted((len(text) + 7 for text in texts), reverse=True)
    columns = max(sum(total <= _LEGEND_CHARACTERS for total in accumulate(widths)), 1)
    # Some releases of Matplotlib drop an entry whose label starts with an underscore.
    legend = figure.legend(handles, ["."] * len(texts), loc="outside upper center", ncols=columns)
    for drawn, text in zip(legend.get_texts(), texts, strict=True):
        drawn.set_text(text)
    figure.set_figheight(figure.get_figheight() + 0.14 * (math.ceil(len(texts) / columns) - 1))


def draw_histogram(axes: Axes, bins: Sequence[dict[str, Any]], key: str, **style: Any) -> Artist:
    """Draws each bin's `key` from its `lo` to its `hi`, filled unless a style is given."""
    edges = [*(one["lo"] for one in bins), bins[-1]["hi"]]
    style = style or {"fill": True, "color": DATA_COLOR, "alpha": 0.85}
    return axes.stairs([one[key] for one in bins], edges, **style)


def log_scale(axes: Axes, values: Sequence[float], *, with_strip: bool = False) -> None:
    """Makes the y axis logarithmic and wide enough for the positive values, above any strip."""
    from matplotlib import patches, ticker

    logs = [math.log10(value) for value in values if value > 0]
    low, high = (min(logs), max(logs)) if logs else (0, 0)
    margin = max(0.06 * (high - low), (0.7 - high + low) / 2)
    span = high - low + 2 * margin
    bottom, top = max(10 ** (low - margin), _SMALLEST), 10 ** min(high + margin, 308)
    strip_decades = span * _STRIP / (1 - _STRIP) if with_strip else 0
    axes.set_yscale("log")
    axes.set_ylim(max(bottom / 10**strip_decades, _SMALLEST), top)
    if with_strip:
        strip = patches.Rectangle((0, 0), 1, _STRIP, color=GREY, linewidth=0, alpha=0.12)
        axes.add_artist(strip).set_transform(axes.transAxes)
    digits = (1, 2, 3, 5, 7) if span < 1.1 else (1, 2, 5) if span < 2.5 else (1,)
    ticks = ticker.LogLocator(subs=digits, numticks=9).tick_values(bottom, top) if logs else []
    axes.set_yticks([tick for tick in ticks if bottom <= tick <= top])
    axes.yaxis.set_major_formatter(lambda value, _: power_of_ten(value, plain=span < 2.5))
    axes.yaxis.set_minor_locator(ticker.NullLocator())


def log_x_scale(axes: Axes, values: Sequence[float]) -> None:
    """Makes the x axis logarithmic, from one power of ten to another around the values."""
    from matplotlib import ticker

    low, high = math.floor(math.log10(min(values) / 1.1)), math.ceil(math.log10(1.1 * max(values)))
    axes.set_xscale("log")
    axes.set_xlim(10.0**low, 10.0**high)
    axes.xaxis.set_major_formatter(lambda value, _: power_of_ten(value))
    axes.xaxis.set_minor_locator(ticker.NullLocator())


def power_of_ten(value: float, *, plain: bool = False) -> str:
    """Writes a tick without mathtext, whose glyphs a page could not lay out.

    Examples:
        >>> power_of_ten(1e-12), power_of_ten(5e-5, plain=True), power_of_ten(0.02, plain=True)
        ('10⁻¹²', '5×10⁻⁵', '0.02')
    """
    if value == 1 or (plain and 1e-3 <= value <= 1e4):
        return f"{value:g}"
    digit, _, exponent = f"{value:.0e}".partition("e")
    power = "10" + str(int(exponent)).translate(_SUPERSCRIPTS)
    return power if digit == "1" else f"{digit}×{power}"


def mark_variances(
    axes: Axes,
    points: Sequence[tuple[float, IntervalEstimate | None]],
    place: int = 0,
    *,
    small: bool = False,
) -> dict[str, Artist]:
    """Draws variances with their intervals, and returns legend entries for the unusual ones.

    Args:
        points: Each variance after its x coordinate. None is one that failed.
        place: Chooses the colour, the marker and the row within the strip.
        small: Whether to use small marks, because there are many.
    """
    import numpy as np

    size, ink = 2 if small else 3.5, color(place)
    live = [(x, v) for x, v in points if v and _fits_log_axis(v)]
    if bars := [(x, max(v.low, _SMALLEST), v.high) for x, v in live if v.value and v.low < v.high]:
        xs, lows, highs = zip(*bars, strict=True)
        axes.vlines(xs, lows, highs, color=ink, linewidth=0.5 if small else 0.9)
    known = [(x, v.value) for x, v in live if v.value]
    axes.plot(*np.reshape(known, (-1, 2)).T, marker(place), color=ink, markersize=size)
    row = _STRIP * (0.5, 0.75, 0.25)[place % 3]
    off_axis = [(x, v) for x, v in points if v and not _fits_log_axis(v)]
    unusual = {
        "Upper bound": ("v", [(x, v.high) for x, v in live if not v.value]),
        "Zero": ("o", [(x, row) for x, v in off_axis if v.is_zero]),
        "Not resolved": ("s", [(x, row) for x, v in off_axis if not v.is_zero]),
        "Failed": ("x", [(x, row) for x, v in points if v is None]),
    }
    entries: dict[str, Artist] = {}
    for text, (shape, places) in unusual.items():
        if places:
            (entries[text],) = axes.plot(
                *np.transpose(places),
                shape,
                color=ink,
                markerfacecolor="none",
                markeredgewidth=0.8,
                markersize=size + 0.5,
                transform=axes.transData if shape == "v" else axes.get_xaxis_transform(),
            )
    return entries


def mark_zeros(axes: Axes, places: Sequence[float], size: float) -> Artist:
    """Draws open circles in the strip below a logarithmic axis."""
    return axes.plot(
        places,
        [_STRIP / 2] * len(places),
        "o",
        color=REFERENCE_COLOR,
        markerfacecolor="none",
        markeredgewidth=0.8,
        markersize=size,
        transform=axes.get_xaxis_transform(),
    )[0]


def scale_to_variances(axes: Axes, variances: Sequence[IntervalEstimate | None]) -> None:
    """Fits a logarithmic y axis to what `mark_variances` draws."""
    live = [variance for variance in variances if variance and _fits_log_axis(variance)]
    # An interval that reaches far below its value runs off the axis, and does not flatten it.
    ends = [end for v in live for end in (v.size, v.high, max(v.low, v.size / 10))]
    log_scale(axes, ends, with_strip=len(live) < len(variances))


def _fits_log_axis(variance: IntervalEstimate) -> bool:
    if variance.high == math.inf:
        return False
    return not variance.is_zero and (bool(variance.value) or variance.has_reliable_interval)
