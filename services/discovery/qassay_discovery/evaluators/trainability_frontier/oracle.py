"""A circuit's structure and Lie algebra, found plainly and with none of the scorer's code.

A Pauli string is one integer: its X bits, and its Z bits `SHIFT` places higher.
"""

from collections.abc import Iterable, Sequence
from math import pi
from typing import NamedTuple

from qassay_engine.circuit import Circuit, Gate

SHIFT = 128
LOW = (1 << SHIFT) - 1

# Gates as rotations in time order, up to a phase: letters, and the angle in quarter turns.
_FIXED: dict[str, list[tuple[str, int]]] = {
    "id": [],
    "h": [("Z", 2), ("Y", 1)],
    **{letter.lower(): [(letter, 2)] for letter in "XYZ"},
    "s": [("Z", 1)],
    "sdg": [("Z", -1)],
    "sx": [("X", 1)],
    "sxdg": [("X", -1)],
    **{f"c{p.lower()}": [("ZI", 1), (f"I{p}", 1), (f"Z{p}", -1)] for p in "XYZ"},
    "swap": [("XX", 1), ("YY", 1), ("ZZ", 1)],
    "iswap": [("XX", -1), ("YY", -1)],
    "dcx": [("ZI", 1), ("IX", 1), ("ZX", -1), ("IZ", 1), ("XI", 1), ("XZ", -1)],
    "ecr": [("ZX", 1), ("XI", 2)],
}
# Likewise, with the angle as a multiple of the gate's own.
_TURNING: dict[str, list[tuple[str, float]]] = {
    **{f"r{p.lower()}": [(p, 1)] for p in ("X", "Y", "Z", "XX", "YY", "ZZ", "ZX")},
    **{f"cr{p.lower()}": [(f"I{p}", 0.5), (f"Z{p}", -0.5)] for p in "XYZ"},
    "p": [("Z", 1)],
    "cp": [("ZI", 0.5), ("IZ", 0.5), ("ZZ", -0.5)],
}


class Turn(NamedTuple):
    """A rotation about a string by offset + scale · parameter."""

    string: int
    offset: float
    scale: float = 0.0
    parameter: int | None = None


class Move(NamedTuple):
    """A gate, with the turns that are more than a Pauli."""

    gate: Gate
    turns: list[Turn]


def support(string: int) -> int:
    return string & LOW | string >> SHIFT


def partner(string: int) -> int:
    """Returns the mask whose overlap with another string is odd if the two anticommute."""
    return (string & LOW) << SHIFT | string >> SHIFT


def clash(a: int, b: int) -> bool:
    return (partner(a) & b).bit_count() % 2 == 1


def gate_turns(gate: Gate) -> list[Turn]:
    """Raises ValueError for a gate that the oracle has no rule for."""

    def turn(letters: str, offset: float, scale: float = 0.0, parameter: int | None = None) -> Turn:
        codes = {"I": 0, "X": 1, "Z": 1 << SHIFT, "Y": 1 << SHIFT | 1}
        string = sum(codes[letter] << q for letter, q in zip(letters, gate.qubits, strict=True))
        return Turn(string, offset, scale, parameter)

    if gate.controls or not (gate.letters or gate.name in {*_FIXED, *_TURNING, "r"}):
        raise ValueError(f"the oracle has no rule for {gate.describe()}")
    if gate.name in _FIXED:
        turns = [turn(letters, quarters * pi / 2) for letters, quarters in _FIXED[gate.name]]
    elif gate.name == "r":
        phase = gate.angles[1].offset
        turns = [turn("Z", -phase), turn("X", *gate.angles[0]), turn("Z", phase)]
    else:
        offset, scale, parameter = gate.angles[0]
        shares = [(gate.letters, 1.0)] if gate.letters else _TURNING[gate.name]
        turns = [turn(p, share * offset, share * scale, parameter) for p, share in shares]
    if gate.inverse:
        return [t._replace(offset=-t.offset, scale=-t.scale) for t in reversed(turns)]
    return turns


def moves_of(circuit: Circuit) -> list[Move]:
    moves = []
    for gate in circuit.gates:
        turns = [t for t in gate_turns(gate) if t.scale or round(t.offset / (pi / 2)) % 2]
        if turns:
            moves.append(Move(gate, turns))
    return moves


def stripped(moves: Iterable[Move], n: int) -> list[Move]:
    """Drops what only phases or permutes qubits in a basis state."""
    states: list[int | None] = [1 << SHIFT + q for q in range(n)]
    kept = []
    for gate, turns in moves:
        unknown = tuple(q for q in gate.qubits if states[q] != 1 << SHIFT + q)
        if len(unknown) < len(gate.qubits) and not any(t.string & LOW for t in turns):
            if not unknown:
                continue
            mask = sum(1 << SHIFT + q for q in unknown)
            turns = [t._replace(string=t.string & mask) for t in turns if t.string & mask]
            gate = gate._replace(name="pauli_rotation", qubits=unknown, letters="Z" * len(unknown))
        elif gate.name in ("cx", "cy") and gate.qubits[0] not in unknown:
            continue
        if gate.name in ("swap", "iswap") and not unknown:
            continue
        fixed = not any(t.scale for t in turns)
        own = [states[q] for q in gate.qubits]
        if fixed and all(a and b and not clash(_conjugated(a, turns), b) for a in own for b in own):
            continue
        kept.append(Move(gate, turns))
        for q, state in zip(gate.qubits, own, strict=True):
            states[q] = _conjugated(state, turns) if fixed and state and len(own) == 1 else None
    return kept


def _conjugated(string: int, turns: Iterable[Turn]) -> int:
    for turn in turns:
        if not turn.scale and clash(turn.string, string):
            string ^= turn.string
    return string


