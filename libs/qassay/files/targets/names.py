"""Tells a target's path from its name, and reads a coupling map as people type it."""

import errno
import os
import re
from pathlib import Path
from typing import Any

from qassay_engine.errors import QassayError
from qassay_frontends.qasm.text import QASM_SUFFIXES, starts_as_qasm

_LOOKS_LIKE_PATH = re.compile(r"[^\n\[{|]*(\.[a-z]{1,5}[23]?(:[\w.\[\]]+)?|/[a-z_][\w-]*)", re.I)
_PAIR = r"[\[(]?\s*(\d{1,6})\s*[-,:\s]\s*(\d{1,6})\s*[\])]?"
_PAIRS = re.compile(rf"[\[(]??(?:[\s,;]*+{_PAIR}(?!\d))+[\s,;]*[\])]?")
_SNIFFED_BYTES = 4096


def split_path(target: str | os.PathLike[str]) -> tuple[Path | None, str]:
    """Returns the file of `FILE` or `FILE:NAME` with any name, or else None and the text.

    Raises:
        FileNotFoundError: It can only be a path, and there is no such file.
    """
    text = os.fspath(target)
    for file, name in ((text, ""), text.rpartition(":")[::2]):
        # `Path.is_file` raises for text too long to be a name.
        if os.path.isfile(file := os.path.expanduser(file)):  # noqa: PTH111, PTH113
            return Path(file), name
    if isinstance(target, os.PathLike) or _LOOKS_LIKE_PATH.fullmatch(text):
        raise FileNotFoundError(errno.ENOENT, f"there is no file {text:.300}")
    return None, text


def is_program(path: Path) -> bool:
    """Returns whether a file is a script, a notebook or OpenQASM."""
    with path.open("rb") as stream:
        start = stream.read(_SNIFFED_BYTES).decode(errors="replace")
    is_qasm = starts_as_qasm(start) and "openqasm" in start.lower()
    return path.suffix.lower() in (".py", ".ipynb", *QASM_SUFFIXES) or is_qasm


def read_coupling(coupling: Any) -> Any:
    """Returns pairs from text, from any iterable or from Qiskit's `CouplingMap`. A name is kept.

    Examples:
        >>> [read_coupling(text) for text in ("0-1, 1-2", "[[0,1],[1,2]]", "line")]
        [[[0, 1], [1, 2]], [[0, 1], [1, 2]], 'line']
    """
    if coupling is None or (isinstance(coupling, str) and coupling.strip().isalpha()):
        return coupling
    is_listed = hasattr(coupling, "__iter__") and not isinstance(coupling, str)
    text = " ".join(map(_pair_text, coupling)) if is_listed else str(coupling)
    if not _PAIRS.fullmatch(text.strip()):
        raise QassayError(
            "invalid_request",
            f"The coupling map is {text!r:.80}. Give line, ring, or pairs such as 0-1,1-2.",
        )
    return [[int(first), int(second)] for first, second in re.findall(_PAIR, text)]


def _pair_text(pair: Any) -> str:
    return "-".join(map(str, pair)) if hasattr(pair, "__iter__") else f"{pair}?"
