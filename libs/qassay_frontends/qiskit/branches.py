"""Reads Qiskit's `if_test` and `switch` as a choice between blocks."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from qiskit.circuit import CASE_DEFAULT, Clbit, IfElseOp, QuantumCircuit
from qiskit.circuit.classical import expr, types

from qassay.v1.circuit_pb2 import Condition
from qassay_wire.conditions import patterns_of

_BINARY: dict[str, Callable[[int, int], int]] = {
    **{"BIT_AND": operator.and_, "BIT_OR": operator.or_, "BIT_XOR": operator.xor},
    **{"LOGIC_AND": operator.and_, "LOGIC_OR": operator.or_},
    **{"EQUAL": operator.eq, "NOT_EQUAL": operator.ne, "LESS": operator.lt},
    **{"LESS_EQUAL": operator.le, "GREATER": operator.gt, "GREATER_EQUAL": operator.ge},
    **{"SHIFT_LEFT": operator.lshift, "SHIFT_RIGHT": operator.rshift},
    **{"ADD": operator.add, "SUB": operator.sub, "MUL": operator.mul, "DIV": operator.floordiv},
}


class Choice(NamedTuple):
    """Blocks of which the first whose condition holds acts. A condition of None always holds.

    The first classical bits are those of each block, and the others are only tested.
    """

    name: str
    qubit_count: int
    clbit_count: int
    branches: Sequence[tuple[Condition | None, QuantumCircuit]]


class _NotMeasured(Exception):
    """A condition reads something other than classical bits."""


def choice_of(operation: Any, clbits: Sequence[Clbit]) -> tuple[Choice, list[Clbit]] | None:
    """Returns an `if_else` or a `switch_case` with its bits, unless it tests a variable."""
    places = {bit: place for place, bit in enumerate(clbits)}

    def condition(subject: Any, values: Sequence[int]) -> Condition:
        bits = list(dict.fromkeys(_bits_in(subject)))
        own = [places.setdefault(bit, len(places)) for bit in bits]
        if isinstance(subject, expr.Expr) and not isinstance(subject, expr.Var):

            def holds(held: Mapping[int, bool]) -> bool:
                return _value(subject, lambda bit: held[places[bit]]) in values

            return Condition(clbits=own, patterns=patterns_of(holds, own))
        fitting = (int(value) for value in values if not value >> len(own))
        return Condition(clbits=own, patterns=[f"{n:0{len(own)}b}"[::-1] for n in fitting])

    try:
        if isinstance(operation, IfElseOp):
            test = operation.condition
            is_pair = isinstance(test, tuple)
            tests = [condition(test[0], [test[1]]) if is_pair else condition(test, [1]), None]
        else:
            tests = [
                None if CASE_DEFAULT in labels else condition(operation.target, labels)
                for labels, _ in operation.cases_specifier()
            ]
    except _NotMeasured:
        return None
    branches = list(zip(tests, operation.blocks, strict=False))
    return Choice(operation.name, operation.num_qubits, len(places), branches), list(places)


def _bits_in(node: Any) -> list[Clbit]:
    """Returns the bits that an expression reads, a register's in order."""
    match node:
        case Clbit():
            return [node]
        case expr.Var() if node.standalone:
            raise _NotMeasured
        case expr.Var():
            return _bits_in(node.var)
        case expr.Index(target=expr.Var() as register, index=expr.Value() as index):
            return [_bits_in(register)[index.value]]
        case expr.Index():
            return _bits_in(node.target) + _bits_in(node.index)
        case expr.Binary() if node.op.name in _BINARY:
            return _bits_in(node.left) + _bits_in(node.right)
        case expr.Unary() | expr.Cast() if node.type.kind in (types.Bool, types.Uint):
            return _bits_in(node.operand)
        case expr.Value() if node.type.kind in (types.Bool, types.Uint):
            return []
        case expr.Expr():
            raise _NotMeasured
    return list(node)


def _value(node: Any, held: Callable[[Clbit], bool]) -> int:
    match node:
        case expr.Value():
            value = node.value
        case expr.Var() | expr.Index(target=expr.Var(), index=expr.Value()):
            value = sum(held(bit) << place for place, bit in enumerate(_bits_in(node)))
        case expr.Index():
            value = _value(node.target, held) >> _value(node.index, held) & 1
        case expr.Binary():
            value = _BINARY[node.op.name](_value(node.left, held), _value(node.right, held))
        case expr.Cast():
            value = _value(node.operand, held)
        case _:
            inner = _value(node.operand, held)
            value = not inner if node.type.kind is types.Bool else ~inner
    return int(bool(value)) if node.type.kind is types.Bool else int(value % 2**node.type.width)
