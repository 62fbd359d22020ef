"""Escapes text that a CI runner would obey. Run as a script, it filters standard input.

GitHub's runner obeys a line that starts with `::`, even after blanks or a carriage return, and
`##[` anywhere in a line. Azure's and TeamCity's obey `##vso[` and `##teamcity[`.
"""

import contextlib
import os
import re
import sys

# Any byte that is not printable ASCII counts as a line's start: it may be a blank to the runner.
_COMMAND_START = re.compile(rb"[^ -~] *::|##(?:vso|teamcity)?\[")
# Enough to hold an unfinished one, once runs of spaces are shortened to one.
_REMEMBERED_BYTES = 16


class CommandEscaper:
    """Writes the last character of a command's start as a JSON escape, so JSON keeps its value."""

    _recent = b"\n"

    def escape(self, piece: bytes) -> bytes:
        """Escapes the next piece of a stream. A command may be split between pieces."""
        text = _COMMAND_START.sub(
            lambda found: found[0][:-1] + b"\\u%04x" % found[0][-1], self._recent + piece
        )
        new = text[len(self._recent) :]
        self._recent = re.sub(b" +", b" ", text)[-_REMEMBERED_BYTES:]
        return new


def _read() -> bytes:
    with contextlib.suppress(OSError):  # That is how a terminal says that it was closed.
        return os.read(0, 1 << 16)
    return b""


if __name__ == "__main__":
    for piece in map(CommandEscaper().escape, iter(_read, b"")):
        sys.stdout.buffer.write(piece)
        sys.stdout.buffer.flush()
