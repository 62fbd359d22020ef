"""A result as plain text, for terminals and notebooks. Each part leads with its finding."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import TYPE_CHECKING, Any

from qassay._report.files import describe_files
from qassay._report.wording import (
    counted,
    describe_evidence,
    describe_inputs,
    dimension_text,
    observable_text,
    place_heading,
    short_place,
    shots_text,
)
from qassay._results.gradients import Gradients, Shots
from qassay._results.measures import Entanglement, Expressibility, Landscape, Lie, Training
from qassay._results.provenance import Provenance
from qassay._results.scaling import Scaling
from qassay._results.views import Interval
from qassay_wire.secrets import without_secrets
from qassay_wire.text import cut, labelled, prose, table, warning_lines

if TYPE_CHECKING:
    from qassay._results.analysis import Analysis

_WEAKEST_COUNT = 5
_DEAD_LINE_COUNT = 3


def summarize(analysis: "Analysis", source: Mapping[str, Any] | None) -> str:
    """Returns the report. `source` is the request's script, if there was one."""
    code = without_secrets(source["code"]) if source else ""
    parts = []
    if (premises := analysis.provenance.premises) and not _leads_with_finding(analysis):
        parts.append(prose(f"This was analysed {' and '.join(premises)}."))
    for name in analysis.completed:
        if name == "gradients":
            parts.append(_gradients(analysis.gradients, code))
        elif name in _SECTIONS:
            parts.append(_SECTIONS[name](getattr(analysis, name)))
    parts += [prose(f"The {name} analysis failed. {e}") for name, e in analysis.errors.items()]
    parts.append(_provenance(analysis.provenance, code, source))
    return "\n\n".join("\n".join(part) for part in parts)


def _leads_with_finding(analysis: "Analysis") -> bool:
    """Returns whether the first part starts with a finding, which carries the premises itself."""
    first = next(iter(analysis.completed), None)
    return first in ("gradients", "training") or (
        first == "scaling" and bool(analysis.scaling.fits)
    )


def _gradients(result: Gradients, code: str) -> Iterator[str]:
    code_lines = re.split(r"\r\n|\r|\n", code)
    yield from prose(result.finding)
    yield ""
    exact = result.method == "ppe"
    drawn = "Pauli paths" if result.engine == "path_sampling" else "draws"
    how = "" if exact else f", from {result.samples:,} {drawn}"
    mean = _estimate(result.variance_mean, result.variance_mean_ci95, exact)
    yield from labelled("Mean variance", mean + how)
    yield from labelled(
        "Parameters", f"{len(result.per_parameter):,}, each {result.parameter_range}"
    )
    yield from labelled("Engine", _engine(result.engine), result.engine_reason)
    if result.shots:
        yield from labelled("Shots", _shots(result.shots))

    def place(line: int | None) -> list[str]:
        if not line or line > len(code_lines):
            return ["", ""]
        return [short_place(code, line), cut(code_lines[line - 1].strip(), 40)]

    floor = result.rounding_floor
    dead = [p for p in result.per_parameter if p.variance_ci95[1] <= floor]
    live = [p for p in result.per_parameter if p.variance_ci95[1] > floor]
    rows = [["Weakest parameters", "Variance", place_heading(code), "Source"]]
    dead.sort(key=lambda p: p.line or 0)
    groups = [(line, list(group)) for line, group in groupby(dead, lambda p: p.line)]
    for line, group in groups[:_DEAD_LINE_COUNT]:
        more = f" and {len(group) - 1:,} more" * (len(group) > 1)
        rows.append([cut(group[0].name, 24) + more, "0 (no effect)", *place(line)])
    if hidden := sum(len(group) for _, group in groups[_DEAD_LINE_COUNT:]):
        rows.append([f"{hidden:,} on other lines", "0 (no effect)", "", ""])
    for p in sorted(live, key=lambda p: p.variance or 0)[:_WEAKEST_COUNT]:
        rows.append(
            [cut(p.name, 24), _estimate(p.variance, p.variance_ci95, exact), *place(p.line)]
        )
    yield ""
    yield from table(rows)
    yield from warning_lines(result.warnings)


def _scaling(result: Scaling) -> Iterator[str]:
    own_depth = result.ignores_depth and len({point.n_layers for point in result.points}) == 1
    for fit in result.fits:
        depth = f"{fit.depth} layers" if fit.depth else counted(fit.n_layers, "layer")
        depth = "its own depth" if own_depth else depth
        yield from prose(f"Scaling at {depth}: {fit.summary}")
    if not result.fits:
        yield "Scaling: no size gave a variance."
    rows = [["Qubits", "Layers", "Mean variance", "Engine"]]
    problems: dict[str, str] = {}
    for point in result.points:
        size = [f"{point.n_qubits}", "" if own_depth else f"{point.n_layers}"]
        if point.error:
            rows.append([*size, f"failed: {point.error.code}", ""])
            problems.setdefault(point.error.code, f"At {size[0]} qubits: {point.error.message}")
        elif point.variance_ci95:
            variance = _estimate(point.variance, point.variance_ci95, point.method == "ppe")
            rows.append([*size, variance, _engine(point.engine or "")])
            for warning in point.warnings:
                problems.setdefault("warning", f"At {size[0]} qubits: {warning}")
    yield ""
    yield from table(rows)
    yield ""
    if result.parameter_range:
        yield from labelled("Parameters", f"each {result.parameter_range}")
    for note in result.notes:
        yield from labelled("Note", note)
    yield from warning_lines(list(problems.values()))


