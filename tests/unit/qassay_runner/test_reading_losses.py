"""A script's own loss is read, and gives PennyLane's or Qiskit's values and gradients."""

import numpy as np
import pytest

from qassay.v1.runner_pb2 import BuildCircuitRequest
from qassay_engine.draws import spread_of
from qassay_engine.learning.predictions import predict
from qassay_engine.learning.training import learn
from qassay_engine.resources import Resources
from qassay_engine.training.analysis import TrainingSchedule
from qassay_runner.problems.building import build_circuit
from qassay_trainability.data_inputs import FilledInputs
from support.loss_readings import assert_reads_its_loss, plan_of
from support.script_readings import joined, read, refusal, scratch  # noqa: F401

PENNYLANE = """
    import math
    import pennylane as qml
    from pennylane import numpy as np
    from scipy.special import expit

    draws = np.random.default_rng(3)
    X = np.array(draws.uniform(0, 3, (6, 2)), requires_grad=False)
    y = np.array([1, 0, 0, 1, 1, 0], requires_grad=False)
    x0 = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6], requires_grad=True)
    device = qml.device("default.qubit", wires=2)

    def ansatz(w):
        qml.RY(w[0], 0)
        qml.RX(w[1], 1)
        qml.CNOT([1, 0])
        qml.RX(w[2], 0)
        qml.CRY(w[3], [0, 1])

    def qnode(measure, embed=lambda w, x: qml.AngleEmbedding(x, [0, 1])):
        @qml.qnode(device)
        def circuit(w, x):
            embed(w, x)
            ansatz(w)
            return measure()
        return circuit

    z = qnode(lambda: qml.expval(qml.Z(0)))
    both = qnode(lambda: [qml.expval(qml.Z(0)), qml.expval(qml.X(1))])
    probs = qnode(lambda: qml.probs([0, 1]))
"""
STEP = "qml.AdamOptimizer().step(cost, x0)"
AUTOGRAD = "lambda w: qml.grad(cost)(np.array(w, requires_grad=True))"


def pennylane_loss(body, setup="", gradient=AUTOGRAD):
    code = f"{PENNYLANE}\n    {setup}\n    def cost(w):\n        return {body}\n"
    return assert_reads_its_loss(code, STEP, gradient=gradient)


@pytest.mark.parametrize(
    "body",
    [
        "np.mean((z(w, X) - y) ** 2)",
        "np.mean((y - qml.math.stack([z(w, x) + w[4] for x in X])) ** 2)",
        "np.sqrt(np.mean((w[5] * z(w, X) - y) ** 2)) + 0.1 * np.sum(w**2)",
        "-np.mean(np.log(probs(w, X)[np.arange(6), y]))",
        "-sum(np.log(np.clip(probs(w, x)[t] + probs(w, x)[2], 1e-9, 1)) for x, t in zip(X, y))",
        "np.mean(np.maximum(0, 0.3 - (2 * y - 1) * z(w, X)))",
        "sum(np.log(np.sum(np.exp(s))) - s[t] for s, t in zip(np.stack(both(w, X)).T, y))",
        "np.mean((np.tanh(np.dot(w[4:], np.stack(both(w, X)))) - X[:, 0]) ** 2)",
        "np.mean(z(w, X) * (2 * y - 1))",
        "np.mean(z(w, X) ** 2) - np.mean(z(w, X)) ** 2",
        "(z(w, X[0]) - 0.5) ** 2",
    ],
)
def test_a_pennylane_loss_has_autograd_s_gradient(body):
    pennylane_loss(body)


