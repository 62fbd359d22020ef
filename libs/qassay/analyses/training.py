"""The training analysis on the client: how low the cost gets in short runs of Adam."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from qassay._display import drawing
from qassay._display.drawing import GREY
from qassay._display.wording import counted, percent
from qassay._views.base import Interval, View
from qassay.analyses.record import Remark, ResultRecord, VerificationRules
from qassay_wire.text import labelled, prose, warning_lines

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SMALLEST_ERROR = 1e-10


class Training(View):
    """How low short runs of Adam get.

    Attributes:
        finding: What the numbers say, in words.
        energies: The least energy of each restart.
        best_energy, best_point: The least of those, and its weights by name, in the
            circuit's order.
        median_energy, median_energy_ci95: Their median. Its interval needs 6 restarts.
        ground_energy, ground_energy_reason: The observable's lowest eigenvalue, or why it is
            unknown.
        energy_scale: The mean eigenvalue less the ground energy, or else less the best energy.
        relative_error: (best_energy − ground_energy) / energy_scale.
        reached: The restarts whose relative error is within `tolerance`.
        still_improving: Whether the best restart was still gaining when it stopped.
        curves, curve_steps: Each restart's least energy so far, after each of those step counts.
        steps, restarts, learning_rate, tolerance, seed: The settings.
        parameter_range: The distribution of each weight at the start, in words.
        warnings: Reasons to treat the numbers with care.
    """

    finding: str
    best_energy: float
    median_energy: float
    median_energy_ci95: Interval | None
    energies: list[float]
    ground_energy: float | None
    ground_energy_reason: str | None
    energy_scale: float
    relative_error: float | None
    reached: int | None
    tolerance: float
    still_improving: bool
    curves: list[list[float]]
    curve_steps: list[int]
    best_point: dict[str, float]
    steps: int
    restarts: int
    learning_rate: float
    parameter_range: str
    seed: int
    warnings: list[str]


def _text(result: Training, code: str) -> Iterator[str]:
    yield from prose(result.finding)
    yield ""
    median = f"{result.median_energy:.6g}"
    if result.median_energy_ci95:
        median += " (95%: {:.6g} to {:.6g})".format(*result.median_energy_ci95)
    yield from labelled("Energy", f"best {result.best_energy:.6g}, median {median}")
    last = len(result.curve_steps) - 1
    marks = sorted({0, last // 10, last // 4, last // 2, last})
    lowest = (
        f"{min(curve[k] for curve in result.curves):.5g} at {result.curve_steps[k]}" for k in marks
    )
    yield from labelled("Best by step", ", ".join(lowest))
    yield from labelled(
        "Adam",
        f"{result.restarts} restarts of {result.steps:,} steps, at a learning rate of "
        f"{result.learning_rate:g}; each weight starts {result.parameter_range}",
    )
    yield from warning_lines(result.warnings)


def _conclusion(result: Training) -> Remark:
    if result.relative_error is None:
        return Remark("Training has no exact ground energy to be judged against.")
    if result.reached:
        count = f"{result.reached} of {counted(result.restarts, 'restart')}"
        within = f"within {percent(result.tolerance)} of the ground energy"
        return Remark(f"Training gets {within} in {count}.", "good")
    text = f"Training stops {percent(result.relative_error)} short of the ground energy"
    return Remark(f"{text}, still improving." if result.still_improving else f"{text}.", "caution")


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
        "Adam step", _y_label(series), "The lowest energy so far, at each step of training"
    )
    heights = [_heights(one.result.curves, one.result, series) for one in series]
    legend: drawing.LegendEntries = []
    for (place, name, result), curves in zip(series, heights, strict=True):
        low, median, high = np.quantile(curves, [0, 0.5, 1], axis=0)
        color = drawing.color(place)
        axes.fill_between(result.curve_steps, low, high, color=color, alpha=0.15, linewidth=0)
        legend.append((name, axes.plot(result.curve_steps, median, color=color)[0]))
    legend.append(("All restarts", Patch(color=GREY, alpha=0.3, linewidth=0)))
    axes.set_xlim(0, max(one.result.steps for one in series))
    drawing.integer_ticks(axes.xaxis, 6)
    drawing.add_legend(figure, legend + _mark_tolerance(axes, series, heights))
    return figure


def restarts_figure(series: Sequence[TrainingSeries]) -> "Figure":
    """Draws where each restart ended."""
    figure, axes = drawing.new_axes(
        "Restart, from best to worst", _y_label(series), "The lowest energy of each restart"
    )
    heights = [_heights(one.result.energies, one.result, series) for one in series]
    legend: drawing.LegendEntries = []
    for (place, name, _), ends in zip(series, heights, strict=True):
        ranks, marker = range(1, len(ends) + 1), drawing.marker(place)
        legend.append((name, axes.plot(ranks, sorted(ends), marker, color=drawing.color(place))[0]))
    drawing.integer_ticks(axes.xaxis, 6, fewest=1)
    drawing.add_legend(figure, legend + _mark_tolerance(axes, series, heights))
    return figure


def _is_relative(series: Sequence[TrainingSeries]) -> bool:
    """Returns whether every ansatz's energies can be drawn as errors from its ground energy."""
    return all(one.result.relative_error is not None and one.result.energy_scale for one in series)


def _y_label(series: Sequence[TrainingSeries]) -> str:
    return "Relative error of the energy" if _is_relative(series) else "Energy"


def _heights(energies: Sequence[Any], result: Training, series: Sequence[TrainingSeries]) -> Any:
    """Returns the result's energies as an array, in the unit that all the series share."""
    import numpy as np

    heights: Any = np.array(energies, float)
    if _is_relative(series):
        return np.maximum((heights - result.ground_energy) / result.energy_scale, _SMALLEST_ERROR)
    return heights


def _mark_tolerance(
    axes: "Axes", series: Sequence[TrainingSeries], heights: Sequence[Any]
) -> drawing.LegendEntries:
    """Scales an axis of relative errors, draws the tolerance, and returns its legend entry."""
    if not _is_relative(series):
        return []
    tolerances = {one.result.tolerance for one in series}
    for tolerance in tolerances:
        axes.axhline(tolerance, color=GREY, linestyle=":", linewidth=1)
    ends = [end for array in heights for end in (array.min(), array.max())]
    drawing.log_scale(axes, [*tolerances, *ends])
    return [("Tolerance", drawing.legend_line(color=GREY, linestyle=":"))]


RECORD = ResultRecord(
    view=Training,
    text=_text,
    starts_with_finding=lambda _: True,
    headline=lambda result, _: _conclusion(result),
    findings=lambda result: [Remark(result.finding, _conclusion(result).tone)],
    template="training.html",
    figures={
        "training": lambda result: training_figure([TrainingSeries(0, "Median", result)]),
        "restarts": lambda result: restarts_figure([TrainingSeries(0, "Restart", result)]),
    },
    verification=VerificationRules(
        rounding=lambda number: number.cost_rounding,
        maps=("best_point",),
        chaotic_fields=("curves",),
    ),
)
