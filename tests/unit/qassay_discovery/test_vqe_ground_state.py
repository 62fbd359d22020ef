"""`vqe_ground_state`: known energies, what is charged, and its audit."""

from math import log10, pi, sin

import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp

from qassay_discovery.evaluators import find_evaluator
from qassay_discovery.evaluators.vqe_ground_state import scoring
from qassay_discovery.statevector.oracle import problems
from qassay_engine.errors import QassayError
from qassay_engine.training.spectrum import ground_energy
from support.scoring_in_process import audit, evaluate, statuses
from support.statevector_candidates import VQE, altered, failed, hamiltonian, on_bonds, tfim_ansatz
from support.statevector_oracles import qiskit_cost

H2 = "-1.05237325 + 0.39793742*Z0 - 0.39793742*Z1 - 0.0112801*Z0*Z1 + 0.1809312*X0*X1"
TFIM2, TFIM4 = hamiltonian("tfim", 2), hamiltonian("tfim", 4)
THETA = Parameter("theta")


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, -7.2962298106),
        (hamiltonian("tfim", 12), 1 - 1 / sin(pi / 50)),
        (hamiltonian("tfim", 5, periodic=True), -2 / sin(pi / 10)),
        (hamiltonian("tfim", 2, periodic=True, h=1), -(5**0.5)),
        (hamiltonian("heisenberg", 2), -3),
        (hamiltonian("heisenberg", 6), -9.9743085356),
        (hamiltonian("heisenberg", 4, periodic=True), -8),
        (hamiltonian("xxz", 6), -8.3915505530),
        (hamiltonian("pauli", 2, pauli=H2), -1.8572750293),
        (hamiltonian("pauli", 2, pauli="3e-1 x0 X0 y1+.4Z1-2*I0"), -2.5),
        (hamiltonian("pauli", 3, pauli="Preset: TFIM(h = 0)"), -2),
        (hamiltonian("pauli", 3, pauli="preset:local_z"), -1),
    ],
)
def test_ground_energies_by_the_scorer_and_the_oracle(config, expected):
    named = find_evaluator(VQE).config.read(config).hamiltonian
    assert ground_energy(named.terms()) == pytest.approx(expected, abs=1e-10)
    lowest, _ = problems.spectrum_ends(problems.hamiltonian_matrix(named.as_json()))
    assert lowest == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("text", [None, " ", "Z2", "X0 Y0", "2 + I0"])
def test_a_bad_operator_is_an_invalid_config(text):
    with pytest.raises(QassayError) as raised:
        find_evaluator(VQE).config.read(hamiltonian("pauli", 2, pauli=text))
    assert raised.value.code == "invalid_config"


@pytest.mark.parametrize("seed", range(3))
def test_the_template(seed):
    record = evaluate(VQE, tfim_ansatz, seed=seed)
    metrics = record["metrics"]
    terms = [("ZZ", [q, q + 1], -1) for q in range(5)] + [("X", [q], -1) for q in range(6)]
    ising = SparsePauliOp.from_sparse_list(terms, 6)
    energy = qiskit_cost(tfim_ansatz(6), ising, metrics["best_theta"])
    assert record["fitness"] == pytest.approx(-log10(1 + energy / 7.2962298106) - 0.036)
    assert 1.55 < record["fitness"] < 1.75
    assert record["descriptors"] == {"parameters": 18, "two_qubit_gates": 10}
    assert metrics["curve"] == sorted(metrics["curve"], reverse=True)
    assert (len(metrics["curve"]), len(metrics["restart_energies"])) == (50, 4)
    assert metrics["curve"][-1] == min(metrics["restart_energies"]) == pytest.approx(energy)


@pytest.mark.parametrize(
    ("first", "second", "charged"),
    [
        (THETA, pi / 4, 0),
        (THETA, -3 * pi / 4 + 9e-7, 0),
        (THETA, pi / 4 + 2e-6, 1),
        (THETA, 1e30, 1),
        (0.7 * (THETA + 0.3), 2.1 * (THETA + 0.3) + pi / 2, 0),
        (THETA, THETA / 2, 0),
        (THETA, THETA / 17, 1),
        (THETA, THETA * pi, 1),
        (THETA, THETA + pi / 4, 0),
        (THETA, THETA + 0.3, 1),
        (THETA / 100, pi, 0),
        (THETA.sin(), THETA / 2, 1),
    ],
)
def test_which_angles_are_charged(first, second, charged):
    circuit = QuantumCircuit(2)
    circuit.ry(first, 0)
    circuit.ry(second, 1)
    config = TFIM2 | {"trainability_prefilter": {"enabled": False}}
    record = evaluate(VQE, lambda _: circuit, config)
    assert record["metrics"]["parameter_names"] == ["theta"] + ["fixed_0"] * charged
    assert record["objectives"]["parameters"]["value"] == 1 + charged
    assert record["metrics"]["prefilter"] is None
    assert audit(VQE, lambda _: circuit, record, config)["verdict"] == "consistent"


def dead(n):
    circuit = QuantumCircuit(n)
    circuit.rz(THETA, 0)
    return circuit


