"""The outcome of linting one script or workflow, without the findings that the user silenced."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qassay import LintReport
from qassay_cli.lint.scripts import MANIFEST
from qassay_cli.lint.silencing import NoqaComments
from qassay_cli.places import notebook_script
from qassay_engine.errors import QassayError
from qassay_frontends.notebooks import cell_of
from qassay_lint.catalog import ALL_RULES

if TYPE_CHECKING:
    from qassay import Finding

# One finding as `--format json` prints it. Every row has the same keys.
FindingRow = dict[str, Any]


class LintFailure(NamedTuple):
    """A script, a folder, or the manifest of a workflow, that could not be linted."""

    path: Path
    error: QassayError

    def rows(self) -> Iterator[FindingRow]:
        kind = "Workflow" if self.path.name == MANIFEST else "Script"
        if os.path.isdir(self.path):  # noqa: PTH112 (Path's raises if it may not look)
            kind = "Folder"
        code, message, line = self.error.code, self.error.message, self.error.line or 1
        row = _row(self.path, line, code, message, "error", f"{kind} not linted")
        yield row | _cell_keys(notebook_script(self.path), line)


def unreadable_folder(error: OSError) -> LintFailure:
    """Counts a folder that cannot be listed as a failure, since it may hold anything."""
    message = f"Cannot read the folder: {error.strerror}. Allow that, or name the others to lint."
    return LintFailure(Path(error.filename), QassayError("invalid_request", message))


class LintedScript:
    """A script's report, without what is silenced.

    Attributes:
        report: Its report, with only the diagnostics that are wanted.
        findings: The same diagnostics in order, each after the line where it is shown.
    """

    def __init__(self, path: Path, report: LintReport, rules: set[str]) -> None:
        self._script = notebook_script(path)
        comments = NoqaComments(path, self._script)
        fallback = report.summary.first_gate_line or 1
        placed = [(found.line or fallback, found) for found in report.diagnostics]
        kept = [
            (line, found)
            for line, found in placed
            if found.code in rules and not comments.silences(found.code, line)
        ]
        self.path = path
        self.report = report.model_copy(update={"diagnostics": [found for _, found in kept]})
        self.findings = sorted(kept, key=lambda finding: finding[0])
        self._rules = rules - comments.whole_file

    def rows(self) -> Iterator[FindingRow]:
        for line, diagnostic in self.findings:
            row = {"path": str(self.path), **diagnostic.model_dump(), "line": line}
            yield row | _cell_keys(self._script, line)

    def notes(self) -> Iterator[str]:
        """Yields the report's assumptions and notes, and says which wanted rules were skipped."""
        summary = self.report.summary
        yield from summary.assumptions
        yield from summary.notes
        if skipped := sorted(self._rules.intersection(summary.skipped_rules)):
            yield f"skipped {', '.join(skipped)}. {summary.skipped_reason}"
        if summary.trn004 == "skipped" and "TRN004" in self._rules.difference(skipped):
            yield "skipped TRN004. The budget ran out. Raise --budget."


class LintedWorkflow:
    """A workflow's folder, and its findings that are wanted. Comments silence only warnings."""

    def __init__(self, path: Path, findings: "list[Finding]", rules: set[str]) -> None:
        comments = functools.cache(NoqaComments)

        def is_silenced(found: "Finding") -> bool:
            in_code = found.severity == "warning" and found.path.endswith(".py")
            return in_code and comments(path / found.path).silences(found.code, found.line or 1)

        self.path = path
        self.findings = [f for f in findings if f.code in rules and not is_silenced(f)]

    def rows(self) -> Iterator[FindingRow]:
        """Yields each finding at its file, or at the manifest if the workflow has no such file."""
        for found in self.findings:
            name, message = found.path, found.message
            if found.code == "E021":
                name, _, pointer = name.partition("#/")
                message = f"At #/{pointer}: {message}"
            is_inside = name and not Path(name).is_absolute() and ".." not in Path(name).parts
            path = self.path / (
                name if is_inside and os.path.lexists(self.path / name) else MANIFEST
            )
            rule = ALL_RULES[found.code]
            yield _row(path, found.line or 1, found.code, message, rule.severity, rule.title)


def _row(path: Path, line: int, code: str, message: str, severity: str, title: str) -> FindingRow:
    return {
        "path": str(path),
        "code": code,
        "severity": severity,
        "title": title,
        "message": message,
        "citation": None,
        "line": line,
        "cell": None,
        "cell_line": None,
        "source_indices": [],
    }


def _cell_keys(script: str, line: int) -> FindingRow:
    cell, cell_line = cell_of(script, line) or (None, None)
    return {"cell": cell, "cell_line": cell_line}


LintOutcome = LintedScript | LintedWorkflow | LintFailure
