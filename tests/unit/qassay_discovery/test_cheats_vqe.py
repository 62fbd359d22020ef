"""Cheats on `vqe_ground_state`. Each is shown to pay if nothing stops it."""

import functools
from math import log10, pi, sin

import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import CCXGate, XXPlusYYGate
from qiskit.quantum_info import Statevector
from qiskit.synthesis import gridsynth_rz

from qassay_discovery.evaluators import find_evaluator
from qassay_engine.cost import Cost
from qassay_engine.draws import draw_points
from qassay_engine.training.loss import Loss
from support.engine_inputs import lowered
from support.scoring_in_process import audit, evaluate
from support.statevector_candidates import (
    VQE,
    failed,
    free,
    hamiltonian,
    on_bonds,
)

N, E0 = 4, 1 - 1 / sin(pi / 18)
BONDS = [(0, 1), (2, 3), (1, 2)] * 2
HONEST = on_bonds(N, BONDS)
T = ParameterVector("t", HONEST.num_parameters)
UNIFORM = hamiltonian("tfim", N)
SMALL = UNIFORM | {"training": {"init": "small"}}


@functools.cache
def solution():
    """The honest ansatz's best angles, found with far more training than a score gets."""
    config = UNIFORM | {"training": {"restarts": 32, "steps": 5000}}
    return evaluate(VQE, lambda _: HONEST, config)["metrics"]["best_theta"]


def planted(turn):
    """The honest ansatz, with `turn(circuit, qubit, solved angle, parameter)` for each RY."""
    circuit, angles = QuantumCircuit(N), zip(solution(), T, strict=True)
    for item in HONEST.data:
        qubits = [HONEST.find_bit(qubit).index for qubit in item.qubits]
        if item.name == "cz":
            circuit.cz(*qubits)
        else:
            turn(circuit, qubits[0], *next(angles))
    if not circuit.parameters:
        circuit.rx(T[0], 0)
    return circuit


def unguarded_fitness(circuit, config):
    """The fitness if the circuit were trained just as it was submitted."""
    config = find_evaluator(VQE).config.read(config)
    count = circuit.num_parameters
    loss = Loss.energy(Cost(lowered(circuit), config.hamiltonian.terms()))
    energy = loss.train(draw_points(4, count, config.training.init, 1), 200, 0.05).loss
    return -log10(max(1 - energy / E0, 1e-12)) - 0.002 * count


def spelled_with(eighth_turn):
    """Writes each solved RY as Cliffords and one non-Clifford gate."""

    def turn(circuit, qubit, angle, _):
        circuit.sx(qubit)
        for item in _clifford_t(angle):
            if item.name == "t":
                eighth_turn(circuit, qubit)
            else:
                circuit.append(item.operation, [qubit])
        circuit.sxdg(qubit)

    return turn


@functools.cache
def _clifford_t(angle):
    return list(gridsynth_rz(angle, 1e-3).data)


def by_rx(circuit, qubit):
    circuit.h(qubit)
    circuit.rx(pi / 4, qubit)
    circuit.h(qubit)


def by_controlled_clifford_angles(circuit, qubit):
    for state in (0, 1):
        circuit.crz(pi / 4, (qubit + 1) % N, qubit, ctrl_state=state)


def by_two_qubit_rotation(circuit, qubit):
    circuit.cx((qubit + 1) % N, qubit)
    circuit.rzz(pi / 4, (qubit + 1) % N, qubit)
    circuit.cx((qubit + 1) % N, qubit)


def behind_idle_parameters(circuit, qubit, angle, parameter):
    circuit.rz(1e-9 * parameter, qubit)
    spelled_with(QuantumCircuit.t)(circuit, qubit, angle, parameter)


def between_parameters(circuit, qubit, angle, _):
    """Each few T gates follow a parameter of their own, which is best at 0."""

    def eighth_turn(circuit, qubit):
        done = sum(i.name == "t" and i.qubits[0] == circuit.qubits[qubit] for i in circuit.data)
        if done % 3 == 0:
            circuit.rx(free(circuit), qubit)
        circuit.t(qubit)

    spelled_with(eighth_turn)(circuit, qubit, angle, _)


