"""Recognises OpenQASM text, and finds its includes, without parsing it."""

import posixpath
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from qassay_engine.errors import QassayError

if TYPE_CHECKING:
    from qassay.v1.runner_pb2 import Source

QASM_SUFFIXES = (".qasm", ".qasm2", ".qasm3")
QASM_LANGUAGES = ("openqasm", "qasm")
STANDARD_INCLUDES = ("qelib1.inc", "stdgates.inc")
# This holds the most gates that a circuit may have, at 48 bytes each, and fits a gRPC message.
MAX_QASM_BYTES = 48_000_000

# No Python script and no path starts in any of these ways.
_START = re.compile(
    r"""[\s\ufeff]*+(?:
        (?://|/\*)(?=[^\n;]*+[\n;])
        | (?i:openqasm)\s++\d[\d.]*+\s*+(?:;|$|(?<=\n))
        | include\s*+["']
        | (?:qreg|creg|qubit|bit|input|const|gate|opaque)(?:\[[^\]\n]*+\]\s*+|\s++)
          (?!(?:and|or|is|in|if|not)\b)[^\W\d][^;{]*+[;{]
        | \w++(?:\([^\n$]*)?\s\$\d
    )""",
    re.VERBOSE,
)
_INCLUDE = re.compile(r"""//[^\n]*|/\*.*?(?:\*/|\Z)|\binclude\s*["']([^"'\n]*)["']""", re.DOTALL)


def is_qasm(source: "Source") -> bool:
    """Returns whether a source is OpenQASM: by its language, its name or how it starts."""
    name = source.filename.lower()
    is_named = source.language in QASM_LANGUAGES or name.endswith(QASM_SUFFIXES)
    return is_named or (not name.endswith(".py") and starts_as_qasm(source.code))


def check_qasm_size(code: str) -> None:
    """Raises `invalid_request` if a program is too long to be read."""
    if len(code.encode()) > MAX_QASM_BYTES:
        raise QassayError(
            "invalid_request",
            f"An OpenQASM file may have up to {MAX_QASM_BYTES:,} bytes, and this has more. "
            "Use fewer gates, or write repeated ones as a loop.",
        )


def starts_as_qasm(text: str) -> bool:
    """Tells a program from a Python script, and from a path.

    Examples:
        >>> [starts_as_qasm(text) for text in ("qubit[2] q; h q;", "qubit = 2", "qubit a.py")]
        [True, False, False]
    """
    return bool(_START.match(text))


def included_names(code: str) -> Iterator[str]:
    """Yields the files that a program includes, other than the standard ones."""
    for name in _INCLUDE.findall(code):
        if name and posixpath.basename(name) not in STANDARD_INCLUDES:
            yield name


def include_paths(name: str, includer: str) -> list[str]:
    """Returns where an included file may lie: beside the file that names it, or the main one."""
    folders = posixpath.dirname(includer), ""
    return [posixpath.normpath(posixpath.join(f, name.replace("\\", "/"))) for f in folders]
