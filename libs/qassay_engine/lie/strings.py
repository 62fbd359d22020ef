"""The Lie algebra that Pauli strings generate, found without listing it."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from qassay_engine.lie.binary import anticommutation_rows, to_pauli, to_vector
from qassay_engine.lie.budget import TimeBudget
from qassay_engine.lie.components import Component, classify_component
from qassay_engine.lie.names import SimpleAlgebra, format_name
from qassay_engine.pauli import IDENTITY, Pauli, bits, support_of

# The graph takes memory quadratic in the generators, so a longer list is taken in stages.
_FIRST_STAGE = 4096


class StringAlgebra:
    """The closure of Pauli strings under commutators. It has a basis of strings.

    Attributes:
        centre: The generators that commute with all the others. They span the centre.
        components: The other ideals that strings span: one for each connected component of the
            generators' anticommutation graph, in order of first generator.
    """

    def __init__(self, paulis: Sequence[Pauli], budget: TimeBudget) -> None:
        """Classifies distinct strings other than the identity. `string_algebra` takes any."""
        self._width = width = support_of(paulis).bit_length()
        vectors = [x << width | z for x, z in paulis]
        rows = anticommutation_rows(paulis, width, budget)
        self.centre = {pauli: None for pauli, row in zip(paulis, rows, strict=True) if not row}
        self.components: list[Component] = []
        self._paulis = paulis
        self._members: list[int] = []
        pending = 0
        for row in rows:
            pending |= row
        while pending:
            members = frontier = pending & -pending
            while frontier and members != pending:
                index = frontier.bit_length() - 1
                frontier ^= 1 << index | rows[index] & ~members
                members |= rows[index]
            pending ^= members
            self._members.append(members)
            self.components.append(classify_component(members, vectors, rows, width, budget))

    @property
    def dimension(self) -> int:
        return len(self.centre) + sum(component.dimension for component in self.components)

    @property
    def ideals(self) -> list[tuple[SimpleAlgebra, int]]:
        """The simple algebra of each component, with its number of copies."""
        return [(component.simple, component.copies) for component in self.components]

    @property
    def name(self) -> str:
        return format_name(self.ideals, len(self.centre))

    def __contains__(self, pauli: Pauli) -> bool:
        return pauli in self.centre or self.component_of(pauli) is not None

    @cached_property
    def supports(self) -> list[int]:
        """The mask of the qubits that each component acts on."""
        return [support_of(self._paulis[i] for i in bits(members)) for members in self._members]

    @cached_property
    def _by_qubit(self) -> dict[int, list[tuple[int, Component]]]:
        by_qubit: dict[int, list[tuple[int, Component]]] = {}
        for support, component in zip(self.supports, self.components, strict=True):
            for qubit in bits(support):
                by_qubit.setdefault(qubit, []).append((support, component))
        return by_qubit

    def component_of(self, pauli: Pauli) -> Component | None:
        """Returns the component that holds a string, if any does."""
        own = pauli.support
        for support, component in self._by_qubit.get(own.bit_length() - 1, ()):
            if own & support == own and to_vector(pauli, self._width) in component:
                return component
        return None

    def basis(self) -> list[Pauli]:
        """Lists the strings of the algebra. Check `dimension` first."""
        vectors = (vector for component in self.components for vector in component.vectors())
        return [*self.centre, *(to_pauli(vector, self._width) for vector in vectors)]


def string_algebra(generators: Iterable[Pauli], budget: TimeBudget | None = None) -> StringAlgebra:
    """Returns the algebra that strings generate. Repeats and the identity are ignored.

    Raises:
        OutOfTimeError: The budget is spent.

    Examples:
        >>> algebra = string_algebra([Pauli(z=1), Pauli(z=2), Pauli(x=3)])
        >>> algebra.name, algebra.dimension, Pauli(x=3, z=3) in algebra
        ('su(2) + su(2)', 6, True)
    """
    distinct = dict.fromkeys(generators)
    distinct.pop(IDENTITY, None)
    paulis = list(distinct)
    budget = budget or TimeBudget()
    kept, taken = paulis[:_FIRST_STAGE], _FIRST_STAGE
    algebra = StringAlgebra(kept, budget)
    while stage := paulis[taken : 2 * taken]:
        taken *= 2
        fresh = []
        for pauli in stage:
            budget.check("Naming the algebra")
            if pauli not in algebra:
                fresh.append(pauli)
        if fresh:
            kept = kept + fresh
            algebra = StringAlgebra(kept, budget)
    return algebra
