"""Writes a framework's circuit or operator as a target for discovery, in a sandbox or a client."""

import sys
from collections.abc import Sequence
from typing import Any

from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.runner_pb2 import BuildCircuitResponse
from qassay_engine.errors import QassayError
from qassay_frontends import FRONT_ENDS, observable_to_text
from qassay_frontends.readings import CircuitReading
from qassay_frontends.record import is_instance
from qassay_wire.limits import MAX_QUBITS

_MAX_LISTED = 12
# A sum of one term is no `Sum`, and so is not among the front end's operators.
_PENNYLANE_TERMS = [
    *("pennylane.ops.Prod", "pennylane.ops.SProd"),
    *("pennylane.pauli.PauliSentence", "pennylane.pauli.PauliWord"),
]
_QISKIT_GATES = ["qiskit.circuit.Gate"]
_CIRQ_GATES = ["cirq.Gate", "cirq.Operation"]
_PENNYLANE_GATES = ["pennylane.operation.Operator"]


def is_gate(value: object) -> bool:
    """Returns whether a value is one gate of a framework, and not one of its Pauli operators."""
    is_any = is_instance(value, [*_QISKIT_GATES, *_CIRQ_GATES, *_PENNYLANE_GATES])
    return is_any and not operator_framework(value)


def gate_as_circuit(gate: Any) -> Any:
    """Returns a circuit of the gate's own framework that holds only it."""
    if is_instance(gate, _QISKIT_GATES):
        circuit = sys.modules["qiskit"].QuantumCircuit(gate.num_qubits)
        circuit.append(gate, circuit.qubits)
        return circuit
    if is_instance(gate, _PENNYLANE_GATES):
        return sys.modules["pennylane"].tape.QuantumScript([gate], trainable_params=[])
    cirq = sys.modules["cirq"]
    if isinstance(gate, cirq.Gate):
        gate = gate.on(*cirq.LineQubit.range(gate.num_qubits()))
    return cirq.Circuit(gate)


def operator_framework(value: object) -> str | None:
    """Returns the package whose Pauli operator a value is, if it is one."""
    if is_instance(value, _PENNYLANE_TERMS):
        return "pennylane"
    return next((name for name, found in FRONT_ENDS.items() if found.is_operator(value)), None)


def operator_target(
    framework: str, operator: Any, qubits: Sequence[object] = ()
) -> BuildCircuitResponse:
    """Returns an operator as text, on some circuit's qubits or else on its own.

    Raises:
        QassayError: `invalid_observable` if it is not Hermitian, or not made of Pauli strings.
    """
    qubits = qubits or _own_qubits(operator)
    return BuildCircuitResponse(
        framework=framework,
        circuit=Circuit(qubit_count=getattr(operator, "num_qubits", len(qubits))),
        observable=observable_to_text(operator, qubits),
        assumptions=qubit_order(qubits),
    )


def circuit_target(framework: str, reading: CircuitReading) -> BuildCircuitResponse:
    """Returns a circuit without parameters. A QNode takes the values of its last call.

    Raises:
        QassayError: `no_circuit` if a parameter has no value.
    """
    response = BuildCircuitResponse(framework=framework, circuit=reading.circuit)
    circuit = response.circuit
    if len(reading.values) < len(circuit.parameters):
        raise QassayError(
            "no_circuit",
            f"The reference circuit has free parameters ({_listed(circuit.parameters)}), so it is "
            "no single target. Give them values first, as `assign_parameters` does.",
        )
    for node in circuit.expressions:
        if node.WhichOneof("node") == "parameter":
            node.constant = reading.values[node.parameter]
    circuit.ClearField("parameters")
    order = qubit_order(reading.qubits) or ["Each qubit keeps its number, idle ones too."]
    response.assumptions.extend([*order, *reading.warnings])
    if reading.layout:
        response.assumptions.append(
            "The circuit is taken as it was transpiled, and its layout is not undone."
        )
    return response


def qubit_order(qubits: Sequence[object]) -> list[str]:
    """Returns a sentence on which qubit is which, unless each is named by its own number."""
    if [str(qubit) for qubit in qubits] == [str(number) for number in range(len(qubits))]:
        return []
    return [f"Counted from 0, the qubits are {_listed(qubits)}."]


def _own_qubits(operator: Any) -> Sequence[object]:
    """Returns an operator's qubits in the order that its framework's circuits have them."""
    if not hasattr(operator, "wires"):
        return sorted(getattr(operator, "qubits", ()))
    wires = list(operator.wires)
    is_numbered = all(hasattr(wire, "__index__") and 0 <= wire < MAX_QUBITS for wire in wires)
    return range(max(wires, default=-1) + 1) if is_numbered else wires


def _listed(names: Sequence[object]) -> str:
    shown = [f"{name!s:.40}" for name in names[:_MAX_LISTED]]
    return ", ".join(shown) + (", …" if len(names) > _MAX_LISTED else "")
