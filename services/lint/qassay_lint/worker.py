"""The module that lint workers are forked with. It must import neither gRPC nor numba."""

import importlib
from collections.abc import Callable

from qassay.server.circuits import circuit_from_proto
from qassay.v1 import lint_pb2 as pb
from qassay_lint.report import lint_reports


def warm_up(depth: str) -> None:
    # At any depth, because an import would otherwise spend a lint's budget.
    for module in ("numpy.random", "scipy.linalg", "qassay_engine.lie.sums"):
        importlib.import_module(module)


def handler(data: bytes, send: Callable[[bytes], None]) -> None:
    request = pb.LintCircuitRequest.FromString(data)
    circuit, _ = circuit_from_proto(request.circuit)
    for report in lint_reports(circuit, request.observable, request.budget_seconds):
        send(report.SerializeToString())
