"""Writes Cirq's SymPy angles as nodes of `Circuit.expressions`."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import sympy

from qassay.v1 import circuit_pb2 as pb
from qassay_frontends.refusals import real_number, refuse

_FUNCTIONS = {
    sympy.Add: pb.FUNCTION_ADD,
    sympy.Mul: pb.FUNCTION_MULTIPLY,
    sympy.Pow: pb.FUNCTION_POWER,
    sympy.sin: pb.FUNCTION_SIN,
    sympy.cos: pb.FUNCTION_COS,
    sympy.tan: pb.FUNCTION_TAN,
    sympy.asin: pb.FUNCTION_ARCSIN,
    sympy.acos: pb.FUNCTION_ARCCOS,
    sympy.atan: pb.FUNCTION_ARCTAN,
    sympy.exp: pb.FUNCTION_EXP,
    sympy.log: pb.FUNCTION_LOG,
    sympy.Abs: pb.FUNCTION_ABS,
    sympy.sign: pb.FUNCTION_SIGN,
}
_REWRITTEN: dict[Any, Callable[..., Any]] = {
    sympy.sinh: lambda x: (sympy.exp(x) - sympy.exp(-x)) / 2,
    sympy.cosh: lambda x: (sympy.exp(x) + sympy.exp(-x)) / 2,
    sympy.tanh: lambda x: 1 - 2 / (sympy.exp(2 * x) + 1),
    sympy.asinh: lambda x: sympy.log(x + sympy.sqrt(x**2 + 1)),
    sympy.cot: lambda x: sympy.cos(x) / sympy.sin(x),
    sympy.sec: lambda x: 1 / sympy.cos(x),
    sympy.csc: lambda x: 1 / sympy.sin(x),
    sympy.atan2: lambda y, x: 2 * sympy.atan(y / (sympy.sqrt(x**2 + y**2) + x)),
    sympy.conjugate: lambda x: x,
}


def is_symbolic(value: Any) -> bool:
    return isinstance(value, sympy.Basic) and not value.is_number


class SympyWriter:
    """Adds angles to one circuit, giving equal subexpressions one node."""

    def __init__(self, circuit: pb.Circuit) -> None:
        self._circuit = circuit
        self._nodes: dict[Any, int] = {}
        # By name, since Cirq takes two symbols of one name for one parameter.
        self._parameters: dict[str, int] = {}

    def write(self, value: Any) -> pb.Angle:
        """Returns the angle for a number or an expression.

        Raises:
            QassayError: `unsupported_gate` if it is not real and finite, or uses a function
                that has no derivative here.
        """
        if is_symbolic(value):
            return pb.Angle(expression=self._node(value))
        return pb.Angle(constant=real_number(value))

    def finish(self, declared: Iterable[str]) -> None:
        """Lists the parameters, sorted as plain strings: those declared, and any others met."""
        self._circuit.parameters.extend(sorted({*declared, *self._parameters}))
        for index, name in enumerate(self._circuit.parameters):
            if name in self._parameters:
                self._circuit.expressions[self._parameters[name]].parameter = index

    def _node(self, expression: Any) -> int:
        if expression not in self._nodes:
            self._nodes[expression] = self._new_node(expression)
        return self._nodes[expression]

    def _new_node(self, expression: Any) -> int:
        if isinstance(expression, sympy.Symbol):
            if expression.name not in self._parameters:
                self._parameters[expression.name] = self._add(parameter=0)
            return self._parameters[expression.name]
        if expression.is_number:
            return self._add(constant=real_number(expression))
        if expression.func in _REWRITTEN:
            return self._node(_REWRITTEN[expression.func](*expression.args))
        if expression.func not in _FUNCTIONS:
            raise refuse(
                f"An angle uses {type(expression).__name__:.80}. Write it with arithmetic, "
                "trigonometry, exp, log and Abs.",
            )
        function, operands = _FUNCTIONS[expression.func], list(map(self._node, expression.args))
        if len(operands) == 1:
            return self._add(function=function, operands=operands)
        return functools.reduce(lambda *pair: self._add(function=function, operands=pair), operands)

    def _add(self, **fields: Any) -> int:
        self._circuit.expressions.add(**fields)
        return len(self._circuit.expressions) - 1
