"""Spells a skeleton in the gates that a config allows."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.synthesis import OneQubitEulerDecomposer

from qassay_discovery.circuit_edits.skeleton import (
    IDENTITY,
    Pair,
    Skeleton,
    Step,
    X,
    Y,
    Z,
    rotation,
)
from qassay_engine.angles import Angle
from qassay_engine.arrays import Complexes
from qassay_engine.circuit import Gate

Word = tuple[tuple[str, tuple[Angle, ...]], ...]
"""One-qubit gates in time order, each with its angles."""

_QUARTER = math.pi / 2
_FIXED = ("h", "x", "z", "y", "s", "sdg", "sx", "sxdg", "t", "tdg")
_ROUNDING = 1e-11
# For each of Qiskit's Euler bases, the gates that it writes.
_BASES = {"ZYZ": {"rz", "ry"}, "ZXZ": {"rz", "rx"}, "XYX": {"rx", "ry"}, "XZX": {"rx", "rz"}}
_BASES |= {"ZSX": {"rz", "sx"}, "ZSXX": {"rz", "sx", "x"}}
# A rotation that is not allowed may be another between two fixed gates.
_STAND_INS: dict[str, list[tuple[tuple[str, ...], str, tuple[str, ...]]]] = {
    "rz": [((), "p", ()), (("h",), "rx", ("h",))],
    "rx": [(("h",), "rz", ("h",)), (("h",), "p", ("h",)), (("s",), "ry", ("sdg",))],
}


class Entangler(NamedTuple):
    """A gate that equals a CZ between these gates on its two qubits, up to a phase."""

    name: str
    before: tuple[Complexes, Complexes]
    after: tuple[Complexes, Complexes]
    angles: tuple[Angle, ...] = ()


_S, _TO_X = rotation(Z, _QUARTER), rotation(Y, _QUARTER)
CX = Entangler("cx", (IDENTITY, _TO_X.T), (IDENTITY, _TO_X))
_ENTANGLERS = (
    CX,
    Entangler("cz", (IDENTITY, IDENTITY), (IDENTITY, IDENTITY)),
    Entangler("ecr", (IDENTITY, _TO_X.T), (rotation(X, math.pi) @ _S, _TO_X @ _S)),
    Entangler("cy", (IDENTITY, rotation(X, _QUARTER)), (IDENTITY, rotation(X, -_QUARTER))),
    Entangler("rzz", (IDENTITY, IDENTITY), (_S, _S), (Angle(_QUARTER),)),
    Entangler("rxx", (_TO_X.T, _TO_X.T), (_TO_X @ _S, _TO_X @ _S), (Angle(_QUARTER),)),
)
ENTANGLER_NAMES = [entangler.name.upper() for entangler in _ENTANGLERS]


class GateSet:
    """The allowed gates.

    Args:
        counts_t: Whether fixed gates are better than a shorter spelling with a rotation.

    Attributes:
        entangler: The gate that stands for each block's CZ, if any can.
        is_universal: Whether it can spell every one-qubit gate.
        axes: Those about which a search should turn one-qubit gates.
        is_continuous: Whether it can spell every such turn.
    """

    def __init__(self, labels: Sequence[str], *, counts_t: bool = False) -> None:
        self._names = frozenset(label.lower() for label in labels)
        self._counts_t = counts_t
        self._words = _words(tuple(name for name in _FIXED if name in self._names))
        self._decomposers = [
            OneQubitEulerDecomposer(basis)
            for basis, names in _BASES.items()
            if all(self._turn(name, ()) for name in names)
        ]
        self.entangler = next((e for e in _ENTANGLERS if e.name in self._names), None)
        self.is_universal = bool(self._decomposers)
        self.axes = Y if "ry" in self._names and not self.is_universal else X | Y | Z
        self.is_continuous = self.is_universal or self.axes == Y
        self._decomposers = self._decomposers or [*map(OneQubitEulerDecomposer, ("ZYZ", "ZXZ"))]
        self._spelled: dict[tuple[bytes, bool], Word | None] = {}

    def spell(self, skeleton: Skeleton, *, is_tidy: bool = True) -> list[Gate] | None:
        """Returns its gates, up to a global phase, or None if the allowed ones do not serve.

        Args:
            is_tidy: If not, its angles are arbitrary, and one Euler basis is as short as another.
        """
        decomposers = self._decomposers[: 1 if self.is_universal and not is_tidy else None]
        if skeleton.blocks and not self.entangler:
            return None
        entangler, gates = self.entangler or CX, []
        for qubit, other in as_written(skeleton, entangler).steps():
            if not isinstance(other, np.ndarray):
                gates.append(Gate(entangler.name, (qubit, other), entangler.angles))
                continue
            if (key := (other.tobytes(), is_tidy)) not in self._spelled:
                self._spelled[key] = self._shortest(other, decomposers)
            if (word := self._spelled[key]) is None:
                return None
            gates += [Gate(name, (qubit,), angles) for name, angles in word]
        return gates

    def _shortest(self, matrix: Complexes, decomposers: Sequence[Any]) -> Word | None:
        fixed = _fixed_word(self._words, matrix)
        if fixed is not None and (len(fixed) <= 1 or self._counts_t):
            return fixed
        words = [] if fixed is None else [fixed]
        for decomposer in decomposers:
            if words and len(words[-1]) <= 1:
                break
            parts = [self._part(step.operation) for step in decomposer(matrix, atol=_ROUNDING).data]
            if None not in parts:
                words.append(tuple(gate for part in parts for gate in part or ()))
        if self.axes == Y:  # Euler angles write a negative turn as a positive one between two Z.
            angle = 2 * math.atan2(*(matrix[::-1, 0] / np.sqrt(np.linalg.det(matrix))).real)
            if _are_equal(rotation(Y, angle), matrix):
                words.append((("ry", (Angle(angle),)),))
        return min(words, key=len, default=None)

    def _part(self, operation: Any) -> Word | None:
        fixed = _fixed_word(self._words, operation.to_matrix())
        if fixed is not None and (len(fixed) <= 1 or self._counts_t):
            return fixed
        return self._turn(operation.name, tuple(map(Angle, operation.params))) or fixed

    def _turn(self, name: str, angles: tuple[Angle, ...]) -> Word | None:
        for before, other, after in [((), name, ()), *_STAND_INS.get(name, [])]:
            if self._names.issuperset((*before, other, *after)):
                return (*((n, ()) for n in before), (other, angles), *((n, ()) for n in after))
        return None


def as_written(skeleton: Skeleton, entangler: Entangler) -> Skeleton:
    """Returns the gates that go between entanglers, in the place of those between CZ gates."""
    before = [gate.conj().T for gate in entangler.before]
    after = [gate.conj().T for gate in entangler.after]
    return Skeleton.from_steps(around_each(skeleton.steps(), before, after), len(skeleton.last))


def around_each(
    steps: Iterator[Step], before: Sequence[Complexes], after: Sequence[Complexes]
) -> Iterator[Step]:
    """Yields the steps, with gates on the two qubits of each CZ before it and after it."""
    for qubit, other in steps:
        if isinstance(other, np.ndarray):
            yield qubit, other
        else:
            pair: Pair = qubit, other
            yield from zip(pair, before, strict=True)
            yield pair
            yield from zip(pair, after, strict=True)


@functools.cache
def _words(names: tuple[str, ...]) -> dict[bytes, tuple[Word, Complexes]]:
    """Returns short products of fixed gates, each with its fewest T gates and then fewest gates."""
    matrices = {name: get_standard_gate_name_mapping()[name].to_matrix() for name in names}
    found: dict[bytes, tuple[Word, Complexes]] = {_key(IDENTITY): ((), IDENTITY)}

    def extend(known: list[tuple[Word, Complexes]], letters: Sequence[str]) -> list[Any]:
        new = []
        for word, matrix in known:
            for name in letters:
                if (key := _key(product := matrices[name] @ matrix)) not in found:
                    found[key] = (*word, (name, ())), product
                    new.append(found[key])
        return new

    level = list(found.values())
    for _ in range(4):
        latest = level
        while latest := extend(latest, [name for name in names if name[0] != "t"]):
            level = level + latest
        level = extend(level, [name for name in names if name[0] == "t"])
    return found


def _fixed_word(words: dict[bytes, tuple[Word, Complexes]], matrix: Complexes) -> Word | None:
    word, product = words.get(_key(matrix), (None, matrix))
    return word if word is not None and _are_equal(product, matrix) else None


def _key(matrix: Complexes) -> bytes:
    """Returns a name that a global phase and rounding errors do not change."""
    pivot = matrix[0, 0] if abs(matrix[0, 0]) > 0.01 else matrix[1, 0]
    return bytes(((matrix * (abs(pivot) / pivot)).round(5) + 0j).tobytes())


def _are_equal(first: Complexes, second: Complexes) -> bool:
    return bool(abs(first * np.vdot(first, second) / 2 - second).max() < 100 * _ROUNDING)
