"""Applies OpenQASM's operators to classical values."""

import math
import operator
from collections.abc import Callable
from typing import Any

from qassay_frontends.qasm.scalars import (
    DEVICE_TIME,
    MACHINE_WIDTH,
    MAX_BITS,
    Duration,
    FreeAngle,
    Type,
    Unknown,
    Word,
    cast,
    checked,
    is_angle,
    lifted,
    nearest_step,
    number,
    pattern_of,
    real,
    type_of,
    whole,
)
from qassay_frontends.refusals import fault, refuse
from qassay_frontends.symbols import Symbol

_Operators = dict[str, Callable[[Any, Any], Any]]

_COMPARISONS: _Operators = {
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le},
    **{">": operator.gt, ">=": operator.ge},
}
_BITWISE: _Operators = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def _quotient(a: int, b: int) -> int:
    """Divides as C does, rounding towards 0."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _remainder(a: Any, b: Any) -> Any:
    """Returns what is left of a real division, with the sign of the dividend, as C does."""
    if not isinstance(a, Symbol):
        return a % b if isinstance(b, Symbol) else math.fmod(a, b)
    return (abs(a) + a) / 2 % abs(b) - (abs(a) - a) / 2 % abs(b)


def _whole_power(a: int, b: int) -> int | float:
    is_exact = b >= 0 and (abs(a) < 2 or a.bit_length() * b <= 2 * MAX_BITS)
    return a**b if is_exact else float(a) ** b


_RING: _Operators = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_REAL: _Operators = {**_RING, "/": operator.truediv, "%": _remainder, "**": operator.pow}
_WHOLE: _Operators = {
    **_RING,
    **{"/": _quotient, "%": lambda a, b: a - b * _quotient(a, b), "**": _whole_power},
}


def is_integer(value: Any) -> bool:
    return isinstance(value, int) or (isinstance(value, Word) and value.kind != "angle")


def unary(symbol: str, value: Any) -> Any:
    if isinstance(value, Unknown):
        return lifted(lambda known: unary(symbol, known), value)
    if symbol == "!" or (symbol == "~" and isinstance(value, bool)):
        return not number(value)
    if symbol == "~":
        is_word = isinstance(value, Word)
        return Word.wrapping(value.kind, value.width, ~value.pattern) if is_word else ~whole(value)
    if isinstance(value, Word | FreeAngle | Duration):
        return binary("*", value, -1) if symbol == "-" else value
    return -number(value) if symbol == "-" else number(value)


def binary(symbol: str, a: Any, b: Any) -> Any:
    """Applies any operator but `&&`, `||`, `in` and `++`."""
    if isinstance(a, Unknown) or isinstance(b, Unknown):
        return lifted(lambda x, y: binary(symbol, x, y), a, b)
    if isinstance(a, Duration) or isinstance(b, Duration):
        return _on_durations(symbol, a, b)
    if symbol in _COMPARISONS:
        return checked(_COMPARISONS[symbol], *_comparable(a, b, wraps=symbol in ("==", "!=")))
    if symbol not in _REAL:
        return _on_bits(symbol, a, b)
    if is_integer(a) and is_integer(b):
        return _on_integers(symbol, a, b)
    if (is_angle(a) or is_angle(b)) and (result := _on_angles(symbol, a, b)) is not None:
        return result
    if symbol == "%" and any(isinstance(value, complex) for value in (a, b)):
        raise fault("A complex number has no remainder. Take its `real` or `imag` part first.")
    a, b = number(a), number(b)
    result = checked(_REAL[symbol], a, b)
    if isinstance(result, complex) and not isinstance(a, complex) and not isinstance(b, complex):
        raise refuse(f"A value is the complex number {result}. Keep angles real.")
    return result


def _unsigned_width(a: Any, b: Any) -> int:
    """Returns the width at which arithmetic on two integers wraps, or 0 if its result is signed.

    A `uint` that is narrower than the machine's `int` is promoted to that beside a signed integer.
    """
    widths = [v.width for v in (a, b) if isinstance(v, Word) and v.kind == "uint"]
    widest = max((v.width for v in (a, b) if isinstance(v, Word)), default=0)
    is_unsigned = len(widths) == 2 or (widest in widths and widest >= MACHINE_WIDTH)
    return widest if is_unsigned else 0


def _on_integers(symbol: str, a: Any, b: Any) -> Any:
    x, y, width = int(number(a)), int(number(b)), _unsigned_width(a, b)
    if not width or (symbol == "**" and y < 0):
        return checked(_WHOLE[symbol], x, y)
    size = 1 << width
    if symbol == "**" and y.bit_length() <= MACHINE_WIDTH:
        return Word("uint", width, pow(x, y, size))
    return cast(Type("uint", width), checked(_WHOLE[symbol], x % size, y % size))


def _on_angles(symbol: str, a: Any, b: Any) -> Any:
    """Returns None if the operator is not one of an angle's, which then counts as a float."""
    if symbol == "*" and not is_angle(a):
        a, b = b, a
    if symbol in ("+", "-"):
        if any(isinstance(value, FreeAngle | Symbol) for value in (a, b)):
            return cast(Type("angle"), _RING[symbol](real(a), real(b)))
        width, x, y = _aligned(a, b)
        return Word.wrapping("angle", width, _RING[symbol](x, y))
    if symbol == "/" and is_angle(a) and is_angle(b):
        width, x, y = _aligned(a, b)
        return Word("uint", width, checked(_quotient, x, y))
    if symbol not in ("*", "/") or not is_angle(a) or not is_integer(b):
        return None
    count = int(number(b))
    if isinstance(a, Word):
        return Word.wrapping("angle", a.width, checked(_WHOLE[symbol], a.pattern, count))
    scaled = a.symbol * (real(count) if symbol == "*" else checked(operator.truediv, 1, count))
    return FreeAngle(scaled) if symbol == "/" and count > 0 else cast(Type("angle"), scaled)


