"""Drives a workflow's run or estimate, whether its code is in this process or in a sandbox.

It runs no workflow code, and trusts no `WorkflowInstance` about circuits, shots or time:

    request = prepare(folder, input, ...)
    backend, executor = open_target(request)
    output = drive_run(request, backend, executor, instance, second=fresh_instance)

Its `stage` events go to the sink of the surrounding `events.capture`.
"""

import time
import uuid
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from qsolve import events
from qsolve._errors import LimitExceeded, ResultRefused, WorkflowError, describe
from qsolve._folder.manifest import Manifest
from qsolve._plain import capped_details, finite, plain
from qsolve._results import Estimate, Provenance, Result, RunOutput, Uncertainty
from qsolve._run.methods import MethodRun, answer_violation, confirm, run_method, score_samples
from qsolve._run.metrics import compute_metrics, relative_gap
from qsolve._run.provenance import hash_data, library_versions, without_times
from qsolve._run.replies import AnswerReply, WorkflowInstance, validated
from qsolve._run.request import RunRequest
from qsolve._run.warnings import result_warnings
from qsolve._threads import single_threaded
from qsolve._version import __version__
from qsolve.sim import RUN_OVERHEAD_S

if TYPE_CHECKING:
    from qsolve._metering.executor import Executor
    from qsolve.backends import Backend

_MAX_SUMMARY_LENGTH = 500


def open_target(
    request: RunRequest, backend: "Backend | None" = None
) -> "tuple[Backend, Executor]":
    """Returns the target's backend, or the given one, and an executor with its clock started."""
    from qsolve._metering.executor import Executor
    from qsolve.backends import get_backend

    manifest = request.loaded.manifest
    if backend is None:
        backend = get_backend(request.target)
    executor = Executor(
        backend,
        seed=request.seed,
        max_qubits=manifest.envelope.max_qubits,
        deadline=time.monotonic() + manifest.resources.timeout_s,
    )
    executor.open_to("__init__", False)
    return backend, executor


def drive_run(
    request: RunRequest,
    backend: "Backend",
    executor: "Executor",
    instance: WorkflowInstance,
    *,
    second: WorkflowInstance | None = None,
    commit_sha: str | None = None,
    image_digest: str | None = None,
) -> RunOutput:
    """Runs every method and compares them.

    Args:
        executor: From `open_target`, not yet used.
        instance: Not yet built. Its circuits go to `executor`.
        second: Another, not yet built, that evaluates the solutions again if there are any.

    Raises:
        WorkflowError: The run failed; ResultRefused if `second` disagrees with `instance`.
    """
    manifest = request.loaded.manifest
    started_at, started = datetime.now(UTC), time.perf_counter()
    with _leaving_no_job_open(backend), single_threaded():
        size = build(instance, manifest, request.input, request.params)
        warnings = _refuse_if_overlong(request, instance, size)
        events.emit("stage", stage="run", device=backend.device, target=backend.target)
        in_order = sorted(manifest.methods, key=lambda spec: spec.role == "quantum")
        by_id = {spec.id: run_method(request, spec, instance, executor) for spec in in_order}
        runs = [by_id[spec.id] for spec in manifest.methods]
        events.emit("stage", stage="compare")
        result = _compare(request, runs, instance, executor)
        if second is not None:
            warnings += confirm(request, runs, second)
    quantum = by_id[manifest.method_with_role("quantum").id]
    provenance = Provenance(
        run_id=str(uuid.uuid4()),
        workflow=manifest.name,
        version=manifest.version,
        commit_sha=commit_sha,
        image_digest=image_digest,
        sdk_version=__version__,
        versions=library_versions(),
        input_hash=hash_data(plain(request.input)),
        params=request.params,
        seed=request.seed,
        target=backend.target,
        provider=backend.provider,
        device=backend.device,
        calibration_snapshot=backend.calibration_snapshot(),
        shots=executor.shots,
        exec_time_s=time.perf_counter() - started,
        started_at=started_at.isoformat(),
        finished_at=datetime.now(UTC).isoformat(),
        result_hash=hash_data(without_times(result)),
        solver={"name": quantum.result.id, "details": capped_details(quantum.reply.details)},
    )
    warnings += [*result_warnings(request, runs, result), *executor.warnings]
    return RunOutput(result=result, provenance=provenance, warnings=warnings)


def drive_estimate(request: RunRequest, instance: WorkflowInstance) -> Estimate:
    """Builds the instance and returns its estimate for the target, or a default one."""
    size = build(instance, request.loaded.manifest, request.input, request.params)
    return _estimate(request, instance, size)


