"""Finds what an observable conserves, and which of those quantities a circuit keeps fixed.

A circuit is judged by the states that it makes, and never by its gates. So it does not matter how
a gate is decomposed, nor how the first state is prepared.
"""

from collections.abc import Iterable
from typing import NamedTuple

from qassay_engine.arrays import Complexes
from qassay_engine.pauli import Pauli, PauliSum, bits, support_of
from qassay_engine.spans import Span
from qassay_engine.symmetry import charges, strings
from qassay_engine.symmetry.charges import Charges
from qassay_engine.symmetry.sectors import LEAK, Quantity, Register, Sector

# Of the Pauli symmetries that a circuit does not keep, only so many are followed.
_MAX_LOOSE_STRINGS = 6


class SharedSymmetry(NamedTuple):
    """An observable's conserved quantities: those that a circuit keeps, and the others."""

    kept: Sector
    loose: list[Quantity]


class ObservableSymmetry:
    """What commutes with an observable.

    Attributes:
        register: The qubits that the observable acts on.
        terms: The observable on the register's bits.
        strings: Generators of its Pauli symmetries.
        charges: Its conserved counts.
        has_fermions: Whether it conserves N, and looks like the energy of fermions.
    """

    def __init__(self, observable: PauliSum) -> None:
        self.register = Register(tuple(bits(support_of(observable))))
        self.terms = {self.register.pack(pauli): c for pauli, c in observable.items()}
        everything = strings.all_strings(self.register.width)
        self.strings = strings.canonical(strings.commuting_part(everything, self.terms))
        self._is_diagonal = not any(pauli.x for pauli in self.terms)
        violation = charges.observable_violation(self.terms)
        self.charges = charges.find_charges(
            violation, self.register, with_spin=not self._is_diagonal
        )
        names = [quantity.name for quantity in self.charges.quantities]
        # A hop past other modes has a string of Zs between its ends.
        hops_past = any(pauli.x and pauli.z & ~pauli.x for pauli in self.terms)
        self.has_fermions = self.charges.are_electrons or ("N" in names and hops_past)
        if "N" in names and "Sz" not in names and not (self.has_fermions or self._is_diagonal):
            self.charges.quantities.insert(1, charges.magnetization(self.register))

    @property
    def exists(self) -> bool:
        return bool(self.strings or self.charges.quantities)

    def shared_with(self, states: Complexes) -> SharedSymmetry:
        """Splits the quantities by whether the states, which stand for a circuit, keep them."""
        stabilizers = strings.stabilizing_part(self.strings, states)
        symmetries = _span(self.strings)
        if all(symmetries.coordinates(_row(pauli)) is not None for pauli in self.terms):
            return SharedSymmetry(self._constraints(states, stabilizers), [])
        kept = _sector(self.charges, stabilizers, states, self.register)
        names = {quantity.name for quantity, _ in kept}
        loose = [quantity for quantity in self.charges.quantities if quantity.name not in names]
        known = _span([*stabilizers, *(Pauli(z=z) for z in self.charges.parities.values())])
        others: list[Pauli] = []
        for string in strings.canonical(strings.commuting_part(self.strings, stabilizers)):
            if not any(map(string.anticommutes, others)) and known.add(_row(string)):
                others.append(string)
        loose += [Quantity.of_string(p, self.register) for p in others[:_MAX_LOOSE_STRINGS]]
        return SharedSymmetry(kept, loose)

    def _constraints(self, states: Complexes, stabilizers: list[Pauli]) -> Sector:
        """Returns what the states keep under a cost whose terms commute, such as a classical one.

        Every term is then a symmetry, so a qubit that never moves is a fault of the circuit, and
        is no sector.
        """
        width, group = self.register.width, _span(stabilizers)
        axes = [[Pauli.from_letters(letter, [j]) for letter in "XYZ"] for j in range(width)]
        stuck = [own for own in axes if any(group.coordinates(_row(p)) for p in own)]
        if len(stuck) == width:
            return []
        moving = strings.commuting_part(stabilizers, (axis for own in stuck for axis in own))
        counts = self.charges
        if self._is_diagonal:
            violation = charges.state_violation(states, width)
            counts = charges.find_charges(violation, self.register, with_spin=False)
        return _sector(counts, strings.canonical(moving), states, self.register)


def circuit_sector(states: Complexes, register: Register) -> Sector:
    """Returns the sector that these states keep to, whatever the observable."""
    found = charges.find_charges(charges.state_violation(states, register.width), register)
    stabilizers = strings.stabilizing_part(strings.all_strings(register.width), states)
    return _sector(found, stabilizers, states, register)


def _sector(
    counts: Charges, stabilizers: list[Pauli], states: Complexes, register: Register
) -> Sector:
    """Returns the definite counts, and the stabilizers that do not follow from them."""
    kept = _definite(counts.quantities, states)
    names = {quantity.name for quantity, _ in kept}
    known = _span(Pauli(z=z) for needed, z in counts.parities.items() if needed <= names)
    new = [Quantity.of_string(p, register) for p in stabilizers if known.add(_row(p))]
    return [*kept, *_definite(new, states)]


def _definite(quantities: Iterable[Quantity], states: Complexes) -> Sector:
    kept = []
    for quantity in quantities:
        values, shares = zip(*quantity.likeliest(states), strict=True)
        if len(set(values)) == 1 and min(shares) >= 1 - 2 * LEAK:
            kept.append((quantity, values[0]))
    return kept


def _span(paulis: Iterable[Pauli]) -> Span:
    span = Span()
    for pauli in paulis:
        span.add(_row(pauli))
    return span


def _row(pauli: Pauli) -> int:
    return pauli.x << 64 | pauli.z
