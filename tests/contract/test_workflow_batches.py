"""Circuits cross from a sandbox unchanged, and nothing else does."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.circuit import ClassicalRegister, Clbit, QuantumCircuit, QuantumRegister, Qubit
from qiskit.circuit.library import MCXGate, QFTGate, UnitaryGate, get_standard_gate_name_mapping
from qiskit.quantum_info import random_unitary

from qassay.v1 import circuit_pb2 as pb
from qassay_runner.workflows.batch_reader import MalformedBatchError, read_batch
from qassay_runner.workflows.batch_writer import write_batches
from qsolve._circuits.portable import STANDARD_GATES, portable
from qsolve._circuits.shapes import SplitCircuit, build

GATES = [get_standard_gate_name_mapping()[name] for name in sorted(STANDARD_GATES)]
ANGLES = st.floats(-50, 50)
WIDTH = 5


def add_steps(draw, circuit, depth):
    kinds = ["gate", "gate", "matrix", "library", "reset", "barrier", "delay", "measure"]
    for kind in draw(st.lists(st.sampled_from(kinds + ["block", "branch"] * depth), max_size=5)):
        qubits = draw(st.permutations(circuit.qubits))
        if kind == "gate":
            gate = draw(st.sampled_from(GATES))
            angles = [draw(ANGLES) for _ in gate.params]
            circuit.append(gate.base_class(*angles), qubits[: gate.num_qubits])
        elif kind == "matrix":
            width = draw(st.integers(1, 2))
            circuit.append(UnitaryGate(random_unitary(2**width, seed=width)), qubits[:width])
        elif kind == "library":
            gate = draw(st.sampled_from([QFTGate(2), MCXGate(3, ctrl_state=2)]))
            circuit.append(gate, qubits[: gate.num_qubits])
        elif kind == "delay":
            amount, unit = draw(st.sampled_from([(16, "dt"), (0.25, "us"), (3, "ns")]))
            circuit.delay(amount, qubits[0], unit)
        elif kind == "measure":
            circuit.measure(qubits[0], draw(st.sampled_from(circuit.clbits)))
        elif kind == "block":
            block = QuantumCircuit(WIDTH, 1, name="block", global_phase=draw(ANGLES))
            add_steps(draw, block, 0)
            circuit.append(block.to_instruction(), qubits, circuit.clbits[-1:])
        elif kind == "branch":
            read = draw(st.sampled_from([*circuit.clbits, *circuit.cregs]))
            value = draw(st.integers(0, 1 if isinstance(read, Clbit) else 2**read.size - 1))
            with circuit.if_test((read, value)) as otherwise:
                add_steps(draw, circuit, depth - 1)
            if draw(st.booleans()):
                with otherwise:
                    add_steps(draw, circuit, depth - 1)
        else:
            getattr(circuit, kind)(qubits[0] if kind == "reset" else qubits[:3])


@st.composite
def circuits(draw):
    qubits = draw(st.sampled_from([[5], [2, 3], [1, None, 3]]))
    clbits = draw(st.sampled_from([[1], [2, 70], [None, 2]]))
    circuit = QuantumCircuit(
        *(QuantumRegister(n, f"q{i}") if n else [Qubit()] for i, n in enumerate(qubits)),
        *(ClassicalRegister(n, f"c{i}") if n else [Clbit()] for i, n in enumerate(clbits)),
        global_phase=draw(ANGLES),
    )
    if draw(st.booleans()):
        circuit.add_register(ClassicalRegister(name="alias", bits=circuit.clbits[::-1][:2]))
    add_steps(draw, circuit, depth=2)
    return portable(circuit)


def spelled_out(circuit):
    """Returns all that a circuit says, exactly. Qiskit's `==` has a tolerance and sorts gates."""

    def places(bits):
        return [circuit.find_bit(bit).index for bit in bits]

    steps = []
    for item in circuit.data:
        operation = item.operation
        if item.name == "if_else":
            read, value = operation.condition
            where = places([read]) if isinstance(read, Clbit) else (read.name, places(read))
            detail = [where, value, *map(spelled_out, operation.blocks)]
        elif item.name.endswith("_block"):
            detail = spelled_out(operation.definition)
        elif item.name == "unitary":
            detail = operation.to_matrix().tolist()
        else:
            detail = [*operation.params, getattr(operation, "unit", None)]
        steps.append((type(operation), item.name, places(item.qubits), places(item.clbits), detail))
    classical = [(register.name, places(register)) for register in circuit.cregs]
    phase = circuit.global_phase % math.tau
    return [circuit.num_qubits, circuit.num_clbits, classical, phase, steps]


