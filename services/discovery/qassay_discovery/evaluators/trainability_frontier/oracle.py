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


def carried_back(gates: Iterable[Gate]) -> tuple[list[int], CliffordFrame]:
    """Moves the Cliffords to the end. Returns the free rotations' strings, and the Cliffords."""
    return _carried([rotation for gate in gates for rotation in rotations_of(gate)])


def carried_forward(gates: Iterable[Gate]) -> list[int]:
    """Returns the same rotations' strings with the Cliffords moved to the start."""
    return _carried([rotation for gate in gates for rotation in rotations_of(gate)][::-1])[0][::-1]


def _carried(rotations: Iterable[OracleRotation]) -> tuple[list[int], CliffordFrame]:
    frame, axes = CliffordFrame(), []
    for rotation in rotations:
        if rotation.scale:
            axes.append(frame.back(rotation.string))
        elif round(rotation.offset / (pi / 2)) % 2:
            frame.rotate(rotation.string)
    return axes, frame


class StrippedCircuit:
    """A circuit's axes without the Z factors that only read qubits which are still |0⟩.

    Attributes:
        axes: By their place among the circuit's free rotations, in an order that they may take.
    """

    def __init__(self, circuit: Circuit) -> None:
        axes, self._frame = carried_back(circuit.gates)
        layers: list[dict[int, int]] = []
        for place, axis in enumerate(axes):
            depth = len(layers)
            while depth and not any(anticommute(axis, a) for a in layers[depth - 1].values()):
                depth -= 1
            if depth == len(layers):
                layers.append({})
            layers[depth][place] = axis
        self._flips: dict[int, int] = {}
        spans, openers = [], []
        for layer in layers:
            openers.append([a for a in layer.values() if remainder(self._flips, a & LOW)])
            for axis in layer.values():
                extend(self._flips, axis & LOW)
            spans.append(list(self._flips.values()))
        self.axes: dict[int, int] = {}
        for depth, layer in enumerate(layers):
            later = [opener for own in openers[depth + 1 :] for opener in own]
            for place, axis in layer.items():
                if later:
                    equations = [(flip, False) for flip in spans[depth]]
                    equations += [(opener & LOW, anticommute(axis, opener)) for opener in later]
                    axis ^= _solution(equations) << SHIFT
                if axis & LOW or any(anticommute(axis, flip) for flip in self._flips.values()):
                    self.axes[place] = axis

    def strings(self, terms: Iterable[int]) -> list[int]:
        """Returns the terms carried back, without those that the flips cannot make diagonal."""
        images = map(self._frame.back, terms)
        return [image for image in images if not remainder(self._flips, image & LOW)]

    def cone_width(self, terms: Iterable[int]) -> int:
        widest = 0
        for string in self.strings(terms):
            flips: dict[int, int] = {}
            for axis in reaching(list(self.axes.values()), [string]):
                extend(flips, axis & LOW)
            widest = max(widest, len(flips))
        return widest


def _solution(equations: Iterable[tuple[int, bool]]) -> int:
    """Returns a mask whose overlap with each of these is odd or even as asked, or else 0."""
    rows: dict[int, int] = {}
    for mask, odd in equations:
        extend(rows, mask << 1 | odd)
    if 1 in rows:
        return 0
    found = 1
    for length in sorted(rows):
        found |= (rows[length] & found).bit_count() % 2 << length - 1
    return found >> 1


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


def remainder(basis: dict[int, int], vector: int) -> int:
    """Returns 0 if a vector is in the span of a basis that is kept by leading bit."""
    while vector.bit_length() in basis:
        vector ^= basis[vector.bit_length()]
    return vector


def extend(basis: dict[int, int], vector: int) -> None:
    if rest := remainder(basis, vector):
        basis[rest.bit_length()] = rest
