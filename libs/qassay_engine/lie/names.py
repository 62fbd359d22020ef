"""Names compact Lie algebras, such as `so(10) + u(1)`, and identifies simple ones."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

_EXCEPTIONAL = {"g": {2: 14}, "f": {4: 52}, "e": {6: 78, 7: 133, 8: 248}}
_MOST_COPIES_WRITTEN_OUT = 4
_LARGEST_WRITTEN_OUT = 1 << 16


class SimpleAlgebra(NamedTuple):
    """A compact simple Lie algebra: su(size), so(size), sp(size), or g2, f4, e6, e7 or e8.

    sp(k) has rank k and acts on 2k complex dimensions.

    Examples:
        >>> str(SimpleAlgebra("so", 10)), SimpleAlgebra("so", 10).dimension
        ('so(10)', 45)
    """

    series: str
    size: int

    @property
    def dimension(self) -> int:
        if self.series == "su":
            return self.size**2 - 1
        if self.series == "so":
            return self.size * (self.size - 1) // 2
        if self.series == "sp":
            return self.size * (2 * self.size + 1)
        return _EXCEPTIONAL[self.series][self.size]

    def __str__(self) -> str:
        if self.series in _EXCEPTIONAL:
            return f"{self.series}{self.size}"
        return f"{self.series}({format_count(self.size)})"


_SU2 = SimpleAlgebra("su", 2)
_COINCIDENCES = {
    SimpleAlgebra("so", 3): [_SU2],
    SimpleAlgebra("sp", 1): [_SU2],
    SimpleAlgebra("so", 4): [_SU2, _SU2],
    SimpleAlgebra("sp", 2): [SimpleAlgebra("so", 5)],
    SimpleAlgebra("so", 6): [SimpleAlgebra("su", 4)],
}


def canonical(algebra: SimpleAlgebra) -> list[SimpleAlgebra]:
    """Returns the simple ideals of a classical algebra, under one name per isomorphism class."""
    return _COINCIDENCES.get(algebra, [algebra])


def identify(dimension: int, rank: int, dual_coxeter_number: int) -> SimpleAlgebra | None:
    """Returns the simple algebra with these invariants, or None if there is none.

    Examples:
        >>> [str(identify(78, 6, number)) for number in (11, 7, 12)]
        ['so(13)', 'sp(6)', 'e6']
    """
    candidates = [
        (SimpleAlgebra("su", rank + 1), rank + 1),
        (SimpleAlgebra("so", 2 * rank + 1), 2 * rank - 1),
        (SimpleAlgebra("sp", rank), rank + 1),
    ]
    if rank >= 4:
        candidates.append((SimpleAlgebra("so", 2 * rank), 2 * rank - 2))
    for series, size, number in ("g", 2, 4), ("f", 4, 9), ("e", 6, 12), ("e", 7, 18), ("e", 8, 30):
        if size == rank:
            candidates.append((SimpleAlgebra(series, size), number))
    for algebra, number in candidates:
        if (algebra.dimension, number) == (dimension, dual_coxeter_number):
            return algebra
    return None


def format_name(ideals: Iterable[tuple[SimpleAlgebra, int]], centre_dimension: int) -> str:
    """Names a sum of (simple ideal, copies) and a centre, largest first. The zero algebra is `0`.

    Examples:
        >>> format_name([(SimpleAlgebra("su", 2), 64), (SimpleAlgebra("so", 10), 2)], 1)
        'so(10) + so(10) + 64*su(2) + u(1)'
    """
    copies: Counter[SimpleAlgebra] = Counter()
    for algebra, count in ideals:
        copies[algebra] += count
    order = sorted(copies, key=lambda algebra: (-algebra.dimension, algebra))
    terms = []
    for name, count in [*((str(a), copies[a]) for a in order), ("u(1)", centre_dimension)]:
        if count <= _MOST_COPIES_WRITTEN_OUT:
            terms += [name] * count
        else:
            terms.append(f"{format_count(count)}*{name}")
    return " + ".join(terms) or "0"


def format_count(count: int) -> str:
    """Returns an exact form of a count: 2^k for a large power of two, and otherwise its digits."""
    if count > _LARGEST_WRITTEN_OUT and count.bit_count() == 1:
        return f"2^{count.bit_length() - 1}"
    return str(count)
