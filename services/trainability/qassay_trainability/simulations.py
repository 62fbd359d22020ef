"""Puts a simulation's summary into a message, and says in words what it shows."""

from typing import TYPE_CHECKING

from qassay.v1.common_pb2 import NUMBER_KIND_APPROXIMATE, NUMBER_KIND_EXACT
from qassay.v1.simulation_pb2 import WideSimulation

if TYPE_CHECKING:
    from qassay_engine.wide.summary import SimulationSummary


def simulation_message(summary: "SimulationSummary | None") -> WideSimulation | None:
    """Returns all but the statement, which needs the analysis's time."""
    if summary is None:
        return None
    message = WideSimulation(
        method=summary.title,
        number_kind=NUMBER_KIND_APPROXIMATE if summary.errors else NUMBER_KIND_EXACT,
        qubit_count=summary.qubit_count,
        converged=summary.can_be_judged,
    )
    if errors := summary.errors:
        message.cost_error, message.gradient_error = errors.cost, errors.gradient
        message.kept = errors.kept
        if errors.second:
            message.second_method, message.second_difference = errors.second
    return message


def statement(simulation: WideSimulation, seconds: float, width: int, read_count: int) -> str:
    """Says how the circuit was simulated. A failure to converge says nothing of other methods.

    Args:
        width, read_count: The circuit's qubits, idle ones included, and those that the cost reads.
    """
    time = f"{seconds:,.0f}" if seconds >= 10 else f"{seconds:.2g}"
    qubits = f"{simulation.qubit_count:,} qubits"
    # A circuit with idle qubits has most likely been laid out on a device.
    if read_count < simulation.qubit_count < width:
        qubits += f" in use (the cost's {read_count:,}, and others such as routing passes through)"
    opening = f"Its {qubits} were simulated here by {simulation.method}, in {time} s"
    conclusion = "No quantum computer is needed for these numbers."
    if simulation.number_kind == NUMBER_KIND_EXACT:
        return f"{opening}, exactly. {conclusion}"
    sentences = [
        f"{opening}, to an estimated error of {simulation.cost_error:.2g} in the cost and "
        f"{simulation.gradient_error:.2g} in the gradient, with {simulation.kept}."
    ]
    if simulation.HasField("second_method"):
        sentences.append(
            f"A second method, {simulation.second_method}, gives a gradient that differs by "
            f"{simulation.second_difference:.2g}."
        )
    if not simulation.converged:
        conclusion = "That has not converged, though another classical method might."
    return " ".join([*sentences, conclusion])
