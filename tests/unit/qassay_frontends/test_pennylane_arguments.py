"""Which of a QNode's arguments are parameters, what it measures, and what is refused."""

import functools
import math

import numpy as np
import pytest

from qassay_engine.errors import QassayError
from qassay_engine.observable import parse_observable
from qassay_frontends import observable_to_text, read_object
from qassay_wire.circuits import circuit_from_proto
from support.circuit_matrices import unitary
from support.pennylane_inputs import DATA, HAAR, WIRES, hamiltonian, pnp, qml, read


class Careless(qml.operation.Operation):
    """Its decomposition is right only up to a phase."""

    compute_matrix = staticmethod(lambda: 1j * qml.X.compute_matrix())
    compute_decomposition = staticmethod(lambda wires: [qml.X(wires)])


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
    assert names(function, 0.1, 0.2, lambda x: [np.cos(x), np.sin(x)]) == ["w", "x"]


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
        (lambda w: qml.StatePrep(np.exp(1j * w) / 2**0.5, 0), "requires_grad=False"),
        (lambda w: qml.StatePrep(w, 0), "norm 1"),
        (lambda w: (qml.H(0), qml.StatePrep(w / np.linalg.norm(w), 0)), "wires in use"),
        (lambda w: qml.SpecialUnitary(w[0] * np.ones(15), [0, 3]), "ArbitraryUnitary"),
        (frozen_by_type, "cannot be trusted"),
        (lambda w: qml.RX(w[0] + np.random.default_rng().random(), 0), "cannot be trusted"),
        (lambda w: qml.ctrl(Careless(wires=0), 3), "missing phase"),
        (lambda w: qml.RX(w[0], "b"), "device lacks"),
        (lambda w: qml.cond(qml.measure(0, postselect=1), qml.RX)(w[0], 3), "postselects"),
        (lambda w: qml.BitFlip(0.1, 0), "adds noise"),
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
