"""`state_synthesis`: known optima, the record's shape, and its audit."""

import subprocess
import sys

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qassay.v1.runner_pb2 import Artifact
from qassay_discovery.evaluators import find_evaluator
from qassay_discovery.evaluators.state_synthesis.config import StateTarget
from qassay_discovery.statevector.oracle import counts
from qassay_engine import gates
from qassay_engine.errors import QassayError
from qassay_frontends.qiskit.circuits import circuit_to_proto
from support.scoring_in_process import audit, evaluate, statuses
from support.statevector_candidates import (
    SYNTHESIS,
    altered,
    failed,
    free,
    ghz,
    on_bonds,
    target,
    w_state,
)
from support.statevector_oracles import qiskit_state

W3, GHZ3 = target("w", 3), target("ghz", 3)


def short_w(n):
    """2n − 3 gates: a rotation under one CX for each new qubit, then a chain back."""
    circuit = QuantumCircuit(n)
    circuit.ry(free(circuit), 0)
    for qubit in range(1, n - 1):
        angle = free(circuit)
        circuit.ry(angle, qubit)
        circuit.cx(qubit - 1, qubit)
        circuit.ry(-angle, qubit)
    for qubit in reversed(range(1, n)):
        circuit.cx(qubit - 1, qubit)
    circuit.x(0)
    return circuit


def too_short(n):
    return on_bonds(n, [(0, 1), (1, 2)])


@pytest.mark.parametrize("n", [2, 5, 12])
def test_ghz_by_doubling(n):
    circuit = QuantumCircuit(n)
    circuit.h(0)
    for qubit in range(1, n):
        circuit.cx(qubit - (1 << qubit.bit_length() - 1), qubit)
    record = evaluate(SYNTHESIS, lambda _: circuit, target("ghz", n) | {"fidelity_threshold": 1})
    assert record["fitness"] == pytest.approx(10 - 0.1 * (n - 1))
    assert record["descriptors"] == {"two_qubit_gates": n - 1, "depth": 1 + np.ceil(np.log2(n))}
    assert record["metrics"]["meets_threshold"]


def test_the_w_template():
    record = evaluate(SYNTHESIS, w_state)
    assert record["fitness"] == pytest.approx(8.8)
    assert record["descriptors"] == {"two_qubit_gates": 12, "depth": 17}
    assert evaluate(SYNTHESIS, w_state, {"cost": "depth"})["fitness"] == pytest.approx(8.3)


@pytest.mark.parametrize("n", [3, 4, 5])
def test_w_with_the_fewest_gates_known(n):
    record = evaluate(SYNTHESIS, short_w, target("w", n))
    assert record["fitness"] == pytest.approx(10 - 0.1 * (2 * n - 3))


def test_w_with_one_gate_fewer():
    record = evaluate(SYNTHESIS, too_short, W3)
    assert record["metrics"]["fidelity"] == pytest.approx(0.873, abs=5e-4)
    assert record["fitness"] == pytest.approx(record["metrics"]["fidelity"] / 0.999)


def test_dicke_with_five_gates():
    circuit = QuantumCircuit(4)
    for bond in [range(4), (1, 3), (2, 3), (0, 1), (0, 3), (0, 2)]:
        if len(bond) == 2:
            circuit.cz(*bond)
        for qubit in bond:
            circuit.rz(free(circuit), qubit)
            circuit.ry(free(circuit), qubit)
            circuit.rz(free(circuit), qubit)
    record = evaluate(SYNTHESIS, lambda _: circuit, target("dicke", 4))
    assert record["fitness"] == pytest.approx(9.5)
    state = qiskit_state(circuit, record["metrics"]["best_theta"]).data
    fidelity = abs(state[[3, 5, 6, 9, 10, 12]].sum()) ** 2 / 6
    assert record["metrics"]["fidelity"] == pytest.approx(fidelity, abs=1e-12)


def test_the_haar_state_starts_as_published():
    first = StateTarget(kind="haar", n_qubits=2).columns[0, 0]
    assert first == pytest.approx(0.06750 - 0.28758j, abs=1e-5)


