"""Algebras of Pauli sums: exact dimensions, simple ideals, and honest limits."""

import itertools
import math
import random

import numpy as np
import pytest

from qassay_engine.lie import budget, modular
from qassay_engine.lie.budget import TimeBudget
from qassay_engine.lie.decomposition import decompose
from qassay_engine.pauli import Pauli
from support import lie_oracles as oracle
from support.lie_circuits import analyze, evolutions, free, gate, heisenberg, qaoa


def ring(n):
    return {(q, (q + 1) % n): 1.0 for q in range(n)}


def cut(edges):
    return {Pauli(z=1 << a | 1 << b): weight for (a, b), weight in edges.items()}


def dense_dimension(sums):
    generators = [sum(w * oracle.matrix(word) for word, w in terms.items()) for terms in sums]
    return len(oracle.dense_closure(generators))


@pytest.mark.parametrize("n", [4, 7, 20])
def test_qaoa_on_a_ring_has_its_closed_form(n):
    # Allcock, Santha, Yuan and Zhang, arXiv:2407.12587: n - 1 copies of su(2), and a centre of 2.
    algebra = analyze(n, qaoa(n, ring(n)), cut(ring(n)))
    assert (algebra.dimension, algebra.centre_dimension) == (3 * n - 1, 2)
    assert [str(ideal.simple) for ideal in algebra.simple_ideals] == ["su(2)"] * (n - 1)
    assert float(algebra.predicted_variance) == pytest.approx(2 * (n - n % 2) / 3)
    assert algebra.upper_bound_reason is None


def test_qaoa_on_a_complete_graph_has_its_closed_form():
    # The same paper, for even n.
    n = 6
    algebra = analyze(n, qaoa(n, dict.fromkeys(itertools.combinations(range(n), 2), 1.0)))
    assert algebra.dimension == (n**3 + 6 * n**2 + 2 * n + 12) // 12


def test_hopping_across_machine_words_gives_the_unitary_algebra():
    qubits = [0, 63, 64, 130]
    gates = [gate("rz", q, angle=free(k)) for k, q in enumerate(qubits)]
    for k, pair in enumerate(itertools.pairwise(qubits), 4):
        gates += [gate("rxx", *pair, angle=free(k)), gate("ryy", *pair, angle=free(k))]
    assert analyze(131, gates).name == "su(4) + u(1)"


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_the_qubits_changes_nothing(seed):
    edges = {(0, 1): 1.0, (1, 2): 0.7, (2, 3): 0.7, (3, 4): 1.0}
    order = random.Random(seed).sample(range(5), 5)
    moved = {(order[a], order[b]): weight for (a, b), weight in edges.items()}
    first, second = (analyze(5, qaoa(5, e), cut(e)) for e in (edges, moved))
    assert (first.dimension, first.name) == (second.dimension, second.name)
    assert float(first.predicted_variance) == pytest.approx(float(second.predicted_variance))


@pytest.mark.parametrize(
    "weights",
    [(0.3, 0.1 + 0.2), (math.cos(math.pi / 4), math.sin(math.pi / 4)), (math.e, math.exp(1))],
)
def test_weights_that_are_equal_up_to_rounding_are_equal(weights):
    a, b = weights
    sums = [{"ZII": a, "IZI": b, "IIZ": 1}, {"XII": 1, "IXI": 1, "IIX": 1}]
    algebra = analyze(3, evolutions(sums))
    assert (algebra.name, algebra.upper_bound_reason) == ("su(2) + su(2)", None)


def test_weights_that_differ_slightly_are_not_equal():
    sums = [{"ZI": 1, "IZ": 1.0001}, {"XI": 1, "IX": 1}]
    assert analyze(2, evolutions(sums)).dimension == 6


def test_a_hidden_relation_among_irrational_weights_is_found():
    # The field on qubit 0 is 1 + sqrt(2) where Z1 = 1, which is the field on qubit 2.
    sums = [{"ZII": 1, "ZZI": math.sqrt(2), "IIZ": 1 + math.sqrt(2)}, {"XII": 1, "IIX": 1}]
    algebra = analyze(3, evolutions(sums))
    assert (algebra.name, algebra.upper_bound_reason) == ("su(2) + su(2)", None)
    assert algebra.dimension == dense_dimension(sums)


