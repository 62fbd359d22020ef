"""What a report is made from: the typed views of one job, or of each job in a comparison."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

from qassay._views.base import Json, View
from qassay._views.provenance import Provenance
from qassay._views.repair import Repair, RepairEvidence
from qassay.analyses import records
from qassay.analyses.record import ResultRecord
from qassay_engine.errors import QassayError
from qassay_wire.secrets import without_secrets

_View = TypeVar("_View", bound=View)


class AnalysisContents(NamedTuple):
    """One job's results and errors, by analysis. `source` is its script, if it had one."""

    results: dict[str, View]
    errors: dict[str, QassayError]
    provenance: Provenance
    source: Json | None
    elapsed_ms: float

    @property
    def code(self) -> str:
        """The script's text, without the secrets that an older saved result may have."""
        return without_secrets(self.source["code"]) if self.source else ""

    @property
    def uses_cost(self) -> bool:
        """Whether the cost matters to any analysis that was asked for."""
        known = [records().get(name) for name in (*self.results, *self.errors)]
        return not known or any(record is None or record.uses_cost for record in known)

    def find(self, view: type[_View]) -> _View | None:
        """Returns the result of that type, if its analysis finished."""
        return next((found for found in self.results.values() if isinstance(found, view)), None)

    def with_records(self) -> Iterator[tuple[str, ResultRecord[Any], View]]:
        """Yields each result that this release can show, after its name and record."""
        for name, record in records().items():
            if name in self.results:
                yield name, record, self.results[name]


class Standing(NamedTuple):
    """How an ansatz trains, by the yardstick that it shares with those it is ranked against."""

    aim: float
    error: float
    relative_error: float
    reached: int


class ComparisonContents(NamedTuple):
    """Each ansatz's results or its error, by label, and then the fields of their `Ranking`."""

    labels: list[str]
    analyses: dict[str, AnalysisContents]
    errors: dict[str, QassayError]
    winner: str | None
    finding: str
    premise_clause: str
    standings: dict[str, Standing]


class RepairContents(NamedTuple):
    """A search for repairs, with the attributes of `Repairs`. `job` has its provenance."""

    finding: str
    verdict: str
    causes: list[str]
    before: RepairEvidence
    repairs: list[Repair]
    notes: list[str]
    tolerance: float | None
    cut_short: bool
    job: AnalysisContents
