"""Conserved quantities and sectors, against Qiskit's states and dense matrices."""

import itertools
from math import comb

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import excitation_preserving, real_amplitudes
from qiskit.quantum_info import (
    Pauli,
    SparsePauliOp,
    Statevector,
    partial_trace,
    random_clifford,
)

from qassay import QassayError
from qassay_engine import pauli
from qassay_engine.draws import draw_points
from qassay_engine.resources import Resources
from qassay_engine.states.entanglement import analyze_entanglement
from qassay_engine.states.expressibility import analyze_expressibility
from qassay_engine.symmetry.amplitudes import Amplitudes
from qassay_engine.symmetry.sectors import Register
from qassay_engine.symmetry.strings import all_strings, canonical, stabilizing_part
from support.engine_inputs import hea, lowered, random_circuit, random_pauli_circuit
from support.jobs_in_process import analyze
from support.statevector_oracles import qiskit_state
from support.symmetric_problems import (
    HEH,
    as_operator,
    electron_matrix,
    hopping,
    ising_layers,
    lowest_where,
    occupations,
    singles_and_doubles,
)

ORDERS = {
    "interleaved": ([0, 2, 4], [1, 3, 5]),
    "blocks": ([0, 1, 2], [3, 4, 5]),
    "shuffled": ([0, 3, 4], [1, 2, 5]),
}


def train(circuit, observable, **settings):
    settings = {"steps": 2, "restarts": 2} | settings
    return analyze(circuit, observable, "training", settings={"training": settings}).training


def expressibility(circuit):
    return analyze_expressibility(lowered(circuit), 400, 20, 0, Resources())


def two_spins(ups, downs):
    """Two electrons of spin up and one of spin down."""
    pairs = [*itertools.pairwise(ups), *itertools.pairwise(downs)]
    return hopping(6, [*ups[:2], downs[0]], pairs)


@pytest.mark.parametrize("seed", range(12))
def test_amplitudes_give_qiskits_state_on_any_register(seed):
    rng = np.random.default_rng(seed)
    circuit = random_circuit(rng, 5, 12) if seed % 2 else random_pauli_circuit(rng, 5, 6)
    qubits = sorted(rng.permutation(5)[: 1 + seed % 5].tolist())
    points = draw_points(9, circuit.num_parameters, "uniform", seed)
    states = np.vstack(list(Amplitudes(lowered(circuit), Register(tuple(qubits))).at(points)))
    for state, point in zip(states[::8], points[::8], strict=True):
        rows = state.reshape(-1, 2 ** len(qubits))
        expected = partial_trace(qiskit_state(circuit, point), list(set(range(5)) - set(qubits)))
        np.testing.assert_allclose(rows.T @ rows.conj(), expected.data, atol=1e-10)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("basis", [None, ["cx", "ry", "rz", "sx"]])
def test_number_and_spin_are_found_in_any_order_and_decomposition(order, basis):
    ups, downs = ORDERS[order]
    matrix, bits = electron_matrix(np.random.default_rng(1), ups, downs), occupations(6)
    circuit = two_spins(ups, downs)
    if basis:
        circuit = transpile(circuit, basis_gates=basis, optimization_level=1)
    found = train(circuit, as_operator(matrix))
    chosen = (bits[:, ups].sum(1) == 2) & (bits[:, downs].sum(1) == 1)
    assert (found.sector.values, found.sector.dimension) == ({"N": 3, "Sz": 0.5}, 9)
    assert found.ground_energy == pytest.approx(lowest_where(matrix, chosen))
    assert found.global_ground_energy == pytest.approx(np.linalg.eigvalsh(matrix)[0])
    assert found.energy_scale == pytest.approx(
        matrix.diagonal()[chosen].mean() - found.ground_energy
    )


