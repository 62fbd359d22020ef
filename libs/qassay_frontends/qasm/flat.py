"""Parses the calls that fill an exported file, such as `rz(0.3) q[5];`, a whole call at a time.

It gives what the general parser would, several times faster. Equal texts share one result.
"""

import re
from collections.abc import Container
from typing import Any

from qassay_engine.errors import QassayError
from qassay_frontends.qasm.expressions import ExprParser, Node

_OPERAND = r"(?:[A-Za-z_]\w*+(?:\[\d++\])?|\$\d++)"
FLAT_CALL = re.compile(
    rf"""(?:\s++|//[^\n]*+)*+
    (([A-Za-z_]\w*+)\ *+(?:\(([-+*/., \w]*+)\)\ *+)?({_OPERAND}(?:\ *+,\ *+{_OPERAND})*+)\ *+;)""",
    re.VERBOSE,
)
_MAX_KEPT = 100_000
_DECIMAL = re.compile(r"-?\d++\.\d++(?:e[-+]?\d++)?")

# The parts of a statement of the kind `apply`, and about how many tokens it has.
_Call = tuple[tuple[Any, ...], int]


class FlatCalls:
    def __init__(self, version: int, keywords: Container[str]) -> None:
        """`keywords` are the words that start other statements than a gate's call."""
        self._version, self._keywords = version, keywords
        self._calls: dict[str, _Call] = {}
        self._lists: dict[str, list[Node]] = {"": []}

    def read(self, match: re.Match[str]) -> _Call | None:
        """Returns the call that `FLAT_CALL` matched, or None if it needs the general parser."""
        text, name, angles, operands = match.groups("")
        if call := self._calls.get(text):
            return call
        if name in self._keywords or "/*" in angles:
            return None
        try:
            parts = name, self._list(angles), self._list(operands), ()
        except QassayError:
            return None
        call = parts, 1 + 3 * len(parts[1]) + 5 * len(parts[2])
        if len(self._calls) < _MAX_KEPT:
            self._calls[text] = call
        return call

    def _list(self, text: str) -> list[Node]:
        if _DECIMAL.fullmatch(text):
            return [("literal", float(text))]
        if text not in self._lists:
            parts = [part.strip() for part in text.split(",")]
            if len(parts) == 1 or not all(parts):
                nodes = self._parse(text)
            else:
                nodes = [node for part in parts for node in self._list(part)]
            if len(self._lists) >= _MAX_KEPT:
                return nodes
            self._lists[text] = nodes
        return self._lists[text]

    def _parse(self, text: str) -> list[Node]:
        tokens = ExprParser(f"{text};", self._version)
        node = tokens.expression()
        tokens.expect(";")
        return [node]
