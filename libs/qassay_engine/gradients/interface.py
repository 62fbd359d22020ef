"""What a gradient engine is given, and the record by which it offers itself."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar, cast

from qassay_engine.cost import AnyCost, NoisyCost
from qassay_engine.draws import Init, Spread
from qassay_engine.gradients.damping import DampedCost
from qassay_engine.gradients.pauli_class import outside_pauli_class
from qassay_engine.gradients.pauli_noise import PauliNoise, read_pauli_noise
from qassay_engine.gradients.result import GradientStatistics, NumberKind
from qassay_engine.resources import Resources

_Plan = TypeVar("_Plan")


class GradientSettings(NamedTuple):
    """How to draw parameters, and which engines may be used. `auto` allows them all.

    With `budget_seconds`, fewer draws are made if that many are predicted to take longer, and
    an engine that cannot keep to it is not used. Heavy tails get up to `max_sample_count` draws.
    """

    sample_count: int = 200
    seed: int = 0
    init: Init | Spread = "uniform"
    method: Literal["auto", "sampling", "ppe"] = "auto"
    budget_seconds: float = math.inf
    max_sample_count: int = 1 << 20


class GradientProblem:
    """A cost with its settings. It keeps what engines work out about it, so that is done once.

    Args:
        stand_in: A cost in the Pauli class, for that class's engines to take in place of `cost`.
    """

    def __init__(
        self, cost: AnyCost, settings: GradientSettings, stand_in: DampedCost | None = None
    ) -> None:
        self.cost, self.settings, self._stand_in = cost, settings, stand_in
        self._plans: dict[object, Any] = {}

    @cached_property
    def pauli_noise(self) -> PauliNoise | str:
        """The cost with its noise as Pauli channels, or a clause that says why it is not."""
        if self._stand_in:
            return PauliNoise(self._stand_in)
        if isinstance(self.cost, NoisyCost):
            return read_pauli_noise(self.cost)
        return PauliNoise(DampedCost(self.cost))

    @cached_property
    def pauli_class_obstacle(self) -> str | None:
        if isinstance(noise := self.pauli_noise, str):
            return noise
        obstacle = outside_pauli_class(noise.cost.gates_alone.lowered, self.settings.init)
        if noise.inexact_channel and not obstacle:
            return f"{noise.inexact_channel.describe()} is not a Pauli channel"
        return obstacle

    @property
    def pauli_class_cost(self) -> DampedCost:
        """What the engines of the Pauli class take, if there is no obstacle."""
        assert not self.pauli_class_obstacle and isinstance(self.pauli_noise, PauliNoise)
        return self.pauli_noise.cost

    def plan(self, make: Callable[[AnyCost], _Plan]) -> _Plan:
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
        is_expected: Whether, if it could be exact, a result says why it did not apply.
        slow_to_plan: Whether even predicting its time should wait until others have been tried.
        progress_share: How much of the remaining progress it takes if others are allowed too.
        in_pauli_class: Whether it takes the problem's `pauli_class_cost`.
        extra_operations: The operations other than gates that it honours. It is given no others,
            so the problem's cost is a `NoisyCost` only if CHANNEL is among them.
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
    is_expected: bool = True
    slow_to_plan: Callable[[GradientProblem], bool] = lambda problem: False
    progress_share: float = 1.0
    in_pauli_class: bool = False
    extra_operations: tuple[str, ...] = ()
