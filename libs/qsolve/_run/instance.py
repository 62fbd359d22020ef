"""Calls a workflow's methods, and returns plain replies for the driver to check."""

import contextvars
import copy
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from qsolve import events
from qsolve._errors import (
    InvalidSolution,
    MethodUnavailable,
    WorkflowCrash,
    WorkflowError,
    describe,
)
from qsolve._folder.manifest import LoadedWorkflow
from qsolve._plain import capped_details, finite, pack, plain, unpack
from qsolve._results import Estimate
from qsolve._run.importing import import_class
from qsolve._run.patching import forbid_patching
from qsolve._run.replies import MAX_LABEL_LENGTH
from qsolve._threads import single_threaded
from qsolve._workflow import Context, Outcome, Workflow

if TYPE_CHECKING:
    from qsolve._targets.dispatch import Dispatcher


class LocalInstance:
    """A `WorkflowInstance` in this process, which keeps the outcomes as they were returned.

    Args:
        dispatcher: Where the circuits go. Only `run` needs one.
        checkpoint: Called after each call into the workflow and at each of its events. It raises
            to stop the run.
    """

    workflow: Workflow

    def __init__(
        self,
        loaded: LoadedWorkflow,
        dispatcher: "Dispatcher | None" = None,
        *,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> None:
        self._loaded = loaded
        self._dispatcher = dispatcher
        self._checkpoint = checkpoint
        self._outcomes: dict[str, Outcome] = {}
        self._sampled: dict[str, list[Any]] = {}

    def build(self, input: Any, params: dict[str, Any], /) -> int:
        # A second instance runs this code too, so a patch made here would fake its rechecks.
        sender = self._dispatcher or self
        with forbid_patching({"qsolve", type(sender).__module__.partition(".")[0]}):
            with self._calling():
                workflow_class = import_class(self._loaded)
            with self._calling():  # Again, for the thread pools that the import loaded.
                try:
                    self.workflow = workflow_class(copy.deepcopy(input), copy.deepcopy(params))
                except (ValueError, KeyError, TypeError, IndexError) as error:
                    message = f"Could not set up the problem from this input: {error}"
                    raise WorkflowError(message) from error
                return int(self.workflow.size())

    def run(self, method_id: str, seed: int, target: str, /) -> dict[str, Any]:
        [role] = (m.role for m in self._loaded.manifest.methods if m.id == method_id)
        name = f"classical_{method_id.replace('-', '_')}" if role == "classical" else role
        method = getattr(self.workflow, name, None)
        if not callable(method):
            raise WorkflowError(
                f"method {method_id!r} is declared in the manifest "
                f"but the workflow has no `{name}` method"
            )
        context = self._context(seed, target)
        with self._calling():
            try:
                outcome = method(context)
                if not isinstance(outcome, Outcome):
                    raise WorkflowError(
                        f"method {method_id!r} must return an Outcome, got {type(outcome).__name__}"
                    )
            except MethodUnavailable as error:
                return {"unavailable": str(error).strip() or "not available for this input"}
            except Exception as error:
                if role != "classical":
                    raise
                return {"unavailable": f"failed: {describe(error)}"}
            given = [] if outcome.samples is None else list(outcome.samples)
            samples = _usable_samples(given)
            self._outcomes[method_id] = outcome
            self._sampled[method_id] = [sample["solution"] for sample in samples]
            reply = _method_reply(outcome, samples, with_details=role == "quantum")
            return reply | {"dropped_samples": len(given) - len(samples)}

    def recheck(self, method_id: str, /) -> list[dict[str, Any]]:
        solution = self._outcomes[method_id].solution
        with self._calling():
            own = [] if solution is None else [self._evaluation(solution, InvalidSolution)]
            return own + [self._evaluation(s, Exception) for s in self._sampled[method_id]]

    def evaluate(self, solutions: list[Any], /) -> list[dict[str, Any]]:
        with self._calling():
            return [self._evaluation(unpack(solution), Exception) for solution in solutions]

    def answer(self, method_id: str, /) -> dict[str, Any]:
        with self._calling():
            try:
                return {"answer": plain(self.workflow.answer(self._outcomes[method_id]))}
            except Exception as error:
                return {"error": describe(error)}

    def summary(self) -> str:
        manifest = self._loaded.manifest
        quantum = self._outcomes[manifest.method_with_role("quantum").id]
        reference = self._outcomes[manifest.method_with_role("reference").id]
        with self._calling():
            return str(self.workflow.summary(quantum, reference) or "")

    def estimate(self, target: str, /) -> Any:
        with self._calling():
            estimate: object = self.workflow.estimate(target)
        if estimate is None:
            return None
        if not isinstance(estimate, Estimate):
            raise WorkflowError(
                f"estimate() must return an Estimate or None, got {type(estimate).__name__}"
            )
        return plain(dict(estimate))

    @contextmanager
    def _calling(self) -> Iterator[None]:
        try:
            with single_threaded():
                yield
        except SystemExit as error:  # Left alone, sys.exit(0) would end a check as a success.
            raise WorkflowCrash(describe(error)) from error
        self._checkpoint()

    def _context(self, seed: int, target: str) -> Context:
        from qsolve.bridge import QsolveBackend, QsolveEstimator, QsolveSampler

        assert self._dispatcher is not None, "an instance needs a dispatcher to run a method"
        captured = contextvars.copy_context()  # The method's threads can then emit too.

        def emit(type: str, /, **data: Any) -> None:
            captured.copy().run(events.emit, type, **data)
            self._checkpoint()

        backend = QsolveBackend(self._dispatcher, seed=seed)
        return Context(
            seed=seed,
            target=target,
            backend=backend,
            sampler=QsolveSampler(backend),
            estimator=QsolveEstimator(backend),
            emit=emit,
            report_mitigation=self._dispatcher.report_mitigation,
        )

    def _evaluation(self, solution: Any, tolerated: type[Exception]) -> dict[str, Any]:
        try:
            value = finite(float(self.workflow.evaluate(solution)))
        except tolerated as error:
            return {"invalid": str(error) if type(error) is InvalidSolution else describe(error)}
        return (
            {"invalid": "its value is not a finite number"} if value is None else {"value": value}
        )


def _usable_samples(given: list[Any]) -> list[Mapping[str, Any]]:
    return [
        sample
        for sample in given
        if isinstance(sample, Mapping)
        and "solution" in sample
        and (p := finite(sample.get("p"))) is not None
        and p >= 0
    ]


def _method_reply(
    outcome: Outcome, samples: list[Mapping[str, Any]], *, with_details: bool
) -> dict[str, Any]:
    objective, stderr = finite(outcome.objective), finite(outcome.stderr)
    if objective is None:
        return {"unavailable": f"its objective is not a finite number: {outcome.objective}"}
    if outcome.stderr is not None and (stderr is None or stderr < 0):
        return {"unavailable": f"its stderr is not a finite number >= 0: {outcome.stderr}"}
    reply: dict[str, Any] = {"objective": objective, "stderr": stderr}

    def packed(solution: Any) -> Any:
        try:
            return pack(solution)
        except TypeError as error:
            reply["unpackable"] = str(error)
            return "unpackable"

    reply["solution"] = packed(outcome.solution)
    reply["samples"] = [
        {"solution": packed(sample["solution"]), "p": float(sample["p"]), "label": _label(sample)}
        for sample in samples
    ]
    if with_details:
        details = {} if outcome.details is None else plain(outcome.details)
        n_test = details.get("n_test") if isinstance(details, dict) else None
        reply["n_test"] = finite(n_test) if type(n_test) in (int, float) else None
        reply["details"] = capped_details(details)
    return reply


def _label(sample: Mapping[str, Any]) -> str:
    label = sample.get("label")
    text = json.dumps(plain(sample["solution"])) if label in (None, "") else str(label)
    return text[:MAX_LABEL_LENGTH]