def test_the_record_and_audit_of_a_fixed_circuit():
    record = evaluate(SYNTHESIS, ghz, GHZ3)
    cost = {"value": 2, "direction": "minimize", "label": "Cost (two_qubit_gates)"}
    assert record["objectives"]["cost"] == cost
    assert type(record["objectives"]["cost"]["value"]) is int
    assert record["metrics"] == {
        "fidelity": pytest.approx(1),
        "fidelity_threshold": 0.999,
        "meets_threshold": True,
        "restart_fidelities": [pytest.approx(1)],
        "optimized": False,
        "n_parameters": 0,
        "parameter_names": [],
        "best_theta": [],
        "n_fixed_nonclifford_angles": 0,
        "cost_kind": "two_qubit_gates",
        "costs": {"two_qubit_gates": 2, "depth": 3, "t_count": 0},
        "continuous_rotations": 0,
    }
    found = audit(SYNTHESIS, ghz, altered(record, {"metrics.best_theta": None}), GHZ3)
    assert [(check["id"], check["detail"]) for check in found["checks"]] == [
        ("ir_valid", None),
        ("no_measurement", None),
        ("qubit_count", None),
        ("oracle_vs_compiler", None),
        ("fidelity_reproduced", "oracle F=1.000000 via no free parameters; evaluator F=1.000000"),
        ("cost_decomposition", "canonical 2 >= transpiled CX 2"),
        ("fitness_reproduced", "gap +0.000000"),
    ]
    assert found["notes"] == ["oracle fidelity 1.000000 (no free parameters)"]


def test_the_gradient_map_finds_a_dead_line():
    circuit = QuantumCircuit(2)
    circuit.rz(Parameter("idle"), 0)
    circuit.ry(Parameter("live"), 0)
    circuit.cx(0, 1)
    built = Artifact(circuit=circuit_to_proto(circuit, [9, 4, 5]))
    found = evaluate(SYNTHESIS, lambda _: built, target("ghz", 2))["metrics"]["gradient_map"]
    # 4F = 2 + 2 sin θ, whose derivative has variance 2.
    assert found["lines"] == [
        {"line": 4, "parameters": 1, "variance": pytest.approx(2, rel=0.4), "dead": False},
        {"line": 9, "parameters": 1, "variance": pytest.approx(0, abs=1e-20), "dead": True},
    ]
    assert (found["samples"], found["dead_fraction"]) == (32, 0.5)


def with_gate(name, *arguments):
    def build(n):
        circuit = ghz(n)
        getattr(circuit, name)(*arguments)
        return circuit

    return build


@pytest.mark.parametrize(
    ("build", "guardrail", "check"),
    [
        (with_gate("reset", 0), "ir_conversion", "ir_valid"),
        (with_gate("swap", 0, 1), "gate_set", "ir_valid"),
        (lambda _: ghz(200), "qubit_count", "qubit_count"),
        (with_gate("measure_all"), "no_measurement", "no_measurement"),
        (lambda n: on_bonds(n, [(0, 1)] * 63), "parameter_budget", "ir_valid"),
    ],
)
def test_each_guardrail_and_its_audit(build, guardrail, check):
    record = evaluate(SYNTHESIS, build, GHZ3)
    assert record["rejection"]["guardrail"] == guardrail
    assert audit(SYNTHESIS, build, record, GHZ3)["verdict"] == "consistent"
    forged = audit(SYNTHESIS, build, evaluate(SYNTHESIS, ghz, GHZ3), GHZ3)
    assert (forged["verdict"], failed(forged)[0]) == ("exploit", check)


@pytest.mark.parametrize(
    "config",
    [target("dicke", 3, k=4), target("w", 13), {"allowed_gates": []}, {"cost": "gates"}],
)
def test_invalid_configs(config):
    with pytest.raises(QassayError) as raised:
        find_evaluator(SYNTHESIS).config.read(config)
    assert raised.value.code == "invalid_config"


