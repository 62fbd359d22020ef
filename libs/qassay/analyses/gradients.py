"""The gradients analysis on the client: how much each derivative varies over random weights."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal

from qassay._display import drawing
from qassay._display.drawing import DATA_COLOR
from qassay._display.estimates import IntervalEstimate
from qassay._display.quantities import Quantity, quantities_of
from qassay._display.wording import counted, engine_name, place_heading, short_place
from qassay._views import noise_effects
from qassay._views.base import Interval, OpenInterval, View
from qassay._views.noise_effects import NoiseEffects
from qassay._views.simulation import Simulation, statement_lines
from qassay.analyses.record import ComparedNumber, Remark, ResultRecord, Tone, VerificationRules
from qassay_engine.wording import REPAIR_ADVICE, shots_text
from qassay_wire.text import cut, labelled, prose, table, warning_lines

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_WEAKEST_COUNT = 5
_DEAD_LINE_COUNT = 3
# A figure names this many parameters, marks this many one by one, and otherwise has this many bars.
_MAX_NAMED, _MAX_MARKED, _BAR_COUNT = 16, 300, 150
_TONES_BY_OPENING: dict[str, Tone] = {
    "Gradients are healthy at this size": "good",
    "Gradients are small at this size": "caution",
    "Gradients are small at this start": "caution",
    "Gradients do not vanish at this size": "caution",
    "Gradients are small or vanish at this size": "caution",
    "Gradients are costly by parameter shifts": "caution",
    "Gradients vanish at this size": "bad",
    "Gradients vanish at this start": "bad",
    "This ansatz cannot train": "bad",
    # This is said only of an assumed cost, which may be the wrong one.
    "Every gradient is zero": "caution",
}


class ParameterGradient(View):
    """The statistics of the cost's derivative by one weight.

    Attributes:
        name: The parameter's.
        mean: The derivative's mean.
        variance: Its variance, or None if only bounds are known.
        variance_ci95: That variance's interval.
        abs_mean: Its mean magnitude. None unless a statevector was sampled.
        line: The first line of the script whose gate uses the parameter, if known.
        cell, cell_line: In a notebook, that line's cell and its place there, from 1.
        dead: Whether it is proved zero everywhere. None if the engine gives no proofs.
        dead_reason: `unused_parameter`, `light_cone` or `annihilated`.
        shot_variance: With `noise.shots`, the part of the variance that they add.
    """

    name: str
    mean: float
    variance: float | None
    variance_ci95: OpenInterval
    abs_mean: float | None
    line: int | None
    cell: int | None = None
    cell_line: int | None = None
    dead: bool | None = None
    dead_reason: str | None = None
    shot_variance: float | None = None


class Shots(View):
    """The shots for each derivative that resolve the gradient to half its length.

    Attributes:
        per_derivative: The count, from which the finding follows. None if only bounds are known.
        per_derivative_ci95: Its interval. None is no limit.
        worst_case: The count with the worst noise that any state could give.
        measurement_settings: How many settings the observable is measured in.
        start: `median` over random starts, or `average` if it is from the mean squared gradient.
        noise: Whether the shot noise is that of the `circuit` or of a `random_state`.
        live_weights: How many weights move the cost.
        signal_to_noise: The gradient's mean squared length over a random state's shot noise.
        definition: The assumptions, in words.
    """

    per_derivative: float | None
    per_derivative_ci95: tuple[float | None, float | None]
    worst_case: float | None
    measurement_settings: int
    definition: str
    start: str | None = None
    noise: str | None = None
    live_weights: int | None = None
    signal_to_noise: float | None = None


class Gradients(View):
    """The variance of each derivative over random weights, in (cost per radian) squared.

    Attributes:
        finding: What the numbers say, in words.
        variance_mean, variance_mean_ci95: The mean over the weights, and its interval. The mean is
            None if the bounds are too loose for a value.
        per_parameter: A row for each weight, in the circuit's order.
        gate_values: The `parameter` and `line` of each use of a weight.
        gradient_norm_mean: The gradient's mean length. None unless a statevector was sampled.
        gradient_norm_rms: The root of its mean squared length.
        cost_mean, cost_variance, cost_variance_ci95: The statistics of the cost itself.
        observable_scale: Divide variances by this to compare them between observables.
        rounding_floor: A variance up to this may be only the rounding error of a zero.
        number_kind: `exact`, `bounded`, `sampled` or `approximate`, which has no proved error.
        method, engine, engine_reason: How the numbers were got, and why that way.
        interval_kind: `bootstrap` for 95% confidence intervals, `truncation` for rigorous bounds.
        parameter_range: The distribution of each weight, in words.
        samples, seed: The draws or Pauli paths, and their seed. Pauli propagation has no samples.
        shots: What it takes to see these gradients on a device. None if no weight moves the cost.
        noise_effects: What the noise does. None without noise.
        simulation: For a wide circuit's whole gradients, the method, its time and its error.
        warnings: Reasons to treat the numbers with care.
    """

    finding: str
    variance_mean: float | None
    variance_mean_ci95: OpenInterval
    per_parameter: list[ParameterGradient]
    gradient_norm_mean: float | None
    gradient_norm_rms: float | None
    cost_mean: float
    cost_variance: float | None
    cost_variance_ci95: OpenInterval
    observable_scale: float
    rounding_floor: float
    method: str
    engine: str
    engine_reason: str
    interval_kind: Literal["bootstrap", "truncation"] | None
    parameter_range: str
    samples: int | None
    seed: int
    shots: Shots | None = None
    warnings: list[str]
    gate_values: list[dict[str, Any]]
    number_kind: str | None = None
    noise_effects: NoiseEffects | None = None
    simulation: Simulation | None = None

    @property
    def is_poor(self) -> bool:
        """Whether the finding is that the gradients are small or vanish."""
        return self.finding.startswith(("Gradients vanish", "Gradients are small"))


def estimate(result: Gradients, value: float | None, interval: Interval) -> IntervalEstimate:
    """Returns one of the result's variances, as the kind of number that the result states."""
    return IntervalEstimate(value, *interval, result.number_kind, result.rounding_floor)


