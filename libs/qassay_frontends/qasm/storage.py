"""Where OpenQASM's values are kept, and the references through which they are read and written.

A reference is a `ValueCell`, some `Bits` of cells, or a NumPy array of cells. A selection shares
its cells, so a write through a slice, an alias or an argument reaches the original.
"""

import math
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from qassay_frontends.qasm.scalars import (
    Formula,
    Type,
    Unknown,
    Word,
    cast,
    from_pattern,
    lifted,
    pattern_of,
    type_of,
    width_of,
)
from qassay_frontends.refusals import fault

Selection = int | Sequence[int]

_MAX_GATHERED_BITS = 64
# In a test, a register's bit that was never assigned counts as 0, as it does on every device.
_UNSET = Formula(frozenset(), lambda bits: False)


@dataclass(slots=True, eq=False)
class ValueCell:
    """One scalar variable, or one element of an array.

    Attributes:
        first_clbit: Where its bits start among the circuit's, if it is one of its registers.
    """

    type: Type
    value: Any
    first_clbit: int | None = None

    def bit(self, position: int) -> bool | Unknown:
        value = self.value
        if not isinstance(value, Unknown) or value.known >> position & 1:
            return bool(pattern_of(value) >> position & 1)
        if value.parts is not None and position in value.parts:
            return value.parts[position]
        if value.is_unset:
            return replace(value.wholly(), formula=_UNSET, is_unset=True)
        if value.parts is not None:
            return value.wholly()
        bit: Unknown = lifted(lambda known: bool(pattern_of(known) >> position & 1), value)
        return bit

    def set_bit(self, position: int, bit: bool | Unknown) -> None:
        count, old = self.type.bit_count, self.value
        every, mask = (1 << count) - 1, 1 << position
        known = old.known if isinstance(old, Unknown) else every
        known = known & ~mask if isinstance(bit, Unknown) else known | mask
        pattern = pattern_of(old) & ~mask | (0 if isinstance(bit, Unknown) else mask * bit)
        if known == every:
            self.value = from_pattern(self.type, pattern)
            return
        parts: dict[int, bool | Unknown] = {}
        if isinstance(old, Unknown) and (old.parts is not None or old.formula or old.is_unset):
            unknown = (k for k in range(count) if not old.known >> k & 1)
            parts = {k: self.bit(k) for k in unknown} if old.parts is None else dict(old.parts)
        parts[position] = bit
        own = {k: part for k, part in parts.items() if isinstance(part, Unknown)}
        cause = (bit if isinstance(bit, Unknown) else old).wholly()
        formula = (
            _gathered(self.type, pattern, own) if len(own) == count - known.bit_count() else None
        )
        self.value = replace(cause, known=known, pattern=pattern, formula=formula, parts=own)


def _gathered(held: Type, pattern: int, parts: Mapping[int, Unknown]) -> Formula | None:
    """Returns the formula of a register that has these bits beside the known ones, if all do."""
    if len(parts) > _MAX_GATHERED_BITS:
        return None

    def value(*bits: Any) -> Any:
        return from_pattern(held, pattern | sum(b << k for k, b in zip(parts, bits, strict=True)))

    whole: Unknown = lifted(value, *parts.values())
    return whole.formula


class Qubits(NamedTuple):
    """Some of the circuit's qubits. One that is `single` is repeated when a gate is broadcast."""

    indices: Sequence[int]
    single: bool = False


class Bits(NamedTuple):
    """Classical bits, the lowest first, each as a cell and a position in it."""

    places: Sequence[tuple[ValueCell, int]]
    single: bool = False


class Variable(NamedTuple):
    """What a name stands for: a reference, qubits or a bare value."""

    content: Any
    is_writable: bool = False


Scope = ChainMap[str, Variable]


def declare(scope: Scope, name: str, variable: Variable) -> None:
    if name in scope.maps[0]:
        raise fault(f"'{name:.80}' is declared twice. Rename one.")
    scope[name] = variable


