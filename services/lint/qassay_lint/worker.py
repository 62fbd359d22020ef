"""Lints a circuit in a worker process. It imports no gRPC, and starts without numba."""

import importlib
from collections.abc import Callable

from qassay_engine.observable import parse_observable
from qassay_lint.report import lint_reports
from qassay_lint.tasks import LintTask
from qassay_server.workers.codec import decode_task
from qassay_wire.circuits import not_unitary
from qassay_wire.inputs import read_with_inputs
from qassay_wire.noisy_circuits import ideal_circuit, union_of


def warm_up(depth: str) -> None:
    # At any depth, because an import would otherwise spend a lint's budget.
    for module in ("numpy.random", "scipy.linalg", "qassay_engine.lie.sums"):
        importlib.import_module(module)


def handler(data: bytes, send: Callable[[bytes], None]) -> None:
    problem, budget_seconds, cost_is_assumed = decode_task(LintTask, data)
    program, _ = read_with_inputs(problem.circuit, problem.settings.inputs, 0, holding=True)
    text = problem.observable
    terms = parse_observable(text, program.qubit_count) if text else {}
    twin = ideal_circuit(program, union_of(terms))
    if twin.obstacle:
        raise not_unitary(twin.obstacle, "lint's rules hold only for unitary circuits")
    for report in lint_reports(twin.circuit, text, budget_seconds, cost_is_assumed):
        send(report.SerializeToString())
