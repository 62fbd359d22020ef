"""Scores, audits, edits circuits and tests conjectures in a worker. It must not import gRPC."""

import functools
import importlib
import json
from typing import Any

from qassay.v1.runner_pb2 import BuildCandidateResponse
from qassay_discovery.evaluators import find_evaluator, kinds
from qassay_discovery.judging.interface import Evaluator, Trial
from qassay_discovery.judging.trials import audit_trial, score_trial
from qassay_server.workers.child import Send
from qassay_server.workers.limited_tasks import LimitedTask
from qassay_server.workers.task_loop import serve_tasks

CONJECTURES = "conjectures"


def warm_up(subject: str) -> None:
    """Loads one evaluator, the conjecture tester or, for `full`, all of them."""
    for kind in kinds():
        if subject in (kind, "full"):
            find_evaluator(kind).warm_up()
    if subject in (CONJECTURES, "full"):
        from qassay_discovery.conjectures import tester

        tester.warm_up()
    if subject == "full":
        # Audits use Qiskit, which takes a second to import. It must never transpile here.
        importlib.import_module("qiskit.transpiler.passes")
        importlib.import_module("qassay_discovery.circuit_edits.rounds").warm_up()


def handler(request: bytes, send: Send) -> None:
    actions = {"score": _score, "audit": _audit, "test": _test}
    serve_tasks(actions | {"improve": _improve, "bind": _bind}, request, send)


def _score(task: LimitedTask, send: Send) -> None:
    send(score_trial(*_trial(task)).SerializeToString())


def _audit(task: LimitedTask, send: Send) -> None:
    for part in audit_trial(*_trial(task), task.details["claim"]):
        if part.ByteSize():
            send(part.SerializeToString())


def _improve(task: LimitedTask, send: Send) -> None:
    from qassay_discovery.circuit_edits import rounds

    for response in rounds.improve(*_trial(task), is_start=task.details["start"]):
        send(response.SerializeToString())


def _bind(task: LimitedTask, send: Send) -> None:
    from qassay_discovery.circuit_edits import rounds

    send(rounds.bind(*_trial(task), task.details["angles"]).SerializeToString())


def _test(task: LimitedTask, send: Send) -> None:
    from qassay_discovery.conjectures import tester

    tester.handler(task.request, send)


@functools.lru_cache(maxsize=4)
def _read_config(kind: str, text: str) -> Any:
    """A config keeps its target, which can take longer to read or simulate than a score does."""
    return find_evaluator(kind).config.read(json.loads(text))


def _trial(task: LimitedTask) -> tuple[Evaluator[Any], Trial[Any]]:
    evaluator = find_evaluator(task.details["kind"])
    config = _read_config(task.details["kind"], task.details["config"])
    artifacts = list(BuildCandidateResponse.FromString(task.request).artifacts)
    return evaluator, Trial(config, artifacts, task.details["seed"], task.details["stage"])
