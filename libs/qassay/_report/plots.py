"""The figures of an analysis."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qassay._report import canvas, curves
from qassay._report.canvas import GREY, RED
from qassay._report.estimates import Estimate, Json, scaling_depths, variance_of

_MAX_NAMED = 16
_MAX_MARKED = 300
_RUN_COUNT = 150
_DATA, _REFERENCE = canvas.color(0), canvas.color(1)


class Series(NamedTuple):
    """Variances by width, None where a size failed, with their fits. `place` sets the colour."""

    place: int
    name: str
    points: list[tuple[int, Estimate | None]]
    exponential: Json | None
    power_law: Json | None


def analysis_figures(results: Json) -> dict[str, Figure]:
    """Returns a figure for each result that has something to draw."""
    with canvas.house_style():
        drawn = {
            name: draw(results[analysis])
            for name, (analysis, draw) in _FIGURES.items()
            if analysis in results
        }
    return {name: figure for name, figure in drawn.items() if figure}


def scaling_plot(series: Sequence[Series], y_label: str) -> Figure | None:
    """Draws each series' points, and both of its fits."""
    if not any(variance for one in series for _, variance in one.points):
        return None
    figure, axes = canvas.new_axes("Qubits", y_label)
    figure.set_label(f"{y_label} against the number of qubits, with intervals and fits")
    named: list[tuple[Artist, str]] = []
    keys: dict[str, Artist] = {}
    for place, name, points, exponential, power_law in series:
        color, marker = canvas.color(place), canvas.marker(place)
        marks = _mark(axes, points, color, marker, row=(0, 1, -1)[place % 3])
        named.append((Line2D([], [], color=color, marker=marker, linestyle=""), name))
        if exponential and power_law:
            fitted = [width for width, variance in points if variance]
            widths = np.linspace(min(fitted), max(fitted), 60)
            for model, fall, dashes, text in (
                (exponential, exponential["beta"] * widths, "-", "Exponential fit"),
                (power_law, power_law["alpha"] * np.log2(widths), "--", "Power-law fit"),
            ):
                heights = 2 ** (model["log2_intercept"] - fall)
                axes.plot(widths, heights, dashes, color=color, linewidth=0.9, zorder=1)
                (keys[text],) = axes.plot([], [], dashes, color=GREY)
        keys |= marks
    _fit_axis(axes, [variance for one in series for _, variance in one.points])
    _width_ticks(axes, sorted({width for one in series for width, _ in one.points}))
    canvas.add_legend(figure, [*named, *((handle, text) for text, handle in keys.items())])
    return figure


def _scaling(result: Json) -> Figure | None:
    series = [
        Series(
            place,
            canvas.label(name, 40),
            [(p["n_qubits"], None if p["error"] else variance_of(p)) for p in points],
            fit.get("exponential"),
            fit.get("power_law"),
        )
        for place, (name, points, fit) in enumerate(scaling_depths(result))
    ]
    return scaling_plot(series, "Mean gradient variance")


def _gradients(result: Json) -> Figure:
    rows = result["per_parameter"]
    variances = [variance_of(row, result) for row in rows]
    figure, axes = canvas.new_axes("Parameter, in the circuit's order", "Gradient variance")
    figure.set_label("The gradient variance of each parameter")
    if len(rows) > _MAX_MARKED:
        keys = _runs(axes, variances)
    else:
        keys = _mark(axes, list(enumerate(variances)), _DATA, "o", small=len(rows) > 60)
    mean = variance_of(result, key="variance_mean")
    if mean.value and not mean.is_zero:
        keys["Mean"] = axes.axhline(mean.value, color=_REFERENCE, linewidth=0.9, zorder=1)
    _fit_axis(axes, [*variances, mean])
    axes.set_xlim(-0.5 - len(rows) / 50, len(rows) - 0.5 + len(rows) / 50)
    if len(rows) <= _MAX_NAMED:
        names = [canvas.label(row["name"], 12) for row in rows]
        crowded = len(names) * (max(map(len, names)) + 1) > 44
        axes.set_xticks(range(len(rows)), names, rotation=90 * crowded, parse_math=False)
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    canvas.add_legend(figure, [(handle, text) for text, handle in keys.items()])
    return figure