def mean_variance(result: Gradients) -> IntervalEstimate:
    return estimate(result, result.variance_mean, result.variance_mean_ci95)


def parameter_variances(result: Gradients) -> list[tuple[ParameterGradient, IntervalEstimate]]:
    return [(p, estimate(result, p.variance, p.variance_ci95)) for p in result.per_parameter]


def describe_method(result: Gradients) -> str:
    """Says how the variances and their intervals were got."""
    engine = engine_name(result.engine)
    match result.number_kind:
        case "exact":
            return f"Exact, by {engine}."
        case "bounded":
            return f"By {engine} that discarded some weight, so intervals are rigorous bounds."
        case "approximate" if result.simulation:
            return (
                f"Approximate, from {result.samples:,} draws with seed {result.seed}. The 95% "
                "intervals are widened by the truncation's estimated error, which is no bound."
            )
        case "approximate":
            return f"Approximate, by {engine}. The true values may lie outside the intervals."
        case "sampled":
            drawn = f"Sampled with seed {result.seed}, from {result.samples:,}"
            if result.engine == "path_sampling":
                return f"{drawn} Pauli paths, with 95% gamma intervals."
            if result.engine not in ("light_cones", "statevector"):
                return f"{drawn} draws by {engine}, with 95% intervals."
            on = "each term's light cone" if result.engine == "light_cones" else "a statevector"
            return f"{drawn} exact gradients on {on}, with 95% intervals."
    return f"By {engine}. This release of qassay does not know what the intervals mean."


def _text(result: Gradients, code: str) -> Iterator[str]:
    yield from prose(result.finding)
    if result.is_poor:
        yield from prose(REPAIR_ADVICE)
    yield from statement_lines(result.simulation)
    yield ""
    mean = str(mean_variance(result))
    if result.number_kind == "sampled" or result.simulation:
        drawn = "Pauli paths" if result.engine == "path_sampling" else "draws"
        mean += f", from {result.samples:,} {drawn}"
    yield from labelled("Mean variance", mean)
    yield from labelled(
        "Parameters", f"{len(result.per_parameter):,}, each {result.parameter_range}"
    )
    if result.simulation:
        length = result.gradient_norm_mean
        yield from labelled("Mean cost", f"{result.cost_mean:.6g}")
        yield from labelled("Gradient", f"has a mean length of {length:.4g}")
    yield from labelled("Engine", engine_name(result.engine), result.engine_reason)
    if result.shots:
        yield from labelled("Shots", _describe_shots(result.shots))
    yield ""
    yield from table(list(_weakest_rows(result, code)))
    if result.noise_effects:
        yield from noise_effects.text(result.noise_effects, code)
    yield from warning_lines(result.warnings)