@pytest.mark.parametrize(
    ("embed", "rows"),
    [
        ("qml.BasisState(x, [0, 1])", "np.array([[0, 0], [0, 1], [1, 0], [1, 1]])"),
        ("qml.AmplitudeEmbedding(x, [0, 1], normalize=True)", "draws.normal(size=(4, 4))"),
        ("qml.StatePrep(np.exp(1j * x) / 2, [0, 1])", "draws.normal(size=(4, 4))"),
        ("[qml.RY(w[4] * x[k] + w[5], k) for k in (0, 1)]", "np.vstack([[0, 0], X[:3]])"),
        ("qml.IQPEmbedding(x, [0, 1])", "X[:4]"),
    ],
)
def test_every_way_of_putting_data_in_is_read(embed, rows):
    model = f"qnode(lambda: qml.expval(qml.Z(0)), lambda w, x: {embed})"
    setup = f"rows, model = np.array({rows}, requires_grad=False), {model}"
    pennylane_loss("sum((model(w, x) - t) ** 2 for x, t in zip(rows, y))", setup)


@pytest.mark.parametrize(
    "body",
    [
        "np.mean(np.sum(probs(w, X) * (np.array([0, 1, 1, 0]) != y[:, None]), axis=1))",
        "sum(((1 - q) ** 2 if t else q**2 for q, t in zip(odd(w), y)), 0.1 * np.sum(w**2))",
        "-sum(t * np.log(q) + (1 - t) * np.log(1 - q) for q, t in zip(odd(w), y))",
        "np.mean(np.log(1 + np.exp(odd(w) - w[4])) - y * (odd(w) - w[4]))",
    ],
)
def test_a_loss_predicts_the_class_that_the_script_s_model_does(body):
    setup = "def odd(w): return np.sum(probs(w, X)[:, 1:3], axis=1)"
    response = pennylane_loss(body, setup, gradient=None)
    plan, point = plan_of(response), np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
    data = FilledInputs(response.data, response.circuit.parameters).data
    namespace = {}
    exec(joined(PENNYLANE, setup), namespace)
    # The first row has the label 1, and so that class comes first.
    expected = (namespace["odd"](point) < 0.5).astype(int).tolist()
    assert len(set(expected)) == len(data.classes) == 2
    assert predict(plan.loss, data, plan.readouts(point), point).tolist() == expected


def test_inputs_keep_the_script_s_names_and_values():
    setup = "model = qnode(lambda: qml.expval(qml.Z(0)), lambda w, x: qml.RY(np.pi * x[1] + 1, 0))"
    response = pennylane_loss("sum((model(w, x) + w[4] - t) ** 2 for x, t in zip(X, y))", setup)
    assert (list(response.data.columns), response.inputs_are_derived) == (["x[1]"], False)
    expected = np.random.default_rng(3).uniform(0, 3, (6, 2))[:, 1]
    assert [row.values[0] for row in response.data.rows] == expected.tolist()
    assert list(response.data.labels) == [0, 1, 1, 0, 0, 1]
    assert dict(response.loss.classical_starts) == {"w[4]": 0.5}


@pytest.mark.parametrize(
    "training",
    [
        """
        for step in range(500):
            rows = np.random.randint(0, 6, 2)
            x0 = qml.AdamOptimizer().step(lambda w: np.mean((z(w, X[rows]) - y[rows]) ** 2), x0)
        """,
        """
        for epoch in range(500):
            for x, t in zip(X, y):
                x0 = x0 - 0.1 * qml.grad(lambda w: (z(w, x) - t) ** 2)(x0)
        """,
        """
        def batch_loss(w, rows, labels):
            return np.mean((z(w, rows) - labels) ** 2)
        marked = np.array(1.0 * y, requires_grad=True)
        for step in range(500):
            rows = np.random.permutation(6)[:2]
            x0, _, _ = qml.AdamOptimizer().step(batch_loss, x0, X[rows], marked[rows])
            print(np.array([z(x0, x) for x in X]) - y)
        """,
        """
        def drawn(w):
            rows = draws.choice(6, 3, replace=False)
            return np.mean((z(w, X[rows]) - y[rows]) ** 2)
        qml.AdamOptimizer().step(drawn, x0)
        """,
    ],
)
def test_minibatches_are_gathered_into_all_the_rows(training):
    own = "lambda w: np.mean((z(w, X) - y) ** 2)"
    response = assert_reads_its_loss(PENNYLANE, training, own)
    assert response.premises[0] == "for the script's own loss over 6 rows of its minibatches"
    assert "the 6 distinct rows of its first" in " ".join(response.assumptions)


