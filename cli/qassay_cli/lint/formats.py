"""Prints a lint's outcomes: findings in the chosen format, and the rest on standard error."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import quote

import typer

from qassay_cli.lint.outcome import (
    FindingRow,
    LintedScript,
    LintedWorkflow,
    LintFailure,
    LintOutcome,
)
from qassay_cli.lint.scripts import MANIFEST
from qassay_cli.places import notebook_script, without_place
from qassay_frontends import FRONT_ENDS
from qassay_lint.catalog import ALL_RULES, RULES
from qassay_server.problems.cells import error_message
from qassay_wire.ci_commands import print_ci_command
from qassay_wire.text import printable

_SARIF_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_GITHUB_COMMANDS = {"warning": "warning", "info": "notice", "error": "error"}
_GITHUB_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_GITHUB_PROPERTY_ESCAPES = _GITHUB_MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})
# In a SARIF message, these would otherwise make a placeholder or a link.
_SARIF_ESCAPES = str.maketrans({"{": "{{", "}": "}}", "[": r"\[", "]": r"\]", "\\": "\\\\"})


def show(outcomes: Sequence[LintOutcome], output_format: str, found_count: int) -> None:
    """Prints findings, then notes and totals. `found_count` includes scripts passed over."""
    print_line = print_ci_command if output_format == "github" else typer.echo
    for text in _FORMATS[output_format](outcomes):
        print_line(text)
    linted = [outcome for outcome in outcomes if isinstance(outcome, LintedScript)]
    notes = [f"{outcome.path}: note: {note}" for outcome in linted for note in outcome.notes()]
    if output_format != "text":
        notes += [
            f"{_row_place(row)}: Error: {row['message']}"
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


def _cell_name(row: FindingRow) -> str:
    """Returns a row's place in its notebook, or "" if it is in no cell."""
    return "cell {cell}, line {cell_line}".format(**row) if row["cell"] else ""


def _row_place(row: FindingRow) -> str:
    return f"{row['path']}:{_cell_name(row) or row['line']}"


def _rows(outcomes: Sequence[LintOutcome]) -> Iterator[FindingRow]:
    return (row for outcome in outcomes for row in outcome.rows())


def _for_annotation(row: FindingRow) -> FindingRow:
    """Moves a notebook's finding to the top of its file, whose lines are those of its JSON."""
    if not row["cell"]:
        return row
    message = f"{_cell_name(row).capitalize()}: {without_place(row['message'])}"
    return row | {"line": 1, "message": message}


def _text(outcomes: Sequence[LintOutcome]) -> Iterator[str]:
    alike = defaultdict(list)
    for index, row in enumerate(_rows(outcomes)):
        # A loop repeats a script's finding, but each of a workflow's needs a fix of its own.
        group = None if row["code"] in RULES else index
        alike[_row_place(row), row["code"], group].append(row["message"])
    for (place, code, _), (message, *others) in alike.items():
        more = f" ({len(others):,} more like it on this line)" if others else ""
        yield printable(f"{place}: {code} {without_place(message)}{more}")


def _json(outcomes: Sequence[LintOutcome]) -> Iterator[str]:
    yield json.dumps(list(_rows(outcomes)), indent=2)


def _protocol(outcomes: Sequence[LintOutcome]) -> Iterator[str]:
    for outcome in outcomes:
        if isinstance(outcome, LintFailure):
            message = error_message(outcome.error, code=notebook_script(outcome.path))
        elif isinstance(outcome, LintedWorkflow):
            findings = [{**found.as_dict(), "line": found.line} for found in outcome.findings]
            message = {"type": "workflow_lint_result", "findings": findings}
        else:
            message = outcome.report.to_json()
        yield json.dumps(message | {"path": str(outcome.path)})


def _github(outcomes: Sequence[LintOutcome]) -> Iterator[str]:
    for row in map(_for_annotation, _rows(outcomes)):
        values = {"file": row["path"], "line": row["line"], "title": "{code} {title}".format(**row)}
        properties = ",".join(
            f"{key}={str(value).translate(_GITHUB_PROPERTY_ESCAPES)}"
            for key, value in values.items()
        )
        message = row["message"].translate(_GITHUB_MESSAGE_ESCAPES)
        yield printable(f"::{_GITHUB_COMMANDS[row['severity']]} {properties}::{message}")


def _sarif(outcomes: Sequence[LintOutcome]) -> Iterator[str]:
    results, notifications = [], []
    for outcome in outcomes:
        if isinstance(outcome, LintFailure):
            [row] = map(_for_annotation, outcome.rows())
            message = "{code}: {message}".format(**row)
            notifications.append(_sarif_entry("error", message, outcome.path, row["line"]))
            continue
        notes = outcome.notes() if isinstance(outcome, LintedScript) else ()
        notifications += [_sarif_entry("note", note, outcome.path, 1) for note in notes]
        results += [
            {"ruleId": row["code"], "ruleIndex": list(ALL_RULES).index(row["code"])}
            | _sarif_entry(
                _SARIF_LEVELS[row["severity"]], row["message"], Path(row["path"]), row["line"]
            )
            for row in map(_for_annotation, outcome.rows())
        ]
    rules = [
        {
            "id": code,
            "shortDescription": {"text": rule.title},
            "fullDescription": {"text": rule.cause},
            "help": {"text": rule.fix},
            "defaultConfiguration": {"level": _SARIF_LEVELS[rule.severity]},
            **({"helpUri": rule.citation.url} if rule.citation else {}),
        }
        for code, rule in ALL_RULES.items()
    ]
    invocation = {
        "executionSuccessful": not any(isinstance(outcome, LintFailure) for outcome in outcomes),
        "toolExecutionNotifications": notifications,
    }
    driver = {"name": "qassay", "version": metadata.version("qassay"), "rules": rules}
    log = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "invocations": [invocation], "results": results}],
    }
    yield json.dumps(log, indent=2)


def _sarif_entry(level: str, message: str, path: Path, line: int) -> dict[str, Any]:
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path))
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}
    return {
        "level": level,
        "message": {"text": message.translate(_SARIF_ESCAPES)},
        "locations": [{"physicalLocation": place}],
    }


_FORMATS = {"text": _text, "json": _json, "sarif": _sarif, "github": _github, "protocol": _protocol}
