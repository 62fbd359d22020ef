"""The style of qassay's Matplotlib figures, and how one becomes a file or part of a page."""

import contextlib
import io
import re
import secrets
import threading
import warnings
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import matplotlib as mpl
from matplotlib import style
from matplotlib.figure import Figure

_INK, _GRID = "#1c2127", "#858c96"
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
    "grid.color": _GRID,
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


def figure_bytes(figure: Figure, file_format: str) -> bytes:
    """Returns a figure as a file, such as `svg` or `pdf`, whatever the user's `rcParams`."""
    drawn = io.BytesIO()
    with house_style():
        figure.savefig(drawn, format=file_format)
    return drawn.getvalue()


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
