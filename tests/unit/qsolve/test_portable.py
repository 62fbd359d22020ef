"""Portable circuits and their shapes, against Qiskit's dense operators and bare Aer."""

import itertools

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.circuit import Gate, Instruction, Parameter
from qiskit.circuit import library as lib
from qiskit.circuit.classical import expr
from qiskit.quantum_info import Operator, SparsePauliOp, random_clifford, random_unitary
from qiskit.synthesis import LieTrotter, SuzukiTrotter
from qiskit_aer import AerSimulator

from qsolve import WorkflowError
from qsolve._circuits.portable import STANDARD_GATES, portable
from qsolve._circuits.shapes import build, split
from qsolve.metering import ideal_distribution
from support.qsolve_targets import executor, ghz

# Eight commuting strings, as in a double excitation.
EXCITATION = SparsePauliOp(
    ["".join(p) for p in itertools.product("XY", repeat=4) if p.count("Y") % 2],
    np.arange(1, 9) / 10,
)
OPERATIONS = {
    "evolution": lib.PauliEvolutionGate(SparsePauliOp(["XYI", "IIZ"], [0.3, 0.8]), 0.7),
    "excitation": lib.PauliEvolutionGate(EXCITATION, 0.3),
    "second order": lib.PauliEvolutionGate(EXCITATION, 0.3, synthesis=SuzukiTrotter(reps=2)),
    "fountain": lib.PauliEvolutionGate(
        EXCITATION, 1, synthesis=LieTrotter(cx_structure="fountain")
    ),
    "adder": lib.ModularAdderGate(2),
    "multiplier": lib.MultiplierGate(2),
    "comparator": lib.IntegerComparatorGate(3, 5, geq=False),
    "mcmt": lib.MCMTGate(lib.RYGate(0.3), 3, 2, ctrl_state=5),
    "c3x": lib.C3XGate(),
    "c4x": lib.C4XGate(ctrl_state=6),
    "mcx": lib.MCXGate(4),
    "open mcx": lib.MCXGate(3, ctrl_state=5),
    "open cx": lib.CXGate(ctrl_state=0),
    "mcphase": lib.MCPhaseGate(0.4, 3),
    "state": lib.StatePreparation(np.array([1, 2j, 3, 4]) / 30**0.5),
    "ansatz": lib.efficient_su2(3, reps=1).assign_parameters(np.arange(12) / 5).to_gate(),
    "annotated": lib.RYGate(0.3).control(2, annotated=True).inverse(annotated=True),
    "clifford": random_clifford(2, seed=1),
    "qft": lib.QFTGate(3),
    "permutation": lib.PermutationGate([2, 0, 1]),
    "diagonal": lib.DiagonalGate([1, 1j, -1, 1]),
    "pauli": lib.PauliGate("XZ"),
    "matrix": lib.UnitaryGate(random_unitary(4, seed=2), label="mine"),
    "controlled matrix": lib.UnitaryGate(random_unitary(2, seed=3)).control(1, annotated=False),
    "labelled": lib.RXGate(0.2, label="mine"),
}


def holding(operation) -> QuantumCircuit:
    circuit = QuantumCircuit(operation.num_qubits)
    for qubit in range(circuit.num_qubits):
        circuit.ry(1 + qubit / 3, qubit)
    circuit.append(operation, circuit.qubits[::-1])
    return circuit


def assert_plain(circuit):
    for item in circuit.data:
        operation = item.operation
        assert operation.label is None
        if type(operation) in (Gate, Instruction):
            assert operation.params == []
            assert_plain(operation.definition)
        else:
            assert (
                operation.base_class is (STANDARD_GATES | {"unitary": lib.UnitaryGate})[item.name]
            )


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_library_operation_becomes_plain_and_keeps_its_meaning(name):
    circuit = holding(OPERATIONS[name])
    plain = portable(circuit)
    assert_plain(plain)
    assert portable(plain) is plain
    assert Operator(plain).equiv(Operator(circuit))
    assert Operator(build(*split(plain))).equiv(Operator(circuit))
    expected = np.abs(Operator(circuit).data[:, 0]) ** 2
    ideal = ideal_distribution(circuit.measure_all(inplace=False))
    width = circuit.num_qubits
    assert [ideal.get(f"{i:0{width}b}", 0) for i in range(2**width)] == pytest.approx(expected)


