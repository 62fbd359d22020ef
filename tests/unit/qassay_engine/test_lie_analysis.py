"""The Lie analysis of whole circuits, against dense matrices and closed forms."""

import math
import random
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from qassay_engine.angles import Expressions
from qassay_engine.circuit import STATE, Gate
from qassay_engine.lie import summarize_lie
from qassay_engine.pauli import Pauli
from support import lie_oracles as oracle
from support.lie_circuits import analyze, evolutions, free, gate, layered, lowered


def observable_of(terms):
    return {Pauli.from_letters(word, range(len(word))): value for word, value in terms.items()}


def dense(terms):
    return sum(value * oracle.matrix(word) for word, value in terms.items())


def random_circuit(rng, n):
    """Every sort of gate, sharing and offset, few enough to leave the algebra small."""
    gates, parameters = [], 0
    for _ in range(rng.randint(2, 8)):
        qubits = rng.sample(range(n), n)
        if rng.random() < 0.3:
            name = rng.choice(["h", "s", "t", "t", "cx", "cz", "ch", "ccx"][: 8 if n > 2 else 7])
            gates.append(gate(name, *qubits[: 1 + name.count("c")]))
            continue
        name = rng.choice(["rx", "ry", "rz", "rzz", "rxx", "ryy", "crz", "cry", "cp"])
        qubits = qubits[: 1 if name in ("rx", "ry", "rz") else 2]
        angle = rng.choice([0.3, 0.6, math.pi / 3, math.sqrt(2), -math.sqrt(2)])
        if not parameters or rng.random() < 0.8:
            parameters += not parameters or rng.random() < 0.7
            scale = rng.choice([1, 1, -1, 2, 0.7, math.sqrt(3)])
            angle = free(parameters - 1, scale, rng.choice([0, 0, 0, 0.4, math.pi / 2]))
        gates.append(gate(name, *qubits, angle=angle))
    return gates, parameters


def check_against_dense(algebra, basis, observable, state):
    assert algebra.dimension == len(basis)
    size = len(state)
    density = np.outer(state, state.conj())
    for operator, purity, inside in [
        (observable, algebra.purities.observable, algebra.purities.observable_in_algebra),
        (density, algebra.purities.state, algebra.purities.state_in_algebra),
    ]:
        expected = oracle.purity(basis, operator)
        whole = np.linalg.norm(operator) ** 2 - abs(np.trace(operator)) ** 2 / size
        assert float(purity) == pytest.approx(expected, abs=1e-8)
        assert inside == (abs(expected - whole) < 1e-8)
    centre, ideals = oracle.dense_ideals(basis)
    assert (algebra.centre_dimension, algebra.abelian) == (centre, not ideals)
    expected = [(len(b), oracle.purity(b, observable), oracle.purity(b, density)) for b in ideals]
    found = [
        (i.simple.dimension, float(i.purity_observable), float(i.purity_state))
        for i in algebra.simple_ideals
    ]
    assert len(found) == len(expected)
    for row in expected:
        found.remove(pytest.approx(row, abs=1e-7))
    if ideals and (algebra.purities.observable_in_algebra or algebra.purities.state_in_algebra):
        variance = sum(a * b / dimension for dimension, a, b in expected)
        assert float(algebra.predicted_variance) == pytest.approx(variance, abs=1e-7)
    else:
        assert algebra.predicted_variance is None


@pytest.mark.parametrize("n", [2, 3])
def test_random_circuits_agree_with_the_definition(n):
    rng = random.Random(n)
    seen = Counter()
    for _ in range(200):
        gates, parameters = random_circuit(rng, n)
        if not parameters:
            continue
        terms = {"".join(rng.choices("IXYZ", k=n)): rng.uniform(-1, 1) for _ in range(2)}
        algebra = analyze(n, gates, observable_of(terms))
        try:
            unitary, basis = oracle.circuit_algebra(n, gates, parameters)
        except FloatingPointError:
            continue
        seen[algebra.path, bool(algebra.upper_bound_reason)] += 1
        if algebra.upper_bound_reason:
            assert algebra.dimension >= len(basis), gates
            assert algebra.predicted_variance is None
        elif len(basis):
            observable = unitary.conj().T @ dense(terms) @ unitary
            check_against_dense(algebra, basis, observable, np.eye(2**n)[0])
    assert seen["pauli_strings", False] > 20
    assert seen["pauli_sums", False] > 60


