"""What noise does to the gradients: the views, their text and their figure."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from qassay._display import drawing
from qassay._display.wording import counted, percent, place_heading, short_place
from qassay._views.base import View
from qassay_engine.wording import VANISHING_SHOTS, shots_text
from qassay_wire.text import cut, labelled, table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Text shows this many of the first and of the last layers, and of the costliest gates and qubits.
_END_LAYERS, _CULPRITS = 5, 5


class LayerGradients(View):
    """The weights of one layer that move the cost.

    Attributes:
        layer, n_params: Its place in the circuit, from 1, and how many weights it has.
        variance, ideal_variance: Their mean variance with noise, and without it if that is known.
            If the first is sampled, the second is taken at the same draws where that is cheap.
        shots: The shots for each derivative at the average start. None if no number would do.
    """

    layer: int
    n_params: int
    variance: float
    ideal_variance: float | None
    shots: float | None


class NoiseCulprit(View):
    """All the noise of one kind of gate on some qubits, or all that on one qubit.

    Attributes:
        gate: The gate, `readout` or `channel`. Empty for a qubit.
        qubits: On a device, these are the device's.
        channels, line: How many channels that is, and the first line that adds one.
        share: Its part of the effects of all gates, or of all qubits.
        cost_change: How much the cost would change without it, as a root mean square over starts.
            None where that is too costly to simulate, and shares then go by error rates.
    """

    gate: str
    qubits: list[int]
    channels: int
    line: int | None
    share: float
    cost_change: float | None


class NoiseEffects(View):
    """What noise does to the gradients.

    Attributes:
        ideal_finding, ideal_variance_mean, ideal_shots: As in `Gradients`, without noise.
        n_layers, layers: The circuit's layers, and a row for each that has a live weight.
        depth_limit: The number of layers at which the first one's gradient vanishes, if found.
        no_depth_reason: Otherwise, whether there is no such depth or it could not be computed.
        depth_limit_is_measured: Whether a depth near it was simulated, or it is extrapolated.
        ideal_shots_at_limit: The first layer's shots at that depth without noise, if known.
        gates, qubits: Those whose noise costs most, worst first.
    """

    ideal_finding: str
    ideal_variance_mean: float | None
    ideal_shots: float | None
    n_layers: int
    layers: list[LayerGradients]
    depth_limit: float | None
    no_depth_reason: str | None
    depth_limit_is_measured: bool
    ideal_shots_at_limit: float | None
    gates: list[NoiseCulprit]
    qubits: list[NoiseCulprit]


def depth_text(effects: NoiseEffects) -> str:
    if not effects.depth_limit:
        return effects.no_depth_reason or "The depth at which this noise ends training is unknown."
    layers = counted(max(round(float(f"{effects.depth_limit:.2g}")), 1), "layer")
    how = (
        "That was simulated, by repeating or shortening the circuit."
        if effects.depth_limit_is_measured
        else "That is extrapolated from a shallower circuit, so it may well come sooner."
    )
    if shots := effects.ideal_shots_at_limit:
        how += f" Without noise, that layer would take about {shots_text(shots)} shots there."
        if shots > VANISHING_SHOTS / 100:
            how += " So the circuit itself is hard to train at that depth."
    return (
        f"Under this noise, training ends at about {layers}, and the circuit has "
        f"{effects.n_layers:,}: there the first layer's gradient vanishes. {how}"
    )


def culprit_name(culprit: NoiseCulprit) -> str:
    qubits = ", ".join(map(str, culprit.qubits))
    return f"{cut(culprit.gate, 24)} on {qubits}" if culprit.gate else f"qubit {qubits}"


def culprit_method(effects: NoiseEffects) -> str:
    if effects.gates[0].cost_change is None:
        return "Shares go by the error rates in the observable's light cone."
    return "Shares go by how much the cost would change without each, at random starts."


def text(effects: NoiseEffects, code: str) -> Iterator[str]:
    if effects.layers:
        yield from ("", *table(list(_layer_rows(effects.layers))))
    if effects.gates:
        rows = [["Costliest noise", "Channels", "Share", "Cost changes by", place_heading(code)]]
        for one in effects.gates[:_CULPRITS]:
            change = "" if one.cost_change is None else f"{one.cost_change:.2g}"
            place = short_place(code, one.line) if one.line else ""
            rows.append([culprit_name(one), f"{one.channels:,}", percent(one.share), change, place])
        yield from ("", *table(rows), "")
        worst = (f"{one.qubits[0]} ({percent(one.share)})" for one in effects.qubits[:_CULPRITS])
        yield from labelled("Worst qubits", ", ".join(worst), culprit_method(effects))
        yield from labelled("Depth", depth_text(effects))


def _layer_rows(layers: Sequence[LayerGradients]) -> Iterator[list[str]]:
    yield ["Layer", "Weights", "Variance", "Without noise", "Shots"]
    for place, row in enumerate(layers):
        if min(place, len(layers) - 1 - place) < _END_LAYERS or len(layers) <= 2 * _END_LAYERS + 1:
            ideal = "" if row.ideal_variance is None else f"{row.ideal_variance:.3g}"
            shots = shots_text(row.shots) if row.shots else "too many"
            yield [f"{row.layer}", f"{row.n_params:,}", f"{row.variance:.3g}", ideal, shots]
        elif place == _END_LAYERS:
            yield ["…", "", "", "", ""]


def layers_figure(effects: NoiseEffects | None) -> "Figure | None":
    rows = effects.layers if effects else []
    series = {
        "With noise": [(row.layer, row.variance) for row in rows if row.variance],
        "Without noise": [(row.layer, row.ideal_variance) for row in rows if row.ideal_variance],
    }
    if len(rows) < 2 or not any(series.values()):
        return None
    figure, axes = drawing.new_axes(
        "Layer", "Mean gradient variance", "Each layer's gradient variance, with and without noise"
    )
    legend: drawing.LegendEntries = []
    for place, (name, points) in enumerate(series.items()):
        if points:
            marker = drawing.marker(place) if len(rows) <= 60 else ""
            numbers, variances = zip(*points, strict=True)
            [line] = axes.plot(
                numbers, variances, color=drawing.color(place), marker=marker, markersize=4
            )
            legend.append((name, line))
    drawing.log_scale(axes, [value for points in series.values() for _, value in points])
    drawing.integer_ticks(axes.xaxis, 6)
    drawing.add_legend(figure, legend)
    return figure
