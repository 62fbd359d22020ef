"""The tasks that the lint service sends to its workers."""

from typing import NamedTuple

from qassay.v1.lint_pb2 import LintWorkflowRequest
from qassay.v1.trainability_pb2 import AnalyzeRequest


class LintTask(NamedTuple):
    """One circuit to lint.

    Attributes:
        request: The circuit, its data inputs in the settings, and its observable. That is empty
            if the rules that need a cost are to be left out.
        budget_seconds: The time for the rules.
        cost_is_assumed: Whether the observable is a guess or the default.
    """

    request: AnalyzeRequest
    budget_seconds: float
    cost_is_assumed: bool


class WorkflowLintTask(NamedTuple):
    """One workflow to lint, with an empty folder for its files and the memory that it may use."""

    request: LintWorkflowRequest
    folder: str
    memory_bytes: int
