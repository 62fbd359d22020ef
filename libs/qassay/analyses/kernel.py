"""The kernel analysis on the client: whether a feature map's kernel concentrates, and learns."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from qassay._display import drawing
from qassay._display.quantities import Quantity, quantities_of
from qassay._views.base import Interval, View
from qassay._views.learning import ModelScore
from qassay.analyses.record import UNIT_ROUNDING, Remark, ResultRecord, Tone, VerificationRules
from qassay_engine.feature_maps.wording import scaling_text
from qassay_engine.learning.finding import MODEL_NAMES, against_baselines, score_text
from qassay_engine.wording import VANISHING_SHOTS, shots_text
from qassay_wire.text import labelled, prose, table, warning_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class KernelAtWidth(View):
    """A kernel's statistics at one width.

    Attributes:
        n_qubits: The width.
        off_diagonal_mean, off_diagonal_variance, shots: As in `Kernel`.
    """

    n_qubits: int
    off_diagonal_mean: float
    off_diagonal_variance: float
    shots: float | None


class ScaledKernel(View):
    """The kernel of the rows times a number.

    Attributes:
        scale, standardized: That number, and whether each column was standardized first.
        off_diagonal_mean, off_diagonal_variance, shots, alignment: As in `Kernel`.
        validation_score: The metric by cross-validation within the training rows, with labels.
    """

    scale: float
    standardized: bool
    off_diagonal_mean: float
    off_diagonal_variance: float
    shots: float | None
    alignment: float | None
    validation_score: float | None


class Kernel(View):
    """A feature map's fidelity kernel. Statistics are of the entries off the diagonal.

    Attributes:
        finding, width_finding, scale_finding: What the numbers say, in words.
        off_diagonal_mean, off_diagonal_variance, off_diagonal_median: Those statistics.
        number_kind: `exact` if every row of a data set was used, and else `sampled`.
        off_diagonal_mean_ci95, off_diagonal_variance_ci95: Their intervals, if sampled.
        shots: Those for each entry that tell typical ones apart, or None if nearly all are equal.
        rows, features, n_qubits: The rows compared, the parameters they fill, and the map's width.
        drawn: Whether those rows were drawn at random, for want of a data set.
        widths, width_param: The statistics at each width, and the name that set it. Without a
            name, the circuit was cut to its first qubits.
        variance_factor: What each further qubit multiplies the variance by, given three widths.
        alignment: The centered alignment with the labels, from 0 to 1, if there are any.
        scores, metric, held_out: How a support vector machine on the kernel and then the classical
            models predict the held-out rows, by what measure, and how many those rows are.
        scales, best_scale, best_scores: Each scaling of the inputs, the best, and its `scores`.
        sample: The kernel among up to 48 rows, in order of label.
        method, seed: Where the rows came from, and what the other parameters were held at.
        warnings: Reasons to treat the numbers with care.
    """

    finding: str
    width_finding: str
    scale_finding: str
    off_diagonal_mean: float
    off_diagonal_variance: float
    off_diagonal_median: float
    number_kind: str
    off_diagonal_mean_ci95: Interval | None
    off_diagonal_variance_ci95: Interval | None
    shots: float | None
    rows: int
    drawn: bool
    features: list[str]
    n_qubits: int
    widths: list[KernelAtWidth]
    width_param: str | None
    variance_factor: float | None
    alignment: float | None
    scores: list[ModelScore]
    metric: Literal["accuracy", "mean_squared_error"] | None
    held_out: int
    scales: list[ScaledKernel]
    best_scale: ScaledKernel
    best_scores: list[ModelScore]
    sample: list[list[float]]
    method: str
    seed: int
    warnings: list[str]

    @property
    def is_best_as_given(self) -> bool:
        """Whether no other scaling of the inputs does better."""
        return self.best_scale == self.scales[0]


def _accuracy_text(interval: Interval | None) -> str:
    return "95%: {:.3g} to {:.3g}".format(*interval) if interval else "exact"


def _score_rows(result: Kernel) -> list[tuple[str, ...]]:
    """Returns headings and then a row for each model, or nothing without labels."""
    if not result.scores:
        return []
    best = result.best_scale
    named = [("This kernel", result.scores[0], f"{result.alignment:.3f}")]
    if not result.is_best_as_given:
        scaling = scaling_text(best.scale, is_standardized=best.standardized)
        named.append((f"With inputs {scaling}", result.best_scores[0], f"{best.alignment:.3f}"))
    named += [("A" + MODEL_NAMES[one.model][1:], one, "") for one in result.scores[1:]]
    heading = "Accuracy" if result.metric == "accuracy" else "Mean squared error"
    rows: list[tuple[str, ...]] = [("Model", heading, "95% interval", "Alignment")]
    for name, one, alignment in named:
        value, low, high = (score_text(result.metric, x) for x in (one.value, *one.ci95))
        rows.append((name, value, f"{low} to {high}", alignment))
    return rows


def _whole_finding(result: Kernel) -> str:
    return " ".join(filter(None, [result.finding, result.scale_finding, result.width_finding]))


def _text(result: Kernel, code: str) -> Iterator[str]:
    yield from prose(_whole_finding(result))
    yield ""
    for label, value, interval in (
        ("Mean", result.off_diagonal_mean, result.off_diagonal_mean_ci95),
        ("Variance", result.off_diagonal_variance, result.off_diagonal_variance_ci95),
    ):
        yield from labelled(label, f"{value:.4g} ({_accuracy_text(interval)})")
    yield from labelled("Median", f"{result.off_diagonal_median:.4g}")
    yield from labelled("Method", result.method)
    if rows := _score_rows(result):
        yield ""
        yield from table(rows)
    if len(result.widths) > 1:
        by_width = [
            (
                str(one.n_qubits),
                f"{one.off_diagonal_mean:.3g}",
                f"{one.off_diagonal_variance:.3g}",
                shots_text(one.shots),
            )
            for one in result.widths
        ]
        yield ""
        yield from table([("Qubits", "Mean", "Variance", "Shots"), *by_width])
    yield from warning_lines(result.warnings)


def _matrix_figure(result: Kernel) -> "Figure | None":
    import numpy as np

    entries = np.array(result.sample)
    np.fill_diagonal(entries, np.nan)
    if not np.nanmax(entries) > 0:
        return None
    name = "Row, in order of label" if result.scores else "Row"
    figure, axes = drawing.new_axes(name, name, "The kernel among some of the rows")
    edge = len(entries) + 0.5
    image = axes.imshow(entries, vmin=0, extent=(0.5, edge, edge, 0.5), interpolation="none")
    figure.colorbar(image, label="Entry").outline.set_visible(False)
    for axis in (axes.xaxis, axes.yaxis):
        drawing.integer_ticks(axis, 5)
    axes.grid(False)
    return figure


def _width_figure(result: Kernel) -> "Figure | None":
    points = [one for one in result.widths if one.off_diagonal_variance > 0]
    if len(points) < 2:
        return None
    figure, axes = drawing.new_axes("Qubits", "Off the diagonal", "The kernel's entries, by width")
    widths = [one.n_qubits for one in points]
    means = [one.off_diagonal_mean for one in points]
    variances = [one.off_diagonal_variance for one in points]
    legend: drawing.LegendEntries = []
    for place, (name, values) in enumerate((("Mean", means), ("Variance", variances))):
        style, color = f"{drawing.marker(place)}-", drawing.color(place)
        legend.append((name, axes.plot(widths, values, style, color=color, markersize=3.5)[0]))
    random = [0.5**width for width in widths]
    legend.append(("Mean of random states", axes.plot(widths, random, ":", color=drawing.GREY)[0]))
    drawing.log_scale(axes, [*means, *variances, *random])
    drawing.integer_ticks(axes.xaxis, 6)
    drawing.add_legend(figure, legend)
    return figure


def _scale_figure(result: Kernel) -> "Figure | None":
    def height(one: ScaledKernel) -> float:
        return one.off_diagonal_variance if one.validation_score is None else one.validation_score

    if len(result.scales) < 2 or not any(map(height, result.scales)):
        return None
    names = {"accuracy": "Validation accuracy", "mean_squared_error": "Validation error"}
    y_label = names.get(result.metric or "", "Variance off the diagonal")
    figure, axes = drawing.new_axes("Scale of the inputs", y_label, "The kernel, by input scale")
    legend: drawing.LegendEntries = []
    for place, name in enumerate(("As given", "Standardized")):
        own = sorted((one.scale, height(one)) for one in result.scales if one.standardized == place)
        if own:
            style, color = f"{drawing.marker(place)}-", drawing.color(place)
            [line] = axes.plot(*zip(*own, strict=True), style, color=color, markersize=3.5)
            legend.append((name, line))
    best = result.best_scale
    [ring] = axes.plot(best.scale, height(best), "o", color=drawing.RED, fillstyle="none", ms=9)
    axes.set_xscale("log")
    ticks = sorted({one.scale for one in result.scales})[::2]
    axes.set_xticks(ticks, [f"{x:g}" if x >= 1 else f"1/{1 / x:g}" for x in ticks])
    axes.minorticks_off()
    drawing.add_legend(figure, [*legend, ("Best", ring)])
    return figure


def _headline(result: Kernel, _: int = 0) -> Remark:
    kernel = "On drawn rows, the kernel" if result.drawn else "The kernel"
    if result.shots is None:
        rows = "most rows" if result.off_diagonal_variance else "rows"
        return Remark(f"{kernel} cannot tell {rows} apart.", "bad")
    shots = f"about {shots_text(result.shots)} shots for each entry"
    if result.shots >= VANISHING_SHOTS:
        return Remark(f"{kernel} has concentrated, and needs {shots}.", "bad")
    if not result.scores:
        return Remark(f"{kernel} needs {shots}.")
    own, best = (
        {str(one.model): str(one.outcome) for one in scores[1:]}
        for scores in (result.scores, result.best_scores)
    )
    text = f"The kernel {against_baselines(own, {})}."
    if best != own:
        text += f" With its inputs rescaled, it {against_baselines(best, {})}."
    tones: dict[str, Tone] = {"worse": "caution", "tie": "neutral", "better": "good"}
    return Remark(text, next(tone for outcome, tone in tones.items() if outcome in own.values()))


def _quantities(result: Kernel) -> Iterator[Quantity]:
    kind, statistics = result.number_kind, ("off_diagonal_mean", "off_diagonal_variance", "shots")
    yield from quantities_of(result, kind, *statistics, "off_diagonal_median", "alignment")
    yield from quantities_of(result, "sampled", "variance_factor")
    for prefix, scores in (("held_out", result.scores), ("best_scale", result.best_scores)):
        for one in scores:
            yield Quantity(f"{prefix}_{result.metric}", one.value, "sampled", one.ci95, one.model)
    yield Quantity("best_scale", result.best_scale.scale, "sampled")
    for width in result.widths:
        for row in quantities_of(width, "sampled", *statistics, qubits=width.n_qubits):
            yield row._replace(quantity=f"{row.quantity}_at_width", is_detail=True)


RECORD = ResultRecord(
    view=Kernel,
    text=_text,
    quantities=_quantities,
    starts_with_finding=lambda _: True,
    headline=_headline,
    findings=lambda result: [Remark(_whole_finding(result), _headline(result).tone)],
    template="kernel.html",
    template_values=lambda result: {"score_rows": _score_rows(result), "how": _accuracy_text},
    figures={
        "kernel": _matrix_figure,
        "kernel_width": _width_figure,
        "kernel_scale": _scale_figure,
    },
    verification=VerificationRules(
        rounding=lambda _: UNIT_ROUNDING, conclusions=("finding", "scale_finding", "width_finding")
    ),
    uses_cost=False,
)
