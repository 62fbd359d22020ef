"""Parses OpenQASM's statements."""

from typing import Any, NamedTuple

from qassay_engine.errors import QassayError
from qassay_frontends.qasm.expressions import ExprParser, Node, WrittenType
from qassay_frontends.qasm.flat import FLAT_CALL, FlatCalls
from qassay_frontends.qasm.functions import FUNCTION_NAMES
from qassay_frontends.qasm.scalars import SCALAR_TYPES
from qassay_frontends.refusals import at_line, fault, refuse, too_large
from qassay_wire.limits import MAX_GATES

JUMPS = ("break", "continue", "return", "end")

_MODIFIERS = ("ctrl", "negctrl", "inv", "pow")
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "**=", "&=", "|=", "^=", "<<=", ">>=")
_DECLARATIONS = ("input", "output", "const", "qubit", "array", *SCALAR_TYPES)
_KEYWORDS = {
    *("OPENQASM", "openqasm", "pragma", "include", "qreg", "creg", "gate", "opaque", "measure"),
    *("reset", "barrier", "if", "else", "for", "while", "switch", "case", "default", "let", "def"),
    *("extern", "delay", "box", "nop", "cal", "defcal", "defcalgrammar"),
    *_DECLARATIONS,
    *JUMPS,
}


class QasmStatement(NamedTuple):
    """One statement.

    Attributes:
        weight: Its tokens, without those of the statements inside it: the work of one run.
    """

    kind: str
    parts: tuple[Any, ...]
    line: int
    weight: int


class ParsedFile(NamedTuple):
    """A file's version, 2 or 3, its statements, and the sum of the weights of all of them."""

    version: int
    statements: list[QasmStatement]
    weight: int


def parse(code: str, version: int | None = None) -> ParsedFile:
    """Parses a file, in the given version if there is one.

    Raises:
        QassayError: `compile_error` or `unsupported_gate`, with the line.
    """
    tokens = ExprParser(code, version)
    try:
        return _Parser(tokens).file()
    except QassayError as error:
        raise at_line(error, tokens.line) from None
    except RecursionError:
        raise at_line(fault("This is nested too deeply. Flatten it."), tokens.line) from None


