"""The Lie analysis on the client: the dynamical Lie algebra that the circuit's gates generate."""

import sys
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from qassay._display.quantities import Quantity
from qassay._display.wording import counted, dimension_text
from qassay._views.base import Json, View, nested
from qassay.analyses.record import Remark, ResultRecord, RunAgain, VerificationRules
from qassay_wire.text import labelled, prose, warning_lines

_LIMIT_NAMES = {"max_dimension": "size", "time_budget": "time", "memory_limit": "memory"}
_MACHINE_LIMITS = ("time_budget", "memory_limit")
_LONGEST_SECONDS = 120


class Lie(View):
    """The circuit's dynamical Lie algebra.

    Attributes:
        status, reason: Whether the dimension is known, and the limit or the fault if it is not.
        name: Such as `so(10) + so(10)`, if known.
        dimension: None unless it is known and below 2^53.
        dimension_decimal: The same number as text, however large.
        dimension_lower_bound: The independent elements found.
        upper_bound, upper_bound_reason: Whether all this describes an algebra that contains the
            circuit's own and may be larger, and why.
        predicted_variance, prediction_note: The cost's variance for a deep circuit, and what that
            means or why there is none.
        log2_predicted_variance: Its logarithm, which is there even if the variance underflows.
        warnings: What the algebra leaves out, such as noise.
        generators: Their `count`, how many are `unique`, and some `examples`.
        enclosing_algebra: The `name` and `dimension_decimal` of one known to contain it, if any.
        simulability, assumptions: A `summary` of what the algebra means for classical simulation,
            and what the prediction assumes.
    """

    status: Literal["complete", "truncated", "unsupported"]
    reason: str | None
    name: str | None
    dimension: int | None
    dimension_decimal: str | None
    dimension_lower_bound: int
    upper_bound: bool
    upper_bound_reason: str | None
    predicted_variance: float | None
    log2_predicted_variance: float | None = None
    prediction_note: str
    generators: dict[str, Any]
    enclosing_algebra: dict[str, Any] | None
    simulability: dict[str, Any] | None = None
    warnings: list[str] = Field(default_factory=list)
    assumptions: list[str]


def _text(result: Lie, code: str) -> Iterator[str]:
    if result.status == "unsupported":
        yield from prose(f"Lie algebra: unknown. {result.reason}")
        return
    if result.dimension == 0:
        yield "Lie algebra: trivial, because no parameter turns any gate."
        return
    if result.dimension_decimal:
        size = dimension_text(result.dimension_decimal)
        named = f"{result.name}, of " if result.name else ""
        within = "within " if result.upper_bound else ""
        yield from prose(f"Lie algebra: {within}{named}dimension {size}.")
    else:
        yield from prose(
            f"Lie algebra: listing stopped at its {result.reason} limit, with "
            f"{result.dimension_lower_bound:,} independent elements found."
        )
    if result.upper_bound_reason:
        yield from labelled("Upper bound", result.upper_bound_reason)
    predicted = result.predicted_variance
    value = "none" if predicted is None else f"cost variance {predicted:.4g} for a deep circuit"
    if predicted is None and result.log2_predicted_variance is not None:
        value = f"cost variance 2^{result.log2_predicted_variance:.1f} for a deep circuit"
    yield from labelled("Prediction", value, result.prediction_note)
    yield from warning_lines(result.warnings)


def _describe(result: Lie) -> str:
    """Says what the algebra is, in a whole sentence for the page."""
    if result.status == "unsupported":
        return f"The Lie algebra is unknown. {result.reason}"
    if result.dimension == 0:
        return "The Lie algebra is trivial, because no parameter turns any gate."
    if result.status == "truncated":
        subject = "an algebra that contains it" if result.upper_bound else "it"
        return (
            f"The Lie algebra is unknown: listing {subject} stopped at the "
            f"{_LIMIT_NAMES[str(result.reason)]} limit, with "
            f"{counted(result.dimension_lower_bound, 'independent element')} found."
        )
    size = f"dimension {dimension_text(str(result.dimension_decimal))}"
    if result.upper_bound:
        return f"The Lie algebra lies within {result.name or 'one'} of {size}: an upper bound."
    named = f"is {result.name}, of" if result.name else "has"
    return f"The Lie algebra {named} {size}."


def _was_cut_short(result: Any) -> bool:
    note = str(nested(result, "prediction_note"))
    return nested(result, "reason") in _MACHINE_LIMITS or "time budget" in note


def _list_to_saved_bound(saved: Any, rerun: Json, run_again: RunAgain) -> tuple[Json, str] | None:
    """No two runs get equally far in a time budget, so this one stops at the saved count."""
    reason, bound = nested(saved, "reason"), nested(saved, "dimension_lower_bound")
    if not (reason in _MACHINE_LIMITS and type(bound) is int):
        return None
    if not 0 < bound <= rerun["max_dimension"]:
        return None
    listed = run_again({"max_dimension": bound, "time_budget_seconds": _LONGEST_SECONDS})
    if not listed or listed["reason"] != "max_dimension":
        return None
    return listed | {"reason": reason, "max_dimension": rerun["max_dimension"]}, (
        "The algebra's lower bound had been cut short by time or memory. It was listed "
        f"again, with more time, up to the saved {bound:,} elements."
    )


def _quantities(result: Lie) -> Iterator[Quantity]:
    digits = result.dimension_decimal
    # A dimension beyond the range of a float stays only in its note.
    dimension = int(digits) if digits and len(digits) < sys.float_info.max_10_exp else None
    if result.upper_bound and dimension is not None:
        yield Quantity("dimension", None, "bounded", (0, dimension))
    elif dimension is not None:
        yield Quantity("dimension", dimension, "exact")
    elif digits:
        yield Quantity("dimension", note=f"{'At most ' * result.upper_bound}{digits}")
    elif result.status == "truncated" and not result.upper_bound:
        yield Quantity("dimension", None, "bounded", (result.dimension_lower_bound, None))
    if result.predicted_variance is not None:
        note = result.prediction_note
        yield Quantity("predicted_variance", result.predicted_variance, "approximate", note=note)
    if result.name:
        yield Quantity("algebra", note=f"{'Within ' * result.upper_bound}{result.name}")
    if reason := result.reason or result.upper_bound_reason:
        yield Quantity("warning", note=reason)


RECORD = ResultRecord(
    view=Lie,
    text=_text,
    quantities=_quantities,
    topic="Algebra",
    findings=lambda result: [Remark(_describe(result))],
    template="lie.html",
    template_values=lambda result: {"description": _describe(result)},
    verification=VerificationRules(was_cut_short=_was_cut_short, repeat=_list_to_saved_bound),
)
