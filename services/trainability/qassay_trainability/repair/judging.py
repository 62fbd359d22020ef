"""Decides whether a change is a repair, ranks those that were checked, and words the outcome."""

import math
from collections.abc import Iterator
from statistics import median

from qassay.v1.gradients_pb2 import GradientsResult
from qassay.v1.repair_pb2 import Repair, RepairEvidence, RepairResult
from qassay_engine.wording import SMALL_SHOTS, shots_text

_OUTCOMES = ["verified", "gradients_only", "trains_worse", "does_not_train", "no_fewer_shots"]
_DEEP = 8


def fewest_shots(evidence: RepairEvidence) -> float:
    """Returns the shots, or their lower bound. It is infinite if no weight moves the cost."""
    if evidence.HasField("shots"):
        return evidence.shots
    return evidence.shots_ci95.low if evidence.HasField("shots_ci95") else math.inf


def needs_fewer_shots(after: RepairEvidence, before: RepairEvidence) -> bool:
    """Returns whether the two intervals are apart."""
    least = before.shots_ci95.low if before.HasField("shots_ci95") else math.inf
    return after.HasField("shots") and after.shots_ci95.high < least


def training_outcome(after: RepairEvidence, before: RepairEvidence, tolerance: float) -> str:
    """Returns the outcome of a change that needs fewer shots. Both have been trained."""
    if any(pick(after.energies) > pick(before.energies) + tolerance for pick in (median, min)):
        return "trains_worse"
    # To match a training that got nowhere is no repair.
    has_moved = median(after.energies) < before.start_cost - tolerance
    return "verified" if has_moved else "does_not_train"


def rank(repair: Repair) -> tuple[int, float]:
    return _OUTCOMES.index(repair.outcome), fewest_shots(repair.after)


def is_cured(repair: Repair) -> bool:
    return repair.verified and repair.after.shots < SMALL_SHOTS


def causes(
    found: GradientsResult, *, is_global: bool, is_narrow: bool, noise: str
) -> Iterator[str]:
    """Yields what the gradients analysis shows to be likely."""
    shots = found.shots
    if not found.HasField("shots"):
        yield "no weight is seen to move the cost, so check the observable and the gates' axes"
        return
    if is_global:
        yield "a global cost"
    if shots.live_depth >= _DEEP:
        yield f"depth, with about {shots.live_depth:.0f} weighted gates on each qubit"
    if noise:
        yield "noise"
    if not is_narrow:
        yield "a random start"


def finding(result: RepairResult) -> tuple[str, str]:
    """Returns the verdict of a search so far, and its sentences."""
    before = result.before
    shots = "at least " * (not before.HasField("shots")) + shots_text(fewest_shots(before))
    taken = f"{shots} shots" if before.HasField("shots_ci95") else "no finite number of shots"
    best = result.repairs[0] if result.repairs else Repair()
    if best.outcome in ("verified", "gradients_only"):
        gain = f"A derivative takes about {shots_text(best.after.shots)} shots"
        gain += f" in place of {shots}" * before.HasField("shots_ci95")
        if not best.verified:
            return "gradients_only", (
                "No repair is verified: only the gradients were checked, as training could not be "
                f"run here in the time allowed. {best.description} {gain}."
            )
        left = "" if is_cured(best) else " That is still a great many."
        return "repaired", (
            f"A repair is verified: {best.description[0].lower()}{best.description[1:]} {gain}, "
            f"and on the original cost it trains as well as the original can in simulation.{left}"
        )
    if result.cut_short:
        return "not_repaired", (
            f"No repair was verified before the search was stopped: a derivative takes {taken}. "
            "Give it more time."
        )
    worse = " Some changes need fewer, but do not train as well." * (best.outcome in _OUTCOMES[2:4])
    return "not_repaired", f"Nothing that was tried helps: a derivative takes {taken}.{worse}"
