"""The algebra of Pauli strings whose anticommutation graph is connected.

Its basis is the orbit of the generators under P -> PG for each generator G that anticommutes with
P: an orbit of a group of symplectic transvections. There are two kinds (Aguilar, Cichy, Eisert and
Bittel, arXiv:2408.00081). If the graph is the line graph of a multigraph, the generators are
products of two Majorana operators. Otherwise the orbit is as large as a quadratic form allows.

Either way the orbit is a union of cosets of a group of *symmetries*, strings that commute with all
of it. The algebra has one copy of a simple algebra on each joint eigenspace of the symmetries.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

from qassay_engine.bit_matrix import nearest_earlier
from qassay_engine.lie.binary import Subspace, all_sums
from qassay_engine.lie.budget import TimeBudget
from qassay_engine.lie.names import SimpleAlgebra
from qassay_engine.pauli import bits


class Component(ABC):
    """An ideal spanned by strings: `copies` of one simple algebra.

    Attributes:
        width: The width that its vectors are packed for.
        symmetries: The strings, up to sign, whose eigenvalues tell the copies apart.
    """

    width: int
    simple: SimpleAlgebra
    symmetries: Subspace

    @property
    def copies(self) -> int:
        return 1 << len(self.symmetries)

    @property
    def dimension(self) -> int:
        return self.simple.dimension * self.copies

    def vectors(self) -> list[int]:
        """Lists the basis. Check `dimension` first."""
        shifts = all_sums(self.symmetries.basis.values())
        return [vector ^ shift for vector in self._representatives() for shift in shifts]

    @abstractmethod
    def __contains__(self, vector: int) -> bool: ...

    @abstractmethod
    def diagonal_count(self) -> int:
        """Returns how many strings of the basis have only I and Z."""

    @abstractmethod
    def _representatives(self) -> list[int]:
        """Returns one string of the basis from each coset of the symmetries."""


def classify_component(
    members: int, vectors: Sequence[int], rows: Sequence[int], width: int, budget: TimeBudget
) -> Component:
    """Returns the algebra of a connected set of two or more generators.

    Args:
        members: The mask of the set's positions in `vectors` and `rows`.
        vectors: Distinct strings.
        rows: Their anticommutation graph.
        width: The width that the vectors are packed for.
    """
    if edges := _root_graph(members, rows):
        return FermionComponent([(a, b, vectors[index]) for a, b, index in edges], width)
    return QuadraticComponent(members, vectors, rows, width, budget)


def _root_graph(members: int, rows: Sequence[int]) -> list[tuple[int, int, int]] | None:
    """Returns a multigraph in which two edges share exactly one end if they anticommute.

    Each edge is (a, b, generator). Vertices are numbered as they are first met, and `a` has been.
    None means that there is no such graph.

    Call the set of edges at a vertex its star. An edge's row is the sum of the stars of its ends,
    so one star gives all the others. If edges e and f meet, a third that anticommutes with both
    either meets them there, or closes a triangle and has the sum of their rows. Opposite edges on
    four vertices have equal rows and are taken as parallel, so so(4) appears as two so(3).
    """
    first = rows[members.bit_length() - 1]
    second = rows[first.bit_length() - 1]
    third, star = first ^ second, 0
    for index in bits(first | second):
        row = rows[index]
        if row in (first, second) or (row != third and (first & second) >> index & 1):
            star |= 1 << index
    stars, vertex_of = [star], {star: 0}
    met_once, met_twice, pending = star, 0, members
    edges = []
    for a, star in enumerate(stars):
        fresh = star & pending
        pending ^= fresh
        while fresh:
            index = fresh.bit_length() - 1
            fresh ^= 1 << index
            other = star ^ rows[index]
            b = vertex_of.setdefault(other, len(stars))
            if b == len(stars):
                if other & met_twice:
                    return None
                met_twice |= other & met_once
                met_once |= other
                stars.append(other)
            edges.append((a, b, index))
    return None if pending else edges


class FermionComponent(Component):
    """Copies of so(m): the products of two out of m Majorana operators, times any symmetry.

    The symmetries are the products of the generators round the cycles of the root graph.
    """

    def __init__(self, edges: Sequence[tuple[int, int, int]], width: int) -> None:
        self.width = width
        self.symmetries = Subspace()
        self._edges = edges
        # The product of the generators along some path from vertex 0 to each vertex.
        self._paths = paths = [0]
        for a, b, vector in edges:
            if b == len(paths):
                paths.append(paths[a] ^ vector)
            else:
                self.symmetries.add(paths[a] ^ paths[b] ^ vector)
        self.simple = SimpleAlgebra("so", len(paths))
        if len(paths) == 3:
            self.simple = SimpleAlgebra("su", 2)
        elif len(paths) == 6 and self._parity_is_symmetry:
            self.simple = SimpleAlgebra("su", 4)

    @cached_property
    def _parity_is_symmetry(self) -> bool:
        """Whether the product of all the Majorana operators is a symmetry, or the identity."""
        product = 0
        for path in self._paths:
            product ^= path
        return len(self._paths) % 2 == 0 and not self.symmetries.reduce(product)

    @cached_property
    def _labelled(self) -> Subspace:
        """The generators, each followed by the mask of its two ends."""
        size = len(self._paths)
        return Subspace(vector << size | 1 << a | 1 << b for a, b, vector in self._edges)

    def __contains__(self, vector: int) -> bool:
        size = len(self._paths)
        ends = self._labelled.reduce(vector << size)
        if ends >> size:
            return False
        return ends.bit_count() == 2 or (self._parity_is_symmetry and ends.bit_count() == size - 2)

    def diagonal_count(self) -> int:
        classes = Counter(self.symmetries.reduce(path) >> self.width for path in self._paths)
        cosets = sum(count * (count - 1) // 2 for count in classes.values())
        return cosets << len(self.symmetries.below(self.width))

    def _representatives(self) -> list[int]:
        return [a ^ b for a, b in combinations(self._paths, 2)]


class QuadraticComponent(Component):
    """Copies of su, so or sp on k logical qubits, for k of 3 or more.

    Let Q be 1 on each generator, with Q(PP') = Q(P) + Q(P') + [P and P' anticommute]. The basis is
    every product of generators with Q = 1 outside the radical, the products that commute with all
    the others. If dependencies among the generators contradict Q, only the second condition holds.

    Q differs by a linear function from the parity of a string's Y count. A *marked* vector carries
    that function's value in an extra lowest bit, so Q is contradicted if 1 is in the marked span.
    """

    def __init__(
        self,
        members: int,
        vectors: Sequence[int],
        rows: Sequence[int],
        width: int,
        budget: TimeBudget,
    ) -> None:
        self.width = width
        self._span = span = Subspace()
        independent = {}
        indices = list(bits(members))
        own = [vectors[index] for index in indices]
        marks = [vector << 1 | (~(vector >> width & vector).bit_count() & 1) for vector in own]
        for place, (known, _) in enumerate(nearest_earlier(marks)):
            if place % 256 == 255:
                budget.check("Naming the algebra")
            # An earlier vector is in the span already, and leaves less to eliminate.
            if span.add(marks[place] ^ known) > 1:
                independent[indices[place]] = marks[place]
        self._has_form = 1 not in span.basis
        self._logical, radical = _symplectic_basis(independent, rows, budget)
        self._radical = Subspace(marked >> 1 for marked in radical)
        odd = [marked for marked in radical if self._has_form and self._form(marked)]
        self._odd = odd[0] if odd else 0
        self.symmetries = Subspace(
            (marked ^ self._odd if self._form(marked) else marked) >> 1 for marked in radical
        )
        size = 1 << len(self._logical) // 2
        if odd or not self._has_form:
            self.simple = SimpleAlgebra("su", size)
        else:
            values = [self._form(marked) for marked in self._logical]
            arf = sum(a & b for a, b in zip(values[::2], values[1::2], strict=True)) % 2
            self.simple = SimpleAlgebra("sp", size // 2) if arf else SimpleAlgebra("so", size)

    def _form(self, marked: int) -> int:
        return ((marked >> self.width + 1 & marked >> 1).bit_count() ^ marked) & 1

    def __contains__(self, vector: int) -> bool:
        mark = self._span.reduce(vector << 1)
        if mark > 1 or not self._radical.reduce(vector):
            return False
        return not self._has_form or bool(self._form(vector << 1 | mark))

    def diagonal_count(self) -> int:
        diagonal = [marked >> 1 for marked in self._span.below(self.width + 1) if marked > 1]
        return self._odd_count(diagonal) - self._odd_count(self._radical.below(self.width))

    def _odd_count(self, basis: Sequence[int]) -> int:
        """Counts the vectors that Q allows in a space of diagonal strings, where it is linear."""
        if not self._has_form:
            return 1 << len(basis)
        has_odd = any(self._span.reduce(vector << 1) for vector in basis)
        return (1 << len(basis)) // 2 if has_odd else 0

    def _representatives(self) -> list[int]:
        products = all_sums(self._logical)[1:]
        if not self._has_form:
            return [marked >> 1 for marked in products]
        if self._odd:
            return [(m if self._form(m) else m ^ self._odd) >> 1 for m in products]
        return [marked >> 1 for marked in products if self._form(marked)]


def _symplectic_basis(
    vectors: dict[int, int], all_rows: Sequence[int], budget: TimeBudget
) -> tuple[list[int], list[int]]:
    """Splits a span into anticommuting pairs, listed in turn, and the radical.

    Args:
        vectors: A basis, by position in `all_rows`. It is overwritten.
        all_rows: The anticommutation graph.
    """
    remaining = sum(1 << index for index in vectors)
    rows = {index: all_rows[index] & remaining for index in vectors}
    logical: list[int] = []
    radical = []
    while remaining:
        first = remaining.bit_length() - 1
        remaining ^= 1 << first
        if not (partners := rows[first] & remaining):
            radical.append(vectors[first])
            continue
        if len(logical) % 32 == 30:
            budget.check("Naming the algebra")
        second = partners.bit_length() - 1
        remaining ^= 1 << second
        logical += vectors[first], vectors[second]
        for one, other in (first, second), (second, first):
            clashing, vector, row = rows[one] & remaining, vectors[other], rows[other]
            while clashing:
                index = clashing.bit_length() - 1
                clashing ^= 1 << index
                vectors[index] ^= vector
                rows[index] ^= row
    return logical, radical
