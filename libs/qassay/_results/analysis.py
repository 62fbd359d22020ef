"""The result of a trainability job, and its saved form."""

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from qassay._display.quantities import ExportRow
from qassay._report.contents import AnalysisContents
from qassay._report.export_rows import analysis_rows
from qassay._report.provenance import provenance_lines
from qassay._results.exports import Exports
from qassay._results.migration import migrated
from qassay._views.base import View
from qassay._views.provenance import Provenance
from qassay.analyses import records
from qassay.files.job_inputs import JobInputs, refuse_input
from qassay.files.saved import invalid_file, read_saved, write_saved
from qassay_engine.errors import QassayError
from qassay_wire.premises import premise_clause
from qassay_wire.text import prose
from qsolve.host.files import write_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from qassay.analyses.budget import Budget
    from qassay.analyses.entanglement import Entanglement
    from qassay.analyses.expressibility import Expressibility
    from qassay.analyses.fisher import Fisher
    from qassay.analyses.gradients import Gradients
    from qassay.analyses.kernel import Kernel
    from qassay.analyses.landscape import Landscape
    from qassay.analyses.lie import Lie
    from qassay.analyses.scaling import Scaling
    from qassay.analyses.training import Training


class Analysis(Exports):
    """What `analyze` found. Printing it gives a short report.

    It comes from a call or from `load`, and its constructor is not public. Each analysis is an
    attribute. Reading one that failed or did not run raises `QassayError`.

    Attributes:
        gradients: The variance of each derivative: see `finding`, `variance_mean` and
            `per_parameter`.
        scaling: How the mean variance falls with width: see `points` and `fits`.
        lie: The dynamical Lie algebra: see `name`, `dimension` and `predicted_variance`.
        expressibility: The divergence `kl` from Haar-random fidelities.
        entanglement: The Meyer-Wallach measure's `mean`.
        landscape: The cost's `values` on a random plane.
        training: How low a short run of Adam gets: see `finding`, `best_energy` and `curves`.
        budget: What training takes on a device: see `finding`, `total_shots` and `device_s`.
        fisher: The quantum Fisher matrix: see `rank`, `spectrum` and `redundant`.
        kernel: A feature map's kernel: see `finding`, `off_diagonal_variance` and `scores`.
    """

    # Every analysis gets its property at the end of this file. These lines only give their types.
    gradients: "Gradients"
    scaling: "Scaling"
    lie: "Lie"
    expressibility: "Expressibility"
    entanglement: "Entanglement"
    landscape: "Landscape"
    training: "Training"
    budget: "Budget"
    fisher: "Fisher"
    kernel: "Kernel"

    def __init__(
        self,
        message: dict[str, Any],
        request: dict[str, Any],
        inputs: Sequence[JobInputs] = (),
    ) -> None:
        self._message, self._request, self._inputs = message, request, inputs
        self._views: dict[str, View] = {}

    @cached_property
    def provenance(self) -> Provenance:
        """The settings, versions and hashes behind the numbers, with notes and warnings."""
        return Provenance(**self._message["provenance"])

    @property
    def completed(self) -> list[str]:
        """The names of the analyses that finished."""
        return list(self._message["results"])

    @property
    def errors(self) -> dict[str, QassayError]:
        """Why each of the others failed."""
        errors = self._message["errors"].items()
        return {name: QassayError(error["code"], error["message"]) for name, error in errors}

    def to_json(self) -> dict[str, Any]:
        """Returns the protocol's `trainability_result` message."""
        return copy.deepcopy(self._message)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_json()` with a format version and the request, whole or not at all.

        The request holds the script and the files that it opened, without their secrets.

        Raises:
            OSError: The file cannot be written, or is one that the job read.
        """
        refuse_input(path, self._inputs)
        write_saved(path, {**self._message, "request": self._request})

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained HTML page. It shows the script, so look before you share it.

        Raises:
            OSError: The file cannot be written, or is one that the job read.
        """
        from qassay._report.pages import analysis_html

        refuse_input(path, self._inputs)
        write_whole(path, analysis_html(self._contents(), in_notebook=False))

    def figures(self) -> "dict[str, Figure]":
        """Returns the report's figures by name, such as `scaling`, to change or to `savefig`.

        Each call draws new ones. Pyplot does not know of them, and `rcParams` is left as it was.
        """
        from qassay._report.pages import analysis_figures

        return analysis_figures(self._contents())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads what `save` or `qassay analyze --out` wrote.

        Raises:
            QassayError: `invalid_file` if it cannot be read, is something else, or is from
                a newer qassay.
        """
        return cls._from_saved(read_saved(path), path)

    @classmethod
    def _from_saved(cls, saved: Any, path: str | os.PathLike[str]) -> Self:
        match saved:
            case {"format_version": 1, "request": dict(request), **message} if is_result(message):
                return cls({str(key): value for key, value in message.items()}, request)
        raise invalid_file(path, "is not a saved analysis. Make one with `qassay analyze --out`")

    def __repr__(self) -> str:
        return _text(self._contents())

    def _repr_html_(self) -> str:
        from qassay._report.pages import analysis_html

        return analysis_html(self._contents(), in_notebook=True)

    def _view(self, name: str) -> View:
        if name not in self._message["results"]:
            unasked = f"The {name} analysis did not run. Add {name!r} to `analyses`."
            raise self.errors.get(name, QassayError("analysis_unavailable", unasked))
        if name not in self._views:
            # A newer server may have an analysis that this release has no record of.
            view = records()[name].view if name in records() else View
            self._views[name] = view(**migrated(self._message["results"])[name])
        return self._views[name]

    def _export_rows(self) -> Iterable[ExportRow]:
        return analysis_rows(self._contents())

    def _job_inputs(self) -> Sequence[JobInputs]:
        return self._inputs

    def _contents(self) -> AnalysisContents:
        results = {name: self._view(name) for name in self.completed}
        source, elapsed_ms = self._request.get("source"), self._message["elapsed_ms"]
        return AnalysisContents(results, self.errors, self.provenance, source, elapsed_ms)


def is_result(message: Mapping[Any, Any]) -> bool:
    """Returns whether saved JSON has the outline of a `trainability_result` message."""
    return all(isinstance(message.get(key), dict) for key in ("results", "errors", "provenance"))


def _text(job: AnalysisContents) -> str:
    """Returns each analysis's part, then the failures, and then the provenance."""
    code = job.code
    shown = [(records()[name], view) for name, view in job.results.items() if name in records()]
    parts: list[Iterable[str]] = [record.text(view, code) for record, view in shown]
    states_premises = any(record.starts_with_finding(view) for record, view in shown[:1])
    if job.provenance.premises and not states_premises:
        clause = premise_clause(job.provenance.premises).removeprefix(",")
        parts.insert(0, prose(f"This was analysed{clause}."))
    parts += [prose(f"The {name} analysis failed. {error}") for name, error in job.errors.items()]
    parts.append(provenance_lines(job))
    return "\n\n".join("\n".join(part) for part in parts)


for _name in records():
    setattr(Analysis, _name, property(partial(Analysis._view, name=_name)))
