"""The frontier audit's oracle for a circuit's structure and Lie algebra, apart from the scorer.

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
_PARAMETERIZED: dict[str, list[tuple[str, float]]] = {
    **{f"r{p.lower()}": [(p, 1)] for p in ("X", "Y", "Z", "XX", "YY", "ZZ", "ZX")},
    **{f"cr{p.lower()}": [(f"I{p}", 0.5), (f"Z{p}", -0.5)] for p in "XYZ"},
    "p": [("Z", 1)],
    "cp": [("ZI", 0.5), ("IZ", 0.5), ("ZZ", -0.5)],
}


class OracleRotation(NamedTuple):
    """A rotation about a string by offset + scale · parameter."""

    string: int
    offset: float
    scale: float = 0.0
    parameter: int | None = None


class OracleStep(NamedTuple):
    """A gate and its rotations, leaving out those that only apply a Pauli string."""

    gate: Gate
    rotations: list[OracleRotation]


def support(string: int) -> int:
    return string & LOW | string >> SHIFT


def partner(string: int) -> int:
    """Returns the mask whose overlap with another string is odd if the two anticommute."""
    return (string & LOW) << SHIFT | string >> SHIFT


def anticommute(a: int, b: int) -> bool:
    return (partner(a) & b).bit_count() % 2 == 1


def rotations_of(gate: Gate) -> list[OracleRotation]:
    """Raises ValueError for a gate that the oracle has no rule for."""

    def about(
        letters: str, offset: float, scale: float = 0.0, parameter: int | None = None
    ) -> OracleRotation:
        codes = {"I": 0, "X": 1, "Z": 1 << SHIFT, "Y": 1 << SHIFT | 1}
        string = sum(codes[letter] << q for letter, q in zip(letters, gate.qubits, strict=True))
        return OracleRotation(string, offset, scale, parameter)

    if gate.controls or not (gate.letters or gate.name in {*_FIXED, *_PARAMETERIZED, "r"}):
        raise ValueError(f"the oracle has no rule for {gate.describe()}")
    if gate.name in _FIXED:
        rotations = [about(letters, quarters * pi / 2) for letters, quarters in _FIXED[gate.name]]
    elif gate.name == "r":
        phase = gate.angles[1].offset
        rotations = [about("Z", -phase), about("X", *gate.angles[0]), about("Z", phase)]
    else:
        offset, scale, parameter = gate.angles[0]
        shares = [(gate.letters, 1.0)] if gate.letters else _PARAMETERIZED[gate.name]
        rotations = [about(p, share * offset, share * scale, parameter) for p, share in shares]
    if gate.inverse:
        return [r._replace(offset=-r.offset, scale=-r.scale) for r in reversed(rotations)]
    return rotations


def steps_of(circuit: Circuit) -> list[OracleStep]:
    steps = []
    for gate in circuit.gates:
        rotations = [r for r in rotations_of(gate) if r.scale or round(r.offset / (pi / 2)) % 2]
        if rotations:
            steps.append(OracleStep(gate, rotations))
    return steps


def stripped(steps: Iterable[OracleStep], n: int) -> list[OracleStep]:
    """Drops what only phases or permutes qubits in a basis state."""
    states: list[int | None] = [1 << SHIFT + q for q in range(n)]
    kept = []
    for gate, rotations in steps:
        unknown = tuple(q for q in gate.qubits if states[q] != 1 << SHIFT + q)
        if len(unknown) < len(gate.qubits) and not any(r.string & LOW for r in rotations):
            if not unknown:
                continue
            mask = sum(1 << SHIFT + q for q in unknown)
            rotations = [r._replace(string=r.string & mask) for r in rotations if r.string & mask]
            gate = gate._replace(name="pauli_rotation", qubits=unknown, letters="Z" * len(unknown))
        elif gate.name in ("cx", "cy") and gate.qubits[0] not in unknown:
            continue
        if gate.name in ("swap", "iswap") and not unknown:
            continue
        fixed = not any(r.scale for r in rotations)
        own = [states[q] for q in gate.qubits]
        images = (a and _conjugated(a, rotations) for a in own)
        if fixed and all(a and b and not anticommute(a, b) for a in images for b in own):
            continue
        kept.append(OracleStep(gate, rotations))
        for q, state in zip(gate.qubits, own, strict=True):
            states[q] = _conjugated(state, rotations) if fixed and state and len(own) == 1 else None
    return kept


def _conjugated(string: int, rotations: Iterable[OracleRotation]) -> int:
    for rotation in rotations:
        if not rotation.scale and anticommute(rotation.string, string):
            string ^= rotation.string
    return string


class CliffordFrame:
    """What the Clifford gates so far make of a string, carried back to the start."""

    def __init__(self) -> None:
        self._images: dict[int, int] = {}

    def back(self, string: int) -> int:
        image = 0
        for bit in _bits(string):
            image ^= self._images.get(bit, bit)
        return image

    def rotate(self, string: int) -> None:
        image = self.back(string)
        for bit in _bits(partner(string)):
            self._images[bit] = self._images.get(bit, bit) ^ image


def _bits(mask: int) -> Iterable[int]:
    while mask:
        yield mask & -mask
        mask &= mask - 1


def carried_back(steps: Iterable[OracleStep]) -> tuple[list[int], CliffordFrame]:
    """Moves the Cliffords to the end. Returns the free rotations' strings, and the Cliffords."""
    frame, axes = CliffordFrame(), []
    for rotation in (rotation for step in steps for rotation in step.rotations):
        if rotation.scale:
            axes.append(frame.back(rotation.string))
        else:
            frame.rotate(rotation.string)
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


