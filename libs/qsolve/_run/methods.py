"""Runs one of a workflow's methods, and rechecks its value, its samples and its answer."""

import math
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from qsolve._errors import ResultRefused
from qsolve._folder.manifest import MethodSpec
from qsolve._folder.schemas import mismatch
from qsolve._results import MethodResult
from qsolve._run.replies import (
    AnswerReply,
    EvaluationReply,
    MethodReply,
    WorkflowInstance,
    validated,
)
from qsolve._run.request import RunRequest

if TYPE_CHECKING:
    from qsolve._metering.executor import Executor

_CLAIM_TOLERANCE = 1e-6
_TOP_OUTCOME_COUNT = 5


@dataclass
class MethodRun:
    """A method's result so far, its reply, and the evaluations of `reply.solutions()`."""

    result: MethodResult
    reply: MethodReply
    evaluations: list[EvaluationReply] = field(default_factory=list)

    @property
    def sample_weight(self) -> float:
        """The sum of its samples' `p`, before rescaling."""
        return sum(sample.p for sample in self.reply.samples)


def run_method(
    request: RunRequest, spec: MethodSpec, instance: WorkflowInstance, executor: "Executor"
) -> MethodRun:
    """Runs a method, with the target open to it only if it is the quantum one."""
    sent_before, started = executor.circuits, time.perf_counter()
    executor.open_to(spec.id, spec.role == "quantum")
    try:
        reply = validated(MethodReply, instance.run(spec.id, request.seed, request.target))
    finally:
        executor.open_to(spec.id, False)
    result = MethodResult(
        **spec.model_dump(),
        seconds=round(time.perf_counter() - started, 3),
        dispatches=executor.circuits - sent_before,
        unavailable=reply.unavailable,
    )
    if reply.unavailable:
        return MethodRun(result, MethodReply(unavailable=reply.unavailable))
    evaluations = _evaluations(instance.recheck(spec.id), len(reply.solutions()))
    value: float | None = reply.objective
    if reply.solution is not None:
        value = evaluations[0].value
        if value is None or not _agree(reply.objective, value):
            result.claimed = reply.objective
    if value is None:
        result.unavailable = f"its solution is invalid: {evaluations[0].invalid}"
    else:
        result.unavailable = _take_answer(request, instance, result)
    if not result.unavailable:
        result.value, result.stderr = value, reply.stderr
        result.verified = "reported" if reply.solution is None else "recomputed"
    return MethodRun(result, reply, evaluations)


def _take_answer(request: RunRequest, instance: WorkflowInstance, result: MethodResult) -> str:
    """Stores a method's answer if it is valid. Returns why the method is unavailable, or ""."""
    reply = validated(AnswerReply, instance.answer(result.id))
    if reply.error:
        problem = f"answer() failed: {reply.error}"
    elif violation := answer_violation(request, reply.answer):
        problem = f"its answer breaks the output schema: {violation}"
    else:
        assert isinstance(reply.answer, dict)
        result.answer = reply.answer
        return ""
    # The quantum answer is asked for again at the end, where a failure fails the run.
    return "" if result.role == "quantum" else problem


def answer_violation(request: RunRequest, answer: object) -> str:
    """Returns how an answer breaks the output schema, or ""."""
    if found := mismatch(request.loaded.output_schema, answer):
        path, message = found
        return f"{message} (at {path})"
    return "" if isinstance(answer, dict) else f"answer() must return a dict, got {answer!r:.60}"


def score_samples(run: MethodRun, reference: float) -> None:
    """Fills in what a method's samples show, with their weights rescaled to sum to 1."""
    samples, total = run.reply.samples, run.sample_weight
    if not 0 < total < math.inf:
        return
    valid = [
        (sample.p, evaluation.value)
        for sample, evaluation in zip(samples, run.evaluations[-len(samples) :], strict=True)
        if evaluation.value is not None
    ]
    as_good = reference + 1e-9 * max(1.0, abs(reference))
    run.result.valid_fraction = sum(p for p, _ in valid) / total
    run.result.p_reference = sum(p for p, value in valid if value <= as_good) / total
    run.result.top_outcomes = [
        {"outcome": sample.label, "p": sample.p / total}
        for sample in sorted(samples, key=lambda sample: -sample.p)[:_TOP_OUTCOME_COUNT]
    ]


def confirm(request: RunRequest, runs: list[MethodRun], second: WorkflowInstance) -> list[str]:
    """Evaluates every solution and sample again, on a fresh instance, and returns any warnings.

    If that instance can evaluate nothing, its classical methods are run first, since they may
    set up what `evaluate` reads. The quantum method never runs on it.

    Raises:
        ResultRefused: A value differs by more than a claim may, or only one side has a value.
    """
    classical_ids = [run.result.id for run in runs if run.result.role != "quantum"]
    runs = [run for run in runs if run.evaluations]
    for run in runs:
        if run.reply.unpackable:
            raise ResultRefused(unpackable_message(run))
    if not runs:
        return []

    def evaluate_all() -> list[list[EvaluationReply]]:
        return [
            _evaluations(second.evaluate(r.reply.solutions()), len(r.evaluations)) for r in runs
        ]

    second.build(request.input, request.params)
    found, warnings = evaluate_all(), []
    if not _any_value(found) and _any_value([run.evaluations for run in runs]):
        for method_id in classical_ids:
            second.run(method_id, request.seed, request.target)
        found = evaluate_all()
        warnings.append(
            "evaluate() works only after the classical methods have run, so the fresh check ran "
            "them too, and could not catch them tampering with it."
        )
    for run, fresh in zip(runs, found, strict=True):
        first_sample = len(fresh) - len(run.reply.samples)
        for index, (before, after) in enumerate(zip(run.evaluations, fresh, strict=True)):
            if before.value == after.value or (
                before.value is not None
                and after.value is not None
                and _agree(before.value, after.value)
            ):
                continue
            what = "solution" if index < first_sample else f"sample {index - first_sample}"
            raise ResultRefused(
                f"The result is refused: method {run.result.id}'s {what} gave {_shown(before)} "
                f"during the run, but {_shown(after)} when re-evaluated in a fresh process. "
                "evaluate() must depend only on the solution, the input and the parameters."
            )
    return warnings


def _any_value(evaluations: list[list[EvaluationReply]]) -> bool:
    return any(evaluation.value is not None for each in evaluations for evaluation in each)


def unpackable_message(run: MethodRun) -> str:
    """Returns why a method's solutions cannot be evaluated in another process."""
    return (
        f"Method {run.result.id}'s solutions cannot be re-evaluated in a fresh process, so a "
        f"sandboxed run refuses them: {run.reply.unpackable[:200]}. "
        "Use numbers, text, lists and dictionaries."
    )


def _evaluations(reply: object, count: int) -> list[EvaluationReply]:
    evaluations = validated(list[EvaluationReply], reply)
    if len(evaluations) != count:
        raise ResultRefused(
            f"The workflow's process evaluated {len(evaluations)} solutions of {count}. "
            "Workflow code must not alter the qsolve package."
        )
    return evaluations


def _agree(claimed: float, recomputed: float) -> bool:
    return abs(claimed - recomputed) <= _CLAIM_TOLERANCE * max(1.0, abs(recomputed))


def _shown(evaluation: EvaluationReply) -> str:
    if evaluation.value is None:
        return f"no value ({evaluation.invalid[:200]})"
    return f"{evaluation.value:.10g}"
