"""Parses OpenQASM's expressions and types."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from qassay_frontends.qasm.scalars import DEVICE_TIME, SCALAR_TYPES, Duration, Word, width_of
from qassay_frontends.qasm.tokens import TokenStream
from qassay_frontends.refusals import fault

Node = tuple[Any, ...]
"""An expression: its kind, then its parts."""

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >= in", "<< >>", "+ -", "* / %", "", "**")
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS, 1) for op in ops.split()}
_UNARY = _PRECEDENCE["**"] - 1
_NANOSECONDS = {"ns": 1, "us": 1e3, "µs": 1e3, "μs": 1e3, "ms": 1e6, "s": 1e9}
_BIT_STRING = re.compile(r"""(["'])[01][01_]*\1""")
_MAX_DIGITS = 1300  # The widest integer has fewer.


class WrittenType(NamedTuple):
    """A type whose sizes are still expressions.

    Attributes:
        kind: `qubit`, one of `SCALAR_TYPES`, or empty if the program names none.
        lengths: Those of an array's dimensions.
        rank: The number of an array's dimensions, if it leaves their lengths open.
        is_readonly: Whether it is an array that a subroutine may not change.
    """

    kind: str
    width: Node | None = None
    lengths: list[Node] | None = None
    rank: Node | None = None
    is_readonly: bool = False

    @property
    def is_array(self) -> bool:
        return bool(self.lengths or self.rank)


class ExprParser(TokenStream):
    """A stream of tokens from which whole expressions and types can be taken."""

    def expression(self) -> Node:
        if self.accept("measure"):
            return "measure", self._joined()
        return self._joined()

    def _joined(self) -> Node:
        parts = [self._chain(0)]
        while self.accept("++"):
            parts.append(self._chain(0))
        return parts[0] if len(parts) == 1 else ("join", parts)

    def _chain(self, level: int) -> Node:
        """Reads operators that bind more tightly than a level. A long sum stays flat."""
        first = self.nested(self.operand)
        rest: list[tuple[str, Node]] = []
        while True:
            operator = self.peek()
            if operator == "^" and self.version == 2:
                operator = "**"
            if _PRECEDENCE.get(operator, 0) <= level:
                return ("chain", first, rest) if rest else first
            self.position += 1
            inner = _UNARY if operator == "**" else _PRECEDENCE[operator]
            is_range = operator == "in" and self.peek() == "["
            rest.append((operator, self.range() if is_range else self.nested(self._chain, inner)))

    def range(self) -> Node:
        """Reads a range in its square brackets."""
        return self.between("[", self._selector, "]")

    def _selector(self) -> Node:
        """Reads what may stand in square brackets: an index, a set or a range."""
        parts: list[Node | None] = []
        while not parts or (len(parts) < 3 and self.accept(":")):
            is_open = self.peek() == ":" or (parts and self.peek() in ("]", ","))
            parts.append(None if is_open else self.expression())
        if len(parts) == 1 and parts[0]:
            return parts[0]
        return "range", parts[0], parts[1] if len(parts) == 3 else None, parts[-1]

    def size(self) -> Node | None:
        """Reads an expression in square brackets, if one comes next."""
        return self.between("[", self.expression, "]") if self.peek() == "[" else None

    def type(self) -> WrittenType:
        is_readonly = self.accept("readonly") or self.accept("const")
        self.accept("mutable")
        if not self.accept("array"):
            return WrittenType("qubit", self.size()) if self.accept("qubit") else self._scalar()
        self.expect("[")
        element = self._scalar()._replace(is_readonly=is_readonly)
        self.expect(",")
        if not self.accept("#"):
            return element._replace(lengths=[self.expression(), *self._further_lengths()])
        self.expect("dim")
        return element._replace(rank=self.between("=", self.expression, "]"))

    def _further_lengths(self) -> list[Node]:
        if self.accept(","):
            return self.items(self.expression, "]")
        self.expect("]")
        return []

    def _scalar(self) -> WrittenType:
        if self.peek() not in SCALAR_TYPES:
            raise self.unexpected("a type such as float or angle")
        kind = self.take()
        if kind != "complex" or not self.accept("["):
            return WrittenType(kind, self.size())
        return WrittenType(kind, self.between("float", self.size, "]"))

    def number(self) -> int | float:
        text = self.take()
        return _number(text, text)

    def operand(self) -> Node:
        """Reads a value with its indices, and without the operators that follow it."""
        if self.peek() in ("-", "+", "!", "~"):
            return "unary", self.take(), self._chain(_UNARY)
        node, subscripts = self._atom(), []
        while self.accept("["):
            subscripts.append(self.items(self._selector, "]"))
        return ("index", node, subscripts) if subscripts else node

    def _atom(self) -> Node:
        text = self.peek()
        if text[:1].isdecimal() or (text[:1] == "." and text != "."):
            return "literal", self._with_unit(self.number())
        if text.isidentifier():
            return self._named()
        if self.accept("{"):
            return "list", self.items(self.expression, "}")
        if text == "(":
            return self.between("(", self.expression, ")")
        if text[:1] == "$" and text != "$":
            return "hardware", _number(self.take()[1:], text)
        if not _BIT_STRING.fullmatch(text):
            raise self.unexpected("a value")
        digits = self.take()[1:-1].replace("_", "")
        return "literal", Word("bit", width_of("bit", len(digits)), int(digits, 2))

    def _with_unit(self, number: int | float) -> Any:
        if self.accept("im"):
            return complex(0, min(number, 1e308))
        if self.accept("dt"):
            return Duration(number, "dt")
        if self.peek() in _NANOSECONDS:
            return Duration(min(number, 1e299) * _NANOSECONDS[self.take()], "ns")
        return number

    def _named(self) -> Node:
        if self.version == 3 and self.peek() in SCALAR_TYPES:
            return "cast", self._scalar(), self.between("(", self.expression, ")")
        name = self.take()
        if name == "durationof" and self.skip_brackets("(", ")"):
            return "literal", DEVICE_TIME
        if self.accept("("):
            return "call", name, self.items(self.expression, ")")
        return "name", name


def walk(tree: Any) -> Iterator[tuple[Any, ...]]:
    """Yields every expression and statement in some parsed text, among other tuples."""
    pending = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple) and item:
            yield item
        if isinstance(item, tuple | list):
            pending += reversed(item)


def root_name(node: Node) -> str:
    """Returns the variable that an expression is a part of, or nothing if it is computed."""
    while node[0] == "index":
        node = node[1]
    return str(node[1]) if node[0] == "name" else ""


def _number(digits: str, text: str) -> int | float:
    try:
        if digits[:2].lower() in ("0x", "0b", "0o"):
            return int(digits, 0)
        is_whole = len(digits) < _MAX_DIGITS and digits.replace("_", "").isdecimal()
        return int(digits) if is_whole else float(digits)
    except ValueError:
        raise fault(f"{text[:40]!r} is not a number.") from None
