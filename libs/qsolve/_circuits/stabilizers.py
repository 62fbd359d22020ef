"""Finds a Clifford circuit's outcomes, which are all equally likely, from its stabilizers."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsolve._circuits.distributions import outcome_type
from qsolve._circuits.shapes import Shape

# Each gate, up to a phase, as H, S and CX ("c") on its own qubits, in time order.
CLIFFORDS = {
    "id": "",
    "h": "h0",
    "s": "s0",
    "z": "s0 s0",
    "sdg": "s0 s0 s0",
    "sx": "h0 s0 h0",
    "x": "h0 s0 s0 h0",
    "sxdg": "s0 h0 s0",
    "y": "s0 s0 h0 s0 s0 h0",
    "cx": "c0",
    "cy": "s1 s1 s1 c0 s1",
    "cz": "h1 c0 h1",
    "swap": "c0 c1 c0",
    "ecr": "s0 h1 s1 h1 c0 h0 s0 s0 h0",
}
_MOVES = {name: [(m[0], int(m[1])) for m in moves.split()] for name, moves in CLIFFORDS.items()}


def possible_outcomes(shape: Shape, read: Sequence[int]) -> NDArray[Any]:
    """Returns, in rising order, what a shape of `CLIFFORDS` and barriers can give.

    Args:
        read: The qubit that each classical bit reads.
    """

    def measured(basis_state: int) -> int:
        return _as_integer(basis_state >> qubit & 1 for qubit in read)

    state, flips = _support(_stabilizers(shape), shape.qubit_count)
    # Once no flip holds another's highest bit, each one doubles the list in order.
    independent: list[int] = []
    for flip in map(measured, flips):
        if least := _least(flip, independent):
            independent = [*(min(other, other ^ least) for other in independent), least]
    outcomes = np.array([_least(measured(state), independent)], outcome_type(len(read)))
    for flip in sorted(independent):
        outcomes = np.concatenate([outcomes, outcomes ^ flip])
    return outcomes


def _stabilizers(shape: Shape) -> list[tuple[int, int, int]]:
    """Returns the final state's stabilizers as (x, z, p), which stands for i^p X^x Z^z."""
    # Aaronson and Gottesman's tableau: an integer for each qubit, with a bit for each stabilizer.
    width = shape.qubit_count
    xs, zs, signs = [0] * width, [1 << qubit for qubit in range(width)], 0
    for step in shape.steps:
        for move, place in () if step.name == "barrier" else _MOVES[step.name]:
            a = step.qubits[place]
            if move == "c":
                b = step.qubits[1 - place]
                signs ^= xs[a] & zs[b] & ~(xs[b] ^ zs[a])
                xs[b] ^= xs[a]
                zs[a] ^= zs[b]
            else:
                signs ^= xs[a] & zs[a]
                xs[a], zs[a] = (zs[a], xs[a]) if move == "h" else (xs[a], xs[a] ^ zs[a])
    rows = []
    for row in range(width):
        x, z = (_as_integer(column >> row & 1 for column in part) for part in (xs, zs))
        rows.append((x, z, 2 * (signs >> row & 1) + (x & z).bit_count()))
    return rows


def _support(stabilizers: list[tuple[int, int, int]], width: int) -> tuple[int, list[int]]:
    """Returns one basis state that has an amplitude, and the flips that lead to the others."""
    echelon: dict[int, tuple[int, int, int]] = {}
    for x, z, power in stabilizers:
        while (lead := (x << width | z).bit_length() - 1) in echelon:
            other_x, other_z, other_power = echelon[lead]
            power += other_power + 2 * (z & other_x).bit_count()
            x, z = x ^ other_x, z ^ other_z
        echelon[lead] = x, z, power
    state = 0
    for lead, (x, z, power) in sorted(echelon.items()):
        if not x:  # It fixes a parity, which its leading qubit is still free to meet.
            state |= ((z & state).bit_count() + power // 2) % 2 << lead
    return state, [x for x, _, _ in echelon.values() if x]


def _least(bits: int, flips: Iterable[int]) -> int:
    for flip in flips:
        bits = min(bits, bits ^ flip)
    return bits


def _as_integer(bits: Iterable[int]) -> int:
    return sum(bit << place for place, bit in enumerate(bits))
