"""Training under noise and its budget, against trainings on real counts."""

import functools

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import real_amplitudes
from qiskit_aer.noise import NoiseModel, coherent_unitary_error

from qassay import Comparison, QassayError
from support import counted_training as oracle
from support.engine_inputs import hea
from support.jobs_in_process import analyze, script_circuit
from support.paths import ROOT
from support.sample_results import words
from support.symmetric_problems import HEH, singles_and_doubles

NOISE, TARGET = (0.002, 0.03), 0.0016


def run(*analyses, **settings):
    ansatz, noise = real_amplitudes(2, reps=1), "depolarizing:{},{}".format(*NOISE)
    return analyze(ansatz, oracle.OBSERVABLE, *analyses, noise=noise, settings=settings)


@functools.cache
def budgeted():
    return run("budget", budget={"target_error": TARGET, "shot_s": 1e-4, "circuit_s": 0.01})


def test_training_gives_the_reported_and_the_true_energy_of_its_angles():
    found = run("training").training
    point = np.array([list(found.best_point.values())])
    assert found.best_energy == pytest.approx(oracle.energies(point, *NOISE)[0], abs=1e-12)
    assert found.noise.true_energy == pytest.approx(oracle.energies(point)[0], abs=1e-12)
    assert found.noise.noiseless_energy == pytest.approx(oracle.GROUND, abs=1e-6)
    assert found.absolute_error == pytest.approx(found.best_energy - oracle.GROUND)
    assert (found.reached, found.noise.noiseless_reached) == (0, 16)
    assert found.finding.startswith("Training would report")


def test_training_with_shots_wanders_as_far_as_they_allow():
    ansatz = real_amplitudes(2, reps=1)
    errors = [
        analyze(
            ansatz, oracle.OBSERVABLE, "training", settings={"noise": {"shots": shots}}
        ).training.median_energy
        - oracle.GROUND
        for shots in (10, 10_000)
    ]
    assert errors[0] > 10 * errors[1] > 0