def _mark(
    axes: Axes,
    points: Sequence[tuple[float, Estimate | None]],
    color: str,
    marker: str,
    *,
    small: bool = False,
    row: int = 0,
) -> dict[str, Artist]:
    """Draws each point as what it is, and returns the legend's entries for the unusual ones."""
    size = 2 if small else 3.5
    live = [(x, variance) for x, variance in points if variance and not variance.is_zero]
    spread = [
        (x, max(v.low, canvas.SMALLEST), v.high) for x, v in live if v.value and v.low < v.high
    ]
    if spread:
        xs, lows, highs = zip(*spread, strict=True)
        axes.vlines(xs, lows, highs, color=color, linewidth=0.5 if small else 0.9)
    known = [(x, variance.value) for x, variance in live if variance.value]
    axes.plot(*np.reshape(known, (-1, 2)).T, marker, color=color, markersize=size)
    strip = canvas.STRIP * (0.5 + 0.25 * row)
    unusual = {
        "Upper bound": ("v", [(x, v.high) for x, v in live if not v.value], axes.transData),
        "Zero": ("o", [(x, strip) for x, v in points if v and v.is_zero], None),
        "Failed": ("x", [(x, strip) for x, v in points if v is None], None),
    }
    keys: dict[str, Artist] = {}
    for text, (shape, places, transform) in unusual.items():
        if places:
            (keys[text],) = axes.plot(
                *np.transpose(places),
                shape,
                color=color,
                markerfacecolor="none",
                markeredgewidth=0.8,
                markersize=size + 0.5,
                transform=transform or axes.get_xaxis_transform(),
            )
    return keys


def _runs(axes: Axes, variances: Sequence[Estimate]) -> dict[str, Artist]:
    """Draws runs of neighbours as one bar each, so that the figure's size has a limit."""
    length = math.ceil(len(variances) / _RUN_COUNT)
    bars, marks = [], []
    for start in range(0, len(variances), length):
        run = variances[start : start + length]
        middle = start + (len(run) - 1) / 2
        if values := [v.value for v in run if v.value and not v.is_zero]:
            bars.append((middle, min(values), max(values)))
        if bounds := [v for v in run if not v.value and not v.is_zero]:
            marks.append((middle, max(bounds, key=lambda bound: bound.high)))
        marks += [(middle, variance) for variance in run if variance.is_zero][:1]
    keys = _mark(axes, marks, _DATA, "o", small=True)
    if bars:
        xs, lows, highs = zip(*bars, strict=True)
        axes.vlines(xs, lows, highs, color=_DATA, linewidth=1, alpha=0.6)
        axes.plot(xs * 2, lows + highs, "o", color=_DATA, markersize=1)
        keys[f"Range of {length} neighbours"] = Line2D([], [], color=_DATA, alpha=0.6)
    return keys


def _fit_axis(axes: Axes, variances: Sequence[Estimate | None]) -> None:
    live = [variance for variance in variances if variance and not variance.is_zero]
    # An interval that reaches far below its value runs off the axis, and does not flatten it.
    ends = [end for v in live for end in (v.size, v.high, max(v.low, v.size / 10))]
    canvas.log_scale(axes, ends, room_below=len(live) < len(variances))


def _width_ticks(axes: Axes, widths: Sequence[int]) -> None:
    if len(widths) == 1 or min(np.diff(widths)) > (widths[-1] - widths[0]) / 16:
        axes.set_xticks(widths)
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def _gradient_histogram(result: Json) -> Figure | None:
    variances = [variance_of(row, result) for row in result["per_parameter"]]
    logs = np.log10([v.value for v in variances if v.value and not v.is_zero])
    if len(logs) <= _MAX_NAMED:
        return None
    low, high = math.floor(logs.min()), math.floor(logs.max()) + 1
    counts, edges = np.histogram(logs, 30, (low, high))
    figure, axes = canvas.new_axes("Gradient variance", "Parameters")
    figure.set_label("A histogram of the parameters' gradient variances")
    axes.stairs(counts, edges, fill=True, color=_DATA, alpha=0.85)
    axes.set_xlim(low, high)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(ticker.MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda log, _: canvas.power_of_ten(10.0**log))
    return figure


