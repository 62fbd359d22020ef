"""Kernels against Qiskit's states, and their statistics against closed forms."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import z_feature_map, zz_feature_map
from qiskit.quantum_info import Statevector

from qassay_engine.data import DataSet
from qassay_engine.draws import draw_points
from qassay_engine.feature_maps.feature_map import FeatureMap
from qassay_engine.feature_maps.machines import alignment
from qassay_engine.feature_maps.spread import entry_spread, spread_intervals
from qassay_engine.resources import Resources
from support.engine_inputs import lowered, random_circuit


def feature_map(circuit):
    count = circuit.num_parameters
    return FeatureMap(lowered(circuit).circuit, range(count), np.zeros(count))


def by_qiskit(circuit, rows):
    states = np.array([Statevector(circuit.assign_parameters(row)).data for row in rows])
    return np.abs(states.conj() @ states.T) ** 2


def product_map(n):
    circuit = QuantumCircuit(n)
    for qubit, angle in enumerate(ParameterVector("x", n)):
        circuit.ry(angle, qubit)
    return circuit


@pytest.mark.parametrize("seed", range(12))
def test_random_circuits_match_qiskit(seed):
    rng = np.random.default_rng(seed)
    circuit = random_circuit(rng, int(rng.integers(2, 7)), int(rng.integers(2, 16)))
    rows = rng.uniform(0, 2 * np.pi, (11, circuit.num_parameters))
    found = feature_map(circuit).kernel(rows, Resources())
    assert found == pytest.approx(by_qiskit(circuit, rows), abs=1e-9)


@pytest.mark.parametrize(
    ("n", "reps", "size"), [(3, 1, 1), (6, 2, 1), (6, 2, 100), (6, 3, 1), (9, 2, 0.01), (9, 4, 1)]
)
def test_zz_maps_match_qiskit_on_any_number_of_threads(n, reps, size):
    circuit, rows = zz_feature_map(n, reps), size * draw_points(9, n, "uniform", n)
    found = feature_map(circuit).kernel(rows, Resources())
    assert found == pytest.approx(by_qiskit(circuit, rows), abs=1e-9)
    assert (found == feature_map(circuit).kernel(rows, Resources(thread_count=3))).all()


def test_states_too_wide_for_a_batch_match_a_closed_form():
    # The RZ turns about the parity of all the qubits, whose mean is cos(0.3)^19.
    circuit, [x] = QuantumCircuit(19), ParameterVector("x", 1)
    circuit.rx(0.3, range(19))
    circuit.cx(range(18), range(1, 19))
    circuit.rz(x, 18)
    rows, parity = np.array([[0.2], [1.1], [2.5]]), np.cos(0.3) ** 19
    half = (rows - rows.T) / 2
    expected = np.cos(half) ** 2 + (parity * np.sin(half)) ** 2
    assert feature_map(circuit).kernel(rows, Resources()) == pytest.approx(expected, abs=1e-9)


def test_a_map_cut_to_its_first_qubits_is_the_narrower_map():
    rows = draw_points(5, 5, "uniform", 0)
    found = feature_map(zz_feature_map(5)).cut_to(3).kernel(rows, Resources())
    assert found == pytest.approx(by_qiskit(zz_feature_map(3), rows[:, :3]), abs=1e-9)


def test_qubits_that_never_meet_may_be_many():
    rows = draw_points(4, 80, "small", 0)
    expected = np.cos(rows[:, None] - rows).prod(axis=2) ** 2
    found = feature_map(z_feature_map(80, reps=1)).kernel(rows, Resources())
    assert found == pytest.approx(expected, rel=1e-9)


def test_entries_whose_variance_underflows_still_differ():
    spread = entry_spread(1e-200 * np.array([[0, 1, 2], [1, 0, 3], [2, 3, 0]]))
    assert spread.shots == pytest.approx(4 * (1.5e-200 + 2.5e-200) / 1e-200 / 1e-200)


@pytest.mark.parametrize("n", [1, 2, 4, 6])
def test_product_rotations_have_a_mean_of_two_to_the_minus_n(n):
    # Each qubit gives cos²(d/2) for a uniform d, whose mean is 1/2 and whose square's is 3/8.
    # Evenly spaced rows give that exactly once the diagonal is counted, and random ones nearly.
    grid = np.stack(np.meshgrid(*[2 * np.pi * np.arange(3) / 3] * n), -1).reshape(-1, n)
    own = feature_map(product_map(n))
    assert own.kernel(grid, Resources()).mean() == pytest.approx(2.0**-n, rel=1e-12)
    kernel = own.kernel(draw_points(400, n, "uniform", 0), Resources())
    (low, high), (least, most), _ = spread_intervals(kernel)
    assert low < 2.0**-n < high and least < (3 / 8) ** n - 4.0**-n < most
    assert entry_spread(kernel).mean == pytest.approx(2.0**-n, rel=0.03)


def test_the_intervals_cover_the_truth_about_as_often_as_they_say():
    # For d the difference of two uniform numbers in [0, 1), E cos(kd) = (2 − 2 cos k) / k².
    first, second = 2 - 2 * np.cos(1), (2 - 2 * np.cos(2)) / 4
    truths = (1 + first) / 2, ((1 + second) / 2 - first**2) / 4
    covered = []
    for rows in np.random.default_rng(0).random((200, 80, 1)):
        intervals = spread_intervals(np.cos((rows - rows.T) / 2) ** 2)[:2]
        covered.append([a < truth < b for (a, b), truth in zip(intervals, truths, strict=True)])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.045)


def test_the_shots_put_the_quartiles_two_standard_errors_apart():
    kernel = feature_map(zz_feature_map(6)).kernel(draw_points(200, 6, "uniform", 0), Resources())
    shots, entries = round(entry_spread(kernel).shots), kernel[np.triu_indices(200, 1)]
    quartiles = np.sort(entries)[[len(entries) // 4, 3 * len(entries) // 4]]
    gaps = np.diff(np.random.default_rng(0).binomial(shots, quartiles, (20_000, 2)))
    assert gaps.mean() / gaps.std() == pytest.approx(2, rel=0.03)


def product_kernel(rows):
    return np.prod([np.cos((column[:, None] - column) / 2) ** 2 for column in rows.T], axis=0)


@pytest.mark.parametrize("n", [10, 20, 30])
def test_rare_large_entries_do_not_lower_the_shots(n):
    rng = np.random.default_rng(n)
    rows = rng.uniform(0, 2 * np.pi, (150, n))
    kernel = product_kernel(rows)
    shots = entry_spread(kernel).shots
    assert shots > 2**n
    assert 0.25 < (rng.poisson(shots * kernel[np.triu_indices(150, 1)]) > 0).mean() < 0.6
    assert entry_spread(product_kernel(rows[[0, *range(150)]])).shots == pytest.approx(shots, 0.3)


def test_entries_that_are_mostly_equal_take_the_shots_of_those_that_differ():
    bits = np.pi * np.random.default_rng(0).integers(0, 2, (60, 3))
    kernel = product_kernel(bits)
    assert entry_spread(kernel).shots == pytest.approx(1 / kernel[np.triu_indices(60, 1)].mean())
    repeated = np.eye(60)[[0, *range(60)]]
    assert entry_spread(repeated @ repeated.T).shots is None


@pytest.mark.parametrize("n", [4, 6, 8, 12, 30])
def test_the_intervals_hold_as_a_kernel_concentrates(n):
    truths, covered = (2.0**-n, (3 / 8) ** n - 4.0**-n), []
    for rows in np.random.default_rng(0).uniform(0, 2 * np.pi, (40, 80, n)):
        intervals = spread_intervals(product_kernel(rows))[:2]
        covered.append([a < truth < b for (a, b), truth in zip(intervals, truths, strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.95


@pytest.mark.parametrize("labels", [[0, 1, 1, 0, 1, 0], [0, 1, 2, 0, 1, 2], [0.3, 1, 5, 2, 0, 9]])
def test_alignment_matches_its_definition(labels):
    rows, labels = draw_points(6, 2, "uniform", 0), np.array(labels, float)
    data, kernel = DataSet(rows, ("a", "b"), labels), by_qiskit(zz_feature_map(2), rows)
    target = labels[:, None] == labels if data.classes else np.outer(labels, labels)
    centering = np.eye(6) - 1 / 6
    a, b = centering @ kernel @ centering, centering @ target @ centering
    expected = np.trace(a @ b) / np.sqrt(np.trace(a @ a) * np.trace(b @ b))
    assert alignment(kernel, data) == pytest.approx(expected)
