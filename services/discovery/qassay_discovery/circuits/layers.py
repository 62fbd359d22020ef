"""Sorts rotations into layers that do not depend on the order in which commuting ones come."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from qassay_engine.pauli import Pauli
from qassay_engine.spans import PauliTable

_Rotation = TypeVar("_Rotation")


def commuting_layers(
    rotations: Iterable[_Rotation], strings_of: Callable[[_Rotation], Sequence[Pauli]]
) -> list[list[_Rotation]]:
    """Puts each rotation just after the last layer with a string that anticommutes with its own."""
    layers: list[list[_Rotation]] = []
    rows: list[int] = []
    placed = PauliTable()
    for rotation in rotations:
        strings, clashes, depth = strings_of(rotation), 0, len(layers)
        for string in strings:
            clashes |= placed.anticommuting(string)
        while depth and not clashes & rows[depth - 1]:
            depth -= 1
        if depth == len(layers):
            layers.append([])
            rows.append(0)
        layers[depth].append(rotation)
        for string in strings:
            rows[depth] |= 1 << placed.size
            placed.append(string)
    return layers
