"""The Fisher matrix against Qiskit's states and PennyLane's metric, and the natural gradient."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, RYGate
from qiskit.quantum_info import SparsePauliOp, Statevector

from qassay_engine.draws import draw_points
from qassay_engine.errors import QassayError
from qassay_engine.fisher.matrix import FisherPlan, FisherSize
from qassay_engine.resources import Resources
from qassay_engine.training.analysis import TrainingSchedule, train
from qassay_engine.training.metric import REGULARIZATION, Metric
from support.engine_inputs import cost_of, hea, lowered, random_circuit, random_pauli_circuit
from support.jobs_in_process import analyze


def fisher_matrix(circuit, point):
    plan = FisherPlan(FisherSize(lowered(circuit)))
    return plan.matrix(plan.workspace(), point)


def by_differences(circuit, point):
    """Returns F from Qiskit's states, with derivatives by differences of the sixth order."""

    def state(at):
        return Statevector(circuit.assign_parameters(at)).data

    psi, step = state(point), 2e-3
    slopes = np.array(
        [
            sum(
                weight * (state(point + k * step * unit) - state(point - k * step * unit))
                for k, weight in ((1, 45), (2, -9), (3, 1))
            )
            for unit in np.eye(len(point))
        ]
    ) / (60 * step)
    return gram(slopes, psi)


def gram(slopes, psi):
    overlaps = slopes.conj() @ psi
    return 4 * (slopes.conj() @ slopes.T - np.outer(overlaps, overlaps.conj())).real


def pennylane_hea(qml, n, weights):
    for k in range(0, len(weights), 2 * n):
        for q in range(n):
            qml.RY(weights[k + 2 * q], q)
            qml.RZ(weights[k + 2 * q + 1], q)
        for q in range(n - 1):
            qml.CZ([q, q + 1])


