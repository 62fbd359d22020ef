"""Reading and pricing candidates' gates, and the oracle that does so a second time."""

import subprocess
import sys
from math import pi

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import AnnotatedOperation, InverseModifier, Parameter, ParameterVector, library
from qiskit.quantum_info import SparsePauliOp, Statevector

from qassay.v1.runner_pb2 import Artifact
from qassay_discovery.circuits.reading import has_measurements, read_circuit
from qassay_discovery.evaluators.vqe_ground_state.ansatz import Ansatz
from qassay_discovery.statevector.oracle import counts, states
from qassay_discovery.statevector.oracle.reading import OracleAngle, read_program
from qassay_engine.counting import prices
from qassay_engine.errors import QassayError
from qassay_engine.lowering import lower
from qassay_engine.observable import parse_observable
from qassay_engine.training.loss import Loss
from support.engine_inputs import GATES
from support.statevector_candidates import artifact

THETA = ParameterVector("t", 5)

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")


def gates_of(*operations):
    circuit = QuantumCircuit(max(operation.num_qubits for operation in operations))
    for operation in operations:
        circuit.append(operation, range(operation.num_qubits))
    return read_circuit(artifact(circuit)).gates


def inverted(operation):
    return AnnotatedOperation(operation, InverseModifier())


def boxed(operation, phase=0.0):
    block = QuantumCircuit(operation.num_qubits, global_phase=phase)
    block.append(operation, block.qubits)
    return block.to_gate() if phase else block.to_instruction()


def wrapped_circuit(seed, theta=THETA, nonlinear=True):
    """Every gate, in blocks, inverted and controlled, with every kind of angle."""
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(5)

    def angle():
        a, b = (theta[k] for k in rng.integers(5, size=2))
        choices = [a, a, 2 * a - pi / 2, a / 2, a + 0.3, 1 - a / 9, a + pi / 4, 0.4, pi / 2]
        choices += [pi / 4 + 1e-7, -pi / 4] + [a * b / 7, np.sin(a) + 1, a - b] * nonlinear
        return choices[rng.integers(len(choices))]

    for qubit in range(5):
        circuit.u(*rng.choice([0.9, pi / 4, pi / 2], 3), qubit)
        circuit.ry(theta[qubit] / 2 + rng.choice([0, 0.3]), qubit)
    for _ in range(10):
        gate = GATES[rng.integers(len(GATES))]
        gate = gate.base_class(*(angle() for _ in gate.params))
        if rng.random() < 0.2 and hasattr(library, "PauliProductRotationGate"):
            string = SparsePauliOp("".join(rng.choice(list("IXYZ"), rng.integers(1, 4))), 0.5)
            gate = library.PauliProductRotationGate(string.paulis[0], angle())
        for _ in range(rng.integers(3)):
            if rng.random() < 0.4:
                gate = inverted(gate)
            elif rng.random() < 0.4 and not getattr(gate, "modifiers", gate.params):
                gate = boxed(gate, phase=pi / 4)
            elif gate.num_qubits < 5:
                gate = gate.control(ctrl_state=int(rng.integers(2)), annotated=True)
        circuit.append(gate, rng.permutation(5)[: gate.num_qubits].tolist())
    return circuit


@pytest.mark.parametrize("gate", GATES, ids=lambda gate: gate.name)
def test_no_standard_gate_is_cheaper_than_qiskit_compiles_it(gate):
    gate, circuit = gate.base_class(*[0.3] * len(gate.params)), QuantumCircuit(gate.num_qubits)
    circuit.append(gate, circuit.qubits)
    compiled = transpile(circuit, basis_gates=["cx", "u"], optimization_level=0).count_ops()
    expected = 2 if gate.name == "ch" else compiled.get("cx", 0)  # CH is priced as a rotation.
    for spelling in (gate, inverted(gate), boxed(gate)):
        assert prices.two_qubit_gates(gates_of(spelling)) == expected


@pytest.mark.parametrize(
    ("operation", "labels", "price", "t_count"),
    [
        (inverted(library.TGate()), "TDG", 0, 1),
        (library.PhaseGate(3 * pi / 4), "P", 0, 1),
        (library.RZGate(pi / 2), "RZ", 0, 0),
        (library.RZGate(1e30), "RZ", 0, 0),
        (library.U2Gate(0, -pi / 4), "RZ RY RZ", 0, 1),
        (library.CXGate(ctrl_state=0), "X CX X", 1, 0),
        (library.CXGate().control(annotated=True), "CCX", 6, 7),
        (library.SwapGate().control(annotated=True), "CSWAP", 8, 7),
        (boxed(library.ZGate(), pi / 4).control(annotated=True), "CZ P", 1, 1),
        (library.C3XGate(), "CCCX", 20, 0),
        (library.RYGate(0.3).control(2, annotated=True), "CCRY", 8, 0),
        (library.RZZGate(0.3).control(annotated=True), "CRZZ", 24, 0),
        (library.PauliEvolutionGate(SparsePauliOp("IZI"), pi / 8), "RZ", 0, 1),
        (library.PauliEvolutionGate(SparsePauliOp("XIYZ"), 0.3), "RZYX", 4, 0),
    ],
)
def test_wrapping_hides_no_cost(operation, labels, price, t_count):
    gates = gates_of(operation)
    assert " ".join(gate.label for gate in gates) == labels
    assert (prices.two_qubit_gates(gates), prices.t_count(gates)) == (price, t_count)