@pytest.mark.parametrize("prepared", [False, True])
def test_purities_in_each_copy_of_a_simple_ideal(prepared):
    rng, n = random.Random(1), 4
    several = 0
    for _ in range(60):
        words = [
            "".join(rng.choices("IXYZ", k=1) + rng.choices(rng.choice(["IZ", "IY"]), k=1))
            + rng.choice(["II", "XX", "YY", "ZZ"])
            for _ in range(4)
        ]
        closure = sorted(oracle.string_closure(words))
        if not 0 < len(closure) <= 48:
            continue
        terms = {word: rng.uniform(-1, 1) for word in closure}
        gates, state = evolutions({word: 1} for word in words), np.eye(2**n)[0]
        if prepared:
            part = np.array([complex(rng.gauss(0, 1), rng.gauss(0, 1)) for _ in range(4)])
            part /= np.linalg.norm(part)
            gates.insert(0, Gate(STATE, (3, 0), array=part))
            state = np.zeros(2**n, complex)
            state[[0b0000, 0b1000, 0b0001, 0b1001]] = part
        algebra = analyze(n, gates, observable_of(terms))
        basis = np.array([oracle.matrix(word) / 4 for word in closure])
        check_against_dense(algebra, basis, dense(terms), state)
        several += len(algebra.simple_ideals) > len(algebra.purities.components)
    assert several > 10


def test_a_component_with_two_simple_ideals_has_variance_four_thirds():
    algebra = analyze(2, evolutions([{"ZI": 1}, {"IZ": 1}, {"XX": 1}]), "Z0 + Z1")
    assert algebra.predicted_variance == Fraction(4, 3)
    assert (algebra.name, algebra.label) == ("su(2) + su(2)", "so(4)")


@pytest.mark.parametrize(
    ("sums", "terms"),
    [
        ([{"ZI": 1}, {"IZ": 1}, {"XX": 1}], {"ZI": 1, "IZ": 1}),
        (
            [{word: 1} for word in ("XXI", "IXX", "XIX", "ZII", "IZI", "IIZ")],
            {"ZII": 1, "XXI": 0.5, "IYY": -0.7},
        ),
        (
            [{"XXI": 1, "IXX": 1, "XIX": 1}, {"ZII": 1, "IZI": 1, "IIZ": 1}],
            {"XXI": 1, "IXX": 1, "XIX": 1},
        ),
    ],
)
def test_the_prediction_is_a_deep_circuits_variance(sums, terms):
    n = len(next(iter(terms)))
    algebra = analyze(n, evolutions(sums), observable_of(terms))
    measured, error = oracle.deep_variance(
        [dense(s) for s in sums], dense(terms), np.eye(2**n)[0], layers=30, draws=6000, seed=0
    )
    assert error < 0.03 * measured
    assert float(algebra.predicted_variance) == pytest.approx(measured, abs=4 * error)


def test_the_widest_circuit_has_the_haar_variance_exactly():
    algebra = analyze(1024, layered(1024, 4), "Z0")
    assert (algebra.name, algebra.family) == ("su(2^1024)", "su")
    assert algebra.predicted_variance == Fraction(1, 2**1024 + 1)
    assert algebra.purities.observable == 2**1024


def test_the_ising_chain_has_variance_one_over_2n_minus_1():
    n = 200
    gates = [gate("rz", q, angle=free(q)) for q in range(n)]
    gates += [gate("rxx", q, q + 1, angle=free(n + q)) for q in range(n - 1)]
    algebra = analyze(n, gates, "Z7", max_dimension=1)
    assert (algebra.label, algebra.family) == ("so(400)", "free_fermion")
    assert algebra.predicted_variance == Fraction(1, 2 * n - 1)


def test_a_matching_dimension_alone_does_not_name_a_family():
    # so(8), the free-fermion algebra on four qubits, has 28 dimensions too.
    words = ["XIII", "ZIII", "ZZII", "ZIZI", "ZIIZ", "IZII", "IIZI", "IIIZ", "IZZZ"]
    algebra = analyze(4, evolutions({word: 1} for word in words))
    assert (algebra.dimension, algebra.name) == (28, "8*su(2) + u(1) + u(1) + u(1) + u(1)")
    assert algebra.family == algebra.label == "other"


def test_rotations_that_share_a_parameter_without_commuting_are_an_upper_bound():
    algebra = analyze(1, [gate("rx", 0, angle=free(0)), gate("rz", 0, angle=free(0))])
    assert (algebra.name, algebra.abelian) == ("su(2)", False)
    assert "RX" in algebra.upper_bound_reason
    assert (algebra.predicted_variance, algebra.simulability) == (None, "unknown")


