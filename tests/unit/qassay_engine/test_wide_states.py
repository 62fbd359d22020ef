"""Matrix product states and tensor network states, against Qiskit's statevector."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector, random_statevector

from qassay_engine.wide.interface import Limits, TooCostlyError
from qassay_engine.wide.states.chain import MatrixProductSimulator
from qassay_engine.wide.states.graph import BeliefSimulator
from support.engine_inputs import (
    cost_of,
    hea,
    random_circuit,
    random_observable,
    random_pauli_circuit,
)
from support.layered_circuits import line, qaoa, ring, xxz

AMPLE = Limits(seconds=1e3, memory_bytes=1 << 30)


def simulate(kind, circuit, observable, point, level=-1, limits=AMPLE):
    """Returns the result, with its derivatives by parameter."""
    cost = cost_of(circuit, observable)
    expressions = cost.circuit.expressions
    values = expressions.evaluate(np.array([point], float))
    result = kind(cost).gradient(values[0], level, limits)
    return result._replace(derivatives=expressions.pull_back(values, result.derivatives[None])[0])


def expected(circuit, observable, point, directions):
    """Returns Qiskit's cost, and its slope along each direction by central differences."""

    def cost(at):
        return Statevector(circuit.assign_parameters(at)).expectation_value(observable).real

    slopes = [(cost(point + 1e-5 * d) - cost(point - 1e-5 * d)) / 2e-5 for d in directions]
    return cost(point), np.array(slopes)


def assert_exact(kind, circuit, observable, point):
    directions = np.random.default_rng(0).normal(size=(2, len(point)))
    cost, slopes = expected(circuit, observable, point, directions)
    result = simulate(kind, circuit, observable, point)
    assert result.discarded == 0
    assert result.cost == pytest.approx(cost, abs=1e-9)
    assert directions @ result.derivatives == pytest.approx(slopes, abs=2e-5)


@pytest.mark.parametrize("seed", range(20))
def test_chain_is_exact_on_all_kinds_of_gate(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 7))
    circuit = random_circuit(rng, n, 14)
    point = rng.normal(size=circuit.num_parameters)
    assert_exact(MatrixProductSimulator, circuit, random_observable(rng, n, weight=n), point)


@pytest.mark.parametrize("spread", [0, 1e-9, 1e-6, 1e-3, 1])
@pytest.mark.parametrize("seed", range(4))
def test_chain_finds_derivatives_that_lead_out_of_the_bonds(seed, spread):
    rng = np.random.default_rng(seed)
    circuit = random_pauli_circuit(rng, 6, 12) if seed % 2 else hea(6, 3, "cx")
    point = spread * rng.normal(size=circuit.num_parameters)
    assert_exact(MatrixProductSimulator, circuit, random_observable(rng, 6, 60, weight=6), point)


def test_chain_starts_from_prepared_states():
    rng = np.random.default_rng(0)
    circuit = QuantumCircuit(6)
    for qubits in ([4, 0, 2], [5, 1], [3]):
        circuit.initialize(random_statevector(2 ** len(qubits), seed=rng), qubits)
    circuit.compose(hea(6, 1), inplace=True)
    assert_exact(
        MatrixProductSimulator, circuit, random_observable(rng, 6, 20), rng.normal(size=12)
    )


@pytest.mark.parametrize("seed", range(6))
def test_messages_are_exact_on_trees(seed):
    rng = np.random.default_rng(seed)
    tree = [(k, (k - 1) // 2) for k in range(1, 9)]
    problem = qaoa(tree, 3, rng.normal(size=8), field=0.7) if seed % 2 else xxz(tree, 3)
    assert_exact(BeliefSimulator, *problem, rng.normal(size=6))


def test_messages_own_up_to_a_loop_that_the_light_cone_closes():
    problem, point = qaoa(ring(8), 6, field=1), np.full(12, 0.9)
    cost, _ = expected(*problem, point, [])
    result = simulate(BeliefSimulator, *problem, point)
    assert 1e-4 < abs(result.cost - cost) < 2 * result.other_error


@pytest.mark.parametrize(("edges", "reason"), [(ring(6), "loop of 6"), (line(9), "is a chain")])
def test_messages_are_not_passed_where_they_would_mislead_or_repeat(edges, reason):
    with pytest.raises(TooCostlyError, match=reason):
        BeliefSimulator(cost_of(*qaoa(edges, 5)))
