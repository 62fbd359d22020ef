"""Converted circuits mean what Qiskit's own `Operator` and `Statevector` say."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, QuantumRegister
from qiskit.circuit import (
    AnnotatedOperation,
    ControlModifier,
    Gate,
    InverseModifier,
    Parameter,
    PowerModifier,
)
from qiskit.circuit import library as lib
from qiskit.quantum_info import (
    Operator,
    Pauli,
    SparseObservable,
    SparsePauliOp,
    Statevector,
    random_clifford,
    random_statevector,
    random_unitary,
)
from qiskit.synthesis import LieTrotter, MatrixExponential, SuzukiTrotter
from qiskit_aer.library import SaveStatevector, SetStatevector

from qassay.v1 import circuit_pb2 as pb
from qassay_frontends.qiskit import circuits as frontend
from qassay_frontends.qiskit.circuits import circuit_to_proto
from support.circuit_matrices import unitary
from support.qiskit_inputs import holding, refusal

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

a, b, c = (Parameter(name) for name in "abc")
STANDARD = {
    name: gate
    for name, gate in lib.get_standard_gate_name_mapping().items()
    if isinstance(gate, Gate)
}
ISING = SparsePauliOp(["IZZ", "XIY", "III", "IXI"], [0.7, -0.4, 0.3, 1.1])


def block(first=a, second=b, name="block"):
    circuit = QuantumCircuit(2, name=name, global_phase=second / 3)
    circuit.ry(first, 0)
    circuit.cx(0, 1)
    circuit.rz(second, 1)
    circuit.t(0)
    return circuit.to_gate()


def assert_same_operator(circuit, reference=None, tolerance=1e-9):
    reference = circuit if reference is None else reference
    values = np.random.default_rng(1).uniform(0, 6, reference.num_parameters)
    bound = reference.assign_parameters(values)
    found = unitary(circuit_to_proto(circuit), values)
    np.testing.assert_allclose(found, Operator(bound).data, atol=tolerance)


class MatrixOnly(Gate):
    def __init__(self, angle):
        super().__init__("rx", 1, [angle])

    def __array__(self, dtype=None, copy=None):
        return np.diag([1j, np.exp(1j * float(self.params[0]))])


class LazyGate(Gate):
    def __init__(self, angle):
        super().__init__("h", 1, [angle])

    def _define(self):
        self.definition = holding(lib.RYGate(2 * self.params[0]))


OPERATIONS = {
    "user gate named like a standard one": lambda: block(name="rxx"),
    "matrix only": lambda: MatrixOnly(0.4),
    "lazy definition": lambda: LazyGate(a).control(1, annotated=True),
    "controlled block": lambda: block().control(2, ctrl_state=1, annotated=False),
    "controlled fixed block": lambda: block(0.3, 0.9).control(2, ctrl_state=2, annotated=False),
    "open cu": lambda: lib.CUGate(a, b, 0.3, c, ctrl_state=0),
    "controlled cu": lambda: lib.CUGate(a, b, 0.3, c).control(1, annotated=False),
    "mcx": lambda: lib.MCXGate(5, ctrl_state=11),
    "c3x": lambda: lib.C3XGate(),
    "c4x": lambda: lib.C4XGate(ctrl_state=6),
    "mcx with clean ancillas": lambda: lib.MCXVChain(3),
    "mcx with dirty ancillas": lambda: lib.MCXVChain(3, dirty_ancillas=True, ctrl_state=2),
    "mcphase": lambda: lib.MCPhaseGate(a, 3, ctrl_state=5),
    "mcmt": lambda: lib.MCMTGate(lib.RYGate(a), 2, 2, ctrl_state=1),
    "unitary": lambda: lib.UnitaryGate(random_unitary(8, seed=1)),
    "wide unitary": lambda: lib.UnitaryGate(random_unitary(128, seed=1)),
    "controlled unitary": lambda: lib.UnitaryGate(random_unitary(4, seed=1)).control(
        1, ctrl_state=0, annotated=False
    ),
    "diagonal": lambda: lib.DiagonalGate(np.exp(1j * np.arange(8) ** 2).tolist()),
    "permutation": lambda: lib.PermutationGate([2, 0, 3, 1]),
    "linear function": lambda: lib.LinearFunction([[1, 1, 0], [0, 1, 1], [0, 0, 1]]),
    "isometry": lambda: lib.Isometry(random_unitary(8, seed=2).data[:, :2], 0, 0),
    "qft": lambda: lib.QFTGate(3).inverse(),
    "pauli": lambda: lib.PauliGate("XIY"),
    "pauli with phase": lambda: Pauli("-iXZ").to_instruction(),
    "multiplexer": lambda: lib.UCRYGate([0.1, 0.2, 0.7, 1.9]),
    "ms": lambda: lib.MSGate(3, a),
    "adder": lambda: lib.HalfAdderGate(2),
    "oracle": lambda: lib.PhaseOracleGate("x & ~y"),
    "superposition": lambda: lib.data_preparation.UniformSuperpositionGate(5),
    "hamiltonian": lambda: lib.HamiltonianGate(ISING.to_matrix(), 0.6),
    "rv": lambda: lib.RVGate(0.1, 0.2, 0.3),
    "rv in three parameters": lambda: lib.RVGate(a - 9, b, c - 9),
    "rv in one parameter": lambda: lib.RVGate(0, a, 0),
    "rv with constants": lambda: lib.RVGate(-1, 2, a),
    "inverse state preparation": lambda: lib.StatePreparation([0.6, 0, 0, 0.8j]).inverse(),
    "power": lambda: AnnotatedOperation(block(), PowerModifier(-3)),
    "zeroth power": lambda: AnnotatedOperation(block(), PowerModifier(0)),
    "high power": lambda: AnnotatedOperation(block(0.1, 0.2), PowerModifier(2**12)),
    "root": lambda: AnnotatedOperation(
        block(2.1, 0.2), [PowerModifier(2), ControlModifier(1, 0), PowerModifier(0.5)]
    ),
}
if hasattr(lib, "PauliProductRotationGate"):  # Qiskit 2.3 has none.
    OPERATIONS["pauli rotation"] = lambda: lib.PauliProductRotationGate(Pauli("-XIY"), a)


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation_keeps_its_matrix_and_phase(name):
    assert_same_operator(holding(OPERATIONS[name]()))


@pytest.mark.parametrize("name", STANDARD)
def test_standard_gate_keeps_its_name_and_survives_an_open_control(name):
    gate = STANDARD[name].base_class(*[a, b, 0.3, c][: len(STANDARD[name].params)])
    assert circuit_to_proto(holding(gate)).instructions[0].gate == name
    if gate.num_qubits:
        assert_same_operator(holding(gate.control(1, ctrl_state=0, annotated=False)))


@st.composite
def circuits(draw, width=4, depth=2):
    circuit = QuantumCircuit(width, global_phase=draw(st.sampled_from([0, 0.7, c])))
    angles = st.sampled_from([a, b, 2 * c - 1, a * b, 0.4, -2.2])
    for _ in range(draw(st.integers(1, 3))):
        if depth and draw(st.booleans()):
            gate = draw(circuits(draw(st.integers(1, width)), depth - 1)).to_gate()
        else:
            fitting = [g for g in STANDARD.values() if 0 < g.num_qubits <= width]
            model = draw(st.sampled_from(fitting))
            gate = model.base_class(*(draw(angles) for _ in model.params))
        for change in draw(st.lists(st.sampled_from(["control", "invert", "square"]), max_size=2)):
            if change == "control" and gate.num_qubits < width:
                gate = AnnotatedOperation(gate, ControlModifier(1, draw(st.integers(0, 1))))
            elif change == "invert":
                gate = gate.inverse(annotated=draw(st.booleans()))
            elif isinstance(gate, AnnotatedOperation):
                gate = gate.power(2)
            if isinstance(gate, AnnotatedOperation):  # Qiskit cannot bind one inside another.
                gate = holding(gate).to_gate()
        circuit.append(gate, draw(st.permutations(range(width)))[: gate.num_qubits])
    return circuit


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(circuits())
def test_random_nested_circuits_keep_their_matrix(circuit):
    circuit.global_phase = 0
    assert_same_operator(circuit)


@pytest.mark.parametrize("mapping", [{a: b, b: a}, {a: 2 * c}, {a: 0.5, b: 1.5}])
@pytest.mark.parametrize("annotated", [False, True])
def test_parameters_assigned_after_controlling_reach_the_block(mapping, annotated):
    circuit = holding(block().control(1, annotated=annotated))
    assert_same_operator(circuit.assign_parameters(mapping))


@pytest.mark.parametrize(
    "gate",
    [
        lib.PauliEvolutionGate(ISING, a),
        lib.PauliEvolutionGate(ISING, a * b, synthesis=SuzukiTrotter(order=4, reps=2)),
        lib.PauliEvolutionGate([ISING, Pauli("YYI")], a, synthesis=SuzukiTrotter()),
        lib.PauliEvolutionGate(ISING, a, synthesis=LieTrotter(preserve_order=False)),
        lib.PauliEvolutionGate(ISING, a).control(2, ctrl_state=1),
        lib.PauliEvolutionGate(
            SparseObservable.from_list([("+rX", 0.3), ("0l-", 0.8), ("I1I", 2), ("Y-Z", 1)]), a
        ),
    ],
)
def test_evolution_is_its_product_formula_in_pauli_rotations(gate):
    control = ControlModifier(1)
    reference = holding(AnnotatedOperation(gate.definition.to_gate(), control))
    circuit = holding(AnnotatedOperation(holding(gate).to_gate(), control))
    assert_same_operator(circuit, reference)
    steps = circuit_to_proto(circuit).definitions[0].instructions
    assert any(step.pauli_rotation for step in steps)
    assert all(step.gate != "cx" for step in steps)


def test_a_root_of_an_evolution_is_a_root_of_its_product_formula():
    gate = lib.PauliEvolutionGate(ISING, 0.9)
    half = unitary(circuit_to_proto(holding(AnnotatedOperation(gate, PowerModifier(0.5)))))
    np.testing.assert_allclose(half @ half, Operator(gate.definition).data, atol=1e-9)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_an_exact_evolution_may_have_a_free_time():
    gate = lib.PauliEvolutionGate(ISING, a, synthesis=MatrixExponential())
    assert_same_operator(holding(gate))


def test_a_clifford_object_is_read_up_to_phase():
    clifford = random_clifford(3, seed=4)
    assert Operator(unitary(circuit_to_proto(holding(clifford)))).equiv(clifford.to_matrix())


@pytest.mark.parametrize("state", ["+l1", "r-0", 5, random_statevector(8, seed=3)])
@pytest.mark.parametrize("method", ["initialize", "prepare_state"])
@pytest.mark.parametrize("nested", [False, True])
def test_prepared_states_match(state, method, nested):
    circuit = QuantumCircuit(4)
    circuit.ry(0.4, 1)
    circuit.barrier()
    getattr(circuit, method)(state, [3, 0, 2])
    message = circuit_to_proto(holding(circuit) if nested else circuit)
    assert Statevector(unitary(message)[:, 0]).equiv(Statevector(circuit))
    as_amplitudes = isinstance(state, Statevector) and not nested
    assert message.instructions[-1].HasField("state") == as_amplitudes


def test_preparation_on_a_touched_qubit_keeps_its_reset_or_its_unitary():
    circuit = holding(lib.HGate())
    circuit.prepare_state([0.6, 0.8j])
    assert_same_operator(circuit)
    circuit.initialize([0.6, 0.8j])
    message = circuit_to_proto(circuit)
    body = message.definitions[message.instructions[2].definition]
    assert body.instructions[0].directive == pb.DIRECTIVE_RESET


def test_loops_and_boxes_are_unrolled():
    circuit, reference = QuantumCircuit(3), QuantumCircuit(3)
    with circuit.for_loop(range(1, 4)) as index:
        circuit.rx(index * a, 2)
        with circuit.box():
            circuit.cx(2, 0)
    with circuit.for_loop(range(2)):
        circuit.cry(b, 0, 1)
    for value in range(1, 4):
        reference.rx(value * a, 2)
        reference.cx(2, 0)
    reference.cry(2 * b, 0, 1)
    assert_same_operator(circuit, reference)


def test_what_is_no_gate_keeps_its_place_and_bits():
    circuit = QuantumCircuit(QuantumRegister(1, "probe"), QuantumRegister(2, "data"))
    circuit.delay(10, 1)
    circuit.append(Gate("opaque", 1, []), [2])
    circuit.measure_all()
    with circuit.if_test((circuit.clbits[0], 1)):
        circuit.x(0)
    message = circuit_to_proto(circuit, range(1, 8))
    assert [i.unsupported for i in message.instructions if i.unsupported] == ["opaque"]
    assert message.definitions[message.instructions[6].definition].is_choice
    assert [i.line for i in message.instructions] == [1, 2, 3, 4, 5, 6, 7]
    assert message.instructions[0].directive == pb.DIRECTIVE_DELAY
    assert message.instructions[5].clbits == [2]
    assert message.quantum_registers[1] == pb.Register(name="data", bits=[1, 2])


def test_aer_may_save_the_state_but_not_set_it():
    circuit = holding(SaveStatevector(1))
    circuit.append(SetStatevector([0, 1]), [0])
    saving, setting = circuit_to_proto(circuit).instructions
    assert (saving.directive, setting.unsupported) == (pb.DIRECTIVE_BARRIER, "set_statevector")


def test_blueprint_circuits_are_built_and_parameters_keep_qiskits_order():
    circuit = lib.EfficientSU2(3, reps=1)
    assert circuit_to_proto(circuit).parameters == [f"θ[{index}]" for index in range(12)]
    assert_same_operator(lib.TwoLocal(3, "ry", "crx", reps=1))


def test_identical_uses_share_a_definition():
    circuit = QuantumCircuit(2)
    for first in (a, c, a):
        circuit.append(block(first), [0, 1])
    assert [i.definition for i in circuit_to_proto(circuit).instructions] == [0, 1, 0]


def tower(height, copies):
    gate = lib.XGate()
    for _ in range(height):
        inner, gate = gate, Gate("level", 1, [])
        gate.definition = QuantumCircuit(1)
        for _ in range(copies):
            gate.definition.append(inner, [0])
    return holding(gate)


def test_nesting_is_bounded_and_never_expanded():
    assert len(circuit_to_proto(tower(100, copies=2)).definitions) == 100
    assert "100 levels" in refusal(tower(101, copies=1)).message


def test_size_is_bounded(monkeypatch):
    monkeypatch.setattr(frontend, "MAX_GATES", 1000)
    monkeypatch.setattr("qassay_frontends.refusals.MAX_GATES", 1000)
    circuit = QuantumCircuit(1)
    with circuit.for_loop(range(10**12)):
        circuit.x(0)
    assert "over 1,000 operations" in refusal(circuit).message


def test_gates_that_cannot_be_differentiated_are_refused():
    assert "no definition" in refusal(holding(MatrixOnly(a))).message
    root = AnnotatedOperation(block(), [InverseModifier(), PowerModifier(0.5)])
    assert "fractional power" in refusal(holding(root)).message
    assert "9 qubits" in refusal(holding(lib.UnitaryGate(np.eye(512)))).message
    hidden = Gate("hidden", 1, [])
    hidden.definition = holding(lib.RXGate(a))
    assert "'a'" in refusal(holding(hidden)).message
    assert "not unitary" in refusal(holding(lib.UnitaryGate([[1, 1], [0, 1]], None, False))).message