def build(
    instance: WorkflowInstance, manifest: Manifest, input: Any, params: dict[str, Any]
) -> int:
    """Constructs the workflow and returns its size, if the envelope allows that."""
    events.emit("stage", stage="build")
    size = validated(int, instance.build(input, params))
    envelope = manifest.envelope
    limit = min(envelope.max_variables, envelope.max_qubits)
    if size > limit:
        notes = f" ({envelope.notes})" if envelope.notes else ""
        raise WorkflowError(
            f"Problem has {size} variables; this workflow supports at most {limit}{notes}"
        )
    return size


def _leaving_no_job_open(backend: "Backend") -> AbstractContextManager[None]:
    """A backend whose jobs are billed has `open_jobs`, which cancels what the run leaves behind."""
    open_jobs = getattr(backend, "open_jobs", None)
    return open_jobs.during_run() if open_jobs else nullcontext()


def _estimate(request: RunRequest, instance: WorkflowInstance, size: int) -> Estimate:
    reply = instance.estimate(request.target)
    if reply is None:
        return Estimate(
            qubits=size,
            circuits_on_target=1,
            shots_on_target=int(finite(request.params.get("shots")) or 0),
            notes=["The workflow defines no estimate(), so one circuit is assumed."],
            by_default=True,
        )
    estimate = validated(Estimate, reply)
    estimate.by_default = False
    if estimate.runtime_s is not None:
        estimate.runtime_s = round(estimate.runtime_s + RUN_OVERHEAD_S, 1)
    return estimate


def _refuse_if_overlong(request: RunRequest, instance: WorkflowInstance, size: int) -> list[str]:
    """Stops a run that expects to be too slow. A broken `estimate()` only earns a warning."""
    try:
        runtime_s = _estimate(request, instance, size).runtime_s
    except (LimitExceeded, ResultRefused):
        raise
    except Exception as error:
        return [f"estimate() failed, so the run time was not predicted: {describe(error)[:300]}"]
    timeout_s = request.loaded.manifest.resources.timeout_s
    if runtime_s is not None and runtime_s > timeout_s:
        raise LimitExceeded(
            f"The run is refused: it is estimated to take {runtime_s:g} s, over the time limit of "
            f"{timeout_s} s. Use a smaller problem, or raise resources.timeout_s."
        )
    return []


def _compare(
    request: RunRequest, runs: list[MethodRun], instance: WorkflowInstance, executor: "Executor"
) -> Result:
    by_role = {run.result.role: run for run in runs}
    quantum, reference = by_role["quantum"].result, by_role["reference"].result
    if quantum.value is None or reference.value is None:
        causes = (f"{m.id}: {m.unavailable}" for m in (quantum, reference) if m.value is None)
        raise WorkflowError(
            f"the quantum method or the reference produced no result ({'; '.join(causes)})"
        )
    for run in runs:
        if run.result.value is not None:
            run.result.vs_reference = relative_gap(run.result.value, reference.value)
            score_samples(run, reference.value)
    metrics = compute_metrics(
        request.loaded.manifest.metric,
        quantum.value,
        reference.value,
        stderr=quantum.stderr,
        n_test=by_role["quantum"].reply.n_test,
    )
    reply = validated(AnswerReply, instance.answer(quantum.id))
    if reply.error:
        raise WorkflowError(f"answer() failed on the quantum result: {reply.error}")
    quality = executor.quality()
    summary = validated(str, instance.summary()) or (
        f"{quantum.title}: {quantum.value:.6g}; {reference.title}: {reference.value:.6g} "
        f"(accuracy {metrics.accuracy:.2%})."
    )
    if violation := answer_violation(request, reply.answer):
        raise WorkflowError(f"Workflow produced an invalid answer: {violation}")
    assert isinstance(reply.answer, dict)
    return Result(
        answer=reply.answer,
        objective=quantum.value,
        baseline_objective=reference.value,
        baseline_solver=reference.title,
        gap=relative_gap(quantum.value, reference.value),
        uncertainty=_uncertainty(quantum.stderr),
        summary=summary[:_MAX_SUMMARY_LENGTH],
        quality=quality,
        methods=[run.result for run in runs],
        metrics=metrics,
    )


def _uncertainty(stderr: float | None) -> Uncertainty:
    if stderr is None:
        return Uncertainty(kind="exact")
    return Uncertainty(
        kind="sampling", stderr=stderr, note="one standard deviation on the quantum value"
    )
