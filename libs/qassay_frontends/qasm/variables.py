"""Declares and assigns OpenQASM's variables, and binds a subroutine's arguments."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qassay_frontends.qasm.expressions import Node, WrittenType, root_name
from qassay_frontends.qasm.operators import binary
from qassay_frontends.qasm.output import ONLY_TOP_LEVEL, require_distinct
from qassay_frontends.qasm.scalars import (
    DEVICE_TIME,
    Duration,
    FreeAngle,
    Type,
    Unknown,
    cast,
    is_angle,
    number,
    whole,
)
from qassay_frontends.qasm.storage import (
    Qubits,
    Scope,
    ValueCell,
    Variable,
    as_bits,
    declare,
    load,
    new_array,
    shown_name,
    store,
)
from qassay_frontends.qasm.values import ExprEvaluator, element_count, role_of
from qassay_frontends.qasm.weights import LiteralWeights
from qassay_frontends.refusals import counted, fault, refuse
from qassay_frontends.symbols import Symbol, entry_names
from qassay_wire.limits import MAX_PARAMETERS

_SETTABLE_KINDS = ("", "float", "angle", "int", "uint", "bit")
# A narrower angle's rounding is too coarse for a weight to stand in for it.
_FINE_WIDTH = 32


class Variables:
    """Makes and changes the variables of one run of a program.

    Attributes:
        inputs: The indices of each real `input`'s parameters in the graph.
        settable: The top-level constants and whole inputs, with their values as numbers.
    """

    def __init__(
        self, evaluator: ExprEvaluator, weights: LiteralWeights, params: Mapping[str, Any]
    ) -> None:
        self._evaluator, self._output = evaluator, evaluator.output
        self._budget = self._output.budget
        self._weights, self._params = weights, params
        self.inputs: dict[str, range] = {}
        self.settable: dict[str, Any] = {}

    def declare(
        self, role: str, written: WrittenType, name: str, node: Node | None, scope: Scope
    ) -> None:
        """Declares qubits or a variable. `role` is `input`, `output`, `const` or empty."""
        is_global, held = len(scope.maps) == 1, self._evaluator.type(written, scope)
        if not is_global and (role == "input" or held.kind == "qubit"):
            raise fault(ONLY_TOP_LEVEL)
        count = 1 if held.width is None else held.width
        if held.kind == "qubit":
            indices = self._output.add_register(name, "qubit", count)
            declare(scope, name, Variable(Qubits(indices, single=held.width is None)))
            return
        shape = self._evaluator.shape(written, scope) if written.is_array else ()
        if role == "input" and held.kind in ("float", "angle"):
            values = self._parameters(name, held, shape)
        else:
            self._budget.spend(math.prod(length or 1 for length in shape))
            values = itertools.repeat(_missing(name, role, held, shape))
        content = new_array(held, shape, values) if shape else ValueCell(held, next(values))
        if written.kind == "bit" and is_global and role != "const" and not shape:
            content.first_clbit = self._output.add_register(name, "bit", count).start
        is_settable = is_global and role in ("input", "const") and held.kind in _SETTABLE_KINDS
        is_settable = is_settable and not shape and name not in self.inputs
        if is_settable and name in self._params:
            content.value = _set_value(name, held, self._params[name])
        elif self._evaluator.version == 2:  # Its registers start at 0.
            store(content, 0)
        elif node:
            self._write(content, "", node, scope, role_of(written))
        if is_settable and not isinstance(content.value, Unknown | Duration):
            self.settable[name] = _as_setting(content.value)
        declare(scope, name, Variable(content, is_writable=role != "const"))

    def _parameters(self, name: str, held: Type, shape: tuple[int, ...]) -> Any:
        graph = self._output.graph
        start, count = len(graph.parameters), math.prod(shape)
        if not 0 < count <= MAX_PARAMETERS - start:
            raise refuse(f"A program may have 1 to {MAX_PARAMETERS:,} parameters in an input.")
        self.inputs[name] = range(start, start + count)
        symbols = map(graph.parameter, entry_names(name, shape))
        return map(FreeAngle, symbols) if held.kind == "angle" else symbols

    def assign(self, target: Node, symbol: str, node: Node, scope: Scope) -> None:
        """Runs `target = node`, or with a `symbol` such as `+`, `target += node`."""
        reference = self._evaluator.reference(target, scope)
        _check_writable(target, scope)
        cell = next(reference.flat, None) if isinstance(reference, np.ndarray) else reference
        is_real = isinstance(cell, ValueCell) and cell.type.kind in ("float", "angle")
        self._write(reference, symbol, node, scope, "angle" if is_real else "")

    def _write(self, reference: Any, symbol: str, node: Node, scope: Scope, role: str) -> None:
        self._budget.spend(element_count(reference))
        if node[0] == "measure" and not symbol and _takes_bits(reference):
            qubits = self._evaluator.qubits(node[1], scope)
            self._output.measure(qubits, as_bits(reference, ""))
            return
        value = self._evaluator.value(node, scope, role)
        store(reference, binary(symbol, load(reference), value) if symbol else value)

    def alias(self, name: str, node: Node, scope: Scope) -> None:
        content = self._evaluator.reference(node, scope)
        parts = node[1] if node[0] == "join" else [node]
        declare(scope, name, Variable(content, all(_is_writable(part, scope) for part in parts)))

    def bind(
        self,
        name: str,
        formals: Sequence[tuple[WrittenType, str]],
        arguments: Sequence[Node],
        scope: Scope,
    ) -> list[Variable]:
        """Returns a subroutine's arguments: qubits and arrays by reference, and the rest copied."""
        bound = []
        names = Scope({}, scope.maps[-1])  # A size may name a global or an earlier argument.
        may_write = any(written.is_array and not written.is_readonly for written, _ in formals)
        for (written, formal), node in zip(formals, arguments, strict=True):
            held = self._evaluator.type(written, names)
            if held.kind == "qubit":
                variable = Variable(_fitted(name, held, self._evaluator.qubits(node, scope)))
            elif written.is_array:
                array = self._array_argument(name, written, node, scope, names)
                if self._weights.is_on and not may_write:
                    self._budget.spend(array.size)
                    values = (self._as_weight(held, cell.value) for cell in array.flat)
                    array = new_array(held, array.shape, values)
                variable = Variable(array, is_writable=not written.is_readonly)
            else:
                value = cast(held, self._evaluator.value(node, scope, role_of(written)))
                variable = Variable(ValueCell(held, self._as_weight(held, value)), is_writable=True)
            bound.append(variable)
            names[formal] = variable
        qubits = [q for v in bound if isinstance(v.content, Qubits) for q in v.content.indices]
        self._budget.spend(len(qubits) // 16)
        require_distinct(name, qubits)
        return bound

    def _array_argument(
        self, name: str, written: WrittenType, node: Node, scope: Scope, names: Scope
    ) -> Any:
        array = self._evaluator.reference(node, scope)
        if not isinstance(array, np.ndarray):
            raise fault(f"'{name:.80}' takes an array here. Declare one, and pass its name.")
        if not written.is_readonly:
            _check_writable(node, scope)
        if written.rank:
            rank = whole(self._evaluator.value(written.rank, names))
            wanted, fits = f"with #dim = {rank}", array.ndim == rank
        else:
            shape = self._evaluator.shape(written, names)
            wanted, fits = f"of shape {list(shape)}", array.shape == shape
        if not fits:
            raise fault(f"'{name:.80}' takes an array {wanted}, and not {list(array.shape)}.")
        return array

    def _as_weight(self, held: Type, value: Any) -> Any:
        """Returns an argument with a weight in place of its number, while numbers are weights."""
        is_fine = held.kind == "float" or (held.kind == "angle" and held.bit_count >= _FINE_WIDTH)
        if not self._weights.is_on or not is_fine or isinstance(value, Unknown | FreeAngle):
            return value
        weight = self._weights.replace(number(value))
        if not isinstance(weight, Symbol):
            return value
        return FreeAngle(weight) if is_angle(value) else weight


def _missing(name: str, role: str, held: Type, shape: tuple[int, ...]) -> Unknown:
    """Returns what a variable holds until it is assigned."""
    if held.kind == "stretch":
        return DEVICE_TIME
    if role != "input":
        cause = f"'{name:.80}', which has no value yet"
        advice = "Assign one, or make it an `input`."
    elif shape or held.kind not in _SETTABLE_KINDS:
        cause = f"the input '{name:.80}', which is neither real nor a single whole number"
        advice = "Declare it as a float, or assign it in the file."
    else:
        cause = f"the input '{name:.80}', which is no angle and so needs a value"
        advice = f"Give one, as with -p {name:.80}=4, or declare it as a float."
    is_unset = role != "input" and held.kind == "bit"
    return Unknown(cause, advice, "compile_error", is_unset=is_unset)


def _set_value(name: str, held: Type, value: Any) -> Any:
    if not isinstance(value, int | float):
        raise fault(f"'{name:.80}' must be set to a number, and not {value!r:.80}.")
    if held.kind in ("", "float", "angle"):
        return cast(held, value)
    if number(result := cast(held, whole(value))) != value:
        raise fault(f"'{name:.80}' is of type {held}, so it cannot hold {value}.")
    return result


def _as_setting(value: Any) -> Any:
    plain = number(value)
    return int(plain) if isinstance(plain, bool) else plain


def _takes_bits(reference: Any) -> bool:
    """Returns whether a measurement goes into a reference bit by bit, and needs no cast."""
    if isinstance(reference, ValueCell):
        return reference.type.kind == "bit"
    return not isinstance(reference, np.ndarray)


def _is_writable(node: Node, scope: Scope) -> bool:
    name = root_name(node)
    return name in scope and scope[name].is_writable


def _check_writable(node: Node, scope: Scope) -> None:
    if not _is_writable(node, scope):
        raise fault(
            f"{shown_name(root_name(node))} cannot be assigned. Only a classical variable can, "
            "or a part of one, and only if it is neither `const` nor `readonly`."
        )


def _fitted(name: str, held: Type, qubits: Qubits) -> Qubits:
    count = 1 if held.width is None else held.width
    if len(qubits.indices) != count:
        raise fault(
            f"'{name:.80}' takes {counted(count, 'qubit')} here, and not {len(qubits.indices)}."
        )
    return Qubits(qubits.indices, single=held.width is None)
