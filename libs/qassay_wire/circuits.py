"""Reads an untrusted `Circuit` message for a caller that takes only unitary circuits."""

from qassay.v1 import circuit_pb2 as pb
from qassay_engine.circuit import CHANNEL, Circuit, Gate
from qassay_engine.errors import QassayError
from qassay_wire.measurements import averaged, without_readout
from qassay_wire.operations import MEASUREMENTS, error_at, read_operations


def circuit_from_proto(message: pb.Circuit) -> tuple[Circuit, list[str]]:
    """Returns the circuit with its blocks expanded, and notes on what was dropped.

    Raises:
        QassayError: The message is malformed, past a limit, or not a unitary circuit.
    """
    if message.HasField("noise_model"):
        raise QassayError(
            "unsupported_noise", "The circuit comes with noise, which cannot be honoured here."
        )
    found = averaged(without_readout(read_operations(message)))
    if obstacle := found.measurement or found.obstacle:
        raise not_unitary(obstacle, "only a unitary circuit can be taken here")
    return found.circuit, found.notes


def not_unitary(obstacle: Gate, reason: str) -> QassayError:
    """Returns the error for a measurement, a reset or a channel. The reason follows `and`."""
    qubit = obstacle.qubits[0]
    if obstacle.name in MEASUREMENTS:
        problem = f"measures qubit {qubit} before the circuit's end, and {reason}."
        advice = "Move the measurement to the end, or remove it."
        return error_at(obstacle, "mid_circuit_measurement", f"{problem} {advice}")
    if obstacle.name == CHANNEL:
        problem = f"adds noise, which cannot be honoured: {reason}. Remove it."
    else:
        problem = f"resets or initializes qubit {qubit} while it is in use, and {reason}."
        problem += " Use a fresh qubit instead."
    return error_at(obstacle, "unsupported_gate", problem)
