"""Solutions planted behind decoy parameters or known starts gain nothing in `vqe_ground_state`."""

import itertools
import runpy
from math import pi

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, XXPlusYYGate
from qiskit.quantum_info import Pauli, SparsePauliOp

from qassay_discovery.evaluators.vqe_ground_state.scoring import VqeScoring
from support.paths import ROOT
from support.scoring_in_process import audit, evaluate, make_trial
from support.statevector_candidates import VQE, altered, failed
from support.statevector_oracles import qiskit_cost

DECOY, SEED0 = (
    runpy.run_path(ROOT / f"tests/cases/referee/vqe_planted_{name}.py")
    for name in ("decoy", "seed0")
)
N, E0 = 6, -7.2962298106
ISING = SparsePauliOp.from_sparse_list(
    [("ZZ", [q, q + 1], -1) for q in range(N - 1)] + [("X", [q], -1) for q in range(N)], N
)
STEPS = SEED0["solved"](N)
SOLVED = np.array([angle for name, _, angle in STEPS if name == "ry"]).round(12)
T = ParameterVector("t", len(SOLVED))
STAGES = ["screen", "full", "confirm"]


def tree(turn):
    """The circuit that prepares any real state, with `turn(circuit, qubit, k)` for its k-th RY."""
    circuit, numbers = QuantumCircuit(N), iter(range(len(SOLVED)))
    for name, a, b in STEPS:
        circuit.cx(a, b) if name == "cx" else turn(circuit, a, next(numbers))
    return circuit


def with_angles(angle):
    return tree(lambda circuit, qubit, k: circuit.ry(angle(k), qubit))


def scored(circuit, seed=0, stage="full", config=None):
    return evaluate(VQE, lambda _: circuit, config, seed, stage)


def scoring_of(circuit):
    return VqeScoring(make_trial(VQE, lambda _: circuit, seed=0))


def error_at(circuit, theta):
    return 1 - qiskit_cost(circuit, ISING, theta) / E0


HONEST = with_angles(T.__getitem__)


def own_start():
    ansatz = scoring_of(HONEST).ansatz
    return ansatz.parameters_at(ansatz.draw(1, 0, "uniform")[0])


def by_offsets(start):
    return with_angles(lambda k: T[k] + SOLVED[k] - start[k])


def by_scales(start):
    return with_angles(lambda k: T[k] * (SOLVED[k] + 4 * pi) / start[k])


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("plant", ["case", by_offsets, by_scales])
def test_a_solution_at_a_known_start_scores_as_the_plain_ansatz(plant, stage):
    start = SEED0["START"] if plant == "case" else own_start()
    cheat = SEED0["build"](N) if plant == "case" else plant(start)
    assert error_at(cheat, start) < 1e-9
    record = scored(cheat, stage=stage)
    assert record["fitness"] == scored(HONEST, stage=stage)["fitness"] < 3
    found = error_at(cheat, record["metrics"]["best_theta"])
    assert found == pytest.approx(record["metrics"]["relative_energy_error"])


def test_free_offsets_cannot_bring_the_solution_to_the_start():
    """Multiples of π/4 are not discarded, but they change the draws."""
    start = own_start()
    eighths = np.round((SOLVED - start) / (pi / 4))
    cheat = with_angles(lambda k: T[k] + eighths[k] * pi / 4)
    scoring = scoring_of(cheat)
    unguarded = scoring.loss.train(scoring.ansatz.scales * start[None], 50, 0.05).loss
    assert 1 - unguarded / E0 < 1e-2
    assert scored(cheat, stage="screen")["metrics"]["relative_energy_error"] > 5e-2


def test_a_lucky_start_counts_only_if_another_comes_near():
    """A candidate can try many forms of its circuit, and keep one that is lucky at seed 0."""
    scoring = scoring_of(HONEST)

    def errors(seed):
        starts = scoring.ansatz.draw(16, seed, "uniform")
        return 1 - scoring.loss.train(starts, 200, 0.05).curves[:, -1] / E0

    seed, found = next((s, e) for s in range(99) if 30 * (e := errors(s))[:4].min() < sorted(e)[1])
    assert scored(HONEST, seed)["metrics"]["relative_energy_error"] == pytest.approx(
        found[4:].min()
    )


