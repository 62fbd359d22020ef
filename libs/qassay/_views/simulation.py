"""How a wide circuit was simulated, as several analyses' results state it."""

from collections.abc import Iterator
from typing import Literal

from qassay._views.base import View
from qassay_wire.text import prose


class Simulation(View):
    """The method that gave a wide circuit's costs and gradients, and how far to trust them.

    Attributes:
        statement: The method, the time that it took and its error, in words.
        method, n_qubits: The method alone, and the qubits that the circuit uses.
        number_kind: `exact`, or `approximate` for a truncation.
        cost_error, gradient_error: The estimated error of a cost, and the length of a gradient's.
            They are 0 if exact, and are no bounds.
        converged: Whether both are under 1% of a typical gradient's length.
        kept: What the most accurate truncation kept.
        second_method, second_difference: Another method that gave a result at the first point, and
            how far its gradient lies from this one's.
    """

    statement: str
    method: str
    n_qubits: int
    number_kind: Literal["exact", "approximate"]
    cost_error: float
    gradient_error: float
    converged: bool
    kept: str | None
    second_method: str | None
    second_difference: float | None


def statement_lines(simulation: Simulation | None) -> Iterator[str]:
    """Yields a paragraph to follow a finding."""
    if simulation:
        yield ""
        yield from prose(simulation.statement)


def random_kind(simulation: Simulation | None) -> str:
    """Returns the kind of a number that depends on random points."""
    return "approximate" if simulation and simulation.number_kind == "approximate" else "sampled"
