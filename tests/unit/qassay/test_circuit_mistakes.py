"""A circuit message that is written by hand is told where it is wrong."""

import pytest

from qassay import QassayError
from qassay.v1.circuit_pb2 import Circuit
from qassay_wire.circuits import circuit_from_proto


@pytest.mark.parametrize(
    ("instruction", "advice"),
    [
        (
            {"gate": "h", "qubits": [2]},
            "1 has the qubits [2]. They must differ, be from 0 and below",
        ),
        ({"gate": "ry", "qubits": [0]}, "1 angle(s), but instruction 1 gives 1 and 0"),
        ({"gate": "measure", "qubits": [0]}, "or a `directive` for a measurement"),
        ({"qubits": [0]}, "Instruction 1 does nothing. Give it a `gate`"),
        (
            {"gate": "ry", "qubits": [0], "angles": [{"expression": 0}]},
            "instruction 1 uses expression 0, but `expressions` has 0",
        ),
    ],
)
def test_a_mistake_is_placed_and_explained(instruction, advice):
    message = Circuit(qubit_count=2, instructions=[{"gate": "h", "qubits": [0]}, instruction])
    with pytest.raises(QassayError) as caught:
        circuit_from_proto(message)
    assert advice in caught.value.message
