"""Reads a circuit object, in the caller's process, into the data that a request carries."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from qassay.v1.circuit_pb2 import Circuit
from qassay_engine.errors import QassayError
from qassay_frontends import observable_to_text, read_object
from qassay_frontends.numbering import require_one_meaning
from qassay_wire.values import checked_text


class SentCircuit(NamedTuple):
    """A circuit as data, and its framework's qubits in the order of their indices."""

    circuit: Circuit
    qubits: Sequence[object]


def read_circuit_object(ansatz: Any, paired: Any, given: object) -> SentCircuit:
    """Reads a circuit with the observable that is paired with it, or else that it measures.

    Args:
        given: The caller's observable. Only without one does a fault in the circuit's own matter.
    """
    reading = read_object(ansatz)
    needs_cost = given is None or (isinstance(given, str) and not given.strip())
    if isinstance(used := paired if needs_cost else given, str):
        require_one_meaning(used, reading, "the observable")
    own = reading.circuit.reading
    own.layout.extend(reading.layout)
    paired = apply_circuit_layout(paired, reading.circuit)
    try:
        text = (
            reading.observable() if paired is None else observable_to_text(paired, reading.qubits)
        )
    except QassayError:
        if needs_cost:
            raise
        text = ""
    if text:
        own.observable = checked_text(text, "observable")
        own.observable_qubit_count = getattr(paired, "num_qubits", 0)
        own.observable_assumed = paired is None and reading.readout_count > 1
    if reading.noise:
        own.noise = checked_text(reading.noise, "noise")
    return SentCircuit(reading.circuit, reading.qubits)


def apply_circuit_layout(observable: Any, circuit: Circuit) -> Any:
    """Moves an operator that is as wide as a transpiled circuit's original to the device."""
    layout = circuit.reading.layout
    is_original = 0 < len(layout) == getattr(observable, "num_qubits", 0) != circuit.qubit_count
    if is_original and hasattr(observable, "apply_layout"):
        return observable.apply_layout(list(layout), circuit.qubit_count)
    return observable
