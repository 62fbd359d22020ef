"""The client's side of one lint, and its typed result. `lint.proto` describes each field."""

from collections.abc import Mapping
from typing import Any, Literal

import grpc

from qassay._calls.analyze import build_request
from qassay._client import Ansatz, Observable
from qassay._mapping.protocol import to_json
from qassay._results.views import _Model
from qassay.v1.lint_pb2 import LintCircuitRequest
from qassay.v1.lint_pb2_grpc import LintServiceStub


class Citation(_Model):
    label: str
    url: str


class Diagnostic(_Model):
    code: str
    severity: Literal["warning", "info"]
    title: str
    message: str
    citation: Citation | None
    line: int | None
    source_indices: list[int]


class Algebra(_Model):
    status: Literal["complete", "truncated", "unsupported"]
    dimension: int | None
    dimension_decimal: str | None
    name: str | None
    upper_bound_reason: str | None


class Summary(_Model):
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


class LintReport(_Model):
    """What `Client.lint` found, and in `summary`, how fully each rule was checked."""

    diagnostics: list[Diagnostic]
    summary: Summary

    def to_json(self) -> dict[str, Any]:
        """Returns the protocol's `trainability_lint_result` message."""
        return {"type": "trainability_lint_result", **self.model_dump()}


def lint_request(
    ansatz: Ansatz,
    observable: Observable,
    params: Mapping[str, Any] | None,
    circuit_variable: str | None,
    budget_seconds: float | None,
) -> LintCircuitRequest:
    """Returns the request for the arguments of `lint`, which are read as a job's are."""
    job = build_request(
        ansatz, observable, {"params": params, "circuit_variable": circuit_variable}
    )
    return LintCircuitRequest(
        source=job.source if job.HasField("source") else None,
        circuit=job.circuit if job.HasField("circuit") else None,
        observable=job.observable,
        budget_seconds=budget_seconds,
    )


def call_lint(channel: grpc.Channel, request: LintCircuitRequest) -> LintReport:
    return LintReport(**to_json(LintServiceStub(channel).LintCircuit(request)))