def _describe_shots(shots: Shots) -> str:
    fewest, most = map(shots_text, shots.per_derivative_ci95)
    if shots.per_derivative is None:
        count = f"at least {fewest}"
    else:
        count = shots_text(shots.per_derivative) + f" (95%: {fewest} to {most})" * (fewest != most)
    settings = counted(shots.measurement_settings, "measurement setting")
    return f"{count} for each derivative, by parameter shifts in {settings}"


def _weakest_rows(result: Gradients, code: str) -> Iterator[list[str]]:
    """Yields headings, the parameters with no effect by line, and then the weakest of the rest."""
    code_lines = re.split(r"\r\n|\r|\n", code)

    def place(line: int | None) -> list[str]:
        if not line or line > len(code_lines):
            return ["", ""]
        return [short_place(code, line), cut(code_lines[line - 1].strip(), 40)]

    yield ["Weakest parameters", "Variance", place_heading(code), "Source"]
    variances = parameter_variances(result)
    dead = sorted((p for p, variance in variances if variance.is_zero), key=lambda p: p.line or 0)
    groups = [list(group) for _, group in groupby(dead, lambda p: p.line)]
    for first, *others in groups[:_DEAD_LINE_COUNT]:
        more = f" and {len(others):,} more" if others else ""
        yield [cut(first.name, 24) + more, "0 (no effect)", *place(first.line)]
    if hidden := sum(map(len, groups[_DEAD_LINE_COUNT:])):
        yield [f"{hidden:,} on other lines", "0 (no effect)", "", ""]
    live = [(p, variance) for p, variance in variances if not variance.is_zero]
    for p, variance in sorted(live, key=lambda row: row[1].value or 0)[:_WEAKEST_COUNT]:
        yield [cut(p.name, 24), str(variance), *place(p.line)]


def _opening(result: Gradients) -> Remark:
    """Returns the finding's first clause, as a sentence."""
    if lost := re.match(r"Gradients vanish in \d+ of the \d+ layers", result.finding):
        return Remark(f"{lost[0]}.", "bad")
    for opening, tone in _TONES_BY_OPENING.items():
        if result.finding.startswith(opening):
            return Remark(f"{opening}.", tone)
    fault = "approximate" if result.number_kind == "approximate" else "loosely bounded"
    return Remark(f"The gradients are too {fault} to judge.", "caution")


def _headline(result: Gradients, qubit_count: int) -> Remark:
    text, tone = _opening(result)
    return Remark(text.replace("this size", counted(qubit_count, "qubit")), tone)


def _template_values(result: Gradients) -> dict[str, Any]:
    return {
        "ranked": sorted(parameter_variances(result), key=lambda row: row[1].size),
        "mean": mean_variance(result),
        "depth_text": noise_effects.depth_text,
        "culprit_name": noise_effects.culprit_name,
        "culprit_method": noise_effects.culprit_method,
        "cost_variance": estimate(result, result.cost_variance, result.cost_variance_ci95),
    }


def _variances_figure(result: Gradients) -> "Figure":
    variances = [variance for _, variance in parameter_variances(result)]
    count, mean = len(variances), mean_variance(result)
    figure, axes = drawing.new_axes(
        "Parameter, in the circuit's order",
        "Gradient variance",
        "The gradient variance of each parameter",
    )
    if count > _MAX_MARKED:
        legend = _mark_neighbours(axes, variances)
    else:
        legend = drawing.mark_variances(axes, list(enumerate(variances)), small=count > 60)
    if mean.value and not mean.is_zero:
        color = drawing.REFERENCE_COLOR
        legend["Mean"] = axes.axhline(mean.value, color=color, linewidth=0.9, zorder=1)
    drawing.scale_to_variances(axes, [*variances, mean])
    axes.set_xlim(-0.5 - count / 50, count - 0.5 + count / 50)
    if count <= _MAX_NAMED:
        names = [drawing.label(p.name, 12) for p in result.per_parameter]
        is_crowded = count * (max(map(len, names)) + 1) > 44
        axes.set_xticks(range(count), names, rotation=90 if is_crowded else 0, parse_math=False)
    else:
        drawing.integer_ticks(axes.xaxis, 5)
    drawing.add_legend(figure, list(legend.items()))
    return figure