def in_batches(loss, ends=(4, 6)):
    """Returns a loop over batches that are sorted by class, with the rows `r` in each."""
    return f"""
        for r in np.split(np.array([0, 3, 4, 1, 2, 5]), {ends})[:-1] * 2:
            x0 = qml.AdamOptimizer().step(lambda w: {loss}, x0)
    """


@pytest.mark.parametrize(
    ("loss", "ends", "scale"),
    [
        ("np.mean((z(w, X[r]) - y[r]) ** 2)", (4, 6), 1),
        ("np.sum((z(w, X[r]) - y[r]) ** 2)", (4, 6), 4),
        ("sum((z(w, X[k]) - y[k]) ** 2 / len(r) for k in r)", (2, 6), 1),
        ("np.mean((z(w, X[r]) - y[r]) ** 2)", (3, 5, 6), 1),
    ],
)
def test_a_minibatch_of_another_size_counts_as_the_others_do(loss, ends, scale):
    own = f"lambda w: {scale} * np.mean((z(w, X) - y) ** 2)"
    response = assert_reads_its_loss(PENNYLANE, in_batches(loss, ends), own)
    assert response.premises[0] == "for the script's own loss over 6 rows of its minibatches"


@pytest.mark.parametrize(
    ("training", "words"),
    [
        (
            in_batches("np.sum((z(w, X[r]) - y[r]) ** 2) / len(r) ** 2"),
            "over 4 rows (without 2 in minibatches of another size)",
        ),
        (
            in_batches("np.sum(np.array([1, 1, 1, 1, 0, 0]) * (z(w, X) - y) ** 2)", (6,)),
            "over 4 rows (without 2 that it ignores, perhaps a whole class)",
        ),
    ],
    ids=["unlike", "ignored"],
)
def test_rows_that_are_left_out_are_counted_in_the_premise(training, words):
    assert read(PENNYLANE, training).premises[0].endswith(words)


def learnt(body):
    """Trains a script's loss over 24 rows, whose labels `t` are 0 or 1."""
    setup = f"""
        X = np.array(draws.uniform(0, 3, (24, 2)), requires_grad=False)
        t, k = 1 * (X[:, 0] > 1.5), np.arange(24, requires_grad=False)
        def cost(w): return {body}
    """
    response = read(PENNYLANE, setup, STEP)
    data = FilledInputs(response.data, response.circuit.parameters, response.loss).data
    schedule, init = TrainingSchedule(2, 1), spread_of("uniform")
    return learn(plan_of(response), data, schedule, init, 0, Resources(), held_out_share=0.3)


def test_a_script_s_whole_number_targets_are_amounts():
    found = learnt("np.mean((6 + 3 * z(w, X) - (4 + k % 4)) ** 2)")
    namespace = {}
    exec(joined(PENNYLANE, "X = draws.uniform(0, 3, (24, 2))"), namespace)
    outputs = 6 + 3 * namespace["z"](found.runs.points[0], namespace["X"])
    errors = (outputs - (4 + np.arange(24) % 4))[found.split.held_out] ** 2
    assert found.scores["circuit"].value == pytest.approx(float(errors.mean()))


