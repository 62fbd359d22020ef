"""OpenQASM's classical values, and the casts between their types.

A `bool` or a single `bit` is a Python `bool`. An integer without a width is an `int`, a `float`
is a `float` or a `Symbol`, and a `complex` is a `complex`. The classes here hold the rest.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.errors import QassayError
from qassay_frontends.qasm.wrapping import WrappingGraph
from qassay_frontends.refusals import fault, refuse
from qassay_frontends.symbols import Symbol
from qassay_wire.limits import MAX_QUBITS

SCALAR_TYPES = ("float", "angle", "int", "uint", "bool", "bit", "complex", "duration", "stretch")
MAX_BITS = MAX_QUBITS
MACHINE_WIDTH = 64  # The width of a type that gives none.

_MAX_FORMULA_DEPTH = 100
_NARROW_FLOATS: dict[int | None, Any] = {16: np.float16, 32: np.float32}


class Type(NamedTuple):
    """A scalar type with its width, if it has one. A `bool` is a `bit`, and "" takes any value."""

    kind: str
    width: int | None = None

    def __str__(self) -> str:
        return self.kind if self.width is None else f"{self.kind}[{self.width}]"

    @property
    def bit_count(self) -> int:
        """How many bits its values have. It is 0 if they cannot be indexed."""
        if self.kind not in ("int", "uint", "angle", "bit"):
            return 0
        return self.width if self.width is not None else 1 if self.kind == "bit" else MACHINE_WIDTH


@dataclass(frozen=True, slots=True)
class Word:
    """An `int`, `uint`, `angle` or `bit` of some width. `pattern` is its bits, without a sign."""

    kind: str
    width: int
    pattern: int

    @classmethod
    def wrapping(cls, kind: str, width: int, number: int) -> "Word":
        return cls(kind, width, number & ((1 << width) - 1))

    @property
    def number(self) -> int | float:
        if self.kind == "angle":
            return float(Fraction(math.tau) * self.pattern / (1 << self.width))
        is_negative = self.kind == "int" and self.pattern >> (self.width - 1)
        return self.pattern - (1 << self.width) if is_negative else self.pattern


@dataclass(frozen=True, slots=True, eq=False)
class FreeAngle:
    """An `angle` that depends on parameters. Its width is not modelled."""

    symbol: Symbol


@dataclass(frozen=True, slots=True)
class Duration:
    """An amount of time in `ns`, or in the device's `dt`."""

    amount: float
    unit: str


class Formula(NamedTuple):
    """A value as a function of some of the circuit's classical bits, nested `depth` deep."""

    clbits: frozenset[int]
    value: Callable[[Mapping[int, bool]], Any]
    depth: int = 1


@dataclass(frozen=True, slots=True)
class Unknown:
    """A value that is known only at run time. It is an error only if the circuit needs it.

    Attributes:
        cause: A noun phrase for what it comes from.
        known: The mask of those of its bits that are known all the same.
        pattern: Their values.
        formula: How it follows from measured bits, if it depends on nothing else.
        parts: For a register, those of its other bits that have a formula, by position.
        is_unset: Whether it is a variable that was never assigned.
    """

    cause: str
    advice: str
    code: str = "unsupported_gate"
    known: int = 0
    pattern: int = 0
    formula: "Formula | None" = None
    parts: "Mapping[int, Unknown] | None" = None
    is_unset: bool = False

    def error(self, use: str = "The circuit depends on") -> QassayError:
        return QassayError(self.code, f"{use} {self.cause}. {self.advice}")

    def wholly(self) -> "Unknown":
        """Returns a value with the same cause, of which nothing is known."""
        return Unknown(self.cause, self.advice, self.code)


MEASURED = Unknown(
    "a measured bit, which can only decide an `if` or a `switch`",
    "Branch on it, and give each loop a fixed number of turns.",
)
DEVICE_TIME = Unknown("the device's timing", "Write the number out.")


