"""Checks and their outcomes, as evaluators' guardrails and audits both use them."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from qassay_engine.errors import QassayError


class CheckOutcome(NamedTuple):
    """Whether a check held, and what was found. A failure's detail says what to change."""

    status: Literal["pass", "warn", "fail", "skipped"]
    detail: str | None = None


class Check(NamedTuple):
    """One rule. `run` may return None for a plain pass.

    A guardrail that raises fails, and an audit's check that raises is skipped. Either way a
    `QassayError`'s message becomes the detail.
    """

    id: str
    label: str
    run: Callable[[], CheckOutcome | None]


def failure(detail: str) -> CheckOutcome:
    return CheckOutcome("fail", detail)


def claimed_at(claim: Any, path: str) -> Any:
    """Returns the value at a dotted path, such as `metrics.costs.depth`, or None."""
    for key in path.split("."):
        claim = claim.get(key) if isinstance(claim, Mapping) else None
    return claim


def rounding_of(claimed: float) -> float:
    """Returns how far rounding to two or more decimals may have moved a claimed number."""
    places = (place for place in range(2, 13) if round(claimed, place) == claimed)
    return 0.5 * 10.0 ** -next(places, math.inf)


class ScorerFault(QassayError):
    """A fault that is not the candidate's. The record is `failed`, and not `rejected`."""