@pytest.mark.parametrize("encoding", ["parity", "bravyi_kitaev", "reduced"])
def test_they_are_found_in_other_encodings(encoding):
    ups, downs = ORDERS["blocks"]
    matrix, bits = electron_matrix(np.random.default_rng(2), ups, downs), occupations(6)
    chosen = (bits[:, ups].sum(1) == 2) & (bits[:, downs].sum(1) == 1)
    encoder = QuantumCircuit(6)
    tree = [(0, 1), (1, 3), (2, 3), (4, 5)]
    for pair in tree if encoding == "bravyi_kitaev" else itertools.pairwise(range(6)):
        encoder.cx(*pair)
    operator = as_operator(matrix)
    operator = SparsePauliOp(operator.paulis.evolve(encoder, frame="s"), operator.coeffs)
    circuit, sector = two_spins(ups, downs).compose(encoder), ""
    if encoding == "reduced":
        kept = (bits[:, 2] == 0) & (bits[:, 5] == 1)
        operator = as_operator(operator.to_matrix()[np.ix_(kept, kept)])
        circuit, sector = real_amplitudes(4), "N=3,Sz=1/2"
    found = train(circuit, operator, sector=sector)
    assert (found.sector.values, found.sector.dimension) == ({"N": 3, "Sz": 0.5}, 9)
    assert found.ground_energy == pytest.approx(lowest_where(matrix, chosen))


def test_number_alone_is_kept_after_any_preparation_and_spin_is_then_measured():
    ups, downs = ORDERS["interleaved"]
    matrix, bits = electron_matrix(np.random.default_rng(3), ups, downs), occupations(6)
    start = np.random.default_rng(0).normal(size=64) * (bits.sum(1) == 2)
    circuit = QuantumCircuit(6)
    circuit.initialize(start / np.linalg.norm(start))
    circuit.compose(excitation_preserving(6, mode="fsim", reps=1), inplace=True)
    found = train(circuit, as_operator(matrix))
    assert (found.sector.values, found.sector.dimension) == ({"N": 2}, 15)
    assert found.ground_energy == pytest.approx(lowest_where(matrix, bits.sum(1) == 2))
    chances = Statevector(circuit.assign_parameters(found.best_point)).probabilities()
    spins = (bits[:, ups].sum(1) - bits[:, downs].sum(1)) / 2
    share, spin = max((chances[spins == value].sum(), value) for value in (-1, 0, 1))
    assert found.best_ending.values["Sz"] == spin
    assert found.best_ending.shares == pytest.approx({"N": 1, "Sz": share})
    assert found.best_ending.text.startswith("N = 2, with a mixture of Sz (")


@pytest.mark.parametrize("seed", range(10))
def test_pauli_symmetries_are_found_in_any_clifford_frame(seed):
    rng = np.random.default_rng(seed)
    n, fixed = 5, 1 + seed % 3
    frame, signs = random_clifford(n, seed=seed), rng.integers(2, size=fixed)
    # In the first frame, the symmetries are Z on the highest qubits.
    labels = [
        "".join([*rng.choice(list("IZ"), fixed), *rng.choice(list("IXYZ"), n - fixed)])
        for _ in range(40)
    ]
    plain = SparsePauliOp(labels, rng.normal(size=40))
    circuit = QuantumCircuit(n).compose(hea(n - fixed, 3, "cx"), range(n - fixed))
    for qubit in np.flatnonzero(signs):
        circuit.x(n - fixed + int(qubit))
    circuit.compose(frame.to_circuit(), inplace=True)
    found = train(circuit, SparsePauliOp(plain.paulis.evolve(frame, frame="s"), plain.coeffs))
    chosen = (occupations(n)[:, n - fixed :] == signs).all(axis=1)
    assert found.sector.dimension == expressibility(circuit).dimension == 2 ** (n - fixed)
    assert found.ground_energy == pytest.approx(lowest_where(plain.to_matrix(), chosen))


@pytest.mark.parametrize("odd", [False, True])
def test_the_ising_ansatz_is_measured_in_its_parity(odd):
    terms = [("ZZ", [q, q + 1], -1) for q in range(3)] + [("X", [q], -1) for q in range(4)]
    values = np.linalg.eigvalsh(SparsePauliOp.from_sparse_list(terms, 4).to_matrix())
    found = train(ising_layers(4, 2, odd), "preset:tfim")
    # The chain's two lowest states have opposite parities.
    assert found.sector.values == {"X0*X1*X2*X3": -1 if odd else 1}
    assert (found.ground_energy, found.global_ground_energy) == pytest.approx(values[[int(odd), 0]])
    assert ("lies outside that sector" in found.finding) == odd


