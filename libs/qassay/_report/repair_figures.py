"""The figures of a search for repairs: the shots of each, and how each trains."""

from matplotlib.figure import Figure

from qassay._display import drawing
from qassay._report.contents import RepairContents
from qassay._report.repair_table import titles
from qassay._views.repair import RepairEvidence
from qassay.figures import house_style

_Entry = tuple[str, str, RepairEvidence, bool]


def repair_figures(found: RepairContents) -> dict[str, Figure]:
    if not found.repairs:
        return {}
    colors = [drawing.GREY, *map(drawing.color, range(len(found.repairs)))]
    evidence = [found.before, *(one.after for one in found.repairs)]
    verified = [True, *(one.verified for one in found.repairs)]
    entries = list(zip(titles(found), colors, evidence, verified, strict=True))
    with house_style():
        figures = {"repair_shots": _shots_figure(entries)}
        if found.before.energies:
            figures["repair_training"] = _training_figure(entries)
    return figures


def _shots_figure(entries: list[_Entry]) -> Figure:
    figure, axes = drawing.new_axes(
        "Shots for each derivative", "", "The shots before and after each repair"
    )
    drawn = []
    for row, (_, color, evidence, is_verified) in enumerate(entries):
        if evidence.shots_ci95:
            low, high = max(evidence.shots_ci95[0], 1), evidence.shots_ci95[1]
            middle = evidence.shots or low
            axes.hlines(row, low, high or middle, color=color, linewidth=0.9)
            fill = color if is_verified else "none"
            axes.plot(
                middle, row, "o" if evidence.shots else ">", color=color, markerfacecolor=fill
            )
            drawn += [low, high or middle]
    drawing.log_x_scale(axes, drawn or [1])
    axes.set_yticks(range(len(entries)), [title for title, *_ in entries])
    axes.set_ylim(len(entries) - 0.5, -0.5)
    axes.grid(axis="x")
    return figure


def _training_figure(entries: list[_Entry]) -> Figure:
    figure, axes = drawing.new_axes(
        "Step", "Original cost", "The median restart's least cost, before and after each repair"
    )
    legend: drawing.LegendEntries = []
    for title, color, evidence, is_verified in entries:
        if evidence.curve:
            style = "-" if is_verified else "--"
            [line] = axes.plot(evidence.curve_steps, evidence.curve, style, color=color)
        elif evidence.median_energy is not None:
            [line] = axes.plot(
                evidence.steps, evidence.median_energy, "o", color=color, clip_on=False
            )
        else:
            continue
        legend.append((title, line))
    axes.set_xlim(0, entries[0][2].steps)
    drawing.integer_ticks(axes.xaxis, 6)
    drawing.add_legend(figure, legend)
    return figure