def measured_bit(clbit: int) -> Unknown:
    return replace(MEASURED, formula=Formula(frozenset([clbit]), lambda bits: bits[clbit]))


def lifted(function: Callable[..., Any], *operands: Any) -> Any:
    """Applies a function to values, of which some may follow from measured bits."""
    unknowns = [operand for operand in operands if isinstance(operand, Unknown)]
    if not unknowns:
        return function(*operands)
    formulas = [unknown.formula for unknown in unknowns if unknown.formula]
    depth = 1 + max((formula.depth for formula in formulas), default=0)
    if len(formulas) < len(unknowns) or depth > _MAX_FORMULA_DEPTH:
        return next((one for one in unknowns if not one.formula), unknowns[0]).wholly()
    clbits = frozenset[int]().union(*(formula.clbits for formula in formulas))
    results: dict[tuple[bool, ...], Any] = {}  # Formulas share their parts, often many times over.

    def value(bits: Mapping[int, bool]) -> Any:
        if (key := tuple(bits[clbit] for clbit in clbits)) not in results:
            found = (getattr(one, "formula", None) for one in operands)
            pairs = zip(found, operands, strict=True)
            results[key] = function(*(own.value(bits) if own else one for own, one in pairs))
        return results[key]

    return replace(MEASURED, formula=Formula(clbits, value, depth))


def first_unknown(values: Iterable[Any]) -> Unknown | None:
    return next((value.wholly() for value in values if isinstance(value, Unknown)), None)


def is_angle(value: Any) -> bool:
    return isinstance(value, FreeAngle) or (isinstance(value, Word) and value.kind == "angle")


def type_of(value: Any) -> Type:
    if isinstance(value, Word):
        return Type(value.kind, value.width)
    kinds = {bool: "bit", int: "int", complex: "complex", Duration: "duration", FreeAngle: "angle"}
    return Type(kinds.get(type(value), "float"))


def number(value: Any) -> Any:
    """Returns a value as a Python number or a symbol."""
    if isinstance(value, (float, int, Symbol, complex)):
        return value
    if isinstance(value, Word):
        return value.number
    if isinstance(value, FreeAngle):
        return value.symbol
    if isinstance(value, Unknown):
        raise value.error()
    if isinstance(value, Duration):
        raise fault("A duration is no number. Divide it by another, such as 1ns.")
    raise fault("A single number is needed here, and not qubits or an array.")


def real(value: Any) -> Any:
    """Returns a value as a float or a real symbol."""
    value = number(value)
    if isinstance(value, float) or (isinstance(value, Symbol) and not value.imaginary):
        return value
    if isinstance(value, Symbol) or value.imag:
        raise refuse(f"A real number is needed, and not the complex {value}. Take its `real` part.")
    return checked(float, value.real)


def whole(value: Any) -> int:
    if type(value) is int and value.bit_length() <= MAX_BITS:
        return value
    value = number(value)
    if value != (rounded := checked(int, value if isinstance(value, int) else real(value))):
        raise fault(f"{value} must be a whole number.")
    return int(rounded)


def width_of(kind: str, value: Any) -> int:
    """Returns the size of a register or the width of a type, which must be within the limits."""
    is_register = kind in ("qubit", "bit")
    if (count := whole(value)) < (0 if is_register else 1):
        raise fault(f"A value of type {kind} cannot have the size {count}.")
    if count > MAX_BITS:
        if is_register:
            message = f"A circuit may have up to {MAX_BITS} qubits or bits, not {count}."
            raise QassayError("too_many_qubits", message)
        raise fault(f"A number may have up to {MAX_BITS} bits, not {count}.")
    return count


