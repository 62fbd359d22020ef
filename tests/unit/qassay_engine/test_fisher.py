"""The Fisher matrix against Qiskit's states and PennyLane's metric, and the natural gradient."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import RYGate
from qiskit.quantum_info import SparsePauliOp, Statevector

from qassay_engine.draws import draw_points
from qassay_engine.fisher.matrix import FisherPlan, FisherSize
from qassay_engine.resources import Resources
from qassay_engine.training.analysis import TrainingSchedule, train
from qassay_engine.training.metric import REGULARIZATION
from support.engine_inputs import cost_of, hea, lowered, random_circuit, random_pauli_circuit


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
