"""The client's side of a workflow's runs, estimates and validations."""

import contextlib
import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from qassay._calls.arguments import Folder
from qassay._calls.connection import Connection
from qassay.files.workflow_files import read_workflow
from qassay.v1 import runner_pb2 as pb
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qassay_engine.errors import QassayError
from qassay_wire.provider_jobs import ProviderJobs
from qassay_wire.workflows import event_from_proto, model_from_proto, run_request
from qsolve.host.runs import BenchmarkReport, Estimate, RunOutput, Sink, before_ending_signals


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
    with _naming_jobs(target) as jobs, connection.channel("runner") as channel:
        last = _follow(RunnerServiceStub(channel).RunWorkflow(request), on_event, jobs)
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
    with _naming_jobs(target) as jobs, connection.channel("runner") as channel:
        last = _follow(RunnerServiceStub(channel).ValidateWorkflow(request), on_event, jobs)
    return model_from_proto(last.report, BenchmarkReport)


@contextlib.contextmanager
def _naming_jobs(target: str) -> Iterator[ProviderJobs]:
    """Names the jobs at IBM that a call leaves, even if the server is lost or a signal ends it."""
    jobs = ProviderJobs()

    def announce() -> None:
        while jobs.unfinished:
            logging.getLogger("qassay").warning(jobs.unfinished.popitem()[1])

    is_billed = target.startswith("ibm:")
    try:
        with before_ending_signals(announce) if is_billed else contextlib.nullcontext():
            yield jobs
    except QassayError as error:
        raise jobs.named_in(error) from None
    except BaseException:
        announce()
        raise


def _follow(responses: Iterable[Any], on_event: Sink | None, jobs: ProviderJobs) -> Any:
    """Returns a stream's last message. As in the SDK, a sink's errors do not disturb the run."""
    for response in responses:
        jobs.note(response.event)
        if on_event and response.HasField("event"):
            with contextlib.suppress(Exception):
                on_event(event_from_proto(response.event))
    return response
