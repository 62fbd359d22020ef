"""The client's methods for workflows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from qassay._calls.arguments import Folder
from qassay._calls.connection import Connection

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
        from qassay._calls.lint_workflow import lint_workflow

        return lint_workflow(self._connection, folder)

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
        from qassay._calls.workflow_runs import run

        return run(self._connection, folder, input, target, params, seed, on_event)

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
        from qassay._calls.workflow_runs import estimate

        return estimate(self._connection, folder, input, target, params)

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
        from qassay._calls.workflow_runs import validate

        return validate(self._connection, folder, target, on_event)
