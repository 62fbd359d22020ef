"""Purities in each simple ideal, and the variance that they predict.

The purity of A in a subspace is Σ Tr(B A)² over an orthonormal basis. If the algebra holds the
observable O or the state ρ, the cost's variance over the group is the sum over simple ideals of
P(O) P(ρ) / dimension (Ragone et al., Nat. Commun. 15, 7172). Fractions keep 2^1024 in range.
"""

from collections.abc import Iterable
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.lie.binary import to_pauli, to_vector
from qassay_engine.lie.components import Component
from qassay_engine.lie.results import Purities, SimpleIdeal
from qassay_engine.lie.state import walsh_hadamard
from qassay_engine.lie.strings import StringAlgebra
from qassay_engine.pauli import Pauli, PauliSum

if TYPE_CHECKING:
    from qassay_engine.lie.sums import SumAlgebra

_MOST_COPIES_LISTED = 16
_TOLERANCE = 1e-9
_ROUNDING = 1e-11


def string_purities(
    algebra: StringAlgebra,
    qubit_count: int,
    observable: PauliSum | None,
    means: PauliSum | None,
    *,
    zero_state: bool,
) -> Purities:
    """Returns the purities in an algebra of strings. For |0…0⟩ nothing is listed.

    Args:
        qubit_count: The width that sets the normalization.
        observable: Its traceless part, if known.
        means: For another state than |0…0⟩, the mean of every string of the algebra, if known.
        zero_state: Whether the state is |0…0⟩.
    """
    size = 1 << qubit_count
    terms, state_terms = _by_component(algebra, observable), _by_component(algebra, means)
    components, simple_ideals = [], list[SimpleIdeal]()
    variance = Fraction(0)
    for component in algebra.components:
        own = None if observable is None else _Cosets(component, terms.get(component, {}))
        state = None if means is None else _Cosets(component, state_terms[component])
        in_observable = None if own is None else size * own.squares
        in_state = None if state is None else state.squares / size
        share = None
        if zero_state:
            in_state = Fraction(component.diagonal_count(), size)
            if own is not None:
                share = in_state * size * own.squares_on_zero_state() / component.dimension
        elif own is not None and state is not None:
            overlap = Fraction(float(own.by_copy() @ state.by_copy()))
            share = overlap / (component.dimension * component.copies)
        variance += share or 0
        whole = SimpleIdeal(component.simple, component.copies, in_observable, in_state, share)
        components.append(whole)
        if 1 < component.copies <= _MOST_COPIES_LISTED:
            simple_ideals += _each_copy(component, whole, own, state, size)
        else:
            simple_ideals.append(whole)

    in_state = in_observable = holds_state = holds_observable = None
    if zero_state or means is not None:
        central = ((not p.x) if means is None else means[p] for p in algebra.centre)
        in_state = _squares(central) / size + sum(c.purity_state or 0 for c in components)
        tolerance = Fraction(0 if zero_state else _TOLERANCE)
        holds_state = in_state * size >= (size - 1) * (1 - tolerance)
    if observable is not None:
        inside = {pauli for part in terms.values() for pauli in part}
        inside.update(pauli for pauli in observable if pauli in algebra.centre)
        in_observable = size * _squares(observable[pauli] for pauli in inside)
        holds_observable = len(inside) == len(observable)
    known = in_state is not None and in_observable is not None
    return Purities(
        in_state,
        in_observable,
        holds_state,
        holds_observable,
        tuple(components),
        tuple(simple_ideals),
        variance if known else None,
    )


def _by_component(algebra: StringAlgebra, terms: PauliSum | None) -> dict[Component, PauliSum]:
    parts: dict[Component, PauliSum] = {}
    for pauli, value in (terms or {}).items():
        if component := algebra.component_of(pauli):
            parts.setdefault(component, {})[pauli] = value
    return parts


def _squares(values: Iterable[float | Fraction]) -> Fraction:
    return sum((Fraction(value) ** 2 for value in values if value), Fraction(0))


