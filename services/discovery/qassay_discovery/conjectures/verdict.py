"""Draws a conjecture's verdict, with its summary and notes, from the circuits tested."""

from collections.abc import Sequence
from dataclasses import asdict

from qassay.v1 import conjecture_pb2 as pb
from qassay_discovery.conjectures.conjecture import Conjecture
from qassay_discovery.conjectures.judging import INDETERMINATE, MEETS, VIOLATES
from qassay_discovery.conjectures.variants import family_size
from qassay_wire.conjecture_summary import summarize_conjecture
from qassay_wire.scalars import enum_name, safe_integer
from qassay_wire.values import value_to_proto

# A family is small if a test covers at least this share of it.
_NOTABLE_SHARE = 0.1


def draw_result(
    conjecture: Conjecture, evidence: Sequence[pb.ConjectureEvidence], stop: str | None
) -> pb.ConjectureResult:
    """Returns the fields of a result that follow from the conjecture and the outcomes.

    Args:
        stop: Why the test ended early, if it did.
    """
    outcomes = [item.outcome for item in evidence]
    verdict = _verdict(outcomes, stop)
    normalized = _verdict([item.normalized_outcome for item in evidence], stop)
    size = family_size(conjecture.test_family, conjecture.n_range[1])
    widths = [p.qubit_count for item in evidence for p in item.points if not p.HasField("error")]
    inconclusive = verdict == pb.CONJECTURE_VERDICT_INCONCLUSIVE
    named = {item.variant_id: enum_name(pb.PredictionOutcome, item.outcome) for item in evidence}
    return pb.ConjectureResult(
        conjecture_id=conjecture.id,
        verdict=verdict,
        summary=summarize_conjecture(
            asdict(conjecture), enum_name(pb.ConjectureVerdict, verdict), named
        ),
        reasons=_reasons(evidence, stop) if inconclusive else [],
        partial=bool(stop) or any(item.timed_out for item in evidence),
        tally=pb.ConjectureTally(
            meets=outcomes.count(MEETS),
            violates=outcomes.count(VIOLATES),
            indeterminate=outcomes.count(INDETERMINATE),
        ),
        requested_circuit_count=conjecture.circuits,
        tested_circuit_count=len(evidence),
        qubit_range=conjecture.n_range,
        qubit_counts=conjecture.widths,
        max_tested_qubit_count=max(widths, default=None),
        max_planned_qubit_count=conjecture.widths[-1],
        conjecture=value_to_proto(asdict(conjecture), "conjecture"),
        family_size=safe_integer(size),
        normalized_verdict=normalized,
        notes=[*_artefact_notes(verdict, normalized), *_size_notes(size, conjecture.circuits)],
    )


def _verdict(outcomes: Sequence[int], stop: str | None) -> pb.ConjectureVerdict.ValueType:
    if VIOLATES in outcomes:
        return pb.CONJECTURE_VERDICT_REFUTED
    if stop or INDETERMINATE in outcomes:
        return pb.CONJECTURE_VERDICT_INCONCLUSIVE
    return pb.CONJECTURE_VERDICT_SUPPORTED


def _reasons(evidence: Sequence[pb.ConjectureEvidence], stop: str | None) -> list[str]:
    doubts: dict[str, list[str]] = {}
    for item in evidence:
        if item.outcome == INDETERMINATE:
            doubts.setdefault(item.reason, []).append(item.variant_id)
    reasons = [f"{', '.join(names)}: {doubt}" for doubt, names in doubts.items()]
    return [stop, *reasons] if stop else reasons


def _artefact_notes(verdict: int, normalized: int) -> list[str]:
    if normalized == verdict:
        return []
    written, other = (enum_name(pb.ConjectureVerdict, each) for each in (verdict, normalized))
    verb = "may be" if other == "inconclusive" else "is"
    return [
        f"With the observable as written the verdict is {written}, which {verb} an artefact of a "
        "normalization that changes with the width. With its largest coefficient rescaled to 1 at "
        f"every width, the verdict is {other}."
    ]


def _size_notes(size: int, requested: int) -> list[str]:
    if size > requested / _NOTABLE_SHARE:
        return []
    return [
        f"The family has only {size} distinct circuit{'s' * (size != 1)}, so another seed would "
        "draw many of the same, and the conjecture may have been made from them."
    ]
