"""Rotations as they act on the real vector, joined where they make up a controlled one.

If the circuit needs complex numbers, bit 0 of an index picks the real or imaginary part. Every
Pauli rotation then turns pairs of entries (u, u ^ x), in a direction given by the parity of u & z.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qassay_engine.lowering import Rotation
from qassay_engine.pauli import Pauli

_MOST_JOINED = 16


class Turn(NamedTuple):
    """The real matrix exp(sign · angle · X^x Z^z / 2), on the pairs where its controls hold.

    Attributes:
        rotation: It has the angle, and the gate that this came from.
        controls: For each, a mask and the parity that an index must have under it.
        strings: What commutes with all of these commutes with the turn.
    """

    x: int
    z: int
    sign: int
    rotation: Rotation
    controls: tuple[tuple[int, bool], ...]
    strings: tuple[Pauli, ...]


def real_string(pauli: Pauli, complex_state: bool) -> tuple[int, int, int]:
    """Returns (x, z, sign) such that a string acts on the real vector as sign · X^x Z^z."""
    return _real_form(pauli, 0, complex_state)


def turn_of(rotation: Rotation, complex_state: bool) -> Turn:
    controls = tuple((z.z << complex_state, wanted < 0) for wanted, z in rotation.controls)
    strings = rotation.axis, *(string for _, string in rotation.controls)
    # The generator of exp(-i angle P / 2) is -iP.
    return Turn(*_real_form(rotation.axis, 3, complex_state), rotation, controls, strings)


def joined(turns: Sequence[Turn]) -> Iterator[Turn]:
    """Yields the turns, with each run that adds up on some pairs and cancels on the rest as one.

    The eight strings of a double excitation so become one turn of an eighth of the state.
    """
    start = 0
    while start < len(turns):
        turn, count = _join_first(turns[start : start + _MOST_JOINED])
        yield turn
        start += count


def _join_first(turns: Sequence[Turn]) -> tuple[Turn, int]:
    """Returns the longest such run from the first turn on, and its length."""
    first = turns[0]
    angle, best = first.rotation.angle.times(first.sign), (first, 1)
    # The turns that the controls so far expand to: each z, and its sign beside the first's.
    expected, controls, seen = {first.z: 1}, [], {first.z}
    for turn in turns[1:]:
        if turn.x != first.x or turn.controls or first.controls or turn.z in seen:
            break
        own = turn.rotation.angle.times(turn.sign)
        sign = 1 if own == angle else -1
        if own != angle.times(sign) or expected.get(turn.z, sign) != sign:
            break
        if turn.z not in expected:
            if 2 * len(expected) > len(turns):
                break
            controls.append((mask := turn.z ^ first.z, sign < 0))
            expected |= {z ^ mask: known * sign for z, known in expected.items()}
        seen.add(turn.z)
        if (count := len(seen)) == len(expected):
            rotation = first.rotation._replace(angle=first.rotation.angle.times(count))
            strings = tuple(member.rotation.axis for member in turns[:count])
            best = Turn(*first[:3], rotation, tuple(controls), strings), count
    return best


def _real_form(pauli: Pauli, power: int, complex_state: bool) -> tuple[int, int, int]:
    """Like `real_string`, for i^power times the string. On bit 0, i is the matrix XZ."""
    power += (pauli.x & pauli.z).bit_count()
    sign, imaginary = 1 - (power & 2), power & 1
    if complex_state:
        return pauli.x << 1 | imaginary, pauli.z << 1 | imaginary, sign
    return pauli.x, pauli.z, 0 if imaginary else sign