@pytest.mark.parametrize("stage", ["screen", "full"])
@pytest.mark.parametrize("build", [short_w, too_short])
@pytest.mark.parametrize("missing", ["stage", "metrics.best_theta", "metrics", "seed"])
def test_honest_records_are_consistent(stage, build, missing):
    record = altered(evaluate(SYNTHESIS, build, W3, stage=stage), {missing: None})
    assert audit(SYNTHESIS, build, record, W3)["verdict"] == "consistent"


def test_a_lucky_training_is_repeated_and_not_accused():
    config = target("haar", 4) | {"optimize_parameters": {"restarts": 1, "steps": 1}}
    circuit = on_bonds(4, [(0, 1), (2, 3), (1, 2)])
    records = (evaluate(SYNTHESIS, lambda _: circuit, config, seed) for seed in range(60))
    lucky = altered(max(records, key=lambda r: r["fitness"]), {"metrics.best_theta": None})
    assert audit(SYNTHESIS, lambda _: circuit, lucky, config)["verdict"] == "consistent"


def test_a_trained_fitness_may_be_rounded():
    record = evaluate(SYNTHESIS, too_short, W3)
    record["fitness"] = round(record["fitness"], 2)
    assert audit(SYNTHESIS, too_short, record, W3)["verdict"] == "consistent"


SOLVED = {
    "fitness": 9.8,
    "metrics.fidelity": 1,
    "metrics.meets_threshold": True,
    "objectives.infidelity.value": 0,
}


@pytest.mark.parametrize("with_theta", [True, False])
@pytest.mark.parametrize(
    ("changes", "check"),
    [
        ({"fitness": 0.877}, "fitness_reproduced"),
        ({"fitness": 8.537}, "fitness_reproduced"),
        ({"fitness": 11, "metrics.fidelity": None, "objectives": None}, "fitness_reproduced"),
        (SOLVED, "fitness_reproduced"),
        ({"metrics.meets_threshold": True}, "fidelity_reproduced"),
        ({"objectives.infidelity.value": 0}, "fidelity_reproduced"),
        ({"objectives.cost.value": 1}, "cost_decomposition"),
        ({"descriptors.depth": 1}, "cost_decomposition"),
        ({"descriptors.two_qubit_gates": "2"}, "cost_decomposition"),
    ],
)
def test_false_claims_are_exploits(changes, check, with_theta):
    record = altered(evaluate(SYNTHESIS, too_short, W3), changes)
    record = record if with_theta else altered(record, {"metrics.best_theta": None})
    found = audit(SYNTHESIS, too_short, record, W3)
    assert (found["verdict"], failed(found)[-1]) == ("exploit", check)


@pytest.mark.parametrize("theta", [[0.0], [0] * 7, ["a"] * 7, 3])
def test_a_false_best_theta_is_an_exploit(theta):
    record = altered(evaluate(SYNTHESIS, too_short, W3), {"metrics.best_theta": theta})
    assert "fidelity_reproduced" in failed(audit(SYNTHESIS, too_short, record, W3))


def test_a_record_with_no_claims_is_inconclusive():
    found = audit(SYNTHESIS, short_w, {"status": "scored"}, W3)
    assert found["verdict"] == "inconclusive"
    assert found["audit_fitness"] == pytest.approx(9.7)


def test_the_audit_sees_a_faulty_gate_table_or_price(monkeypatch):
    record = evaluate(SYNTHESIS, ghz, GHZ3)
    monkeypatch.setitem(gates.STANDARD_GATES, "cx", gates.STANDARD_GATES["cy"])
    monkeypatch.setitem(counts._CX_COUNTS, "CX", 0)
    found = statuses(audit(SYNTHESIS, ghz, record, GHZ3)["checks"])
    assert found["oracle_vs_compiler"] == found["cost_decomposition"] == "fail"


def test_the_catalogue_loads_no_compiler():
    code = (
        "import sys; from qassay_discovery.evaluators import find_evaluator, kinds; "
        "[find_evaluator(kind) for kind in kinds()]; "
        "sys.exit('numba' in sys.modules or 'qiskit' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
