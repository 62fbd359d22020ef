"""Parses a program, and finds the statements, numbers and gates that the mutator may edit."""

import ast
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import TypeVar

from qassay_discovery.mutator.pieces import (
    GATE_METHODS,
    STIM_GATES,
    MovableStatement,
    Piece,
    PieceGroup,
    StatementRun,
    Token,
)
from qassay_engine.errors import QassayError

_UNREPEATABLE = (
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom),
    *(ast.Global, ast.Nonlocal, ast.Return, ast.Raise, ast.Break, ast.Continue),
)
_LINE_END = re.compile(rb"[ \t\f]*;?[ \t\f]*(#[^\r\n]*)?[\r\n]")
_STRING = re.compile(rb"[rRuU]?('''|\"\"\"|'|\")(\w+)\1")
# A number such as those of `if.5`, `1or x` and `0xF.real` need not parse once it is rewritten.
_JOINED = re.compile(rb"[\w.]")

_PieceT = TypeVar("_PieceT", bound=Piece)
_Placed = tuple[int, int, Piece]
"""A piece, with its start and end in the source."""


def read_program(source: bytes, start_marker: bytes, end_marker: bytes) -> PieceGroup[Piece]:
    """Returns a tree with the program's text, in which only the marked region can change.

    Args:
        source: UTF-8 with no byte order mark, ending in a line break.

    Raises:
        QassayError: `mutation_failed` for bad syntax, or markers that are not a pair.
    """
    # Unlike a string's, these are the lines that Python counts, and its columns count bytes.
    lines = source.splitlines(keepends=True)
    region = find_region(lines, start_marker, end_marker)
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source.decode())
    except SyntaxError as error:
        where = f" at line {error.lineno}" if error.lineno else ""
        message = f"The program must parse, but{where}: {error.msg}."
        raise QassayError("mutation_failed", message, line=error.lineno) from None
    except (ValueError, RecursionError, MemoryError) as error:
        message = f"The program must parse, but: {str(error) or 'it is nested too deeply'}."
        raise QassayError("mutation_failed", message) from None
    reader = _PieceFinder(source, lines, region)
    return PieceGroup(*reader.split(0, len(source), list(reader.block(module.body))))


def find_region(lines: list[bytes], start_marker: bytes, end_marker: bytes) -> range:
    """Returns the numbers of the lines that may change, from 1."""
    starts, ends = (
        [number for number, line in enumerate(lines, 1) if line.lstrip().startswith(marker)]
        for marker in (start_marker, end_marker)
    )
    if not starts and not ends:
        return range(1, len(lines) + 1)
    if starts and (later := [number for number in ends if number > starts[0]]):
        return range(starts[0] + 1, later[0])
    start, end = start_marker.decode(), end_marker.decode()
    if starts:
        line, fault = starts[0], f"{start!r:.80} has no {end!r:.80} below it"
    else:
        line, fault = ends[0], f"{end!r:.80} has no {start!r:.80} above it"
    message = f"Markers come in a pair, but line {line}'s {fault}. Add that, or remove both."
    raise QassayError("mutation_failed", message, line=line)


