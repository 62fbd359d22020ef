"""What a method for wide circuits offers. Its times come from constants, and never from a clock."""

from typing import NamedTuple, Protocol

from qassay_engine.arrays import Floats


class TooCostlyError(Exception):
    """A method cannot take the problem within its limits. The message is a clause that says why."""


class Limits(NamedTuple):
    """The most that one gradient may take: its predicted time on one core, and its memory."""

    seconds: float
    memory_bytes: int


class ExactSimulator(Protocol):
    """Is made from a `Cost` and `Limits`, or raises `TooCostlyError`. Threads may share one.

    Attributes:
        title: The method, in words that can follow "by".
        seconds, thread_bytes: The predicted time of one gradient, and the memory that it takes.
    """

    title: str
    seconds: float
    thread_bytes: int

    def costs(self, values: Floats) -> Floats:
        """Returns the whole cost, its constant included, at each of values[point, variable]."""

    def gradients(self, values: Floats) -> tuple[Floats, Floats]:
        """Returns those costs, and derivatives[point, variable]."""


class Truncated(NamedTuple):
    """A cost and its derivatives by variable, from a truncated simulation at one point.

    Attributes:
        discarded: The squared norm that was dropped, as a share of the whole. If it is 0, the
            result is exact but for `other_error`.
        seconds: The predicted time of the work that was done.
        other_error: The estimated error of the cost that more accuracy would not remove, relative
            to the observable's size.
        least_error: Likewise, an error that a result which is not exact is taken to have even if
            its level agrees with those before.
    """

    cost: float
    derivatives: Floats
    discarded: float
    seconds: float
    other_error: float = 0.0
    least_error: float = 0.0


class TruncatingSimulator(Protocol):
    """Is made from a `Cost`, or raises `TooCostlyError`. Threads may share one.

    Attributes:
        title: As an `ExactSimulator`'s.
        level_count: The levels of accuracy. Each takes a few times the work of the one before.
    """

    title: str
    level_count: int

    def describe(self, level: int) -> str:
        """Returns words for what that level keeps, such as `bonds of up to 64`."""

    def gradient(self, values: Floats, level: int, limits: Limits) -> Truncated:
        """Returns the result at values[variable], or raises `TooCostlyError` at a limit."""
