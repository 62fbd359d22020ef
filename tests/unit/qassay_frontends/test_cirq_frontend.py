"""The Cirq front end, against `cirq.unitary`."""

import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qassay.v1 import circuit_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_frontends import observable_to_text
from qassay_wire.circuits import circuit_from_proto
from support.circuit_matrices import unitary

cirq = pytest.importorskip("cirq")
sympy = pytest.importorskip("sympy")

from qassay_frontends.cirq.circuits import circuit_to_proto  # noqa: E402

Q = cirq.LineQubit.range(6)
S, T = sympy.symbols("s t")
POWERS = [
    *(cirq.XPowGate, cirq.YPowGate, cirq.ZPowGate, cirq.HPowGate, cirq.SwapPowGate),
    *(cirq.XXPowGate, cirq.YYPowGate, cirq.ZZPowGate, cirq.ISwapPowGate),
    *(cirq.CXPowGate, cirq.CZPowGate, cirq.CCXPowGate, cirq.CCZPowGate),
    *([cirq.CYPowGate] if hasattr(cirq, "CYPowGate") else []),  # Cirq 1.6 has none.
]


class Block(cirq.Gate):
    """Has a decomposition, and no matrix of its own."""

    def __init__(self, angle):
        self.angle = angle

    def _num_qubits_(self):
        return 2

    def _decompose_(self, qubits):
        yield cirq.CZ(*qubits), cirq.Y(qubits[1]) ** self.angle


class Matrix(cirq.testing.TwoQubitGate):
    def _unitary_(self):
        return cirq.testing.random_unitary(4, random_state=1)


class Careless(cirq.testing.SingleQubitGate):
    """Its decomposition is right only up to a phase."""

    def _unitary_(self):
        return 1j * cirq.unitary(cirq.X)

    def _decompose_(self, qubits):
        return cirq.X(*qubits)


class Opaque(cirq.testing.SingleQubitGate):
    def _is_parameterized_(self):
        return True


GATES = [
    *(cirq.rx(T), cirq.ry(0.3), cirq.rz(S * T), cirq.ms(T), cirq.givens(T), cirq.cphase(T)),
    *(cirq.CSWAP, cirq.SQRT_ISWAP, cirq.I, cirq.IdentityGate(2), cirq.riswap(0.2)),
    *(cirq.FSimGate(S, T), cirq.FSimGate(0.3, 0.4), cirq.PhasedFSimGate(S, 0.2, T, 0.4, 0.5)),
    *(
        cirq.PhasedXPowGate(phase_exponent=p, exponent=T, global_shift=0.2)
        for p in (0, 0.5, 0.3, S)
    ),
    cirq.PhasedXZGate(x_exponent=S, z_exponent=T, axis_phase_exponent=0.3),
    cirq.PhasedISwapPowGate(phase_exponent=S, exponent=T),
    cirq.PhasedISwapPowGate(phase_exponent=0.1, exponent=0.4, global_shift=0.3),
    *(cirq.DiagonalGate([0.1, S, T, 0.7]), cirq.TwoQubitDiagonalGate([S, 0.2, T, 0.5])),
    cirq.ThreeQubitDiagonalGate([S, 0.2, T, 0.5, 1, 2, 3, 4]),
    *(cirq.QuantumFourierTransformGate(3), cirq.PhaseGradientGate(num_qubits=2, exponent=T)),
    *(cirq.QubitPermutationGate([2, 0, 1]), cirq.ParallelGate(cirq.X**T, 2)),
    *(cirq.DensePauliString("XIZ", coefficient=-1j), cirq.SingleQubitCliffordGate.X_sqrt),
    cirq.PauliInteractionGate(cirq.X, True, cirq.Y, False, exponent=T),
    *(
        cirq.PauliStringPhasorGate(
            cirq.DensePauliString(letters, coefficient=-1), exponent_neg=T, exponent_pos=0.2
        )
        for letters in ("Y", "ZX", "XZ", "XYZ", "XIZ")
    ),
    *(cirq.GlobalPhaseGate(c) for c in (1j, sympy.exp(sympy.I * T), 1j**T, -(1j ** (S * T)))),
    cirq.MatrixGate(cirq.testing.random_unitary(8, random_state=2)),
    cirq.BooleanHamiltonianGate(["a", "b"], ["a ^ b", "a & b"], 0.3),
    cirq.ControlledGate(cirq.Y**T, control_values=[0, (0, 1)]),
    cirq.ControlledGate(cirq.H, control_values=cirq.SumOfProducts([[0, 1], [1, 0]])),
    *(Block(0.3), Matrix(), Careless(), cirq.inverse(Block(0.3))),
]