@pytest.mark.parametrize("flip", [1, -1])
def test_a_large_sector_with_a_count_and_a_flip_matches_a_penalized_matrix(flip):
    from scipy.sparse.linalg import eigsh

    n = 12
    bonds = [(pair, [q, q + 1], 1) for q in range(n - 1) for pair in ("XX", "YY", "ZZ")]
    chain = SparsePauliOp.from_sparse_list(bonds, n) + SparsePauliOp("X" * n, -20 * flip)
    chosen = np.flatnonzero(occupations(n).sum(1) == n // 2)
    matrix = chain.to_matrix(sparse=True).real[chosen][:, chosen]
    [expected] = eigsh(matrix, 1, which="SA", v0=np.cos(np.arange(len(chosen))))[0] + 20
    sector = f"Sz=0, {' '.join(f'X{q}' for q in range(n))}={flip}"
    found = train(hea(n, 1), "preset:heisenberg", sector=sector)
    assert found.sector.dimension == comb(n, n // 2) // 2
    assert found.ground_energy == pytest.approx(expected)


def test_heh_is_measured_against_its_two_electrons_whatever_the_penalty():
    found = train(singles_and_doubles(), HEH, steps=200, restarts=4)
    assert found.ground_energy == pytest.approx(-2.85114, abs=1e-5)
    assert found.reached == 4
    assert "A lower energy, -3.01406, lies outside that sector." in found.finding
    # 10 (N - 2)², which this ansatz never pays.
    penalty = " + 10" + "".join(f" + 5 Z{a} Z{b}" for a, b in itertools.combinations(range(4), 2))
    plain, penalized = (train(singles_and_doubles(), text) for text in (HEH, HEH + penalty))
    assert penalized.relative_error == pytest.approx(plain.relative_error)


def test_a_leak_is_said_and_does_not_reach_a_named_sector():
    circuit, long = real_amplitudes(4), {"steps": 200, "restarts": 4}
    free, named = train(circuit, HEH, **long), train(circuit, HEH, sector="n=2", **long)
    assert (free.sector, free.best_ending.values["N"]) == (None, 3)
    assert "does not conserve the particle number N" in free.finding
    assert named.ground_energy == pytest.approx(-2.85114, abs=1e-5)
    assert (named.reached, named.absolute_error) == (0, None)
    assert named.finding.startswith("No restart ends in the sector N = 2")
    whole = train(singles_and_doubles(), HEH, sector="all", **long)
    assert (whole.ground_energy, whole.reached) == (pytest.approx(free.ground_energy), 0)


def test_an_absolute_tolerance_and_a_reference_energy_set_the_goal():
    def singles(**settings):
        return train(singles_and_doubles(False), HEH, steps=200, restarts=4, **settings)

    plain = singles()
    assert plain.absolute_error == pytest.approx(plain.best_energy - plain.ground_energy)
    assert (plain.reached, plain.ties_within_tolerance) == (4, False)
    strict = singles(absolute_tolerance=0.0016)
    assert (strict.reached, strict.allowed_error, strict.ties_within_tolerance) == (0, 0.0016, True)
    assert singles(absolute_tolerance=0.0016, reference_energy=plain.best_energy).reached == 4
    above = singles(reference_energy=plain.best_energy + 0.25)
    assert (above.reached, above.absolute_error) == (0, pytest.approx(-0.25))
    assert above.finding.startswith("Training ends 0.25 below the reference energy")
    assert "no run can reach it" in singles(reference_energy=-4).warnings[0]


def test_one_hot_blocks_are_a_sector_of_a_diagonal_cost_but_a_stuck_bit_is_not():
    circuit = hopping(7, [0, 3], [(0, 1), (1, 2), (3, 4), (4, 5)])
    found = train(circuit, "Z0 + 2 Z1 + 3 Z2 + Z3 + 2 Z4 + 4 Z5 + Z6")
    assert found.sector.values == {"N": 2, "N(0 1 2)": 1, "N(3 4 5)": 1}
    assert found.ground_energy == pytest.approx(14 - 2 * 3 - 2 * 4)
    stuck = train(QuantumCircuit(2).compose(hea(1, 1), [0]), "Z0 + Z1")
    assert (stuck.sector, stuck.ground_energy) == (None, -2)
    stuck = train(hea(2, 1, None, ("rz",)), "X0 + Z1")
    assert (stuck.sector, stuck.symmetries) == (None, [])


def test_a_forgotten_reference_state_does_not_pass_for_success():
    found = train(hopping(4, [], [(0, 2), (1, 3)]), HEH)
    assert (found.sector, found.reached) == (None, 0)
    assert "Check how its first state is prepared" in found.warnings[-1]


def test_a_slight_leak_or_field_is_no_symmetry():
    leaky = hopping(4, [0, 1], [(0, 1), (1, 2), (2, 3)])
    assert train(leaky, "preset:heisenberg").sector.values == {"N": 2, "Sz": 0}
    assert train(leaky, "X0 X1 + Y0 Y1 + X1 X2 + Y1 Y2 + X2 X3 + Y2 Y3 + 0.01 X0").sector is None
    leaky.rx(0.002, 0)
    assert train(leaky, "preset:heisenberg").sector is None


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"sector": "two electrons"}, "where NAME=VALUE belongs"),
        ({"sector": "S=0"}, "does not conserve. Choose from N, Sz"),
        ({"sector": "X0=1"}, "does not conserve"),
        ({"sector": "N=5"}, "no state has those values"),
        ({"sector": "N=2,Sz=1/2"}, "no state has those values"),
        ({"sector": "N=2,N=3"}, "names N twice"),
        ({"sector": "Z0 Z2=0"}, "Give +1 or -1"),
        ({"absolute_tolerance": 0}, "must be above 0"),
        ({"reference_energy": 1e300}, "must be within"),
    ],
)
def test_a_bad_goal_is_refused_with_the_fix(settings, words):
    with pytest.raises(QassayError) as caught:
        train(singles_and_doubles(), HEH, **settings)
    assert caught.value.code == "invalid_request"
    assert words in caught.value.message


