"""Shot noise where whole states cost too much, and the penalties that must not add to it."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import XXPlusYYGate
from qiskit.quantum_info import SparsePauliOp, Statevector

from qassay_engine.gradients import covariances, penalties, shots
from qassay_engine.resources import Resources
from support.engine_inputs import cost_of
from support.jobs_in_process import analyze
from support.scaling_families import Ansatz, chain


def hopping(n, depth=2):
    """Returns a circuit that keeps half of its qubits set."""
    circuit = Ansatz(n)
    circuit.x(range(0, n, 2))
    for layer in range(depth):
        for a, b in chain(n)[layer % 2 :: 2]:
            circuit.hop(a, b)
            circuit.turn([a], "z")
    return circuit


def bonds(n, letters):
    return SparsePauliOp.from_sparse_list([(letters, pair, 1) for pair in chain(n)], n)


def total(n, letter):
    return SparsePauliOp.from_sparse_list([(letter, [q], 0.5) for q in range(n)], n)


@pytest.mark.parametrize(("n", "power"), [(20, 2), (40, 1)])
def test_a_wide_circuit_needs_no_shots_for_a_penalty_that_it_never_pays(n, power):
    energy = bonds(n, "ZZ") + bonds(n, "XX")
    plain, penalized = (
        analyze(hopping(n), observable.simplify(), samples=32).gradients
        for observable in (energy, energy + 100 * total(n, "Z").power(power))
    )
    assert penalized.finding == plain.finding
    assert penalized.shots.per_derivative == pytest.approx(plain.shots.per_derivative)
    assert penalized.shots.noise == "circuit"


def test_only_what_a_singlet_conserves_is_taken_from_its_cost():
    circuit = Ansatz(6)
    circuit.x(range(6))
    circuit.h([0, 2, 4])
    circuit.cx([0, 2, 4], [1, 3, 5])
    for a, b in [*chain(6)[1::2], *chain(6)[::2]]:
        weight = circuit.weight()
        for gate in circuit.rxx, circuit.ryy, circuit.rzz:
            gate(weight, a, b)
    spin = sum(total(6, letter).power(2) for letter in "XYZ")
    energy = bonds(6, "ZZ") + bonds(6, "YY")
    rest, found = penalties.without_penalties(
        cost_of(circuit, (energy + 50 * spin).simplify()), 1, Resources()
    )
    varying = {pauli: c for pauli, c in rest.observable.items() if pauli.support}
    assert (found, varying) == ("removed", pytest.approx(cost_of(circuit, energy).observable))
    circuit.turn(range(6))
    cost = cost_of(circuit, (energy + 50 * spin).simplify())
    assert penalties.without_penalties(cost, 1, Resources()) == (cost, "none")


@pytest.mark.parametrize("letters", ["ZZ", "XX", "XY"])
def test_light_cones_give_the_variance_that_qiskit_does(letters):
    circuit, observable = hopping(10), bonds(10, letters)
    cost = cost_of(circuit, observable)
    points = np.random.default_rng(0).uniform(0, 6, (2, circuit.num_parameters))
    found = covariances.cone_plan(cost, [cost.observable]).variances(points, Resources())
    for point, [variance] in zip(points, found, strict=True):
        state = Statevector(circuit.assign_parameters(point))
        mean, square = (state.expectation_value(observable.power(k)).real for k in (1, 2))
        assert variance == pytest.approx(square - mean**2)


def test_no_word_is_given_if_an_unchecked_penalty_may_have_counted_as_noise(monkeypatch):
    monkeypatch.setattr(shots, "_MOST_SECONDS", 0)
    observable = (bonds(30, "ZZ") + 1000 * total(30, "Z")).simplify()
    found = analyze(hopping(30), observable, samples=16).gradients
    assert found.shots.noise == "random_state"
    assert found.finding.startswith("Nothing can be concluded")
    assert "a random state's shot noise" in found.finding


@pytest.mark.parametrize("basis", [None, ["rz", "sx", "cz"]])
@pytest.mark.parametrize(("mixer", "found"), [("rx", "none"), ("xy", "unchecked")])
def test_a_last_mixer_of_single_qubits_rules_penalties_out_without_a_search(basis, mixer, found):
    circuit, (gamma, beta) = QuantumCircuit(4), ParameterVector("t", 2)
    circuit.x([0, 2])
    circuit.rzz(gamma, [0, 1, 2], [1, 2, 3])
    for qubit in range(4):
        if mixer == "rx":
            circuit.rx(beta, qubit)
        else:
            circuit.append(XXPlusYYGate(beta), [qubit, (qubit + 1) % 4])
    circuit = transpile(circuit, basis_gates=basis, optimization_level=1) if basis else circuit
    cost = cost_of(circuit, "Z0 + Z1 + Z2 + Z3 + Z0 Z1")
    assert penalties.without_penalties(cost, 0, Resources())[1] == found
