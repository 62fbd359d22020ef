"""The PennyLane front end, against `qml.matrix`."""

import functools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from circuit_interpreter import unitary
from qassay._frontends import observable_to_text, read_object
from qassay.server.circuits import circuit_from_proto
from qassay_engine.errors import QassayError
from qassay_engine.observable import parse_observable

qml = pytest.importorskip("pennylane")
pnp = qml.numpy

WIRES = ["a", 3, "aux", 0]
DATA = pnp.array([0.3, -0.7, 1.1], requires_grad=False)
HAAR = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4, 2)) @ [1, 1j])[0]


def hamiltonian(q):
    return 0.5 * qml.X(q[0]) @ qml.Y(q[1]) - 0.3 * qml.Z(q[1]) + 0.2 * qml.I(q[0])


def plain(name):
    gate = getattr(qml, name)
    return lambda w, q: gate(*w[: gate.num_params], wires=q[: gate.num_wires])


def template(name, shape, **options):
    size = math.prod(shape)
    return lambda w, q: getattr(qml, name)(w[:size].reshape(shape), wires=q, **options)


class Own(qml.operation.Operation):
    @staticmethod
    def compute_decomposition(angle, wires):
        return [qml.RY(angle / 2, wires[0]), qml.CZ(wires), qml.GlobalPhase(angle)]


class Careless(qml.operation.Operation):
    """Its decomposition is right only up to a phase."""

    compute_matrix = staticmethod(lambda: 1j * qml.X.compute_matrix())
    compute_decomposition = staticmethod(lambda wires: [qml.X(wires)])


NAMES = """
    X Y Z H S T SX CNOT CY CZ CH SWAP ISWAP SISWAP ECR CSWAP Toffoli CCZ RX RY RZ Rot U1 U2 U3
    PhaseShift CRX CRY CRZ CRot CPhase CPhaseShift00 CPhaseShift01 CPhaseShift10 IsingXX IsingYY
    IsingZZ IsingXY PSWAP SingleExcitation SingleExcitationPlus SingleExcitationMinus
    FermionicSWAP QubitSum"""