@pytest.mark.parametrize("seed", range(8))
def test_a_circuits_sector_has_every_stabilizer_that_qiskit_finds(seed):
    circuit = random_pauli_circuit(np.random.default_rng(seed), 3, 2)
    states = [qiskit_state(circuit, point) for point in draw_points(2, 2, "uniform", 5)]
    strings = [Pauli("".join(letters)) for letters in itertools.product("IXYZ", repeat=3)]
    count = sum(all(abs(s.expectation_value(p)) > 1 - 1e-9 for s in states) for p in strings)
    found = expressibility(circuit)
    assert found.dimension == (8 // count if count < 8 else 2**found.qubit_count)


def test_a_deep_conserving_circuit_is_haar_random_in_its_sector():
    circuit = QuantumCircuit(4)
    circuit.x([0, 1])
    circuit.compose(excitation_preserving(4, mode="fsim", reps=6), inplace=True)
    found = expressibility(circuit)
    assert (found.sector, found.dimension) == ({"N": 2}, 6)
    assert found.divergence < 0.03 < 0.3 < found.whole_divergence


def test_idle_qubits_change_neither_expressibility_nor_entanglement():
    small, padded = hea(3, 2), QuantumCircuit(7)
    padded.compose(small, [1, 3, 4], inplace=True)
    padded.x(0)
    padded.h(5)
    padded.rz(small.parameters[0], 6)
    assert expressibility(padded).divergence == pytest.approx(expressibility(small).divergence)
    assert expressibility(padded).dimension == 8
    wide, narrow = (analyze_entanglement(lowered(c), 50, 0, Resources()) for c in (padded, small))
    assert (wide.mean, wide.haar_mean) == pytest.approx((narrow.mean, narrow.haar_mean))
    assert wide.warnings == ["4 of the 7 qubits are idle. Only the other 3 are counted."]


def test_a_sector_is_found_where_an_angle_is_often_undefined():
    circuit = ising_layers(3, 1)
    circuit.rx(Parameter("u").arcsin() + sum(ParameterVector("v", 3)).log(), 0)
    options = {"init": "0.2..0.4", "settings": {"training": {"steps": 1}}}
    assert analyze(circuit, "preset:tfim", "training", **options).training.sector.dimension == 4


@pytest.mark.parametrize("seed", range(12))
def test_stabilizers_are_those_that_trying_every_string_finds(seed):
    # A Clifford hides one turned qubit among three that are fixed, or else it leaves them apart.
    circuit = QuantumCircuit(4)
    circuit.u(*np.random.default_rng(seed).uniform(0, 6, 3), seed % 4)
    circuit.append(random_clifford(2 + seed % 3, seed), range(2 + seed % 3))
    state = Statevector(circuit)
    labels = map("".join, itertools.product("IXYZ", repeat=4))
    expected = [
        pauli.Pauli.from_letters(label, [3, 2, 1, 0])
        for label in labels
        if abs(state.expectation_value(Pauli(label))) > 1 - 1e-9
    ]
    assert stabilizing_part(all_strings(4), state.data[None]) == canonical(expected)