class Frame:
    """What the Clifford gates so far make of a string, carried back to the start."""

    def __init__(self) -> None:
        self._images: dict[int, int] = {}

    def back(self, string: int) -> int:
        image = 0
        for bit in _bits(string):
            image ^= self._images.get(bit, bit)
        return image

    def turn(self, string: int) -> None:
        image = self.back(string)
        for bit in _bits(partner(string)):
            self._images[bit] = self._images.get(bit, bit) ^ image


def _bits(mask: int) -> Iterable[int]:
    while mask:
        yield mask & -mask
        mask &= mask - 1


def carried_back(moves: Iterable[Move]) -> tuple[list[int], Frame]:
    """Returns the free rotations' strings with the Cliffords moved past them, and those."""
    frame, axes = Frame(), []
    for turn in (turn for move in moves for turn in move.turns):
        if turn.scale:
            axes.append(frame.back(turn.string))
        else:
            frame.turn(turn.string)
    return axes, frame


def closure_dimension(generators: Iterable[int], cap: int) -> int:
    """Lists the Lie algebra by nested commutators. A result over `cap` is a lower bound."""
    pairs = [(string, partner(string)) for string in dict.fromkeys(generators)]
    found = [string for string, _ in pairs]
    seen = set(found)
    for element in found:
        if len(found) > cap:
            break
        fresh = {element ^ g for g, mask in pairs if (element & mask).bit_count() & 1} - seen
        seen |= fresh
        found += fresh
    return len(found)


def has_cancelling(moves: Iterable[Move]) -> bool:
    """Returns whether entanglers undo each other unused: over a quarter, or on an idle qubit."""
    frame, entanglers, undoing = Frame(), 0, 0
    supports: list[int] = []
    axes: list[int] = []
    last_turned: dict[int, int] = {}
    last_left: dict[tuple[int, frozenset[int]], int] = {}

    def wire(q: int) -> frozenset[int]:
        return frozenset(frame.back(code << q) for code in (1, 1 << SHIFT, 1 << SHIFT | 1))

    for gate, turns in moves:
        entangler = len(gate.qubits) > 1 and not any(turn.scale for turn in turns)
        undone, before = [], len(axes)
        for q in gate.qubits if entangler else ():
            last_left[q, wire(q)] = len(axes)
        for turn in turns:
            image = frame.back(turn.string)
            if turn.scale:
                axes.append(image)
                supports.append(support(turn.string))
                continue
            if support(turn.string).bit_count() > 1:
                since = last_turned.get(image)
                if since is not None and not any(clash(image, axis) for axis in axes[since:]):
                    undone.append(since)
                last_turned[image] = len(axes)
            frame.turn(turn.string)
        for q in gate.qubits if entangler else ():
            own = wire(q)
            since = last_left.get((q, own))
            if since is not None and all(
                axis in own or not any(clash(axis, string) for string in own)
                for axis in axes[since:]
            ):
                undone.append(since)
        if undone and not all(
            any(mask >> q & 1 for mask in supports[max(undone) : before]) for q in gate.qubits
        ):
            return True
        entanglers, undoing = entanglers + entangler, undoing + bool(undone)
    return 4 * undoing > entanglers


def traced_width(moves: Sequence[Move], terms: Iterable[int], n: int) -> int:
    """Returns the most qubits that one term reaches, gate by gate."""
    masks = [sum(1 << q for q in move.gate.qubits) for move in moves]
    tail, widest = _diagonal_tail(moves, n), 0
    for term in terms:
        cone, string = support(term), term
        for index in reversed(range(len(moves) if term & LOW else tail)):
            if not cone & masks[index]:
                continue
            turns = moves[index].turns
            if string and not string & LOW and not any(turn.string & LOW for turn in turns):
                continue
            cone |= masks[index]
            spread = any(turn.scale for turn in turns)
            string = 0 if spread else _conjugated(string, reversed(turns))
        widest = max(widest, cone.bit_count())
    return widest


def _diagonal_tail(moves: Sequence[Move], n: int) -> int:
    original = [1 << SHIFT + q for q in range(n)]
    strings, start = original, len(moves)
    for index in reversed(range(len(moves))):
        for turn in reversed(moves[index].turns):
            if turn.scale and any(clash(turn.string, string) for string in strings):
                return start
            strings = [_conjugated(string, [turn]) for string in strings]
        if strings == original:
            start = index
    return start


def reaching(axes: Sequence[int], strings: Iterable[int]) -> list[int]:
    """Returns the axes that anticommute with one of the strings, or with a later such axis."""
    basis: dict[int, int] = {}
    for string in strings:
        extend(basis, partner(string))
    kept = []
    for axis in reversed(axes):
        if any((axis & mask).bit_count() & 1 for mask in basis.values()):
            kept.append(axis)
            extend(basis, partner(axis))
    return kept[::-1]


def extend(basis: dict[int, int], vector: int) -> None:
    """Adds a vector to a basis that is kept by leading bit."""
    while vector.bit_length() in basis:
        vector ^= basis[vector.bit_length()]
    if vector:
        basis[vector.bit_length()] = vector


def cone_width(moves: Sequence[Move], terms: Sequence[int], n: int) -> tuple[int, bool]:
    """Returns the light cone's width, and whether it is the traced one."""
    traced = traced_width(moves, terms, n)
    if not has_cancelling(moves):
        return traced, True
    (axes, frame), widest = carried_back(moves), 0
    for term in terms:
        flips: dict[int, int] = {}
        for axis in reaching(axes, [frame.back(term)]):
            extend(flips, axis & LOW)
        widest = max(widest, len(flips))
    return min(traced, widest), False