class _PieceFinder:
    def __init__(self, source: bytes, lines: list[bytes], region: range) -> None:
        self._source = source
        self._lines = [b"", *lines]
        self._starts = [0, *itertools.accumulate(map(len, self._lines))]
        self._region = region

    def split(
        self, start: int, end: int, placed: Sequence[tuple[int, int, _PieceT]]
    ) -> tuple[list[_PieceT], list[bytes]]:
        """Returns the pieces of a stretch in order, and the gaps around them."""
        children, gaps = [], []
        for first, last, piece in sorted(placed, key=lambda item: item[0]):
            children.append(piece)
            gaps.append(self._source[start:first])
            start = last
        return children, [*gaps, self._source[start:end]]

    def block(self, statements: list[ast.stmt]) -> Iterator[_Placed]:
        for movable, neighbours in itertools.groupby(statements, self._is_movable):
            if movable:
                run = [self._statement(statement) for statement in neighbours]
                start, end = run[0][0], run[-1][1]
                is_block = len(run) == len(statements)
                yield start, end, StatementRun(*self.split(start, end, run), is_block)
            else:
                for statement in neighbours:
                    yield from self._contents(statement)

    def _statement(self, node: ast.stmt) -> tuple[int, int, MovableStatement]:
        first, last = self._line_span(node)
        start, end = self._starts[first], self._starts[last + 1]
        children, gaps = self.split(start, end, list(self._contents(node)))
        match node:
            case ast.Expr(ast.Constant(str())):  # A docstring, or one edit away from being one.
                is_repeatable = False
            case _:
                is_repeatable = not isinstance(node, _UNREPEATABLE)
        is_pass = isinstance(node, ast.Pass)
        return start, end, MovableStatement(children, gaps, first, is_repeatable, is_pass)

    def _contents(self, statement: ast.stmt) -> Iterator[_Placed]:
        """Yields its blocks' pieces and, if it is wholly in the region, its own tokens."""
        first, last = self._line_span(statement)
        if last < self._region.start or first >= self._region.stop:
            return
        is_inside = first in self._region and last in self._region
        # A long sum or chain of `elif` nests deeper than Python recurses.
        pending: list[tuple[ast.AST, bool]] = [(statement, False)]
        while pending:
            node, is_index = pending.pop()
            if is_inside and (token := self._number(node, is_index) or self._gate(node)):
                yield token
            if type(node).__name__ in ("Constant", "Name", "JoinedStr", "TemplateStr"):
                continue
            for name, value in ast.iter_fields(node):
                children = value if isinstance(value, list) else [value]
                if children and isinstance(children[0], ast.stmt) and not self._is_elif(children):
                    yield from self.block(children)
                    continue
                indexes = name == "slice" or (isinstance(node, ast.Call) and name != "func")
                pending += [(c, is_index or indexes) for c in children if isinstance(c, ast.AST)]

    def _number(self, node: ast.AST, is_index: bool) -> _Placed | None:
        if not isinstance(node, ast.Constant):
            return None
        value = node.value
        # Beyond these sizes the result could overflow, vanish or be too long to print.
        if not (type(value) is float and 1e-300 < value < 1e300) and not (
            type(value) is int and value < 10**300
        ):
            return None
        start, end = self._span(node)
        if _JOINED.match(self._source, end) or (start and _JOINED.match(self._source, start - 1)):
            return None
        return start, end, Token(self._source[start:end], node.lineno, value, is_index)

    def _gate(self, node: ast.AST) -> _Placed | None:
        match node:
            case ast.Call(ast.Attribute(_, name) as method) if name in GATE_METHODS:
                line, end = method.end_lineno or method.lineno, self._span(method)[1]
            case ast.Call(ast.Attribute(_, "append"), [ast.Constant(str(name)) as text, *_]):
                written = _STRING.fullmatch(self._source, *self._span(text))
                if name not in STIM_GATES or not written:
                    return None
                line, end = text.lineno, written.end(2)
            case _:
                return None
        start = end - len(name)
        if self._source[start:end] != name.encode():  # Python reads `ｈ` as `h`.
            return None
        return start, end, Token(name.encode(), line, name)

    def _is_elif(self, block: list[ast.stmt]) -> bool:
        first = block[0]
        return isinstance(first, ast.If) and self._source.startswith(b"elif", self._span(first)[0])

    def _is_movable(self, node: ast.stmt) -> bool:
        """Returns whether it is wholly in the region and shares no line with other code."""
        first, last = self._line_span(node)
        return (
            first in self._region
            and last in self._region
            and not self._lines[node.lineno][: node.col_offset].strip()
            and not self._lines[first - 1].rstrip(b"\r\n").endswith(b"\\")
            and _LINE_END.match(self._source, self._span(node)[1]) is not None
        )

    def _line_span(self, node: ast.stmt) -> tuple[int, int]:
        first = node.lineno
        if decorators := getattr(node, "decorator_list", None):
            first = decorators[0].lineno
            while not self._lines[first].lstrip().startswith(b"@"):
                first -= 1
        return first, node.end_lineno or first

    def _span(self, node: ast.stmt | ast.expr) -> tuple[int, int]:
        start = self._starts[node.lineno] + node.col_offset
        return start, self._starts[node.end_lineno or node.lineno] + (node.end_col_offset or 0)
