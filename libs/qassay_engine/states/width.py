"""Chooses which of a circuit's qubits count when its states are compared with random ones."""

from qassay_engine.circuit import Circuit
from qassay_engine.errors import QassayError
from qassay_engine.pauli import bits
from qassay_engine.statevector.simulator import MAX_QUBITS


def counted_qubits(circuit: Circuit) -> tuple[list[int], list[str]]:
    """Returns the qubits to count, and a warning if the circuit has idle ones.

    A circuit too wide to simulate whole is taken to be laid out on a device, whose unused
    qubits are no part of the ansatz.
    """
    active = list(bits(circuit.active_qubits()))
    idle = (
        f"No gate touches {circuit.qubit_count - len(active)} of the {circuit.qubit_count} qubits."
    )
    if not circuit.qubit_count:
        raise QassayError("invalid_request", "The circuit has no qubits. Give it at least one.")
    if len(active) == circuit.qubit_count:
        return active, []
    if circuit.qubit_count <= MAX_QUBITS or not active:
        return list(range(circuit.qubit_count)), [f"{idle} They are counted all the same."]
    return active, [f"{idle} Only the other {len(active)} are counted."]
