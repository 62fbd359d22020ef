"""Named losses on random circuits, against Qiskit's states and PennyLane's gradients."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import DensityMatrix, SparsePauliOp
from qiskit_aer.noise import depolarizing_error

from qassay import QassayError
from qassay._calls.data_option import data_set
from qassay.v1 import loss_pb2
from qassay.v1.trainability_pb2 import AnalyzeRequest
from qassay_engine.circuit import CHANNEL
from qassay_engine.draws import spread_of
from qassay_engine.gradients.interface import GradientSettings
from qassay_engine.learning.gradients import judge_loss_gradients
from qassay_engine.learning.training import learn
from qassay_engine.lowering import lower
from qassay_engine.resources import Resources
from qassay_engine.training.analysis import TrainingSchedule
from qassay_frontends.qiskit.circuits import circuit_to_proto
from qassay_trainability.analysis_record import AnalysisInput
from qassay_trainability.loss_plans import noisy_plan
from qassay_trainability.noisy_problem import NoisyProblem

MSE, CROSS_ENTROPY = loss_pb2.LOSS_NAME_MSE, loss_pb2.LOSS_NAME_CROSS_ENTROPY
UNIFORM = spread_of("uniform")


def random_gates(seed, weight_count=6):
    """Returns (gate, qubits, parameter), where the parameters 0 to 2 are features."""
    draws = np.random.default_rng(seed)
    gates = [("ry", [q], q) for q in range(3)]
    for k in range(weight_count):
        name = str(draws.choice(["rx", "ry", "rz", "crx", "rzz"]))
        gates.append((name, draws.permutation(3)[: len(name) - 1].tolist(), 3 + k))
        gates += [("cx", draws.permutation(3)[:2].tolist(), None), ("rx", [k % 3], k % 3)]
    return gates


def circuit_of(gates, values=None, noise=0.0):
    count = 1 + max(k for *_, k in gates if k is not None)
    values = (
        [*ParameterVector("x", 3), *ParameterVector("w", count - 3)] if values is None else values
    )
    circuit = QuantumCircuit(3)
    for name, qubits, k in gates:
        getattr(circuit, name)(*([] if k is None else [values[k]]), *qubits)
        if noise:
            circuit.append(depolarizing_error(noise, len(qubits)).to_quantumchannel(), qubits)
    return circuit


def planned(gates, features, labels, name, noise=None, observable="Z0*X1", loss=None):
    request = AnalyzeRequest(
        circuit=circuit_to_proto(circuit_of(gates)),
        observable=observable,
        data=data_set(features, labels),
        loss=loss or loss_pb2.Loss(name=name),
    )
    request.data.inputs.append("x")
    if noise:
        request.settings.noise.model = f"depolarizing:{noise},{noise}"
    problem = NoisyProblem(request, holding=True, uses_data=True)
    lowered = lower(problem.noisy.circuit, [CHANNEL])
    given = AnalysisInput(lowered, problem.observable, UNIFORM, request.settings, Resources())
    return noisy_plan(given, problem), problem.learning.data


@pytest.mark.parametrize("seed", range(6))
def test_a_named_loss_has_pennylane_s_gradient(seed):
    qml = pytest.importorskip("pennylane")
    from pennylane import numpy as pnp

    gates, draws = random_gates(seed), np.random.default_rng(seed)
    features, point = draws.uniform(-2, 2, (7, 3)), draws.uniform(0, 6, 6)
    classes = draws.permutation(7) % (3 if seed % 3 == 2 else 2)
    labels = [draws.normal(size=7), np.array(["a", "b", "c"])[classes]][seed % 3 > 0]

    @qml.qnode(qml.device("default.qubit"))
    def model(w):
        for name, qubits, k in gates:
            angles = [] if k is None else [features[:, k] if k < 3 else w[k - 3]]
            getattr(qml, {"cx": "CNOT", "rzz": "IsingZZ"}.get(name, name.upper()))(*angles, qubits)
        return qml.probs([1, 0]) if seed % 3 == 2 else qml.expval(qml.Z(0) @ qml.X(1))

    def loss(w):
        out = model(w)
        if seed % 3 == 0:
            return pnp.mean((out - labels) ** 2)
        if seed % 3 == 1:
            return -pnp.mean(pnp.log((1 + (2 * classes - 1) * out) / 2))
        return -pnp.mean(pnp.log(pnp.sum(out * (np.arange(4) % 3 == classes[:, None]), axis=1)))

    plan, _ = planned(gates, features, labels, CROSS_ENTROPY if seed % 3 else MSE)
    losses, gradients, _ = plan.gradients(point[None])
    assert losses[0] == pytest.approx(loss(point), abs=1e-9)
    assert gradients[0] == pytest.approx(np.array(qml.grad(loss)(pnp.array(point))), abs=1e-9)


def test_a_loss_under_noise_is_that_of_qiskit_s_density_matrices():
    gates, draws = random_gates(1, 3), np.random.default_rng(1)
    features, labels, point = draws.normal(size=(3, 3)), draws.normal(size=3), draws.normal(size=3)
    states = (DensityMatrix(circuit_of(gates, [*row, *point], 0.05)) for row in features)
    means = np.array([state.expectation_value(SparsePauliOp("IXZ")).real for state in states])
    plan, _ = planned(gates, features, labels, MSE, noise=0.05)
    assert plan.values(point[None])[0] == pytest.approx(np.mean((means - labels) ** 2), abs=1e-12)


def test_many_rows_give_the_mean_of_their_parts():
    draws = np.random.default_rng(0)
    plan, _ = planned(random_gates(0), draws.normal(size=(1200, 3)), draws.normal(size=1200), MSE)
    points = draws.normal(size=(3, 6))
    parts = [plan.with_rows(rows).gradients(points) for rows in np.arange(1200).reshape(-1, 100)]
    whole = plan.gradients(points)
    assert whole.gradients == pytest.approx(np.mean([part.gradients for part in parts], axis=0))
    assert whole.losses == pytest.approx(plan.values(points))


def test_sampled_intervals_cover_the_exact_variances_whatever_the_threads():
    gates = [("ry", [q], q) for q in range(3)] + [
        ("ry", [0], 3),
        ("cx", [0, 1], None),
        ("rx", [1], 4),
    ]
    draws = np.random.default_rng(0)
    plan, _ = planned(gates, draws.normal(size=(5, 3)), draws.normal(size=5), MSE, observable="Z1")
    exact = judge_loss_gradients(plan, GradientSettings(), Resources()).statistics
    assert exact.number_kind == "exact"

    def sampled(seed, thread_count=1):
        plan.thread_count = thread_count
        settings = GradientSettings(seed=seed, method="sampling")
        return judge_loss_gradients(plan, settings, Resources()).statistics.variance_mean

    found = [sampled(seed) for seed in range(40)]
    assert sum(low <= exact.variance_mean.value <= high for _, low, high in found) >= 35
    assert sampled(0, 3) == found[0]


def test_the_shots_of_one_rotation_follow_the_closed_form():
    # With one row, the chain rule's factor cancels, and N = 4 / sin²θ has the median 8.
    gates = [*(("rz", [q], q) for q in range(3)), ("ry", [0], 3)]
    plan, _ = planned(gates, [[0.1, 0.2, 0.3]], [3.0], MSE, observable="Z0")
    shots = judge_loss_gradients(plan, GradientSettings(4096), Resources()).shots.per_derivative
    assert shots.low <= 8 <= shots.high < 9


def test_training_recovers_a_model_s_own_outputs_and_never_sees_the_held_out_rows():
    gates = [*(("ry", [q], q) for q in range(3)), ("cx", [1, 0], None), ("ry", [0], 3)]
    features = np.random.default_rng(0).uniform(-3, 3, (60, 3))
    states = (DensityMatrix(circuit_of(gates, [*row, 0.7])) for row in features)
    labels = np.array([state.expectation_value(SparsePauliOp("IIZ")).real for state in states])

    def trained(labels):
        plan, data = planned(gates, features, labels, MSE, observable="Z0")
        schedule = TrainingSchedule(150, 2)
        return learn(plan, data, schedule, UNIFORM, 0, Resources(), held_out_share=0.3)

    found = trained(labels)
    assert found.scores["circuit"].value < 1e-4 < 0.05 < found.scores["rbf"].value
    labels[found.split.held_out] += 2
    spoilt = trained(labels)
    assert (spoilt.runs.points == found.runs.points).all()
    assert spoilt.scores["circuit"].value == pytest.approx(4, abs=0.05)
    assert spoilt.held_out_curve[-1] == pytest.approx(spoilt.scores["circuit"].value)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda loss: loss.row_kinds.append(0), "for each of its 1 rows"),
        (lambda loss: loss.weights.append("x[0]"), "is no weight"),
        (lambda loss: loss.total.results.append(0), "one total"),
        (lambda loss: loss.total.expressions.add(parameter=5), "node 1 is malformed"),
        (lambda loss: loss.row_constants[0].values.append(np.nan), "undefined number"),
    ],
)
def test_a_malformed_loss_is_refused(change, fault):
    first = {"expressions": [{"parameter": 0}], "results": [0]}
    loss = loss_pb2.Loss(
        readouts=["Z0"], row_formulas=[first], row_kinds=[0], row_constants=[{}], total=first
    )
    change(loss)
    with pytest.raises(QassayError, match=fault):
        planned(random_gates(0), [[1, 2, 3]], None, None, loss=loss)
