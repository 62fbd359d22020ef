"""Validates a conjecture's `test_family`, which describes a family of layered circuits."""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from qassay_discovery.conjectures.rules import (
    Array,
    Choice,
    Integer,
    JsonObject,
    Number,
    Text,
    ValueRule,
    fault,
    must_be,
    object_schema,
)
from qassay_engine.errors import QassayError
from qassay_engine.observable import DEFAULT_OBSERVABLE, parse_observable
from qassay_engine.pauli import PauliSum

AXES = ("X", "Y", "Z")

_CHECKED_WIDTH = 6
_WIDTH_PLACEHOLDER = re.compile(r"\{\s*n\s*(?:([+-])\s*([0-9]+)\s*)?\}")


@dataclass(frozen=True)
class CircuitFamily:
    """A valid `test_family`, with its defaults filled in."""

    family: str
    rotation_axes: list[str] | Literal["random_subset"]
    entangler: str
    pattern: str
    brick_start: str
    layers: list[int]
    rotations_per_qubit_per_layer: int
    observable: str
    clifford_dressing: float
    variants: int


def read_family(value: Any) -> CircuitFamily:
    """Returns the family, or raises `invalid_conjecture`."""
    members = JsonObject(value, "test_family", _KEYS)
    return CircuitFamily(
        **{name: members.read(name, key.rule, key.default) for name, key in _KEYS.items()}
    )


def family_schema() -> dict[str, Any]:
    """Returns a family's JSON Schema. It cannot state an observable's grammar, or min ≤ max."""
    properties = {
        name: {**key.rule.schema(), "default": key.default, "description": key.description}
        for name, key in _KEYS.items()
    }
    return object_schema(properties, [])


def observable_at(template: str, qubit_count: int) -> PauliSum:
    """Reads an observable after filling in `{n}`, `{n-k}` and `{n+k}`.

    Examples:
        >>> [str(pauli) for pauli in observable_at("Z0 Z{n-1}", 8)]
        ['Z0*Z7']
    """

    def fill(match: re.Match[str]) -> str:
        return str(qubit_count + (int(match[1] + match[2]) if match[1] else 0))

    return parse_observable(_WIDTH_PLACEHOLDER.sub(fill, template), qubit_count)


class _Axes:
    _listed = Array(Choice(AXES), 1, len(AXES))

    def read(self, value: Any, path: str) -> list[str] | str:
        if value == "random_subset":
            return "random_subset"
        if not isinstance(value, list):
            raise must_be(path, 'a list such as ["Y", "Z"], or random_subset', value)
        axes = self._listed.read(value, path)
        if len(set(axes)) < len(axes):
            raise must_be(path, "a list of distinct axes", value)
        return axes

    def schema(self) -> dict[str, Any]:
        listed = self._listed.schema() | {"uniqueItems": True}
        return {"anyOf": [listed, {"enum": ["random_subset"]}]}


class _Layers:
    _count = Integer(1, 32)
    _pair = Array(_count, 2, 2)

    def read(self, value: Any, path: str) -> list[int]:
        if not isinstance(value, list):
            return [self._count.read(value, path)] * 2
        fewest, most = self._pair.read(value, path)
        if fewest > most:
            raise must_be(path, "[min, max], with the smaller first", value)
        return [fewest, most]

    def schema(self) -> dict[str, Any]:
        return {"anyOf": [self._count.schema(), self._pair.schema()]}


class _Observable(Text):
    def read(self, value: Any, path: str) -> str:
        template = super().read(value, path)
        try:
            observable_at(template, _CHECKED_WIDTH)
        except QassayError as error:
            problem = f"must be valid at n = {_CHECKED_WIDTH}. {error.message.removesuffix('.')}"
            raise fault(path, problem) from None
        return template


class _FamilyKey(NamedTuple):
    rule: ValueRule
    default: Any
    description: str


_KEYS = {
    "family": _FamilyKey(Choice(["layered"]), "layered", "Layers of rotations, then entanglers."),
    "rotation_axes": _FamilyKey(
        _Axes(),
        ["Y", "Z"],
        "One to three distinct axes, shuffled for each layer; or random_subset, to draw them "
        "for each circuit.",
    ),
    "entangler": _FamilyKey(
        Choice(["cz", "cx", "rzz_fixed", "none"]),
        "cz",
        "The gate on each bond. rzz_fixed is CX, RZ(π/2) on the target, CX.",
    ),
    "pattern": _FamilyKey(
        Choice(["brick", "ladder", "ring", "all_to_all"]),
        "brick",
        "The bonds of a layer. A brick takes even and odd bonds in turn.",
    ),
    "brick_start": _FamilyKey(
        Choice(["random", "even", "odd"]), "random", "The bonds of a brick's first layer."
    ),
    "layers": _FamilyKey(_Layers(), 2, "The depth, or [min, max] to draw it for each circuit."),
    "rotations_per_qubit_per_layer": _FamilyKey(
        Integer(1, 4), 1, "They cycle through the layer's axes, each with its own parameter."
    ),
    "observable": _FamilyKey(
        _Observable(400),
        DEFAULT_OBSERVABLE,
        "preset:local_z, preset:global_z, preset:zz_chain, preset:tfim, or terms such as "
        f"'Z0*Z{{n-1}} - 0.5*X2', where n is the width. It must be valid at n = {_CHECKED_WIDTH}. "
        "It is not rescaled, so local_z's 1/n alone shrinks variances as 1/n².",
    ),
    "clifford_dressing": _FamilyKey(
        Number((0, 1)), 0.0, "The chance that a qubit gets H, S, SDG or SX before its rotations."
    ),
    "variants": _FamilyKey(Integer(1, 64), 8, "Only echoed. `circuits` sets how many are tested."),
}