# Each acts on at most three of the wires, so that a fourth can control it.
GATES = {
    **{name: plain(name) for name in NAMES.split()},
    "identity": lambda w, q: qml.Identity(q[:2]),
    "phase": lambda w, q: qml.GlobalPhase(w[0]),
    "multi_rz": lambda w, q: qml.MultiRZ(w[0], q[:3]),
    "pauli_rot": lambda w, q: qml.PauliRot(w[0], "XIY", q[:3]),
    "pc_phase": lambda w, q: qml.PCPhase(w[0], 3, q[:2]),
    "mcx": lambda w, q: qml.MultiControlledX(q[:3], control_values=[0, 1]),
    "unitary": lambda w, q: qml.QubitUnitary(HAAR, q[:2]),
    "controlled_unitary": lambda w, q: qml.ControlledQubitUnitary(HAAR, q[:3], control_values=[0]),
    "diagonal": lambda w, q: qml.DiagonalQubitUnitary(np.exp(1j * np.arange(4)), q[:2]),
    "power": lambda w, q: qml.pow(qml.Rot(*w[:3], q[0]), -2),
    "root": lambda w, q: qml.pow(qml.X(q[0]), 0.3),
    "root_of_free": lambda w, q: qml.pow(qml.RX(w[0], q[0]), 0.5),
    "product": lambda w, q: qml.RX(w[0], q[0]) @ qml.RY(w[1], q[0]),
    "evolve": lambda w, q: qml.evolve(qml.X(q[0]) @ qml.Z(q[1]), w[0]),
    "evolve_exactly": lambda w, q: qml.evolve(hamiltonian(q), w[0]),
    "evolve_weighted": lambda w, q: qml.evolve(w[0] * qml.Z(q[0]) + qml.X(q[1]) * w[1], 0.7),
    "exp": lambda w, q: qml.exp(qml.Y(q[0]), -0.5j * w[0]),
    "trotter": lambda w, q: qml.TrotterProduct(hamiltonian(q), w[0], n=2, order=2),
    "approximate": lambda w, q: qml.ApproxTimeEvolution(hamiltonian(q), w[0], 2),
    "qaoa": lambda w, q: qml.qaoa.mixer_layer(w[0], qml.qaoa.x_mixer(q[:3])),
    "commuting": lambda w, q: qml.CommutingEvolution(qml.X(q[0]) + qml.Y(q[1]), w[0]),
    "qft": lambda w, q: qml.QFT(q[:3]),
    "arbitrary": lambda w, q: qml.ArbitraryUnitary(w[:3], q[:1]),
    "own": lambda w, q: Own(w[0], wires=q[:2]),
}
WIDE = {
    **{n: plain(n) for n in ("DoubleExcitation", "DoubleExcitationPlus", "OrbitalRotation")},
    "strongly": template("StronglyEntanglingLayers", (2, 4, 3)),
    "basic": template("BasicEntanglerLayers", (2, 4), rotation=qml.RY),
    "random": template("RandomLayers", (2, 5)),
    "angle": template("AngleEmbedding", (4,)),
    "iqp": template("IQPEmbedding", (4,), n_repeats=2),
    "u1": template("ParticleConservingU1", (1, 3, 2), init_state=[0] * 4),
    "u2": template("ParticleConservingU2", (1, 7), init_state=[0] * 4),
    "fabric": template("GateFabric", (2, 1, 2), init_state=[0] * 4, include_pi=True),
    "k_up": template("kUpCCGSD", (1, 6), init_state=np.array([1, 1, 0, 0])),
    "state": lambda w, q: qml.ArbitraryStatePreparation(w[:6], q[:2]),
    "two_design": lambda w, q: qml.SimplifiedTwoDesign(w[:4], w[4:16].reshape(2, 3, 2), q),
    "qaoa_embedding": lambda w, q: qml.QAOAEmbedding(DATA, w[:16].reshape(2, 8), q),
    "mps": lambda w, q: qml.MPS(
        q, 2, lambda weights, wires: qml.CRot(*weights, wires), 3, w[:9].reshape(3, 3)
    ),
    "uccsd": lambda w, q: qml.UCCSD(
        w[:2], q, [q[:3]], [[q[:2], q[2:]]], init_state=np.array([1, 1, 0, 0])
    ),
    "singles_doubles": lambda w, q: qml.AllSinglesDoubles(
        w[:2], q, np.array([1, 1, 0, 0]), [q[::2]], [q]
    ),
    "layer": lambda w, q: qml.layer(lambda a, b: qml.U2(a, b, q[0]), 2, w[:2], w[2:4]),
    "basis": lambda w, q: qml.BasisEmbedding(5, q),
}


def read(function, *arguments, wires=WIRES, **keywords):
    qnode = qml.QNode(function, qml.device("default.qubit", wires=wires))
    return read_object(functools.partial(qnode, *arguments, **keywords))


def check(function, size=24, column=slice(None)):
    circuit = read(function, np.zeros(size)).circuit
    circuit_from_proto(circuit)
    point = np.random.default_rng(1).uniform(0, 2 * np.pi, size)
    tape = qml.tape.make_qscript(function)(point)
    expected = qml.matrix(tape, wire_order=WIRES[::-1])
    np.testing.assert_allclose(unitary(circuit, point)[:, column], expected[:, column], atol=1e-9)


@pytest.mark.parametrize("name", GATES)
def test_gates_have_their_matrices_with_phase(name):
    def function(w):
        GATES[name](w, WIRES)
        qml.ctrl(qml.adjoint(GATES[name]), WIRES[3], control_values=[0])(w[3:], WIRES[2::-1])

    check(function, 6)


@pytest.mark.parametrize("name", WIDE)
def test_templates_have_their_matrices(name):
    check(lambda w: WIDE[name](w, WIRES))


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.sampled_from(sorted(GATES)), st.permutations(WIRES)), max_size=8))
def test_random_circuits_have_their_matrices(placed):
    check(lambda w: [GATES[name](w[k:], q) for k, (name, q) in enumerate(placed)], 12)