def _lie(result: Lie) -> Iterator[str]:
    if result.status == "unsupported":
        yield from prose(f"Lie algebra: unknown. {result.reason}")
        return
    if result.dimension == 0:
        yield "Lie algebra: trivial, because no parameter turns any gate."
        return
    if result.dimension_decimal:
        size = dimension_text(result.dimension_decimal)
        named = f"{result.name}, of " if result.name else ""
        yield from prose(f"Lie algebra: {'within ' * result.upper_bound}{named}dimension {size}.")
    else:
        yield from prose(
            f"Lie algebra: listing stopped at its {result.reason} limit, with "
            f"{result.dimension_lower_bound:,} independent elements found."
        )
    if result.upper_bound_reason:
        yield from labelled("Upper bound", result.upper_bound_reason)
    predicted = result.predicted_variance
    value = "none" if predicted is None else f"cost variance {predicted:.4g} for a deep circuit"
    if predicted is None and result.log2_predicted_variance is not None:
        value = f"cost variance 2^{result.log2_predicted_variance:.1f} for a deep circuit"
    yield from labelled("Prediction", value, result.prediction_note)


def _expressibility(result: Expressibility) -> Iterator[str]:
    divergence = _estimate(result.kl, result.kl_ci95, False)
    yield from prose(
        f"Expressibility: KL divergence from Haar {divergence}, {result.pairs:,} pairs."
    )
    yield from warning_lines(result.warnings)


def _entanglement(result: Entanglement) -> Iterator[str]:
    yield from prose(
        f"Entanglement: Meyer-Wallach mean {_estimate(result.mean, result.ci95, False)}; "
        f"Haar-random states have {result.haar_mean:.3g}."
    )
    yield from warning_lines(result.warnings)


def _landscape(result: Landscape) -> Iterator[str]:
    yield from prose(
        f"Landscape: the cost runs from {result.min:.4g} to {result.max:.4g} on a random plane "
        f"of {len(result.axis)} × {len(result.axis)} points."
    )


def _training(result: Training) -> Iterator[str]:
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


_SECTIONS: dict[str, Callable[[Any], Iterator[str]]] = {
    "scaling": _scaling,
    "lie": _lie,
    "expressibility": _expressibility,
    "entanglement": _entanglement,
    "landscape": _landscape,
    "training": _training,
}


def _provenance(
    provenance: Provenance, code: str, source: Mapping[str, Any] | None
) -> Iterator[str]:
    yield from labelled("Observable", observable_text(provenance.observable))
    yield from labelled(
        "Circuit", "; ".join([counted(provenance.n_qubits, "qubit"), *provenance.notes])
    )
    if (costs := provenance.costs) and costs.depth is not None:
        sizes = (
            f"{counted(costs.gates, 'gate')}, {costs.two_qubit_gates:,} CX, depth {costs.depth:,}"
        )
        yield from labelled("Gate costs", sizes, *costs.notes)
    if provenance.inputs:
        yield from labelled("Data inputs", *describe_inputs(provenance.inputs))
    found = [describe_evidence(one, code) for one in provenance.evidence]
    for label, texts in (("Evidence", found), ("Assumptions", provenance.assumptions)):
        for place, text in enumerate(texts):
            yield from labelled("" if place else label, text)
    for label, text in describe_files(source, provenance.unopened_files):
        yield from labelled(label, text)
    yield from labelled(
        "Run", f"qassay {provenance.kernel['qassay']}, seed {provenance.settings['seed']}"
    )
    if provenance.gpu:
        yield from labelled("GPU", f"{provenance.gpu['name']}, CuPy {provenance.gpu['cupy']}")
    yield from warning_lines(provenance.warnings)


def _shots(shots: Shots) -> str:
    if shots.per_derivative is None:
        count = f"at least {shots_text(shots.per_derivative_ci95[0])}"
    else:
        count = f"about {shots_text(shots.per_derivative)}"
    return (
        f"{count} to resolve a typical derivative to half its size, by parameter shifts in "
        f"{counted(shots.measurement_settings, 'measurement setting')}"
    )


def _estimate(value: float | None, interval: Interval, rigorous: bool) -> str:
    low, high = interval
    if rigorous and low == high:
        return f"{low:.4g} (exact)"
    bounds = f"{'bounds' if rigorous else '95%'}: {low:.3g} to {high:.3g}"
    return f"{'unknown' if value is None else format(value, '.3g')} ({bounds})"


def _engine(name: str) -> str:
    return name.replace("_", " ").capitalize()
