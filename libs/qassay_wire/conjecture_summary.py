"""Puts the verdict on a conjecture into words, for the service's result and the client's report."""

from collections.abc import Mapping
from typing import Any


def summarize_conjecture(
    conjecture: Mapping[str, Any], verdict: str, outcomes: Mapping[str, str], proviso: str = ""
) -> str:
    """Returns a sentence or two that start with the verdict.

    Args:
        conjecture: Its JSON.
        outcomes: Each tested circuit's, by its name.
        proviso: Ends the first sentence.
    """
    claim, count = _quoted(**conjecture["prediction"]), len(outcomes)
    if verdict == "refuted":
        names = [name for name, outcome in outcomes.items() if outcome == "violates"]
        return (
            f"Refuted: {claim} fails on {len(names)} of the {count} circuit{'s' * (count != 1)} "
            f"tested{proviso}. The first counterexample is {names[0]}."
        )
    if verdict == "supported":
        return (
            f"Supported: {claim} holds on all {count} circuits tested{proviso}. "
            "That is not a proof."
        )
    if not outcomes:
        return f"Inconclusive: no circuit was tested against {claim}."
    return (
        f"Inconclusive: {claim} is shown to hold on {[*outcomes.values()].count('meets')} of the "
        f"{conjecture['circuits']} circuits asked for, and to fail on none{proviso}."
    )


def _quoted(quantity: str, op: str, value: object) -> str:
    text = f"[{', '.join(value)}]" if isinstance(value, list) else str(value).removesuffix(".0")
    return f"'{quantity} {op} {text}'"
