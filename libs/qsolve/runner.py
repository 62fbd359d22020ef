"""Runs a workflow, or estimates a run, in this process."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qsolve import events
from qsolve._errors import WorkflowError
from qsolve._folder.manifest import LoadedWorkflow
from qsolve._results import Estimate, RunOutput, Sink
from qsolve._run.driver import build, drive_estimate, drive_run, open_target
from qsolve._run.instance import LocalInstance
from qsolve._run.limits import RunLimits
from qsolve._run.request import prepare, validate_input
from qsolve._workflow import Workflow

if TYPE_CHECKING:
    from qsolve.backends import Backend

__all__ = ["RunOutput", "WorkflowError", "estimate_run", "run_workflow", "validate_input"]


def run_workflow(
    workflow_dir: str | Path,
    input: Any,
    *,
    target: str = "sim-cpu",
    params: Mapping[str, Any] | None = None,
    seed: int = 0,
    backend: "Backend | None" = None,
    commit_sha: str | None = None,
    image_digest: str | None = None,
    on_event: Sink | None = None,
) -> RunOutput:
    """Runs every method of a workflow on one input, and rechecks what they report.

    The workflow's code runs in this process, with no sandbox.

    Args:
        workflow_dir: The folder that holds `qsolve.yaml`.
        input: Data that fits the input schema.
        target: `sim-cpu`, `sim-gpu`, `fake:<device>[@scale]` or `ibm:<device>`.
        params: Overrides of the manifest's parameters.
        seed: Seeds the circuits, and reaches the methods as `ctx.seed`.
        backend: Runs the circuits instead of `target`, which the methods are still told.
        commit_sha: Recorded in the provenance.
        image_digest: Likewise.
        on_event: Called with each progress event.

    Raises:
        FileNotFoundError, ValueError: As `load_workflow` does.
        WorkflowError: The input, a parameter, the target or the workflow is at fault. Any other
            exception is a crash in the workflow's code, passed on unchanged.
    """
    request = prepare(workflow_dir, input, target=target, params=params, seed=seed)
    backend, executor = open_target(request, backend)
    limits = RunLimits(request.loaded.manifest.resources)
    executor.checkpoint = limits.check
    instance = LocalInstance(request.loaded, executor, checkpoint=limits.check)
    with nullcontext() if on_event is None else events.capture(on_event), limits.interrupting():
        return drive_run(
            request, backend, executor, instance, commit_sha=commit_sha, image_digest=image_digest
        )


def estimate_run(
    workflow_dir: str | Path,
    input: Any,
    *,
    target: str = "sim-cpu",
    params: Mapping[str, Any] | None = None,
) -> Estimate:
    """Returns what `run_workflow` would send. It constructs the workflow and runs no method."""
    request = prepare(workflow_dir, input, target=target, params=params)
    limits = RunLimits(request.loaded.manifest.resources)
    with limits.interrupting():
        return drive_estimate(request, LocalInstance(request.loaded, checkpoint=limits.check))


def _instantiate(loaded: LoadedWorkflow, input: Any, params: dict[str, Any]) -> Workflow:
    """Constructs a workflow without validating its input. Workflows' own tests import this."""
    instance = LocalInstance(loaded)
    build(instance, loaded.manifest, input, params)
    return instance.workflow