def _mark_neighbours(axes: "Axes", variances: Sequence[IntervalEstimate]) -> "dict[str, Artist]":
    """Draws each group of neighbours as one bar, so that the figure's size has a limit."""
    length = math.ceil(len(variances) / _BAR_COUNT)
    bars, marks = [], []
    for start in range(0, len(variances), length):
        group = variances[start : start + length]
        middle = start + (len(group) - 1) / 2
        if values := [v.value for v in group if v.value and not v.is_zero]:
            bars.append((middle, min(values), max(values)))
        if bounds := [v for v in group if not v.value and not v.is_zero]:
            marks.append((middle, max(bounds, key=lambda bound: bound.high)))
        if zero := next((v for v in group if v.is_zero), None):
            marks.append((middle, zero))
    legend = drawing.mark_variances(axes, marks, small=True)
    if bars:
        xs, lows, highs = zip(*bars, strict=True)
        axes.vlines(xs, lows, highs, color=DATA_COLOR, linewidth=1, alpha=0.6)
        axes.plot(xs * 2, lows + highs, "o", color=DATA_COLOR, markersize=1)
        legend[f"Range of {length} neighbours"] = drawing.legend_line(color=DATA_COLOR, alpha=0.6)
    return legend


def _histogram_figure(result: Gradients) -> "Figure | None":
    import numpy as np

    logs = np.log10([v.value for _, v in parameter_variances(result) if v.value and not v.is_zero])
    if len(logs) <= _MAX_NAMED:
        return None
    low, high = math.floor(logs.min()), math.floor(logs.max()) + 1
    figure, axes = drawing.new_axes(
        "Gradient variance", "Parameters", "A histogram of the parameters' gradient variances"
    )
    axes.stairs(*np.histogram(logs, 30, (low, high)), fill=True, color=DATA_COLOR, alpha=0.85)
    axes.set_xlim(low, high)
    for axis in (axes.xaxis, axes.yaxis):
        drawing.integer_ticks(axis, 5)
    axes.xaxis.set_major_formatter(lambda log, _: drawing.power_of_ten(10.0**log))
    return figure


def rounding_from_floor(floor: float, number: ComparedNumber) -> float:
    """Returns how far another processor may move a number, given its `rounding_floor`.

    An exact engine's floor is 0, so even a variance of 1e-60 is checked to its digits.
    """
    if any("variance" in str(part) for part in number.path):
        return floor + 2 * math.sqrt(floor * number.size)
    return math.sqrt(floor)


def shots_quantities(shots: Shots | None, kind: str | None) -> Iterator[Quantity]:
    """Yields the shots, given the variances' kind. A median over starts is always sampled."""
    if shots:
        kind = "sampled" if shots.start == "median" and kind != "approximate" else kind
        name = f"shots_at_{shots.start or 'average'}_start"
        yield Quantity(name, shots.per_derivative, kind, shots.per_derivative_ci95)


def _quantities(result: Gradients) -> Iterator[Quantity]:
    kind = result.number_kind
    fields = "variance_mean", "gradient_norm_mean", "gradient_norm_rms", "cost_mean"
    yield from quantities_of(result, kind, *fields, "cost_variance")
    yield from quantities_of(result, "exact", "observable_scale")
    yield from shots_quantities(result.shots, kind)
    yield Quantity("start", note=f"Each weight starts {result.parameter_range}.")
    for weight in result.per_parameter:
        yield from quantities_of(weight, kind, "variance", name=weight.name, is_detail=True)


RECORD = ResultRecord(
    view=Gradients,
    text=_text,
    quantities=_quantities,
    starts_with_finding=lambda _: True,
    headline=_headline,
    findings=lambda result: [Remark(result.finding, _opening(result).tone)],
    template="gradients.html",
    template_values=_template_values,
    figures={
        "gradients": _variances_figure,
        "gradient_histogram": _histogram_figure,
        "layers": lambda result: noise_effects.layers_figure(result.noise_effects),
    },
    verification=VerificationRules(
        rounding=lambda number: rounding_from_floor(number.result["rounding_floor"], number),
        conclusions=("finding", "variance_mean"),
    ),
)
