"""Prints a lint's outcomes: findings on standard output, and the rest on standard error."""

from collections import Counter
from collections.abc import Sequence

import typer

from qassay_cli.lint.formats import FORMATS
from qassay_cli.lint.outcome import (
    LintedScript,
    LintedWorkflow,
    LintFailure,
    LintOutcome,
    row_place,
)
from qassay_cli.lint.scripts import MANIFEST
from qassay_frontends import FRONT_ENDS
from qassay_wire.ci_commands import print_ci_command
from qassay_wire.text import printable


def show(outcomes: Sequence[LintOutcome], output_format: str, found_count: int) -> None:
    """Prints findings, then notes and totals. `found_count` includes scripts passed over."""
    print_line = print_ci_command if output_format == "github" else typer.echo
    for text in FORMATS[output_format](outcomes):
        print_line(text)
    linted = [outcome for outcome in outcomes if isinstance(outcome, LintedScript)]
    notes = [f"{outcome.path}: note: {note}" for outcome in linted for note in outcome.notes()]
    if output_format != "text":
        notes += [
            f"{row_place(row)}: Error: {row['message']}"
            for outcome in outcomes
            if isinstance(outcome, LintFailure)
            for row in outcome.rows()
        ]
    for note in (*notes, _totals(outcomes, found_count)):
        typer.echo(printable(note), err=True)


def _totals(outcomes: Sequence[LintOutcome], found_count: int) -> str:
    if not found_count:
        return (
            f"Warning: Found no {MANIFEST}, no .qasm file, and no script or notebook that imports "
            f"any of {', '.join(FRONT_ENDS)}. Name a script to lint it anyway."
        )
    kinds = Counter(map(type, outcomes))
    findings = sum(len(o.findings) for o in outcomes if not isinstance(o, LintFailure))
    counts = {"script": kinds[LintedScript], "workflow": kinds[LintedWorkflow]}
    places = [f"{n} {noun}" if n == 1 else f"{n} {noun}s" for noun, n in counts.items() if n]
    totals = "1 finding" if findings == 1 else f"{findings or 'No'} findings"
    totals += f" in {' and '.join(places)}." if places else "."
    if kinds[LintFailure]:
        totals += f" {kinds[LintFailure]} could not be linted."
    if passed_over := found_count - len(outcomes):
        totals += f" Passed over {passed_over} that left no circuit."
    return totals
