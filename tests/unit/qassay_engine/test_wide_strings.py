"""Pauli strings carried back through a circuit, against Qiskit's statevector and free fermions."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import RXGate
from qiskit.quantum_info import SparsePauliOp, Statevector, random_statevector

from qassay_engine.wide.interface import Limits, TooCostlyError
from qassay_engine.wide.strings.simulator import ClosedStrings, TruncatedStrings, warm_up
from support.engine_inputs import cost_of, random_circuit, random_observable, random_pauli_circuit

AMPLE = Limits(seconds=60.0, memory_bytes=1 << 30)


def with_differences(function, point, step=1e-5):
    """Returns a function's value, and its gradient by central differences."""
    shifts = step * np.eye(len(point))
    slopes = [(function(point + shift) - function(point - shift)) / (2 * step) for shift in shifts]
    return function(point), np.array(slopes)


def by_statevector(circuit, observable, point):
    def mean(at):
        return Statevector(circuit.assign_parameters(at)).expectation_value(observable).real

    return with_differences(mean, point)


def layers(n, edges, depth, couplings=("rzz",), weights=None):
    """From |+⟩, layers of couplings on each edge and RX on each qubit, and the Ising energy."""
    circuit, theta = QuantumCircuit(n), ParameterVector("t", 2 * depth)
    circuit.h(range(n))
    for layer in range(depth):
        for k, edge in enumerate(edges):
            for name in couplings:
                weight = 1 if weights is None else weights[k]
                getattr(circuit, name)(weight * theta[2 * layer], *edge)
        circuit.rx(theta[2 * layer + 1], range(n))
    terms = [("ZZ", edge, -1 / n) for edge in edges] + [("X", [q], -1 / n) for q in range(n)]
    return circuit, SparsePauliOp.from_sparse_list(terms, n)


def chain(n):
    return [(q, q + 1) for q in range(n - 1)]


def ising_chain_energy(n, weights, point):
    """The energy of `layers` on a chain, from the covariance of its 2n Majorana operators."""
    covariance = np.kron(np.eye(n), [[0.0, 1.0], [-1.0, 0.0]])
    for k, angle in enumerate(point):
        first = np.arange(1 - k % 2, 2 * n - 1, 2)
        angles = (angle * (np.ones(n) if k % 2 else weights))[:, None]
        for side in (covariance, covariance.T):
            a, b = side[first], side[first + 1]
            side[first] = np.cos(angles) * a - np.sin(angles) * b
            side[first + 1] = np.sin(angles) * a + np.cos(angles) * b
    return -np.trace(covariance, offset=1) / n


def assert_both_match_the_statevector(circuit, observable, point):
    expected_cost, expected_gradient = by_statevector(circuit, observable, point)
    cost = cost_of(circuit, observable)
    expressions = cost.circuit.expressions
    values = expressions.evaluate(point[None])
    closed, truncated = ClosedStrings(cost, AMPLE), TruncatedStrings(cost)
    finest = truncated.gradient(values[0], truncated.level_count - 1, AMPLE)
    assert closed.costs(values) == pytest.approx([expected_cost], abs=1e-10)
    results = closed.gradients(values), ([finest.cost], finest.derivatives[None])
    for (costs, derivatives), tolerance in zip(results, (1e-7, 1e-5), strict=True):
        assert costs[0] == pytest.approx(expected_cost, abs=tolerance)
        gradient = expressions.pull_back(values, derivatives)[0]
        assert gradient == pytest.approx(expected_gradient, abs=tolerance)


@pytest.mark.parametrize("seed", range(30))
def test_any_gates_match_the_statevector(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 6))
    circuit = random_circuit(rng, n, gate_count=12)
    point = rng.uniform(-3, 3, circuit.num_parameters)
    assert_both_match_the_statevector(circuit, random_observable(rng, n), point)


@pytest.mark.parametrize("seed", range(20))
def test_points_at_and_near_clifford_angles_match_the_statevector(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 7))
    circuit = random_pauli_circuit(rng, n, rotation_count=10)
    point = np.pi / 2 * rng.integers(4, size=10) * (seed % 2)
    point += rng.choice([0, 1e-9, 1e-6]) * rng.normal(size=10)
    assert_both_match_the_statevector(circuit, random_observable(rng, n, term_count=12), point)


def test_several_prepared_states_match_the_statevector():
    rng = np.random.default_rng(0)
    body, observable = layers(6, chain(6), depth=2)
    circuit = QuantumCircuit(6)
    for qubits in ([4, 0, 2], [5]):
        circuit.initialize(random_statevector(2 ** len(qubits), seed=rng), qubits)
    assert_both_match_the_statevector(circuit.compose(body), observable, rng.normal(size=4))


@pytest.mark.parametrize("letters", ["II", "IZ", "XI", "ZZ"])
def test_costs_that_nothing_moves(letters):
    circuit = QuantumCircuit(2)
    circuit.rz(ParameterVector("t", 1)[0], 0)
    assert_both_match_the_statevector(circuit, SparsePauliOp(letters, 0.7), np.array([0.4]))


