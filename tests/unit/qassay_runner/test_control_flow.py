"""What a script would do had its trainings run, and what its own loops make of their readouts."""

import pytest

from support.script_readings import assert_reads_its_cost, read, refusal, scratch  # noqa: F401

HEAD = """
import sys, numpy as np
from qiskit.circuit.library import real_amplitudes
from qiskit.quantum_info import Pauli, Statevector
from scipy.optimize import differential_evolution, minimize
def energy(w, label="ZX"):
    circuit = real_amplitudes(len(label), reps=1).assign_parameters(w)
    return Statevector(circuit).expectation_value(Pauli(label)).real
def train(label):
    return minimize(energy, np.ones(2 * len(label)), args=(label,))
w, shifts = np.linspace(0.1, 0.4, 4), np.eye(4) * np.pi / 2
"""


@pytest.mark.parametrize(
    "body",
    [
        "if r.success and r.fun < -0.99: train('ZZZ')",
        "error = r.fun + 1\n    if error > 0.01: sys.exit('no')\n    train('ZZZ')",
        "if r.fun > -0.99:\n        print('no'); return\n    train('ZZZ')",
        "if r.fun < -0.99: pass\n    else: raise ValueError\n    train('ZZZ')",
        "assert r.fun < -0.99\n    train('ZZZ')",
    ],
)
def test_a_check_of_a_warm_up_does_not_bar_the_real_training(body):
    response = read(HEAD, f"def main():\n    r = train('ZZ')\n    {body}\nmain()")
    assert response.observable == "Z0*Z1*Z2"
    assert "was taken to go the way that trains on" in response.assumptions[-1]


@pytest.mark.parametrize("test", ["not r.success", "LARGE", "len(w) > 9"])
def test_a_branch_that_no_result_decides_is_left_alone(test):
    response = read(HEAD, f"LARGE = False\nr = train('ZZ')\nif {test}: train('ZZZ')")
    assert (response.observable, response.assumptions) == ("Z0*Z1", [])


SHIFTS = "g = np.array([energy(w + s) - energy(w - s) for s in shifts]) / 2"


@pytest.mark.parametrize(
    "step",
    [
        f"{SHIFTS}; w -= 0.2 * (energy(w) - 0.3) * g",
        f"miss = 0.3 - energy(w); {SHIFTS}; g *= miss; w = w + 0.1 * g",
        "v = w + np.random.randn(4); loss = (energy(v) - 0.3) ** 2\n"
        "    if loss < best: best, w = loss, v",
    ],
)
def test_a_loss_that_a_loop_makes_inline_is_refused(step):
    assert "not linear" in refusal(HEAD, f"best = 9\nfor _ in range(500):\n    {step}")


@pytest.mark.parametrize(
    "step",
    [
        f"{SHIFTS}; best = 0.9 * best + 0.1 * g**2; w -= 0.1 * g / np.sqrt(best)",
        f"{SHIFTS}; w -= 0.1 * g; error = (energy(w) + 1) ** 2; print(error)",
        f"{SHIFTS}; w -= rate * g; now = energy(w)\n"
        "    if abs(now - best) < 1e-3: rate /= 2\n    best = now",
    ],
)
def test_squares_of_slopes_and_reports_of_error_are_no_loss(step):
    response = read(HEAD, f"best, rate = 9, 0.1\nfor _ in range(500):\n    {step}")
    assert (response.observable, response.premises) == ("X0*Z1", [])


def test_bounds_far_from_a_turn_are_told_with_the_flag_that_uses_them():
    degrees = read(HEAD, "differential_evolution(lambda w: energy(np.deg2rad(w)), [(0, 360)] * 4)")
    assert "--init=0..360" in degrees.assumptions[0]
    assert degrees.premises == ["though the script keeps its weights from 0 to 360"]
    assert not read(HEAD, "minimize(energy, w, bounds=[(-np.pi, np.pi)] * 4)").premises
    assert not read(HEAD, "minimize(energy, w, bounds=[(0, None)] * 4)").premises


def test_a_state_that_is_simulated_twice_is_one_state():
    cost = """
    x0, state = w, lambda w: Statevector(real_amplitudes(2, reps=1).assign_parameters(w)).data
    cost = lambda w: (state(w).conj() @ Pauli("ZX").to_matrix() @ state(w)).real
    """
    assert_reads_its_cost(f"{HEAD}\nif True:{cost}", "minimize(cost, x0)")


QNODE = """
import pennylane as qml
from pennylane import numpy as np
@qml.qnode(qml.device("default.qubit", wires=2))
def circuit(w, *observables):
    qml.BasicEntanglerLayers(w, range(2))
    return [qml.expval(observable) for observable in observables]
w, optimizer, local, both = np.ones((1, 2)), qml.AdamOptimizer(), qml.Z(0), qml.X(0) @ qml.Y(1)
def cost(w):
    return circuit(w, H)[0]
H = local
"""


def read_steps(code):
    pytest.importorskip("pennylane")
    return read(QNODE, code)


@pytest.mark.parametrize(
    ("change", "observable", "weight_count"),
    [
        ("H = local if step < 20 else both", "X0*Y1", 2),
        ("if step == 20: H = both", "X0*Y1", 2),
        ("if step in (10, 20): w = np.vstack([w, w[:1]])", "Z0", 6),
    ],
)
def test_a_loop_that_changes_its_problem_is_read_at_its_last_stage(
    change, observable, weight_count
):
    response = read_steps(f"for step in range(30):\n    {change}\n    w = optimizer.step(cost, w)")
    assert (response.observable, len(response.circuit.parameters)) == (observable, weight_count)
    assert "may change its problem later" in response.premises[-1]


@pytest.mark.parametrize(
    "rest",
    [
        "if step % 10 == 0: optimizer = qml.AdamOptimizer(0.1 / (1 + step))",
        "if cost(w) < best: best, kept = cost(w), w",
        "if cost(w) != 9: g = qml.grad(cost)(w); w = w - g",
        "rate = 1 / (1 + step); w = w - rate * qml.grad(cost)(w)",
    ],
)
def test_a_schedule_of_the_optimizer_changes_no_problem(rest):
    loop = f"best = 9\nfor step in range(10**9):\n    w = optimizer.step(cost, w)\n    {rest}"
    assert not read_steps(loop).premises


def test_trainings_that_differ_only_in_how_they_weight_their_readouts_are_told_apart():
    response = read_steps("""
        for share in (0, 1):
            mixed = lambda w: np.dot([1 - share, share], circuit(w, local, both))
            for _ in range(50): w = optimizer.step(mixed, w)
    """)
    assert response.observable == "Z0"
    assert "cost X0*Y1)" in response.assumptions[0]
