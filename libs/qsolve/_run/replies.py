"""Defines the calls that the driver makes on a workflow, and validates their replies."""

from typing import Annotated, Any, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, JsonValue, TypeAdapter

from qsolve._errors import ResultRefused
from qsolve._folder.manifest import explain

_T = TypeVar("_T")

MAX_LABEL_LENGTH = 60


class WorkflowInstance(Protocol):
    """One constructed workflow, in this process or another.

    Arguments are positional, and they and the replies survive `json.dumps` and `json.loads`
    (NaN included), so a proxy can forward any call by its name. A call raises WorkflowError for a
    failure that the user can act on. Any other exception is a crash, which a proxy raises as
    `WorkflowCrash(describe(error))`.
    """

    def build(self, input: Any, params: dict[str, Any], /) -> Any:
        """Imports and constructs the workflow, and returns its size."""

    def run(self, method_id: str, seed: int, target: str, /) -> Any:
        """Runs one method and keeps its outcome. Returns a `MethodReply`."""

    def recheck(self, method_id: str, /) -> Any:
        """Returns an `EvaluationReply` of that outcome's solution, if any, then of each sample."""

    def evaluate(self, solutions: list[Any], /) -> Any:
        """Returns an `EvaluationReply` of each packed solution from another instance."""

    def answer(self, method_id: str, /) -> Any:
        """Returns an `AnswerReply` for that method's outcome."""

    def summary(self) -> Any:
        """Returns the workflow's sentence on the quantum and reference outcomes, or ""."""

    def estimate(self, target: str, /) -> Any:
        """Returns the fields of the workflow's `Estimate`, or None."""


class _Reply(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class SampleReply(_Reply):
    """A packed solution, its weight as the method gave it, and the text that stands for it."""

    solution: Any
    p: Annotated[FiniteFloat, Field(ge=0)]
    label: Annotated[str, Field(max_length=MAX_LABEL_LENGTH)]


class MethodReply(_Reply):
    """An outcome as data, or why there is none.

    Attributes:
        solution: Packed; None if the method gave none.
        dropped_samples: How many were not in the form of a sample.
        unpackable: Why its solutions cannot leave the process. They are then placeholders.
    """

    unavailable: str = ""
    objective: FiniteFloat = 0.0
    stderr: Annotated[FiniteFloat, Field(ge=0)] | None = None
    solution: Any = None
    samples: list[SampleReply] = []
    dropped_samples: int = 0
    unpackable: str = ""
    details: JsonValue = {}
    n_test: FiniteFloat | None = None

    def solutions(self) -> list[Any]:
        """Returns what is evaluated, in the order of `WorkflowInstance.recheck`."""
        own = [] if self.solution is None else [self.solution]
        return own + [sample.solution for sample in self.samples]


class EvaluationReply(_Reply):
    """A solution's objective, or why it has none."""

    value: FiniteFloat | None = None
    invalid: str = ""


class AnswerReply(_Reply):
    """What `answer()` returned, or how it failed."""

    answer: JsonValue = None
    error: str = ""


def validated(shape: type[_T], reply: Any) -> _T:
    """Returns a reply as `shape`, or raises ResultRefused."""
    try:
        return TypeAdapter(shape).validate_python(reply)
    except ValueError as error:
        raise ResultRefused(
            f"The workflow's process sent a malformed reply ({explain(error)[:300]}). "
            "Workflow code must not alter the qsolve package."
        ) from None
