"""Conserved quantities, and sectors: the states in which some of them have given values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Complexes, Floats, Integers
from qassay_engine.compiling import kernel
from qassay_engine.pauli import Pauli, PauliSum, bits
from qassay_engine.spans import Span

LEAK = 1e-9
"""A state has a definite value if any other has at most this probability."""


class Register(NamedTuple):
    """Some of a circuit's qubits. `qubits[j]` is bit j of a basis state's index."""

    qubits: tuple[int, ...]

    @property
    def width(self) -> int:
        return len(self.qubits)

    def pack(self, pauli: Pauli) -> Pauli:
        """Returns a string on the circuit's qubits as one on the register's bits."""
        x, z = (sum((mask >> q & 1) << j for j, q in enumerate(self.qubits)) for mask in pauli)
        return Pauli(x, z)

    def unpack(self, pauli: Pauli) -> Pauli:
        return Pauli(*(sum(1 << self.qubits[j] for j in bits(mask)) for mask in pauli))


class Quantity(NamedTuple):
    """An operator on a register's bits: one Pauli string, or a sum of diagonal ones.

    Attributes:
        name: As users write it, such as `N`, `Sz` or `X0*X1`.
        meaning: Its definition in words.
    """

    name: str
    meaning: str
    terms: PauliSum

    @classmethod
    def of_string(cls, pauli: Pauli, register: Register) -> "Quantity":
        return cls(str(register.unpack(pauli)), "a Pauli symmetry", {pauli: 1.0})

    @property
    def string(self) -> Pauli | None:
        """The one string that it is, unless it counts something."""
        return next(iter(self.terms)) if list(self.terms.values()) == [1.0] else None

    @property
    def flips(self) -> int:
        """The mask of the bits that it flips, which is 0 if it is diagonal."""
        return self.string.x if self.string else 0

    def values_at(self, indices: Integers) -> Floats:
        """Returns a diagonal quantity's value in each of these basis states."""
        values = np.zeros(len(indices))
        for pauli, coefficient in self.terms.items():
            values += coefficient * parity_signs(indices, pauli.z)
        return values

    def likeliest(self, states: Complexes) -> list[tuple[float, float]]:
        """Returns for each of states[state, index] its likeliest value, and how likely it is."""
        if self.flips and self.string:
            means = [np.vdot(state, apply_string(self.string, state)).real for state in states]
            values, chances = np.array([1.0, -1.0]), (1 + np.outer(means, [1, -1])) / 2
        else:
            halves = np.rint(2 * self.values_at(np.arange(states.shape[1]))).astype(np.int64)
            values = np.arange(halves.max(), halves.min() - 1, -1) / 2
            places = halves.max() - halves
            chances = np.array([np.bincount(places, np.abs(state) ** 2) for state in states])
        # Rounding must not choose between two values that are equally likely.
        chosen = chances.round(9).argmax(axis=1)
        return [
            (float(values[k]), min(float(row[k]), 1.0))
            for k, row in zip(chosen, chances, strict=True)
        ]


Sector = Sequence[tuple[Quantity, float]]
"""Quantities that commute, each with its value."""


def basis_of(sector: Sector, width: int) -> Integers:
    """Returns, in rising order, the basis states that the sector's states are made of."""
    basis: Integers = np.arange(1 << width)
    for quantity, value in sector:
        if not quantity.flips:
            basis = basis[quantity.values_at(basis) == value]
    for quantity, _ in sector:
        if quantity.flips:
            basis = basis[np.isin(basis ^ quantity.flips, basis)]
    return basis


def dimension_of(sector: Sector, width: int) -> int:
    """Returns a sector's dimension. Its strings' bit flips must be independent or 0."""
    return len(basis_of(sector, width)) >> len(flip_span(sector).basis)


def flip_span(sector: Sector) -> Span:
    span = Span()
    for quantity, _ in sector:
        span.add(quantity.flips)
    return span


def parity_signs(indices: Integers, mask: int) -> Floats:
    """Returns -1 where an index shares an odd number of bits with the mask, and else 1."""
    return np.asarray(1.0 - 2.0 * (np.bitwise_count(indices & mask) & 1))


def apply_string(pauli: Pauli, state: Complexes) -> Complexes:
    sources = np.arange(len(state)) ^ pauli.x
    phase = 1j ** ((pauli.x & pauli.z).bit_count() % 4)
    return np.asarray(phase * parity_signs(sources, pauli.z) * state[sources])


def walsh_transform(values: Floats | Complexes) -> Floats | Complexes:
    """Returns, for each mask, the sum of the values under that mask's `parity_signs`."""
    result = values.copy()
    _add_and_subtract(result.view(float), 1 + np.iscomplexobj(result))
    return result


@kernel
def _add_and_subtract(numbers: Floats, stride: int) -> None:
    """Transforms in place, where each value is `stride` numbers long."""
    while stride < len(numbers):
        for start in range(0, len(numbers), 2 * stride):
            for k in range(start, start + stride):
                low, high = numbers[k], numbers[k + stride]
                numbers[k], numbers[k + stride] = low + high, low - high
        stride *= 2
