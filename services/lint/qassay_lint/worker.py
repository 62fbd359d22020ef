"""Lints a circuit in a worker process. It must import neither gRPC nor numba."""

import importlib
from collections.abc import Callable

from qassay_lint.report import lint_reports
from qassay_lint.tasks import LintTask
from qassay_server.workers.codec import decode_task
from qassay_wire.inputs import read_with_inputs


def warm_up(depth: str) -> None:
    # At any depth, because an import would otherwise spend a lint's budget.
    for module in ("numpy.random", "scipy.linalg", "qassay_engine.lie.sums"):
        importlib.import_module(module)


def handler(data: bytes, send: Callable[[bytes], None]) -> None:
    problem, budget_seconds, cost_is_assumed = decode_task(LintTask, data)
    circuit, _, _ = read_with_inputs(problem.circuit, problem.settings.inputs, 0, holding=True)
    for report in lint_reports(circuit, problem.observable, budget_seconds, cost_is_assumed):
        send(report.SerializeToString())