class _Parser:
    def __init__(self, tokens: ExprParser) -> None:
        self._tokens = tokens
        self._flat_calls = FlatCalls(tokens.version, _KEYWORDS)
        self._weighed = self._total_weight = 0
        self._jump_count = 0
        self._in_loop = self._in_subroutine = False

    def file(self) -> ParsedFile:
        statements, call_count = [], 0
        while statement := self._next_statement():
            statements.append(statement)
            call_count += statement.kind == "apply"
            if call_count > MAX_GATES:
                raise too_large()
            self._tokens.forget()
        return ParsedFile(self._tokens.version, statements, self._total_weight)

    def _next_statement(self, end: str = "") -> QasmStatement | None:
        """Reads a statement, unless the token that ends their sequence comes next."""
        tokens = self._tokens
        if found := tokens.take_text(FLAT_CALL, self._flat_calls.read):
            (call, weight), line = found
            self._total_weight += weight
            return QasmStatement("apply", call, line, weight)
        if tokens.peek() == end:
            return None
        if not tokens.peek():
            raise tokens.unexpected(f"'{end}'")
        return self._statement()

    def _statement(self) -> QasmStatement:
        tokens = self._tokens
        line, start = tokens.line, tokens.position - self._weighed
        kind, *parts = self._common() or self._new() or self._call() or self._assignment()
        weight = tokens.position - self._weighed - start
        self._weighed += weight
        self._total_weight += weight
        return QasmStatement(kind, tuple(parts), line, weight)

    def _block(self) -> list[QasmStatement]:
        tokens = self._tokens
        if not tokens.accept("{"):
            return [tokens.nested(self._statement)]
        statements = list(iter(lambda: tokens.nested(self._next_statement, "}"), None))
        tokens.expect("}")
        return statements

    def _ended(self, *node: Any) -> Node:
        self._tokens.expect(";")
        return node

    def _condition(self) -> Node:
        return self._tokens.between("(", self._tokens.expression, ")")

    def _common(self) -> Node | None:
        """Reads a statement that both versions have."""
        tokens = self._tokens
        word = tokens.peek()
        if tokens.accept(";"):
            return ("nothing",)
        if word.lstrip("#").split()[:2] == ["pragma", "braket"]:
            return self._braket_pragma()
        if word.upper() == "OPENQASM":
            tokens.take()
            if tokens.peek().partition(".")[0] not in ("2", "3"):
                raise tokens.unexpected("the version 2.0 or 3.0")
            tokens.take()
            return self._ended("nothing")
        if tokens.accept("include"):
            if len(tokens.peek()) < 2 or tokens.peek()[0] not in "\"'":
                raise tokens.unexpected("a file's name in straight quotes")
            return self._ended("include", tokens.take()[1:-1])
        if word in ("qreg", "creg"):
            return self._ended("variable", "", *self._formal(), None)
        if word in ("gate", "opaque"):
            tokens.take()
            name = tokens.name()
            angles = tokens.items(tokens.name, ")") if tokens.accept("(") else []
            if word == "opaque":
                return "gate", name, angles, tokens.items(tokens.name, ";"), None
            qubits = tokens.items(tokens.name, "{")
            tokens.position -= 1
            return "gate", name, angles, qubits, self._block()
        if word == "measure":
            measurement = tokens.expression()
            if tokens.accept("->"):
                return self._ended("assign", tokens.expression(), "", measurement)
            return self._ended("evaluate", measurement)
        if word in ("reset", "barrier"):
            return "directive", tokens.take(), tokens.items(tokens.expression, ";")
        if tokens.accept("if"):
            condition = self._condition()
            return "if", condition, self._block(), self._block() if tokens.accept("else") else []
        return None

    def _new(self) -> Node | None:
        """Reads a statement of version 3 that starts with a keyword or a mark."""
        tokens = self._tokens
        word = tokens.peek()
        if tokens.version == 2:
            if word == "input" and tokens.peek(1) in SCALAR_TYPES:
                raise fault("OpenQASM 2 has no `input`. Start the file with `OPENQASM 3.0;`.")
            return None
        if word in _DECLARATIONS:
            return self._declaration()
        if word in ("cal", "defcal"):
            raise refuse(
                f"`{word}` describes pulses, whose effect on the qubits only the device knows. "
                "Remove it, and define any gate of your own with `gate`."
            )
        if word == "@":  # An annotation, which takes the rest of its line.
            line = tokens.line
            while tokens.peek() and tokens.line == line:
                tokens.take()
            return ("nothing",)
        if tokens.accept("defcalgrammar"):
            tokens.take()
            return self._ended("nothing")
        if word in ("delay", "nop", "box"):
            tokens.take()
            tokens.skip_brackets("[", "]")
            if word == "box":
                return "block", self._block()
            return "directive", word, tokens.items(tokens.expression, ";")
        if tokens.accept("let"):
            name = tokens.name()
            tokens.expect("=")
            return self._ended("let", name, tokens.expression())
        if word in ("def", "extern"):
            return self._subroutine()
        return self._control_flow()

    def _control_flow(self) -> Node | None:
        tokens = self._tokens
        word = tokens.peek()
        if word == "{":
            return "block", self._block()
        if tokens.accept("for"):
            element = WrittenType("") if tokens.peek(1) == "in" else tokens.type()
            name = tokens.name()
            tokens.expect("in")
            values = tokens.range() if tokens.peek() == "[" else tokens.expression()
            jump_count, body = self._jump_count, self._loop_body()
            return "for", element, name, values, body, self._jump_count > jump_count
        if tokens.accept("while"):
            return "while", self._condition(), self._loop_body()
        if tokens.accept("switch"):
            return self._switch()
        if word not in JUMPS:
            return None
        if word in ("break", "continue") and not self._in_loop:
            raise fault(f"`{word}` must stand inside a loop.")
        if word == "return" and not self._in_subroutine:
            raise fault("`return` must stand inside a `def`. To stop the program, write `end`.")
        tokens.take()
        self._jump_count += 1
        has_value = word == "return" and tokens.peek() != ";"
        return self._ended(word, tokens.expression() if has_value else None)

    def _loop_body(self) -> list[QasmStatement]:
        outer, self._in_loop = self._in_loop, True
        body = self._block()
        self._in_loop = outer
        return body

    def _switch(self) -> Node:
        tokens = self._tokens
        subject, cases = self._condition(), []
        default: list[QasmStatement] | None = None
        tokens.expect("{")
        while not tokens.accept("}"):
            if default is None and tokens.accept("default"):
                default = self._block()
                continue
            tokens.expect("case")
            labels = [tokens.expression()]
            while tokens.accept(",") and tokens.peek() != "{":
                labels.append(tokens.expression())
            cases.append((labels, self._block()))
        return "switch", subject, cases, default or []

    def _braket_pragma(self) -> Node:
        tokens = self._tokens
        if "result" in tokens.peek():
            return "result", tokens.take().partition("result")[2]
        name = tokens.name() if tokens.take().endswith("noise") else "unitary"
        tokens.expect("(")
        if name in ("unitary", "kraus"):
            return name, "".join(iter(tokens.take, ")")), tokens.one_or_more(tokens.expression)
        numbers = tokens.items(tokens.expression, ")")
        return "noise", name, numbers, tokens.one_or_more(tokens.expression)

    def _subroutine(self) -> Node:
        """Reads a `def`, or an `extern`, which has no body and no names for its arguments."""
        tokens = self._tokens
        is_extern, name = tokens.take() == "extern", tokens.name()
        formals = []
        if tokens.accept("("):
            formals = tokens.items(lambda: self._formal(is_named=not is_extern), ")")
        result = tokens.type() if tokens.accept("->") else None
        if is_extern:
            return self._ended("def", name, formals, result, None)
        outer, self._in_subroutine = self._in_subroutine, True
        body = self._block()
        self._in_subroutine = outer
        return "def", name, formals, result, body

    def _formal(self, is_named: bool = True) -> tuple[WrittenType, str]:
        tokens = self._tokens
        if tokens.peek() not in ("qreg", "creg"):
            return tokens.type(), tokens.name() if is_named else ""
        kind = "qubit" if tokens.take() == "qreg" else "bit"
        name = tokens.name() if is_named else ""
        return WrittenType(kind, tokens.size()), name

    def _declaration(self) -> Node | None:
        tokens = self._tokens
        start = tokens.position
        role = tokens.take() if tokens.peek() in ("input", "output", "const") else ""
        # Drafts of the standard, and some of its examples, give a constant no type.
        written = WrittenType("") if role == "const" and tokens.peek(1) == "=" else tokens.type()
        if not role and tokens.peek() == "(":  # It is a cast.
            tokens.position = start
            return None
        name = tokens.name()
        has_value = role != "input" and written.kind != "qubit" and tokens.accept("=")
        node = tokens.expression() if has_value else None
        return self._ended("variable", role, written, name, node)

    def _call(self) -> Node | None:
        """Reads the call of a gate or a subroutine, unless the statement is another expression."""
        tokens = self._tokens
        start, line = tokens.position, tokens.line
        modifiers: list[tuple[str, Node]] = []
        while True:
            if not tokens.peek().isidentifier():
                if modifiers or tokens.version == 2:
                    raise tokens.unexpected("a statement")
                return None
            name = tokens.take()
            angles = tokens.items(tokens.expression, ")") if tokens.accept("(") else []
            if name not in _MODIFIERS or not tokens.accept("@"):
                break
            if len(angles) not in {"inv": [0], "pow": [1]}.get(name, [0, 1]):
                raise fault(f"`{name}` cannot take {len(angles)} arguments.")
            modifiers.append((name, angles[0] if angles else ("literal", 1)))
        if name == "gphase" and not angles and tokens.peek() != ";":  # The standard does this once.
            angles = [tokens.expression()]
        has_duration = tokens.skip_brackets("[", "]")
        after = tokens.peek()
        has_operands = after[:1] == "$" or (after.isidentifier() and after != "in")
        is_bare = after == ";" and not has_duration
        if name in FUNCTION_NAMES:  # It is a gate only if the program goes on to name qubits.
            has_operands, is_bare = has_operands and tokens.line == line, False
        if has_operands or is_bare or modifiers or tokens.version == 2:
            return "apply", name, angles, tokens.items(tokens.expression, ";"), modifiers
        tokens.position = start
        return None

    def _assignment(self) -> Node:
        """Reads an assignment, or an expression whose value is not kept."""
        tokens = self._tokens
        target = tokens.expression()
        if tokens.peek() not in _ASSIGNMENTS:
            return self._ended("evaluate", target)
        return self._ended("assign", target, tokens.take()[:-1], tokens.expression())