def assert_same(circuit):
    message = circuit_to_proto(circuit)
    circuit_from_proto(message)
    assert len(message.instructions) == len(list(circuit.all_operations()))
    values = np.random.default_rng(0).uniform(0.1, 0.9, len(message.parameters))
    resolved = cirq.resolve_parameters(circuit, dict(zip(message.parameters, values, strict=True)))
    expected = resolved.unitary(sorted(circuit.all_qubits(), reverse=True))
    cirq.testing.assert_allclose_up_to_global_phase(unitary(message, values), expected, atol=1e-7)


def assert_same_alone_and_controlled(operation):
    assert_same(cirq.Circuit(operation, cirq.I(Q[0])))
    assert_same(cirq.Circuit(cirq.ControlledOperation([Q[0]], operation)))
    assert_same(cirq.Circuit(cirq.ControlledOperation([Q[5], Q[0]], operation, [0, 1])))


def placed(gate):
    return gate.on(*[Q[3], Q[1], Q[2]][: gate.num_qubits()])


def gate_names(*operations):
    circuit, _ = circuit_from_proto(circuit_to_proto(cirq.Circuit(operations)))
    assert not any(gate.controls or gate.inverse for gate in circuit.gates)
    return " ".join(gate.name for gate in circuit.gates)


@pytest.mark.parametrize("kind", POWERS)
def test_powers_keep_their_matrix_and_phase(kind):
    for exponent, shift in [(1, 0), (-1, 0.3), (0.5, 0), (-0.25, -0.5), (3, 0), (T, 0), (T, 0.3)]:
        assert_same_alone_and_controlled(placed(kind(exponent=exponent, global_shift=shift)))


@pytest.mark.parametrize("gate", GATES, ids=lambda gate: type(gate).__name__)
def test_gates_keep_their_matrix_and_phase(gate):
    assert_same_alone_and_controlled(placed(gate))


@pytest.mark.parametrize("repetitions", [1, 3, -2, 0])
def test_subcircuits_are_mapped_resolved_and_repeated(repetitions):
    inner = cirq.FrozenCircuit(cirq.X(Q[1]) ** S, cirq.CX(Q[1], Q[2]), cirq.T(Q[2]).with_tags("a"))
    once = cirq.CircuitOperation(inner, qubit_map={Q[1]: Q[4]}, param_resolver={S: 2 * T})
    outer = cirq.FrozenCircuit(once, cirq.CircuitOperation(inner, repetitions=-1))
    assert_same_alone_and_controlled(cirq.CircuitOperation(outer, repetitions=repetitions))


@pytest.mark.parametrize(
    "angle",
    [
        *(S / T - 3, S**T, sympy.sqrt(S) * sympy.pi, -sympy.Rational(1, 3) * S + T + 1),
        *(f(S * T) for f in (sympy.sin, sympy.cos, sympy.tan, sympy.exp, sympy.log, sympy.Abs)),
        *(f(S) for f in (sympy.asin, sympy.acos, sympy.atan, sympy.tanh, sympy.cosh, sympy.sinh)),
        *(sympy.cot(S), sympy.sec(S), sympy.csc(S), sympy.asinh(S), sympy.atan2(S, -T)),
    ],
    ids=str,
)
def test_angles_may_be_any_smooth_expression(angle):
    message = circuit_to_proto(cirq.Circuit(cirq.ry(angle)(Q[0])))
    values = {"s": 0.3, "t": 0.8}
    expected = cirq.unitary(cirq.ry(float(angle.subs(values))))
    assert np.allclose(unitary(message, [values[name] for name in message.parameters]), expected)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_random_circuits_agree(seed):
    assert_same(cirq.testing.random_circuit(4, 6, 0.9, random_state=seed))


