"""Splits OpenQASM text into tokens, as they are needed."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from qassay_engine.errors import QassayError
from qassay_frontends.refusals import MAX_DEPTH, fault

_TOKEN = re.compile(
    r"""\#?pragma[^\S\n]+braket[^\S\n]+(?:noise|unitary)\b  # These two change the circuit.
    | \#?pragma[^\S\n]+braket[^\S\n]+result\b[^\n]*  # This is one token, and is read later.
    | (?P<skip>[\s\ufeff]+|//[^\n]*|/\*.*?\*/|\#?pragma\b[^\n]*)
    | /\*.*
    | 0[xXbBo][0-9a-fA-F_]+ | (?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][+-]?\d+)?
    | \$\d+ | \w+ | "[^"\n]*" | '[^'\n]*'
    | (?:\*\*|<<|>>)=? | -> | \+\+ | && | \|\| | [-+*/%=!<>&|^]= | .""",
    re.VERBOSE | re.DOTALL,
)
# What tells the versions apart, and the comments and strings in which it does not count.
_VERSION_MARKS = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|pragma\b[^\n]*|"[^"\n]*"|[=!<>]?=|@
    |\b(?:qreg|input|qubit|const|for)\b""",
    re.VERBOSE | re.DOTALL,
)
_NEW_MARKS = {"input", "qubit", "const", "for", "@", "=", '"stdgates.inc"'}
_END = ""

_Item = TypeVar("_Item")


class TokenStream:
    """A file's tokens, with a place in them.

    Attributes:
        version: 2 or 3: as given, else as the file says, else as its words suggest.
        position: How many tokens have been taken since `forget` was last called.
    """

    def __init__(self, code: str, version: int | None) -> None:
        self._code = code.replace("\r\n", "\n").replace("\r", "\n")
        self._texts: list[str] = []
        self._places: list[tuple[int, int]] = []  # The offset and the line of each token.
        self._offset, self._line = 0, 1  # Where the text that has not been cut starts.
        self._last_line = 1
        self.position = self._depth = 0
        self.version = version or self._guess_version()

    def _guess_version(self) -> int:
        if self.peek().upper() == "OPENQASM":
            return 2 if self.peek(1).startswith("2") else 3
        if "qreg" not in self._code:
            return 3
        marks = {match[0] for match in _VERSION_MARKS.finditer(self._code)}
        return 2 if "qreg" in marks and not marks & _NEW_MARKS else 3

    def _cut(self) -> None:
        """Adds the tokens up to the next semicolon, or else those that are left and the end."""
        for match in _TOKEN.finditer(self._code, self._offset):
            text = match[0]
            if match.lastgroup:
                self._line += text.count("\n")
                continue
            self._texts.append(text)
            self._places.append((match.start(), self._line))
            self._last_line = self._line
            if text == ";":
                self._offset = match.end()
                return
        self._offset = len(self._code)
        self._texts.append(_END)
        self._places.append((self._offset, self._last_line))

    def forget(self) -> None:
        """Frees the tokens that have been taken, unless others are waiting behind them."""
        if self.position == len(self._texts):
            self._texts, self._places, self.position = [], [], 0

    def take_text(
        self, pattern: re.Pattern[str], read: Callable[[re.Match[str]], _Item | None]
    ) -> tuple[_Item, int] | None:
        """Takes a stretch of text whole, without cutting it into tokens.

        Args:
            pattern: Matches from here. Its first group ends the match, and has no line break.
            read: Makes something of the match, or returns None to leave the text where it is.

        Returns:
            What `read` made, and the line of that group.
        """
        is_cut = self.position < len(self._texts)
        offset, line = self._places[self.position] if is_cut else (self._offset, self._line)
        match = pattern.match(self._code, offset)
        if not match or (item := read(match)) is None:
            return None
        if is_cut:
            del self._texts[self.position :], self._places[self.position :]
        self._offset = match.end()
        self._last_line = self._line = line + self._code.count("\n", offset, self._offset)
        return item, self._line

    @property
    def line(self) -> int:
        self.peek()
        return self._places[self.position][1]

    def peek(self, ahead: int = 0) -> str:
        while self.position + ahead >= len(self._texts):
            self._cut()
        return self._texts[self.position + ahead]

    def take(self) -> str:
        if (text := self.peek()) == _END:
            raise self.unexpected("more")
        self.position += 1
        return text

    def accept(self, text: str) -> bool:
        found = self.peek() == text
        self.position += found
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected(f"'{text}'")

    def unexpected(self, wanted: str) -> QassayError:
        found = self.peek()
        if found.startswith("/*"):
            return fault("This comment is never closed. End it with */.")
        # A missing semicolon belongs to the line before.
        if wanted == "';'":
            self.position -= 1
        return fault(f"Expected {wanted}, but found {repr(found[:40]) if found else 'the end'}.")

    def name(self) -> str:
        if not self.peek().isidentifier():
            raise self.unexpected("a name")
        return self.take()

    def items(self, read: Callable[[], _Item], end: str) -> list[_Item]:
        """Reads items with commas between, and the token that ends them."""
        items = []
        while self.peek() != end:
            items.append(read())
            if not self.accept(","):
                break
        self.expect(end)
        return items

    def one_or_more(self, read: Callable[[], _Item]) -> list[_Item]:
        """Reads items with commas between, and no closing token."""
        items = [read()]
        while self.accept(","):
            items.append(read())
        return items

    def between(self, opening: str, read: Callable[[], _Item], closing: str) -> _Item:
        self.expect(opening)
        item = read()
        self.expect(closing)
        return item

    def skip_brackets(self, opening: str, closing: str) -> bool:
        """Passes over a pair of brackets and all that is in them, if they come next."""
        depth = int(found := self.accept(opening))
        while depth:
            text = self.take()
            depth += (text == opening) - (text == closing)
        return found

    def nested(self, read: Callable[..., _Item], *arguments: Any) -> _Item:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise fault(f"This is nested over {MAX_DEPTH} levels deep. Flatten it.")
        item = read(*arguments)
        self._depth -= 1
        return item
