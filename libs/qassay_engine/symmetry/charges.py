"""Finds conserved counts: particle number, spin along z, and the 1s on a block of qubits.

A count is a weighted sum of modes' occupations, and each occupation is (1 ± a Z string) / 2. How
far a count is from conserved is a quadratic form in its weights, for an observable and for a
state alike, so one search serves both.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Complexes, Floats
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum
from qassay_engine.symmetry.sectors import LEAK, Quantity, Register, walsh_transform

Violation = Callable[[list[int]], Floats]
"""Given Z strings as masks, returns F such that Σ wⱼ Zⱼ is conserved if w·F·w is at most 1."""

# Coefficients are often rounded, so a commutator this small beside the terms counts as 0.
_COMMUTATOR_ROUNDING = 1e-4


class Charges(NamedTuple):
    """Conserved counts.

    Attributes:
        are_electrons: Whether both N and an Sz of spin orbitals are among them.
        parities: The masks of the Z strings that each set of counts, by name, determines.
    """

    quantities: list[Quantity]
    are_electrons: bool
    parities: dict[frozenset[str], int]


class _Encoding(NamedTuple):
    """Mode j is occupied where signs[j] times the Z string on masks[j] is -1."""

    words: str
    masks: list[int]
    signs: list[int]

    def quantity(self, name: str, meaning: str, weights: Floats) -> Quantity:
        terms: defaultdict[Pauli, float] = defaultdict(float)
        for mask, sign, weight in zip(self.masks, self.signs, weights.tolist(), strict=True):
            terms[IDENTITY] += weight / 2
            terms[Pauli(z=mask)] -= sign * weight / 2
        return Quantity(name, meaning + self.words, {p: c for p, c in terms.items() if c})

    def parity(self, chosen: Floats) -> int:
        return int(np.bitwise_xor.reduce(np.array(self.masks)[chosen > 0]))


def observable_violation(observable: PauliSum) -> Violation:
    """Measures a count by the squared size of its commutator with the observable."""
    moving = {pauli: c for pauli, c in observable.items() if pauli.x}
    x, z = np.array(list(moving), np.int64).reshape(-1, 2).T
    weights = np.array(list(moving.values())) * 1j ** (np.bitwise_count(x & z) % 4)
    weights /= _COMMUTATOR_ROUNDING * (np.linalg.norm(weights) or 1)

    def form(masks: list[int]) -> Floats:
        columns, terms = np.nonzero(np.bitwise_count(np.array(masks)[:, None] & x) & 1)
        products = x[terms] << 32 | z[terms] ^ np.array(masks)[columns]
        distinct, rows = np.unique(products, return_inverse=True)
        commutators = np.zeros((len(distinct), len(masks)), complex)
        commutators[rows, columns] = weights[terms]
        return np.asarray((commutators.conj().T @ commutators).real)

    return form


def state_violation(states: Complexes, width: int) -> Violation:
    """Measures a count on the lowest `width` bits by its variance in the states."""
    chances = (np.abs(states) ** 2).reshape(-1, 1 << width).sum(axis=0)
    means = walsh_transform(chances / chances.sum()).real

    def form(masks: list[int]) -> Floats:
        index = np.array(masks)
        covariance = means[index[:, None] ^ index] - np.outer(means[index], means[index])
        return np.asarray(covariance / (4 * LEAK))

    return form


def find_charges(violation: Violation, register: Register, *, with_spin: bool = True) -> Charges:
    """Returns the conserved counts. Without `with_spin`, qubits are only bits."""
    plain = _Encoding("", [1 << j for j in range(register.width)], [1] * register.width)
    form = violation(plain.masks)
    blocks = _blocks(form)
    found = _number_and_spin(plain, form, blocks, register, with_spin)
    # On fewer qubits, one of the encodings would fit an observable of spins by chance.
    if with_spin and not found.quantities and register.width >= 4:
        for encoding in _fermion_encodings(register.width):
            signed = violation(encoding.masks) * np.outer(encoding.signs, encoding.signs)
            other = _number_and_spin(encoding, signed, [], register, True)
            # A count that is constant is conserved by anything, and is no sign of this encoding.
            if other.are_electrons and all(set(q.terms) - {IDENTITY} for q in other.quantities):
                return other
    for block in blocks:
        if plain.parity(block) not in found.parities.values() and not (
            found.are_electrons and len(blocks) == 2 and 2 * block.sum() == len(block)
        ):
            qubits = " ".join(str(register.qubits[j]) for j in np.flatnonzero(block))
            count = plain.quantity(f"N({qubits})", "the number of those qubits in |1⟩", block)
            found.quantities.append(count)
            found.parities[frozenset([count.name])] = plain.parity(block)
    return found


def magnetization(register: Register) -> Quantity:
    """Returns Sz as a spin model means it."""
    terms = {Pauli(z=1 << j): 0.5 for j in range(register.width)}
    return Quantity("Sz", "spin along z: half the sum of every qubit's Z", terms)


def _number_and_spin(
    encoding: _Encoding, form: Floats, blocks: list[Floats], register: Register, with_spin: bool
) -> Charges:
    size = len(form)
    ones, places = np.ones(size), np.arange(size)
    quantities, parities = [], {}
    has_number = size > 1 and ones @ form @ ones <= 1
    if has_number:
        meaning = "particle number" if encoding.words else "particle number: the qubits in |1⟩"
        quantities.append(encoding.quantity("N", meaning, ones))
        parities[frozenset(["N"])] = encoding.parity(ones)
    ups = {"every other mode": 1.0 * (places % 2 == 0), "the first half": 1.0 * (places < size / 2)}
    if len(blocks) == 2 and blocks[0].sum() == blocks[1].sum() == size / 2:
        qubits = ", ".join(str(register.qubits[j]) for j in np.flatnonzero(blocks[0]))
        ups[f"qubits {qubits}"] = blocks[0]
    for words, up in ups.items() if with_spin and size > 2 and size % 2 == 0 else ():
        if (2 * up - 1) @ form @ (2 * up - 1) <= 1:
            meaning = f"spin along z, with spin up on {words}"
            quantities.append(encoding.quantity("Sz", meaning, up - 0.5))
            parities[frozenset(["Sz"])] = encoding.parity(ones)
            parities[frozenset(["N", "Sz"])] = encoding.parity(up)
            return Charges(quantities, bool(has_number), parities)
    return Charges(quantities, False, parities)


def _blocks(form: Floats) -> list[Floats]:
    """Returns the sets of two or more bits, as 0s and 1s, that each conserve their own count."""
    sizes, vectors = np.linalg.eigh(form)
    conserved = vectors[:, sizes <= 1 / len(form)]
    # Bits that exchange particles have equal weights in every conserved count.
    alike = np.linalg.norm(conserved[:, None] - conserved, axis=2) < 1e-3
    blocks = [1.0 * row for j, row in enumerate(alike) if row.argmax() == j and row.sum() > 1]
    return [block for block in blocks if block @ form @ block <= 1]


def _fermion_encodings(width: int) -> Iterator[_Encoding]:
    """Yields the usual ways, other than Jordan and Wigner's, to hold modes in this many qubits."""
    chain = [3 << j >> 1 for j in range(width)]
    yield _Encoding(", in the parity encoding", chain, [1] * width)
    # Qubit j holds the parity of as many modes, up to j, as the lowest set bit of j + 1 counts.
    tree = [
        (1 << j) + sum(1 << j - (1 << k) for k in range(((j + 1) & ~j).bit_length() - 1))
        for j in range(width)
    ]
    yield _Encoding(", in the Bravyi-Kitaev encoding", tree, [1] * width)
    if width % 2 == 0:
        # The two qubits that hold the parities of the spin-up modes and of all are left out.
        half = width // 2
        masks = [*chain[:half], 1 << half >> 1]
        masks += [mask << half for mask in masks]
        for up, total in itertools.product((1, -1), repeat=2):
            signs = [*[1] * half, up, up, *[1] * (half - 1), total]
            yield _Encoding(", in the parity encoding less two qubits", masks, signs)
