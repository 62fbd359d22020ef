"""The mean gradient variance of one circuit, by Pauli propagation within a budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from qassay_engine.circuit import Circuit
from qassay_engine.cost import Cost
from qassay_engine.errors import QassayError
from qassay_engine.gradients.engines.propagation import PropagationLimits, propagate
from qassay_engine.gradients.pauli_class import outside_pauli_class
from qassay_engine.gradients.result import Estimate
from qassay_engine.lowering import LoweredCircuit, lower
from qassay_engine.pauli import PauliSum
from qassay_engine.resources import Resources

UPDATES_PER_SECOND = 10_000_000
"""What a second of budget buys. Work is counted and not timed, so load changes no result."""

_RESOURCES = Resources(memory_bytes=3 << 29)


@dataclass(frozen=True)
class VariancePoint:
    """Var[∂C/∂θ], averaged over a circuit's parameters.

    Attributes:
        variance: None if the run stopped, or if some parameter's bounds are over twofold apart.
        interval: Rigorous bounds on it. None only if the run `failed`.
        status: `complete` if the run reached the circuit's start, even if it discarded strings.
        frontier_peak: The most strings held at once.
        truncated: Whether any weight was discarded.
        variances: Each parameter's own, with its bounds.
        error: Why the run `failed`: `no_parameters` or `ppe_not_applicable`.
    """

    variance: float | None
    interval: tuple[float, float] | None
    status: Literal["complete", "budget_exhausted", "failed"]
    frontier_peak: int = 0
    truncated: bool = False
    variances: Sequence[Estimate] = ()
    error: QassayError | None = None


def variance_point(
    circuit: Circuit | LoweredCircuit, observable: PauliSum, *, max_rows: int, seconds: float
) -> VariancePoint:
    """Returns the point for uniform parameters. A circuit that cannot have one gets an `error`.

    Args:
        circuit: As it is, or already lowered.
        observable: Taken as given, with no rescaling.
        max_rows: The most strings to hold at once. Past that the lightest are discarded.
        seconds: The budget, which is spent as `UPDATES_PER_SECOND` and not by the clock.
    """
    lowered = lower(circuit) if isinstance(circuit, Circuit) else circuit
    try:
        lowered.circuit.require_parameters()
        if obstacle := outside_pauli_class(lowered, "uniform"):
            raise QassayError(
                "ppe_not_applicable", f"Pauli propagation does not apply: {obstacle}."
            )
    except QassayError as error:
        return VariancePoint(None, None, "failed", error=error)
    limits = PropagationLimits(max_rows, int(seconds * UPDATES_PER_SECOND), exact=False)
    found = propagate(Cost(lowered, observable), limits, _RESOURCES)
    assert found.truncation is not None
    complete, peak_rows, discarded = found.truncation
    variance, low, high = found.variance_mean
    return VariancePoint(
        variance,
        (low, high),
        "complete" if complete else "budget_exhausted",
        peak_rows,
        discarded > 0,
        found.variances,
    )
