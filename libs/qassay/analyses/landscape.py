"""The landscape analysis on the client: the cost on a random plane through the weights."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import Field

from qassay._display import drawing
from qassay._display.quantities import Quantity, quantities_of
from qassay._views.base import View
from qassay._views.simulation import Simulation, random_kind, statement_lines
from qassay.analyses.record import ResultRecord, VerificationRules
from qassay_wire.text import prose, warning_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Landscape(View):
    """The cost on a random plane.

    Attributes:
        values: `values[y][x]` is the cost at center + axis[x] directions[0] + axis[y]
            directions[1].
        axis: The steps along each direction, in radians.
        center, directions: A point and two orthonormal vectors, with an entry for each parameter.
        center_value, min, max: The cost at the centre, and the least and greatest on the grid.
        resolution, seed: The points along each side, and the plane's seed.
        is_loss: Whether the cost is a loss over rows of data.
        warnings: What the values leave out, such as noise.
        simulation: For a wide circuit, the method, its time and its error.
    """

    axis: list[float]
    values: list[list[float]]
    center: list[float]
    directions: list[list[float]]
    center_value: float
    min: float
    max: float
    resolution: int
    seed: int
    is_loss: bool = False
    warnings: list[str] = Field(default_factory=list)
    simulation: Simulation | None = None


def _noun(result: Landscape) -> str:
    return "loss" if result.is_loss else "cost"


def _text(result: Landscape, code: str) -> Iterator[str]:
    yield from prose(
        f"Landscape: the {_noun(result)} runs from {result.min:.4g} to {result.max:.4g} on a "
        f"random plane of {len(result.axis)} × {len(result.axis)} points."
    )
    yield from statement_lines(result.simulation)
    yield from warning_lines(result.warnings)


def _figure(result: Landscape) -> "Figure | None":
    import numpy as np

    low, high = result.min, result.max
    if high - low <= 1e-12 * max(abs(low), abs(high)):
        return None
    noun = _noun(result)
    figure, axes = drawing.new_axes(
        "First direction (radians)", "Second direction (radians)", f"The {noun} on a random plane"
    )
    axis, values = result.axis, np.array(result.values)
    if not any(result.directions[1]):
        axes.plot(axis, values[0], color=drawing.DATA_COLOR)
        axes.set(xlabel="Step from a random point (radians)", ylabel=noun.capitalize())
        return figure
    # Contours of a rough surface take megabytes, and would draw detail that the grid lacks.
    if np.abs(np.diff(values)).sum() + np.abs(np.diff(values.T)).sum() > 300 * (high - low):
        edge = axis[-1] * len(axis) / (len(axis) - 1)
        extent = (-edge, edge, -edge, edge)
        image = axes.imshow(values, origin="lower", extent=extent, interpolation="none")
        bar = figure.colorbar(image, label=noun.capitalize())
    else:
        contours = axes.contourf(axis, axis, values, levels=14)
        contours.set(edgecolor="face", linewidth=0.2)  # Hides the seams that viewers draw.
        bar = figure.colorbar(contours, label=noun.capitalize())
    bar.outline.set_visible(False)
    axes.plot(0, 0, "+", color=drawing.RED, markersize=6)
    axes.set_aspect("equal")
    axes.grid(False)
    return figure


def _quantities(result: Landscape) -> Iterator[Quantity]:
    return quantities_of(result, random_kind(result.simulation), "center_value", "min", "max")


RECORD = ResultRecord(
    view=Landscape,
    text=_text,
    quantities=_quantities,
    template="landscape.html",
    figures={"landscape": _figure},
    verification=VerificationRules(rounding=lambda number: number.cost_rounding),
)
