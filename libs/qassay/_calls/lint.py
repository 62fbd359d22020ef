"""The client's side of one circuit's lint."""

from collections.abc import Mapping
from typing import Any

import grpc

from qassay._calls.analyze import build_request
from qassay._calls.arguments import Ansatz, Observable
from qassay._results.lint import LintReport
from qassay.v1.lint_pb2 import LintCircuitRequest
from qassay.v1.lint_pb2_grpc import LintServiceStub
from qassay_wire.protocol import to_json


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
