"""OpenQASM's built-in functions."""

import cmath
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from qassay_frontends.qasm.operators import binary
from qassay_frontends.qasm.scalars import (
    MACHINE_WIDTH,
    Word,
    checked,
    first_unknown,
    lifted,
    number,
    pattern_of,
    real,
    whole,
)
from qassay_frontends.refusals import fault
from qassay_frontends.symbols import Symbol

# Each one's name in the module `math`.
_MATH = {
    **{name: name for name in ("sin", "cos", "tan", "exp", "log", "sqrt")},
    **{f"{arc}{name}": f"a{name}" for arc in ("a", "arc") for name in ("sin", "cos", "tan")},
    **{"ln": "log", "floor": "floor", "ceiling": "ceil"},
}
FUNCTION_NAMES = frozenset(
    (*_MATH, "abs", "pow", "mod", "real", "imag", "popcount", "rotl", "rotr", "sizeof")
)


def call_function(name: str, arguments: Sequence[Any]) -> Any:
    if name in FUNCTION_NAMES and first_unknown(arguments):
        return lifted(lambda *known: call_function(name, known), *arguments)
    match name, arguments:
        case "sizeof", [array, *rest] if len(rest) < 2:
            return _length(array, whole(rest[0]) if rest else 0)
        case "abs", [value]:  # Not in the standard, but Qiskit exports it.
            return abs(number(value))
        case "pow" | "mod", [a, b]:
            return binary("**" if name == "pow" else "%", a, b)
        case "real" | "imag", [value]:
            return real(getattr(number(value), name))
        case "popcount", [value]:
            return _word(value).pattern.bit_count()
        case "rotl" | "rotr", [value, distance]:
            return _rotated(_word(value), whole(distance) * (1 if name == "rotl" else -1))
        case "exp" | "sqrt", [complex() as value]:
            return checked(getattr(cmath, name), value)
        case _, [value] if name in _MATH:
            function, value = _MATH[name], real(value)
            if isinstance(value, Symbol) and function not in ("floor", "ceil"):
                return getattr(value, f"arc{function[1:]}" if name[0] == "a" else function)()
            return float(checked(getattr(math, function), value))
    raise fault(f"There is no function '{name:.80}' of {len(arguments)} arguments.")


def _length(array: Any, dimension: int) -> int:
    if not isinstance(array, np.ndarray):
        raise fault("`sizeof` takes an array, and not a register or a single value.")
    if not 0 <= dimension < array.ndim:
        raise fault(f"This array has dimensions 0 to {array.ndim - 1}, and not {dimension}.")
    return int(array.shape[dimension])


def _word(value: Any) -> Word:
    if isinstance(value, Word):
        return value
    return Word.wrapping("uint", MACHINE_WIDTH, pattern_of(value))


def _rotated(word: Word, distance: int) -> Word:
    distance %= word.width or 1
    pattern = word.pattern << distance | word.pattern >> (word.width - distance)
    return Word.wrapping(word.kind, word.width, pattern)
