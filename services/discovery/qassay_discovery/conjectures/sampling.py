"""Draws a conjecture test's circuits: distinct members of the family that fit the predicate."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from qassay.v1 import conjecture_pb2 as pb
from qassay_discovery.circuits.features import circuit_features
from qassay_discovery.conjectures.conjecture import Conjecture
from qassay_discovery.conjectures.predicate import holds
from qassay_discovery.conjectures.variants import Variant

_ATTEMPTS_PER_CIRCUIT = 25
_MAX_GATES = 40_000


class DrawnCircuits(NamedTuple):
    """The circuits to test, each with its features; or none, and the `obstacle`."""

    circuits: list[tuple[Variant, dict[str, Any]]]
    counts: pb.DrawCounts
    obstacle: str | None = None


def draw_sample(
    conjecture: Conjecture, seed: int, deadline: float, report: Callable[[str], None]
) -> DrawnCircuits:
    """Tries variants in turn at the largest width. `deadline` is on the monotonic clock."""
    n, wanted = conjecture.n_range[1], conjecture.circuits
    counts = pb.DrawCounts(cap=_ATTEMPTS_PER_CIRCUIT * wanted)
    circuits, seen = [], set()
    for number in range(counts.cap):
        report(f"Drawing circuits: {counts.accepted} of {wanted}")
        variant = Variant.draw(conjecture.test_family, seed, number)
        counts.attempts += 1
        identity = variant.identity(n)
        if identity in seen:
            counts.duplicates += 1
            continue
        seen.add(identity)
        if (gate_count := variant.gate_count(n)) > _MAX_GATES:
            obstacle = (
                f"A circuit may have {_MAX_GATES:,} gates, and {variant.name} has {gate_count:,} "
                f"on {n} qubits. Use fewer layers or qubits, or a sparser pattern."
            )
            return DrawnCircuits([], counts, obstacle)
        counts.distinct += 1
        features = circuit_features(variant.circuit(n), variant.layer_count)
        if holds(conjecture.feature_predicate, features):
            counts.accepted += 1
            circuits.append((variant, features))
            if counts.accepted == wanted:
                return DrawnCircuits(circuits, counts)
        else:
            counts.rejected += 1
            if time.monotonic() >= deadline:
                obstacle = (
                    f"Time ran out with {counts.accepted} of {wanted} circuits drawn. Raise "
                    "budget.total_s, or loosen the predicate."
                )
                return DrawnCircuits([], counts, obstacle)
    advice = "Loosen the predicate, or widen" if counts.rejected else "Widen"
    obstacle = (
        f"The test needs {wanted} distinct circuits that satisfy the predicate, and {counts.cap} "
        f"draws gave {counts.accepted}, with {counts.rejected} more that do not. {advice} the "
        "family: give it a range of layers, more axes or some clifford_dressing."
    )
    return DrawnCircuits([], counts, obstacle)
