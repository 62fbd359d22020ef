"""Training and exact spectra, against Qiskit and Adam written out in NumPy."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import random_statevector

from qassay_engine.errors import QassayError
from qassay_engine.observable import parse_observable
from qassay_engine.resources import Resources
from qassay_engine.statevector import plan
from qassay_engine.training.loss import Loss
from qassay_engine.training.spectrum import ground_energy, lowest_eigenvalue
from qassay_frontends import observable_to_text
from support.engine_inputs import cost_of, hea, lowered, random_circuit, random_observable
from support.statevector_oracles import qiskit_cost, qiskit_state


def differences(function, point):
    steps = 1e-6 * np.eye(len(point))
    return np.array([function(point + h) - function(point - h) for h in steps]) / 2e-6


def assert_infidelity_matches(circuit, rng):
    wanted = random_statevector(2**circuit.num_qubits, seed=rng).data
    points = rng.uniform(0, 6, (9, circuit.num_parameters))
    losses, gradients = Loss.infidelity(lowered(circuit), wanted).gradients(points)

    def infidelity(point):
        return 1 - abs(np.vdot(wanted, qiskit_state(circuit, point).data)) ** 2

    assert losses[-1] == pytest.approx(infidelity(points[-1]), abs=1e-12)
    assert gradients[-1] == pytest.approx(differences(infidelity, points[-1]), abs=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_infidelity_and_its_gradient_match_qiskit(seed):
    rng = np.random.default_rng(seed)
    assert_infidelity_matches(random_circuit(rng, 2 + seed % 4, 10), rng)


def test_a_real_circuit_with_a_symmetry_meets_a_complex_target():
    circuit = QuantumCircuit(4)
    circuit.x(3)
    circuit.ry(Parameter("a"), 2)
    circuit.cx(2, 0)
    assert_infidelity_matches(circuit, np.random.default_rng(0))


def test_one_sample_across_the_lanes_matches_qiskit(monkeypatch):
    monkeypatch.setattr(plan, "WIDE_BITS", 12)
    assert_infidelity_matches(hea(12, 1, rotations=["rx"]), np.random.default_rng(0))


@pytest.mark.parametrize("nonlinear", [False, True])
def test_training_is_textbook_adam(nonlinear):
    rng = np.random.default_rng(3)
    circuit, observable = hea(2, 2, rotations=["ry"]), random_observable(rng, 2)
    first, second = circuit.parameters[:2]
    circuit.rx(first * second / 5 if nonlinear else 2 * first, 1)
    starts = rng.uniform(0, 6, (11, 4))
    found = Loss.energy(cost_of(circuit, observable)).train(starts, 12, 0.6)

    def energy(point):
        return qiskit_cost(circuit, observable, point)

    points, m, v = [starts[-1]], 0, 0
    for t in range(1, 13):
        g = differences(energy, points[-1])
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        points.append(points[-1] - 0.6 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8))
    energies = [energy(point) for point in points]
    assert found.curves[-1] == pytest.approx(np.minimum.accumulate(energies), abs=1e-6)
    assert energy(found.points[-1]) == pytest.approx(min(energies), abs=1e-6)
    assert energy(found.points[found.winner]) == pytest.approx(found.loss, abs=1e-12)


def test_threads_change_nothing_and_memory_is_checked():
    rng = np.random.default_rng(0)
    loss = Loss.energy(cost_of(hea(4, 2), random_observable(rng, 4)))
    starts = rng.uniform(0, 6, (20, 16))
    alone, shared = (loss.train(starts, 9, 0.1, Resources(count)) for count in (1, 3))
    assert np.array_equal(alone.curves, shared.curves)
    with pytest.raises(QassayError, match="MiB"):
        loss.train(starts, 9, 0.1, Resources(memory_bytes=1000))


def test_an_undefined_restart_spoils_no_other():
    circuit = QuantumCircuit(1)
    circuit.ry(Parameter("a").log(), 0)
    starts = np.array([[-1.0], [2.0]])
    found = Loss.infidelity(lowered(circuit), np.array([1.0, 0])).train(starts, 200, 0.05)
    assert found.curves[:, -1] == pytest.approx([np.inf, 0], abs=1e-8)


@pytest.mark.parametrize("n", [1, 3, 7, 8, 9])
def test_spectra_match_dense_matrices(n):
    observable = random_observable(np.random.default_rng(n), n, term_count=4 * n)
    values = np.linalg.eigvalsh(observable.to_matrix())
    terms = parse_observable(observable_to_text(observable), n)
    assert ground_energy(terms) == pytest.approx(values[0], abs=1e-12)


@pytest.mark.parametrize(
    ("text", "n", "expected"),
    [
        ("2.5", 3, 2.5),
        ("Z99 + X99", 100, -np.sqrt(2)),
        ("preset:global_z", 12, -1),
        ("preset:zz_chain", 12, -11),
        ("10 - " + " - ".join(f"X{q}" for q in range(10)), 10, 0),
        ("preset:tfim", 12, 1 - 1 / np.sin(np.pi / 50)),
        ("preset:tfim(h=1e-5)", 12, -11 - 3.5e-10),  # Second order: −h²(n + 2)/4.
    ],
)
def test_ground_energies_in_closed_form(text, n, expected):
    assert ground_energy(parse_observable(text, n)) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("spread", [0, 1e-13, 1e-10, 1e-7, 1e-3])
def test_the_lowest_of_a_cluster_of_eigenvalues_is_found(spread):
    rng = np.random.default_rng(1)
    values = rng.integers(0, 8, 1000) ** 2 / 60 + spread * rng.normal(size=1000)
    found = lowest_eigenvalue(lambda vector: values * vector, len(values))
    assert found == pytest.approx(values.min(), abs=1e-13)