@pytest.mark.parametrize("name", list(OPERATIONS))
def test_the_gate_count_is_that_of_the_original_even_with_idle_qubits_to_borrow(name):
    circuit = QuantumCircuit(max(8, OPERATIONS[name].num_qubits + 3))
    circuit.compose(holding(OPERATIONS[name]), inplace=True)
    circuit.measure_all()
    basis = ["cx", "rz", "sx", "x"]
    compiled = transpile(circuit, basis_gates=basis, optimization_level=1, seed_transpiler=0)
    run = executor()
    run.send([portable(circuit)], 1)
    stats = run.quality().circuit
    assert (stats.two_qubit_gates, stats.depth) == (
        compiled.count_ops().get("cx", 0),
        compiled.depth(),
    )


def test_the_simulator_gives_the_shots_of_aer_for_a_library_gate():
    circuit, aer = QuantumCircuit(9), AerSimulator()
    circuit.compose(holding(OPERATIONS["multiplier"]), inplace=True)
    circuit.measure_all()
    job = aer.run(transpile(circuit, aer, seed_transpiler=0), shots=200, seed_simulator=0)
    assert executor().send([portable(circuit)], 200)[0].counts == job.result().get_counts()


def test_a_circuit_that_qualifies_is_returned_as_it_is():
    circuit = ghz(3)
    assert portable(circuit) is circuit


@pytest.mark.parametrize(
    "name",
    [
        "x",
        "mcx",
        "measure",
        "save_statevector",
        "mcx_block",
        "PauliEvolution",
        "QFTGate[4]",
        "QFTGate[[]",
    ],
)
def test_a_block_runs_its_definition_whatever_it_is_called(name):
    block = Gate(name, 4, [])
    block.definition = QuantumCircuit(4)
    block.definition.x(1)
    circuit = QuantumCircuit(4)
    circuit.append(block, range(4))
    circuit.measure_all()
    assert executor().send([circuit], 5)[0].counts == {"0010": 5}


def test_initialize_resets_only_qubits_that_were_used():
    fresh, used = QuantumCircuit(1), QuantumCircuit(1)
    used.h(0)
    for circuit in (fresh, used):
        circuit.initialize([0, 1])
        circuit.measure_all()
        assert executor().send([circuit], 20)[0].counts == {"1": 20}
    assert ideal_distribution(fresh) == pytest.approx({"1": 1})
    assert ideal_distribution(used) is None


def test_loops_switches_boxes_and_simple_conditions_run():
    first, rest = ClassicalRegister(2, "first"), ClassicalRegister(4, "rest")
    circuit = QuantumCircuit(QuantumRegister(6), first, rest)
    with circuit.for_loop(range(3)) as turn:
        circuit.rx(turn * np.pi / 3, 1)
    circuit.measure([0, 1], first)
    with circuit.switch(first) as case:
        with case(0, 1):
            circuit.x(3)
        with case(2):
            circuit.x(2)
        with case(case.DEFAULT):
            circuit.x(3)
    with circuit.if_test(expr.equal(first, 2)):
        circuit.append(lib.PauliGate("X"), [4])
    with circuit.if_test(expr.logic_not(first[0])), circuit.box():
        circuit.x(5)
    circuit.measure([2, 3, 4, 5], rest)
    plain = portable(circuit)
    assert plain.count_ops().keys() == {"rx", "measure", "if_else"}
    assert portable(plain) is plain
    run = executor()
    assert run.send([plain], 4)[0].counts == {"110110": 4}
    assert run.quality().mitigation is None


def endless():
    circuit = QuantumCircuit(1, 1)
    with circuit.while_loop((0, 0)):
        circuit.measure(0, 0)
    return circuit


def containing_itself():
    block = Gate("again", 1, [])
    block.definition = QuantumCircuit(1)
    block.definition._append(block, block.definition.qubits, ())
    return block.definition


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: holding(lib.RXGate(Parameter("t"))), r"unbound parameters \(t\)"),
        (lambda: holding(lib.RXGate(float("nan"))), "finite"),
        (lambda: holding(Gate("opaque", 1, [])), "'opaque' has no definition"),
        (lambda: holding(lib.UnitaryGate(np.ones((2, 2)), check_input=False)), "be unitary"),
        (endless, "'while_loop' cannot be sent"),
        (containing_itself, "nested"),
        (lambda: "OPENQASM 2.0;", "not str"),
    ],
)
def test_what_cannot_be_sent_is_refused_with_its_cause(make, message):
    with pytest.raises(WorkflowError, match=message):
        portable(make())
