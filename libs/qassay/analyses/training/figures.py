"""Draws how one training, or each of several, falls and where its restarts end."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from qassay._display import drawing
from qassay._display.drawing import GREY
from qassay.analyses.training.view import Training
from qassay_engine.symmetry.wording import share_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SMALLEST_ERROR = 1e-10


class TrainingSeries(NamedTuple):
    """One ansatz's training in a figure. `place` chooses its colour and marker."""

    place: int
    name: str
    result: Training


def training_figure(series: Sequence[TrainingSeries]) -> "Figure":
    """Draws each ansatz's median restart, within the band from its best to its worst."""
    import numpy as np
    from matplotlib.patches import Patch

    figure, axes = drawing.new_axes(
        "Step", _y_label(series), f"The lowest {_noun(series)} so far, at each step of training"
    )
    heights = [_heights(one.result.curves, one.result, series) for one in series]
    legend: drawing.LegendEntries = []
    for (place, name, result), curves in zip(series, heights, strict=True):
        low, median, high = np.quantile(curves, [0, 0.5, 1], axis=0)
        color = drawing.color(place)
        axes.fill_between(result.curve_steps, low, high, color=color, alpha=0.15, linewidth=0)
        legend.append((name, axes.plot(result.curve_steps, median, color=color)[0]))
        if (learning := result.learning) and learning.held_out_curve:
            axes.plot(learning.held_out_steps, learning.held_out_curve, "--", color=color)
    if any(one.result.learning and one.result.learning.held_out_curve for one in series):
        legend.append(("Held out", drawing.legend_line(color=GREY, linestyle="--")))
    legend.append(("All restarts", Patch(color=GREY, alpha=0.3, linewidth=0)))
    axes.set_xlim(0, max(one.result.steps for one in series))
    drawing.integer_ticks(axes.xaxis, 6)
    drawing.add_legend(figure, legend + _mark_targets(axes, series, heights))
    return figure


def restarts_figure(series: Sequence[TrainingSeries]) -> "Figure":
    """Draws where each restart ended."""
    figure, axes = drawing.new_axes(
        "Restart, from best to worst",
        _y_label(series),
        f"The lowest {_noun(series)} of each restart",
    )
    heights = [_heights(one.result.energies, one.result, series) for one in series]
    legend: drawing.LegendEntries = []
    for (place, name, _), ends in zip(series, heights, strict=True):
        ranks, marker = range(1, len(ends) + 1), drawing.marker(place)
        legend.append((name, axes.plot(ranks, sorted(ends), marker, color=drawing.color(place))[0]))
    drawing.integer_ticks(axes.xaxis, 6, fewest=1)
    drawing.add_legend(figure, legend + _mark_targets(axes, series, heights))
    return figure


def _unit(series: Sequence[TrainingSeries]) -> Literal["energy", "absolute", "relative"]:
    """Returns what an axis shows: errors, unless those would hide a difference of sectors."""
    results = [one.result for one in series]
    if not all(result.relative_error is not None and result.energy_scale for result in results):
        return "energy"
    if any(map(_leaves_its_target, results)):
        return "energy"
    if _are_alike([result.aim for result in results], results[0]):
        return "absolute"
    one_problem = _are_alike([result.global_ground_energy for result in results], results[0])
    return "energy" if one_problem else "relative"


def _leaves_its_target(result: Training) -> bool:
    """Returns whether some restart ends outside the sector, or below the reference energy."""
    sector = result.sector.values if result.sector else {}
    shares = (share_in(sector, end.values, end.shares) for end in result.end_sectors)
    is_below = result.best_energy < (result.aim or 0) - result.error_allowance
    return is_below or not all(shares)


def _are_alike(energies: Sequence[float | None], result: Training) -> bool:
    known = [energy for energy in energies if energy is not None]
    return len(known) == len(energies) and max(known) - min(known) <= 1e-9 * result.energy_scale


def _noun(series: Sequence[TrainingSeries]) -> str:
    return "loss" if any(one.result.learning for one in series) else "energy"


def _y_label(series: Sequence[TrainingSeries]) -> str:
    words = {"absolute": "Error of the energy", "relative": "Relative error of the energy"}
    return words.get(_unit(series), _noun(series).capitalize())


def _heights(energies: Sequence[Any], result: Training, series: Sequence[TrainingSeries]) -> Any:
    """Returns the result's energies as an array, in the unit that all the series share."""
    import numpy as np

    heights: Any = np.array(energies, float)
    if (unit := _unit(series)) == "energy":
        return heights
    errors = np.maximum(heights - result.aim, _SMALLEST_ERROR * result.energy_scale)
    return errors / result.energy_scale if unit == "relative" else errors


def _mark_targets(
    axes: "Axes", series: Sequence[TrainingSeries], heights: Sequence[Any]
) -> drawing.LegendEntries:
    """Draws the tolerance or the energies to reach, scales the axis, and returns legend entries."""
    if (unit := _unit(series)) == "energy":
        aims = [(place, result.aim) for place, _, result in series if result.aim is not None]
        for place, aim in aims:
            axes.axhline(aim, color=drawing.color(place), linestyle="--", linewidth=0.8)
        return (
            [("Energy to reach", drawing.legend_line(color=GREY, linestyle="--"))] if aims else []
        )
    scales = [one.result.energy_scale if unit == "relative" else 1 for one in series]
    tolerance = min(one.result.error_allowance / k for one, k in zip(series, scales, strict=True))
    axes.axhline(tolerance, color=GREY, linestyle=":", linewidth=1)
    ends = [end for array in heights for end in (array.min(), array.max())]
    drawing.log_scale(axes, [tolerance, *ends])
    return [("Tolerance", drawing.legend_line(color=GREY, linestyle=":"))]