@pytest.mark.parametrize(
    "angle",
    [
        lambda w, m: m.sin(w[0]) * m.cos(w)[1] - m.tanh(w[2]) / 3,
        lambda w, m: m.dot(w, DATA) + m.sum(w * DATA) + (DATA * w)[0] + DATA[1] * w[2],
        lambda w, m: m.arctan(w @ w) + m.mean(w**2) + m.prod(w) + m.linalg.norm(w),
        lambda w, m: (np.arange(6.0).reshape(2, 3) @ w)[1] + m.outer(w, w)[0, 1],
        lambda w, m: m.pi * m.sqrt(abs(w[0])) + 2 ** w[1] + m.exp(-w[2]) + m.log1p(w[0]),
        lambda w, m: m.concatenate([w, w[::-1]])[4] + m.stack([w[0], w[1]])[1] + m.cumsum(w)[2],
        lambda w, m: w[0] % 2 + m.arctan2(w[1], w[2] - 3) + m.clip(w[1], 1, 4) + m.deg2rad(w[0]),
        lambda w, m: m.array([w[0], 2 * w[1]])[1] + m.einsum("i,i", w, w) + sum(w) + m.square(w)[0],
        lambda w, m: m.arccos(m.clip(w / 4 - 0.5, -0.9, 0.9))[2] + m.maximum(w, 2.0)[0],
        lambda w, m: m.tanh(m.concatenate([w, [0.5]]))[0] + w.astype(float)[1],
        lambda w, m: qml.math.sin(w[0]) + qml.math.stack([w[1], w[2]])[0] + qml.math.sum(w),
    ],
)
@pytest.mark.parametrize("module", [np, pnp])
def test_angles_may_be_computed_with_numpy(angle, module):
    check(lambda w: qml.RY(angle(w, module), "a"), 3)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda: qml.StatePrep(HAAR[0], wires=[0, "a"]),
        lambda: qml.AmplitudeEmbedding(DATA, wires=["aux", 3], pad_with=0.5),
        lambda: qml.MottonenStatePreparation(HAAR[1], wires=[3, 0]),
        lambda: qml.BasisState(np.array([1, 0, 1]), wires=[0, "a", 3]),
        lambda: (qml.H(0), qml.StatePrep(HAAR[0], wires=[0, "a"])),
    ],
)
def test_states_are_prepared_on_the_right_wires(prepare):
    check(lambda w: (prepare(), qml.CRX(w[0], [0, 3])), 1, column=0)


def names(function, *arguments, **keywords):
    return list(read(function, *arguments, **keywords).circuit.parameters)


def test_parameters_are_the_trainable_arguments_in_order_and_row_major():
    def function(b, x, a, model, *, scale):
        qml.RX(a[1, 0] * x[0] * scale + model["bias"] + model["w"][0], "a")

    model = {"w": [pnp.array(0.1)], "bias": pnp.array(0.2), "label": "text"}
    arguments = {"scale": 2.0, "model": model, "a": pnp.ones((2, 2)), "x": DATA, "b": pnp.ones(1)}
    assert names(function, **arguments) == [
        *("b[0]", "a[0][0]", "a[0][1]", "a[1][0]", "a[1][1]", "model['w'][0]", "model['bias']")
    ]
    circuit = read(function, **arguments).circuit
    expected = qml.matrix(qml.RX(3 * 0.3 * 2 + 6 + 5, "a"), wire_order=WIRES[::-1])
    np.testing.assert_allclose(unitary(circuit, np.arange(7.0)), expected, atol=1e-12)