def test_groups_that_each_block_the_other_are_not_merged():
    a, b = free(0), free(1)
    crossed = [
        gate(*g, angle=t)
        for g, t in [(("rx", 0), a), (("rz", 0), b), (("rz", 1), b), (("rx", 1), a)]
    ]
    assert analyze(2, crossed).upper_bound_reason
    brick = [crossed[0], crossed[1], crossed[3], crossed[2]]
    algebra = analyze(2, brick)
    assert (algebra.name, algebra.upper_bound_reason) == ("su(2)", None)


@pytest.mark.parametrize(
    ("second", "independent"),
    [
        (lambda f, a, b: f("subtract", a, b), True),
        (lambda f, a, b: f("multiply", a, b), True),
        (lambda f, a, b: f("sin", f("add", b, a)), False),
        (lambda f, a, b: f("sign", a), False),
    ],
)
def test_angles_count_as_free_only_if_they_vary_independently(second, independent):
    expressions = Expressions(2)
    first = expressions.apply("add", free(0), free(1))
    gates = [
        gate("rx", 0, angle=first),
        gate("rx", 1, angle=second(expressions.apply, free(0), free(1))),
    ]
    algebra = analyze(2, gates, expressions=expressions)
    assert (algebra.dimension, algebra.upper_bound_reason is None) == (2, independent)


def test_a_gate_with_many_controls_is_one_generator():
    controls = ((1, True), (2, False), (3, True))
    gates = [gate("h", 1), gate("rx", 0, angle=free(0)), Gate("ry", (0,), (free(1),), controls)]
    algebra = analyze(4, gates)
    unitary, basis = oracle.circuit_algebra(4, gates, 2)
    check_against_dense(
        algebra, basis, unitary.conj().T @ oracle.matrix("ZIII") @ unitary, np.eye(16)[0]
    )


def test_too_many_controls_are_refused_with_the_gate_named():
    controls = tuple((q, True) for q in range(1, 13))
    algebra = analyze(13, [Gate("ry", (0,), (free(0),), controls, line=7)])
    assert (algebra.status, algebra.dimension) == ("unsupported", None)
    assert "line 7" in algebra.reason
    assert algebra.generator_count is algebra.path is None


def test_t_gates_and_controlled_rotations_keep_a_wide_circuit_exact():
    n = 100
    gates = layered(n, 1)
    gates += [gate("t", q) for q in range(n)]
    gates += [gate("crx", q, q + 1, angle=free(2 * n + q)) for q in range(n - 1)]
    algebra = analyze(n, gates)
    assert (algebra.name, algebra.upper_bound_reason) == ("su(2^100)", None)
    assert algebra.predicted_variance == Fraction(1, 2**n + 1)


def test_a_product_state_is_measured_at_any_width():
    n, angle = 40, 0.3
    gates = [gate("ry", q, angle=angle) for q in range(n)]
    gates += [gate("rz", q, angle=free(q)) for q in range(n)]
    algebra = analyze(n, gates)
    assert algebra.path == "pauli_strings"
    assert float(algebra.purities.state * 2**n) == pytest.approx(n * math.cos(angle) ** 2)


def test_a_state_that_is_out_of_reach_gives_no_purity_and_says_why():
    n = 20
    gates = [
        gate("Y" * n, *range(n), angle=0.3),
        gate("rx", 0, angle=free(0)),
        gate("rz", 0, angle=free(1)),
    ]
    algebra = analyze(n, gates)
    assert (algebra.name, algebra.purities.observable_in_algebra) == ("su(2)", True)
    assert algebra.purities.state is algebra.predicted_variance is None
    assert "20 qubits" in algebra.prediction_note


def test_a_circuit_without_parameters_is_trivial():
    algebra = analyze(2, [gate("h", 0), gate("t", 0)])
    assert (algebra.status, algebra.dimension, algebra.path) == ("complete", 0, "none")
    assert algebra.label == "trivial"


def test_the_summary_shows_a_large_ideal_outside_the_families():
    gates = layered(12, 4, entangler="cx")
    summary = summarize_lie(lowered(13, gates), time_budget_s=600)
    assert (summary.family, str(summary.largest_ideal)) == ("other", "su(4096)")


def test_the_summary_names_an_algebra_far_above_max_dimension():
    summary = summarize_lie(lowered(12, layered(12, 4)), max_dimension=4096, time_budget_s=600)
    assert (summary.status, summary.label, summary.dimension) == ("complete", "su(4096)", 4**12 - 1)
