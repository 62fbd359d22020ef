"""The energies on either side of the ground energy, against Qiskit's dense matrices."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from qassay_engine.pauli import IDENTITY, Pauli
from qassay_engine.wide.references import energy_lower_bound, product_state_energy
from support.engine_inputs import cost_of, random_observable


def terms_of(observable):
    return cost_of(QuantumCircuit(observable.num_qubits), observable).observable


def ring(n, letters):
    return {Pauli.from_letters(2 * c, [q, (q + 1) % n]): 1.0 for q in range(n) for c in letters}


@pytest.mark.parametrize("seed", range(12))
def test_the_ground_energy_lies_between(seed):
    rng = np.random.default_rng(seed)
    observable = random_observable(rng, 8, int(rng.integers(1, 30)), weight=[1, 2, 3, 8][seed % 4])
    terms, ground = terms_of(observable), np.linalg.eigvalsh(observable.to_matrix())[0]
    plain = terms[IDENTITY] - sum(abs(w) for pauli, w in terms.items() if pauli != IDENTITY)
    assert plain - 1e-8 <= energy_lower_bound(terms) <= ground
    assert ground - 1e-12 <= product_state_energy(terms, seed)
    if seed % 4 == 0:
        assert product_state_energy(terms, seed) == pytest.approx(ground)
        assert energy_lower_bound(terms) == pytest.approx(ground)


@pytest.mark.parametrize("seed", range(4))
def test_spin_glasses_are_solved_and_closely_bounded(seed):
    rng = np.random.default_rng(seed)
    listed = [("ZZ", [a, b], rng.normal()) for a in range(12) for b in range(a)]
    listed += [("Z", [q], rng.normal()) for q in range(12)]
    observable = SparsePauliOp.from_sparse_list(listed, 12)
    ground = observable.to_matrix(sparse=True).diagonal().real.min()
    assert product_state_energy(terms_of(observable), seed) == pytest.approx(ground)
    assert 1.3 * ground < energy_lower_bound(terms_of(observable)) <= ground


def test_a_heisenberg_ring_is_bracketed():
    # The Néel state has -1 for each bond, and Bethe's ground state has 1 - 4 ln 2.
    terms = ring(60, "XYZ")
    assert product_state_energy(terms, 0) / 60 == pytest.approx(-1, abs=5e-3)
    assert -1.9 < energy_lower_bound(terms) / 60 < 1 - 4 * np.log(2)


def test_a_seed_repeats_its_result():
    assert product_state_energy(ring(31, "XZ"), 3) == product_state_energy(ring(31, "XZ"), 3)


@pytest.mark.parametrize("terms", [{}, {IDENTITY: 2.0, Pauli(z=1): 0.0}])
def test_a_constant_is_its_own_reference(terms):
    assert product_state_energy(terms, 0) == energy_lower_bound(terms) == terms.get(IDENTITY, 0)