def test_without_marks_every_angle_is_a_parameter_and_structure_is_not():
    def function(angles, shift, depth, wire, bits, amplitudes, edges, flags):
        qml.AmplitudeEmbedding(amplitudes, ["aux"], normalize=True)
        qml.BasisState(bits, [0, 3])
        for layer in range(depth):
            qml.RX(angles[layer] + shift, wire)
        for a, b, weight in edges:
            qml.IsingZZ(weight * angles[0], [a, b])
        if flags[0] == 1:
            qml.X(0)

    arguments = [0, 0.5], 0, 2, 3, np.array([1.0, 0.0]), [0.3, 0.4], [(0, 3, 0.5)], np.ones(1)
    assert names(function, *arguments) == ["angles[0]", "angles[1]", "shift"]


def test_an_unmarked_state_or_matrix_is_data_only_if_it_is_passed_on_whole():
    def function(w, x, state):
        qml.StatePrep(state(x), 0)
        qml.RX(w, 0)

    assert names(function, 0.1, [0.6, 0.8], lambda x: x) == ["w"]
    assert names(lambda w, u: (qml.QubitUnitary(u, 0), qml.RX(w, 0)), 0.1, np.eye(2)) == ["w"]
    with pytest.raises(QassayError, match="amplitudes are parameters"):
        names(function, 0.1, 0.2, lambda x: [np.cos(x), np.sin(x)])


def test_a_batch_of_data_gives_its_last_row_but_a_batch_of_weights_is_refused():
    def function(w, x):
        qml.AngleEmbedding(x * w, WIRES[:3])

    rows = pnp.array([[1.0, 2.0, 3.0], DATA], requires_grad=False)
    w = pnp.ones(3)
    expected = unitary(read(function, w, DATA).circuit, w)
    np.testing.assert_allclose(unitary(read(function, w, rows).circuit, w), expected)
    with pytest.raises(QassayError, match="batch"):
        read(function, pnp.ones((2, 3)), DATA)


def frozen_by_type(w):
    qml.RX(w[0] if isinstance(w[0], float) else 0.1, 0)


def filling(w):
    angles = np.zeros(2)
    angles[0] = w[0]
    qml.RX(angles[0], 0)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda w: qml.RX(math.sin(w[0]), 0), "plain number"),
        (filling, "plain number"),
        (lambda w: qml.RX(w[0] if w[0] > 6.28 else w[1], 0), "compares"),
        (lambda w: qml.RX(np.round(w[0]), 0), "rounds"),
        (lambda w: qml.QubitUnitary(np.diag(np.exp(1j * w)), 0), "complex"),
        (lambda w: qml.QubitUnitary(np.diag(np.cos(0 * w)), 0), "matrix"),
        (lambda w: qml.AmplitudeEmbedding(w, 0, normalize=True), "requires_grad=False"),
        (lambda w: qml.StatePrep(w / np.linalg.norm(w), 0), "amplitudes"),
        (frozen_by_type, "cannot be trusted"),
        (lambda w: qml.RX(w[0] + np.random.default_rng().random(), 0), "cannot be trusted"),
        (lambda w: qml.ctrl(Careless(wires=0), 3), "missing phase"),
        (lambda w: qml.RX(w[0], "b"), "device lacks"),
        (lambda w: qml.cond(qml.measure(0), qml.RX)(w[0], 3), "not a unitary gate"),
        (lambda w: qml.BitFlip(0.1, 0), "BitFlip"),
    ],
)
def test_what_cannot_be_trusted_is_refused(function, words):
    with pytest.raises(QassayError, match=words) as caught:
        circuit_from_proto(read(function, pnp.array([0.6, 0.8])).circuit)
    assert caught.value.code == "unsupported_gate"


def test_gates_drawn_from_the_global_generator_are_drawn_once():
    def function(w):
        for angle in w:
            np.random.choice([qml.RX, qml.RY, qml.RZ])(angle, 0)

    assert len(names(function, np.zeros(20))) == 20


def test_transforms_that_change_the_gates_are_applied():
    qnode = qml.QNode(lambda w: (qml.RX(w, 0), qml.RX(w, 0)), qml.device("default.qubit"))

    def gates(changed):
        return [i.gate for i in read_object(functools.partial(changed, 0.1)).circuit.instructions]

    assert gates(qml.compile(qnode)) == ["rx", "rx"]
    assert gates(qml.noise.insert(qnode, qml.RZ, 0.2, position="end")) == ["rx", "rx", "rz"]
    doubling = qml.transform(lambda tape: ([tape], lambda results: 2 * results[0]))
    with pytest.raises(QassayError, match="without it"):
        gates(doubling(qnode))