def round_trip(sent):
    read = [circuit for batch in write_batches(sent) for circuit in read_batch(batch)]
    return [rebuilt(*pair) for pair in zip(read, sent, strict=True)]


def rebuilt(circuit, original):
    """A flat circuit comes without its global phase, which no target is given."""
    if isinstance(circuit, SplitCircuit):
        circuit = build(*circuit)
        circuit.global_phase = original.global_phase
    return circuit


@settings(max_examples=120, deadline=None)
@given(st.lists(circuits(), max_size=2))
def test_a_round_trip_loses_nothing(sent):
    received = round_trip(sent * 2)
    assert [*map(spelled_out, received)] == [*map(spelled_out, sent * 2)]
    for before, after in zip(sent, received, strict=False):
        assert [(r.name, r.size) for r in after.qregs] == [(r.name, r.size) for r in before.qregs]
        assert portable(after) is after


def test_a_sweep_is_one_shape_and_a_long_one_several_batches():
    sweep = []
    for step in range(300):
        sweep.append(QuantumCircuit(50))
        sweep[-1].rx(step * math.e, range(50))
    batches = [pb.CircuitBatch.FromString(batch) for batch in write_batches(sweep)]
    assert len(batches) > 1 and all(len(batch.shapes) == 1 for batch in batches)
    assert round_trip(sweep) == sweep


def doubling(levels):
    """Returns definitions that each use the one before twice."""
    uses = ([{"definition": level - 1, "qubits": [0]}] * 2 for level in range(1, levels))
    bodies = [[], *uses]
    return [{"name": "a_block", "qubit_count": 1, "instructions": body} for body in bodies]


CYCLE = [{"name": "a_block", "qubit_count": 1, "instructions": [{"definition": 0, "qubits": [0]}]}]


@pytest.mark.parametrize(
    ("instruction", "definitions", "numbers", "problem"),
    [
        ({"gate": "save_state", "qubits": [0]}, [], [0], "not portable"),
        ({"pauli_rotation": "X", "qubits": [0]}, [], [0], "not portable"),
        ({"gate": "x", "qubits": [0], "inverse": True}, [], [0], "inverse"),
        ({"gate": "cx", "qubits": [0]}, [], [0], "wrong number"),
        ({"gate": "cx", "qubits": [1, 1]}, [], [0], "repeated"),
        ({"gate": "x", "qubits": [-1]}, [], [0], "out of range"),
        ({"gate": "rx", "qubits": [0]}, [], [0], "do not fit"),
        ({"directive": pb.DIRECTIVE_MEASURE, "qubits": [0]}, [], [0], "wrong number"),
        ({"matrix": {}, "qubits": [0]}, [], [0, 1, 0], "do not fit"),
        ({"definition": 0, "qubits": [0]}, [{"name": "x", "qubit_count": 1}], [0, 0], "named like"),
        ({"definition": 0, "qubits": [0]}, CYCLE, [0], "too large"),
        ({"definition": 39, "qubits": [0]}, doubling(40), [0], "too large"),
    ],
)
def test_a_malformed_batch_is_refused(instruction, definitions, numbers, problem):
    shape = pb.Circuit(qubit_count=2, instructions=[instruction], definitions=definitions)
    batch = pb.CircuitBatch(shapes=[shape], circuits=[{"numbers": numbers}])
    with pytest.raises(MalformedBatchError, match=problem):
        read_batch(batch.SerializeToString())
