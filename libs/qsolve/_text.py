"""Formats runs and reports for a terminal. Nothing is wrapped, so text can be searched for."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qsolve._folder.manifest import ObjectiveSpec
from qsolve._printable import printable, printable_lines
from qsolve._results import Result, RunOutput
from qsolve._validation.cases import BenchmarkReport

_MAX_EVENT_LENGTH = 100


def run_text(output: RunOutput, objective: ObjectiveSpec) -> str:
    """Returns a run's figures, each method's value, the summary and the warnings."""
    result, provenance = output.result, output.provenance

    def shown(value: float | None) -> str:
        return "-" if value is None else f"{value:.{objective.decimals}f} {objective.unit}".strip()

    stderr = result.uncertainty.stderr
    # The model calls a value without a standard error exact, even if it came from shots.
    no_stderr = "not estimated by the workflow" if provenance.shots else "exact"
    figures = [
        (f"{objective.label} (quantum)", shown(result.objective)),
        (f"{objective.label} (baseline)", shown(result.baseline_objective)),
        ("Gap", f"{100 * result.gap:.4g}%"),
        ("Uncertainty", no_stderr if stderr is None else f"sampling, stderr {stderr:.3g}"),
        ("Matches", "yes" if result.metrics and result.metrics.matches else "no"),
        *_quality_figures(result),
        ("Shots", str(provenance.shots)),
        ("Time", f"{provenance.exec_time_s:.2f} s"),
        ("Result hash", provenance.result_hash),
    ]
    methods = [
        (method.id, method.role, shown(method.value), method.unavailable or method.verified)
        for method in result.methods
    ]
    return _paragraphs(
        f"{provenance.workflow} v{provenance.version} on {provenance.device}",
        _table(figures),
        _table([("Method", "Role", objective.label, "Status"), *methods]),
        result.summary,
        "\n".join(f"Warning: {warning}" for warning in output.warnings),
    )


def report_text(report: BenchmarkReport) -> str:
    """Returns the gates, the cases, the warnings and, on the last line, the verdict."""
    gates = [(gate.name, _verdict(gate.passed), gate.detail) for gate in report.gates]
    cases = [
        (
            case.name,
            _verdict(case.passed),
            case.target or "-",
            *("-" if x is None else f"{x:.4g}" for x in (case.gap, case.abs_error, case.fidelity)),
            "-" if case.exec_time_s is None else f"{case.exec_time_s:.1f} s",
            case.error or "",
        )
        for case in report.cases
    ]
    heading = ("Case", "Result", "Target", "Gap", "Abs error", "Fidelity", "Time", "Cause")
    warnings = [f"{case.name}: {warning}" for case in report.cases for warning in case.warnings]
    return _paragraphs(
        f"{report.workflow} v{report.version}",
        _table([("Gate", "Result", "Detail"), *gates]),
        _table([heading, *cases]) if cases else "",
        "\n".join(f"Warning: {warning}" for warning in (*warnings, *report.warnings)),
        "ALL GATES PASSED" if report.passed else "FAILED",
    )


def event_text(event: Mapping[str, Any]) -> str:
    """Returns an event as one short line."""
    words = [f"{key}={value}" for key, value in event.items() if key not in ("type", "t")]
    if event["type"] != "stage":
        words.insert(0, str(event["type"]))
    return printable(" ".join(words)[:_MAX_EVENT_LENGTH])


def _quality_figures(result: Result) -> Iterator[tuple[str, str]]:
    """Yields how often the quantum method's samples were good, and how close to the ideal ones."""
    for method in result.methods:
        if method.role == "quantum" and method.p_reference is not None:
            share = f"{100 * method.p_reference:.3g}%"
            yield "p_reference", f"{share} of its samples are at least as good as the reference"
    if scores := result.quality and result.quality.mitigation:
        text = f"{scores.fidelity_raw:.3f}"
        if scores.fidelity_mitigated != scores.fidelity_raw:
            text += f" raw and {scores.fidelity_mitigated:.3f} mitigated"
        text += f"; a noiseless device scores {scores.fidelity_floor:.3f} with as many shots"
        if scores.coverage < 1:
            text += f"; {100 * scores.coverage:.3g}% of the shots could be scored"
        yield "Fidelity", text


def _verdict(passed: bool) -> str:
    return "pass" if passed else "FAIL"


def _table(rows: Sequence[Sequence[str]]) -> str:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _paragraphs(*parts: str) -> str:
    return printable_lines("\n\n".join(filter(None, parts)))
