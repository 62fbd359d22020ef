"""The class that a workflow extends, what its methods are given, and what they return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from qsolve import events
from qsolve._results import Estimate

MAX_SHOTS_PER_CIRCUIT = 100_000


@dataclass
class Outcome:
    """What a method found.

    Attributes:
        solution: JSON-compatible data for `evaluate`, or None if the value cannot be recomputed.
        objective: The method's own value for it. Lower is better.
        stderr: The standard deviation of a measured objective.
        samples: Every sampled solution, as `{"solution": ..., "p": ..., "label": optional}`.
        details: Diagnostics. The quantum method's are kept in the provenance.
    """

    solution: Any
    objective: float
    stderr: float | None = None
    samples: list[dict[str, Any]] | None = None
    details: dict[str, Any] = field(default_factory=dict)


def _discard_report(*args: Any, **kwargs: Any) -> None:
    """A context made by hand has no meter to report to."""


@dataclass
class Context:
    """A method's link to its run.

    Attributes:
        seed: The seed for every random generator that the method uses.
        target: The target as the caller wrote it, such as `fake:fez@1.6`.
        backend: A Qiskit `BackendV2`. Like the next two, it serves the quantum method only.
        sampler: A Qiskit `SamplerV2`.
        estimator: A Qiskit `EstimatorV2`.
        emit: `emit(type, **data)` sends a progress event.
        report_mitigation: `(circuits, distribution, methods=(), kept=None, steps=())` declares
            the mitigated distribution of the circuits with those dispatch indices.
    """

    seed: int
    target: str
    backend: Any
    sampler: Any
    estimator: Any
    emit: Callable[..., None] = events.emit
    report_mitigation: Callable[..., None] = _discard_report


class Workflow:
    """One problem, a quantum method for it, and the classical methods it is compared with.

    A subclass also defines `classical_<id>(ctx)` for each `classical` method of its manifest,
    with the dashes of the id written as underscores.
    """

    def __init__(self, input: dict[str, Any], params: dict[str, Any]) -> None:
        """Stores the validated input and the resolved parameters."""
        self.input = input
        self.params = params

    def size(self) -> int:
        """Returns the number of qubits or variables, which the envelope limits."""
        raise NotImplementedError(f"{type(self).__name__} must define size()")

    def quantum(self, ctx: Context) -> Outcome:
        """Solves the problem with circuits sent through `ctx`."""
        raise NotImplementedError(f"{type(self).__name__} must define quantum()")

    def reference(self, ctx: Context) -> Outcome:
        """Solves the problem classically, to set the value that the quantum method must meet."""
        raise NotImplementedError(f"{type(self).__name__} must define reference()")

    def evaluate(self, solution: Any) -> float:
        """Returns a solution's objective, or raises `InvalidSolution`."""
        raise NotImplementedError(f"{type(self).__name__} must define evaluate()")

    def answer(self, outcome: Outcome) -> dict[str, Any]:
        """Returns an outcome in the form that the output schema describes."""
        raise NotImplementedError(f"{type(self).__name__} must define answer()")

    def estimate(self, target: str) -> Estimate | None:
        """Returns what a run on `target` will send, or None to accept a default."""
        return None

    def summary(self, quantum: Outcome, reference: Outcome) -> str | None:
        """Returns a sentence about the result, or None to accept a default."""
        return None