@pytest.mark.parametrize(
    ("weights", "reason"),
    [("1 + k / 24", "labels could not be read from the loss"), ("1 + k % 2", "No label can be")],
)
def test_weights_on_rows_are_not_scored_as_labels(weights, reason):
    found = learnt(f"np.mean(({weights}) * (z(w, X) - t) ** 2)")
    assert not found.scores and reason in found.unscored


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("np.mean(np.sign(z(w, X)) != y)", "smooth formula"),
        ("np.mean(np.where(z(w, X) > 0, z(w, X) ** 2, -z(w, X)))", "smooth formula"),
        ("np.mean((z(w, X) - y * 0.9**k) ** 2)", "from step to step"),
        ("np.mean((z(w, X) - y) ** 2) + np.random.rand()", "random numbers"),
    ],
)
def test_a_loss_that_is_no_one_smooth_formula_is_refused(step, reason):
    training = f"for k in range(9): x0 = qml.AdamOptimizer().step(lambda w: {step}, x0)"
    assert reason in refusal(PENNYLANE, training)


def test_labels_that_the_optimizer_trains_too_are_refused():
    training = """
        marked = np.array(1.0 * y, requires_grad=True)
        moved = qml.AdamOptimizer().step(lambda w, t: np.mean((z(w, X) - t) ** 2), x0, marked)
    """
    assert "requires_grad=False" in refusal(PENNYLANE, training)


@pytest.mark.parametrize(
    "use", ["print(z(x0, X[0]))", "qml.AdamOptimizer().step(lambda w: z(w, X[0]), x0)"]
)
def test_a_frozen_argument_that_the_request_names_as_an_input_becomes_parameters(use):
    request = BuildCircuitRequest(source={"code": joined(PENNYLANE, use)}, inputs=["x"])
    assert build_circuit(request).circuit.parameters[-2:] == ["x[0]", "x[1]"]
    assert "x[0]" not in read(PENNYLANE, use).circuit.parameters


def test_a_named_observable_takes_the_loss_s_place():
    training = f"def cost(w): return np.mean((z(w, X) - y) ** 2)\n{STEP}"
    response = read(PENNYLANE, training, observable="Z1")
    assert "minimizes a loss" in response.cost_refusal and not response.HasField("data")


QISKIT = """
    import math
    import numpy as np
    from qiskit import QuantumCircuit
    from qiskit.circuit.library import real_amplitudes, zz_feature_map
    from qiskit.primitives import StatevectorEstimator, StatevectorSampler
    from qiskit.quantum_info import SparsePauliOp, Statevector
    from scipy.optimize import minimize
    from sklearn.metrics import log_loss

    X, y = np.random.default_rng(3).uniform(0, 2, (6, 2)), np.array([1, 0, 0, 1, 1, 0])
    features, ansatz, ZZ = zz_feature_map(2), real_amplitudes(2, reps=1), SparsePauliOp("ZZ")
    qc, x0 = features.compose(ansatz), np.array([0.1, 0.2, 0.3, 0.4])
    measured = qc.measure_all(inplace=False)

    def table(w):
        return np.hstack([X, np.tile(w[:4], (6, 1))])

    def state(w, x):
        return Statevector(qc.assign_parameters([*x, *w[:4]]))

    def odd(w):
        return np.array([state(w, x).probabilities()[1:3].sum() for x in X])

    def built(w, x):
        circuit = QuantumCircuit(2)
        circuit.ry(x[0] + w[0], 0)
        circuit.rx(x[1] * w[1], 1)
        circuit.crx(w[2], 1, 0)
        return circuit
"""


@pytest.mark.parametrize(
    "body",
    [
        """
        evs = StatevectorEstimator().run([(qc, ZZ, table(w))]).result()[0].data.evs
        return float(np.mean((evs - y) ** 2))
        """,
        """
        outputs = np.zeros(len(X))
        for i, x in enumerate(X):
            pub = (qc, ZZ, np.concatenate([x, w]))
            outputs[i] = float(StatevectorEstimator().run([pub]).result()[0].data.evs)
        return np.mean((outputs - y) ** 2) + 0.01 * w @ w
        """,
        """
        total = 0
        for x, t in zip(X, y):
            logit = Statevector(built(w, x)).expectation_value(ZZ).real * 3 + w[3]
            p = 1 / (1 + math.exp(-logit))
            total -= t * math.log(max(p, 1e-9)) + (1 - t) * math.log(max(1 - p, 1e-9))
        return total / len(X)
        """,
        "\n        return log_loss(y, odd(w))",
    ],
)
def test_a_qiskit_loss_has_the_script_s_value(body):
    assert_reads_its_loss(f"{QISKIT}\n    def cost(w):{body}", "minimize(cost, x0)")


