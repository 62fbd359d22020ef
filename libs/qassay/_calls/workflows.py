"""The methods of `Client` that lint, run, estimate and test workflows."""

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from qassay._calls.arguments import Folder
from qassay._calls.connection import Connection
from qassay_engine.errors import QassayError

if TYPE_CHECKING:
    from qassay import BenchmarkReport, Estimate, Finding, RunOutput
    from qsolve.host.runs import Sink


class WorkflowMethods:
    _connection: Connection

    def lint_workflow(self, folder: Folder) -> "list[Finding]":
        """Checks a workflow for what would stop a run. None of its code runs.

        Args:
            folder: The workflow's folder, or its `qsolve.yaml`.

        Returns:
            What `qsolve.lint.lint_workflow` would, which is empty for a clean workflow.

        Raises:
            QassayError: The folder cannot be read, or is too large to send.
        """
        self._connection.prepare("lint")
        from qassay.files.workflow_files import read_workflow, workflow_folder
        from qassay.v1.lint_pb2 import LintWorkflowRequest
        from qassay.v1.lint_pb2_grpc import LintServiceStub
        from qsolve.host.files import Repository
        from qsolve.host.runs import finding, in_order, scan_for_secrets

        workflow = read_workflow(folder)
        with self._connection.channel("lint") as channel:
            response = LintServiceStub(channel).LintWorkflow(LintWorkflowRequest(workflow=workflow))
        findings = [finding(f.code, f.message, f.path, f.line or None) for f in response.findings]
        # The server never saw what these files hold, so they are scanned here.
        withheld = {f.path: f.withheld_bytes for f in workflow.files if f.withheld_bytes}
        local_files = Repository(workflow_folder(folder), withheld, [])
        for name in withheld.keys() & {found.path for found in findings if found.code == "E012"}:
            findings += scan_for_secrets(local_files, name)
        return in_order(findings)

    def run(
        self,
        folder: Folder,
        input: Mapping[str, Any],
        *,
        target: str = "sim-cpu",
        params: Mapping[str, Any] | None = None,
        seed: int = 0,
        on_event: "Sink | None" = None,
    ) -> "RunOutput":
        """Runs a workflow in the sandbox, and checks its claims outside it.

        Args:
            folder: The workflow's folder, or its `qsolve.yaml`.
            input: The problem, as JSON data.
            target: `sim-cpu`, `sim-gpu`, `fake:DEVICE[@SCALE]` or, if allowed, `ibm:DEVICE`.
            params: What differs from the manifest's defaults.
            seed: Seeds the run.
            on_event: Called with each of the SDK's events.

        Returns:
            What `qsolve.run_workflow` would. A run that sent no circuit, or whose solution
            contradicts its claim, comes with a warning that says so.

        Raises:
            QassayError: Lint found an error, the input or the workflow is at fault, its result was
                refused, or a limit was reached.
        """
        self._connection.prepare("runner")
        from qassay.files.workflow_files import read_workflow
        from qassay_wire.workflows import model_from_proto, run_request
        from qsolve.host.runs import RunOutput

        request = run_request(input, target=target, params=params, seed=seed)
        request.workflow.CopyFrom(read_workflow(folder))
        last = self._follow("RunWorkflow", request, target, on_event)
        return model_from_proto(last.output, RunOutput)

    def estimate(
        self,
        folder: Folder,
        input: Mapping[str, Any],
        *,
        target: str = "sim-cpu",
        params: Mapping[str, Any] | None = None,
    ) -> "Estimate":
        """Asks a workflow, in the sandbox, what a run would send.

        Args:
            folder, input, target, params: As for `run`.

        Returns:
            The workflow's own count of qubits, circuits and shots.

        Raises:
            QassayError: As for `run`.
        """
        self._connection.prepare("runner")
        from qassay.files.workflow_files import read_workflow
        from qassay.v1.runner_pb2 import EstimateWorkflowRequest
        from qassay.v1.runner_pb2_grpc import RunnerServiceStub
        from qassay_wire.workflows import model_from_proto, run_request
        from qsolve.host.runs import Estimate

        request = EstimateWorkflowRequest(run=run_request(input, target=target, params=params))
        request.run.workflow.CopyFrom(read_workflow(folder))
        with self._connection.channel("runner") as channel:
            response = RunnerServiceStub(channel).EstimateWorkflow(request)
        return model_from_proto(response.estimate, Estimate)

    def test(
        self, folder: Folder, *, target: str = "sim-cpu", on_event: "Sink | None" = None
    ) -> "BenchmarkReport":
        """Runs a workflow's cases, each as `run` would, and applies the gates.

        Args:
            folder: As for `run`.
            target: For the cases that name none.
            on_event: Called with the events of each run.

        Returns:
            Each case's outcome, and whether the workflow `passed`.

        Raises:
            QassayError: Lint found an error, or a limit on the whole job was reached. A case that
                fails is part of the report.
        """
        self._connection.prepare("runner")
        from qassay.files.workflow_files import read_workflow
        from qassay.v1.runner_pb2 import ValidateWorkflowRequest
        from qassay_wire.workflows import model_from_proto
        from qsolve.host.runs import BenchmarkReport

        request = ValidateWorkflowRequest(workflow=read_workflow(folder), target=target)
        last = self._follow("ValidateWorkflow", request, target, on_event)
        return model_from_proto(last.report, BenchmarkReport)

    def _follow(self, method: str, request: object, target: str, on_event: "Sink | None") -> Any:
        """Calls a streaming method of the runner, and returns its last message.

        Jobs that it leaves at IBM are named, even if the server is lost or a signal ends the call.
        As in the SDK, an error in `on_event` does not disturb the run.
        """
        import logging

        from qassay.v1.runner_pb2_grpc import RunnerServiceStub
        from qassay_wire.provider_jobs import ProviderJobs
        from qassay_wire.workflows import event_from_proto
        from qsolve.host.runs import before_ending_signals

        jobs = ProviderJobs()

        def log_unfinished() -> None:
            while jobs.unfinished:
                logging.getLogger("qassay").warning(jobs.unfinished.popitem()[1])

        is_billed = target.startswith("ibm:")
        try:
            with (
                before_ending_signals(log_unfinished) if is_billed else contextlib.nullcontext(),
                self._connection.channel("runner") as channel,
            ):
                for response in getattr(RunnerServiceStub(channel), method)(request):
                    jobs.note(response.event)
                    if on_event and response.HasField("event"):
                        with contextlib.suppress(Exception):
                            on_event(event_from_proto(response.event))
        except QassayError as error:
            raise jobs.named_in(error) from None
        except BaseException:
            log_unfinished()
            raise
        return response
