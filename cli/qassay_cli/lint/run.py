"""Lints scripts, several at a time, and workflows, and prints what came of it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from qassay._results.lint import LintReport
from qassay._text import printable
from qassay.server.resources import usable_cores
from qassay_cli.lint.formats import FORMATS
from qassay_cli.lint.outcome import Failed, Linted, LintedWorkflow, Outcome
from qassay_cli.lint.scripts import MANIFEST, Script
from qassay_engine.errors import QassayError

if TYPE_CHECKING:
    from qsolve.lint import Finding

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


def lint_workflows(
    folders: Sequence[Path], lint: "Callable[[Path], list[Finding]]", rules: set[str]
) -> list[Outcome]:
    """Returns the outcomes in order.

    Raises:
        QassayError: The server cannot be used.
    """
    outcomes: list[Outcome] = []
    for folder in folders:
        try:
            outcomes.append(LintedWorkflow(folder, lint(folder), rules))
        except QassayError as error:
            if error.code in _SERVER_CODES:
                raise
            outcomes.append(Failed(folder / MANIFEST, error))
    return outcomes


def show(outcomes: Sequence[Outcome], output_format: str, found_count: int) -> bool:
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
    workflows = [outcome for outcome in outcomes if isinstance(outcome, LintedWorkflow)]
    findings = sum(len(o.findings) for o in outcomes if not isinstance(o, Failed))
    counts = {"script": len(linted), "workflow": len(workflows)}
    places = [f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items() if count]
    totals = f"{findings or 'No'} finding{'s' * (findings != 1)}"
    totals += f" in {' and '.join(places)}." if places else "."
    if failed := len(outcomes) - len(linted) - len(workflows):
        totals += f" {failed} could not be linted."
    if passed_over := found_count - len(outcomes):
        totals += f" Passed over {passed_over} that left no circuit."
    if not found_count:
        totals = (
            f"Warning: Found no {MANIFEST}, no .qasm file, and no .py file that imports Qiskit, "
            "Cirq or PennyLane. Name a script to lint it anyway."
        )
    for note in (*notes, totals):
        typer.echo(printable(note), err=True)
    return not (findings or failed)
