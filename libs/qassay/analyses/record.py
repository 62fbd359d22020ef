"""The record that tells the client how to show and verify one analysis's result."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

from qassay._display.quantities import Quantity
from qassay._views.base import Json, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ResultView = TypeVar("ResultView", bound=View)
Tone: TypeAlias = Literal["good", "neutral", "caution", "bad"]
# Runs one analysis again with some of its settings changed, and returns its result, if any.
RunAgain: TypeAlias = Callable[[Json], Json | None]

# How far another processor may move a number of size 1.
UNIT_ROUNDING = 1e-12

_NOT_EXPORTED = Quantity("warning", note="Its numbers are only in the JSON.")
_TONES: tuple[Tone, ...] = ("good", "neutral", "caution", "bad")


class Remark(NamedTuple):
    """A sentence or two for the verdict at the top of a page. The tone sets its colour."""

    text: str
    tone: Tone = "neutral"


def gravest(remarks: Iterable[Remark]) -> Remark:
    return max(remarks, key=lambda remark: _TONES.index(remark.tone))


class ComparedNumber(NamedTuple):
    """A number of a rerun that differs from the saved one.

    Attributes:
        result, path: The analysis's result, and the keys and indices that lead to the number.
        size: Its absolute value.
        cost_rounding: How far another processor may move a value of the cost.
    """

    result: Json
    path: tuple[str | int, ...]
    size: float
    cost_rounding: float


@dataclass(frozen=True, kw_only=True)
class VerificationRules:
    """What `verify` must know of a result. It reads JSON, since a saved file may have any shape.

    Attributes:
        rounding: How far another processor may move a number, beyond the relative tolerance.
        conclusions: The fields whose differences are listed first.
        maps: The fields whose keys are data, so that a missing key is never a new field.
        chaotic_fields: The fields in which another processor's rounding can grow without limit.
        was_cut_short: Whether the result says that it ran out of time or memory.
        repeat: Given the saved result, the rerun's and a `RunAgain`, returns a result to compare
            in place of the rerun's, and a note on it. It returns None if the rerun's will do.
    """

    rounding: Callable[[ComparedNumber], float] = lambda _: 0
    conclusions: tuple[str, ...] = ("finding",)
    maps: tuple[str, ...] = ()
    chaotic_fields: tuple[str, ...] = ()
    was_cut_short: Callable[[Any], bool] = lambda _: False
    repeat: Callable[[Any, Json, RunAgain], tuple[Json, str] | None] = lambda *_: None


@dataclass(frozen=True, kw_only=True)
class ResultRecord(Generic[ResultView]):
    """Everything that the client knows of one analysis. Only `view` and `text` are required.

    Attributes:
        view: The result's type.
        text: Yields the lines to print, given the result and the script's code.
        quantities: Yields its numbers for CSV, LaTeX and data frames, each with its kind.
        starts_with_finding: Whether those lines open with a finding, which states its own premises.
        topic: The label of its findings on the page. By default it is the analysis's name.
        headline: Its sentence in the page's headline, given the result and the circuit's width.
        findings: What it adds to the verdict below that headline.
        template: The file in `templates/` that has its section of the page. The template is given
            `result`, all the `results`, the `figures` and the `source`. Analyses may share one.
            Without one, the section shows the text and the figures.
        template_values: Returns anything else that the template needs, by name.
        figures: The function that draws each figure, or returns None if there is nothing to draw.
        verification: How a rerun is compared with a saved result.
        uses_cost: Whether it depends on the cost. A job that does not shows no observable.
    """

    view: type[ResultView]
    text: Callable[[ResultView, str], Iterable[str]]
    quantities: Callable[[ResultView], Iterable[Quantity]] = lambda _: [_NOT_EXPORTED]
    starts_with_finding: Callable[[ResultView], bool] = lambda _: False
    topic: str | None = None
    headline: Callable[[ResultView, int], Remark] | None = None
    findings: Callable[[ResultView], Iterable[Remark]] = lambda _: ()
    template: str | None = None
    template_values: Callable[[ResultView], Mapping[str, Any]] = lambda _: {}
    figures: "Mapping[str, Callable[[ResultView], Figure | None]]" = field(default_factory=dict)
    verification: VerificationRules = VerificationRules()
    uses_cost: bool = True
