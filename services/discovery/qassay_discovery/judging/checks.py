"""Checks and their outcomes, as evaluators' guardrails and audits both use them."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple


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


def rounding_of(claimed: float) -> float:
    """Returns how far rounding to two or more decimals may have moved a claimed number."""
    places = (place for place in range(2, 13) if round(claimed, place) == claimed)
    return 0.5 * 10.0 ** -next(places, math.inf)


class ScorerFault(Exception):
    """A fault that is not the candidate's. The record is `failed`, and not `rejected`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message
