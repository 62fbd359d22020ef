"""Typed views of what lint found in a circuit."""

from typing import Any, Literal

from pydantic import Field

from qassay._views.base import View
from qassay._views.provenance import Evidence


class Citation(View):
    """The paper behind a rule.

    Attributes:
        label, url: Its authors, journal and year, and where to read it.
    """

    label: str
    url: str


class Diagnostic(View):
    """One finding.

    Attributes:
        code, severity, title: The rule's, such as `TRN004`.
        message: What was found, and what to try.
        citation: The paper behind the rule, if there is one.
        line: The first known line of the gates concerned, from 1.
        cell, cell_line: In a notebook, that line's cell and its place there, from 1.
        source_indices: Those gates' instructions. Empty for a finding about the whole circuit.
    """

    code: str
    severity: Literal["warning", "info"]
    title: str
    message: str
    citation: Citation | None
    line: int | None
    cell: int | None = None
    cell_line: int | None = None
    source_indices: list[int]


class Algebra(View):
    """The dynamical Lie algebra, as far as lint's time allowed.

    Attributes:
        status, name, upper_bound_reason: As in `Lie`.
        dimension, dimension_decimal: As in `Lie`, but a lower bound if truncated.
    """

    status: Literal["complete", "truncated", "unsupported"]
    dimension: int | None
    dimension_decimal: str | None
    name: str | None
    upper_bound_reason: str | None


class LintSummary(View):
    """What was checked, and how fully.

    Attributes:
        n_qubits, n_parameters: The circuit's width, and the weights that some gate uses.
        dla: Its algebra. None if it has no parameters.
        observable: The canonical text. Empty if the script's cost cannot be taken.
        elapsed_ms: The time that the rules took.
        skipped_rules, skipped_reason: The rules that could not be decided, and why.
        trn004: How far the search for dead parameters got.
        first_gate_line: Where a finding about the whole circuit can be shown.
        notes: Which circuit was chosen, and anything else needed to read the diagnostics.
        assumptions, evidence: As in `Provenance`.
    """

    n_qubits: int
    n_parameters: int
    dla: Algebra | None
    observable: str
    elapsed_ms: float
    skipped_rules: list[str]
    skipped_reason: str | None
    trn004: Literal["complete", "partial", "skipped"]
    first_gate_line: int | None
    notes: list[str]
    assumptions: list[str] = Field(default_factory=list)
    evidence: list[Evidence] = Field(default_factory=list)


class LintReport(View):
    """What `Client.lint` found.

    Attributes:
        diagnostics: The findings, by code.
        summary: How fully each rule was checked.
    """

    diagnostics: list[Diagnostic]
    summary: LintSummary

    def to_json(self) -> dict[str, Any]:
        """Returns the protocol's `trainability_lint_result` message."""
        return {"type": "trainability_lint_result", **self.model_dump()}
