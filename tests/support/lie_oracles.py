"""Lie algebras by brute force. Nothing here calls the engine."""

from functools import cache, reduce
from itertools import product

import numpy as np
from scipy.linalg import null_space

MATRICES = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.array([[1, 0], [0, -1]]),
}
_PRODUCTS = {
    (a, b): next(c for c in "IXYZ" if abs(np.trace(MATRICES[a] @ MATRICES[b] @ MATRICES[c])) > 1)
    for a, b in product("IXYZ", repeat=2)
}
_PRODUCT_TABLE = np.array([["IXYZ".index(_PRODUCTS[a, b]) for b in "IXYZ"] for a in "IXYZ"])


@cache
def matrix(word):
    """Letter q acts on qubit q, which is bit q of an index."""
    return reduce(np.kron, [MATRICES[letter] for letter in reversed(word)]).astype(complex)


def clash(a, b):
    return sum(p != q and "I" not in (p, q) for p, q in zip(a, b, strict=True)) % 2 == 1


def times(a, b):
    return "".join(map(_PRODUCTS.get, zip(a, b, strict=True)))


def string_closure(words):
    """Every string, up to sign, that nested commutators reach."""
    words = sorted({word for word in words if word.strip("I")})
    if not words:
        return set()
    newest = generators = _letters(words)
    seen = set(words)
    while len(newest):
        rows, columns = _clashes(newest, generators).nonzero()
        products = np.frombuffer(b"IXYZ", "S1")[_PRODUCT_TABLE[newest[rows], generators[columns]]]
        new = {word.decode() for word in set(products.view(f"S{len(words[0])}")[:, 0].tolist())}
        newest = _letters(new - seen)
        seen |= new
    return seen


def _letters(words):
    return np.array([["IXYZ".index(letter) for letter in word] for word in words], np.int8)


def _clashes(left, right):
    """Like `clash`, for each row of letters on the left with each on the right."""
    odd = np.zeros((len(left), len(right)), bool)
    for a, b in zip(left.T[:, :, None], right.T, strict=True):
        odd ^= (a != b) & (a > 0) & (b > 0)
    return odd


