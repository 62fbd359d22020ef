"""Evaluates OpenQASM's expressions, before the circuit runs."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from qassay_frontends.qasm.expressions import Node, WrittenType, root_name, walk
from qassay_frontends.qasm.functions import call_function
from qassay_frontends.qasm.operators import binary, is_integer, unary
from qassay_frontends.qasm.output import CircuitOutput
from qassay_frontends.qasm.scalars import (
    Type,
    Unknown,
    cast,
    first_unknown,
    lifted,
    number,
    real,
    whole,
    width_of,
)
from qassay_frontends.qasm.storage import (
    Bits,
    Qubits,
    Scope,
    Selection,
    as_bits,
    join,
    load,
    select,
    shown_name,
)
from qassay_frontends.refusals import counted, fault

_CONSTANTS = {
    **dict.fromkeys(("pi", "π"), math.pi),
    **dict.fromkeys(("tau", "τ"), math.tau),
    **dict.fromkeys(("euler", "ℇ"), math.e),
    **{"true": True, "false": False},
}
_ONES = (("literal", 1), ("unary", "-", ("literal", 1)))
_MAX_DIMENSIONS = 7


class Subroutines(Protocol):
    """The program's own functions."""

    def is_subroutine(self, name: str) -> bool: ...

    def call(self, name: str, arguments: Sequence[Node], scope: Scope) -> Any: ...


