"""What linting one script came to, once the user's choices are applied."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from qassay._lint import Diagnostic, LintReport
from qassay_cli.lint.silencing import Comments
from qassay_engine.errors import QassayError


class Finding(NamedTuple):
    """A diagnostic, and the line where it is shown and can be silenced."""

    line: int
    diagnostic: Diagnostic


class Failed(NamedTuple):
    """A script that could not be linted."""

    path: Path
    error: QassayError

    @property
    def line(self) -> int:
        return self.error.line or 1


class Linted:
    """A script's report, without what is silenced.

    Attributes:
        path: The script.
        report: With only the diagnostics that are wanted.
        findings: The same diagnostics, in order of line.
    """

    def __init__(self, path: Path, report: LintReport, rules: set[str]) -> None:
        comments = Comments(path)
        fallback = report.summary.first_gate_line or 1
        placed = [Finding(found.line or fallback, found) for found in report.diagnostics]
        kept = [
            Finding(line, found)
            for line, found in placed
            if found.code in rules and not comments.silences(found.code, line)
        ]
        self.path = path
        self.report = report.model_copy(update={"diagnostics": [found for _, found in kept]})
        self.findings = sorted(kept, key=lambda finding: finding.line)
        self._rules = rules - comments.whole_file

    def notes(self) -> Iterator[str]:
        """Yields the report's notes, and says which of the wanted rules were skipped."""
        summary = self.report.summary
        yield from summary.notes
        if skipped := sorted(self._rules.intersection(summary.skipped_rules)):
            yield f"skipped {', '.join(skipped)}. {summary.skipped_reason}"
        if summary.trn004 == "skipped" and "TRN004" in self._rules:
            yield "skipped TRN004. The budget ran out. Raise --budget."


Outcome = Linted | Failed
