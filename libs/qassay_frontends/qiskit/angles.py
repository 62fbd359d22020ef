"""Writes Qiskit's parameter expressions as nodes of `Circuit.expressions`."""

from collections.abc import Iterable
from typing import Any

from qiskit.circuit import Parameter, ParameterExpression

from qassay.v1 import circuit_pb2 as pb
from qassay_frontends.refusals import real_number, refuse

# Keyed by the names of Qiskit's `OpCode`. An R before a name swaps the operands.
_BINARY = {
    "ADD": pb.FUNCTION_ADD,
    "SUB": pb.FUNCTION_SUBTRACT,
    "MUL": pb.FUNCTION_MULTIPLY,
    "DIV": pb.FUNCTION_DIVIDE,
    "POW": pb.FUNCTION_POWER,
}
_UNARY = {
    "SIN": pb.FUNCTION_SIN,
    "COS": pb.FUNCTION_COS,
    "TAN": pb.FUNCTION_TAN,
    "ASIN": pb.FUNCTION_ARCSIN,
    "ACOS": pb.FUNCTION_ARCCOS,
    "ATAN": pb.FUNCTION_ARCTAN,
    "EXP": pb.FUNCTION_EXP,
    "LOG": pb.FUNCTION_LOG,
    "ABS": pb.FUNCTION_ABS,
    "SIGN": pb.FUNCTION_SIGN,
}
_MAX_NODES = 2_000_000

_Term = float | int
"""A float is a constant; an int is the index of a node."""


class ParameterWriter:
    """Adds angles to one circuit, giving equal subexpressions one node."""

    def __init__(self, circuit: pb.Circuit, parameters: Iterable[Parameter]) -> None:
        self._expressions = circuit.expressions
        self._parameters = {parameter: index for index, parameter in enumerate(parameters)}
        self._nodes: dict[tuple[object, ...], int] = {}

    def write(self, value: Any) -> pb.Angle:
        """Returns the angle for a number or a `ParameterExpression`.

        Raises:
            QassayError: `unsupported_gate` if it is not real and finite, or uses a parameter
                that the circuit does not list.
        """
        composite = isinstance(value, ParameterExpression) and not isinstance(value, Parameter)
        term = self._replay(value) if composite else self._leaf(value)
        return pb.Angle(constant=term) if isinstance(term, float) else pb.Angle(expression=term)

    def _replay(self, expression: ParameterExpression) -> _Term:
        # The steps that QPY stores: postfix order, with None for an operand on the stack.
        stack: list[_Term] = []

        def operand(value: Any) -> _Term:
            return stack.pop() if value is None else self._leaf(value)

        for step in expression._qpy_replay:
            name = str(step.op).removeprefix("OpCode.")
            if function := _BINARY.get(name.removeprefix("R")):
                right, left = operand(step.rhs), operand(step.lhs)
                if name.startswith("R"):
                    left, right = right, left
                stack.append(self._combine(function, left, right))
            elif name in _UNARY:
                stack.append(self._apply(_UNARY[name], operand(step.lhs)))
            elif name == "CONJ":
                stack.append(operand(step.lhs))
            else:
                raise refuse(f"An angle uses the operation {name}. Write it with arithmetic.")
        if stack:
            return stack.pop()
        # Qiskit 2.3 records no steps for what comes to one parameter or one number.
        lone = [p for p in expression.parameters if expression.gradient(p) == 1]
        return self._leaf(lone[0] if lone else expression.numeric(strict=False))

    def _combine(self, function: pb.Function.ValueType, left: _Term, right: _Term) -> _Term:
        # Qiskit spells a lone value as `x + 0`, and a cancelled parameter as `x * 0`.
        for constant, other in ((left, right), (right, left)):
            if isinstance(constant, float) and constant == 0:
                if function == pb.FUNCTION_ADD:
                    return other
                if function == pb.FUNCTION_MULTIPLY:
                    return 0.0
        return self._apply(function, left, right)

    def _apply(self, function: pb.Function.ValueType, *terms: _Term) -> int:
        operands = tuple(self._node(constant=t) if isinstance(t, float) else t for t in terms)
        return self._node(function=function, operands=operands)

    def _leaf(self, value: Any) -> _Term:
        if isinstance(value, Parameter):
            index = self._parameters.get(value)
            if index is None:
                raise refuse(
                    f"A gate's definition uses the parameter '{value.name:.80}', which is not "
                    "among the circuit's parameters. List it in the gate's `params`, or assign "
                    "parameters after controlling and inverting the gate."
                )
            return self._node(parameter=index)
        return real_number(value)

    def _node(self, **fields: Any) -> int:
        key = tuple(fields.items())
        index = self._nodes.get(key)
        if index is None:
            index = self._nodes[key] = len(self._nodes)
            if index >= _MAX_NODES:
                raise refuse(f"The angles have over {_MAX_NODES:,} terms in all. Simplify them.")
            self._expressions.add(**fields)
        return index
