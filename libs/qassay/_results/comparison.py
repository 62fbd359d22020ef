"""Several ansätze side by side, and their saved form."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from qassay._display.quantities import ExportRow
from qassay._report.comparison_table import comparison_text
from qassay._report.contents import ComparisonContents
from qassay._report.export_rows import comparison_rows
from qassay._results.analysis import Analysis, is_result
from qassay._results.exports import Exports
from qassay._results.ranking import Ranking, rank
from qassay.files.job_inputs import JobInputs, refuse_input
from qassay.files.saved import invalid_file, read_saved, write_saved
from qassay_engine.errors import QassayError
from qsolve.host.files import write_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison(Exports):
    """What `compare` found. Printing it gives the finding and a table.

    Args:
        outcomes: An analysis, or the error in its place, for each label. Use this to compare
            results that you have already.

    Attributes:
        labels: A name for each ansatz, in the order given.
        analyses: Each one's `Analysis`, by label, unless it failed before any analysis ran.
        errors: Why each of those failed.
    """

    def __init__(self, outcomes: Mapping[str, Analysis | QassayError]) -> None:
        self.labels = list(outcomes)
        self.analyses = {k: found for k, found in outcomes.items() if isinstance(found, Analysis)}
        self.errors = {k: found for k, found in outcomes.items() if isinstance(found, QassayError)}

    @property
    def finding(self) -> str:
        """Which ansatz gets there, in plain words."""
        return self._ranking.finding

    @property
    def winner(self) -> str | None:
        """The label of the one that trains best, or None if the evidence does not say."""
        return self._ranking.winner

    def to_json(self) -> dict[str, Any]:
        """Returns the finding, and each ansatz's `trainability_result` message or error."""
        return {
            "type": "comparison",
            "finding": self.finding,
            "winner": self.winner,
            "ansatze": [self._entry(label) for label in self.labels],
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_json()` with a format version and each request, as `Analysis.save` does."""
        refuse_input(path, self._job_inputs())
        saved = self.to_json()
        for entry in saved["ansatze"]:
            if entry["analysis"]:
                entry["request"] = self.analyses[entry["label"]]._request
        write_saved(path, saved)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained HTML page, as `Analysis.report` does."""
        from qassay._report.pages import comparison_html

        refuse_input(path, self._job_inputs())
        write_whole(path, comparison_html(self._contents(), in_notebook=False))

    def figures(self) -> "dict[str, Figure]":
        """Returns the report's figures by name, as `Analysis.figures` does."""
        from qassay._report.pages import comparison_figures

        return comparison_figures(self._contents())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads what `save` or `qassay compare --out` wrote.

        Raises:
            QassayError: `invalid_file` if it cannot be read, is something else, or is from
                a newer qassay.
        """
        return cls._from_saved(read_saved(path), path)

    @classmethod
    def _from_saved(cls, saved: Any, path: str | os.PathLike[str]) -> Self:
        match saved:
            case {"format_version": 1, "type": "comparison", "ansatze": list(entries)}:
                outcomes = dict(filter(None, map(_read_entry, entries)))
                if entries and len(outcomes) == len(entries):
                    return cls(outcomes)
        raise invalid_file(path, "is not a saved comparison. Make one with `qassay compare --out`")

    def __repr__(self) -> str:
        return comparison_text(self._contents())

    def _repr_html_(self) -> str:
        from qassay._report.pages import comparison_html

        return comparison_html(self._contents(), in_notebook=True)

    @cached_property
    def _ranking(self) -> Ranking:
        return rank(self.labels, self.analyses)

    def _export_rows(self) -> Iterable[ExportRow]:
        return comparison_rows(self._contents())

    def _contents(self) -> ComparisonContents:
        analyses = {label: found._contents() for label, found in self.analyses.items()}
        return ComparisonContents(self.labels, analyses, self.errors, *self._ranking)

    def _job_inputs(self) -> list[JobInputs]:
        return [job for analysis in self.analyses.values() for job in analysis._inputs]

    def _entry(self, label: str) -> dict[str, Any]:
        analysis, error = self.analyses.get(label), self.errors.get(label)
        return {
            "label": label,
            "analysis": analysis and analysis.to_json(),
            "error": error and {"code": error.code, "message": error.message},
        }


def _read_entry(entry: Any) -> tuple[str, Analysis | QassayError] | None:
    match entry:
        case {"label": str(label), "error": {"code": str(code), "message": str(message)}}:
            return label, QassayError(code, message)
        case {"label": str(label), "analysis": dict(message), "request": dict(request)}:
            return (label, Analysis(message, request)) if is_result(message) else None
    return None
