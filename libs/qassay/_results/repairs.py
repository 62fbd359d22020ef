"""What `repair` found."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from qassay._display.quantities import ExportRow
from qassay._report.contents import AnalysisContents, RepairContents
from qassay._report.export_rows import repair_rows
from qassay._report.repair_table import repair_text
from qassay._results.exports import Exports
from qassay._views.provenance import Provenance
from qassay._views.repair import Repair, RepairEvidence
from qassay.files.job_inputs import JobInputs, refuse_input
from qassay.files.saved import write_saved
from qsolve.host.files import write_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Repairs(Exports):
    """What `repair` found. Printing it gives the finding and a ranked table.

    Attributes:
        finding: The outcome in words.
        verdict: `healthy`, `repaired`, `gradients_only` or `not_repaired`.
        causes: The likely causes, as clauses.
        before: The ansatz as it was given.
        repairs: The best of each kind: the verified first, and then by their shots.
        notes: What else was tried, or could not be.
        cut_short: Whether the time limit or Ctrl-C ended the search.
        provenance: How the ansatz was read.
    """

    def __init__(
        self, message: Mapping[str, Any], source: dict[str, Any] | None, inputs: JobInputs
    ) -> None:
        self._message, self._source, self._inputs = message, source, inputs
        self.finding: str = message["finding"]
        self.verdict: str = message["verdict"]
        self.causes: list[str] = message["causes"]
        self.before = RepairEvidence(**message["before"])
        self.repairs = [Repair(**one) for one in message["repairs"]]
        self.notes: list[str] = message["notes"]
        self.cut_short: bool = message["cut_short"]
        self.provenance = Provenance(**message["provenance"])

    def with_arguments(self, arguments: Sequence[list[str]]) -> "Repairs":
        """Returns a copy in which each repair has the arguments of a command."""
        pairs = zip(self._message["repairs"], arguments, strict=True)
        repairs = [one | {"arguments": own} for one, own in pairs]
        return Repairs({**self._message, "repairs": repairs}, self._source, self._inputs)

    def to_json(self) -> dict[str, Any]:
        """Returns everything, with the provenance."""
        return {"type": "repair_result", **self._message}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_json()` with a format version."""
        refuse_input(path, [self._inputs])
        write_saved(path, self.to_json())

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained HTML page, as `Analysis.report` does."""
        from qassay._report.pages import repair_html

        refuse_input(path, [self._inputs])
        write_whole(path, repair_html(self._contents(), in_notebook=False))

    def figures(self) -> "dict[str, Figure]":
        """Returns the report's figures by name, as `Analysis.figures` does."""
        from qassay._report.repair_figures import repair_figures

        return repair_figures(self._contents())

    def __repr__(self) -> str:
        return repair_text(self._contents())

    def _repr_html_(self) -> str:
        from qassay._report.pages import repair_html

        return repair_html(self._contents(), in_notebook=True)

    def _export_rows(self) -> Iterable[ExportRow]:
        return repair_rows(self._contents())

    def _job_inputs(self) -> Sequence[JobInputs]:
        return [self._inputs]

    def _contents(self) -> RepairContents:
        job = AnalysisContents({}, {}, self.provenance, self._source, self._message["elapsed_ms"])
        found = self.finding, self.verdict, self.causes, self.before, self.repairs, self.notes
        return RepairContents(*found, self._message["tolerance"], self.cut_short, job)
