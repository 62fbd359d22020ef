"""An analysis in plain words. It repeats the engine's conclusions and draws none of its own."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from qassay._report.estimates import Depth, Json, scaling_depths
from qassay._report.wording import counted, dimension_text, percent
from qassay_wire.premises import with_premises

Tone: TypeAlias = Literal["good", "neutral", "caution", "bad"]

_TONES: tuple[Tone, ...] = ("good", "neutral", "caution", "bad")
_GRADIENT_TONES: dict[str, Tone] = {
    "Gradients are healthy at this size": "good",
    "Gradients are small at this size": "caution",
    "Gradients vanish at this size": "bad",
    "This ansatz cannot train": "bad",
    # This is said only of an assumed cost, which may be the wrong one.
    "Every gradient is zero": "caution",
}
_LIE_LIMITS = {"max_dimension": "size", "time_budget": "time", "memory_limit": "memory"}


class Finding(NamedTuple):
    topic: str
    text: str
    tone: Tone = "neutral"


class Verdict(NamedTuple):
    headline: str
    tone: Tone
    findings: list[Finding]
    detail: str = ""


def judge(message: Json) -> Verdict:
    """Returns a headline, and a finding for each analysis that bears on it or that failed."""
    results, errors = message["results"], message["errors"]
    leads, findings = [], []
    if gradients := results.get("gradients"):
        leads.append(_gradients_lead(gradients, message["provenance"]["n_qubits"]))
        findings.append(Finding("Gradients", gradients["finding"], leads[-1].tone))
    if scaling := results.get("scaling"):
        leads.append(_scaling_lead(scaling))
        findings += _scaling_findings(scaling)
    if training := results.get("training"):
        leads.append(_training_lead(training))
        findings.append(Finding("Training", training["finding"], leads[-1].tone))
    if lie := results.get("lie"):
        findings.append(Finding("Algebra", describe_algebra(lie)))
    findings += [
        Finding(_topic(name), f"This analysis failed. {error['message']}", "bad")
        for name, error in errors.items()
    ]
    if not results:
        leads = [Finding("", "No analysis finished, so nothing can be concluded.", "bad")]
    elif errors:
        total = len(errors) + len(results)
        leads.append(Finding("", f"{len(errors)} of {total} analyses failed.", "caution"))
    elif not leads:
        leads = [Finding("", "These analyses alone do not say whether the ansatz will train.")]
    tone = max((lead.tone for lead in leads), key=_TONES.index)
    headline = " ".join(lead.text for lead in leads)
    return Verdict(
        with_premises(headline, message["provenance"].get("premises", [])), tone, findings
    )


def brief_finding(label: str, message: Json) -> Finding:
    """Returns an analysis's headline, as one finding among those of a comparison."""
    verdict = judge(message)
    return Finding(label, verdict.headline, verdict.tone)


def _topic(analysis: str) -> str:
    return "Algebra" if analysis == "lie" else analysis.capitalize()


def _scaling_lead(result: Json) -> Finding:
    """Returns the gravest of the fits' conclusions, in one sentence."""
    if not result["fits"]:
        return Finding("Scaling", "No size of the scaling study gave a variance.", "caution")
    leads = [_fit_lead(depth) for depth in scaling_depths(result) if depth.fit]
    return max(leads, key=lambda lead: _TONES.index(lead.tone))


def describe_algebra(result: Json) -> str:
    if result["status"] == "unsupported":
        return f"The Lie algebra is unknown. {result['reason']}"
    if result["dimension"] == 0:
        return "The Lie algebra is trivial, because no parameter turns any gate."
    if result["status"] == "truncated":
        subject = "an algebra that contains it" if result["upper_bound"] else "it"
        return (
            f"The Lie algebra is unknown: listing {subject} stopped at the "
            f"{_LIE_LIMITS[result['reason']]} limit, with "
            f"{counted(result['dimension_lower_bound'], 'independent element')} found."
        )
    size = f"dimension {dimension_text(result['dimension_decimal'])}"
    if result["upper_bound"]:
        return f"The Lie algebra lies within {result['name'] or 'one'} of {size}: an upper bound."
    named = f"is {result['name']}, of" if result["name"] else "has"
    return f"The Lie algebra {named} {size}."


def _gradients_lead(result: Json, qubit_count: int) -> Finding:
    lead = next(filter(result["finding"].startswith, _GRADIENT_TONES), None)
    if lead is None:
        return Finding("Gradients", "The gradients are too loosely bounded to judge.", "caution")
    text = lead.replace("this size", counted(qubit_count, "qubit"))
    return Finding("Gradients", f"{text}.", _GRADIENT_TONES[lead])


def _training_lead(result: Json) -> Finding:
    if result["relative_error"] is None:
        return Finding("Training", "Training has no exact ground energy to be judged against.")
    if result["reached"]:
        count = f"{result['reached']} of {counted(result['restarts'], 'restart')}"
        text = (
            f"Training gets within {percent(result['tolerance'])} of the ground energy in {count}."
        )
        return Finding("Training", text, "good")
    text = f"Training stops {percent(result['relative_error'])} short of the ground energy"
    return Finding(
        "Training", text + ", still improving" * result["still_improving"] + ".", "caution"
    )


def _fit_lead(depth: Depth) -> Finding:
    fit, widths = depth.fit, [point["n_qubits"] for point in depth.points if not point["error"]]
    span = f"from {min(widths)} to {max(widths)} qubits"
    verdicts = {fit["verdict"], fit["normalized_verdict"]}
    if verdicts == {"barren_plateau"}:
        return Finding("Scaling", f"The variance falls as in a barren plateau {span}.", "bad")
    if "barren_plateau" in verdicts:
        text = "Whether there is a barren plateau depends on how the observable is normalized."
        return Finding("Scaling", text, "caution")
    if fit["verdict"] == "polynomial":
        return Finding("Scaling", f"No sign of a barren plateau {span}.", "good")
    return Finding("Scaling", "The scaling study is inconclusive.")


def _scaling_findings(result: Json) -> Iterator[Finding]:
    for depth in scaling_depths(result):
        if depth.fit:
            text = f"At {depth.name}: {depth.fit['summary']}"
            yield Finding("Scaling", text, _fit_lead(depth).tone)
    if failed := sum(bool(point["error"]) for point in result["points"]):
        text = f"{failed} of {counted(len(result['points']), 'size')} failed, and no fit uses them."
        yield Finding("Scaling", text, "caution")
    if warned := sum(bool(point["warnings"]) for point in result["points"]):
        text = f"Warnings at {counted(warned, 'size')} weaken this study. They are listed below."
        yield Finding("Scaling", text, "caution")
