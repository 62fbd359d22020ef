"""Two energies that the ground energy lies between, for observables too wide to diagonalize."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from math import fsum, sqrt

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph

from qassay_engine.arrays import Floats, Integers
from qassay_engine.compiling import kernel
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum, bits, support_of
from qassay_engine.wide.states.blocks import letter_at

_RESTARTS = 8
# The search reads about this many letters, within these bounds on each restart's sweeps.
_SEARCH_WORK = 3e8
_LEAST_SWEEPS, _MOST_SWEEPS = 20, 1000
# An odd size bounds antiferromagnetic chains better than the even sizes on either side.
_CLUSTER_QUBITS = 7
# The relaxation ends in a dense eigenvalue problem, which takes about 0.4 s at this size.
_MAX_RELAXED_SIZE = 2000
_RELAXED_RANK, _RELAXED_STEPS = 16, 300
# Bounds are lowered by this share of the summed weights, which is far more than rounding adds.
_ROUNDING = 1e-11


def product_state_energy(observable: PauliSum, seed: int) -> float:
    """Returns the lowest energy that annealing finds among product states.

    If the observable is diagonal, that is the energy of a bit string.

    Examples:
        >>> product_state_energy({IDENTITY: 1.0, Pauli(z=3): 2.0, Pauli(z=1): 0.5}, seed=0)
        -1.5
    """
    return best_product_state(observable, seed)[0]


def best_product_state(observable: PauliSum, seed: int) -> tuple[float, PauliSum]:
    """Returns that energy, and the state's mean of each single letter that is not 0."""
    constant, terms = _constant_and_terms(observable)
    if not terms:
        return constant, {}
    places = _breadth_first_places(terms)
    # Each qubit has three components in a row: those of its Bloch vector along X, Z and Y.
    strings = [[3 * places[q] + letter - 1 for q, letter in _letters(pauli)] for pauli in terms]
    starts = np.cumsum([0, *map(len, strings)])
    components, weights = np.concatenate(strings), np.array(list(terms.values()))
    shape = len(terms), 3 * len(places)
    users = sparse.csr_array((np.ones(len(components)), components, starts), shape).tocsc()
    user_starts, user_terms = users.indptr.astype(np.int64), users.indices.astype(np.int64)
    is_used = np.diff(user_starts) > 0
    unit = abs(weights).max()
    scaled = weights / unit

    hot = 0.7 * sqrt((users.T @ scaled**2).max())
    cold = 0.3 * max(np.quantile(abs(scaled), 0.1), 1e-4)
    sweep_work = sum(len(string) * (len(string) + 2) for string in strings) + 10 * shape[1]
    sweep_count = int(np.clip(_SEARCH_WORK / _RESTARTS / sweep_work, _LEAST_SWEEPS, _MOST_SWEEPS))
    temperatures = np.append(np.geomspace(hot, cold, sweep_count), np.zeros(sweep_count // 4))
    rng, ends = np.random.default_rng(seed), []
    # Annealing leaves walls between domains on long chains. The cold run avoids them, since its
    # first sweep fits each qubit to those before it.
    for schedule in [1e-6 * temperatures, *[temperatures] * _RESTARTS]:
        vectors = np.zeros(shape[1])
        for stage in np.array_split(schedule, _LEAST_SWEEPS):
            fields = np.zeros((len(stage), shape[1]))
            fields[:, is_used] = stage[:, None] * rng.normal(size=(len(stage), is_used.sum()))
            _align(starts, components, scaled, user_starts, user_terms, fields, vectors)
        ends.append((weights @ np.multiply.reduceat(vectors[components], starts[:-1]), vectors))
    energy, vectors = min(ends, key=lambda end: end[0])
    means = {
        Pauli((letter & 1) << qubit, (letter >> 1) << qubit): float(mean)
        for qubit, place in places.items()
        for letter in (1, 2, 3)
        if (mean := vectors[3 * place + letter - 1])
    }
    return constant + float(energy), means


def _breadth_first_places(terms: PauliSum) -> dict[int, int]:
    used = support_of(terms)
    pairs = np.array([pair for pauli in terms for pair in pairwise(bits(pauli.support))], np.int32)
    graph = sparse.csr_array(
        (np.ones(len(pairs)), tuple(pairs.reshape(-1, 2).T)), (used.bit_length(),) * 2
    )
    order = csgraph.reverse_cuthill_mckee(graph)[::-1].tolist()
    return {qubit: place for place, qubit in enumerate(q for q in order if used >> q & 1)}


@kernel
def _align(
    starts: Integers,
    components: Integers,
    weights: Floats,
    user_starts: Integers,
    user_terms: Integers,
    fields: Floats,
    vectors: Floats,
) -> None:
    """Turns each qubit against the terms' field on it, plus the noise in fields[sweep]."""
    for sweep in range(len(fields)):
        for first in range(0, len(vectors), 3):
            square = 0.0
            for own in range(first, first + 3):
                field = fields[sweep, own]
                for user in range(user_starts[own], user_starts[own + 1]):
                    term = user_terms[user]
                    product = weights[term]
                    for k in range(starts[term], starts[term + 1]):
                        product *= 1.0 if components[k] == own else vectors[components[k]]
                    field += product
                fields[sweep, own] = field
                square += field * field
            if square > 1e-200:
                for own in range(first, first + 3):
                    vectors[own] = -fields[sweep, own] / sqrt(square)


def energy_lower_bound(observable: PauliSum) -> float:
    """Returns an energy that no state goes below.

    It is the better of two proofs. Small clusters see quantum effects and short loops, and a
    relaxation of the terms on one or two qubits sees frustration across the whole graph.
    """
    constant, terms = _constant_and_terms(observable)
    short = {pauli: weight for pauli, weight in terms.items() if pauli.support.bit_count() <= 2}
    long = {pauli: weight for pauli, weight in terms.items() if pauli not in short}
    bound = _cluster_bound(terms)
    if short:
        bound = max(bound, _relaxed_bound(short) + _cluster_bound(long))
    return constant + bound - _ROUNDING * fsum(map(abs, terms.values()))


def _cluster_bound(terms: PauliSum) -> float:
    """Shares each term equally among the clusters that hold it, and sums their exact minima."""
    by_support: defaultdict[int, list[Pauli]] = defaultdict(list)
    couplings: defaultdict[int, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
    for pauli, weight in terms.items():
        if pauli.support.bit_count() <= _CLUSTER_QUBITS:
            by_support[pauli.support].append(pauli)
            for qubit in bits(pauli.support):
                for other in bits(pauli.support):
                    couplings[qubit][other] += abs(weight)
    members: dict[tuple[int, ...], list[Pauli]] = {}
    for qubit in couplings:
        cluster, supports = _cluster_around(qubit, couplings), [0]
        for member in cluster:
            supports += [support | 1 << member for support in supports]
        members[cluster] = [pauli for support in supports for pauli in by_support.get(support, ())]
    counts = Counter(pauli for held in members.values() for pauli in held)

    minima = [-abs(weight) for pauli, weight in terms.items() if pauli not in counts]
    lowest_eigenvalue = cache(_lowest_eigenvalue)
    for cluster, held in members.items():
        shares = tuple((_renumbered(p, cluster), terms[p] / counts[p]) for p in held)
        minima.append(lowest_eigenvalue(shares, len(cluster)))
    return fsum(minima)


def _cluster_around(qubit: int, couplings: Mapping[int, Mapping[int, float]]) -> tuple[int, ...]:
    """Grows a cluster by whichever qubit is most strongly coupled to it, or else was seen first."""
    cluster: list[int] = []
    pulls = {qubit: 0.0}
    while pulls and len(cluster) < _CLUSTER_QUBITS:
        cluster.append(max(pulls, key=pulls.__getitem__))
        del pulls[cluster[-1]]
        for other, strength in couplings[cluster[-1]].items():
            if other not in cluster:
                pulls[other] = pulls.get(other, 0.0) + strength
    return tuple(sorted(cluster))


def _renumbered(pauli: Pauli, qubits: tuple[int, ...]) -> Pauli:
    return Pauli(*(sum((mask >> q & 1) << k for k, q in enumerate(qubits)) for mask in pauli))


def _lowest_eigenvalue(terms: tuple[tuple[Pauli, float], ...], qubit_count: int) -> float:
    states = np.arange(1 << qubit_count)
    matrix = np.zeros((len(states), len(states)), complex)
    for (x, z), weight in terms:
        signs = (-1.0) ** np.bitwise_count(states & z)
        matrix[states ^ x, states] += weight * 1j ** (x & z).bit_count() * signs
    if not any(pauli.x for pauli, _ in terms):
        return float(matrix.diagonal().real.min())
    return float(np.linalg.eigvalsh(matrix if matrix.imag.any() else matrix.real)[0])


def _relaxed_bound(terms: PauliSum) -> float:
    """Returns the dual bound of Goemans and Williamson's relaxation, or -∞ if that is too large.

    In any state, the real parts of the correlations between 1 and the terms' letters form a
    positive matrix C with a unit diagonal. The energy is tr(JC), so for any diagonal matrix D it
    is at least tr(D) + size · (the lowest eigenvalue of J − D). Only the choice of D is heuristic.
    """
    indices = {(0, 0): 0}
    ends = [
        [indices.setdefault(letter, len(indices)) for letter in [*_letters(pauli), (0, 0)][:2]]
        for pauli in terms
    ]
    if (size := len(indices)) > _MAX_RELAXED_SIZE:
        return -np.inf
    unit = max(map(abs, terms.values()))
    halves = np.array(list(terms.values())) / unit / 2
    matrix = sparse.csr_array((halves, tuple(np.transpose(ends))), (size, size))
    matrix += matrix.T
    # Unit vectors, whose overlaps stand for C, descend with enough inertia not to oscillate.
    inertia = np.sqrt((matrix * matrix).sum(axis=1))[:, None] + 1e-12
    vectors = np.random.default_rng(0).normal(size=(size, _RELAXED_RANK))
    for _ in range(_RELAXED_STEPS):
        vectors = 2 * inertia * vectors - matrix @ vectors
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    diagonal = np.sum(vectors * (matrix @ vectors), axis=1)
    [lowest] = linalg.eigvalsh(matrix.toarray() - np.diag(diagonal), subset_by_index=(0, 0))
    return unit * float(diagonal.sum() + size * lowest)


def _constant_and_terms(observable: PauliSum) -> tuple[float, PauliSum]:
    terms = {pauli: float(weight) for pauli, weight in observable.items() if weight}
    return terms.pop(IDENTITY, 0.0), terms


def _letters(pauli: Pauli) -> list[tuple[int, int]]:
    return [(qubit, letter_at(pauli, qubit)) for qubit in bits(pauli.support)]