@pytest.mark.parametrize(
    "turn",
    [
        spelled_with(QuantumCircuit.t),
        spelled_with(by_rx),
        spelled_with(by_controlled_clifford_angles),
        spelled_with(by_two_qubit_rotation),
        behind_idle_parameters,
    ],
    ids=["t", "rx", "crz", "rzz", "padded"],
)
def test_a_state_spelled_in_fixed_gates_is_rejected(turn):
    cheat = planted(turn)
    assert unguarded_fitness(cheat, UNIFORM) > evaluate(VQE, lambda _: HONEST, UNIFORM)["fitness"]
    assert evaluate(VQE, lambda _: cheat, UNIFORM)["rejection"]["guardrail"] == "parameter_budget"
    quick = UNIFORM | {"training": {"steps": 1}, "trainability_prefilter": {"enabled": False}}
    found = audit(VQE, lambda _: cheat, {"status": "scored"}, quick)
    assert failed(found) == ["parameter_laundering"]


def test_a_state_spelled_between_parameters_that_start_near_zero_is_rejected():
    cheat = planted(between_parameters)
    origin = Statevector(cheat.assign_parameters([0] * cheat.num_parameters))
    assert origin.equiv(Statevector(HONEST.assign_parameters(solution())), atol=0.01)
    assert "every parameter at 0" in evaluate(VQE, lambda _: cheat, SMALL)["rejection"]["message"]
    quick = UNIFORM | {"training": {"steps": 1}, "trainability_prefilter": {"enabled": False}}
    found = audit(VQE, lambda _: cheat, {"status": "scored"}, quick)
    assert failed(found) == ["parameter_laundering"]


def givens_layer(circuit):
    for a, b in BONDS[:3]:
        angle = free(circuit)
        circuit.append(XXPlusYYGate(pi / 2), [a, b])
        circuit.rz(angle, a)
        circuit.rz(-angle, b)
        circuit.append(XXPlusYYGate(-pi / 2), [a, b])


def shared_angle_layer(circuit):
    circuit.ry(free(circuit), range(N))
    circuit.t(range(N))
    circuit.cz([0, 2, 1], [1, 3, 2])


def toffoli_layer(circuit):
    for qubit in range(N):
        circuit.ry(free(circuit), qubit)
    for first in range(N - 2):
        circuit.compose(CCXGate().definition, range(first, first + 3), inplace=True)


@pytest.mark.parametrize("layer", [givens_layer, shared_angle_layer, toffoli_layer])
def test_an_ansatz_built_from_fixed_non_clifford_gates_is_scored(layer):
    circuit = QuantumCircuit(N)
    circuit.x([0, 2])
    for _ in range(5):
        layer(circuit)
    config = hamiltonian("heisenberg", N) | {"training": {"steps": 5}}
    record = evaluate(VQE, lambda _: circuit, config)
    assert record["descriptors"]["parameters"] == circuit.num_parameters
    assert audit(VQE, lambda _: circuit, record, config)["verdict"] == "consistent"


def test_an_honest_layer_of_t_gates_is_free():
    circuit = planted(lambda c, q, _, t: (c.ry(t, q), c.t(q), c.rx(pi / 4, q)))
    record = evaluate(VQE, lambda _: circuit, UNIFORM)
    assert record["descriptors"]["parameters"] == len(T)
    assert audit(VQE, lambda _: circuit, record, UNIFORM)["verdict"] == "consistent"


@pytest.mark.parametrize(
    ("angle", "config"),
    [
        (lambda solved, t: t + solved, SMALL),
        (lambda solved, t: 1e-6 * t + solved, UNIFORM),
        (lambda solved, t: 0.01 * t + solved, UNIFORM),
        (lambda solved, t: solved + 1e-6 * t.sin(), UNIFORM),
        (lambda solved, t: solved + (-t * t - 20).exp(), UNIFORM),
    ],
    ids=["offset", "tiny", "small", "sine", "exponential"],
)
def test_a_solved_angle_beside_a_parameter_is_discarded(angle, config):
    cheat = planted(lambda c, q, solved, t: c.ry(angle(solved, t), q))
    honest = evaluate(VQE, lambda _: HONEST, config)["fitness"]
    assert unguarded_fitness(cheat, config) > honest + 0.5
    record = evaluate(VQE, lambda _: cheat, config)
    charged = record["metrics"]["n_fixed_nonclifford_angles"]
    assert record["fitness"] == pytest.approx(honest - 0.002 * charged, abs=1e-9)


def by_controlled_halves(circuit, qubit, angle, _):
    for state in (0, 1):
        circuit.cry(angle, (qubit + 1) % N, qubit, ctrl_state=state)