def test_a_gate_holds_its_qubits_for_its_price():
    gates = gates_of(library.HGate(), library.SwapGate(), library.CCXGate(), library.HGate())
    assert (prices.depth(gates), prices.depth(gates, 0), prices.depth([])) == (11, 9, 0)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_the_reader_and_the_oracle_agree_with_qiskit_and_each_other(seed):
    found = artifact(wrapped_circuit(seed))
    circuit, program = read_circuit(found), read_program(found.circuit)
    point = np.random.default_rng(seed).uniform(0, 6, (1, 5))
    expected = Statevector(wrapped_circuit(seed, point[0])).data
    assert abs(np.vdot(expected, states.states(program, point))) == pytest.approx(1, abs=1e-12)
    assert Loss.infidelity(lower(circuit), expected).gradients(point)[0] < 1e-12

    gates = circuit.gates
    assert [gate.label for gate in gates] == [operation.label for operation in program.operations]
    ours = [prices.two_qubit_gates(gates), prices.depth(gates), prices.t_count(gates)]
    assert ours == list(counts.costs(program).values())
    assert ours[2] + prices.hidden_t_count(gates) == counts.all_t_gates(program.operations)
    observable = SparsePauliOp(["XIZYZ", "IZZXI", "YIIIX", "IIIZI"], [1, 0.5, 2, 0.3])
    ansatz = Ansatz(circuit, parse_observable("X4 Z2 Y1 Z0 + .5 Z3 Z2 X1 + 2 Y4 X0 + .3 Z1", 5))
    replaced = {slot: OracleAngle(*angle) for slot, angle in ansatz.replacements.items()}
    trained = counts.retrained(program, replaced, ansatz.charged_count)
    point = ansatz.draw(1, seed, "uniform")
    energy = states.energies(trained, observable.to_matrix(), ansatz.parameters_at(point))
    assert Loss.energy(ansatz.cost()).gradients(point)[0] == pytest.approx(energy, abs=1e-9)


def test_the_oracles_gradient_matches_qiskit():
    observable, point = SparsePauliOp(["XIZYZ", "IZZXI"]), np.arange(1.0, 6)

    def energy(theta):
        return Statevector(wrapped_circuit(1, theta, False)).expectation_value(observable).real

    program = read_program(artifact(wrapped_circuit(1, nonlinear=False)).circuit)
    found = states.gradients(program, observable.to_matrix(), point[None])[0]
    expected = [(energy(point + h) - energy(point - h)) / 2e-5 for h in 1e-5 * np.eye(5)]
    assert found == pytest.approx(expected, abs=1e-8)


def test_the_oracle_loads_nothing_that_scores():
    code = (
        "from qassay_discovery.statevector.oracle import counts, problems, reading, states; "
        "import sys; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = [name for name in loaded if name.startswith("qassay_")]
    assert [name for name in ours if "oracle" not in name] == [
        "qassay_discovery",
        "qassay_discovery.statevector",
    ]


@pytest.mark.parametrize("depth", [0, 2])
@pytest.mark.parametrize(
    "operation",
    [
        library.UnitaryGate(np.eye(2)),
        library.UnitaryGate(np.eye(2)).control(annotated=True),
        library.Initialize([0.6, 0.8]),
        library.Initialize("1"),
        library.StatePreparation([0.6, 0, 0, 0.8]),
        library.StatePreparation([0.6, 0, 0, 0.8]).inverse(),
        library.StatePreparation("+"),
        library.Reset(),
    ],
)
def test_what_has_no_gate_count_is_refused(operation, depth):
    for _ in range(depth):
        operation = boxed(operation)
    with pytest.raises(QassayError, match="no gate count"):
        gates_of(operation)


def test_measurements_are_seen_inside_blocks():
    block = QuantumCircuit(1, 1)
    block.rx(Parameter("a"), 0)
    assert not has_measurements(artifact(block))
    block.measure(0, 0)
    circuit = QuantumCircuit(1, 1)
    circuit.append(block, [0], [0])
    assert has_measurements(artifact(circuit))


def test_the_runners_refusal_is_passed_on():
    with pytest.raises(QassayError, match="too deep"):
        read_circuit(Artifact(refusal="It is too deep."))
