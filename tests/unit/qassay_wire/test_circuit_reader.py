import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qassay.v1 import circuit_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_engine.lowering import lower
from qassay_frontends.qiskit.circuits import circuit_to_proto
from qassay_wire.circuits import circuit_from_proto


def read(circuit):
    return circuit_from_proto(circuit_to_proto(circuit, range(10, 10 + len(circuit.data))))


def test_pieces_of_an_instruction_share_its_index_and_line():
    block = QuantumCircuit(2)
    block.h(0)
    block.cx(0, 1)
    circuit = QuantumCircuit(2)
    circuit.reset(0)
    circuit.append(block.to_gate(), [1, 0])
    circuit.u(Parameter("a"), 0.2, Parameter("b"), 0)
    circuit.measure_all()
    flat, notes = read(circuit)
    assert [(g.label, g.qubits, g.source_index, g.line) for g in flat.gates] == [
        ("H", (1,), 1, 11),
        ("CX", (1, 0), 1, 11),
        *((label, (0,), 2, 12) for label in ("RZ", "RY", "RZ")),
    ]
    assert [(index, parameter) for index, _, parameter in flat.parameter_uses()] == [(2, 1), (3, 0)]
    assert notes == ["expanded 1 block", "dropped 1 barrier", "dropped 2 measurements"]


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda c: (c.x(1), c.measure(0, 0), c.cx(0, 1)), "mid_circuit_measurement"),
        (lambda c: (c.x(1), c.reset(0)), "unsupported_gate"),
        (lambda c: (c.x(1), c.initialize([0, 1], 0)), "unsupported_gate"),
        (lambda c: (c.x(1), c.while_loop((0, 1), QuantumCircuit(1), [0], [])), "unsupported_gate"),
    ],
)
def test_what_is_not_unitary_is_refused_with_its_line(spoil, code):
    circuit = QuantumCircuit(2, 1)
    circuit.h(0)
    spoil(circuit)
    with pytest.raises(QassayError) as refusal:
        read(circuit)
    assert (refusal.value.code, refusal.value.line) == (code, 12)


@pytest.mark.parametrize(("copies", "depth"), [(2, 80), (1, 5000)])
def test_blocks_that_would_explode_are_refused_unexpanded(copies, depth):
    calls = [pb.Instruction(definition=k, qubits=[0]) for k in range(depth)]
    bodies = [[pb.Instruction(gate="h", qubits=[0])], *([call] * copies for call in calls)]
    definitions = [pb.Definition(qubit_count=1, instructions=body) for body in bodies]
    with pytest.raises(QassayError) as refusal:
        circuit_from_proto(
            pb.Circuit(qubit_count=1, definitions=definitions, instructions=calls[-1:])
        )
    assert refusal.value.code == "circuit_too_large"


INDICES = st.integers(-1, 2)
NUMBERS = st.floats() | st.sampled_from([0.0, 1.0])
ANGLES = st.builds(pb.Angle, constant=NUMBERS) | st.builds(pb.Angle, expression=INDICES)
ARRAYS = st.builds(
    pb.ComplexArray, real=st.lists(NUMBERS, max_size=4), imaginary=st.lists(NUMBERS, max_size=4)
)
OPERATIONS = {
    "gate": st.sampled_from(["h", "rx", "cx", "global_phase", "u2", "nonsense"]),
    "definition": INDICES,
    "pauli_rotation": st.text("IXQ", max_size=2),
    "matrix": ARRAYS,
    "state": ARRAYS,
    "directive": st.integers(0, 6),
}
INSTRUCTIONS = st.one_of(
    st.builds(
        pb.Instruction,
        qubits=st.lists(INDICES, max_size=2),
        angles=st.lists(ANGLES, max_size=2),
        control_states=st.lists(st.booleans(), max_size=1),
        inverse=st.booleans(),
        **{name: values},
    )
    for name, values in OPERATIONS.items()
)
EXPRESSIONS = (
    st.builds(pb.Expression, constant=NUMBERS)
    | st.builds(pb.Expression, parameter=INDICES)
    | st.builds(pb.Expression, function=st.integers(0, 17), operands=st.lists(INDICES, max_size=2))
)


@settings(max_examples=500, derandomize=True, deadline=None)
@given(
    st.builds(
        pb.Circuit,
        qubit_count=st.just(3),
        parameters=st.just(["a", "b"]),
        expressions=st.lists(EXPRESSIONS, max_size=3),
        definitions=st.lists(
            st.builds(
                pb.Definition, qubit_count=INDICES, instructions=st.lists(INSTRUCTIONS, max_size=1)
            ),
            max_size=1,
        ),
        instructions=st.lists(INSTRUCTIONS, max_size=2),
    )
)
def test_any_message_is_lowered_or_refused_clearly(message):
    with contextlib.suppress(QassayError):
        lowered = lower(circuit_from_proto(message)[0])
        assert all(rotation.axis.support < 2**3 for rotation in lowered.rotations)