def _aligned(a: Any, b: Any) -> tuple[int, int, int]:
    """Returns the width of the finer of two angles, and their bits in that width."""
    a, b = (value if is_angle(value) else cast(Type("angle"), real(value)) for value in (a, b))
    x, y = pattern_of(a), pattern_of(b)
    width = max(a.width, b.width)
    return width, x << (width - a.width), y << (width - b.width)


def _comparable(a: Any, b: Any, wraps: bool) -> tuple[Any, Any]:
    """Returns two values as numbers of one type. One beside an angle is rounded to its width."""
    if is_integer(a) and is_integer(b) and (width := _unsigned_width(a, b)):
        return number(a) % (1 << width), number(b) % (1 << width)
    angles = [value for value in (a, b) if isinstance(value, Word) and value.kind == "angle"]
    if not angles or isinstance(number(a), Symbol) or isinstance(number(b), Symbol):
        return number(a), number(b)
    if len(angles) == 2:
        return _aligned(a, b)[1:]
    width = angles[0].width
    x, y = (v.pattern if is_angle(v) else nearest_step(real(v), width) for v in (a, b))
    return (x % (1 << width), y % (1 << width)) if wraps else (x, y)


def _on_bits(symbol: str, a: Any, b: Any) -> Any:
    if not all(isinstance(value, int | Word) for value in (a, b)):
        if any(isinstance(value, FreeAngle) for value in (a, b)):
            raise refuse(
                f"`{symbol}` needs the bits of a free angle. Multiply or divide it instead."
            )
        raise fault(f"`{symbol}` does not apply to these values. For a power, write `**`.")
    if symbol in _BITWISE:
        if is_angle(a) and is_angle(b):
            width, x, y = _aligned(a, b)
            return Word("angle", width, _BITWISE[symbol](x, y))
        result = _BITWISE[symbol](*(v.pattern if is_angle(v) else number(v) for v in (a, b)))
        if not isinstance(a, Word) or not isinstance(b, Word):
            word = a if isinstance(a, Word) else b
            return Word.wrapping("angle", word.width, result) if is_angle(word) else result
        widest = max(a, b, key=lambda word: (word.width, word.kind != "int"))
        return Word.wrapping(widest.kind, widest.width, result)
    shift = operator.lshift if symbol == "<<" else operator.rshift
    distance = min(whole(b), 2 * MAX_BITS)
    if isinstance(a, Word) and a.kind != "int":
        return Word.wrapping(a.kind, a.width, checked(shift, a.pattern, min(distance, a.width)))
    return checked(shift, number(a), distance)


def _on_durations(symbol: str, a: Any, b: Any) -> Any:
    if isinstance(a, Duration) and isinstance(b, Duration):
        if a.unit != b.unit:
            return DEVICE_TIME
        if symbol in ("+", "-"):
            return Duration(checked(_RING[symbol], a.amount, b.amount), a.unit)
        if symbol == "/" or symbol in _COMPARISONS:
            return binary(symbol, real(a.amount), real(b.amount))
    elif symbol == "*" or (symbol == "/" and isinstance(a, Duration)):
        time, factor = (a, b) if isinstance(a, Duration) else (b, a)
        return Duration(checked(_REAL[symbol], time.amount, real(factor)), time.unit)
    raise fault(f"`{symbol}` does not apply to values of the types {type_of(a)} and {type_of(b)}.")
