"""A comparison's table, as cells of text for a terminal or a page."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from qassay._report.wording import (
    describe_inputs,
    dimension_text,
    listed,
    observable_text,
    percent,
    shots_text,
)
from qassay._results.analysis import Analysis
from qassay._results.views import Interval
from qassay_wire.text import cut, printable, prose, table

if TYPE_CHECKING:
    from qassay._results.comparison import Comparison

_WIDTH = 120
# As many as have a colour of their own in a figure.
_MAX_FEATURED = 8
# The rows of the full table that an overview has as columns, by the start of their headings.
_OVERVIEW = {
    "Best energy": "Best energy",
    "  relative error": "Error",
    "  restarts within": "Reached",
    "Weights": "Weights",
    "Two-qubit gates": "CX",
    "Normalized variance": "Norm. variance",
    "Scaling": "Scaling",
    "  dimension": "Algebra",
}

_Cells = Iterator[tuple[str, str]]


def is_crowded(comparison: "Comparison") -> bool:
    """Returns whether there are too many results to take in side by side."""
    return len(comparison.analyses) > _MAX_FEATURED


def ordered_labels(comparison: "Comparison") -> list[str]:
    """Returns those that have a result: as given or, if crowded, from the best trained."""

    def standing(label: str) -> tuple[bool, float, float]:
        analysis = comparison.analyses[label]
        if "training" not in analysis.completed:
            return True, math.inf, math.inf
        error = analysis.training.relative_error
        energy = analysis.training.best_energy
        return label != comparison.winner, math.inf if error is None else error, energy

    labels = list(comparison.analyses)
    return sorted(labels, key=standing) if is_crowded(comparison) else labels


def featured_labels(comparison: "Comparison") -> list[str]:
    return ordered_labels(comparison)[:_MAX_FEATURED]


def overview_rows(comparison: "Comparison") -> list[list[str]]:
    """Returns a row of headings, and then one row for each ansatz."""
    labels = ordered_labels(comparison)
    columns = [
        [short, *cells]
        for heading, *cells in comparison_rows(comparison, labels)
        for start, short in _OVERVIEW.items()
        if heading.startswith(start)
    ]
    return [list(row) for row in zip(["Ansatz", *labels], *columns, strict=True)]


def comparison_rows(comparison: "Comparison", labels: Sequence[str]) -> list[list[str]]:
    """Returns a heading and a cell for each label, for each row that some ansatz has.

    A heading that starts with spaces qualifies the row above it.
    """
    rows = []
    for name, section in _SECTIONS.items():
        cells: dict[str, dict[str, str]] = {}
        for label in labels:
            analysis = comparison.analyses[label]
            is_fixed = name == "scaling" and _has_one_width(analysis)
            if name == "provenance" or name in analysis.completed or is_fixed:
                for heading, text in section(analysis):
                    cells.setdefault(heading, {})[label] = text
        rows += [
            [heading, *(found.get(label, "–") for label in labels)]
            for heading, found in cells.items()
        ]
    return rows


def comparison_notes(comparison: "Comparison") -> list[str]:
    """Returns failures and warnings, each under the labels that it is for, then the method."""
    failures = [f"{label} failed. {error.message}" for label, error in comparison.errors.items()]
    notes, method = [*failures], [_MEANING] * bool(comparison.analyses)
    for source in (_remarks, _setups):
        owners: dict[str, list[str]] = {}
        for label, analysis in comparison.analyses.items():
            for text in dict.fromkeys(source(analysis)):
                owners.setdefault(text, []).append(label)
        for text, labels in owners.items():
            if source is _setups and labels == list(comparison.analyses):
                method.insert(-1, text)
            else:
                everyone = len(labels) == len(comparison.labels) > 1
                notes.append(f"{'Every ansatz' if everyone else listed(labels)}: {text}")
    return notes + [" ".join(method)] * bool(method)


def summarize_comparison(comparison: "Comparison") -> str:
    """Returns the finding, the table and the notes."""
    parts = [list(prose(comparison.finding))]
    labels = featured_labels(comparison)
    if is_crowded(comparison):
        parts.append(list(table(overview_rows(comparison))))
        parts.append([f"The first {len(labels)} follow in full, with intervals. A report has all."])
    if rows := comparison_rows(comparison, labels):
        parts += _blocks(list(zip(["", *labels], *rows, strict=True)))
    parts += [list(prose(note)) for note in comparison_notes(comparison)]
    return "\n\n".join("\n".join(part) for part in parts)


def _blocks(texts: list[tuple[str, ...]]) -> list[list[str]]:
    """Lays out the table, starting it again whenever the columns pass a terminal's width."""
    cells = [[printable(cell) for cell in column] for column in texts]
    headings, *columns = (
        [f"  {cell:{max(map(len, column))}}" for cell in column] for column in cells
    )
    blocks: list[list[str]] = []
    for column in columns:
        if not blocks or len(blocks[-1][0] + column[0]) > _WIDTH:
            blocks.append(headings)
        blocks[-1] = [line + cell for line, cell in zip(blocks[-1], column, strict=True)]
    return [[line.rstrip() for line in block] for block in blocks]


