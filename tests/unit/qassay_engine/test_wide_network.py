"""Tensor networks on light cones, against Qiskit's statevector and closed forms."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rustworkx
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import RXGate
from qiskit.quantum_info import SparsePauliOp, Statevector, random_statevector

from qassay_engine.wide.interface import Limits, TooCostlyError
from qassay_engine.wide.network.simulator import NetworkSimulator, warm_up
from support.engine_inputs import (
    cost_of,
    hea,
    random_circuit,
    random_observable,
    random_pauli_circuit,
)

LIMITS = Limits(seconds=60, memory_bytes=1 << 30)


def simulator_of(circuit, observable, limits=LIMITS):
    return NetworkSimulator(cost_of(circuit, observable), limits)


def assert_matches_qiskit(circuit, observable, rng, limits=LIMITS):
    """Compares the cost, and its slope along a random direction."""
    cost = cost_of(circuit, observable)
    simulator, expressions = NetworkSimulator(cost, limits), cost.circuit.expressions
    point, direction = rng.uniform(-2, 2, (2, circuit.num_parameters))
    values = expressions.evaluate(point[None])
    costs, derivatives = simulator.gradients(values)

    def expected(step):
        bound = circuit.assign_parameters(point + step * direction)
        return Statevector(bound).expectation_value(observable).real

    assert costs == pytest.approx([expected(0)], abs=1e-10)
    assert simulator.costs(values) == pytest.approx(costs, abs=1e-13)
    slope = expressions.pull_back(values, derivatives)[0] @ direction
    assert slope == pytest.approx((expected(1e-6) - expected(-1e-6)) / 2e-6, abs=1e-6)
    return simulator


def ring_with_chords(n, seed=0):
    """A random graph in which nearly every node has three neighbours."""
    chords = np.random.default_rng(seed).permutation(n).reshape(-1, 2).tolist()
    return sorted({tuple(sorted(e)) for e in chords + [(q, (q + 1) % n) for q in range(n)]})


def qaoa(edges, layers, weights=None):
    """Returns the circuit and the sum of ZZ over the edges."""
    n = 1 + max(map(max, edges))
    circuit, angles = QuantumCircuit(n), ParameterVector("t", 2 * layers)
    circuit.h(range(n))
    for layer in range(layers):
        for k, edge in enumerate(edges):
            circuit.rzz(angles[2 * layer] * (1 if weights is None else weights[k]), *edge)
        circuit.rx(angles[2 * layer + 1], range(n))
    return circuit, SparsePauliOp.from_sparse_list([("ZZ", edge, 1) for edge in edges], n)


@pytest.mark.parametrize("seed", range(40))
def test_circuits_of_every_gate_match_qiskit(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 7))
    assert_matches_qiskit(random_circuit(rng, n, 10), random_observable(rng, n), rng)


@pytest.mark.parametrize("seed", range(20))
def test_pauli_rotations_among_cliffords_match_qiskit(seed):
    rng = np.random.default_rng(seed)
    observable = random_observable(rng, 7, term_count=12, weight=7)
    assert_matches_qiskit(random_pauli_circuit(rng, 7, 16), observable, rng)


@pytest.mark.parametrize("seed", range(5))
def test_prepared_states_match_qiskit(seed):
    rng = np.random.default_rng(seed)
    circuit, qubits = QuantumCircuit(7), rng.permutation(7).tolist()
    circuit.initialize(random_statevector(16, seed=rng), qubits[:4])
    circuit.initialize(random_statevector(4, seed=rng), qubits[4:6])
    circuit.compose(random_pauli_circuit(rng, 7, 3), inplace=True)
    assert_matches_qiskit(circuit, random_observable(rng, 7, term_count=12), rng)


def test_large_contractions_match_qiskit_whole_and_in_slices():
    rng = np.random.default_rng(0)
    edges = [(a, b) for a in range(12) for b in range(a) if rng.random() < 0.6]
    circuit, observable = qaoa(edges, 3, rng.normal(size=len(edges)))
    whole = assert_matches_qiskit(circuit, observable[:2], rng)
    tight = Limits(60, whole.thread_bytes // 4)
    sliced = assert_matches_qiskit(circuit, observable[:2], rng, tight)
    assert sliced.thread_bytes <= tight.memory_bytes


def test_one_weighted_layer_matches_its_closed_form_at_full_width():
    # The formula is that of Ozaeta, van Dam and McMahon, arXiv:2012.03421, with no fields.
    rng = np.random.default_rng(0)
    edges = rustworkx.undirected_gnm_random_graph(100, 250, seed=1).edge_list()
    weights, couplings = rng.normal(size=len(edges)), np.zeros((100, 100))
    for (a, b), weight in zip(edges, weights, strict=True):
        couplings[a, b] = couplings[b, a] = weight

    def expected(gamma, beta):
        total = 0
        for a, b in edges:
            u, v = gamma * np.delete(couplings[[a, b]], [a, b], axis=1)
            ends = np.cos(u).prod() + np.cos(v).prod()
            total += np.sin(2 * beta) * np.sin(gamma * couplings[a, b]) * ends / 2
            total += np.sin(beta) ** 2 * (np.cos(u - v).prod() - np.cos(u + v).prod()) / 2
        return total

    point = np.array([0.7, -0.4])
    costs, derivatives = simulator_of(*qaoa(edges, 1, weights)).gradients(point[None])
    assert costs[0] == pytest.approx(expected(*point), abs=1e-10)
    slopes = [expected(*(point + step)).imag / 1e-20 for step in 1e-20j * np.eye(2)]
    assert derivatives[0] == pytest.approx(slopes, abs=1e-10)


def test_a_global_observable_matches_its_closed_form_at_full_width():
    # The CZ gates take the product of X over a ring to itself, so each qubit gives a sine.
    circuit = hea(200, 1, rotations=("ry",))
    circuit.cz(199, 0)
    point = np.random.default_rng(0).normal(np.pi / 2, 0.1, 200)
    costs, derivatives = simulator_of(circuit, SparsePauliOp("X" * 200)).gradients(point[None])
    assert costs[0] == pytest.approx(np.sin(point).prod())
    assert derivatives[0] == pytest.approx(costs[0] / np.tan(point))


@pytest.mark.parametrize("entangler", ["cx", "cz", "ecr"])
def test_a_transpiled_circuit_gives_the_same_at_about_the_same_price(entangler):
    circuit, observable = qaoa(ring_with_chords(40), 2)
    basis = ["rz", "sx", "x", entangler]
    native = transpile(circuit, basis_gates=basis, optimization_level=1, seed_transpiler=0)
    plain, transpiled = simulator_of(circuit, observable), simulator_of(native, observable)
    point = np.array([[0.3, 1.1, -0.8, 0.5]])
    assert transpiled.gradients(point)[1] == pytest.approx(plain.gradients(point)[1])
    assert transpiled.seconds < 2 * plain.seconds


def test_equal_cones_are_contracted_once():
    rings = ([(q, (q + 1) % n) for q in range(n)] for n in (20, 200))
    narrow, wide = (simulator_of(*qaoa(edges, 3)) for edges in rings)
    assert wide.seconds == narrow.seconds
    points = np.random.default_rng(0).normal(size=(3, 6))
    assert wide.costs(points) == pytest.approx(10 * narrow.costs(points))


def test_threads_share_a_simulator():
    warm_up()
    simulator = simulator_of(*qaoa(ring_with_chords(20), 2))
    points = np.random.default_rng(0).normal(size=(4, 10, 4))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(simulator.gradients, points))
    for batch, (_, derivatives) in zip(points, results, strict=True):
        assert np.array_equal(derivatives, simulator.gradients(batch)[1])


def test_a_constant_cost_has_no_gradient():
    simulator = simulator_of(hea(2, 1), SparsePauliOp("II", 1.5))
    costs, derivatives = simulator.gradients(np.ones((2, 4)))
    assert costs.tolist() == [1.5, 1.5]
    assert not derivatives.any()


@pytest.mark.parametrize(
    ("layers", "limits", "reason"),
    [
        (12, LIMITS, "tensor of over"),
        (3, Limits(1e-3, 1 << 30), "too long"),
        (3, Limits(60, 1000), "too much memory"),
    ],
)
def test_a_problem_past_the_limits_is_refused(layers, limits, reason):
    with pytest.raises(TooCostlyError, match=reason):
        simulator_of(*qaoa(ring_with_chords(100), layers), limits)


def test_a_large_prepared_state_is_refused():
    circuit = QuantumCircuit(17)
    circuit.initialize(random_statevector(1 << 17, seed=0))
    circuit.rx(Parameter("t"), 0)
    with pytest.raises(TooCostlyError, match="prepared state"):
        simulator_of(circuit, SparsePauliOp("I" * 16 + "Z"))


def test_a_gate_with_many_controls_is_refused():
    circuit = QuantumCircuit(13)
    circuit.h(range(12))
    circuit.append(RXGate(Parameter("t")).control(12, annotated=True), range(13))
    with pytest.raises(TooCostlyError, match="controls"):
        simulator_of(circuit, SparsePauliOp("Z" * 13))
