"""What a simulation says of itself: its method, and how far its numbers can be trusted."""

from typing import NamedTuple

CONVERGED_SHARE = 0.01
"""A truncation has converged if its estimated errors are under this share of the gradient."""


class SecondOpinion(NamedTuple):
    """Another method, and the length of the difference between its gradient and the first's."""

    title: str
    difference: float


class TruncationErrors(NamedTuple):
    """The estimated errors of some points' results, as root mean squares. They are no bounds.

    Attributes:
        gradient: The length of the gradient's error.
        typical_length: The length of a gradient, which the errors are judged against.
        kept: Words for what the most accurate level kept.
    """

    cost: float
    gradient: float
    typical_length: float
    kept: str
    second: SecondOpinion | None

    @property
    def has_converged(self) -> bool:
        return max(self.cost, self.gradient) < CONVERGED_SHARE * self.typical_length


class SimulationSummary(NamedTuple):
    """How a cost was evaluated.

    Attributes:
        engine: The method, as the proto's enum `Engine` names it.
        title: The same, in words that can follow "by".
        qubit_count: The qubits that the circuit uses.
        errors: None if every result is exact.
    """

    engine: str
    title: str
    qubit_count: int
    errors: TruncationErrors | None = None

    @property
    def can_be_judged(self) -> bool:
        return self.errors is None or self.errors.has_converged
