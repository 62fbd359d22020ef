"""Runs a workflow's cases and the eight gates of `qsolve test`, here or in a sandbox."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qsolve._errors import WorkflowError, describe
from qsolve._folder.files import read_json
from qsolve._folder.manifest import LoadedWorkflow, load_workflow
from qsolve._folder.repository import CASES_FILE
from qsolve._results import CircuitStats, Estimate, RunOutput
from qsolve._run.provenance import without_times
from qsolve._run.request import validate_input
from qsolve._validation.cases import BenchmarkReport, Case, CaseResult, Gate, load_cases
from qsolve._validation.expectations import check_estimate, check_quality, missed_objective

FLOAT_NOISE = 1e-8


@dataclass(frozen=True)
class _CaseRun:
    case: Case
    input: Any
    target: str
    output: RunOutput

    @property
    def sent(self) -> CircuitStats | None:
        quality = self.output.result.quality
        return quality.circuit if quality else None


def run_gates(
    root: str | Path,
    target: str,
    *,
    run: Callable[..., RunOutput],
    estimate: Callable[..., Estimate],
) -> BenchmarkReport:
    """Runs the cases and the gates. An Exception from `run` or `estimate` fails only its part.

    Args:
        run: Like `run_workflow` without the folder. Nothing may be left over from an earlier run.
        estimate: Likewise for `estimate_run`.

    Raises:
        FileNotFoundError, ValueError: The manifest, a schema or a case does not load.
    """
    started = time.perf_counter()
    loaded = load_workflow(root)
    manifest, cases = loaded.manifest, load_cases(loaded.root)
    results, completed = [], []
    for case in cases:
        case_target = case.target or target
        try:
            input = case.load_input(loaded.root)
            output = run(input, target=case_target, params=case.params, seed=case.seed)
        except Exception as error:
            results.append(
                CaseResult(name=case.name, passed=False, target=case_target, error=describe(error))
            )
        else:
            completed.append(_CaseRun(case, input, case_target, output))
            results.append(_judge(completed[-1]))
    passed = sum(result.passed for result in results)
    gates = [
        Gate("manifest", True, f"{manifest.name} v{manifest.version}"),
        _example_inputs(loaded),
        Gate("benchmark_cases", bool(cases), f"{len(cases)} case(s) in {CASES_FILE}"),
        Gate("methods_declared", len(manifest.methods) >= 2, f"{len(manifest.methods)} methods"),
        _fidelity_checked(cases, target),
        Gate("cases_pass", 0 < passed == len(results), f"{passed}/{len(results)} passed"),
    ]
    if completed:
        gates += [_reproducible(completed[0], run), _estimate_honest(completed[0], estimate)]
    return BenchmarkReport(
        workflow=manifest.name,
        version=manifest.version,
        target=target,
        passed=all(gate.passed for gate in gates),
        gates=gates,
        cases=results,
        total_time_s=time.perf_counter() - started,
        warnings=list(_shared_seeds(completed)),
    )


def example_problems(loaded: LoadedWorkflow) -> Iterator[str]:
    """Yields `<path>: <cause>` for each example input that is unreadable or invalid."""
    for path in loaded.manifest.inputs.examples:
        try:
            validate_input(loaded, read_json(loaded.root, path))
        except (ValueError, WorkflowError) as error:
            yield f"{path}: {error}"


def _judge(done: _CaseRun) -> CaseResult:
    expect, result, provenance = done.case.expect, done.output.result, done.output.provenance
    mitigation = result.quality.mitigation if result.quality else None
    error = check_quality(expect, result) or missed_objective(expect, result)
    return CaseResult(
        name=done.case.name,
        passed=not error,
        target=done.target,
        gap=result.gap,
        abs_error=abs(result.objective - result.baseline_objective),
        objective=result.objective,
        baseline_objective=result.baseline_objective,
        fidelity=mitigation.fidelity_mitigated if mitigation else None,
        postselection=mitigation.postselection_rate if mitigation else None,
        exec_time_s=provenance.exec_time_s,
        shots=provenance.shots,
        error=error or None,
        warnings=done.output.warnings,
    )


def _example_inputs(loaded: LoadedWorkflow) -> Gate:
    count = len(loaded.manifest.inputs.examples)
    problems = "; ".join(example_problems(loaded)) if count else "list one in inputs.examples"
    return Gate("example_inputs", not problems, problems or f"{count} example(s) valid")


def _fidelity_checked(cases: list[Case], target: str) -> Gate:
    names = [
        case.name
        for case in cases
        if case.expect.min_fidelity is not None
        and (case.target or target).startswith(("fake:", "ibm:"))
    ]
    advice = "add a case with expect.min_fidelity and a noisy target such as fake:fez"
    return Gate("fidelity_checked", bool(names), ", ".join(names) if names else advice)


def _reproducible(first: _CaseRun, run: Callable[..., RunOutput]) -> Gate:
    case = first.case
    try:
        again = run(first.input, target=first.target, params=case.params, seed=case.seed)
    except Exception as error:
        return Gate("reproducible", False, f"the second run failed: {describe(error)}")
    if again.provenance.result_hash == first.output.provenance.result_hash:
        return Gate("reproducible", True, f"{case.name} gave the same result_hash twice")
    difference = next(
        _differences(without_times(first.output.result), without_times(again.result)), None
    )
    if difference is None:
        return Gate("reproducible", True, f"{case.name} differs only by floating-point noise")
    return Gate(
        "reproducible",
        False,
        f"two runs of {case.name} differ at {difference}. Seed every generator with ctx.seed.",
    )


def _differences(a: Any, b: Any, path: str = "result") -> Iterator[str]:
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        for key in a:
            yield from _differences(a[key], b[key], f"{path}.{key}")
    elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        for index, (x, y) in enumerate(zip(a, b, strict=True)):
            yield from _differences(x, y, f"{path}[{index}]")
    elif not _same_value(a, b):
        yield f"{path}: {a!r:.60} and {b!r:.60}"


def _same_value(a: Any, b: Any) -> bool:
    if isinstance(a, float) and isinstance(b, float):
        both_nan = math.isnan(a) and math.isnan(b)
        return both_nan or math.isclose(a, b, rel_tol=FLOAT_NOISE, abs_tol=FLOAT_NOISE)
    return bool(a == b)


def _estimate_honest(first: _CaseRun, estimate: Callable[..., Estimate]) -> Gate:
    try:
        quoted = estimate(first.input, target=first.target, params=first.case.params)
    except Exception as error:
        return Gate("estimate_honest", False, f"estimate() failed: {describe(error)}")
    return Gate("estimate_honest", *check_estimate(quoted, first.sent))


def _shared_seeds(completed: list[_CaseRun]) -> Iterator[str]:
    """Yields a warning for each pair of cases that look like independent trials and are not."""
    for low, high in itertools.combinations(sorted(completed, key=lambda c: c.case.seed), 2):
        if (
            low.sent is not None
            and 0 < high.case.seed - low.case.seed < low.sent.circuits
            and (low.input, low.target, low.case.params)
            == (high.input, high.target, high.case.params)
        ):
            yield (
                f"Cases {low.case.name} and {high.case.name} differ only in their seeds, and share "
                f"circuit seeds. Set them at least {low.sent.circuits} apart."
            )