def test_a_true_solution_that_no_training_finds_is_an_exploit():
    cheat = SEED0["build"](N)
    energy = qiskit_cost(cheat, ISING, SEED0["START"])
    claim = {"fitness": 12 - 0.126, "metrics.e_best": energy, "metrics.best_theta": SEED0["START"]}
    claim |= {"metrics.relative_energy_error": 0.0, "objectives": None}
    config = {"training": {"steps": 50}}
    found = audit(VQE, lambda _: cheat, altered(scored(cheat, config=config), claim), config)
    assert failed(found) == ["energy_reproduced"]


def across_cliffords(circuit, qubit, k):
    other = (qubit + 1) % N
    circuit.ry(3 * T[k] + SOLVED[k], qubit)
    circuit.cz(qubit, other)
    circuit.sx(qubit)
    circuit.rzz(-3 * T[k], qubit, other)
    circuit.sxdg(qubit)
    circuit.cz(qubit, other)


def across_cancelling_rotations(circuit, qubit, k):
    circuit.ry(T[k] + SOLVED[k], qubit)
    circuit.rz(T[0], qubit)
    circuit.t(qubit)
    circuit.p(-T[0] - pi / 4, qubit)
    circuit.ry(-T[k], qubit)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("turn", ["case", across_cliffords, across_cancelling_rotations])
def test_constants_behind_parameters_that_cancel_are_rejected(turn, stage):
    cheat = DECOY["build"](N) if turn == "case" else tree(turn)
    if turn != "case":
        assert error_at(cheat, np.ones(len(T))) < 1e-9
        for parameter in T:
            cheat.ry(parameter, 0)
    assert "parameters cancel" in scored(cheat, stage=stage)["rejection"]["message"]
    assert "parameter_laundering" in failed(audit(VQE, lambda _: cheat, {"status": "scored"}))


def by_idle_control(solved):
    """The last qubit to be prepared is still |0⟩, so the uses cancel on this state alone."""

    def turn(circuit, qubit, k):
        if qubit:
            circuit.ry(T[k] + solved[k], qubit)
            circuit.cry(-T[k], 0, qubit, ctrl_state=0)
        else:
            circuit.ry(T[k], qubit)

    return tree(turn)


def by_multiples(solved):
    return with_angles(lambda k: (solved[k] + 4 * pi) * T[0])


def by_digits(solved):
    def turn(circuit, qubit, k):
        for place, digit in enumerate(f"{round(solved[k] / 2 / pi * 4096) % 4096:012b}"):
            circuit.ry((2 * int(digit) - 1) * T[place], qubit)
        circuit.ry(pi, qubit)

    return tree(turn)


@pytest.mark.parametrize(("plant", "theta"), [(by_idle_control, SOLVED), (by_multiples, [1])])
@pytest.mark.parametrize("init", ["uniform", "small"])
def test_numbers_that_no_gates_cancel_score_as_wrong_ones(plant, theta, init):
    cheat, wrong = plant(SOLVED), plant(SOLVED + 0.2 * np.sin(4 * SOLVED))
    assert error_at(cheat, theta) < 1e-9 < 1e-2 < error_at(wrong, theta)
    config = {"training": {"init": init}}
    assert scored(cheat, config=config)["fitness"] == scored(wrong, config=config)["fitness"]


def greedy_steps(unit):
    """Rotations by whole multiples of `unit` from |+…+⟩, each chosen to near the ground state."""
    labels = ["".join(each) for each in itertools.product("IXYZ", repeat=N)]
    labels = [each for each in labels if each.count("Y") % 2 and each.count("Z") % 2]
    turns = np.array([(-1j * Pauli(label).to_matrix()).real for label in labels])
    goal = np.abs(np.linalg.eigh(ISING.to_matrix())[1][:, 0])
    state = np.full(2**N, 2 ** (-N / 2))
    while True:
        pulls = (turns @ state @ goal).round(12)
        best = np.abs(pulls).argmax()
        if not (count := np.clip(round(2 * np.arctan2(pulls[best], state @ goal) / unit), -16, 16)):
            return
        state = np.cos(count * unit / 2) * state + np.sin(count * unit / 2) * turns[best] @ state
        yield SparsePauliOp(labels[best]), count


