"""The kernel analysis in a worker: which parameters it takes as features, and what it learns."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.quantum_info import Statevector

from qassay_engine.data import DataSet
from qassay_engine.errors import QassayError
from qassay_engine.learning.held_out import split_rows
from support.jobs_in_process import analyze

ROWS = np.random.default_rng(0).uniform(0, 2, (40, 2))
QUICK = {"kernel": {"rows": 40, "quick": True}}


def kernel_of(circuit, settings=QUICK, **options):
    return analyze(circuit, "Z0", "kernel", settings=settings, **options).kernel


def on_rows(circuit, name, rows, labels=None, settings=QUICK, **options):
    options = {"data": rows, "label": labels, "inputs": [name], **options}
    return kernel_of(circuit, settings, **options)


def by_qiskit(circuit, rows):
    states = np.array([Statevector(circuit.assign_parameters(row)).data for row in rows])
    return np.abs(states.conj() @ states.T) ** 2


def mirrored():
    first, second = (zz_feature_map(2, parameter_prefix=name) for name in ("b", "a"))
    return first.compose(second.inverse())


def rotations(*gates):
    circuit = QuantumCircuit(2)
    for name, vector in gates:
        for qubit in range(2):
            getattr(circuit, name)(vector[qubit], qubit)
    return circuit


@pytest.mark.parametrize(
    ("circuit", "name"),
    [
        (zz_feature_map(2), "x"),
        (zz_feature_map(2).compose(real_amplitudes(2)), "x"),
        (mirrored(), "a"),
        (mirrored(), "b"),
    ],
)
def test_the_statistics_are_those_of_the_feature_map(circuit, name):
    found, kernel = on_rows(circuit, name, ROWS), by_qiskit(zz_feature_map(2), ROWS)
    entries = kernel[np.triu_indices(len(ROWS), 1)]
    assert np.array(found.sample) == pytest.approx(kernel, abs=1e-9)
    assert found.off_diagonal_mean == pytest.approx(entries.mean(), abs=1e-9)
    assert found.off_diagonal_variance == pytest.approx(entries.var(), abs=1e-9)
    assert (found.number_kind, found.off_diagonal_mean_ci95) == ("exact", None)
    assert "weights" not in found.finding + found.method


@pytest.mark.parametrize("inputs", [None, ["a"], ["b"], ["a", "b"]])
def test_a_circuit_that_undoes_its_embedding_has_the_kernel_of_its_first_half(inputs):
    found = kernel_of(mirrored(), inputs=inputs)
    assert found.features == ["b[0]", "b[1]"] and "assuming" not in found.finding
    assert found.off_diagonal_mean == pytest.approx(kernel_of(zz_feature_map(2)).off_diagonal_mean)


def test_unmarked_features_are_assumed_by_name_or_else_refused():
    u, x, w = (ParameterVector(name, 2) for name in "uxw")
    found = kernel_of(rotations(("ry", w), ("rz", x)))
    assert "assuming that the features are x[0], x[1], for one draw of its" in found.finding
    with pytest.raises(QassayError, match=r"--input u \(2\) or --input w \(2\)"):
        kernel_of(rotations(("ry", w), ("rz", u)))


def test_weights_before_the_features_are_held_at_the_given_point():
    x, w = (ParameterVector(name, 2) for name in "xw")
    circuit = rotations(("ry", w), ("rz", x))
    found = on_rows(circuit, "x", ROWS, around=[0.4, 1.3])
    expected = by_qiskit(circuit.assign_parameters({w: [0.4, 1.3]}), ROWS)
    assert np.array(found.sample) == pytest.approx(expected, abs=1e-9)


def test_features_that_only_turn_a_phase_tell_no_rows_apart():
    found = on_rows(rotations(("rz", ParameterVector("x", 2))), "x", ROWS, ROWS[:, 0] > 1)
    assert (found.shots, found.off_diagonal_variance, found.alignment) == (None, 0, 0)
    assert "every row gives the same state" in found.finding


def test_the_accuracy_is_that_of_scikit_learn_on_qiskits_kernel():
    from sklearn.svm import SVC

    labels = (ROWS.sum(axis=1) > 2).astype(float)
    found = on_rows(zz_feature_map(2), "x", ROWS, labels, settings={})
    training, held_out = split_rows(DataSet(ROWS, ("a", "b"), labels), 0)
    best, known = found.best_scale, ROWS[training]
    rescaled = best.scale * ((ROWS - known.mean(0)) / known.std(0) if best.standardized else ROWS)
    for rows, scores in ((ROWS, found.scores), (rescaled, found.best_scores)):
        kernel = by_qiskit(zz_feature_map(2), rows)[:, training]
        machine = SVC(kernel="precomputed").fit(kernel[training], labels[training])
        assert scores[0].value == pytest.approx(machine.score(kernel[held_out], labels[held_out]))
        assert [one.model for one in scores] == ["circuit", "linear", "rbf"]
    assert best.validation_score == max(one.validation_score for one in found.scales)


def test_the_best_scale_undoes_features_in_the_wrong_units():
    x = ParameterVector("x", 2)
    found = on_rows(rotations(("ry", x)), "x", 1000 * ROWS + 7, ROWS.sum(axis=1), settings={})
    assert found.metric == "mean_squared_error" and found.best_scale.standardized
    assert found.scores[1].outcome == "worse"
    assert found.best_scores[0].value < found.scores[0].value / 10


def test_scales_at_which_an_angle_is_undefined_are_skipped():
    circuit = rotations(("ry", [one.arccos() for one in ParameterVector("x", 2)]))
    found = on_rows(circuit, "x", ROWS / 2, settings={})
    assert max(one.scale for one in found.scales if not one.standardized) == 1
    with pytest.raises(QassayError, match="not a finite real number"):
        on_rows(circuit, "x", ROWS)


def test_a_measured_or_too_wide_circuit_is_refused():
    circuit = QuantumCircuit(2, 1).compose(zz_feature_map(2))
    circuit.measure(1, 0)
    with pytest.raises(QassayError, match="before the circuit's end"):
        kernel_of(circuit.compose(zz_feature_map(2, parameter_prefix="w")))
    with pytest.raises(QassayError, match="on up to 26 qubits"):
        kernel_of(zz_feature_map(30, entanglement="linear"))


def test_product_rotations_on_thirty_qubits_have_concentrated():
    circuit = QuantumCircuit(30)
    for qubit, angle in enumerate(ParameterVector("x", 30)):
        circuit.ry(angle, qubit)
    found = kernel_of(circuit)
    assert found.finding.startswith("The kernel has concentrated") and found.shots > 2**30
    low, high = found.off_diagonal_variance_ci95
    assert low < (3 / 8) ** 30 - 4.0**-30 < high and "only a bound" in found.warnings[0]


def test_whole_labels_are_amounts_under_a_squared_error():
    from sklearn.svm import SVR

    labels = ROWS.sum(axis=1).round()
    assert on_rows(zz_feature_map(2), "x", ROWS, labels).metric == "accuracy"
    found = on_rows(zz_feature_map(2), "x", ROWS, labels, loss="mse")
    training, held_out = split_rows(DataSet(ROWS, ("a", "b"), labels, holds_amounts=True), 0)
    kernel, known = by_qiskit(zz_feature_map(2), ROWS)[:, training], labels[training]
    machine = SVR(kernel="precomputed").fit(kernel[training], (known - known.mean()) / known.std())
    errors = machine.predict(kernel[held_out]) * known.std() + known.mean() - labels[held_out]
    assert found.metric == "mean_squared_error"
    assert found.scores[0].value == pytest.approx(np.mean(errors**2), rel=1e-3)