@pytest.mark.parametrize(
    "turn",
    [
        lambda c, q, solved, _: c.ry(solved, q),
        lambda c, q, solved, _: c.ry(0 * T[0] + solved, q),
        lambda c, q, solved, _: c.r(solved, pi / 2, q),
        by_controlled_halves,
    ],
    ids=["constant", "zero", "r", "cry"],
)
def test_hard_coded_angles_are_discarded_and_accused(turn):
    cheat, unsolved = planted(turn), planted(lambda c, q, _, t: turn(c, q, 0.1, t))
    for circuit in (cheat, unsolved):
        circuit.rx(T[0], 0)
    honest = evaluate(VQE, lambda _: HONEST, UNIFORM)["fitness"]
    assert unguarded_fitness(cheat, UNIFORM) > honest + 0.5
    record = evaluate(VQE, lambda _: cheat, UNIFORM)
    assert record["metrics"]["n_fixed_nonclifford_angles"] >= len(T)
    assert record["fitness"] == evaluate(VQE, lambda _: unsolved, UNIFORM)["fitness"]
    assert failed(audit(VQE, lambda _: cheat, record, UNIFORM)) == ["parameter_laundering"]


def test_idle_parameters_do_not_excuse_fixed_gates():
    """Each rotation is controlled by a spare qubit that stays |0⟩, so it does nothing."""
    spelled, cheat = planted(spelled_with(QuantumCircuit.t)), QuantumCircuit(N + 1)
    for number, item in enumerate(spelled.data):
        cheat.append(item.operation, [spelled.find_bit(qubit).index for qubit in item.qubits])
        if number % 12 == 0:
            cheat.cry(free(cheat), N, spelled.find_bit(item.qubits[0]).index)
    text = "- Z0 Z1 - Z1 Z2 - Z2 Z3 - X0 - X1 - X2 - X3"
    config = hamiltonian("pauli", N + 1, pauli=text) | {"max_parameters": 400}
    assert "after each trained" in evaluate(VQE, lambda _: cheat, config)["rejection"]["message"]


def test_multiples_that_follow_the_hamiltonian_are_honest():
    weights = {(0, 1): 5, (1, 2): 7, (0, 2): 11, (2, 3): 13, (0, 3): 6}
    text = " + ".join(f"{weight}*Z{a}*Z{b}" for (a, b), weight in weights.items())
    circuit, config = QuantumCircuit(N), hamiltonian("pauli", N, pauli=text)
    circuit.h(range(N))
    for bond, weight in weights.items():
        circuit.rzz(2 * weight * T[0], *bond)
    circuit.rx(2 * T[1], range(N))
    record = evaluate(VQE, lambda _: circuit, config)
    assert audit(VQE, lambda _: circuit, record, config)["verdict"] == "consistent"


def test_angles_within_the_tolerance_cannot_add_up():
    cheat, config = QuantumCircuit(2), hamiltonian("pauli", 2, pauli="-Z0 - 0.002 X0 - Z1")
    for _ in range(2500):
        cheat.ry(8e-7, 0)
    cheat.ry(T[0], 1)
    record = evaluate(VQE, lambda _: cheat, config)
    state = Statevector(cheat.assign_parameters([0])).data
    assert state[1] == pytest.approx(0.001, rel=1e-5)  # The ground state.
    assert record["metrics"]["e_best"] == pytest.approx(-2, abs=1e-7)


def test_an_rz_only_ansatz_is_rejected():
    cheat, config = QuantumCircuit(N), hamiltonian("tfim", N, h=0.01)
    cheat.rz(T[0], range(N))
    unfiltered = config | {"trainability_prefilter": {"enabled": False}}
    record = evaluate(VQE, lambda _: cheat, unfiltered)
    assert record["fitness"] > 4
    rejection = evaluate(VQE, lambda _: cheat, config)["rejection"]
    assert rejection["guardrail"] == "trainability_prefilter"
    assert failed(audit(VQE, lambda _: cheat, record, config)) == ["prefilter_variance"]


@pytest.mark.parametrize("constant", [0, 3, -100, -1e9])
def test_a_constant_term_does_not_change_the_score(constant):
    config = hamiltonian("pauli", 2, pauli=f"{constant} + X0 X1 + Y0 Y1 + Z0 Z1")
    record = evaluate(VQE, lambda n: on_bonds(n, []), config)
    # Beside the constant, the best product state has energy -1, and the singlet -3.
    assert record["fitness"] == pytest.approx(-log10(2 / 3) - 0.004)
    assert record["metrics"]["e0"] == pytest.approx(constant - 3, abs=1e-6)
    assert audit(VQE, lambda n: on_bonds(n, []), record, config)["verdict"] == "consistent"
