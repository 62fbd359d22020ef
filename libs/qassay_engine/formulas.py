"""Arithmetic as people type it, such as `-pi/2` or `2*log2(n)`. It is parsed, and never run."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from qassay_engine.errors import QassayError

MAX_DEPTH = 4096

_MAX_LENGTH = 120
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "log2": math.log2,
    "ln": math.log,
    "sqrt": math.sqrt,
    "floor": math.floor,
    "ceil": math.ceil,
    "min": min,
    "max": max,
}
_TOUCHING_FACTOR = re.compile(r"(?<![\w.])([0-9]+\.?[0-9]*) *(?=n|pi|l|sqrt|\()")


def evaluate(text: str, names: Mapping[str, float]) -> float | None:
    """Returns the formula's value, or None if it is malformed or not a finite number.

    Examples:
        >>> evaluate("2n + log2(n)^2", {"n": 8}), evaluate("print(1)", {})
        (25.0, None)
    """
    if len(text) > _MAX_LENGTH:
        return None
    text = text.strip().lower().replace("π", "pi").replace("−", "-").replace("^", "**")
    # Python's parser would print a warning for a number that touches a word.
    text = re.sub(r"(?<=[0-9.])(?=[a-df-z]|e[a-z])", " ", _TOUCHING_FACTOR.sub(r"\1*", text))
    if not re.fullmatch(r"[a-z0-9 .,()*/+-]*", text):
        return None
    try:
        value = _value(ast.parse(text, mode="eval").body, {"pi": math.pi, **names})
    except (SyntaxError, ValueError, TypeError, KeyError, ArithmeticError):
        return None
    return value if math.isfinite(value) else None


def depth_at(formula: str, qubit_count: int) -> int:
    """Returns the depth that a formula in n gives at one width, rounded up.

    Raises:
        QassayError: `invalid_request` if that is no number from 1 to MAX_DEPTH.

    Examples:
        >>> [depth_at("n/2", 5), depth_at("n//2", 5), depth_at("log2(n)", 8)]
        [3, 2, 3]
    """
    value = evaluate(formula, {"n": qubit_count})
    if value is None:
        raise QassayError(
            "invalid_request",
            f"The depth {formula!r:.60} has no value at n = {qubit_count}. Write a formula such as "
            f"n/2 or log2(n), of numbers, n, + - * / // ^ and {', '.join(_FUNCTIONS)}.",
        )
    depth = math.ceil(round(value, 9))
    if not 1 <= depth <= MAX_DEPTH:
        raise QassayError(
            "invalid_request",
            f"A depth must be from 1 to {MAX_DEPTH}, and {formula!r} gives {value:.6g} at "
            f"n = {qubit_count}. Change the formula or the widths.",
        )
    return depth


def _value(node: ast.expr, names: Mapping[str, float]) -> float:
    match node:
        case ast.Constant(int(number) | float(number)):
            return float(number)
        case ast.Name(name):
            return float(names[name])
        case ast.UnaryOp(sign, operand):
            function, operands = _OPERATORS[type(sign)], [operand]
        case ast.BinOp(left, sign, right):
            function, operands = _OPERATORS[type(sign)], [left, right]
        case ast.Call(ast.Name(name), operands, []):
            function = _FUNCTIONS[name]
        case _:
            raise ValueError(node)
    return float(function(*(_value(operand, names) for operand in operands)))


def shallower_depths(depth: int) -> list[int]:
    """Returns the depths to try in place of this one.

    Examples:
        >>> shallower_depths(100), shallower_depths(3), shallower_depths(1)
        ([1, 2, 4, 8, 16, 32], [1], [])
    """
    return [1 << power for power in range(7) if 2 << power <= depth]