def checked(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls an arithmetic function, and turns its failure into the program's."""
    try:
        result = function(*arguments)
    except (ArithmeticError, ValueError, TypeError) as error:
        shown = " and ".join(_shown(argument) for argument in arguments)
        raise fault(f"The arithmetic on {shown} fails: {error.args[-1]}.") from None
    if isinstance(result, int) and result.bit_length() > 2 * MAX_BITS:
        raise fault(f"This arithmetic gives a whole number of over {2 * MAX_BITS} bits.")
    return result


def _shown(value: Any) -> str:
    is_huge = isinstance(value, int) and value.bit_length() > 2 * MACHINE_WIDTH
    return f"a number of {value.bit_length()} bits" if is_huge else str(value)


def pattern_of(value: Any) -> int:
    """Returns a value's bits. Those of a negative integer go on without end, as in Python."""
    return value.pattern if isinstance(value, Word | Unknown) else whole(value)


def from_pattern(target: Type, pattern: int) -> Any:
    """Returns the value of a type that has some bits."""
    word = Word.wrapping(target.kind, target.bit_count, pattern)
    if target.width is not None or target.kind == "angle":
        return word
    return bool(word.pattern) if target.kind == "bit" else word.number


def cast(target: Type, value: Any) -> Any:
    """Returns a value as a variable of some type holds it."""
    kind, width = target
    if isinstance(value, Unknown):
        is_register = kind == "bit" and width and (value.parts is not None or not value.formula)
        return value if is_register else lifted(lambda known: cast(target, known), value)
    if not kind or (kind in ("duration", "stretch") and isinstance(value, Duration)):
        return value
    plain = number(value)
    if kind in ("float", "complex"):
        return _to_float(target, plain)
    if kind == "angle":
        return _to_angle(target, value)
    if target == Type("bit"):
        return bool(plain)
    source = type_of(value)
    if kind == "bit" and source.kind not in ("float", "complex"):
        if source.kind in ("bit", "angle") and source.width not in (None, width):
            raise fault(f"A {target} cannot take {source.width} bits. Select {width} of them.")
        return from_pattern(target, pattern_of(value) if source.kind == "angle" else plain)
    if kind not in ("int", "uint") or is_angle(value):
        raise fault(f"A value of type {source} cannot be cast to {target}.")
    integer = int(plain) if isinstance(plain, int) else checked(int, real(plain))
    if width is None and integer.bit_length() > MACHINE_WIDTH:
        raise fault("A whole number is past 64 bits. Use a smaller one, a wider type or a float.")
    return integer if target == Type("int") else from_pattern(target, integer)


def _to_float(target: Type, value: Any) -> Any:
    if isinstance(value, Symbol):
        return value if target.kind == "complex" else real(value)
    if target.kind == "complex":
        part = Type("float", target.width)
        return complex(_to_float(part, value.real), _to_float(part, value.imag))
    if target.width not in _NARROW_FLOATS:
        return real(value)
    with np.errstate(over="ignore"):
        return float(_NARROW_FLOATS[target.width](real(value)))


def _to_angle(target: Type, value: Any) -> Word | FreeAngle:
    width = target.bit_count
    if isinstance(value, FreeAngle):
        return value
    if isinstance(value, Symbol):
        assert isinstance(value.graph, WrappingGraph)
        return FreeAngle(value.graph.wrap(real(value)))
    if isinstance(value, Word) and value.kind in ("angle", "bit"):
        if value.kind == "bit" and target.width not in (None, value.width):
            raise fault(f"An {target} cannot take {value.width} bits. Select {width} of them.")
        return Word.wrapping(
            "angle", width, round(Fraction(value.pattern << width, 1 << value.width))
        )
    return Word.wrapping("angle", width, nearest_step(real(value), width))


def nearest_step(radians: float, width: int) -> int:
    """Returns an angle in units of 2π / 2^width, before it wraps. A tie goes to the even one."""
    # The standard finds ties in the quotient of two floats, but that would blur a wider angle.
    if width < 53:
        turns = checked(Fraction, radians / math.tau)
    else:
        turns = checked(Fraction, radians) / Fraction(math.tau)
    return round(Fraction(turns * (1 << width)))