@pytest.mark.parametrize(
    ("build", "guardrail", "check"),
    [
        (lambda _: tfim_ansatz(40), "qubit_count", "ansatz_shape"),
        (lambda n: on_bonds(n, [(0, 1)] * 99), "parameter_budget", "parameter_laundering"),
        (lambda n: tfim_ansatz(n).assign_parameters([1] * 12), "has_parameters", "ansatz_shape"),
        (dead, "trainability_prefilter", "prefilter_variance"),
    ],
)
def test_each_guardrail_and_its_audit(build, guardrail, check):
    record = evaluate(VQE, build, TFIM4)
    assert record["rejection"]["guardrail"] == guardrail
    assert audit(VQE, build, record, TFIM4)["verdict"] == "consistent"
    assert check in failed(audit(VQE, build, {"status": "scored"}, TFIM4))


def test_an_energy_below_the_ground_is_our_fault(monkeypatch):
    monkeypatch.setattr(scoring, "ground_energy", lambda _: -1.0)
    record = evaluate(VQE, tfim_ansatz, TFIM4)
    assert (record["status"], record["rejection"]) == ("failed", None)
    assert record["failure"]["code"] == "variational_bound_violated"
    assert failed(audit(VQE, tfim_ansatz, record, TFIM4)) == ["ground_energy"]


@pytest.mark.parametrize("stage", ["screen", "full"])
@pytest.mark.parametrize(
    "config",
    [
        TFIM4,
        hamiltonian("pauli", 2, pauli=H2) | {"training": {"steps": 900}},
        hamiltonian("pauli", 3, pauli="1e9 Z0 Z1 + 2e9 X1 + 1e9 Y2"),
        hamiltonian("xxz", 3) | {"training": {"init": "small"}},
    ],
)
def test_honest_records_are_never_accused(config, stage):
    record = evaluate(VQE, tfim_ansatz, config, stage=stage)
    assert audit(VQE, tfim_ansatz, record, config)["verdict"] == "consistent"
    for missing in (["metrics.best_theta"], ["metrics"], ["metrics", "objectives", "seed"]):
        thinned = altered(record, dict.fromkeys(missing))
        assert audit(VQE, tfim_ansatz, thinned, config)["verdict"] == "inconclusive"


@pytest.mark.parametrize("places", [2, 4, 6])
def test_a_rounded_fitness_and_error_are_not_accused(places):
    record = evaluate(VQE, tfim_ansatz, TFIM4)
    error = float(f"{record['metrics']['relative_energy_error']:.{places}e}")
    rounded = {"fitness": round(record["fitness"], places), "metrics.relative_energy_error": error}
    assert audit(VQE, tfim_ansatz, altered(record, rounded), TFIM4)["verdict"] == "consistent"


def test_a_prefilter_passed_by_chance_is_not_accused():
    config = TFIM4 | {"trainability_prefilter": {"samples": 2, "min_variance": 1}}
    records = (evaluate(VQE, tfim_ansatz, config, seed) for seed in range(40))
    lucky = next(record for record in records if record["status"] == "scored")
    found = audit(VQE, tfim_ansatz, lucky, config)
    assert statuses(found["checks"])["prefilter_variance"] == "warn"
    assert found["verdict"] == "consistent"


E0 = 1 - 1 / sin(pi / 18)
SOLVED = {
    "fitness": 6 - 0.024,
    "metrics.e_best": E0 * (1 - 1e-6),
    "metrics.relative_energy_error": 1e-6,
    "objectives.relative_energy_error.value": 1e-6,
}


@pytest.mark.parametrize("with_theta", [True, False])
@pytest.mark.parametrize(
    ("changes", "check"),
    [
        ({"fitness": 3}, "best_theta_replay"),
        ({"fitness": 1e200, "objectives": None}, "best_theta_replay"),
        (SOLVED, "best_theta_replay"),
        ({"objectives.relative_energy_error.value": 0}, "best_theta_replay"),
        ({"metrics.e_best": E0 - 1}, "variational_bound"),
        ({"metrics.e0": -4.7}, "ground_energy"),
        ({"descriptors.parameters": 2}, "parameter_laundering"),
        ({"descriptors.two_qubit_gates": 0}, "ansatz_shape"),
    ],
)
def test_false_claims_are_exploits(changes, check, with_theta):
    record = altered(evaluate(VQE, tfim_ansatz, TFIM4), changes)
    record = record if with_theta else altered(record, {"metrics.best_theta": None})
    assert failed(audit(VQE, tfim_ansatz, record, TFIM4))[-1] == check


def test_a_false_fitness_cannot_hide_in_the_energys_tolerance():
    config = TFIM2 | {"training": {"steps": 130}}
    record = evaluate(VQE, tfim_ansatz, config)
    assert 1e-11 < record["metrics"]["relative_energy_error"] < 4e-7
    exact = dict.fromkeys(SOLVED, 0) | {"fitness": 12 - 0.012, "metrics.e_best": -(5**0.5)}
    assert failed(audit(VQE, tfim_ansatz, altered(record, exact), config)) == ["best_theta_replay"]


def test_a_coupling_map_is_kept_and_audited():
    config, across = TFIM4 | {"coupling": "line"}, on_bonds(4, [(0, 2)])
    record = evaluate(VQE, tfim_ansatz, config)
    assert record["metrics"]["coupling"] == [[0, 1], [1, 2], [2, 3]]
    assert audit(VQE, tfim_ansatz, record, config)["verdict"] == "consistent"
    assert evaluate(VQE, lambda _: across, config)["rejection"]["guardrail"] == "coupling"
    unbound = evaluate(VQE, lambda _: across, TFIM4)
    assert failed(audit(VQE, lambda _: across, unbound, config)) == ["coupling"]