def string_ideal_dimensions(closure):
    """Returns the centre's dimension and those of the simple ideals, from the list alone.

    The strings that commute with one of them, P, and with all that commutes with P, are its
    counterparts in isomorphic ideals; so their number is the number of ideals that P meets.
    """
    letters = _letters(sorted(closure))
    graph = _clashes(letters, letters)
    pending, dimensions = graph.any(axis=1), []
    centre = int((~pending).sum())
    while pending.any():
        start = int(pending.argmax())
        reached = graph[start]
        while ((grown := reached | graph[reached].any(axis=0)) != reached).any():
            reached = grown
        twins = int((graph == graph[start]).all(axis=1).sum())
        dimensions += [int(reached.sum()) // twins] * twins
        pending = pending & ~reached
    return centre, sorted(dimensions)


def dense_closure(generators):
    """An orthonormal basis, of shape (dimension, N, N), from Hermitian matrices."""
    size = len(generators[0])
    generators = [g - np.trace(g) / size * np.eye(size) for g in generators]
    basis = np.zeros((0, size, size), complex)
    candidates = np.array(generators)
    while True:
        flat = np.concatenate([basis, candidates]).reshape(-1, size * size)
        _, values, rows = np.linalg.svd(np.hstack([flat.real, flat.imag]), full_matrices=False)
        if ((values > 1e-10) & (values < 1e-6)).any():
            raise FloatingPointError("The oracle's rank is in doubt.")
        rows = rows[values > 1e-8]
        if len(rows) == len(basis):
            return basis
        basis = (rows[:, : size * size] + 1j * rows[:, size * size :]).reshape(-1, size, size)
        candidates = np.concatenate([1j * (g @ basis - basis @ g) for g in generators])


def dense_ideals(basis):
    """Returns the centre's dimension and an orthonormal basis of each simple ideal.

    A root vector of a generic element lies in one simple ideal, and generates it.
    """
    flat = basis.reshape(len(basis), -1).conj()
    ads = np.array(
        [(flat @ (1j * (b @ basis - basis @ b)).reshape(flat.shape).T).real for b in basis]
    )
    centre = null_space(np.tensordot(ads, ads, [(0, 1), (0, 1)]) + 1e-30, rcond=1e-9).shape[1]
    if not np.abs(ads).max() > 1e-9:
        return len(basis), []
    generic = np.tensordot(np.random.default_rng(0).normal(size=len(basis)), ads, 1)
    values, vectors = np.linalg.eigh(generic.T @ generic)
    spans = []
    for root in vectors.T[values > 1e-9][::-1]:
        if any(np.linalg.norm(span @ root) > 0.5 for span in spans):
            continue
        span, size = root[None], 0
        while len(span) > size:
            size = len(span)
            grown = np.concatenate([span, *(span @ ad for ad in ads)])
            weights, axes = np.linalg.eigh(grown.T @ grown)
            span = axes.T[weights > 1e-9]
        spans.append(span)
    return centre, [np.tensordot(span, basis, 1) for span in spans]


def purity(basis, operator):
    return float((np.einsum("bij,ji->b", basis, operator).real ** 2).sum())


def deep_variance(generators, observable, state, *, layers, draws, seed):
    """The sample variance of the cost after `layers` rounds of every generator, and its error."""
    rng = np.random.default_rng(seed)
    states = np.tile(state.astype(complex), (draws, 1))
    spectra = [np.linalg.eigh(generator) for generator in generators]
    for _ in range(layers):
        for values, vectors in spectra:
            phases = np.exp(-1j * np.outer(rng.uniform(0, 2 * np.pi, draws), values))
            states = (states @ vectors.conj() * phases) @ vectors.T
    costs = np.einsum("di,di->d", states.conj(), states @ observable.T).real
    squares = (costs - costs.mean()) ** 2
    return squares.mean(), squares.std() / np.sqrt(draws)


def _placed(letters, qubits, n):
    at = dict(zip(qubits, letters, strict=True))
    return matrix("".join(at.get(q, "I") for q in range(n)))


def _exponent(gate, n):
    """Returns H such that the gate is exp(-i angle H), and its angle if it has none of its own."""
    one = np.eye(2**n)
    name, qubits, projector = gate.name, gate.qubits, one
    controls = list(gate.controls)
    while name.startswith("c"):
        controls.append((qubits[0], True))
        name, qubits = name[1:], qubits[1:]
    for qubit, value in controls:
        projector = projector @ (one - (2 * value - 1) * _placed("Z", [qubit], n)) / 2
    if gate.letters or name.startswith("r"):
        return projector @ _placed(gate.letters or name[1:].upper(), qubits, n) / 2, None
    if name == "h":
        axis = (_placed("X", qubits, n) + _placed("Z", qubits, n)) / np.sqrt(2)
    else:
        axis = _placed(name.upper() if name in "xyz" else "Z", qubits, n)
    return projector @ (axis - one) / 2, {"s": np.pi / 2, "t": np.pi / 4}.get(name, np.pi)


def unitary_and_tangents(n, gates, point):
    """Returns U and each i U† dU/dθ, for angles that are affine in one parameter."""
    unitary, tangents = np.eye(2**n), np.zeros((len(point), 2**n, 2**n), complex)
    for gate in gates:
        exponent, angle = _exponent(gate, n)
        if gate.angles:
            angle, scale, parameter = gate.angles[0]
            if parameter is not None:
                angle += scale * point[parameter]
                tangents[parameter] += scale * unitary.conj().T @ exponent @ unitary
        values, vectors = np.linalg.eigh(exponent)
        unitary = vectors * np.exp(-1j * angle * values) @ vectors.conj().T @ unitary
    return unitary, tangents


def circuit_algebra(n, gates, parameter_count):
    """Returns one U(θ₀), and the algebra of the group that all U(θ₀)† U(θ) generate.

    This is the definition, so it needs no rule for fixed gates or for shared parameters.
    """
    points = np.random.default_rng(0).uniform(0, 2 * np.pi, (5, parameter_count))
    found = [unitary_and_tangents(n, gates, point) for point in points]
    return found[0][0], dense_closure([t for _, tangents in found for t in tangents])
