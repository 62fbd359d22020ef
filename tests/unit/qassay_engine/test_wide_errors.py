"""The errors that truncations state, against the true ones on circuits that Qiskit can check."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp
from qiskit_ibm_runtime.fake_provider import FakeSherbrooke

from qassay_engine.plans import Demand, plan_for
from qassay_engine.resources import Resources
from qassay_engine.wide.interface import Limits
from qassay_engine.wide.ladder import HOPELESS_SHARE, Ladder
from qassay_engine.wide.methods import TRUNCATING_METHODS, truncating_simulators
from qassay_engine.wide.truncation import best_truncation
from support.engine_inputs import cost_of
from support.layered_circuits import cubic, energy, gradient, line, qaoa, ring, xxz

TWO_LOOPS = [*ring(8), (0, 8), (8, 9), (9, 10), (10, 4)]
PROBLEMS = [
    qaoa(ring(10), 5, field=0.7),
    qaoa(TWO_LOOPS, 4, np.linspace(0.5, 1.5, 12), field=0.5),
    qaoa(cubic(8), 3),
    xxz(line(10), 6),
]


@pytest.fixture(scope="module")
def known_points():
    rng, found = np.random.default_rng(0), []
    for problem in PROBLEMS:
        for deviation in (0.02, 0.1, 0.3, 0.6, 1):
            point = rng.normal(0, deviation, problem[0].num_parameters)
            found.append(
                (cost_of(*problem), point, energy(*problem, point), gradient(*problem, point))
            )
    return found


@pytest.mark.parametrize("engine", TRUNCATING_METHODS)
def test_stated_errors_cover_the_true_ones_nine_times_in_ten(engine, known_points):
    covered = []
    for cost, point, true_cost, true_gradient in known_points:
        if not (simulator := truncating_simulators(cost).get(engine)):
            continue
        ladder = Ladder(cost, simulator, point, Limits(0.3, 1 << 30))
        while not ladder.is_stuck and ladder.relative_error() > 1e-3:
            ladder.climb()
            if 0 < ladder.relative_error() < HOPELESS_SHARE:
                errors = (
                    abs(ladder.cost - true_cost),
                    np.linalg.norm(ladder.gradient - true_gradient),
                )
                covered.append(np.less_equal(errors, ladder.errors).all())
    assert len(covered) >= 8
    assert np.mean(covered) >= 0.9


def kicked_ising(steps, qubits):
    """IBM's circuit on 127 qubits, and the mean of Z over some of them."""
    edges = {tuple(sorted(edge)) for edge in FakeSherbrooke().coupling_map}
    circuit, kick = QuantumCircuit(127), Parameter("kick")
    for _ in range(steps):
        circuit.rx(kick, range(127))
        for edge in sorted(edges):
            circuit.rzz(-np.pi / 2, *edge)
    terms = [("Z", [qubit], 1 / len(qubits)) for qubit in qubits]
    return cost_of(circuit, SparsePauliOp.from_sparse_list(terms, 127))


# These exact values are from Begušić, Gray and Chan, Science Advances 10, eadk4321 (2024).
FIVE_STEPS, NINE_STEPS = 0.45280386917341503, 0.7442229390144348


def test_an_exact_plan_gives_the_published_magnetization():
    plan = plan_for(kicked_ising(5, range(127)), Resources(), Demand(1))
    work = plan.batches(0, Resources()).workspace()
    [value] = plan.constant + plan.values(work, np.array([[np.pi / 4]]))
    assert value == pytest.approx(FIVE_STEPS, abs=1e-9)


def test_a_truncation_gives_the_published_value_within_its_error():
    cost, points = kicked_ising(9, [62]), np.array([[6 * np.pi / 32]])
    simulators = {"belief_propagation": truncating_simulators(cost)["belief_propagation"]}
    plan = best_truncation(cost, simulators, points, Limits(2, 1 << 30), Resources())
    [value] = plan.values(None, points)
    assert abs(value - NINE_STEPS) < plan.summary.errors.cost < 0.01
