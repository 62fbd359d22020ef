"""What a gradient engine is given, and the record by which it offers itself."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar, cast

from qassay_engine.cost import Cost
from qassay_engine.draws import Init, Spread
from qassay_engine.gradients.pauli_class import outside_pauli_class
from qassay_engine.gradients.result import GradientStatistics, NumberKind
from qassay_engine.resources import Resources

_Plan = TypeVar("_Plan")


class GradientSettings(NamedTuple):
    """How to draw parameters, and which engines may be used. `auto` allows them all.

    With `budget_seconds`, fewer draws are made if that many are predicted to take longer, and
    an engine that cannot keep to it is not used.
    """

    sample_count: int = 200
    seed: int = 0
    init: Init | Spread = "uniform"
    method: Literal["auto", "sampling", "ppe"] = "auto"
    budget_seconds: float = math.inf


class GradientProblem:
    """A cost with its settings. It keeps what engines work out about it, so that is done once."""

    def __init__(self, cost: Cost, settings: GradientSettings) -> None:
        self.cost, self.settings = cost, settings
        self._plans: dict[object, Any] = {}

    @cached_property
    def pauli_class_obstacle(self) -> str | None:
        return outside_pauli_class(self.cost.lowered, self.settings.init)

    def plan(self, make: Callable[[Cost], _Plan]) -> _Plan:
        """Returns `make(cost)`, which is called only the first time."""
        if make not in self._plans:
            self._plans[make] = make(self.cost)
        return cast(_Plan, self._plans[make])


class GaveUpError(Exception):
    """An engine stopped part of the way through. The message is a clause that says why."""


@dataclass(frozen=True, kw_only=True)
class GradientEngine:
    """One way to compute the statistics. Each module in `engines` defines one, as `ENGINE`.

    Attributes:
        title: Its name at the start of a sentence.
        method: The setting, besides `auto`, that allows it. It is `auto` if no other should.
        rank: Of the engines that are predicted to be quick, the lowest rank is tried first.
        number_kinds: The kinds of number that its results may state.
        obstacle: Returns a clause that says what stops it, or None if nothing does.
        predicted_seconds: Its time on one core, from constants and never from a clock. It is
            None for an engine that limits its own work, which always counts as quick.
        run: Computes the statistics, or raises `GaveUpError`.
        reason: Returns the sentence that ends `engine_reason` if its result is used.
        shortfall: Returns a sentence if a result is so poor that another engine should be tried.
        slow_to_plan: Whether even predicting its time should wait until others have been tried.
        progress_share: How much of the remaining progress it takes if others are allowed too.
        extra_operations: The operations other than gates that it honours. It is given no others.
    """

    title: str
    method: str
    rank: int
    number_kinds: tuple[NumberKind, ...]
    obstacle: Callable[[GradientProblem], str | None]
    predicted_seconds: Callable[[GradientProblem], float] | None
    run: Callable[[GradientProblem, Resources], GradientStatistics]
    reason: Callable[[GradientProblem], str]
    shortfall: Callable[[GradientStatistics], str | None] = lambda statistics: None
    slow_to_plan: Callable[[GradientProblem], bool] = lambda problem: False
    progress_share: float = 1.0
    extra_operations: tuple[str, ...] = ()
