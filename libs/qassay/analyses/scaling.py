"""The scaling analysis on the client: how the mean gradient variance falls with width."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from qassay._display import drawing
from qassay._display.estimates import IntervalEstimate
from qassay._display.quantities import Quantity, quantities_of
from qassay._display.wording import counted, engine_name
from qassay._views.base import Failure, Interval, OpenInterval, View, nested
from qassay.analyses.gradients import Shots, rounding_from_floor, shots_quantities
from qassay.analyses.record import (
    UNIT_ROUNDING,
    ComparedNumber,
    Remark,
    ResultRecord,
    VerificationRules,
    gravest,
)
from qassay_engine.wording import REPAIR_ADVICE, VANISHING_SHOTS, average_shots, shots_text
from qassay_wire.limits import LIMIT_CODES
from qassay_wire.text import labelled, prose, table, warning_lines

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class ScalingPoint(View):
    """The mean gradient variance at one size.

    Attributes:
        n_qubits, n_layers: The size that was built or, with an error, asked for.
        n_params: The weights that its circuit has.
        variance, variance_ci95: As `Gradients.variance_mean`, and its interval.
        number_kind, method, engine, observable_scale, rounding_floor, warnings: As in `Gradients`.
        shots: As in `Gradients`, but with an empty definition.
        error: Why this size gave no variance.
    """

    n_qubits: int
    n_layers: int
    n_params: int | None
    variance: float | None
    variance_ci95: OpenInterval | None
    method: str | None
    engine: str | None
    error: Failure | None
    warnings: list[str]
    observable_scale: float | None
    rounding_floor: float | None
    number_kind: str | None = None
    shots: Shots | None = None


class ExponentialFit(View):
    """A variance that falls as 2^(−βn) with the width n.

    Attributes:
        beta, beta_ci95: The halvings for each added qubit, and their 95% interval.
        log2_intercept, r2, aic: The fit's log2 variance at n = 0, its R², and its AIC.
    """

    beta: float
    beta_ci95: Interval
    log2_intercept: float
    r2: float
    aic: float


class PowerLawFit(View):
    """A variance that falls as n^(−α) with the width n.

    Attributes:
        alpha, alpha_ci95: The power, and its 95% interval.
        log2_intercept, r2, aic: The fit's log2 variance at n = 1, its R², and its AIC.
    """

    alpha: float
    alpha_ci95: Interval
    log2_intercept: float
    r2: float
    aic: float


class ScalingFit(View):
    """What the points of one depth say.

    Attributes:
        n_layers: That depth. With a formula, that of the widest point.
        depth: The formula in n, if there is one.
        verdict, verdict_reason, summary: The conclusion, its evidence, and the conclusion in words.
        exponential, power_law: The two models. None if the points cannot support a fit.
        normalized_verdict: The same as `verdict`, which no normalization changes.
        normalized_exponential, normalized_power_law: The models, once each variance is divided by
            its observable's scale.
        telling_widths: Widths that should settle an inconclusive study.
    """

    n_layers: int
    verdict: Literal["barren_plateau", "polynomial", "inconclusive"]
    normalized_verdict: Literal["barren_plateau", "polynomial", "inconclusive"]
    verdict_reason: str
    summary: str
    exponential: ExponentialFit | None
    power_law: PowerLawFit | None
    depth: str | None = None
    normalized_exponential: ExponentialFit | None = None
    normalized_power_law: PowerLawFit | None = None
    telling_widths: list[int] | None = None


class Scaling(View):
    """How the mean gradient variance falls as the ansatz widens.

    Attributes:
        points: One for each size, by depth and then width.
        fits: One for each depth at which some size worked.
        notes: What a reader of the fits should know.
        observable: The cost as it was given, with presets unexpanded.
        parameter_range: The distribution of each weight, in words.
        found_qubit_param, found_layer_param: The script's option or constant that was found to set
            the width or the depth. None if the settings name it.
        ignores_depth: Whether the depth is the ansatz's own, and `n_layers` says nothing of it.
    """

    points: list[ScalingPoint]
    fits: list[ScalingFit]
    notes: list[str]
    parameter_range: str | None = None
    found_qubit_param: str | None = None
    found_layer_param: str | None = None
    ignores_depth: bool = False
    observable: str


class DepthSeries(NamedTuple):
    """The points of a study that are fitted together. There is no fit if they all failed."""

    name: str
    points: list[ScalingPoint]
    fit: ScalingFit | None


def split_by_depth(result: Scaling) -> list[DepthSeries]:
    """Returns a series for each depth, or one if the depth is a formula in the width."""
    fits = {fit.n_layers: fit for fit in result.fits}
    if _has_own_depth(result):
        return [DepthSeries("its own depth", result.points, next(iter(fits.values()), None))]
    for fit in fits.values():
        if fit.depth:
            return [DepthSeries(f"depth {fit.depth}", result.points, fit)]
    points: dict[int, list[ScalingPoint]] = {}
    for point in result.points:
        points.setdefault(point.n_layers, []).append(point)
    return [DepthSeries(counted(n, "layer"), found, fits.get(n)) for n, found in points.items()]


def point_variance(point: ScalingPoint, *, normalized: bool = False) -> IntervalEstimate | None:
    """Returns None if the point failed. To normalize is to divide by the observable's scale."""
    if point.error or not point.variance_ci95:
        return None
    floor = point.rounding_floor or 0
    variance = IntervalEstimate(point.variance, *point.variance_ci95, point.number_kind, floor)
    return variance.divided_by(point.observable_scale or 1) if normalized else variance


