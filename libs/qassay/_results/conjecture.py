"""The client's side of a conjecture's test, and its result. `conjecture.proto` has each field."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from qassay._calls.connection import Connection
from qassay._mapping.discovery import conjecture_request
from qassay._mapping.protocol import to_json
from qassay._results.views import Failure, Interval, ScalingFit, _Model
from qassay._text import labelled, prose, table, warning_lines
from qassay.v1 import conjecture_pb2 as pb
from qassay.v1.discovery_pb2_grpc import DiscoveryServiceStub
from qassay_engine.errors import QassayError

_Verdict = Literal["supported", "refuted", "inconclusive"]
_Outcome = Literal["meets", "violates", "indeterminate"]


class Point(_Model):
    n_qubits: int
    n_params: int
    variance: float | None
    interval: Interval | None
    loose: bool
    error: Failure | None


class Quantity(_Model):
    quantity: str
    op: str
    value: float | str | list[str]
    observed: tuple[float, float | None] | str | None


class _Circuit(_Model):
    variant_id: str
    family_params: dict[str, Any]
    features: dict[str, Any]
    points: list[Point]
    fit: ScalingFit | None
    quantity: Quantity
    reason: str


class Evidence(_Circuit):
    dla: dict[str, Any] | None
    outcome: _Outcome
    normalized_outcome: _Outcome
    timed_out: bool


class Counterexample(_Circuit):
    ir: dict[str, Any]
    ir_n_qubits: int


class ConjectureReport(_Model):
    """What `Client.conjecture` found. Printing it gives a short report.

    If `status` is `failed`, `error` says why, and the rest follows from the evidence until then.
    """

    status: Literal["complete", "failed", "cancelled"]
    error: Failure | None = None
    verdict: _Verdict
    normalized_verdict: _Verdict
    summary: str
    reasons: list[str]
    notes: list[str]
    partial: bool
    tally: dict[str, int]
    evidence: list[Evidence]
    counterexamples: list[Counterexample]
    n_values: list[int]
    family_size: int | None
    resampling: dict[str, int]
    conjecture: dict[str, Any]
    seed: int
    fingerprint: str

    def to_json(self) -> dict[str, Any]:
        """Returns the protocol's `discovery_conjecture_result` message."""
        result = self.model_dump(mode="json", exclude_unset=True)
        ending: dict[str, Any] = {k: result.pop(k) for k in ("status", "error") if k in result}
        return {"type": "discovery_conjecture_result", "job_id": "", **ending, "result": result}

    def __str__(self) -> str:
        return "\n".join(self._report())

    def _report(self) -> Iterator[str]:
        if self.error:
            yield from prose(f"The test failed part of the way through. {self.error.message}")
        for text in (self.summary, *self.reasons):
            yield from prose(text)
        if self.evidence:
            yield ""
            yield from table(self._rows())
        yield from warning_lines(self.notes)
        yield ""
        yield from labelled(
            "Conjecture", f"{self.conjecture['id']}: {self.conjecture['statement']}"
        )
        yield from labelled("Widths", f"{', '.join(map(str, self.n_values))} qubits")
        size = "Over 9e15" if self.family_size is None else f"{self.family_size:,}"
        draws = "; {attempts} draws gave {distinct}, of which {accepted} satisfy the predicate"
        counted = draws.format_map(self.resampling) if self.resampling else ""
        yield from labelled("Family", f"{size} distinct circuits{counted}")
        yield from labelled("Run", f"tester {self.fingerprint[:12]}, seed {self.seed}")

    def _rows(self) -> list[list[str]]:
        quantity = self.conjecture["prediction"]["quantity"]
        return [["Circuit", "Layers", quantity, "Outcome", "If rescaled"]] + [
            [
                item.variant_id,
                str(item.family_params["layers"]),
                _observed(item.quantity.observed),
                item.outcome,
                "" if item.normalized_outcome == item.outcome else item.normalized_outcome,
            ]
            for item in self.evidence
        ]


def run_conjecture(
    connection: Connection,
    conjecture: Mapping[str, Any],
    seed: int,
    progress: Callable[[float, str], None] | None,
) -> ConjectureReport:
    """Runs one test.

    Raises:
        QassayError: The conjecture or seed is at fault, the server is busy, or the test failed
            before it had any evidence.
    """
    request = conjecture_request(conjecture, seed)
    with connection.channel("discovery") as channel:
        for event in DiscoveryServiceStub(channel).TestConjecture(request):
            if progress and event.HasField("progress"):
                progress(event.progress.fraction, event.progress.message)
    outcome = to_json(event.outcome)
    result = outcome.pop("result")
    if result is None:
        raise QassayError(**outcome["error"])
    return ConjectureReport(**outcome, **result)


def fetch_schema(connection: Connection) -> dict[str, Any]:
    """Returns the protocol's `discovery_conjecture_schema_result` message."""
    with connection.channel("discovery") as channel:
        schema = DiscoveryServiceStub(channel).GetConjectureSchema(pb.GetConjectureSchemaRequest())
    return {"type": "discovery_conjecture_schema_result", **to_json(schema)}


def _observed(observed: tuple[float, float | None] | str | None) -> str:
    if not isinstance(observed, tuple):
        return observed or "unknown"
    low, high = observed
    if high is None:
        return f"at least {low:.4g}"
    return f"{low:.4g} (exact)" if low == high else f"{low:.4g} to {high:.4g}"
