"""Complex arithmetic as people type it, such as `e^(iπ/4)/√2`. It is parsed, and never run."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

REAL = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
MAX_FORMULA_LENGTH = 20_000

_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "sqrt": np.emath.sqrt,
    "exp": np.exp,
    "cos": np.cos,
    "sin": np.sin,
}
_CONSTANTS = {"pi": np.pi, "i": 1j, "im": 1j, "j": 1j, "e": np.e}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_SIGNS = str.maketrans("⟩〉∣⁄×·⋅⊗", ">>|/****")
_BRACES = r"\{((?:[^{}]|\{[^{}]*\})*)\}"
_REWRITES = (
    (r"\b(?:np|numpy|c?math)\.(?=sqrt|exp|cos|sin|pi)|\\left|\\right|\\[,;!]|\$", ""),
    (rf"\\[dt]?frac{_BRACES}{_BRACES}", r"((\1)/(\2))"),
    (rf"\\ket{_BRACES}", r"|\1>"),
    (r"\\rangle", ">"),
    (r"\\l?vert ?", "|"),
    (r"\\(?:otimes|cdot|times)", "*"),
    (r"\\(?=sqrt|exp|cos|sin|pi)", ""),
    ("√", "sqrt"),
    (rf"(sqrt|\^){_BRACES}", r"\1(\2)"),
    (rf"sqrt ?({REAL})", r"sqrt(\1)"),
    (r"(?<=[\w)]) +([*/]) +(?=[\w(])", r"\1"),
)
_TOKEN = re.compile(rf"{REAL}|sqrt|exp|cos|sin|pi|im|[ij]|e(?= *(?:\^|\*\*))|@\d+@|\*\*|\S")
# `1/2i` is read by some as i/2, and by others as -i/2.
_AMBIGUOUS = re.compile(r"/ *[\d.]+[ij]")


def plain_notation(text: str) -> str:
    r"""Returns text without LaTeX, typographic signs and the names of Python's modules.

    Examples:
        >>> plain_notation(r"\frac{1}{\sqrt{2}}\ket{0} + |1⟩ / √2 + np.exp(1)")
        '((1)/(sqrt(2)))|0> + |1> / sqrt(2) + exp(1)'
    """
    text = text.translate(_SIGNS)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


def as_one_sum(text: str) -> str:
    """Adds each line to the one before, unless an operator or a bracket joins them already."""
    return re.sub(r"(?<![-+*/(])\n(?![-+*/)])", "+", "\n".join(map(str.strip, text.splitlines())))


def value_of(formula: str, operands: Mapping[int, Any] | None = None) -> Any:
    """Returns a formula's value, or None if it has none. Factors that touch are multiplied.

    Args:
        operands: What `@0@`, `@1@` and so on stand for.

    Examples:
        >>> [value_of(formula) for formula in ("2i(1 + i)", "1/2i", "2 3", "print(1)")]
        [(-2+2j), None, None, None]
    """
    formula = formula.lower().replace("π", "pi").replace("^", "**")
    if len(formula) > MAX_FORMULA_LENGTH or _AMBIGUOUS.search(formula):
        return None
    names = _CONSTANTS | {f"_{key}": operand for key, operand in (operands or {}).items()}
    code, after_value, after_number = [], False, False
    for token in _TOKEN.findall(formula):
        is_number = bool(re.fullmatch(REAL, token))
        word = f"_{token[1:-1]}" if token[0] == "@" else token
        is_value = is_number or word in names
        starts_value = is_value or word in (*_FUNCTIONS, "(")
        if (is_number and after_number) or not (starts_value or word in "**/+-)"):
            return None
        code += ["*"] * (after_value and starts_value) + [repr(float(word)) if is_number else word]
        after_value, after_number = is_value or word == ")", is_number
    try:
        with np.errstate(all="raise", under="ignore"):
            return _value(ast.parse(" ".join(code), mode="eval").body, names)
    except (SyntaxError, TypeError, KeyError, ArithmeticError, MemoryError, RecursionError):
        return None


def _value(node: ast.expr, names: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(float(number)):
            return number
        case ast.Name(name):
            return names[name]
        case ast.UnaryOp(sign, operand):
            return _OPERATORS[type(sign)](_value(operand, names))
        case ast.BinOp(left, sign, right):
            return _OPERATORS[type(sign)](_value(left, names), _value(right, names))
        case ast.Call(ast.Name(name), [operand], []):
            return _FUNCTIONS[name](_value(operand, names))
    raise TypeError(node)