def point_shots(point: ScalingPoint, start: str) -> IntervalEstimate | None:
    """Returns the shots for each derivative at the `median` or the `average` start, if known."""
    if not (shots := point.shots):
        return None
    if (shots.start or "average") == start:
        low, high = shots.per_derivative_ci95
        return IntervalEstimate(shots.per_derivative, low or 0, high or math.inf, "sampled")
    if start == "median" or not (shots.signal_to_noise and shots.live_weights):
        return None
    count = average_shots(shots.live_weights, shots.signal_to_noise)
    return IntervalEstimate(count, count, count, "sampled")


def shot_starts(points: Sequence[ScalingPoint]) -> list[str]:
    """Returns the starts that some point's shots are given for. Each gets a column of its own."""
    given = {point.shots.start or "average" for point in points if point.shots}
    return [start for start in ("median", "average") if start in given] or ["median"]


def shots_cell(point: ScalingPoint, start: str) -> str:
    if not (shots := point_shots(point, start)):
        return ""
    return f"≥ {shots_text(shots.low)}" if shots.value is None else shots_text(shots.value)


def _has_own_depth(result: Scaling) -> bool:
    return result.ignores_depth and len({point.n_layers for point in result.points}) == 1


def _text(result: Scaling, code: str) -> Iterator[str]:
    own_depth = _has_own_depth(result)
    for fit in result.fits:
        depth = f"{fit.depth} layers" if fit.depth else counted(fit.n_layers, "layer")
        yield from prose(f"Scaling at {'its own depth' if own_depth else depth}: {fit.summary}")
    if any(fit.verdict == "barren_plateau" for fit in result.fits):
        yield from prose(f"At a width where the gradients are small, {REPAIR_ADVICE}")
    if not result.fits:
        yield "Scaling: no size gave a variance."
    starts = shot_starts(result.points)
    headings = [f"{start.capitalize()} shots" for start in starts]
    rows = [["Qubits", "Layers", "Mean variance", *headings, "Engine"]]
    problems: dict[str, str] = {}
    for point in result.points:
        size = [f"{point.n_qubits}", "" if own_depth else f"{point.n_layers}"]
        if point.error:
            rows.append([*size, f"failed: {point.error.code}", *[""] * len(starts), ""])
            problems.setdefault(point.error.code, f"At {size[0]} qubits: {point.error.message}")
        elif variance := point_variance(point):
            shots = [shots_cell(point, start) for start in starts]
            rows.append([*size, str(variance), *shots, engine_name(point.engine or "")])
            for warning in point.warnings:
                problems.setdefault("warning", f"At {size[0]} qubits: {warning}")
    yield from ("", *table(rows), "")
    if result.parameter_range:
        yield from labelled("Parameters", f"each {result.parameter_range}")
    for note in result.notes:
        yield from labelled("Note", note)
    yield from warning_lines(list(problems.values()))


