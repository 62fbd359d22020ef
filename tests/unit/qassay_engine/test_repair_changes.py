"""The changes that repairs make, against Qiskit's own reader and dense matrices."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Parameter
from qiskit.circuit.library import efficient_su2, real_amplitudes
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector

from qassay_engine.cost import Cost
from qassay_engine.draws import Spread
from qassay_engine.layers import find_layers
from qassay_engine.observable import parse_observable
from qassay_engine.pauli import IDENTITY, Pauli
from qassay_engine.repair import circuits
from qassay_engine.repair.local_costs import local_cost
from qassay_engine.repair.openqasm import can_be_written, input_names, to_openqasm
from qassay_engine.repair.simulability import easy_method
from qassay_engine.resources import Resources
from support.engine_inputs import cost_of, hea, lowered, random_circuit, random_pauli_circuit
from support.layered_circuits import cubic, line, qaoa

CHAIN = "matrix product states with bonds of up to"


def unitary(circuit, point):
    """Returns what Qiskit reads from the text of one of the engine's circuits."""
    values = [point[k] for k in input_names(circuit)]
    return Operator(qasm3.loads(to_openqasm(circuit)).assign_parameters(values))


def matrix(observable, n):
    labels = [
        "".join("IXZY"[(p.x >> q & 1) + 2 * (p.z >> q & 1)] for q in reversed(range(n)))
        for p in observable
    ]
    return SparsePauliOp(labels, list(observable.values())).to_matrix()


@pytest.mark.parametrize("seed", range(24))
def test_written_circuits_are_the_same_unitary(seed):
    rng = np.random.default_rng(seed)
    circuits_made = (
        random_circuit(rng, 4, 5) if seed % 3 else random_pauli_circuit(rng, 4, 8)
        for _ in range(50)
    )
    given = next(one for one in circuits_made if can_be_written(lowered(one).circuit))
    point = rng.normal(size=given.num_parameters)
    assert unitary(lowered(given).circuit, point).equiv(given.assign_parameters(point))


def test_a_weights_name_stays_a_comment():
    circuit = QuantumCircuit(1)
    circuit.ry(Parameter("a\nx q[0];"), 0)
    assert qasm3.loads(to_openqasm(lowered(circuit).circuit)).count_ops() == {"ry": 1}


@pytest.mark.parametrize("given", [hea(3, 4, "cx"), hea(3, 5, fixed="t"), qaoa(line(3), 4)[0]])
def test_an_identity_block_starts_as_the_gates_before_the_layers(given):
    circuit = lowered(given).circuit
    layers = find_layers(circuit)
    mirrored, start = circuits.with_identity_block(circuit, layers, seed=1)
    assert np.count_nonzero(start) == len(input_names(mirrored)) > 0
    assert unitary(mirrored, start).equiv(unitary(layers.shortened(circuit, 0), start))


def test_rescaled_weights_give_the_same_circuit_at_rates_near_one():
    circuit = lowered(qaoa(line(4), 2, np.array([100.0, 300.0, 900.0]))[0]).circuit
    rates, point = circuits.typical_rates(circuit), np.array([0.01, 0.5, 0.02, 0.7])
    assert rates.tolist() == [300, 1, 300, 1]
    assert unitary(circuits.rescaled(circuit, rates), point * rates).equiv(unitary(circuit, point))
    assert circuits.typical_rates(lowered(hea(3, 2)).circuit) is None


def test_removing_a_weight_drops_only_the_gates_that_then_do_nothing():
    given, (a, b) = QuantumCircuit(1), map(Parameter, "ab")
    given.rx(a, 0)
    given.ry(a + 0.5, 0)
    given.rz(b, 0)
    lighter = circuits.without_weights(lowered(given).circuit, {0})
    assert [gate.name for gate in lighter.gates] == ["ry", "rz"]
    assert unitary(lighter, [9, 0.3]).equiv(given.assign_parameters([0, 0.3]))


@pytest.mark.parametrize("seed", range(8))
def test_a_local_cost_is_least_at_a_minimum_of_a_cost_in_a_product_basis(seed):
    rng = np.random.default_rng(seed)
    x, z = (int(mask) for mask in rng.integers(0, 16, 2))
    z |= ~x & 15
    given = {Pauli(x & mask, z & mask): rng.normal() for mask in range(16)}
    local, has_same_minimum = local_cost(given, seed)
    values, vectors = np.linalg.eigh(matrix(local, 4))
    least = np.linalg.eigvalsh(matrix(given, 4))[0]
    assert has_same_minimum and all(p.support.bit_count() == 1 for p in local if p != IDENTITY)
    assert values[0] == pytest.approx(least)
    assert Statevector(vectors[:, 0]).expectation_value(matrix(given, 4)) == pytest.approx(least)


@pytest.mark.parametrize(
    ("text", "n", "is_same"),
    [("preset:global_z", 40, True), ("X0 X1 X2 X3 + Z0 Z1 Z2 Z3", 4, False)],
)
def test_the_same_minimum_is_claimed_only_with_a_proof(text, n, is_same):
    assert local_cost(parse_observable(text, n), 0).has_same_minimum == is_same


@pytest.mark.parametrize(
    ("problem", "deviation", "method"),
    [
        ((hea(12, 1), "Z0"), 3, "light cones of at most 1 qubits"),
        ((hea(12, 30), "Z0"), 0.003, "truncated Pauli propagation"),
        ((hea(12, 30), "Z0"), 1, None),
        (qaoa(cubic(6), 1), 0.01, None),
        ((efficient_su2(12, reps=2), "preset:tfim"), 1, f"{CHAIN} 4"),
        ((efficient_su2(12, reps=3), "preset:global_z"), 1, f"{CHAIN} 8"),
        ((efficient_su2(12, reps=5), "preset:global_z"), 1, None),
        ((efficient_su2(8, reps=6), "preset:tfim"), 1, None),
    ],
)
def test_easy_means_easier_than_a_statevector(problem, deviation, method):
    assert easy_method(cost_of(*problem), Spread(deviation=deviation), 0, Resources()) == method


@pytest.mark.parametrize("entanglement", ["reverse_linear", "circular"])
def test_one_layer_is_easy_under_a_projector(entanglement):
    projector = {Pauli(z=z): -(2.0**-12) for z in range(2**12)}
    cost = Cost(lowered(real_amplitudes(12, entanglement, 1)), projector)
    assert easy_method(cost, Spread(), 0, Resources()) == f"{CHAIN} 4"


def compiling(target_depth, depth):
    """Returns fixed steps that make a target state, and then an ansatz."""
    target = QuantumCircuit(3)
    for _ in range(target_depth):
        target.rx(0.3, range(3))
        target.cz([0, 1], [1, 2])
    return lowered(target.compose(hea(3, depth, fixed="t"))).circuit


def test_fewer_layers_may_change_the_ansatz_and_never_the_target():
    hashes = [circuits.problem_gates(compiling(*depths)) for depths in [(4, 4), (4, 1), (1, 1)]]
    assert hashes[0] == hashes[1] != hashes[2]
    assert circuits.weighted_layers(compiling(12, 1)) is None
    assert circuits.weighted_layers(compiling(1, 6)).run_count == 6
