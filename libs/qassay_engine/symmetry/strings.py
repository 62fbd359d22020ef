"""Finds Pauli symmetries: strings that commute with an observable, or that stabilize states."""

from collections.abc import Iterable, Iterator

import numpy as np

from qassay_engine.arrays import Complexes, Floats
from qassay_engine.pauli import Pauli
from qassay_engine.symmetry.sectors import LEAK, apply_string, walsh_transform

_MAX_WITNESSES = 64
# A string that anticommutes with one that passes as a stabilizer has at most half of this mean.
_PLAIN_MEAN = 4 * LEAK**0.5


def all_strings(width: int) -> list[Pauli]:
    """Returns generators of every string on the lowest bits."""
    return [Pauli(z=1 << j) for j in range(width)] + [Pauli(x=1 << j) for j in range(width)]


def commuting_part(generators: list[Pauli], others: Iterable[Pauli]) -> list[Pauli]:
    """Returns generators of those products that commute with all the others, ignoring phases."""
    for other in others:
        if first := next((g for g in generators if g.anticommutes(other)), None):
            generators = [
                g.times(first)[1] if g.anticommutes(other) else g for g in generators if g != first
            ]
    return generators


def canonical(generators: Iterable[Pauli]) -> list[Pauli]:
    """Returns the reduced echelon basis of the same group, the diagonal strings first.

    Examples:
        >>> [str(p) for p in canonical([Pauli(x=3, z=3), Pauli(x=3)])]
        ['Z0*Z1', 'X0*X1']
    """
    rows: list[int] = []
    for x, z in generators:
        new = x << 64 | z
        for row in rows:
            new = min(new, new ^ row)
        if new:
            rows = [*(min(row, row ^ new) for row in rows), new]
    return [Pauli(*divmod(row, 1 << 64)) for row in sorted(rows)]


def stabilizing_part(generators: list[Pauli], states: Complexes) -> list[Pauli]:
    """Returns generators of those products that have each of the states as an eigenstate.

    A string does so exactly if it commutes with every string whose expectation is not 0. So
    each generator that fails gives such strings, and each of those halves the group.
    """
    for state in states:
        if any(g.x for g in generators):
            generators = commuting_part(generators, _single_witnesses(state))
        passed: set[Pauli] = set()
        while untested := [g for g in generators if g not in passed]:
            image = apply_string(untested[-1], state)
            if 1 - abs(np.vdot(state, image)) <= 2 * LEAK:
                passed.add(untested[-1])
                continue
            plus, minus = state + image, state - image
            all_diagonal = not any(g.x for g in generators)
            witnesses = _flips(plus, minus) if all_diagonal else _witnesses(plus, minus)
            generators = commuting_part(generators, witnesses)
            if untested[-1] in generators:
                raise ArithmeticError(f"No witness was found against {untested[-1]}.")
    return canonical(generators)


def _single_witnesses(state: Complexes) -> Iterator[Pauli]:
    """Yields the letters on one bit whose expectation is plainly not 0.

    They are far quicker to find than other witnesses, and for most circuits they are enough.
    """
    chances = np.abs(state) ** 2
    for bit in reversed(range(len(state).bit_length() - 1)):
        low, high = chances.reshape(2, -1)
        halves = state.reshape(-1, 2, 1 << bit)
        cross, chances = 2 * np.vecdot(halves[:, 0], halves[:, 1]).sum(), low + high
        for letter, mean in zip(
            "XYZ", (cross.real, cross.imag, low.sum() - high.sum()), strict=True
        ):
            if abs(mean) > _PLAIN_MEAN:
                yield Pauli.from_letters(letter, [bit])


def _flips(plus: Complexes, minus: Complexes) -> list[Pauli]:
    """Returns flips between a state's basis states, given its parts for a diagonal string."""
    first = int(np.abs(plus).argmax())
    return [Pauli(x=first ^ index) for index in _some_large(np.abs(minus))]


def _witnesses(plus: Complexes, minus: Complexes) -> list[Pauli]:
    """Returns strings of |plus⟩⟨minus| + |minus⟩⟨plus|, given a state's two eigenspace parts."""
    row = int(np.abs(plus).argmax())
    x = row ^ int(np.abs(plus[row] * minus.conj() + minus[row] * plus.conj()).argmax())
    partners = np.arange(len(plus)) ^ x
    sizes = np.abs(walsh_transform(plus * minus[partners].conj() + minus * plus[partners].conj()))
    return [Pauli(x, z) for z in _some_large(sizes)]


def _some_large(sizes: Floats) -> list[int]:
    """Returns a scattering of the places with large entries. Any choice gives the same group."""
    large = np.flatnonzero(sizes >= sizes.max() / 30)
    return [int(place) for place in np.random.default_rng(0).choice(large, _MAX_WITNESSES)]