def _expressibility(result: Json) -> Figure:
    bins = result["histogram"]
    edges = [*(one["lo"] for one in bins), bins[-1]["hi"]]
    figure, axes = canvas.new_axes("Fidelity of two random states", "Share of pairs")
    figure.set_label("A histogram of fidelities, beside that of Haar-random states")
    observed = [one["observed"] for one in bins]
    filled = axes.stairs(observed, edges, fill=True, color=_DATA, alpha=0.85)
    haar = axes.stairs([one["haar"] for one in bins], edges, color=_REFERENCE, linewidth=1.1)
    last = max(one["hi"] for one in bins if one["observed"] or one["haar"] > 1e-3)
    axes.set_xlim(0, min(max(1.2 * last, edges[min(8, len(bins))]), 1))
    canvas.add_legend(figure, [(filled, "This ansatz"), (haar, "Haar-random")])
    return figure


def _entanglement(result: Json) -> Figure:
    bins = result["histogram"]
    edges = [*(one["lo"] for one in bins), bins[-1]["hi"]]
    figure, axes = canvas.new_axes("Meyer-Wallach entanglement", "States")
    figure.set_label("A histogram of the entanglement of random states")
    counts = [one["count"] for one in bins]
    filled = axes.stairs(counts, edges, fill=True, color=_DATA, alpha=0.85)
    haar = axes.axvline(result["haar_mean"], color=_REFERENCE)
    axes.set_xlim(0, 1.01)
    canvas.add_legend(figure, [(filled, "This ansatz"), (haar, "Haar-random mean")])
    return figure


def _landscape(result: Json) -> Figure | None:
    low, high = result["min"], result["max"]
    if high - low <= 1e-12 * max(abs(low), abs(high)):
        return None
    figure, axes = canvas.new_axes("First direction (radians)", "Second direction (radians)")
    figure.set_label("The cost on a random plane")
    axis, values = result["axis"], np.array(result["values"])
    if not any(result["directions"][1]):
        axes.plot(axis, values[0], color=_DATA)
        axes.set(xlabel="Step from a random point (radians)", ylabel="Cost")
        return figure
    # Contours of a rough surface take megabytes, and would draw detail that the grid lacks.
    if np.abs(np.diff(values)).sum() + np.abs(np.diff(values.T)).sum() > 300 * (high - low):
        edge = axis[-1] * len(axis) / (len(axis) - 1)
        extent = (-edge, edge, -edge, edge)
        image = axes.imshow(values, origin="lower", extent=extent, interpolation="none")
        bar = figure.colorbar(image, label="Cost")
    else:
        contours = axes.contourf(axis, axis, values, levels=14)
        contours.set(edgecolor="face", linewidth=0.2)  # Hides the seams that viewers draw.
        bar = figure.colorbar(contours, label="Cost")
    bar.outline.set_visible(False)
    axes.plot(0, 0, "+", color=RED, markersize=6)
    axes.set_aspect("equal")
    axes.grid(False)
    return figure


_FIGURES: dict[str, tuple[str, Callable[[Json], Figure | None]]] = {
    "gradients": ("gradients", _gradients),
    "gradient_histogram": ("gradients", _gradient_histogram),
    "scaling": ("scaling", _scaling),
    "expressibility": ("expressibility", _expressibility),
    "entanglement": ("entanglement", _entanglement),
    "landscape": ("landscape", _landscape),
    "training": ("training", lambda run: curves.training_plot([curves.Runs(0, "Median", run)])),
    "restarts": ("training", lambda run: curves.restarts_plot([curves.Runs(0, "Restart", run)])),
}
