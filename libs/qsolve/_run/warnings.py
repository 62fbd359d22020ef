"""Warns about a run's figures that follow Qsolve's rules but may mislead."""

from collections.abc import Iterator

from qsolve._results import Result
from qsolve._run.methods import MethodRun, unpackable_message
from qsolve._run.request import RunRequest

_NEAR_ZERO = 1e-6
# Weights that were rounded for display still count as complete.
_COMPLETE_WEIGHT = 0.999


def result_warnings(request: RunRequest, runs: list[MethodRun], result: Result) -> Iterator[str]:
    """Yields each warning that applies to a finished run."""
    manifest = request.loaded.manifest
    is_error_rate = manifest.metric.kind == "error_rate"
    if missing := _undeclared_target(request):
        yield f"The manifest does not offer the target {request.target}. Add {missing}."
    if abs(result.baseline_objective) < _NEAR_ZERO and result.gap != 0:
        figures = "gap means" if is_error_rate else "gap and accuracy mean"
        yield (
            f"The reference value is {result.baseline_objective:.3g}, so the relative {figures} "
            "little. Bound the difference with expect.max_abs_error and metric.tolerance_abs."
        )
    for run in runs:
        method = run.result
        if method.role == "quantum" and not method.dispatches:
            yield f"The quantum method {method.id} sent no circuit, which fails the gates."
        if method.role == "quantum" and is_error_rate and (run.reply.n_test or 0) < 1:
            yield "The error rate has no interval. Put n_test in the quantum method's details."
        if method.claimed is not None:
            yield (
                f"Method {method.id} claimed {method.claimed:.10g}, which its solution does not "
                "give. Report the value of evaluate(solution)."
            )
        if method.p_reference is not None and run.sample_weight < _COMPLETE_WEIGHT:
            yield (
                f"Method {method.id}'s samples hold {run.sample_weight:.1%} of the probability and "
                f"were rescaled, so p_reference is {method.p_reference:.3g} where they show only "
                f"{method.p_reference * run.sample_weight:.3g}. Return every sample."
            )
        if dropped := run.reply.dropped_samples:
            yield (
                f"{dropped:,} of method {method.id}'s {dropped + len(run.reply.samples):,} samples "
                'were ignored. Give a list of {"solution": ..., "p": ...}, each p a number >= 0.'
            )
        if run.reply.unpackable:
            yield unpackable_message(run)


def _undeclared_target(request: RunRequest) -> str:
    """Returns the entry that `targets` lacks. A `fake:` target needs none."""
    targets = request.loaded.manifest.targets
    simulator = {"sim-cpu": "cpu", "sim-gpu": "gpu"}.get(request.target)
    if simulator and simulator not in targets.simulators:
        return f"{simulator} to targets.simulators"
    if request.target.startswith("ibm:") and "ibm" not in targets.qpu:
        return "ibm to targets.qpu"
    return ""