def test_gates_get_their_standard_names():
    a, b, c = Q[:3]
    fixed = cirq.H, cirq.X, cirq.Y**-1, cirq.Z, cirq.S, cirq.S**-1, cirq.T, cirq.T**-1, cirq.I
    assert gate_names(*(gate(a) for gate in fixed)) == "h x y z s sdg t tdg id"
    turns = cirq.X**0.5, cirq.Y**T, cirq.Z**0.1, cirq.rx(np.pi), cirq.rz(np.pi / 4)
    assert gate_names(*(gate(a) for gate in turns)) == "rx ry rz rx rz"
    cy = getattr(cirq, "CY", cirq.ControlledGate(cirq.Y))
    pairs = cirq.CX, cy, cirq.CZ, cirq.SWAP, cirq.ISWAP, cirq.ZZ**T, cirq.CZ**T, cirq.CX**T
    assert gate_names(*(gate(a, b) for gate in pairs)) == "cx cy cz swap iswap rzz cp crx p"
    assert gate_names(cirq.CCX(a, b, c), cirq.CCZ(a, b, c), cirq.CSWAP(a, b, c)) == "ccx ccz cswap"
    controlled = [cirq.ControlledGate(gate)(a, b) for gate in (cirq.X, cirq.H, cirq.ry(T))]
    assert gate_names(*controlled, cirq.CZ(a, b).controlled_by(c)) == "cx ch cry ccz"
    assert gate_names(cirq.MatrixGate(cirq.unitary(cirq.H))(a)) == "unitary"


def test_a_rotation_by_a_symbol_has_exactly_that_angle():
    message = circuit_to_proto(cirq.Circuit(cirq.ry(T)(Q[0])))
    assert list(message.expressions) == [pb.Expression(parameter=0)]


def test_parameters_sort_as_strings_and_qubits_are_those_in_use():
    far, near = cirq.GridQubit(5, 0), cirq.GridQubit(4, 7)
    w2, w10 = sympy.symbols("w2 w10")
    # Block does not tell Cirq of its symbol.
    circuit = cirq.Circuit(cirq.rx(w2)(far), cirq.rx(w10)(near), Block(S)(far, near))
    message = circuit_to_proto(circuit, [7, None, 9])
    assert (message.qubit_count, list(message.parameters)) == (2, ["s", "w10", "w2"])
    assert [(list(i.qubits), i.line) for i in message.instructions] == [
        ([1], 7),
        ([0], 0),
        ([1, 0], 9),
    ]


def test_final_measurements_are_dropped_and_others_refused():
    measured = cirq.Circuit(cirq.H(Q[0]), cirq.measure(Q[0], Q[1]), cirq.measure(Q[2]))
    message = circuit_to_proto(measured)
    assert message.clbit_count == 3
    assert "dropped 3 measurements" in circuit_from_proto(message)[1]
    with pytest.raises(QassayError, match="before the circuit's end"):
        circuit_from_proto(circuit_to_proto(measured + cirq.Circuit(cirq.X(Q[1]))))


def test_a_prepared_state_keeps_its_order_of_qubits():
    state = cirq.testing.random_superposition(8, random_state=3)
    message = circuit_to_proto(cirq.Circuit(cirq.StatePreparationChannel(state)(*Q[2::-1])))
    assert np.allclose(unitary(message)[:, 0], state)


@pytest.mark.parametrize(
    ("operation", "words"),
    [
        (cirq.depolarize(0.1)(Q[0]), "adds noise"),
        (cirq.X(Q[0]).with_classical_controls("m"), "no earlier cirq.measure"),
        (cirq.X(Q[0]).with_probability(T), "depends on a weight"),
        (cirq.XPowGate(dimension=3)(cirq.LineQid(0, 3)), "qudit"),
        (cirq.rx(sympy.floor(T))(Q[0]), "floor"),
        (cirq.rx(sympy.I * T)(Q[0]), "real and finite"),
        (cirq.rx(float("nan"))(Q[0]), "real and finite"),
        (Opaque()(Q[0]), "no decomposition"),
        (cirq.CircuitOperation(cirq.FrozenCircuit(cirq.X(Q[0])), repetitions=10**12), "over"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_has_no_unitary_meaning_is_refused_by_name(operation, words):
    with pytest.raises(QassayError, match=words) as caught:
        circuit_from_proto(circuit_to_proto(cirq.Circuit(operation), [4]))
    assert (caught.value.code, caught.value.line) == ("unsupported_gate", 4)


def test_an_observable_of_no_framework_is_refused_without_asking_qiskit(monkeypatch):
    # Importing Qiskit's reader inside a Cirq script's run would be circular.
    monkeypatch.setitem(sys.modules, "qassay_frontends.qiskit.observables", None)
    monkeypatch.delattr("qassay_frontends.qiskit.observables", raising=False)
    with pytest.raises(QassayError, match="of type list") as caught:
        observable_to_text([cirq.Z(cirq.q(0))], [cirq.q(0)])
    assert caught.value.code == "invalid_observable"