@pytest.mark.parametrize(
    "angles", [(math.pi / 4, math.pi / 4), (0.3, 0.6), (math.sqrt(2), math.sqrt(3))]
)
def test_fixed_rotations_that_undo_each_other_leave_no_trace(angles):
    a, b = angles
    turns = [gate("ry", 0, angle=a), gate("ry", 1, angle=a + b), gate("ry", 0, angle=b)]
    both = [gate("rz", 0, angle=free(0)), gate("rz", 1, angle=free(0))]
    again = [gate("rz", 0, angle=free(1)), gate("rz", 1, angle=free(1))]
    algebra = analyze(2, [*both, *turns, *again])
    assert (algebra.name, algebra.upper_bound_reason) == ("su(2)", None)


def test_hashed_columns_give_the_same_dimension():
    # A limit of 66 leaves room for about 200 columns, and the algebra has about 1,000 strings.
    sums = [
        {("I" * q + p * 2).ljust(6, "I"): 1 for q in range(parity, 5, 2) for p in "XYZ"}
        for parity in (0, 1)
    ]
    algebra = analyze(6, heisenberg(6), max_dimension=66)
    assert (algebra.status, algebra.dimension) == ("complete", dense_dimension(sums))


def test_max_dimension_gives_a_lower_bound_and_an_enclosing_algebra():
    algebra = analyze(10, heisenberg(10), max_dimension=40)
    assert (algebra.status, algebra.reason) == ("truncated", "max_dimension")
    assert (algebra.dimension, algebra.dimension_lower_bound) == (None, 40)
    assert algebra.enclosing.dimension == 4 * (4**8 - 1)
    assert algebra.name is algebra.abelian is algebra.predicted_variance is None


def test_running_out_of_time_at_any_point_leaves_only_true_statements(monkeypatch):
    whole = analyze(5, qaoa(5, ring(5)), cut(ring(5)))
    seen = set()
    for ticks in itertools.count(1, 3):
        monkeypatch.setattr(budget, "monotonic", itertools.count().__next__)
        algebra = analyze(5, qaoa(5, ring(5)), cut(ring(5)), time_budget_s=ticks)
        assert algebra.dimension_lower_bound <= whole.dimension
        assert algebra.dimension == (whole.dimension if algebra.status == "complete" else None)
        assert algebra.name in (None, whole.name)
        seen.add((algebra.reason, algebra.name))
        if algebra.predicted_variance is not None:
            break
        assert algebra.prediction_note
    assert algebra.predicted_variance == whole.predicted_variance
    assert seen == {("time_budget", None), (None, None), (None, whole.name)}


def test_running_out_of_memory_gives_a_lower_bound(monkeypatch):
    monkeypatch.setattr(modular, "MEMORY_LIMIT_BYTES", 20_000)
    algebra = analyze(6, heisenberg(6))
    assert (algebra.status, algebra.reason) == ("truncated", "memory_limit")
    assert 2 < algebra.dimension_lower_bound < 66


def test_progress_can_stop_the_analysis(monkeypatch):
    monkeypatch.setattr(budget, "monotonic", itertools.count().__next__)

    def cancel(fraction, message):
        assert 0 < fraction < 1
        if "elements" in message:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        analyze(10, heisenberg(10), progress=cancel)


@pytest.mark.parametrize("name", ["so(7)", "sp(3)", "so(8)", "su(5)"])
def test_simple_algebras_are_named_by_their_roots(name):
    # so(7) and sp(3) have the same dimension and rank.
    rng, size = np.random.default_rng(0), int(name[3]) * (2 if name.startswith("sp") else 1)
    raw = rng.normal(size=(2, size, size)) + 1j * rng.normal(size=(2, size, size))
    generators = raw + raw.conj().transpose(0, 2, 1)
    if not name.startswith("su"):
        form = np.kron([[0, 1], [-1, 0]], np.eye(3)) if name == "sp(3)" else np.eye(size)
        generators = generators - form @ generators.transpose(0, 2, 1) @ form.T
    basis = oracle.dense_closure(list(generators))
    actions = [
        np.einsum("iab,jba->ij", 1j * (g @ basis - basis @ g), basis).real for g in generators
    ]
    found = decompose(np.array(actions), TimeBudget())
    assert [str(simple) for simple, _ in found.ideals] == [name]
