"""Typed views of the test of a conjecture about a family of circuits, and their printed form."""

from collections.abc import Iterator
from typing import Any, Literal

from qassay._views.base import Failure, Interval, View
from qassay.analyses.scaling import ScalingFit
from qassay_wire.conjecture_summary import summarize_conjecture
from qassay_wire.text import labelled, prose, table, warning_lines

_Verdict = Literal["supported", "refuted", "inconclusive"]
_Outcome = Literal["meets", "violates", "indeterminate"]


class Point(View):
    """One circuit's mean gradient variance at one width.

    Attributes:
        n_qubits, n_params: Its size there.
        variance, interval: The value, if the rigorous bounds are close enough, and those bounds.
        loose: Whether they are too far apart to rely on.
        error: Why this width failed.
    """

    n_qubits: int
    n_params: int
    variance: float | None
    interval: Interval | None
    loose: bool
    error: Failure | None


class Quantity(View):
    """A prediction, and what was seen.

    Attributes:
        quantity, op, value: The prediction.
        observed: A verdict, or an interval whose open end is None.
    """

    quantity: str
    op: str
    value: float | str | list[str]
    observed: tuple[float, float | None] | str | None


class TestedCircuit(View):
    """One member of the family.

    Attributes:
        variant_id, family_params: Its name, and what was drawn for it.
        features: What a predicate may ask about, at the largest width.
        points, fit: Its variance at each width, and their fit if every width ran.
        quantity: The prediction, and what was seen.
        reason: Why the outcome is indeterminate, or an artefact. Often empty.
    """

    variant_id: str
    family_params: dict[str, Any]
    features: dict[str, Any]
    points: list[Point]
    fit: ScalingFit | None
    quantity: Quantity
    reason: str


class Evidence(TestedCircuit):
    """How one circuit compares with the prediction.

    Attributes:
        outcome, normalized_outcome: As the observable is, and with its largest coefficient made 1.
        dla: Its algebra, if the prediction is about that.
        timed_out: Whether its time ran out.
    """

    dla: dict[str, Any] | None
    outcome: _Outcome
    normalized_outcome: _Outcome
    timed_out: bool


class Counterexample(TestedCircuit):
    """A circuit that violates the prediction.

    Attributes:
        ir, ir_n_qubits: Its list of gates, and the width that is listed.
    """

    ir: dict[str, Any]
    ir_n_qubits: int


class ConjectureReport(View):
    """What `Client.conjecture` found. Printing it gives a short report.

    Attributes:
        status, error: How the test ended. If it failed, the rest follows from the evidence until
            then.
        normalized_verdict: The conclusion, from the circuits' `normalized_outcome`s. The printed
            report leads with it.
        verdict, summary: The conclusion for the observable as it is written, and the same in words.
        reasons, notes: Why it is inconclusive, and what a reader of the verdict should know.
        partial: Whether the test stopped short of what was asked for.
        tally: The count of circuits, by `outcome`.
        evidence, counterexamples: Each circuit tested, and each that violates the prediction.
        n_values: The widths planned.
        family_size, resampling: The family's distinct circuits, or None from 2^53, and what became
            of the draws.
        conjecture, seed: The request, with its defaults filled in.
        fingerprint: A hash of the tester's source.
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
        for text in self._conclusion():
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

    def _rescaled(self) -> list[Evidence]:
        return [item for item in self.evidence if item.normalized_outcome != item.outcome]

    def _conclusion(self) -> list[str]:
        if not self._rescaled():
            return [self.summary, *self.reasons]
        outcomes = {item.variant_id: item.normalized_outcome for item in self.evidence}
        proviso = ", once the observable's largest coefficient is rescaled to 1 at every width"
        summary = summarize_conjecture(self.conjecture, self.normalized_verdict, outcomes, proviso)
        if self.normalized_verdict != "inconclusive":
            return [summary]
        unsure = [item for item in self.evidence if item.normalized_outcome == "indeterminate"]
        reasons = [f"{item.variant_id}: {item.reason}" for item in unsure[:1]]
        return [summary, *reasons, *(["The test stopped early."] if self.partial else [])]

    def _rows(self) -> list[list[str]]:
        quantity = self.conjecture["prediction"]["quantity"]
        rows = [["Circuit", "Layers", quantity, "Outcome"]]
        for item in self.evidence:
            layers, observed = item.family_params["layers"], _observed(item.quantity.observed)
            rows.append([item.variant_id, str(layers), observed, item.outcome])
        if self._rescaled():
            rows[0][2:] = f"{quantity} as written", "Outcome as written", "Rescaled"
            for row, item in zip(rows[1:], self.evidence, strict=True):
                row.append(item.normalized_outcome)
        return rows


def _observed(observed: tuple[float, float | None] | str | None) -> str:
    if not isinstance(observed, tuple):
        return observed or "unknown"
    low, high = observed
    if high is None:
        return f"at least {low:.4g}"
    return f"{low:.4g} (exact)" if low == high else f"{low:.4g} to {high:.4g}"
