"""The driver: the process that directs a workflow's run, estimate or validation.

It reads the workflow's files and never runs them, so the server can trust what it sends.
"""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.message import Message
from pydantic import BaseModel

from qassay.v1 import runner_pb2, workflow_reports_pb2
from qassay_engine.errors import QassayError
from qassay_runner.workflows.connection import OversizedError, PeerConnection, PeerFrame, encode
from qassay_runner.workflows.failures import error_from_exception, exception_from_error
from qassay_runner.workflows.remote import RemoteInstance, SandboxLost
from qassay_runner.workflows.task import OVERSIZED, SANDBOX_LOST, DriverTag, WorkflowTask
from qassay_server.workers.child import Send, peer_socket
from qassay_wire.workflows import (
    data_from_proto,
    event_to_proto,
    model_from_proto,
    model_to_proto,
    run_request,
)
from qsolve import events
from qsolve.host.circuits import drive_estimate, drive_run, open_target
from qsolve.host.runs import (
    Estimate,
    RunOutput,
    RunRequest,
    WorkflowCrash,
    WorkflowError,
    explain,
    load_cases,
    prepare,
    run_gates,
)
from qsolve.lint import lint_workflow

_NAMED_FINDINGS = 4


def drive(
    task: WorkflowTask, request: runner_pb2.RunWorkflowRequest, root: Path, send: Send
) -> None:
    """Does a run, an estimate or a validation, and sends the frames that `DriverTag` lists.

    Raises:
        QassayError: The workflow is at fault, or was refused.
    """
    if task.lint:
        _require_no_lint_errors(root)
    target = request.target or "sim-cpu"
    try:
        if task.role == "validate":
            result = _validate(root, target, send)
        else:
            input = _input(request)
            params = {name: data_from_proto(value) for name, value in request.params.items()}
            with _loading():
                job = prepare(root, input, target=target, params=params, seed=request.seed)
            resources = job.loaded.manifest.resources
            send(DriverTag.RESOURCES + encode([resources.timeout_s, resources.memory_mb]))
            result = _run(job, task, send) if task.role == "run" else _estimate(job, task)
    except (WorkflowError, WorkflowCrash) as exception:
        raise error_from_exception(exception) from None
    except OversizedError:
        raise QassayError(OVERSIZED, "") from None
    except SandboxLost:
        raise QassayError(SANDBOX_LOST, "") from None
    send(DriverTag.RESULT + result.SerializeToString())


def _input(request: runner_pb2.RunWorkflowRequest) -> Any:
    if not request.HasField("input"):
        raise QassayError(
            "invalid_request",
            "The request has no `input`. Give a Value that follows the workflow's input schema, "
            'or {"map": {}} for an empty one.',
        )
    return data_from_proto(request.input)


def _require_no_lint_errors(root: Path) -> None:
    errors = [finding for finding in lint_workflow(root) if finding.severity == "error"]
    if not errors:
        return
    codes = ", ".join(sorted({error.code for error in errors}))
    named = " ".join(
        f"{error.code}{error.path and ' in '}{error.path}"
        f"{f', line {error.line}' if error.line else ''}: {error.message}"
        for error in errors[:_NAMED_FINDINGS]
    )
    more = " `qassay lint` lists them all." if len(errors) > _NAMED_FINDINGS else ""
    raise QassayError(
        "lint_failed",
        f"Nothing was run, because lint found {len(errors)} error(s): {codes}. {named}{more}",
    )


def _run(job: RunRequest, task: WorkflowTask, send: Send) -> Message:
    def forward(event: dict[str, Any]) -> None:
        send(DriverTag.EVENT + event_to_proto(event).SerializeToString())

    backend, executor = open_target(job)
    first = PeerConnection(peer_socket(0), task.message_bytes, spin=task.spin)
    instance = RemoteInstance(first, executor)
    second = RemoteInstance(PeerConnection(peer_socket(1), task.message_bytes))
    second.start_building(job.input, job.params)
    with events.capture(forward):
        output = drive_run(job, backend, executor, instance, second=second)
    return _as_message(output, runner_pb2.RunOutput)


def _estimate(job: RunRequest, task: WorkflowTask) -> Message:
    instance = RemoteInstance(PeerConnection(peer_socket(0), task.message_bytes))
    return _as_message(drive_estimate(job, instance), workflow_reports_pb2.Estimate)


def _validate(root: Path, target: str, send: Send) -> Message:
    """Applies the gates. The server does each run for it, in processes of that run's own."""
    answers = PeerConnection(peer_socket(0))

    def ask(tag: DriverTag, input: Any, options: dict[str, Any]) -> bytes:
        try:
            send(tag + run_request(input, **options).SerializeToString())
        except QassayError as error:
            raise WorkflowError(error.message) from None
        kind, body = answers.receive()
        if kind is PeerFrame.ERROR:
            raise exception_from_error(*json.loads(body))
        return body

    def run(input: Any, **options: Any) -> RunOutput:
        output = runner_pb2.RunOutput.FromString(ask(DriverTag.RUN, input, options))
        return model_from_proto(output, RunOutput)

    def estimate(input: Any, **options: Any) -> Estimate:
        quoted = workflow_reports_pb2.Estimate.FromString(ask(DriverTag.ESTIMATE, input, options))
        return model_from_proto(quoted, Estimate)

    with _loading():
        load_cases(root)
    send(DriverTag.RESOURCES + encode([]))
    report = run_gates(root, target, run=run, estimate=estimate)
    return _as_message(report, workflow_reports_pb2.BenchmarkReport)


def _as_message(model: BaseModel, message_type: type[Message]) -> Message:
    try:
        return model_to_proto(model, message_type)
    except QassayError as error:
        raise WorkflowError(f"The result cannot be sent: {error.message}") from None


@contextlib.contextmanager
def _loading() -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, ValueError) as error:
        raise WorkflowError(f"Invalid workflow: {explain(error)}") from None
