"""Lints several scripts at a time, and prints what came of it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import typer

from qassay._lint import LintReport
from qassay._summary import printable
from qassay.server.resources import usable_cores
from qassay_cli.lint.formats import FORMATS
from qassay_cli.lint.outcome import Failed, Linted, Outcome
from qassay_cli.lint.scripts import Script
from qassay_engine.errors import QassayError

_MOST_AT_ONCE = 8
# These are no script's fault, and every script would meet them.
_SERVER_CODES = {"server_unavailable", "unauthenticated", "invalid_setting"}


def lint_scripts(
    scripts: Sequence[Script], lint: Callable[[Path], LintReport], rules: set[str]
) -> list[Outcome]:
    """Returns the outcomes in order, without the found scripts that leave no circuit.

    Raises:
        QassayError: The server cannot be used.
    """

    def attempt(script: Script) -> Outcome | None:
        try:
            return Linted(script.path, lint(script.path), rules)
        except QassayError as error:
            if error.code in _SERVER_CODES:
                raise
            passed_over = error.code == "no_circuit" and not script.named
            return None if passed_over else Failed(script.path, error)

    # The first goes alone, to wait for the server and to meet any fault of the server's once.
    outcomes = list(map(attempt, scripts[:1]))
    pool = ThreadPoolExecutor(min(usable_cores(), _MOST_AT_ONCE))
    try:
        outcomes += pool.map(attempt, scripts[1:])
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C need not wait for any script.
    return [outcome for outcome in outcomes if outcome is not None]


def show(outcomes: Sequence[Outcome], output_format: str, script_count: int) -> bool:
    """Prints findings, then notes and totals on standard error. Returns whether all is clean."""
    for text in FORMATS[output_format](outcomes):
        typer.echo(text)
    linted = [outcome for outcome in outcomes if isinstance(outcome, Linted)]
    notes = [f"{outcome.path}: note: {note}" for outcome in linted for note in outcome.notes()]
    if output_format != "text":
        notes += [
            f"{outcome.path}:{outcome.line}: Error: {outcome.error.message}"
            for outcome in outcomes
            if isinstance(outcome, Failed)
        ]
    findings = sum(len(outcome.findings) for outcome in linted)
    totals = f"{findings or 'No'} finding{'s' * (findings != 1)}"
    totals += f" in {len(linted)} script{'s' * (len(linted) != 1)}."
    if failed := len(outcomes) - len(linted):
        totals += f" {failed} could not be linted."
    if passed_over := script_count - len(outcomes):
        totals += f" Passed over {passed_over} that left no circuit."
    if not script_count:
        totals = "Warning: Found no .py file that imports Qiskit. Name a script to lint it anyway."
    for note in (*notes, totals):
        typer.echo(printable(note), err=True)
    return not (findings or failed)
