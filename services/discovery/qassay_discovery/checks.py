"""The form that guardrails and an audit's checks share."""

from collections.abc import Callable
from typing import Literal, NamedTuple


class Outcome(NamedTuple):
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
    run: Callable[[], Outcome | None]


class ScorerFault(Exception):
    """A fault that is not the candidate's. The record is `failed`, and not `rejected`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message