@pytest.mark.parametrize("seed", range(8))
def test_random_circuits_match_qiskit(seed):
    rng = np.random.default_rng(seed)
    circuit = random_circuit(rng, int(rng.integers(2, 6)), 14)
    point = rng.uniform(0, 2 * np.pi, circuit.num_parameters)
    assert fisher_matrix(circuit, point) == pytest.approx(by_differences(circuit, point), abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_many_weights_on_any_strings_match_qiskit(seed):
    rng = np.random.default_rng(seed)
    circuit = random_pauli_circuit(rng, 3, 11)
    point = rng.uniform(0, 2 * np.pi, 11)
    assert fisher_matrix(circuit, point) == pytest.approx(by_differences(circuit, point), abs=1e-9)


def test_real_states_and_many_controls_match_qiskit():
    circuit, angles = QuantumCircuit(4), ParameterVector("t", 12)
    for k, angle in enumerate(angles):
        if k < 4:
            circuit.ry(angle, k)
        else:
            gate = RYGate(angle).control(3, ctrl_state=k % 8, annotated=True)
            circuit.append(gate, np.roll(range(4), k).tolist())
    [point] = draw_points(1, 12, "uniform", 0)
    assert fisher_matrix(circuit, point) == pytest.approx(by_differences(circuit, point), abs=1e-9)


def test_a_state_of_many_blocks_matches_qiskit():
    # Each weight turns one gate, so a derivative is half of the state with that weight moved by π.
    circuit = hea(10, 2)
    [point] = draw_points(1, 40, "uniform", 0)
    psi, *moved = (
        Statevector(circuit.assign_parameters(at)).data
        for at in [point, *(point + np.pi * np.eye(40))]
    )
    assert fisher_matrix(circuit, point) == pytest.approx(gram(np.array(moved) / 2, psi), abs=1e-9)


def test_the_matrix_is_four_times_pennylanes_metric():
    qml = pytest.importorskip("pennylane")
    [point] = draw_points(1, 12, "uniform", 0)
    with qml.queuing.AnnotatedQueue() as queue:
        pennylane_hea(qml, 3, qml.numpy.array(point))
    metric = qml.adjoint_metric_tensor(qml.tape.QuantumScript.from_queue(queue))
    assert fisher_matrix(hea(3, 2), point) == pytest.approx(4 * np.array(metric), abs=1e-9)


def test_the_natural_gradient_takes_pennylanes_steps():
    qml = pytest.importorskip("pennylane")

    @qml.qnode(qml.device("default.qubit"))
    def energy(weights):
        pennylane_hea(qml, 2, weights)
        return qml.expval(qml.Z(0) @ qml.Z(1) + 0.5 * qml.X(0))

    observable = SparsePauliOp(["ZZ", "IX"], [1, 0.5])
    schedule = TrainingSchedule(4, 1, is_natural=True)
    found = train(cost_of(hea(2, 2), observable), schedule, "uniform", 0, Resources())
    weights = qml.numpy.array(draw_points(1, 8, "uniform", 0)[0])
    optimizer = qml.QNGOptimizer(schedule.learning_rate, lam=REGULARIZATION)
    for _ in range(4):
        weights = optimizer.step(
            energy, weights, metric_tensor_fn=qml.adjoint_metric_tensor(energy)
        )
    assert found.best_point == pytest.approx(np.array(weights), abs=1e-9)


def test_the_natural_gradient_settles_on_a_cost_too_large_for_its_rate():
    observable = SparsePauliOp(["ZZI", "IZZ", "XII", "IXI", "IIX"], [100] * 5)
    schedule = TrainingSchedule(150, 2, is_natural=True)
    found = train(cost_of(hea(3, 4), observable), schedule, "uniform", 0, Resources())
    ground = np.linalg.eigvalsh(observable.to_matrix())[0]
    assert found.energies == pytest.approx(ground, rel=1e-4)


def fisher_of(circuit, **options):
    return analyze(circuit, "Z0", "fisher", **options).fisher


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5])
def test_the_rank_of_a_deep_ansatz_is_that_of_all_states(n):
    circuit = hea(n, 2**n // n + 4)
    found, most = fisher_of(circuit), 2 ** (n + 1) - 2
    assert found.ranks == [most] * 5 and found.max_rank == most
    assert len(found.redundant) == found.weights - most
    whole = fisher_matrix(circuit, np.array(list(found.point.values())))
    assert found.spectrum == pytest.approx(np.linalg.eigvalsh(whole)[::-1], abs=1e-9)
    # Each layer's rank is that of the circuit that ends there.
    for one in found.depths[:4]:
        matrix = fisher_matrix(hea(n, one.layers), draw_points(1, one.weights, "uniform", 1)[0])
        assert one.rank == np.linalg.matrix_rank(matrix, 1e-10)
    assert found.saturation_depth == min(one.layers for one in found.depths if one.rank == most)


@pytest.mark.parametrize("seed", range(12))
def test_the_rank_never_passes_the_dimension_of_the_algebra(seed):
    rng = np.random.default_rng(seed)
    strings = ["".join(rng.choice(list("IXYZ"), 3)) + "Y" for _ in range(rng.integers(2, 6))]
    circuit = QuantumCircuit(4)
    for k, angle in enumerate(ParameterVector("t", 8 * len(strings))):
        circuit.append(
            PauliEvolutionGate(SparsePauliOp(strings[k % len(strings)]), angle), range(4)
        )
    found = analyze(circuit, "Z0", "fisher", "lie")
    assert 0 < found.fisher.rank <= found.lie.dimension


@pytest.mark.parametrize("seed", range(8))
def test_fixing_the_redundant_weights_keeps_the_rank(seed):
    circuit = random_pauli_circuit(np.random.default_rng(seed), 3, 16)
    found = fisher_of(circuit)
    places = {name: place for place, name in enumerate(found.point)}
    matrix = fisher_matrix(circuit, np.array(list(found.point.values())))

    def rank_of(names):
        own = [places[name] for name in names]
        return np.linalg.matrix_rank(matrix[np.ix_(own, own)], 1e-11) if own else 0

    kept = places.keys() - {one.parameter for one in found.redundant}
    assert rank_of(kept) == len(kept) == found.rank == rank_of(places)
    for one in found.redundant:
        if one.partner_count == len(one.partners):
            assert rank_of([one.parameter, *one.partners]) == one.partner_count


def test_a_weights_units_do_not_decide_whether_it_counts():
    circuit, (a, b, c) = QuantumCircuit(1), ParameterVector("t", 3)
    circuit.rz(a, 0)
    circuit.ry(1e4 * b, 0)
    circuit.rz(1e-8 * c, 0)
    found = fisher_of(circuit)
    assert found.rank == 2
    assert [(one.parameter, one.partners) for one in found.redundant] == [("t[0]", [])]


def test_weights_are_redundant_only_if_they_are_at_every_row():
    circuit, (x, a, b, c, d) = QuantumCircuit(1), ParameterVector("t", 5)
    circuit.ry(x, 0)
    for gate, angle in (("rz", a), ("ry", b), ("rz", c), ("rz", d)):
        getattr(circuit, gate)(angle, 0)
    assert fisher_of(circuit, inputs={"t[0]": 0.4}).rank == 2
    found = fisher_of(circuit, inputs=["t[0]"])
    assert (found.rank, found.max_rank) == (3, None)
    assert [(one.parameter, one.partners) for one in found.redundant] == [("t[4]", ["t[3]"])]


def test_a_weight_that_acts_at_only_one_row_counts():
    circuit, (x, w) = QuantumCircuit(1), ParameterVector("t", 2)
    circuit.ry(w * x, 0)
    found = fisher_of(circuit, inputs=["t[0]"], data=np.eye(100)[:, :1])
    assert (found.rank, found.rows) == (1, 100)
    assert found.spectrum == pytest.approx([1 / 100])


@pytest.mark.parametrize(("n", "layers"), [(27, 1), (24, 20), (2, 1100)])
def test_a_matrix_past_the_limits_is_refused(n, layers):
    with pytest.raises(QassayError, match="fewer qubits or layers"):
        fisher_of(hea(n, layers))


def test_the_natural_gradient_of_a_loss_averages_the_metric_over_the_training_rows():
    x, w = ParameterVector("x", 1), ParameterVector("w", 3)
    circuit = QuantumCircuit(2)
    circuit.rx(x[0], 0)
    circuit.ry(w[0], 0)
    circuit.crx(w[1], 0, 1)
    circuit.ry(w[2] * x[0], 1)
    rows = np.linspace(0.2, 2.5, 12)
    labels, start = np.sin(rows), draw_points(1, 3, "uniform", 0)[0]
    own = {"optimizer": "natural_gradient", "restarts": 1, "steps": 1}
    options = {"data": rows[:, None], "label": labels, "inputs": ["x"], "loss": "mse"}
    options |= {"settings": {"training": own}}
    found = analyze(circuit, "Z1", "training", **options).training
    kept = np.delete(np.arange(12), found.learning.held_out_rows)
    bound = [circuit.assign_parameters({x[0]: row}) for row in rows[kept]]

    def loss(point):
        states = (Statevector(one.assign_parameters(point)) for one in bound)
        outputs = [state.expectation_value(SparsePauliOp("ZI")).real for state in states]
        return np.mean((outputs - labels[kept]) ** 2)

    gradient = [(loss(start + h) - loss(start - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    metric = np.mean([by_differences(one, start) for one in bound], axis=0) / 4
    expected = start - 0.05 * np.linalg.solve(metric + 0.001 * np.eye(3), gradient)
    assert list(found.best_point.values()) == pytest.approx(expected, abs=1e-6)
    assert found.optimizer == "natural_gradient"
    with pytest.raises(QassayError, match="takes no noise"):
        analyze(circuit, "Z1", "training", noise="depolarizing:0.01,0.01", **options)


def test_a_weight_that_turns_no_gate_keeps_its_plain_derivative():
    turning, bias = ParameterVector("w", 2)
    circuit = QuantumCircuit(1, global_phase=bias)
    circuit.ry(turning, 0)
    metric = Metric(cost_of(circuit, SparsePauliOp("Z")), Resources())
    assert metric.natural_gradient(np.ones(2), np.ones(2)) == pytest.approx([1 / 0.251, 1])
