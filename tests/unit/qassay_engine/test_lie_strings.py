"""Algebras of Pauli strings, against brute-force closure and closed forms."""

import random
from collections import Counter
from itertools import product

import numpy as np
import pytest

from qassay_engine.lie import binary, strings
from qassay_engine.lie.budget import TimeBudget
from qassay_engine.lie.strings import string_algebra
from qassay_engine.pauli import Pauli
from support import lie_oracles as oracle


def pauli(word):
    return Pauli.from_letters(word, range(len(word)))


def chain(n, *words):
    return [
        Pauli.from_letters(word, range(q, q + len(word)))
        for word in words
        for q in range(n - len(word) + 1)
    ]


def random_words(rng, n):
    """Generators of one of four sorts, since uniform ones nearly always give su(2^n)."""
    sort = rng.randrange(4)
    count = rng.randint(1, 2 * n + 3)
    if sort == 0:
        return ["".join(rng.choices("IXYZ", k=n)) for _ in range(count)]
    if sort == 1:
        return ["".join(rng.choices("IXYZ", [5, 1, 1, 1], k=n)) for _ in range(count)]
    spare = rng.randint(0, min(2, n - 1))
    core = n - spare
    if sort == 2:
        modes = ["Z" * q + letter + "I" * (core - q - 1) for q in range(core) for letter in "XY"]
        modes.append("Z" * core)
        words = [oracle.times(*rng.sample(modes, 2)) for _ in range(count)]
    else:
        words = ["".join(rng.choices("IXYZ", k=core)) for _ in range(2 * count)]
        words = [word for word in words if word.count("Y") % 2] or words
    return [word + "".join(rng.choices("IZ", [3, 1], k=spare)) for word in words]


def ideal_dimensions(algebra):
    return sorted(simple.dimension for simple, copies in algebra.ideals for _ in range(copies))


@pytest.mark.parametrize(("n", "sets"), [(1, 30), (2, 400), (3, 1200), (4, 1200), (5, 200)])
def test_random_generators_agree_with_brute_force(n, sets):
    rng = random.Random(n)
    everything = ["".join(word) for word in product("IXYZ", repeat=n)]
    paulis = {word: pauli(word) for word in everything}
    series = Counter()
    for _ in range(sets):
        words = random_words(rng, n)
        algebra = string_algebra(paulis[word] for word in words)
        closure = oracle.string_closure(words)
        assert algebra.dimension == len(closure), words
        assert sorted(algebra.basis()) == sorted(paulis[word] for word in closure), words
        assert {word for word in everything if paulis[word] in algebra} == closure, words
        diagonal = sum(not word.strip("IZ") for word in closure)
        in_centre = sum(not string.x for string in algebra.centre)
        assert in_centre + sum(c.diagonal_count() for c in algebra.components) == diagonal, words
        if 0 < len(closure) <= 300:
            found = len(algebra.centre), ideal_dimensions(algebra)
            assert found == oracle.string_ideal_dimensions(closure), words
        series.update(simple.series for simple, _ in algebra.ideals)
    assert n < 3 or set(series) == {"su", "so", "sp"}


def test_simple_ideals_agree_with_dense_matrices():
    rng = random.Random(0)
    checked = 0
    while checked < 120:
        words = random_words(rng, rng.choice([2, 3, 4]))
        algebra = string_algebra(map(pauli, words))
        if 0 < algebra.dimension <= 42:
            basis = oracle.dense_closure([oracle.matrix(word) for word in words])
            centre, ideals = oracle.dense_ideals(basis)
            assert len(algebra.centre) == centre, words
            assert ideal_dimensions(algebra) == sorted(map(len, ideals)), words
            checked += 1


@pytest.mark.parametrize("n", [3, 4, 5, 20, 1024])
def test_the_ising_chain_gives_so_2n(n):
    algebra = string_algebra(chain(n, "ZZ", "X"))
    assert (algebra.name, algebra.dimension) == (f"so({2 * n})", n * (2 * n - 1))


@pytest.mark.parametrize(
    ("words", "name"),
    [
        # Wiersema, Kökcü, Kemper and Bakalov, arXiv:2309.05690, at n = 8.
        (["XX"], "7*u(1)"),
        (["XY"], "so(8)"),
        (["XY", "YX"], "so(8) + so(8)"),
        (["XX", "YY", "ZZ"], "su(64) + su(64) + su(64) + su(64)"),
        (["XY", "YZ"], "su(64) + su(64)"),
        (["XY", "XZ"], "sp(64)"),
        (["XY", "YX", "YZ", "ZY"], "so(256)"),
        (["ZZ", "Y", "Z"], "su(256)"),
    ],
)
def test_spin_chains_have_their_published_names(words, name):
    assert string_algebra(chain(8, *words)).name == name


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ([], "0"),
        (["II"], "0"),
        (["X", "Y", "Z"], "su(2)"),
        (["ZI", "IZ", "XX"], "su(2) + su(2)"),
        (["XI", "ZI", "IX", "IZ", "ZZ"], "su(4)"),
        (["XII", "ZII", "IZZ"], "su(2) + u(1)"),
    ],
)
def test_small_algebras_are_named_by_their_simple_ideals(words, name):
    assert string_algebra(map(pauli, words)).name == name


def test_wide_algebras_have_exact_dimensions():
    full = string_algebra(chain(1024, "ZZ", "Y", "Z"))
    assert (full.name, full.dimension) == ("su(2^1024)", 4**1024 - 1)
    star = string_algebra([Pauli(x=1), *(Pauli(z=1 | 1 << q) for q in range(1, 102))])
    assert (star.name, star.dimension) == ("2^100*su(2)", 3 * 2**100)
    ring = string_algebra([*chain(100, "ZZ", "X"), Pauli(z=1 | 1 << 99)])
    assert ring.name == "so(200) + so(200)"


def test_stages_and_array_products_change_nothing(monkeypatch):
    monkeypatch.setattr(strings, "_FIRST_STAGE", 2)
    monkeypatch.setattr(binary, "_MOST_LETTERS_BY_HAND", 0)
    rng = random.Random(7)
    for _ in range(200):
        words = random_words(rng, 4)
        expected = sorted(map(pauli, oracle.string_closure(words)))
        assert sorted(string_algebra(map(pauli, words)).basis()) == expected, words


def test_the_graph_of_many_dense_strings_is_right():
    letters = np.random.default_rng(1).choice(list("IXYZ"), (600, 203))
    words = ["".join(row) for row in letters]
    rows = binary.anticommutation_rows([pauli(word) for word in words], 203, TimeBudget())
    for i in (0, 255, 256, 599):
        assert rows[i] == sum(oracle.clash(words[i], word) << j for j, word in enumerate(words))