@pytest.mark.parametrize(
    "counts",
    [
        "StatevectorSampler().run([(measured, row)]).result()[0].data.meas.get_counts()",
        "AerSimulator().run(measured.assign_parameters(row)).result().get_counts()",
    ],
)
def test_a_loss_of_counts_is_read_without_its_shot_noise(counts):
    training = f"""
        from qiskit_aer import AerSimulator

        def share(row):
            counts = {counts}
            ones = sum(n for bits, n in counts.items() if bits.count("1") % 2)
            return ones / sum(counts.values())

        minimize(lambda w: np.mean((np.array([share(row) for row in table(w)]) - y) ** 2), x0)
    """
    response = assert_reads_its_loss(QISKIT, training, "lambda w: np.mean((odd(w) - y) ** 2)")
    assert list(response.loss.readouts) == ["Z0*Z1"]


@pytest.mark.parametrize(
    ("model", "own"),
    [
        (
            "VQC(feature_map=features, ansatz=ansatz, initial_point=x0)",
            "-np.mean([np.log2(state(w, x).probabilities([0])[t]) for x, t in zip(X, y)])",
        ),
        (
            "NeuralNetworkClassifier(SamplerQNN(interpret=lambda k: k.bit_count() % 2, "
            "output_shape=2, **parts), initial_point=x0)",
            "np.mean(abs(odd(w) - y))",
        ),
        (
            "NeuralNetworkRegressor(EstimatorQNN(**parts), initial_point=x0)",
            "np.mean((1 - 2 * odd(w) - y) ** 2)",
        ),
    ],
)
def test_qiskit_machine_learning_s_models_give_their_losses(model, own):
    training = f"""
        from qiskit_machine_learning.algorithms import *
        from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN

        parts = dict(circuit=qc, input_params=features.parameters, weight_params=ansatz.parameters)
        model = {model}
        print(model.fit(X, y).score(X, y))
    """
    response = assert_reads_its_loss(QISKIT, training, f"lambda w: {own}")
    assert list(response.data.columns) == ["inputs[0]", "inputs[1]"]
    assert plan_of(response).loss.row_count == 6 and len(response.data.classes) == 2


TORCH = """
    import numpy as np, pennylane as qml, torch
    from torch import nn

    X = torch.tensor(np.random.default_rng(3).uniform(0, 3, (6, 2)), dtype=torch.{kind})
    y = torch.tensor([1, 0, 0, 1, 1, 0])

    @qml.qnode(qml.device("default.qubit", wires=2))
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, [0, 1])
        qml.BasicEntanglerLayers(weights, [0, 1], rotation=qml.RY)
        return [qml.expval(qml.Z(0)), qml.expval(qml.X(1))]

    layer = qml.qnn.TorchLayer(circuit, {{"weights": (1, 2)}})
    model = nn.Sequential({layers}).to(torch.{kind})
    x0 = np.arange(1, 1 + sum(p.numel() for p in model.parameters())) / 32

    def cost(w):
        nn.utils.vector_to_parameters(torch.tensor(w, dtype=torch.{kind}), model.parameters())
        return {loss}

    def slopes(w):
        found = torch.autograd.grad(cost(w), list(model.parameters()))
        return nn.utils.parameters_to_vector(found).numpy()
"""