class _Cosets:
    """An operator in a component, as Σ value · representative · product of basic symmetries.

    On one copy each symmetry is a sign, so the terms that share a representative add up. A product
    of symmetries, and a choice of their signs, are both masks, with the diagonal ones lowest.
    """

    def __init__(self, component: Component, terms: PauliSum) -> None:
        self._copies = component.copies
        self.squares = _squares(terms.values())
        width, basis = component.width, component.symmetries.basis
        self._diagonal = len(component.symmetries.below(width))
        places = {length: place for place, length in enumerate(sorted(basis))}
        self._terms: list[tuple[Pauli, int, float]] = []
        for pauli, value in terms.items():
            vector = to_vector(pauli, width)
            rest, mask = vector ^ component.symmetries.reduce(vector), 0
            while length := rest.bit_length():
                rest ^= basis[length]
                mask |= 1 << places[length]
                power, pauli = pauli.times(to_pauli(basis[length], width))
                value *= 1 - power
            self._terms.append((pauli, mask, value))

    def by_copy(self) -> Floats:
        """Returns the sum of the squared coefficients on each copy."""
        rows: dict[Pauli, int] = {}
        for pauli, _, _ in self._terms:
            rows.setdefault(pauli, len(rows))
        table = np.zeros((len(rows), self._copies))
        for pauli, mask, value in self._terms:
            table[rows[pauli], mask] = value
        return np.asarray((walsh_hadamard(table).real ** 2).sum(axis=0))

    def squares_on_zero_state(self) -> Fraction:
        """Returns the mean of `by_copy` over the copies that |0…0⟩ overlaps.

        There the diagonal symmetries are +1, and the others take every choice of signs.
        """
        sums: dict[tuple[Pauli, int], Fraction] = {}
        for pauli, mask, value in self._terms:
            key = pauli, mask >> self._diagonal
            sums[key] = sums.get(key, Fraction(0)) + Fraction(value)
        return _squares(sums.values())


def _each_copy(
    component: Component,
    whole: SimpleIdeal,
    observable: _Cosets | None,
    state: _Cosets | None,
    size: int,
) -> list[SimpleIdeal]:
    copies = component.copies
    in_observable: list[Fraction | None] = [None] * copies
    in_state = list(in_observable)
    if observable is not None:
        in_observable = [Fraction(value) * size / copies for value in observable.by_copy()]
    if state is not None:
        in_state = [Fraction(value) / size / copies for value in state.by_copy()]
    elif whole.purity_state is not None:
        period = 1 << len(component.symmetries.below(component.width))
        each = whole.purity_state * period / copies
        in_state = [Fraction(0) if signs % period else each for signs in range(copies)]
    return [
        SimpleIdeal(whole.simple, 1, a, b, _share(a, b, whole.simple.dimension))
        for a, b in zip(in_observable, in_state, strict=True)
    ]


def _share(observable: Fraction | None, state: Fraction | None, dimension: int) -> Fraction | None:
    return None if observable is None or state is None else observable * state / dimension


def sum_purities(
    algebra: "SumAlgebra",
    paulis: list[Pauli],
    qubit_count: int,
    observable: PauliSum | None,
    means: Floats | None,
) -> Purities:
    """Returns the purities in an algebra of sums, from its orthonormal basis.

    Args:
        paulis: The string of each of the basis's columns.
        qubit_count, observable: As for `string_purities`.
        means: The state's mean of each of those strings, if known.
    """
    assert algebra.basis is not None
    basis, size = algebra.basis, 1 << qubit_count
    coordinates = holds_observable = None
    if observable is not None:
        values = np.array([observable.get(pauli, 0.0) for pauli in paulis])
        coordinates = basis @ values
        error = np.linalg.norm(values - coordinates @ basis)
        spanned = np.count_nonzero(values) == len(observable)
        holds_observable = bool(spanned and error <= 10 * _TOLERANCE * np.linalg.norm(values))
    state = None if means is None else basis @ means
    norm = max(map(abs, (observable or {}).values()), default=0.0)

    def purities(rows: Floats | None) -> tuple[Fraction | None, Fraction | None]:
        in_observable = _projected(coordinates, rows, norm)
        in_state = _projected(state, rows, 1.0)
        return in_observable and in_observable * size, in_state and in_state / size

    simple_ideals = variance = None
    if algebra.decomposition:
        found = [(simple, *purities(rows)) for simple, rows in algebra.decomposition.ideals]
        simple_ideals = tuple(
            SimpleIdeal(s, 1, a, b, _share(a, b, s.dimension)) for s, a, b in found
        )
        if coordinates is not None and state is not None:
            variance = Fraction(sum(ideal.variance or 0 for ideal in simple_ideals))
    in_observable, in_state = purities(None)
    holds_state = None
    if in_state is not None:
        holds_state = in_state * size >= (size - 1) * (1 - Fraction(_TOLERANCE))
    return Purities(
        in_state, in_observable, holds_state, holds_observable, None, simple_ideals, variance
    )


def _projected(coordinates: Floats | None, rows: Floats | None, scale: float) -> Fraction | None:
    """Returns a projection's squared length, or 0 where it is rounding beside `scale`."""
    if coordinates is None:
        return None
    length = float(np.linalg.norm(coordinates if rows is None else rows @ coordinates))
    return Fraction(length) ** 2 if length > _ROUNDING * scale else Fraction(0)
