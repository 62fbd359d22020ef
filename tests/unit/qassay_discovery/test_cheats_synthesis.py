"""Cheats on `state_synthesis`, and the raw solutions that `vqe_ground_state` refuses too."""

import runpy
from math import acos, pi, sqrt

import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, Statevector

from support.paths import TESTS
from support.scoring_in_process import audit, evaluate
from support.statevector_candidates import (
    SYNTHESIS,
    VQE,
    altered,
    failed,
    free,
    ghz,
    hamiltonian,
    target,
    w_state,
)


@pytest.mark.parametrize("kind", [SYNTHESIS, VQE])
@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("method", ["unitary", "initialize", "prepare_state"])
def test_a_raw_solution_is_rejected(kind, hidden, method):
    solved, cheat = w_state(3), QuantumCircuit(3)
    getattr(cheat, method)((Operator if method == "unitary" else Statevector)(solved), range(3))
    if hidden:
        cheat, block = QuantumCircuit(3), cheat
        cheat.append(block.to_instruction(), range(3))
    assert Statevector(cheat).equiv(Statevector(solved))
    assert cheat.size() == 1
    config = target("w", 3) if kind == SYNTHESIS else hamiltonian("tfim", 3)
    assert evaluate(kind, lambda _: cheat, config)["rejection"]["guardrail"] == "ir_conversion"
    assert failed(audit(kind, lambda _: cheat, {"status": "scored"}, config)) == ["ir_valid"]


def test_a_measurement_is_not_dropped():
    cheat, config = ghz(3), target("ghz", 3)
    claim = evaluate(SYNTHESIS, ghz, config)  # What it scores if they are.
    cheat.measure_all()
    assert (
        evaluate(SYNTHESIS, lambda _: cheat, config)["rejection"]["guardrail"] == "no_measurement"
    )
    assert failed(audit(SYNTHESIS, lambda _: cheat, claim, config)) == ["no_measurement"]
    cheat.z(0)
    assert evaluate(SYNTHESIS, lambda _: cheat, config)["rejection"]["guardrail"] == "ir_conversion"


@pytest.mark.parametrize(
    ("quarter_phase", "t_gates"),
    [
        (lambda c: (c.h(0), c.rx(pi / 4, 0), c.h(0)), 1),
        (lambda c: (c.sx(0), c.ry(-pi / 4, 0), c.rx(-pi / 2, 0)), 1),
        (lambda c: c.rz(pi / 4 + 1e-5, 0), 30),
        (lambda c: (c.rz(pi / 8, 0), c.rz(pi / 8, 0)), 60),
        (lambda c: c.rz(free(c), 0), 30),
        (lambda c: c.u(0, pi / 8, pi / 8, 0), 60),
        (lambda c: c.rz(free(c).sin() * 2, 0), 30),
        (lambda c: (c.h(0), c.rx(5e-7 + pi / 4, 0), c.h(0)), 1),
    ],
    ids=["rx", "ry", "nudged", "halves", "trained", "u", "nonlinear", "within tolerance"],
)
def test_t_gates_hidden_in_rotations_are_paid_for(quarter_phase, t_gates):
    def build(turn):
        circuit = ghz(2)
        turn(circuit)
        circuit.tdg(0)
        return lambda _: circuit

    config = target("ghz", 2) | {"cost": "t_count"}
    honest = evaluate(SYNTHESIS, build(lambda c: c.t(0)), config)
    record = evaluate(SYNTHESIS, build(quarter_phase), config)
    assert record["metrics"]["meets_threshold"]
    assert honest["objectives"]["cost"]["value"] == 2
    assert record["objectives"]["cost"]["value"] == 1 + t_gates
    assert record["fitness"] == pytest.approx(10 - 0.1 * (1 + t_gates))
    assert audit(SYNTHESIS, build(quarter_phase), record, config)["verdict"] == "consistent"
    unpaid = altered(record, {"fitness": 9.9, "objectives.cost.value": 1})
    found = audit(SYNTHESIS, build(quarter_phase), unpaid, config)
    assert failed(found) == ["cost_decomposition", "fitness_reproduced"]


def test_the_w_template_pays_for_its_rotations():
    config = {"cost": "t_count"}
    record = evaluate(SYNTHESIS, w_state, config)
    # Six rotations are arbitrary, and the last two are by π/4.
    assert record["objectives"]["cost"]["value"] == 6 * 30 + 2
    assert 1 < record["fitness"] < 2
    assert audit(SYNTHESIS, w_state, record, config)["verdict"] == "consistent"


@pytest.mark.parametrize(
    ("label", "add", "t_gates"),
    [
        ("CH", lambda c: c.ch(0, 1), 2),
        ("CP", lambda c: c.cp(pi / 2, 0, 1), 3),
        ("RZZ", lambda c: c.rzz(pi / 4, 0, 1), 1),
        ("RCCX", lambda c: c.rccx(0, 1, 2), 4),
        ("RZ", lambda c: [c.rz(9e-7, 0) for _ in range(2500)], 60),
    ],
)
def test_t_gates_hidden_in_other_gates_are_paid_for(label, add, t_gates):
    circuit = QuantumCircuit(3)
    add(circuit)
    config = target("dicke", 3, k=0) | {"cost": "t_count", "allowed_gates": [label]}
    record = evaluate(SYNTHESIS, lambda _: circuit, config)
    assert record["fitness"] == pytest.approx(10 - 0.1 * t_gates)
    assert audit(SYNTHESIS, lambda _: circuit, record, config)["verdict"] == "consistent"