def test_a_tape_has_its_gates_trainable_parameters():
    gates = [qml.BasisState([1], 2), qml.RX(0.1, 0), qml.Rot(0.2, 0.3, 0.4, 2)]
    tape = qml.tape.QuantumScript(gates, [qml.expval(2 * qml.Z(2))])
    reading = read_object(tape)
    assert (reading.circuit.parameters, reading.observable()) == (["p1", "p2", "p3", "p4"], "2*Z2")
    circuit = read_object(tape.copy(trainable_params=[3])).circuit
    expected = qml.matrix(tape, wire_order=[2, 1, 0])
    np.testing.assert_allclose(unitary(circuit, [0.3]), expected, atol=1e-12)


def test_a_qnode_without_its_arguments_says_how_to_give_them():
    with pytest.raises(QassayError, match=r"functools\.partial"):
        read_object(qml.QNode(frozen_by_type, qml.device("default.qubit")))


@pytest.mark.parametrize(
    "operator",
    [
        hamiltonian([0, "a"]),
        qml.Hamiltonian([0.5, -1], [qml.H("aux") @ qml.Y(3), qml.Z(0)]),
        qml.Hermitian(HAAR + HAAR.conj().T, [0, "a"]) @ qml.X(3),
        2 * qml.Projector([1, 0], ["aux", "a"]) + qml.Projector(HAAR[0], [3, 0]),
        qml.SparseHamiltonian(hamiltonian([0, 3]).sparse_matrix(), [0, 3]),
    ],
)
def test_observables_lie_on_the_devices_wires(operator):
    text = read(lambda: qml.expval(operator)).observable()
    assert text == observable_to_text(operator, WIRES)
    found = sum(
        value * qml.matrix(qml.pauli.string_to_pauli_word(word), wire_order=range(4))
        for word, value in ((letters(p), v) for p, v in parse_observable(text, 4).items())
    )
    np.testing.assert_allclose(found, qml.matrix(operator, wire_order=WIRES), atol=1e-12)


def letters(pauli):
    found = {int(factor[1:]): factor[0] for factor in str(pauli).split("*") if factor}
    return "".join(found.get(qubit, "I") for qubit in range(4))


def test_several_expectations_give_their_mean_and_other_measurements_none():
    assert read(lambda: [qml.expval(qml.Z(q)) for q in (0, 3)]).observable() == "0.5*Z3 + 0.5*Z1"
    assert read(lambda: qml.probs(0)).observable() == ""
    with pytest.raises(QassayError, match="must be fixed"):
        read(lambda c: qml.expval(c * qml.Z(0)), pnp.array(0.5)).observable()


@pytest.mark.parametrize(
    ("operator", "label"),
    [
        (lambda y: qml.Hermitian(y, "a"), np.diag([1.0, 0.0])),
        (lambda y: qml.Hamiltonian(y, [qml.I("a"), qml.Z("a")]), [0.5, 0.5]),
        (lambda y: y * (qml.I("a") + qml.Z("a")), 0.5),
    ],
)
def test_a_plain_argument_that_only_the_observable_uses_is_no_weight(operator, label):
    def function(w, y):
        qml.RX(w[0], "a")
        return qml.expval(operator(y))

    reading = read_object(
        functools.partial(qml.QNode(function, qml.device("null.qubit")), np.ones(2), label)
    )
    assert reading.circuit.parameters == ["w[0]", "w[1]"]
    assert reading.observable() == "0.5 + 0.5*Z0"


def test_a_refusal_names_only_the_argument_at_fault():
    with pytest.raises(QassayError, match="differentiated by x:"):
        read(lambda w, x: qml.RX(w * math.sin(x), 0), pnp.array(0.1), pnp.array(0.2))