@pytest.mark.parametrize(("n", "depth"), [(150, 8), (70, 40)])
def test_a_weighted_chain_in_any_numbering_matches_free_fermions(n, depth):
    rng = np.random.default_rng(n)
    weights, names = rng.uniform(0.5, 1.5, n - 1), rng.permutation(n).tolist()
    edges = [(names[a], names[b]) for a, b in chain(n)]
    cost = cost_of(*layers(n, edges, depth, weights=weights))
    point, direction = rng.uniform(0, 2 * np.pi, 2 * depth), rng.normal(size=2 * depth)
    energy, (slope,) = with_differences(
        lambda step: ising_chain_energy(n, weights, point + step * direction), np.zeros(1), 1e-6
    )
    costs, derivatives = ClosedStrings(cost, AMPLE).gradients(point[None])
    assert costs[0] == pytest.approx(energy, abs=1e-12)
    assert derivatives[0] @ direction == pytest.approx(slope, abs=1e-7)
    truncated = TruncatedStrings(cost)
    finest = truncated.gradient(point, truncated.level_count - 1, AMPLE)
    assert finest.derivatives == pytest.approx(derivatives[0], abs=1e-5)


def test_the_work_grows_linearly_with_width():
    narrow, wide = (ClosedStrings(cost_of(*layers(n, chain(n), 5)), AMPLE) for n in (40, 200))
    assert wide.seconds < 6.5 * narrow.seconds
    assert wide.thread_bytes < 6.5 * narrow.thread_bytes


@pytest.mark.parametrize("deviation", [0.1, 0.4])
def test_errors_fall_as_the_level_rises(deviation):
    circuit, observable = layers(8, [*chain(8), (7, 0)], depth=3, couplings=("rzz", "rxx"))
    point = np.random.default_rng(1).normal(0, deviation, 6)
    point[2] = 0
    cost, gradient = by_statevector(circuit, observable, point)
    simulator = TruncatedStrings(cost_of(circuit, observable))
    results = [simulator.gradient(point, k, AMPLE) for k in range(0, simulator.level_count, 6)]
    errors = [abs(r.cost - cost) + np.linalg.norm(r.derivatives - gradient) for r in results]
    assert all(errors[k + 1] < max(errors[k] / 5, 1e-8) for k in range(len(errors) - 1))
    assert errors[-1] < 1e-6
    assert np.all(np.diff([result.discarded for result in results]) < 0)
    assert np.all(np.diff([result.seconds for result in results]) > 0)


@pytest.mark.parametrize("deviation", [0, 1e-6])
def test_the_cheapest_level_has_the_derivatives_at_angle_zero(deviation):
    circuit, _ = layers(6, chain(6), depth=3)
    observable = SparsePauliOp.from_sparse_list([("YZ", edge, 1.0) for edge in chain(6)], 6)
    point = np.random.default_rng(0).normal(0, deviation, 6)
    _, gradient = by_statevector(circuit, observable, point)
    result = TruncatedStrings(cost_of(circuit, observable)).gradient(point, 0, AMPLE)
    assert np.linalg.norm(gradient) > 1
    assert result.derivatives == pytest.approx(gradient, abs=1e-4)
    assert (result.discarded == 0) == (deviation == 0)


def test_a_gradient_as_small_as_the_angles_converges_in_a_few_levels():
    cost = cost_of(*layers(6, chain(6), depth=3, couplings=("rzz", "rxx")))
    point = np.random.default_rng(0).normal(0, 1e-6, 6)
    _, (gradient,) = ClosedStrings(cost, AMPLE).gradients(point[None])
    assert 0 < np.linalg.norm(gradient) < 1e-4
    result = TruncatedStrings(cost).gradient(point, 4, AMPLE)
    assert result.derivatives == pytest.approx(gradient, abs=1e-4 * np.linalg.norm(gradient))


def test_threads_share_a_simulator():
    warm_up()
    cost = cost_of(*layers(30, chain(30), depth=6))
    closed, truncated = ClosedStrings(cost, AMPLE), TruncatedStrings(cost)
    points = np.random.default_rng(0).normal(size=(16, 12))

    def both(point):
        return closed.gradients(point[None])[1][0], truncated.gradient(point, 4, AMPLE).derivatives

    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(both, points)), list(map(both, points)))


def test_an_undefined_angle_gives_an_undefined_cost():
    cost, point = cost_of(*layers(4, chain(4), depth=1)), np.array([np.nan, 0.3])
    assert np.isnan(ClosedStrings(cost, AMPLE).costs(point[None])[0])
    assert np.isnan(TruncatedStrings(cost).gradient(point, 0, AMPLE).cost)


def test_strings_that_grow_exponentially_are_refused():
    cost = cost_of(*layers(30, chain(30), depth=20, couplings=("rzz", "rxx")))
    with pytest.raises(TooCostlyError, match="Pauli strings"):
        ClosedStrings(cost, AMPLE)


@pytest.mark.parametrize(
    ("limits", "reason"), [(Limits(1e-5, 1 << 30), "too long"), (Limits(60.0, 1 << 16), "memory")]
)
def test_limits_are_kept(limits, reason):
    cost = cost_of(*layers(30, chain(30), depth=8))
    with pytest.raises(TooCostlyError, match=reason):
        ClosedStrings(cost, limits)
    with pytest.raises(TooCostlyError, match=reason):
        TruncatedStrings(cost).gradient(np.ones(16), 6, limits)


def test_a_gate_with_many_controls_is_refused():
    circuit = QuantumCircuit(13)
    circuit.h(range(12))
    circuit.append(RXGate(ParameterVector("t", 1)[0]).control(12, annotated=True), range(13))
    with pytest.raises(TooCostlyError, match="12 controls"):
        TruncatedStrings(cost_of(circuit, SparsePauliOp("Z" + "I" * 12)))