def _training(analysis: Analysis) -> _Cells:
    run = analysis.training
    yield "Best energy", f"{run.best_energy:.6g}"
    if run.relative_error is not None:
        yield "  exact ground energy", f"{run.ground_energy:.6g}"
        yield "  relative error", percent(run.relative_error)
        yield f"  restarts within {percent(run.tolerance)}", f"{run.reached} of {run.restarts}"
    yield "Median energy", f"{run.median_energy:.6g}"
    if run.median_energy_ci95:
        yield "  95% interval", "{:.6g} to {:.6g}".format(*run.median_energy_ci95)


def _circuit(analysis: Analysis) -> _Cells:
    yield "Qubits", f"{analysis.provenance.n_qubits}"
    if costs := analysis.provenance.costs:
        yield "Weights", f"{costs.weights:,}"
        if inputs := analysis.provenance.inputs:
            yield "Data inputs", f"{len(inputs):,}"
        for heading, count in [
            ("Two-qubit gates, as CX", costs.two_qubit_gates),
            ("Depth", costs.depth),
            ("Two-qubit depth", costs.two_qubit_depth),
        ]:
            yield heading, "over 9e15" if count is None else f"{count:,}"


def _gradients(analysis: Analysis) -> _Cells:
    found = analysis.gradients
    scale = found.observable_scale
    if not scale or found.variance_mean_ci95[1] <= found.rounding_floor:
        yield "Normalized variance", "0 (no effect)"
        return
    low, high = (bound / scale for bound in found.variance_mean_ci95)
    mean = found.variance_mean and found.variance_mean / scale
    rigorous = found.method == "ppe"
    yield "Normalized variance", "unknown" if mean is None else f"{mean:.3g}"
    yield "  interval", _span((low, high), rigorous)
    yield "  observable's scale", f"{found.observable_scale:.4g}"
    if shots := found.shots:
        yield "Shots per derivative", shots_text(shots.per_derivative)
        fewest, most = map(shots_text, shots.per_derivative_ci95)
        if fewest != most:
            yield "  range", f"{fewest} to {most}"


def _scaling(analysis: Analysis) -> _Cells:
    """Gives the deepest fit, of variances divided by the observable's scale."""
    if (fixed := _has_one_width(analysis)) or not analysis.scaling.fits:
        yield "Scaling, normalized", "has one width" if fixed else "no size worked"
        return
    fit = analysis.scaling.fits[-1]
    widths = [point.n_qubits for point in analysis.scaling.points if not point.error]
    yield "Scaling, normalized", fit.normalized_verdict.replace("_", " ")
    is_own = analysis.scaling.ignores_depth or _ignored_depth(analysis)
    depth = "its own" if is_own else fit.depth or fit.n_layers
    yield "  qubits and layers", f"{min(widths)} to {max(widths)}; {depth}"
    if (exponential := fit.normalized_exponential) and (power_law := fit.normalized_power_law):
        yield "  β, if as 2^(−βn)", _slope(exponential.beta, exponential.beta_ci95)
        yield "  α, if as n^(−α)", _slope(power_law.alpha, power_law.alpha_ci95)


