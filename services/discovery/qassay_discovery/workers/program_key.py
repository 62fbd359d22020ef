"""Hashes a program's syntax tree. A program can make parsing slow, so only workers do it."""

import ast
import hashlib
import sys
import warnings

from qassay_engine.errors import QassayError
from qassay_wire.text import without_byte_order_mark


def program_key(program: str) -> str:
    """Returns a hash that comments and layout do not change.

    Raises:
        QassayError: `invalid_program`, if it does not parse.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            return _hash("ast:" + _dump(ast.parse(without_byte_order_mark(program))))
    except SyntaxError as error:
        where = f"Line {error.lineno}: " if error.lineno else ""
        raise QassayError(
            "invalid_program", f"{where}{error.msg:.300}. Fix the syntax.", error.lineno or None
        ) from None
    except (RecursionError, MemoryError, ValueError):
        raise QassayError(
            "invalid_program",
            "The program is nested too deeply or holds too long a number. Simplify it.",
        ) from None


def text_key(program: str) -> str:
    """Returns the key of a program that does not parse."""
    return _hash(f"raw:{program}")


def _dump(tree: ast.AST) -> str:
    """Python parses deeper trees, such as a sum of 500 terms, than its limit lets it write out."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(10 * limit)
    try:
        return ast.dump(tree)
    finally:
        sys.setrecursionlimit(limit)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
