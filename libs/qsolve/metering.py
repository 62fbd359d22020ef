"""How close a distribution is to what a circuit should give."""

import math
from collections.abc import Mapping

from qiskit import QuantumCircuit

from qsolve._circuits.distributions import without_spaces
from qsolve._circuits.portable import portable
from qsolve._circuits.shapes import split
from qsolve._errors import WorkflowError
from qsolve._metering.ideals import ideals, measured_qubits

__all__ = ["fidelity", "ideal_distribution"]


def fidelity(p: Mapping[str, float], q: Mapping[str, float]) -> float:
    """Returns (sum of sqrt(p q))², with each side normalised, or 0 if a side is empty.

    Examples:
        >>> fidelity({"0 0": 30}, {"00": 0.25, "11": 0.75})
        0.25
    """
    a, b = without_spaces(p.items()), without_spaces(q.items())
    a_total, b_total = sum(a.values()), sum(b.values())
    if a_total <= 0 or b_total <= 0:
        return 0.0
    overlap = sum(
        math.sqrt(weight / a_total * b[bits] / b_total)
        for bits, weight in a.items()
        if weight > 0 and b.get(bits, 0) > 0
    )
    return min(1.0, overlap**2)


def ideal_distribution(circuit: QuantumCircuit) -> dict[str, float] | None:
    """Returns the probabilities above 1e-14 of a circuit's bit strings, bit 0 rightmost.

    Returns None unless the circuit is scorable: bound, on 1 to 20 qubits, with every classical bit
    measured, only measurements and barriers after the first measurement, and no reset, delay or
    control flow.
    """
    try:
        shape, numbers = split(portable(circuit))
    except WorkflowError:
        return None
    if (read := measured_qubits(shape)) is None:
        return None
    (ideal,) = ideals(shape, read, [numbers])
    return {
        f"{outcome:0{len(read)}b}": weight
        for outcome, weight in zip(ideal.outcomes.tolist(), ideal.weights.tolist(), strict=True)
    }
