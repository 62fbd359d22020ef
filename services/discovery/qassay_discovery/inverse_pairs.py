"""Finds the pairs of gates that undo each other, however the gates are represented."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

_Gate = TypeVar("_Gate")
_Relation = Callable[[_Gate, _Gate], bool]


def inverse_pairs(
    gates: Sequence[_Gate], meets: _Relation[_Gate], undoes: _Relation[_Gate]
) -> Iterator[tuple[int, int]]:
    """Yields the places of each pair that can go, once the pairs between them have gone.

    Args:
        meets: Whether a gate that is moved back in time stops at an earlier one.
        undoes: Whether it is the inverse of the one that it stops at.

    Examples:
        >>> undoes = lambda new, old: new == old.swapcase()
        >>> list(inverse_pairs("abBcAb", lambda _, old: old != "c", undoes))
        [(1, 2), (0, 4)]
    """
    kept: list[int] = []
    for place, gate in enumerate(gates):
        met = next((old for old in reversed(kept) if meets(gate, gates[old])), None)
        if met is not None and undoes(gate, gates[met]):
            kept.remove(met)
            yield met, place
        else:
            kept.append(place)


def without_pairs(
    gates: Sequence[_Gate], meets: _Relation[_Gate], undoes: _Relation[_Gate]
) -> list[_Gate]:
    """Returns the gates that are in none of the `inverse_pairs`."""
    gone = {place for pair in inverse_pairs(gates, meets, undoes) for place in pair}
    return [gate for place, gate in enumerate(gates) if place not in gone]
