"""Prints what came of a lint: findings on standard output, and the rest on standard error."""

from collections import Counter
from collections.abc import Sequence

import typer

from qassay_cli.lint.formats import FORMATS
from qassay_cli.lint.outcome import Failed, Linted, LintedWorkflow, Outcome, row_place
from qassay_cli.lint.scripts import MANIFEST
from qassay_frontends import FRONT_ENDS
from qassay_wire.ci_commands import print_ci_command
from qassay_wire.text import printable


def show(outcomes: Sequence[Outcome], output_format: str, found_count: int) -> None:
    """Prints findings, then notes and totals. `found_count` includes scripts passed over."""
    print_line = print_ci_command if output_format == "github" else typer.echo
    for text in FORMATS[output_format](outcomes):
        print_line(text)
    linted = [outcome for outcome in outcomes if isinstance(outcome, Linted)]
    notes = [f"{outcome.path}: note: {note}" for outcome in linted for note in outcome.notes()]
    if output_format != "text":
        notes += [
            f"{row_place(row)}: Error: {row['message']}"
            for outcome in outcomes
            if isinstance(outcome, Failed)
            for row in outcome.rows()
        ]
    for note in (*notes, _totals(outcomes, found_count)):
        typer.echo(printable(note), err=True)


def _totals(outcomes: Sequence[Outcome], found_count: int) -> str:
    if not found_count:
        return (
            f"Warning: Found no {MANIFEST}, no .qasm file, and no script or notebook that imports "
            f"any of {', '.join(FRONT_ENDS)}. Name a script to lint it anyway."
        )
    kinds = Counter(map(type, outcomes))
    findings = sum(len(o.findings) for o in outcomes if not isinstance(o, Failed))
    counts = {"script": kinds[Linted], "workflow": kinds[LintedWorkflow]}
    places = [f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items() if count]
    totals = f"{findings or 'No'} finding{'s' * (findings != 1)}"
    totals += f" in {' and '.join(places)}." if places else "."
    if kinds[Failed]:
        totals += f" {kinds[Failed]} could not be linted."
    if passed_over := found_count - len(outcomes):
        totals += f" Passed over {passed_over} that left no circuit."
    return totals