def _has_one_width(analysis: Analysis) -> bool:
    """Returns whether the script builds its own width, whatever it is asked for."""
    if "scaling" not in analysis.completed:
        return "scaling" in analysis.errors and analysis.errors["scaling"].code == "fixed_width"
    codes = [point.error.code if point.error else "" for point in analysis.scaling.points]
    return codes.count("qubit_mismatch") >= max(len(codes) - 1, 1)


def _ignored_depth(analysis: Analysis) -> list[str]:
    """Returns the study's note that the script does not take the depth asked for, if it has one."""
    return [note for note in analysis.scaling.notes if "does not seem to read" in note]


def _lie(analysis: Analysis) -> _Cells:
    lie = analysis.lie
    if lie.dimension_decimal:
        name = cut(lie.name, 28) if lie.name else "unnamed"
        yield "Lie algebra", f"{'within ' * lie.upper_bound}{name}"
        yield (
            "  dimension",
            f"{'at most ' * lie.upper_bound}{dimension_text(lie.dimension_decimal)}",
        )
    elif lie.status == "truncated" and not lie.upper_bound:
        yield "Lie algebra", "not listed in full"
        yield "  dimension", f"at least {lie.dimension_lower_bound:,}"
    else:
        yield "Lie algebra", "unknown"


def _span(interval: Interval, rigorous: bool) -> str:
    if rigorous and interval[0] == interval[1]:
        return "exact"
    return "{}: {:.3g} to {:.3g}".format("bounds" if rigorous else "95%", *interval)


def _slope(value: float, interval: Interval) -> str:
    rounded = (round(number, 2) + 0.0 for number in (value, *interval))  # Never -0.00.
    return "{:.2f} ({:.2f} to {:.2f})".format(*rounded)


def _remarks(analysis: Analysis) -> Iterator[str]:
    for name, error in analysis.errors.items():
        yield f"The {name} analysis failed. {error.message}"
    yield from (f"qassay {note}." for note in analysis.provenance.notes if note.startswith("chose"))
    yield from analysis.provenance.assumptions
    yield from analysis.provenance.warnings
    for name in ("gradients", "training"):
        if name in analysis.completed:
            yield from getattr(analysis, name).warnings
    if "training" in analysis.completed and analysis.training.ground_energy_reason:
        yield analysis.training.ground_energy_reason
    if "scaling" in analysis.completed and not _has_one_width(analysis):
        scaling = analysis.scaling
        failed = [(point.n_qubits, point.error.message) for point in scaling.points if point.error]
        if failed:
            widths = ", ".join(str(width) for width, _ in failed)
            yield f"Scaling leaves out {widths} qubits. At {failed[0][0]}: {failed[0][1]}"
        if scaling.fits and not scaling.fits[-1].exponential:
            yield f"Scaling is inconclusive. {scaling.fits[-1].verdict_reason}"
        yield from (note for note in scaling.notes if note.startswith(("The width", "The depth")))
        yield from _ignored_depth(analysis)


def _setups(analysis: Analysis) -> Iterator[str]:
    yield f"The observable is {observable_text(analysis.provenance.observable)}."
    if analysis.provenance.inputs:
        yield f"Data inputs: {'. '.join(describe_inputs(analysis.provenance.inputs))}"
    for name in ("gradients", "training"):
        if name in analysis.completed:
            yield f"Each weight starts {getattr(analysis, name).parameter_range}."
            break
    if "gradients" in analysis.completed and analysis.gradients.shots:
        yield "Shots resolve a typical derivative to half its size, with no device noise."
    if "training" in analysis.completed:
        run = analysis.training
        yield (
            f"Training is {run.restarts} noiseless runs of {run.steps:,} Adam steps, at a "
            f"learning rate of {run.learning_rate:g}, with seed {run.seed}."
        )


_SECTIONS: dict[str, Callable[[Analysis], _Cells]] = {
    "training": _training,
    "provenance": _circuit,
    "gradients": _gradients,
    "scaling": _scaling,
    "lie": _lie,
}
_MEANING = (
    "Variances are divided by the observable's scale, so its normalization is no part of a "
    "verdict. A verdict holds only over the widths tried. Neither a large variance nor a small "
    "algebra says that training finds the ground state."
)
