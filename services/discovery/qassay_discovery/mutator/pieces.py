"""A program's text as a tree of editable pieces, and the mutator's six edits.

An edit returns a new tree that shares all that it did not touch. Each keeps the program
well formed, so a long program is parsed once however many mutants are drawn from it.
"""

import bisect
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any, Generic, Protocol, Self, TypeVar

PERTURB_CONSTANT = "perturb_constant"
CHANGE_INDEX = "change_index"
SWAP_STATEMENTS = "swap_statements"
DUPLICATE_STATEMENT = "duplicate_statement"
DELETE_STATEMENT = "delete_statement"
SWAP_GATE_METHOD = "swap_gate_method"
OPERATORS = (
    PERTURB_CONSTANT,
    CHANGE_INDEX,
    SWAP_STATEMENTS,
    DUPLICATE_STATEMENT,
    DELETE_STATEMENT,
    SWAP_GATE_METHOD,
)

GATE_METHODS = {
    name: group.split()
    for group in ("h x y z s sdg t tdg sx", "rx ry rz", "cx cy cz", "rxx ryy rzz")
    for name in group.split()
}
STIM_GATES = {name: group.split() for group in ("CX CZ", "H SQRT_X") for name in group.split()}

_MAX_CONSTANT = 64
_MAX_QUOTE_LENGTH = 60


class Piece(Protocol):
    """A stretch of a program."""

    @property
    def text(self) -> bytes: ...

    def count(self, operator: str) -> int:
        """Returns the number of places in it where the operator applies."""

    def edit(self, operator: str, rng: Random) -> tuple[Self, str]:
        """Edits one of those places, each as likely as the next, and says what changed."""


PieceT = TypeVar("PieceT", bound=Piece)


@dataclass
class Token:
    """A number, or a gate's name.

    Attributes:
        text: As written.
        line: Where it stood in the parent program.
        value: What it means.
        is_index: Whether it is inside a subscript or a call's arguments.
    """

    text: bytes
    line: int
    value: float | str
    is_index: bool = False

    def count(self, operator: str) -> int:
        if isinstance(self.value, str):
            return operator == SWAP_GATE_METHOD
        if isinstance(self.value, float):
            return operator == PERTURB_CONSTANT
        if operator == PERTURB_CONSTANT:
            return self.value <= _MAX_CONSTANT
        return operator == CHANGE_INDEX and self.is_index

    def edit(self, operator: str, rng: Random) -> tuple[Self, str]:
        old = self.value
        new: float | str = old
        while new == old:
            if isinstance(old, str):
                new = rng.choice(GATE_METHODS.get(old) or STIM_GATES[old])
            elif isinstance(old, float):
                new = float(f"{old * rng.uniform(0.5, 1.5):.6g}")
            else:
                new = max(0, old + rng.choice((-1, 1)))
                new = min(new, _MAX_CONSTANT) if operator == PERTURB_CONSTANT else new
        token = replace(self, text=str(new).encode(), value=new)
        return token, f"line {self.line}: changed {old} to {new}"


@dataclass
class PieceGroup(Generic[PieceT]):
    """Pieces in order, with the fixed text before, between and after them."""

    children: list[PieceT]
    gaps: list[bytes]
    _text: bytes | None = field(default=None, init=False)
    _values: dict[str, list[Any]] = field(default_factory=dict, init=False)
    _origin: "tuple[PieceGroup[PieceT], slice, list[PieceT]] | None" = field(
        default=None, init=False
    )

    @property
    def text(self) -> bytes:
        if self._text is None:
            parts = [b""] * (2 * len(self.gaps) - 1)
            parts[::2] = self.gaps
            parts[1::2] = self._child_values("text", lambda child: child.text)
            self._text = b"".join(parts)
        return self._text

    def count(self, operator: str) -> int:
        return sum(self._counts(operator)) if self.children else 0

    def edit(self, operator: str, rng: Random) -> tuple[Self, str]:
        index = _draw(self._counts(operator), rng)
        child, description = self.children[index].edit(operator, rng)
        return self._splice(slice(index, index + 1), [child], self.gaps), description

    def _splice(self, old: slice, new: list[PieceT], gaps: list[bytes]) -> Self:
        spliced = replace(self, children=self.children.copy(), gaps=gaps)
        spliced.children[old] = new
        spliced._origin = self, old, new
        return spliced

    def _counts(self, operator: str) -> list[int]:
        return self._child_values(operator, lambda child: child.count(operator))

    def _child_values(self, name: str, read: Callable[[PieceT], Any]) -> list[Any]:
        """Returns one fact about each child. After an edit, only the new ones are read."""
        if name not in self._values:
            origin, old, new = self._origin or (None, slice(None), self.children)
            values = self._values[name] = origin._child_values(name, read).copy() if origin else []
            values[old] = map(read, new)
        return self._values[name]


@dataclass
class MovableStatement(PieceGroup[Piece]):
    """A statement with the whole of its lines."""

    line: int
    is_repeatable: bool
    is_pass: bool

    def quote(self) -> str:
        return f"`{self.text.strip().splitlines()[0].decode():.{_MAX_QUOTE_LENGTH}}`"

    def as_pass(self) -> "MovableStatement":
        first = self.text.splitlines(keepends=True)[0]
        indent, ending = first[: -len(first.lstrip())], first[len(first.rstrip(b"\r\n")) :]
        return MovableStatement([], [indent + b"pass" + ending], self.line, True, True)


@dataclass
class StatementRun(PieceGroup[MovableStatement]):
    """Consecutive statements that share no lines. The gaps are comments and blank lines.

    Attributes:
        is_block: Whether the block holds nothing else, so that the run may not become empty.
    """

    is_block: bool

    def count(self, operator: str) -> int:
        return self._own_count(operator) + super().count(operator)

    def edit(self, operator: str, rng: Random) -> tuple[Self, str]:
        index = rng.randrange(self.count(operator))
        if index >= self._own_count(operator):
            return super().edit(operator, rng)
        if operator == DUPLICATE_STATEMENT:
            index = _draw(self._repeatable(), rng)
        statement, gaps, width = self.children[index], self.gaps.copy(), 1
        if operator == SWAP_STATEMENTS:
            new, width = [self.children[index + 1], statement], 2
            change = f"swapped {statement.quote()} with {new[0].quote()}"
        elif operator == DUPLICATE_STATEMENT:
            new, change = [statement, statement], f"repeated {statement.quote()}"
            gaps.insert(index + 1, b"")
        else:
            new, change = [], f"deleted {statement.quote()}"
            if self.is_block and len(self.children) == 1:
                new = [statement.as_pass()]
            else:
                gaps[index : index + 2] = [gaps[index] + gaps[index + 1]]
        spliced = self._splice(slice(index, index + width), new, gaps)
        return spliced, f"line {statement.line}: {change}"

    def _own_count(self, operator: str) -> int:
        """Returns how many of its own statements the operator applies to."""
        size = len(self.children)
        if operator == SWAP_STATEMENTS:
            return max(size - 1, 0)
        if operator == DUPLICATE_STATEMENT:
            return sum(self._repeatable())
        is_minimal = self.is_block and size == 1 and self.children[0].is_pass
        return size if operator == DELETE_STATEMENT and not is_minimal else 0

    def _repeatable(self) -> list[int]:
        return self._child_values("repeatable", lambda child: int(child.is_repeatable))


def _draw(weights: list[int], rng: Random) -> int:
    totals = list(itertools.accumulate(weights))
    return bisect.bisect_right(totals, rng.randrange(totals[-1]))
