"""The estimator's groups of terms, and their moments, against the plain definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsolve._circuits.pauli_groups import TermGroup, group_terms


def commute_on_each_qubit(p, q):
    return all(a == b or "I" in (a, b) for a, b in zip(p, q, strict=True))


@given(st.lists(st.text("IXYZ", min_size=4, max_size=4), unique=True, max_size=30))
def test_a_term_joins_the_first_group_whose_terms_it_commutes_with_which_then_comes_last(terms):
    expected = []
    for term in terms:
        fitting = [g for g in expected if all(commute_on_each_qubit(term, other) for other in g)]
        group = expected.pop(expected.index(fitting[0])) if fitting else []
        expected.append([*group, term])
    assert [list(group.terms) for group in group_terms(dict.fromkeys(terms, 2))] == expected


def test_the_moments_of_a_large_group_are_those_of_its_shots():
    rng = np.random.default_rng(0)
    terms = {"".join(letters): rng.normal() for letters in rng.choice([*"IZ"], (600, 16))}
    outcomes, counts = rng.integers(0, 2, (4000, 16), np.uint8), rng.integers(1, 4, 4000)
    shots = 1.0 - 2.0 * outcomes.repeat(counts, axis=0)
    values = np.array([c * shots[:, [x == "Z" for x in t]].prod(axis=1) for t, c in terms.items()])
    expected = values.sum(axis=0).mean(), values.sum(axis=0).var()
    assert TermGroup("Z" * 16, terms).moments(outcomes, counts) == pytest.approx(expected)
