"""Pauli strings as bit masks."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Pauli(NamedTuple):
    """A Hermitian Pauli string: qubit q has X if only `x` has bit q, Z if only `z`, Y if both.

    Examples:
        >>> str(Pauli.from_letters("XIY", [0, 1, 4]))
        'X0*Y4'
    """

    x: int = 0
    z: int = 0

    @classmethod
    def from_letters(cls, letters: str, qubits: Iterable[int]) -> "Pauli":
        """Returns the string with each letter of IXYZ on the distinct qubit beside it."""
        x = z = 0
        for letter, qubit in zip(letters, qubits, strict=True):
            x |= (letter in "XY") << qubit
            z |= (letter in "YZ") << qubit
        return cls(x, z)

    @property
    def support(self) -> int:
        """The mask of the qubits that it acts on."""
        return self.x | self.z

    def on(self, mask: int) -> "Pauli":
        """Returns its letters on the qubits of a mask."""
        return Pauli(self.x & mask, self.z & mask)

    def letter_at(self, qubit: int) -> int:
        """Returns the place in IXYZ of its letter on a qubit."""
        return (self.x >> qubit & 1) ^ 3 * (self.z >> qubit & 1)

    def anticommutes(self, other: "Pauli") -> bool:
        return bool(((self.x & other.z) ^ (self.z & other.x)).bit_count() & 1)

    def times(self, other: "Pauli") -> tuple[int, "Pauli"]:
        """Returns (k, P) such that self · other = i^k P, with k from 0 to 3.

        Examples:
            >>> Pauli(x=1).times(Pauli(x=1, z=1))  # XY = iZ
            (1, Pauli(x=0, z=1))
        """
        x, z = self.x ^ other.x, self.z ^ other.z
        # A string with y letters Y is i^y X^x Z^z, and Z^z X^x' = ±X^x' Z^z.
        power = (self.x & self.z).bit_count() + (other.x & other.z).bit_count()
        power += 2 * (self.z & other.x).bit_count() - (x & z).bit_count()
        return power % 4, Pauli(x, z)

    def __str__(self) -> str:
        return "*".join(f"{'IXYZ'[self.letter_at(q)]}{q}" for q in bits(self.support))


PauliSum = dict[Pauli, float]
"""A real combination of Pauli strings, in order of first appearance."""

IDENTITY = Pauli()


def product_of(paulis: Iterable[Pauli]) -> tuple[int, Pauli]:
    """Returns what `Pauli.times` does, for any number of strings from left to right."""
    x = z = power = 0
    for own_x, own_z in paulis:
        if (x | z) & (own_x | own_z):
            power += Pauli(x, z).times(Pauli(own_x, own_z))[0]
        x, z = x ^ own_x, z ^ own_z
    return power % 4, Pauli(x, z)


def support_of(paulis: Iterable[Pauli]) -> int:
    """Returns the mask of the qubits that any of the strings acts on."""
    support = 0
    for x, z in paulis:
        support |= x | z
    return support


def bits(mask: int) -> Iterator[int]:
    """Yields the positions of a mask's set bits, lowest first."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def joint_observable(observables: Iterable[PauliSum]) -> PauliSum:
    """Returns a sum with each string that any of them has, at its greatest size."""
    joint: PauliSum = {}
    for terms in observables:
        for pauli, coefficient in terms.items():
            joint[pauli] = max(joint.get(pauli, 0.0), abs(coefficient))
    return joint