@pytest.mark.parametrize("place", [0, 1], ids=["adam", "spsa"])
def test_the_predicted_shots_reach_the_target_and_a_hundredth_of_them_do_not(place):
    budget, rng = budgeted().budget.optimizers[place], np.random.default_rng(1)
    schedule = budget.schedule
    errors, spent = oracle.attempts(budget.optimizer, schedule, NOISE, 100, rng)
    assert spent == schedule.total_shots
    assert np.mean(errors <= TARGET) >= 0.8
    low, high = budget.total_shots_ci95
    assert spent / 20 < low < spent <= high < 20 * spent
    # The shots are cut from each circuit, or else from the steps.
    shots = max(schedule.shots_per_circuit // 100, 1)
    for cut in (
        {"shots_per_circuit": shots, "steps": schedule.steps},
        {"shots_per_circuit": schedule.shots_per_circuit, "steps": max(schedule.steps // 100, 1)},
    ):
        errors, _ = oracle.attempts(
            budget.optimizer, schedule.model_copy(update=cut), NOISE, 100, rng
        )
        assert np.mean(errors <= TARGET) < 0.3


def test_the_device_time_is_that_of_the_shots_and_the_circuits():
    found = budgeted().budget
    [best] = [one.schedule for one in found.optimizers if one.optimizer == found.optimizer]
    assert found.device_s == pytest.approx(1e-4 * best.total_shots + 0.01 * best.total_circuits)
    assert found.device_s == min(one.schedule.device_s for one in found.optimizers)
    assert found.verdict == "reached"
    assert "The noise forbids the reported energy" in found.finding
    assert "One shot takes 100 µs, as given." in words(str(budgeted()))
    assert set(budgeted().figures()) == {"budget"}


def test_noise_forbids_a_reported_energy_that_it_shifts():
    asked = {"target_error": TARGET, "use_reported_energy": True, "work_s": 1}
    found = run("budget", budget=asked).budget
    assert (found.verdict, found.total_shots, found.optimizers) == ("noise_forbids", None, [])
    assert found.finding.startswith("The noise forbids")
    assert found.fallback_error > found.reported_error > TARGET


def test_noise_forbids_a_true_energy_whose_minimum_it_moves():
    """An overrotation of 0.3 is trained away, which leaves the ideal angle off by as much."""
    circuit, model = QuantumCircuit(1), NoiseModel()
    circuit.ry(Parameter("w"), 0)
    extra = [[np.cos(0.15), -np.sin(0.15)], [np.sin(0.15), np.cos(0.15)]]
    model.add_all_qubit_quantum_error(coherent_unitary_error(extra), "ry")
    found = analyze(circuit, "Z0", "budget", noise=model, settings={"budget": {"work_s": 1}}).budget
    assert found.verdict == "noise_forbids"
    assert found.true_error == pytest.approx(1 - np.cos(0.3), abs=1e-6)
    assert found.reported_error == pytest.approx(0, abs=1e-9)


def test_an_ansatz_that_falls_short_is_not_blamed_on_the_noise():
    settings = {"budget": {"work_s": 1}}
    product = hea(2, 1, None, ("ry",))
    found = analyze(product, "X0*X1 + Z0*Z1", "budget", noise="fake:manila", settings=settings)
    assert found.budget.verdict == "ansatz_falls_short"
    assert found.budget.noiseless_error == pytest.approx(1)
    assert found.budget.shot_s == found.provenance.noise.shot_seconds


def test_a_target_that_few_starts_reach_is_blamed_on_neither_ansatz_nor_noise():
    """The cost cos w + cos 101w has 101 minima, and the second lowest is 0.0019 above -2."""
    circuit, weight = QuantumCircuit(2), Parameter("w")
    circuit.ry(weight, 0)
    circuit.ry(101 * weight, 1)
    settings = {
        "training": {"restarts": 256, "steps": 20, "learning_rate": 0.001},
        "budget": {"target_error": 0.001, "work_s": 0.1},
    }
    found = analyze(circuit, "Z0 + Z1", "budget", settings=settings).budget
    assert found.noiseless_error == pytest.approx(0, abs=1e-6)
    assert found.verdict == "not_found"
    assert found.finding.startswith("Training from random starts seldom brings")


def test_too_little_work_still_gives_the_least_errors():
    options = {"noise": "depolarizing:0,0.01", "settings": {"budget": {"work_s": 0.1}}}
    found = analyze(real_amplitudes(4, reps=3), "preset:tfim", "budget", **options).budget
    assert (found.verdict, found.total_shots) == ("not_found", None)
    assert found.true_error < found.target_error < found.reported_error


@pytest.mark.parametrize("setting", [{"target_error": 0}, {"shot_s": -1}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(QassayError, match=f"budget.{next(iter(setting))} must be above 0"):
        run("budget", budget=setting)


def heisenberg(noise):
    found = {}
    for name in ("hamiltonian_variational", "hardware_efficient"):
        path = ROOT / "examples" / "heisenberg" / f"{name}.py"
        circuit = script_circuit(path, "ansatz", n_qubits=4, n_layers=2)
        found[name] = analyze(circuit, "preset:heisenberg", "training", noise=noise)
    return Comparison(found)


def test_noise_reverses_a_ranking_only_if_it_is_strong():
    strong, weak = heisenberg("depolarizing:0.001,0.02"), heisenberg("depolarizing:0,0.00001")
    assert (strong.winner, weak.winner) == ("hardware_efficient", "hamiltonian_variational")
    assert "reverses the ranking: without it, hamiltonian_variational" in strong.finding
    assert "It does so without noise too." in weak.finding
    assert "True energy of its angles" in str(strong)


def test_noise_that_leaks_below_the_sectors_ground_does_not_count_as_reaching_it():
    # The added term is 4 on every state of two electrons, and noise averages it away.
    observable = f"{HEH} + 4 Z0 Z1 Z2 Z3"
    settings = {"training": {"restarts": 4, "steps": 100}, "noise": {"depolarizing_p": 0.5}}
    runs = {
        label: analyze(singles_and_doubles(whole), observable, "training", settings=settings)
        for label, whole in (("sd", True), ("singles", False))
    }
    assert runs["sd"].training.absolute_error < -0.1
    assert runs["sd"].training.reached == 0
    assert "None gets within" in Comparison(runs).finding


def test_no_fallback_is_offered_that_an_untrained_circuit_would_meet():
    """Every coupling of kyoto is recorded as out of order."""
    settings = {"budget": {"target_error": TARGET, "work_s": 3}}
    ansatz = real_amplitudes(2, reps=1)
    found = analyze(
        ansatz, oracle.OBSERVABLE, "budget", noise="fake:kyoto", settings=settings
    ).budget
    assert found.verdict == "noise_forbids" and "can bring" not in found.finding
    assert found.fallback_error is None and not found.fallback_optimizers