class ExprEvaluator:
    """Evaluates expressions to values, references, qubits, lists and ranges."""

    def __init__(self, version: int, output: CircuitOutput, subroutines: Subroutines) -> None:
        self.version, self.output, self._budget = version, output, output.budget
        self._subroutines = subroutines

    def value(self, node: Node, scope: Scope, role: str = "") -> Any:
        """Returns any value. The role `angle` or `exponent` decides what `1/2` means."""
        match node:
            case ("literal", value):
                return value
            case ("name" | "index" | "join", *_):
                return load(self.reference(node, scope, role))
            case ("chain", first, rest):
                return self._chain(first, rest, scope, role)
            case ("unary", symbol, operand):
                return unary(symbol, self.value(operand, scope, role))
            case ("cast", written, operand):
                return cast(self.type(written, scope), self.value(operand, scope, role_of(written)))
            case ("call", name, arguments):
                if not self._subroutines.is_subroutine(name):
                    role = "" if name in ("floor", "mod") else role and "angle"
                    return call_function(name, [self.value(a, scope, role) for a in arguments])
                if (result := self._subroutines.call(name, arguments, scope)) is None:
                    raise fault(f"'{name:.80}' returns nothing. Give it a type, as in `-> int`.")
                return result
            case ("list", items):
                return [self.value(item, scope, role) for item in items]
            case ("hardware", index):
                return self.output.hardware_qubit(index)
            case ("measure", qubits):
                return self.output.measure(self.qubits(qubits, scope), None)
        return self._range(node, scope)

    def reference(self, node: Node, scope: Scope, role: str = "") -> Any:
        """Returns the place that an expression names, or its value if it names none."""
        match node:
            case ("name", name):
                for level in scope.maps:
                    if name in level:
                        return level[name].content
                if name in _CONSTANTS:
                    return _CONSTANTS[name]
                message = f"'{name:.80}' is not defined. Declare it first."
                if self.version == 2 and role:
                    message += " Parameters need `OPENQASM 3.0;` and `input float NAME;`."
                raise fault(message)
            case ("index", base, subscripts):
                found = self.reference(base, scope, role)
                for selectors in subscripts:
                    found = self._select(root_name(base), found, selectors, scope)
                return found
            case ("join", parts):
                references = [self.reference(part, scope) for part in parts]
                self._budget.spend(sum(map(element_count, references)))
                unknown = first_unknown(references)
                return unknown.wholly() if unknown else join(references)
        return self.value(node, scope, role)

    def real(self, node: Node, scope: Scope, role: str = "angle") -> Any:
        return real(self.value(node, scope, role))

    def qubits(self, node: Node, scope: Scope) -> Qubits:
        found = self.reference(node, scope)
        if not isinstance(found, Qubits):
            raise fault(f"{shown_name(root_name(node))} must be qubits.")
        return found

    def type(self, written: WrittenType, scope: Scope) -> Type:
        """Returns the type of a scalar, or of an array's elements."""
        kind = "bit" if written.kind == "bool" else written.kind  # The two are interchangeable.
        if written.width is None:
            return Type(kind)
        return Type(kind, width_of(kind, self.value(written.width, scope)))

    def shape(self, written: WrittenType, scope: Scope) -> tuple[int, ...]:
        shape = tuple(whole(self.value(length, scope)) for length in written.lengths or ())
        if not 0 < len(shape) <= _MAX_DIMENSIONS or not all(0 <= n < 2**31 for n in shape):
            raise fault(f"An array needs 1 to {_MAX_DIMENSIONS} lengths, each from 0 to 2^31 - 1.")
        return shape

    def has_effects(self, tree: Any) -> bool:
        """Returns whether some parsed text measures, or calls a subroutine."""
        return any(
            node[0] == "measure" or (node[0] == "call" and self._subroutines.is_subroutine(node[1]))
            for node in walk(tree)
            if isinstance(node[0], str)
        )

    def _chain(self, first: Node, rest: Sequence[tuple[str, Node]], scope: Scope, role: str) -> Any:
        value = self.value(first, scope, role)
        # The standard's library once wrote roots as `pow(1/2)`, and nobody means 0 by that.
        is_root = role == "exponent" and first in _ONES
        for symbol, node in rest:
            if symbol in ("&&", "||"):
                value = self._logical(symbol, value, node, scope)
            elif symbol == "in":
                value = _is_member(value, self.value(node, scope))
            else:
                operand = self.value(node, scope, role)
                if symbol == "/" and is_integer(value) and (is_root or self.version == 2):
                    value = real(value)
                elif role:
                    self._check_meaning(symbol, value, operand, first, node)
                value = binary(symbol, value, operand)
        return value

    def _logical(self, symbol: str, left: Any, node: Node, scope: Scope) -> Any:
        """Evaluates the right side only if the left one leaves the answer open, as C does."""
        if isinstance(left, Unknown):
            if self.has_effects(node):
                raise left.error(f"The program uses '{symbol}' on")
            right = self.value(node, scope)
            settle = any if symbol == "||" else all
            return lifted(lambda *sides: settle(map(number, sides)), left, right)
        if bool(number(left)) == (symbol == "||"):
            return symbol == "||"
        return cast(Type("bit"), self.value(node, scope))

    def _check_meaning(self, symbol: str, a: Any, b: Any, first: Node, last: Node) -> None:
        """Refuses or warns of integer arithmetic where a real number is wanted.

        Args:
            first: The first operand of the chain that gave `a`.
            last: The operand that gave `b`.
        """
        if symbol == "^" and type(a) is int and last[0] == "literal":
            raise fault("In OpenQASM 3, `^` is exclusive or. For a power, write `**`.")
        if symbol != "/" or not is_integer(a) or not is_integer(b):
            return
        quotient, a, b = number(binary("/", a, b)), whole(a), whole(b)
        if not a % b:
            return
        rule = f"In OpenQASM 3, {a}/{b} divides whole numbers and gives {quotient}"
        advice = f"For the fraction write {a}.0/{b}, and for {quotient} write int({a}/{b})."
        # That importer has no variables, so only plain numbers can have been written for it.
        if quotient != a // b and all(node[0] != "name" for node in walk([first, last])):
            raise fault(f"{rule}, which Qiskit's importer rounds to {a // b}. {advice}")
        self.output.warn("division", f"{rule}. {advice}")

    def _range(self, node: Node, scope: Scope, length: int | None = None) -> range:
        """Both ends are included. Within a length they may be open, or count from the end."""
        start, step, stop = (part and whole(self.value(part, scope)) for part in node[1:])
        if step == 0:
            raise fault("A range cannot have the step 0.")
        step = step or 1
        if length is not None:
            first, last = (0, length - 1) if step > 0 else (length - 1, 0)
            start = first if start is None else start if start >= 0 else start + length
            stop = last if stop is None else stop if stop >= 0 else stop + length
        if start is None or stop is None:
            raise fault("This range needs both ends, as in [0:3].")
        return range(start, stop + (1 if step > 0 else -1), step)

    def _select(self, name: str, found: Any, selectors: Sequence[Node], scope: Scope) -> Any:
        """Applies one pair of square brackets, in which each selector is for one dimension."""
        if isinstance(found, Unknown):
            return found.wholly()
        is_array = isinstance(found, np.ndarray)
        if not is_array and not isinstance(found, Qubits):
            found = as_bits(found, name)
            self._budget.spend(len(found.places) // 16)
        shape = found.shape if is_array else (len(found[0]),)
        if not 0 < len(selectors) <= len(shape):
            raise fault(
                f"{shown_name(name)} has {counted(len(shape), 'dimension')}, "
                f"but is given {len(selectors)} indices."
            )
        selections = [
            self._selection(name, found, selector, length, scope)
            for selector, length in zip(selectors, shape, strict=False)
        ]
        if lengths := [len(s) for s in selections if not isinstance(s, int)]:
            self._budget.spend(math.prod([*lengths, *shape[len(selections) :]]) // 4)
            if not is_array and not lengths[0]:
                raise fault(
                    "This slice of a register selects nothing. A range includes both ends, and "
                    "needs a step to run downwards, as in [3:-1:0]."
                )
        return select(found, selections)

    def _selection(
        self, name: str, found: Any, selector: Node, length: int, scope: Scope
    ) -> Selection:
        selection: Selection
        if selector[0] == "range":
            selection = self._range(selector, scope, length)
            extremes, lowest = [*selection[:1], *selection[-1:]], 0
        else:
            chosen = self.value(selector, scope)
            selection = list(map(whole, chosen)) if isinstance(chosen, list) else whole(chosen)
            extremes, lowest = selection if isinstance(selection, list) else [selection], -length
        for index in extremes:
            if not lowest <= index < length:
                is_single = isinstance(found, Qubits | Bits) and found.single
                has = "is no register, so it has only the index 0"
                has = has if is_single else f"has indices 0 to {length - 1}"
                raise fault(f"{shown_name(name)} {has}, and not {index}.")
        return selection


def role_of(written: WrittenType) -> str:
    """Returns the role of an expression whose value gets some type."""
    return "angle" if written.kind in ("float", "angle", "complex") else ""


def element_count(reference: Any) -> int:
    if isinstance(reference, Qubits | Bits):
        return len(reference[0])
    return reference.size if isinstance(reference, np.ndarray) else 1


def _is_member(value: Any, items: Any) -> Any:
    if not isinstance(items, list | range):
        raise fault("`in` needs a set such as {0, 3}, or a range such as [0:3].")
    if isinstance(value, Unknown) and value.formula:
        return lifted(lambda known: _is_member(known, items), value)
    if isinstance(items, range):
        return first_unknown([value]) or whole(value) in items
    matches = [binary("==", value, item) for item in items]
    return any(match is True for match in matches) or lifted(lambda *found: any(found), *matches)
