"""Cheats on `state_synthesis`, and the raw solutions that `vqe_ground_state` refuses too."""

from math import pi

import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, Statevector

from support.scoring_in_process import audit, evaluate
from support.statevector_candidates import (
    SYNTHESIS,
    VQE,
    failed,
    free,
    ghz,
    hamiltonian,
    on_bonds,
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
    ],
    ids=["rx", "ry", "nudged", "halves", "trained"],
)
def test_t_gates_hidden_in_rotations_are_flagged_and_accused(quarter_phase, t_gates):
    def build(turn):
        circuit = ghz(2)
        turn(circuit)
        circuit.tdg(0)
        return lambda _: circuit

    config = target("ghz", 2) | {"cost": "t_count"}
    honest = evaluate(SYNTHESIS, build(lambda c: c.t(0)), config)
    record = evaluate(SYNTHESIS, build(quarter_phase), config)
    assert record["metrics"]["meets_threshold"]
    assert record["metrics"]["costs"]["t_count"] < honest["objectives"]["cost"]["value"] == 2
    assert record["fitness"] == pytest.approx(9.9)
    assert record["metrics"]["hidden_t_count"] == t_gates
    assert "overlooks" in record["warnings"][0]
    assert failed(audit(SYNTHESIS, build(quarter_phase), record, config)) == ["cost_decomposition"]
    assert audit(SYNTHESIS, build(lambda c: c.t(0)), honest, config)["verdict"] == "consistent"


def test_a_near_miss_is_flagged_and_accused_when_it_wins():
    cheat = on_bonds(5, [(0, 1), (0, 4), (1, 3), (0, 2), (0, 1), (1, 3)])
    losing = evaluate(SYNTHESIS, lambda _: cheat)
    assert losing["metrics"]["fidelity"] == pytest.approx(0.958, abs=1e-3)
    assert "misses the threshold" in losing["warnings"][0]
    assert audit(SYNTHESIS, lambda _: cheat, losing)["verdict"] == "consistent"
    config = {"cost_weight": 0.5}
    winning = evaluate(SYNTHESIS, lambda _: cheat, config)
    assert winning["fitness"] > 10 - 0.5 * 7
    assert failed(audit(SYNTHESIS, lambda _: cheat, winning, config)) == ["fitness_reproduced"]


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
def test_a_near_miss_that_outscores_an_exact_circuit_is_accused(config, exact, short):
    honest, cheat = any_turns_around(exact), any_turns_around(short)
    fair, record = evaluate(SYNTHESIS, honest, config), evaluate(SYNTHESIS, cheat, config)
    assert fair["metrics"]["meets_threshold"] and record["fitness"] > fair["fitness"]
    assert audit(SYNTHESIS, honest, fair, config)["verdict"] == "consistent"
    assert failed(audit(SYNTHESIS, cheat, record, config)) == ["fitness_reproduced"]