def _headline(result: Scaling, qubit_count: int) -> Remark:
    if not result.fits:
        return Remark("No size of the scaling study gave a variance.", "caution")
    return gravest(_conclusion(fit, points) for _, points, fit in split_by_depth(result) if fit)


def _conclusion(fit: ScalingFit, points: list[ScalingPoint]) -> Remark:
    widths = [point.n_qubits for point in points if not point.error]
    span = f"from {min(widths)} to {max(widths)} qubits"
    verdicts = {fit.verdict, fit.normalized_verdict}
    if verdicts == {"barren_plateau"}:
        return Remark(f"A barren plateau shows {span}.", "bad")
    if "barren_plateau" in verdicts:
        text = "Whether there is a barren plateau depends on how the observable is normalized."
        return Remark(text, "caution")
    if fit.verdict == "polynomial":
        return Remark(f"No sign of a barren plateau {span}.", "good")
    return Remark("The scaling study is inconclusive.")


def _findings(result: Scaling) -> Iterator[Remark]:
    for name, points, fit in split_by_depth(result):
        if fit:
            yield Remark(f"At {name}: {fit.summary}", _conclusion(fit, points).tone)
    if failed := sum(bool(point.error) for point in result.points):
        text = f"{failed} of {counted(len(result.points), 'size')} failed, and no fit uses them."
        yield Remark(text, "caution")
    if warned := sum(bool(point.warnings) for point in result.points):
        text = f"Warnings at {counted(warned, 'size')} weaken this study. They are listed below."
        yield Remark(text, "caution")


def scaling_figure(
    series: Sequence[tuple[int, DepthSeries]], *, normalized: bool = False
) -> "Figure | None":
    """Draws each series' points and both of its fits. The number before a series sets its look."""
    import numpy as np

    everything = [point for _, one in series for point in one.points]
    variances = [point_variance(point, normalized=normalized) for point in everything]
    if not any(variances):
        return None
    y_label = "Normalized gradient variance" if normalized else "Mean gradient variance"
    figure, axes = drawing.new_axes(
        "Qubits", y_label, f"{y_label} against the number of qubits, with intervals and fits"
    )
    names: drawing.LegendEntries = []
    symbols: dict[str, Artist] = {}
    for place, (name, points, fit) in series:
        color, marker = drawing.color(place), drawing.marker(place)
        line = drawing.legend_line(color=color, marker=marker, linestyle="")
        names.append((drawing.label(name, 40), line))
        marked = [(p.n_qubits, point_variance(p, normalized=normalized)) for p in points]
        marks = drawing.mark_variances(axes, marked, place)
        exponential = fit and (fit.normalized_exponential if normalized else fit.exponential)
        power_law = fit and (fit.normalized_power_law if normalized else fit.power_law)
        if exponential and power_law:
            fitted = [width for width, variance in marked if variance]
            xs = np.linspace(min(fitted), max(fitted), 60)
            for text, dashes, logs in (
                ("Exponential fit", "-", exponential.log2_intercept - exponential.beta * xs),
                ("Power-law fit", "--", power_law.log2_intercept - power_law.alpha * np.log2(xs)),
            ):
                axes.plot(xs, 2**logs, dashes, color=color, linewidth=0.9, zorder=1)
                (symbols[text],) = axes.plot([], [], dashes, color=drawing.GREY)
        symbols |= marks
    drawing.scale_to_variances(axes, variances)
    _scale_to_widths(axes, everything)
    drawing.add_legend(figure, [*names, *symbols.items()])
    return figure


