"""The figures of training runs, for one ansatz or several."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from qassay._report import canvas
from qassay._report.canvas import GREY
from qassay._report.estimates import Json
from qassay_engine.arrays import Floats

_SMALLEST_ERROR = 1e-10


class Runs(NamedTuple):
    """One ansatz's training result. `place` chooses its colour."""

    place: int
    name: str
    result: Json


def training_plot(runs: Sequence[Runs]) -> Figure | None:
    """Draws each ansatz's median restart, within the band from its best to its worst."""
    if not runs:
        return None
    figure, axes = _energy_axes(runs, "Adam step")
    figure.set_label("The lowest energy so far, at each step of training")
    keys: list[tuple[Artist, str]] = []
    for place, name, result in runs:
        heights, color = _heights(result["curves"], result, runs), canvas.color(place)
        low, median, high = np.quantile(heights, [0, 0.5, 1], axis=0)
        axes.fill_between(result["curve_steps"], low, high, color=color, alpha=0.15, linewidth=0)
        keys.append((axes.plot(result["curve_steps"], median, color=color)[0], name))
    keys.append((Patch(color=GREY, alpha=0.3, linewidth=0), "All restarts"))
    axes.set_xlim(0, max(result["steps"] for _, _, result in runs))
    axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    canvas.add_legend(figure, keys + _finish(axes, runs, "curves"))
    return figure


def restarts_plot(runs: Sequence[Runs]) -> Figure | None:
    """Draws where each restart ended."""
    if not runs:
        return None
    figure, axes = _energy_axes(runs, "Restart, from best to worst")
    figure.set_label("The lowest energy of each restart")
    keys: list[tuple[Artist, str]] = []
    for place, name, result in runs:
        heights = np.sort(_heights(result["energies"], result, runs))
        ranks, style = np.arange(len(heights)) + 1, canvas.marker(place)
        keys.append((axes.plot(ranks, heights, style, color=canvas.color(place))[0], name))
    axes.xaxis.set_major_locator(
        ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    )
    canvas.add_legend(figure, keys + _finish(axes, runs, "energies"))
    return figure


def _is_relative(runs: Sequence[Runs]) -> bool:
    return all(
        result["relative_error"] is not None and result["energy_scale"] for *_, result in runs
    )


def _energy_axes(runs: Sequence[Runs], x_label: str) -> tuple[Figure, Axes]:
    return canvas.new_axes(
        x_label, "Relative error of the energy" if _is_relative(runs) else "Energy"
    )


def _heights(energies: Floats, result: Json, runs: Sequence[Runs]) -> Floats:
    heights = np.array(energies, float)
    if _is_relative(runs):
        errors = (heights - result["ground_energy"]) / result["energy_scale"]
        heights = np.maximum(errors, _SMALLEST_ERROR)
    return heights


def _finish(axes: Axes, runs: Sequence[Runs], key: str) -> list[tuple[Artist, str]]:
    """Scales the axis and draws the target. Returns the legend's entry for it, if there is one."""
    if not _is_relative(runs):
        return []
    tolerances = {result["tolerance"] for *_, result in runs}
    for tolerance in tolerances:
        axes.axhline(tolerance, color=GREY, linestyle=":", linewidth=1)
    heights = [_heights(result[key], result, runs) for *_, result in runs]
    canvas.log_scale(axes, [*tolerances, *map(np.min, heights), *map(np.max, heights)])
    return [(Line2D([], [], color=GREY, linestyle=":"), "Tolerance")]
