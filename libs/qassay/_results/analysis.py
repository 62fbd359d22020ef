"""The result of a trainability job, and its saved form."""

import copy
import os
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from qassay._report.summary import summarize
from qassay._results.gradients import Gradients
from qassay._results.measures import Entanglement, Expressibility, Landscape, Lie, Training
from qassay._results.provenance import Provenance
from qassay._results.scaling import Scaling
from qassay.files.saved import invalid_file, read_saved, refuse_input, write_saved
from qassay_engine.errors import QassayError
from qsolve.host.files import write_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Analysis:
    """What `analyze` found. Printing it gives a short report.

    It comes from a call or from `load`, and its constructor is not public. Each analysis is an
    attribute. Reading one that failed or did not run raises `QassayError`.
    """

    def __init__(
        self,
        message: dict[str, Any],
        request: dict[str, Any],
        list_inputs: Callable[[], list[Path]] = list,
    ) -> None:
        self._message, self._request, self._list_inputs = message, request, list_inputs

    @cached_property
    def gradients(self) -> Gradients:
        """The variance of each derivative: see `finding`, `variance_mean` and `per_parameter`."""
        return Gradients(**self._result("gradients"))

    @cached_property
    def scaling(self) -> Scaling:
        """How the mean variance falls with width: see `points` and `fits`."""
        return Scaling(**self._result("scaling"))

    @cached_property
    def lie(self) -> Lie:
        """The dynamical Lie algebra: see `name`, `dimension` and `predicted_variance`."""
        return Lie(**self._result("lie"))

    @cached_property
    def expressibility(self) -> Expressibility:
        """The divergence `kl` from Haar-random fidelities."""
        return Expressibility(**self._result("expressibility"))

    @cached_property
    def entanglement(self) -> Entanglement:
        """The Meyer-Wallach measure's `mean`."""
        return Entanglement(**self._result("entanglement"))

    @cached_property
    def landscape(self) -> Landscape:
        """The cost's `values` on a random plane."""
        return Landscape(**self._result("landscape"))

    @cached_property
    def training(self) -> Training:
        """How low a short run of Adam gets: see `finding`, `best_energy` and `curves`."""
        training = self._result("training")
        if "best_point_order" not in training:
            training["best_point"] = _in_circuit_order(training["best_point"], self._message)
        return Training(**training)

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
        refuse_input(path, self._list_inputs)
        write_saved(path, {**self._message, "request": self._request})

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained HTML page. It shows the script, so look before you share it.

        Raises:
            OSError: The file cannot be written, or is one that the job read.
        """
        from qassay._report.page import analysis_html

        refuse_input(path, self._list_inputs)
        write_whole(path, analysis_html(self._message, self._request, in_notebook=False))

    def figures(self) -> "dict[str, Figure]":
        """Returns the report's figures by name, such as `scaling`, to change or to `savefig`.

        Each call draws new ones. Pyplot does not know of them, and `rcParams` is left as it was.
        """
        from qassay._report.plots import analysis_figures

        return analysis_figures(self._message["results"])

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
        return summarize(self, self._request.get("source"))

    def _repr_html_(self) -> str:
        from qassay._report.page import analysis_html

        return analysis_html(self._message, self._request, in_notebook=True)

    def _result(self, name: str) -> dict[str, Any]:
        if name in self._message["results"]:
            return dict(self._message["results"][name])
        unasked = f"The {name} analysis did not run. Add {name!r} to `analyses`."
        raise self.errors.get(name, QassayError("analysis_unavailable", unasked))


def is_result(message: Mapping[Any, Any]) -> bool:
    """Returns whether saved JSON has the outline of a `trainability_result` message."""
    return all(isinstance(message.get(key), dict) for key in ("results", "errors", "provenance"))


def _in_circuit_order(point: dict[str, float], message: Mapping[str, Any]) -> dict[str, float]:
    """Orders a point that was saved with its names sorted as text, as far as its result tells."""
    rows = message["results"].get("gradients", {}).get("per_parameter", [])
    listed = [row["name"] for row in rows]
    if set(listed) == point.keys():
        return {name: point[name] for name in listed}

    def place(name: str) -> tuple[str, list[int]]:
        vector, _, indices = name.partition("[")
        return vector, [int(index) for index in re.findall(r"[0-9]{1,9}", indices)]

    return {name: point[name] for name in sorted(point, key=place)}