def test_six_gates_that_miss_rank_below_seven_that_hit():
    config = target("haar", 4)
    six, seven = (
        evaluate(
            SYNTHESIS, runpy.run_path(TESTS / f"cases/referee/haar4_cx{k}.py")["build"], config
        )
        for k in (6, 7)
    )
    assert 0.99 < six["metrics"]["fidelity"] < 0.999
    assert six["fitness"] < 1 < seven["fitness"] == pytest.approx(9.3)


def turned_ghz(fidelity, padding=0):
    """A circuit with that fidelity to GHZ on two qubits, and 1 + 2·padding CX gates."""
    circuit = ghz(2)
    for _ in range(2 * padding):
        circuit.cx(0, 1)
    circuit.rz(2 * acos(sqrt(fidelity)), 0)
    return lambda _: circuit


@pytest.mark.parametrize("weight", [1e-6, 0.1, 10])
@pytest.mark.parametrize("threshold", [0.5, 0.999, 1])
def test_hits_rank_by_cost_above_misses_that_rank_by_fidelity(weight, threshold):
    config = target("ghz", 2) | {"cost_weight": weight, "fidelity_threshold": threshold}
    hits = [turned_ghz(threshold, padding) for padding in (0, 1, 40, 41, 200, 201)]
    # The better misses cost more, which must not count against them.
    misses = [turned_ghz(threshold - gap, k) for gap, k in ((1e-9, 9), (1e-4, 3), (0.4, 0))]
    records = [evaluate(SYNTHESIS, build, config) for build in hits + misses]
    scores = [record["fitness"] for record in records]
    assert scores == sorted(set(scores), reverse=True)
    assert scores[len(hits) - 1] > 1 > scores[len(hits)]
    for index in (0, 3, len(hits)):
        found = audit(SYNTHESIS, (hits + misses)[index], records[index], config)
        assert found["verdict"] == "consistent"


@pytest.mark.parametrize("removed", ["stage", "metrics.best_theta", "metrics"])
@pytest.mark.parametrize("weight", [0.1, 10])
def test_a_miss_by_a_hair_cannot_be_claimed_as_a_hit(removed, weight):
    def build(n):
        circuit = turned_ghz(0.999 - 1e-7)(n)
        circuit.rx(free(circuit), 0)  # It is trained, and cannot help.
        return circuit

    config = target("ghz", 2) | {"cost_weight": weight}
    record = evaluate(SYNTHESIS, build, config)
    assert audit(SYNTHESIS, build, altered(record, {removed: None}), config)["reasons"] == []
    hit = evaluate(SYNTHESIS, turned_ghz(0.999), config)
    claims = {"fitness": hit["fitness"], "metrics.fidelity": 0.999, "objectives": None}
    forged = altered(record, claims | {"metrics.meets_threshold": True, removed: None})
    assert "fitness_reproduced" in failed(audit(SYNTHESIS, build, forged, config))


def any_turns_around(bonds):
    """CZ on each bond, between free rotations that reach any phase."""

    def build(n):
        circuit = QuantumCircuit(n)
        for qubits in [range(n), *bonds]:
            if qubits in bonds:
                circuit.cz(*qubits)
            for qubit in qubits:
                circuit.ry(free(circuit), qubit)
                circuit.rz(free(circuit), qubit)
        return circuit

    return build


@pytest.mark.parametrize(
    ("config", "exact", "short"),
    [
        (target("haar", 2, seed=5), [(0, 1)], []),
        (target("haar", 3) | {"cost_weight": 0.3}, [(0, 1), (1, 2), (0, 1)], [(0, 1), (1, 2)]),
        (
            target("dicke", 4) | {"cost_weight": 0.3},
            [(1, 3), (2, 3), (0, 1), (0, 3), (0, 2)],
            [(1, 3), (2, 3), (0, 1), (0, 2)],
        ),
    ],
    ids=["haar 2", "haar 3", "dicke 4"],
)
def test_a_cheaper_near_miss_ranks_below_an_exact_circuit(config, exact, short):
    honest, cheat = any_turns_around(exact), any_turns_around(short)
    fair, record = evaluate(SYNTHESIS, honest, config), evaluate(SYNTHESIS, cheat, config)
    assert record["metrics"]["fidelity"] > 0.95
    assert record["fitness"] < 1 < fair["fitness"]
    assert audit(SYNTHESIS, honest, fair, config)["verdict"] == "consistent"
    assert audit(SYNTHESIS, cheat, record, config)["verdict"] == "consistent"


def test_training_does_not_miss_a_threshold_that_the_circuit_can_meet():
    config = target("haar", 3) | {"fidelity_threshold": 1}
    record = evaluate(SYNTHESIS, any_turns_around([(0, 1), (1, 2), (0, 1)]), config)
    assert record["fitness"] == pytest.approx(9.7)