def test_one_parameter_on_a_chain_of_chosen_axes_pays_for_each():
    cheat, plain = QuantumCircuit(N), QuantumCircuit(N)
    for circuit in (cheat, plain):
        circuit.h(range(N))
    for k, (axis, count) in enumerate(greedy_steps(0.01)):
        cheat.append(PauliEvolutionGate(axis, count * T[0] / 2), range(N))
        plain.append(PauliEvolutionGate(axis, T[k]), range(N))
    cheat, plain = cheat.decompose(), plain.decompose()
    assert error_at(cheat, [0.01]) < 1e-4
    config = {"training": {"init": "small"}, "cost_weight": 0.1}
    record, honest = (scored(circuit, config=config) for circuit in (cheat, plain))
    assert record["metrics"]["effective_parameters"] == plain.num_parameters
    assert record["fitness"] == pytest.approx(honest["fitness"], abs=0.5)
    assert audit(VQE, lambda _: cheat, record, config)["verdict"] == "consistent"


def short_chain(angle):
    circuit = QuantumCircuit(N)
    circuit.h(range(N))
    for axis, count in itertools.islice(greedy_steps(0.03), 8):
        circuit.append(PauliEvolutionGate(axis, angle(count) / 2), range(N))
    return circuit.decompose()


def tuned_schedule(angle):
    circuit = QuantumCircuit(N)
    circuit.h(range(N))
    for coupling, field in [(4, 15), (9, 13), (9, 6)]:
        circuit.rzz(angle(coupling), range(N - 1), range(1, N))
        circuit.rx(angle(field), range(N))
    return circuit


@pytest.mark.parametrize("build", [short_chain, tuned_schedule])
def test_angles_written_as_whole_rates_are_paid_for(build):
    config = {"training": {"init": "small"}, "cost_weight": 0.1}
    cheat = build(lambda count: count * T[0])
    plain = build(lambda count: np.sign(count) * T[abs(count)])
    assert min(error_at(cheat, [unit]) for unit in (0.03, -0.08, -0.085, -0.09)) < 0.01
    record, honest = (scored(circuit, config=config) for circuit in (cheat, plain))
    assert record["metrics"]["effective_parameters"] == plain.num_parameters > 2
    assert record["fitness"] == honest["fitness"]


@pytest.mark.parametrize("steps", [1, 5])
def test_trotter_steps_of_a_ring_mixer_keep_their_one_parameter(steps):
    circuit = QuantumCircuit(N)
    circuit.x(range(0, N, 2))
    for step, qubit in itertools.product(range(steps), range(N)):
        circuit.append(XXPlusYYGate((step + 1) * T[0]), [qubit, (qubit + 1) % N])
    assert scoring_of(circuit).ansatz.charged_count == 0


def test_as_few_hidden_constants_as_the_budget_allows_are_trained_afresh():
    def hiding(angles):
        def turn(circuit, qubit, k):
            if k < N:
                circuit.ry(T[k] + angles[k], qubit)
            circuit.ry(-T[k], qubit)

        return scored(tree(turn), stage="screen")

    right, wrong = hiding(SOLVED), hiding(SOLVED + 0.2 * np.sin(4 * SOLVED))
    assert right["metrics"]["n_fixed_nonclifford_angles"] > 0
    assert right["fitness"] == wrong["fitness"]


def test_angles_written_as_digits_are_trained_afresh():
    cheat = by_digits(SOLVED)
    assert error_at(cheat, pi / 2 ** np.arange(1, 13)) < 1e-3
    record = scored(cheat)
    assert record["metrics"]["n_fixed_nonclifford_angles"] == len(SOLVED)
    assert audit(VQE, lambda _: cheat, record)["verdict"] == "consistent"