def has_cancelling(steps: Iterable[OracleStep]) -> bool:
    """Returns whether entanglers undo each other unused: over a quarter, or on an idle qubit."""
    frame, entanglers, undoing = CliffordFrame(), 0, 0
    supports: list[int] = []
    axes: list[int] = []
    last_rotated: dict[int, int] = {}
    last_left: dict[tuple[int, frozenset[int]], int] = {}

    def wire(q: int) -> frozenset[int]:
        return frozenset(frame.back(code << q) for code in (1, 1 << SHIFT, 1 << SHIFT | 1))

    for gate, rotations in steps:
        entangler = len(gate.qubits) > 1 and not any(rotation.scale for rotation in rotations)
        undone, before = [], len(axes)
        for q in gate.qubits if entangler else ():
            last_left[q, wire(q)] = len(axes)
        for rotation in rotations:
            image = frame.back(rotation.string)
            if rotation.scale:
                axes.append(image)
                supports.append(support(rotation.string))
                continue
            if support(rotation.string).bit_count() > 1:
                since = last_rotated.get(image)
                if since is not None and not any(anticommute(image, axis) for axis in axes[since:]):
                    undone.append(since)
                last_rotated[image] = len(axes)
            frame.rotate(rotation.string)
        for q in gate.qubits if entangler else ():
            own = wire(q)
            since = last_left.get((q, own))
            if since is not None and all(
                axis in own or not any(anticommute(axis, string) for string in own)
                for axis in axes[since:]
            ):
                undone.append(since)
        if undone and not all(
            any(mask >> q & 1 for mask in supports[max(undone) : before]) for q in gate.qubits
        ):
            return True
        entanglers, undoing = entanglers + entangler, undoing + bool(undone)
    return 4 * undoing > entanglers


def traced_width(steps: Sequence[OracleStep], terms: Iterable[int], n: int) -> int:
    """Returns the most qubits that one term reaches, gate by gate."""
    masks = [sum(1 << q for q in step.gate.qubits) for step in steps]
    tail, widest = _diagonal_tail(steps, n), 0
    for term in terms:
        cone, string = support(term), term
        for index in reversed(range(len(steps) if term & LOW else tail)):
            if not cone & masks[index]:
                continue
            rotations = steps[index].rotations
            if string and not string & LOW and not any(r.string & LOW for r in rotations):
                continue
            cone |= masks[index]
            spread = any(rotation.scale for rotation in rotations)
            string = 0 if spread else _conjugated(string, reversed(rotations))
        widest = max(widest, cone.bit_count())
    return widest


def _diagonal_tail(steps: Sequence[OracleStep], n: int) -> int:
    original = [1 << SHIFT + q for q in range(n)]
    strings, start = original, len(steps)
    for index in reversed(range(len(steps))):
        for rotation in reversed(steps[index].rotations):
            if rotation.scale and any(anticommute(rotation.string, string) for string in strings):
                return start
            strings = [_conjugated(string, [rotation]) for string in strings]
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


def cone_width(steps: Sequence[OracleStep], terms: Sequence[int], n: int) -> tuple[int, bool]:
    """Returns the light cone's width, and whether it is the traced one."""
    traced = traced_width(steps, terms, n)
    if not has_cancelling(steps):
        return traced, True
    (axes, frame), widest = carried_back(steps), 0
    for term in terms:
        flips: dict[int, int] = {}
        for axis in reaching(axes, [frame.back(term)]):
            extend(flips, axis & LOW)
        widest = max(widest, len(flips))
    return min(traced, widest), False
