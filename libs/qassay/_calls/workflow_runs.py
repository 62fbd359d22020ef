"""The client's side of a workflow's runs, estimates and validations."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from qassay._calls.arguments import Folder
from qassay._calls.connection import Connection
from qassay._calls.workflow_files import read_workflow
from qassay._mapping.workflows import event_from_proto, model_from_proto, run_request
from qassay.v1 import runner_pb2 as pb
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qsolve._results import Estimate, RunOutput, Sink
from qsolve._validation.cases import BenchmarkReport


def run(
    connection: Connection,
    folder: Folder,
    input: Mapping[str, Any],
    target: str,
    params: Mapping[str, Any] | None,
    seed: int,
    on_event: Sink | None,
) -> RunOutput:
    request = run_request(input, target=target, params=params, seed=seed)
    request.workflow.CopyFrom(read_workflow(folder))
    with connection.channel("runner") as channel:
        last = _follow(RunnerServiceStub(channel).RunWorkflow(request), on_event)
    return model_from_proto(last.output, RunOutput)


def estimate(
    connection: Connection,
    folder: Folder,
    input: Mapping[str, Any],
    target: str,
    params: Mapping[str, Any] | None,
) -> Estimate:
    request = pb.EstimateWorkflowRequest(run=run_request(input, target=target, params=params))
    request.run.workflow.CopyFrom(read_workflow(folder))
    with connection.channel("runner") as channel:
        response = RunnerServiceStub(channel).EstimateWorkflow(request)
    return model_from_proto(response.estimate, Estimate)


def validate(
    connection: Connection, folder: Folder, target: str, on_event: Sink | None
) -> BenchmarkReport:
    request = pb.ValidateWorkflowRequest(workflow=read_workflow(folder), target=target)
    with connection.channel("runner") as channel:
        last = _follow(RunnerServiceStub(channel).ValidateWorkflow(request), on_event)
    return model_from_proto(last.report, BenchmarkReport)


def _follow(responses: Iterable[Any], on_event: Sink | None) -> Any:
    """Returns a stream's last message. As in the SDK, a sink's errors do not disturb the run."""
    for response in responses:
        if on_event and response.HasField("event"):
            with contextlib.suppress(Exception):
                on_event(event_from_proto(response.event))
    return response