def new_array(element: Type, shape: Sequence[int], values: Iterator[Any]) -> Any:
    """Returns an array of new cells, filled row by row."""
    cells = (ValueCell(element, value) for value in values)
    return np.fromiter(cells, dtype=object, count=math.prod(shape)).reshape(shape)


def load(reference: Any) -> Any:
    """Returns the value behind a reference. Arrays, qubits and values stay as they are."""
    if isinstance(reference, ValueCell):
        return reference.value
    if not isinstance(reference, Bits):
        return reference
    count = len(reference.places)
    gathered = ValueCell(Type("bit", None if reference.single else count), Word("bit", count, 0))
    for place, (cell, position) in enumerate(reference.places):
        gathered.set_bit(place, cell.bit(position))
    return gathered.value


def store(reference: Any, value: Any) -> None:
    """Copies a value, cast to the reference's type. An array also takes nested lists."""
    if isinstance(reference, ValueCell):
        reference.value = cast(reference.type, value)
    elif isinstance(reference, Bits):
        held = Type("bit", None if reference.single else len(reference.places))
        source = ValueCell(held, cast(held, value))
        for place, (cell, position) in enumerate(reference.places):
            cell.set_bit(position, source.bit(place))
    else:
        # All are read before any is written, since the two sides may overlap.
        for cell, item in zip(reference.flat, list(_items(value, reference.shape)), strict=True):
            store(cell, item)


def forget(reference: Any, unknown: Unknown) -> None:
    """Makes all that a reference holds unknown."""
    for part in reference.flat if isinstance(reference, np.ndarray) else [reference]:
        if isinstance(part, ValueCell | Bits):
            store(part, unknown.wholly())


def _items(value: Any, shape: tuple[int, ...]) -> Iterator[Any]:
    if isinstance(value, np.ndarray) and value.shape == shape:
        yield from (cell.value for cell in value.flat)
    elif isinstance(value, list) and shape[:1] == (len(value),):
        for item in value:
            yield from _items(item, shape[1:])
    elif shape or isinstance(value, list):
        found = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
        raise fault(f"A value of shape {list(found)} cannot fill a place of shape {list(shape)}.")
    else:
        yield value


def as_bits(reference: Any, name: str) -> Bits:
    """Returns the bits of a register, an integer or an angle."""
    if isinstance(reference, Bits):
        return reference
    is_cell = isinstance(reference, ValueCell)
    cell = reference if is_cell else ValueCell(type_of(reference), reference)
    held = cell.type if cell.type.kind else type_of(cell.value)
    if not held.bit_count and held.kind != "bit":
        raise fault(f"{shown_name(name)} has no bits or elements to select.")
    return Bits([(cell, position) for position in range(held.bit_count)], held == Type("bit"))


def select(reference: Any, selections: Sequence[Selection]) -> Any:
    """Returns part of an array, or of qubits or bits. The indices must be within it."""
    if isinstance(reference, np.ndarray):
        axis = 0
        for selection in selections:
            index = selection if isinstance(selection, int) else list(selection)
            reference = reference[(slice(None),) * axis + (index,)]
            axis += isinstance(index, list)
        return reference
    items, (selection,) = reference[0], selections
    if isinstance(selection, int):
        return type(reference)([items[selection]], True)
    return type(reference)([items[index] for index in selection])


def join(parts: Sequence[Any]) -> Any:
    """Returns what `++` makes of qubits, of bits or of arrays."""
    if all(isinstance(part, np.ndarray) for part in parts):
        if len({part.shape[1:] for part in parts}) > 1:
            raise fault("`++` needs arrays that differ only in their first dimension.")
        return np.concatenate(parts)
    if not all(isinstance(part, Qubits) for part in parts):
        if any(isinstance(part, Qubits | np.ndarray | list) for part in parts):
            raise fault("`++` joins qubits to qubits, bits to bits, and arrays to arrays.")
        parts = [as_bits(part, "") for part in parts]
    items = [item for part in parts for item in part[0]]
    width_of("bit", len(items))
    if len(set(items)) < len(items):
        raise fault("`++` cannot join a register to a part of itself.")
    return type(parts[0])(items)


def shown_name(name: str) -> str:
    return f"'{name:.80}'" if name else "This"