@pytest.mark.parametrize(
    ("layers", "loss", "kind"),
    [
        ("layer, nn.Linear(2, 2)", "nn.CrossEntropyLoss()(model(X), y)", "float64"),
        (
            "nn.Linear(2, 2), layer, nn.Softmax(1)",
            "nn.L1Loss()(model(X)[:, 0], 1.0 * y)",
            "float64",
        ),
        (
            "layer, nn.Linear(2, 1), nn.Sigmoid()",
            "nn.BCELoss()(model(X)[:, 0], 1.0 * y)",
            "float32",
        ),
        (
            "layer, nn.ReLU()",
            "((model(X).sum(1) - y) ** 2).mean() + layer.weights.norm()",
            "float64",
        ),
    ],
)
def test_a_hybrid_network_has_pytorch_s_gradient(layers, loss, kind):
    pytest.importorskip("torch")
    training = f"""
        cost(x0)
        optimizer = torch.optim.Adam(model.parameters())
        rows, labels = X, y
        for X, y in [(rows[:3], labels[:3]), (rows[3:], labels[3:])] * 50:
            loss = {loss}
            loss.backward()
    """
    setup, tolerance = (
        TORCH.format(layers=layers, loss=loss, kind=kind),
        1e-9 if "64" in kind else 1e-5,
    )
    own = "lambda w: cost(w).item()"
    assert_reads_its_loss(setup, training, own, gradient="slopes", tolerance=tolerance)


def test_a_network_s_bias_has_its_say_in_the_predicted_class():
    torch = pytest.importorskip("torch")
    loss = "nn.CrossEntropyLoss()(model(X), y)"
    setup = TORCH.format(layers="layer, nn.Linear(2, 2)", loss=loss, kind="float64")
    # The batches have different shares of each class, and the last one is short.
    training = f"""
        cost(x0)
        optimizer = torch.optim.Adam(model.parameters())
        for X, y in [(X[:4], y[:4]), (X[[0, 1, 2, 5]], y[[0, 1, 2, 5]]), (X[3:], y[3:])]:
            {loss}.backward()
    """
    response = assert_reads_its_loss(setup, training, "lambda w: cost(w).item()")
    namespace, point = {}, np.array([0.3, 0.9, 1, 0, -1, 0.5, 1.2, 0])
    exec(joined(setup), namespace)
    namespace["cost"](point)
    logits = namespace["model"](namespace["X"][[0, 1, 2, 3, 5, 4]])
    assert not torch.equal(logits.argmax(1), (logits - torch.tensor(point[-2:])).argmax(1))
    plan, point = plan_of(response), point[[round(32 * x) - 1 for x in response.starting_point]]
    data = FilledInputs(response.data, response.circuit.parameters).data
    # The first row has the label 1, and so that class comes first.
    predicted = 1 - predict(plan.loss, data, plan.readouts(point), point)
    assert predicted.tolist() == logits.argmax(1).tolist()


def test_a_jax_loss_has_its_closed_form():
    pytest.importorskip("optax")
    setup = """
        import jax, jax.numpy as jnp, numpy as np, optax, pennylane as qml

        X, y = jnp.array(np.random.default_rng(3).uniform(0, 3, (3, 2))), jnp.array([1, 0, 0])
        x0 = jnp.array([0.1, 0.2, 0.3])

        @qml.qnode(qml.device("default.qubit", wires=2))
        def model(w, x):
            qml.AngleEmbedding(x, [0, 1])
            qml.RY(w[0], 0)
            return qml.expval(qml.Z(0)), qml.expval(qml.Z(1))

        def cost(w):
            logits = jax.vmap(lambda x: jnp.stack(model(w, x)))(X) @ jnp.diag(w[1:])
            return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()

        def closed_form(w):
            logits = np.cos(np.array(X)) * [np.cos(w[0]), 1] * w[1:]
            return np.mean(np.log(np.exp(logits).sum(axis=1)) - logits[range(3), np.array(y)])
    """
    assert_reads_its_loss(setup, "jax.jit(jax.grad(cost))(x0)", "closed_form", tolerance=1e-5)
