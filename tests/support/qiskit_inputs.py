"""What the tests of the Qiskit front end share."""

import pytest
from qiskit import QuantumCircuit

from qassay_engine.errors import QassayError
from qassay_frontends.qiskit.circuits import circuit_to_proto


def holding(operation):
    circuit = QuantumCircuit(operation.num_qubits)
    circuit.append(operation, circuit.qubits)
    return circuit


def refusal(circuit, lines=None):
    with pytest.raises(QassayError) as caught:
        circuit_to_proto(circuit, lines)
    assert caught.value.code == "unsupported_gate"
    return caught.value
