"""How every figure looks, and how it becomes a file or part of a page."""

import contextlib
import io
import math
import re
import secrets
import threading
import warnings
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any
from xml.etree import ElementTree

import matplotlib as mpl
from matplotlib import style, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from qassay_wire.text import cut, printable

# Told apart with the common kinds of colour blindness, on white and on a dark notebook.
_COLORS = ("#2b7bba", "#d9730d", "#13967a", "#b5569b", "#8a7a1c", "#6f6fd6", "#c8453b", "#4fa8c9")
_MARKERS = "osD^P*h"
GREY, RED = "#858c96", "#d6453d"
_INK = "#1c2127"
_LEGEND_CHARACTERS = 62
SMALLEST = 1e-307
STRIP = 0.09  # Of the axes' height.
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# Journals refuse the Type 3 fonts that Matplotlib embeds by default.
_TRUE_TYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}
_STYLE = {
    # One column of a journal, which is also about the width of a phone.
    "figure.figsize": (3.4, 2.5),
    "figure.dpi": 200,
    "figure.constrained_layout.use": True,
    "font.size": 7.5,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.formatter.limits": (-4, 5),
    "grid.color": GREY,
    "grid.alpha": 0.25,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "legend.borderaxespad": 0.1,
    **dict.fromkeys(["xtick.major.width", "ytick.major.width"], 0.6),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 2.5),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], 7),
    **dict.fromkeys(["text.color", "axes.edgecolor", "axes.labelcolor"], _INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], _INK),
    **_TRUE_TYPE,
}
# Matplotlib reads its settings from one global, which is put back afterwards.
_SETTINGS_LOCK = threading.RLock()


class ResultFigure(Figure):
    """A figure that pyplot does not know of. It shows in notebooks, and embeds TrueType fonts."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _SETTINGS_LOCK, mpl.rc_context(_TRUE_TYPE):
            super().savefig(*arguments, **options)

    def _repr_html_(self) -> str:
        return f'<div style="max-width:34em">{inline_svg(self, new_prefix())}</div>'


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    """Inside, figures look the same whatever the user's settings, and text is never mathtext."""
    with _SETTINGS_LOCK, style.context(["default", _STYLE]):
        yield


def new_axes(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = ResultFigure()
    return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label)


def color(place: int) -> str:
    return _COLORS[place % len(_COLORS)]


def marker(place: int) -> str:
    return _MARKERS[place % len(_MARKERS)]


def label(text: str, width: int) -> str:
    """Makes a user's text fit to draw."""
    return cut(printable(text), width)


def add_legend(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    """Puts a legend above the axes, where it hides no data, and grows the figure to hold it."""
    if not entries:
        return
    widths = sorted((len(text) + 7 for _, text in entries), reverse=True)
    columns = max(sum(total <= _LEGEND_CHARACTERS for total in accumulate(widths)), 1)
    # Some releases of Matplotlib drop an entry whose label starts with an underscore.
    legend = figure.legend(
        [handle for handle, _ in entries],
        ["."] * len(entries),
        loc="outside upper center",
        ncols=columns,
    )
    for drawn, (_, text) in zip(legend.get_texts(), entries, strict=True):
        drawn.set_text(text)
    figure.set_figheight(figure.get_figheight() + 0.14 * (math.ceil(len(entries) / columns) - 1))


def log_scale(axes: Axes, values: Sequence[float], *, room_below: bool = False) -> None:
    """Makes the y axis logarithmic, and wide enough for the positive `values`.

    With `room_below`, a strip is left for marks that have no place on such an axis.
    """
    logs = [math.log10(value) for value in values if value > 0]
    low, high = (min(logs), max(logs)) if logs else (0, 0)
    margin = max(0.06 * (high - low), (0.7 - high + low) / 2)
    span = high - low + 2 * margin
    bottom, top = max(10 ** (low - margin), SMALLEST), 10 ** min(high + margin, 308)
    axes.set_yscale("log")
    axes.set_ylim(max(bottom / 10 ** (span * STRIP / (1 - STRIP) * room_below), SMALLEST), top)
    if room_below:
        strip = Rectangle((0, 0), 1, STRIP, transform=axes.transAxes, color=GREY, linewidth=0)
        axes.add_artist(strip).set_alpha(0.12)
    digits = (1, 2, 3, 5, 7) if span < 1.1 else (1, 2, 5) if span < 2.5 else (1,)
    ticks = ticker.LogLocator(subs=digits, numticks=9).tick_values(bottom, top) if logs else []
    axes.set_yticks([tick for tick in ticks if bottom <= tick <= top])
    axes.yaxis.set_major_formatter(lambda value, _: power_of_ten(value, plain=span < 2.5))
    axes.yaxis.set_minor_locator(ticker.NullLocator())


def power_of_ten(value: float, *, plain: bool = False) -> str:
    """Writes a tick without mathtext, whose glyphs a page could not lay out.

    Examples:
        >>> power_of_ten(1e-12), power_of_ten(5e-5, plain=True), power_of_ten(0.02, plain=True)
        ('10⁻¹²', '5×10⁻⁵', '0.02')
    """
    if value == 1 or (plain and 1e-3 <= value <= 1e4):
        return f"{value:g}"
    digit, _, exponent = f"{value:.0e}".partition("e")
    return f"{digit}×" * (digit != "1") + "10" + str(int(exponent)).translate(_SUPERSCRIPTS)


def new_prefix() -> str:
    """Returns a prefix for ids that no other output on a notebook's page has."""
    return f"q{secrets.token_hex(4)}"


def inline_svg(figure: Figure, prefix: str) -> str:
    """Returns an `<svg>` element that takes the page's ink and font, and affects nothing else."""
    drawn = io.StringIO()
    with (
        house_style(),
        mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "qassay"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph|.*support .* natively")  # The browser draws them.
        figure.savefig(drawn, format="svg", transparent=True)
    root = ElementTree.fromstring(drawn.getvalue())
    used = set(re.findall(r'(?:href="|url\()#([\w-]+)', drawn.getvalue()))
    for element in list(root.iter()):
        element.tag = element.tag.rpartition("}")[2]
        element.tail = None
        # Its style sheet would apply to the whole page.
        element[:] = [child for child in element if not child.tag.endswith(("metadata", "style"))]
        element.attrib = dict(_attributes(element.attrib, prefix, used))
    root.attrib = {
        "viewBox": root.attrib["viewBox"],
        "role": "img",
        "aria-label": str(figure.get_label()),
        "style": "width:100%;height:auto;overflow:hidden;stroke-linejoin:round",
    }
    return ElementTree.tostring(root, encoding="unicode")


def _attributes(given: dict[str, str], prefix: str, used: set[str]) -> Iterator[tuple[str, str]]:
    for key, value in given.items():
        name = key.rpartition("}")[2]
        if name == "id" and value not in used:
            continue
        if name == "id":
            value = f"{prefix}-{value}"
        elif name in ("href", "clip-path"):
            value = value.replace("#", f"#{prefix}-")
        elif name == "style":
            value = re.sub(r"font-family: [^;]*;? ?", "", value.replace(_INK, "currentColor"))
        elif name in ("d", "x", "y"):
            value = " ".join(re.sub(r"(\.\d\d)\d+", r"\1", value).split())
        yield name, value
