"""Finds the Lie algebra of generators: as Pauli strings if it can, and otherwise as sums."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from qassay_engine.lie.binary import anticommutation_rows
from qassay_engine.lie.budget import OutOfMemoryError, OutOfTimeError, TimeBudget
from qassay_engine.lie.coefficients import ONE, Generator
from qassay_engine.lie.generators import Generators
from qassay_engine.lie.names import SimpleAlgebra
from qassay_engine.lie.strings import StringAlgebra, string_algebra
from qassay_engine.pauli import Pauli, support_of

if TYPE_CHECKING:
    from qassay_engine.lie.sums import SumAlgebra

Limit = Literal["max_dimension", "time_budget", "memory_limit"]

_MOST_TERMS_COMPARED = 20_000


class Closure:
    """What is known of the generators' algebra once it is closed or a limit is reached.

    Attributes:
        limit: What stopped it before the dimension was known, if anything did.
        strings: The algebra, if it has a basis of strings.
        sums: Otherwise, what the closure of the sums has found.
        enclosing: An algebra of strings that contains it, if one was needed and found.
    """

    def __init__(self, generators: Generators, max_dimension: int, budget: TimeBudget) -> None:
        self.limit: Limit | None = None
        self.strings: StringAlgebra | None = None
        self.sums: SumAlgebra | None = None
        self.enclosing: StringAlgebra | None = None
        self._generators = generators
        singles = _single_strings(generators.sums)
        self._known = len(singles)
        try:
            self._close(singles, max_dimension, budget)
        except (OutOfTimeError, OutOfMemoryError) as error:
            if self.dimension is None:
                self.limit = "time_budget" if isinstance(error, OutOfTimeError) else "memory_limit"

    def _close(self, singles: dict[Pauli, None], max_dimension: int, budget: TimeBudget) -> None:
        sums = distinct([g for g in self._generators.sums if len(g) > 1])
        while True:
            algebra = string_algebra(singles, budget)
            self._known = algebra.dimension
            sums = _split(sums, list(singles), algebra, budget)
            if not (found := _single_strings(sums)):
                break
            singles |= found
            sums = [g for g in sums if len(g) > 1]
        if not sums:
            self.strings = algebra
            return
        self.enclosing = string_algebra([*singles, *(p for g in sums for p in g)], budget)
        if self._known >= max_dimension:
            self.limit = "max_dimension"
            return
        # SciPy's sparse matrices are slow to import, and most circuits never get here.
        from qassay_engine.lie.sums import SumAlgebra

        self.sums = SumAlgebra([*({p: ONE} for p in singles), *distinct(sums)], budget)
        self.sums.close(max_dimension, self.enclosing.dimension, exact=self._generators.exact)
        if self.sums.dimension is None:
            self.limit = "max_dimension"
        elif self.sums.dimension == self.enclosing.dimension:
            self.strings = self.enclosing
        else:
            self.sums.decompose()

    @property
    def dimension(self) -> int | None:
        if self.strings:
            return self.strings.dimension
        return self.sums.dimension if self.sums else None

    @property
    def lower_bound(self) -> int:
        if self.dimension is not None:
            return self.dimension
        return max(self._known, self.sums.lower_bound if self.sums else 0)

    @property
    def abelian(self) -> bool | None:
        if self.strings:
            return not self.strings.components
        if self.sums and self.sums.decomposition:
            return not self.sums.decomposition.ideals
        return self.sums.abelian if self.sums and self.dimension is not None else None

    @property
    def structure(self) -> tuple[list[tuple[SimpleAlgebra, int]], int] | None:
        """The simple ideals, each with its number of copies, and the centre's dimension."""
        if self.strings:
            return self.strings.ideals, len(self.strings.centre)
        if self.sums and (parts := self.sums.decomposition):
            return [(simple, 1) for simple, _ in parts.ideals], len(parts.centre)
        return ([], self.lower_bound) if self.abelian else None

    @property
    def upper_bound_reason(self) -> str | None:
        if self.sums and self.sums.may_overstate and not self._generators.upper_bound_reason:
            return (
                "Some coefficients or fixed angles are not recognized as exact numbers, and "
                "floating point could not rule out a relation among them that shrinks the algebra."
            )
        return self._generators.upper_bound_reason


def distinct(generators: Sequence[Generator]) -> list[Generator]:
    """Returns the generators without those that are multiples of earlier ones."""
    seen: dict[object, Generator] = {}
    for generator in generators:
        if len(generator) == 1:
            seen.setdefault(next(iter(generator)), generator)
            continue
        unit = generator[min(generator)].value or 1.0
        key = frozenset((pauli, f"{c.value / unit:.13e}") for pauli, c in generator.items())
        seen.setdefault(key, generator)
    return list(seen.values())


def _single_strings(generators: Sequence[Generator]) -> dict[Pauli, None]:
    return {pauli: None for terms in generators if len(terms) == 1 for pauli in terms}


def _split(
    sums: Sequence[Generator], singles: list[Pauli], algebra: StringAlgebra, budget: TimeBudget
) -> list[Generator]:
    """Returns shorter sums that, with the single strings, generate the same algebra.

    Terms in the strings' own algebra can be subtracted. And commuting a sum twice with a string
    keeps just the terms that anticommute with it, so terms that any string tells apart separate.
    """
    if not singles or not sums:
        return list(sums)
    outside = []
    for pauli in dict.fromkeys(pauli for generator in sums for pauli in generator):
        budget.check("Simplifying the generators")
        if pauli not in algebra:
            outside.append(pauli)
    singles = singles[:_MOST_TERMS_COMPARED]
    signatures: dict[Pauli, int] = {}
    for start in range(0, len(outside), _MOST_TERMS_COMPARED // 4):
        terms = outside[start : start + _MOST_TERMS_COMPARED // 4]
        paulis = terms + singles
        rows = anticommutation_rows(paulis, support_of(paulis).bit_length(), budget)
        signatures.update((p, row >> len(terms)) for p, row in zip(terms, rows, strict=False))
    parts: dict[tuple[int, int], Generator] = {}
    for index, generator in enumerate(sums):
        for pauli, coefficient in generator.items():
            if pauli in signatures:
                parts.setdefault((index, signatures[pauli]), {})[pauli] = coefficient
    return list(parts.values())
