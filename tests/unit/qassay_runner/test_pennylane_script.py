"""Which QNode a script gives, and with which arguments."""

import math
import textwrap

import pytest

from qassay.v1.runner_pb2 import BuildCircuitRequest, Source
from qassay_engine.errors import QassayError
from qassay_runner.problems.building import build_circuit
from support.script_readings import scratch  # noqa: F401

pytest.importorskip("pennylane")

HEAD = """\
import math, pennylane as qml
from pennylane import numpy as np
node = qml.qnode(qml.device("default.qubit", wires=2))
@node
def circuit(w, x=0.5):
    qml.RX(x, 0)
    qml.RY(w[0], 0)
    return qml.expval(qml.Z(0))
"""


def build(code, **source):
    code = HEAD + textwrap.dedent(code).strip("\n")
    return build_circuit(BuildCircuitRequest(source=Source(code=code, **source)))


@pytest.mark.parametrize(
    ("code", "x"),
    [
        ("w = np.ones(2)", 0.5),
        ("w, x = np.ones(2), 0.25", 0.25),
        ("w, x = np.ones(9), 1\ncircuit(np.ones(3), 0.1)\ncircuit(x=0.2, w=np.ones(2))", 0.2),
        ("qml.draw(circuit)(np.ones(2), 0.2)", 0.2),
        ("qml.specs(qml.compile(circuit))(np.ones(2), 0.2)", 0.2),
        ("circuit([0.1, 0.2])", 0.5),
        ("qml.grad(circuit, argnums=0)([0.1, 0.2], 0.3)", 0.3),
        ("qml.QNGOptimizer().step(circuit, np.ones(2), x=0.3)", 0.3),
        ("circuit(np.ones(2), np.array([0.1, 0.7], requires_grad=False))", 0.7),
        ("w = np.ones(2)\ntape = qml.workflow.construct_tape(circuit)(w)", 0.5),
        ("w = np.ones(2)\nunused = node(lambda v: qml.state())", 0.5),
    ],
)
def test_arguments_come_from_the_last_call_or_else_from_globals(code, x):
    response = build(code)
    assert (response.circuit_variable, response.observable) == ("circuit", "Z0")
    assert response.circuit.parameters == ["w[0]", "w[1]"]
    first, second = response.circuit.instructions
    assert (first.angles[0].constant, first.line, second.line) == (x, 6, 7)


def test_what_a_trained_classifier_never_differentiates_may_be_data():
    response = build(
        """
        @node
        def model(params, x):
            qml.AmplitudeEmbedding(x, [0, 1], normalize=True)
            qml.BasicEntanglerLayers(params, [0, 1])
            return qml.expval(qml.Z(1))
        rows, params = np.array([[1.0, 2, 3, 4], [0, 3, 0, 4]]), np.zeros((1, 2))
        params = qml.AdamOptimizer().step(lambda p: sum(model(p, x) for x in rows), params)
        print([model(params, x) for x in rows])
        """
    )
    assert response.circuit.parameters[:2] == ["params[0][0]", "params[0][1]"]
    assert response.circuit.parameters[2:] == list(response.data.inputs)
    # These angles make the amplitudes 0, 0.6, 0 and 0.8.
    assert response.data.rows[1].values == pytest.approx([2 * math.acos(0.6), math.pi, math.pi])


def test_a_declared_observable_replaces_the_returned_one():
    assert build("w = np.ones(1)\nnuclei_observable = qml.X(1)").observable == "X1"


@pytest.mark.parametrize(
    ("code", "error", "line", "words"),
    [
        ("", "no_circuit", None, "Call it once, as in circuit(w)"),
        ("last = node(lambda params: qml.state())", "no_circuit", None, "no global 'params'"),
        ("w = np.ones(0)", "execution_error", 7, "IndexError"),
        ("@node\ndef f(v):\n  qml.RX(math.sin(v), 0)\nv = 0.1", "unsupported_gate", 11, "by v:"),
    ],
)
def test_errors_name_the_users_line(code, error, line, words):
    with pytest.raises(QassayError) as caught:
        build(code)
    assert (caught.value.code, caught.value.line) == (error, line)
    assert words in caught.value.message


@pytest.mark.parametrize("then", ["circuit(w, x)", "w.requires_grad = False; circuit(w, x)"])
def test_weights_that_are_frozen_after_training_are_still_its_weights(then):
    trained = "w, x = np.ones(2), np.array(0.3)\nqml.grad(circuit)(w, x)\n"
    response = build(f"{trained}x.requires_grad = False\n{then}")
    assert (response.circuit.parameters, response.inputs) == (["w[0]", "w[1]", "x"], [])


def test_data_that_is_trainable_only_by_default_is_held_as_an_input():
    code = "w, x = np.ones(2), np.array(0.3)\n"
    response = build(code + "qml.grad(lambda v: circuit(v, x))(w)")
    assert response.circuit.parameters == ["w[0]", "w[1]", "x"]
    assert [(found.name, found.value) for found in response.inputs] == [("x", 0.3)]
    assert not build(code + "qml.grad(circuit)(w, x)").inputs
    assert not build(code + "circuit(w, x)").inputs