def shots_figure(series: Sequence[tuple[int, DepthSeries]]) -> "Figure | None":
    """Draws each series' shots, under the count at which gradients vanish."""
    everything = [point for _, one in series for point in one.points]
    curves = [
        (place, start, known)
        for place, one in series
        for start in shot_starts(everything)
        if (known := _known_shots(one.points, start))
    ]
    if not curves:
        return None
    figure, axes = drawing.new_axes(
        "Qubits", "Shots for each derivative", "Shots against the number of qubits"
    )
    entries = {
        drawing.label(one.name, 40): drawing.legend_line(color=drawing.color(place))
        for place, one in series
    }
    for place, start, known in curves:
        dashes, color = "-" if start == "median" else ":", drawing.color(place)
        axes.plot(list(known), list(known.values()), dashes + drawing.marker(place), color=color)
        line = drawing.legend_line(color=drawing.GREY, linestyle=dashes)
        entries[f"{start.capitalize()} start"] = line
    entries["Gradients vanish"] = axes.axhline(VANISHING_SHOTS, color=drawing.RED, linestyle="--")
    counts = [count for *_, known in curves for count in known.values()]
    drawing.log_scale(axes, [*counts, VANISHING_SHOTS])
    _scale_to_widths(axes, everything)
    drawing.add_legend(figure, list(entries.items()))
    return figure


def _known_shots(points: Sequence[ScalingPoint], start: str) -> dict[int, float]:
    found = {point.n_qubits: point_shots(point, start) for point in points}
    return {width: shots.value for width, shots in found.items() if shots and shots.value}


def _scale_to_widths(axes: "Axes", points: Sequence[ScalingPoint]) -> None:
    widths = sorted({point.n_qubits for point in points})
    if widths[-1] >= 6 * widths[0] and widths[-1] > 16:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(lambda width, _: f"{width:g}")
    elif all(right - left > (widths[-1] - widths[0]) / 16 for left, right in pairwise(widths)):
        axes.set_xticks(widths)
    else:
        drawing.integer_ticks(axes.xaxis, 6)


def _rounding(number: ComparedNumber) -> float:
    match number.path:
        case ("points", index, *_):
            return rounding_from_floor(number.result["points"][index]["rounding_floor"], number)
    return UNIT_ROUNDING


def _was_cut_short(result: Any) -> bool:
    points = nested(result, "points")
    return isinstance(points, list) and any(
        nested(point, "error", "code") in LIMIT_CODES for point in points
    )


def _quantities(result: Scaling) -> Iterator[Quantity]:
    for point in result.points:
        rows = [
            *quantities_of(point, point.number_kind, "variance"),
            *quantities_of(point, "exact", "observable_scale", is_detail=True),
            *shots_quantities(point.shots, point.number_kind),
        ]
        if point.error:
            rows = [Quantity("failure", note=f"At {point.n_qubits} qubits: {point.error.message}")]
        layers = None if result.ignores_depth else point.n_layers
        yield from (row._replace(qubits=point.n_qubits, layers=layers) for row in rows)
    # Even a fit to exact points has only a 95% interval, from their scatter about its line.
    is_approximate = any(point.number_kind == "approximate" for point in result.points)
    kind = "approximate" if is_approximate else "sampled"
    for fit in result.fits:
        rows = [Quantity("verdict", note=fit.summary)]
        for prefix, exponential, power_law in (
            ("", fit.exponential, fit.power_law),
            ("normalized_", fit.normalized_exponential, fit.normalized_power_law),
        ):
            if exponential and power_law:
                rows.append(
                    Quantity(f"{prefix}beta", exponential.beta, kind, exponential.beta_ci95)
                )
                rows.append(Quantity(f"{prefix}alpha", power_law.alpha, kind, power_law.alpha_ci95))
        layers = None if result.ignores_depth or fit.depth else fit.n_layers
        yield from (row._replace(name=fit.depth or "", layers=layers) for row in rows)


RECORD = ResultRecord(
    view=Scaling,
    text=_text,
    quantities=_quantities,
    starts_with_finding=lambda result: bool(result.fits),
    headline=_headline,
    findings=_findings,
    template="scaling.html",
    template_values=lambda result: {
        "depths": split_by_depth(result),
        "variance": point_variance,
        "shot_starts": shot_starts(result.points),
        "shots_cell": shots_cell,
    },
    figures={
        "scaling": lambda result: scaling_figure(list(enumerate(split_by_depth(result)))),
        "scaling_shots": lambda result: shots_figure(list(enumerate(split_by_depth(result)))),
    },
    verification=VerificationRules(
        rounding=_rounding,
        conclusions=("verdict", "normalized_verdict"),
        was_cut_short=_was_cut_short,
    ),
)
