"""Works out which lint findings are silenced, by `--select`, `--ignore` or `noqa` comments."""

import contextlib
import io
import re
import tokenize
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import typer

from qassay_frontends.qasm.text import QASM_SUFFIXES
from qassay_lint.catalog import ALL_RULES

_CODE = r"[A-Z]+[0-9]+"
_NOQA = rf"noqa(?![\w-])\s*(?P<codes>:[\s,]*(?:{_CODE}[\s,]*)*)?"
_LINE_COMMENT = re.compile(rf"#\s*{_NOQA}", re.IGNORECASE)
_FILE_COMMENT = re.compile(rf"#\s*qassay\s*:\s*{_NOQA}", re.IGNORECASE)
_NOT_CODE = (tokenize.COMMENT, tokenize.NL, tokenize.INDENT, tokenize.DEDENT)


def chosen_rules(select: Sequence[str] | None, ignore: Sequence[str] | None) -> set[str]:
    """Returns the codes in force. The longest matching prefix decides, and in a tie, `ignore`.

    Examples:
        >>> sorted(chosen_rules(["trn004, TRN001"], ["TRN00", "TRN001"]))
        ['TRN004']
    """
    selected = _prefixes(select or ["ALL"], "--select")
    ignored = _prefixes(ignore or [], "--ignore")
    if not selected:
        raise typer.BadParameter("Name at least one rule, such as TRN004.", param_hint="--select")

    def longest(prefixes: list[str], code: str) -> int:
        return max((len(prefix) for prefix in prefixes if code.startswith(prefix)), default=-1)

    return {code for code in ALL_RULES if longest(selected, code) > longest(ignored, code)}


def _prefixes(values: Sequence[str], option: str) -> list[str]:
    words = " ".join(values).replace(",", " ").upper().split()
    prefixes = ["" if word == "ALL" else word for word in words]
    for prefix in prefixes:
        if not any(code.startswith(prefix) for code in ALL_RULES):
            raise typer.BadParameter(
                f"No rule's code starts with {prefix!r}. Choose from {', '.join(ALL_RULES)}.",
                param_hint=option,
            )
    return prefixes


class NoqaComments:
    """A script's `noqa` comments.

    Attributes:
        whole_file: The codes that a `# qassay: noqa` on a line of its own silences.
    """

    def __init__(self, path: Path, notebook_script: str = "") -> None:
        self.whole_file: set[str] = set()
        self._by_line: defaultdict[int, set[str]] = defaultdict(set)
        # Running the script reports these faults, with their lines.
        with contextlib.suppress(OSError, SyntaxError, ValueError, tokenize.TokenError):
            if path.suffix.lower() in QASM_SUFFIXES:
                self._read_qasm(path)
            else:
                self._read_python(path, notebook_script)

    def _read_qasm(self, path: Path) -> None:
        with path.open(encoding="utf-8-sig") as stream:
            for line, text in enumerate(stream, 1):
                code, _, comment = text.partition("//")
                self._by_line[line] = _codes(_LINE_COMMENT, f"#{comment}")
                if not code.strip():
                    self.whole_file |= _codes(_FILE_COMMENT, f"#{comment}")

    def _read_python(self, path: Path, notebook_script: str) -> None:
        with io.StringIO(notebook_script) if notebook_script else tokenize.open(path) as stream:
            statement_start = 0
            for token in tokenize.generate_tokens(stream.readline):
                line, column = token.start
                if token.type == tokenize.COMMENT:
                    self._by_line[line] = _codes(_LINE_COMMENT, token.string)
                    if not token.line[:column].strip():
                        self.whole_file |= _codes(_FILE_COMMENT, token.string)
                elif token.type == tokenize.NEWLINE:
                    # Formatters move a long call's comment to its closing bracket.
                    for earlier in range(statement_start or line, line):
                        self._by_line[earlier] |= self._by_line[line]
                    statement_start = 0
                elif token.type not in _NOT_CODE:
                    statement_start = statement_start or line

    def silences(self, code: str, line: int) -> bool:
        return code in self.whole_file or code in self._by_line[line]


def _codes(pattern: re.Pattern[str], comment: str) -> set[str]:
    codes: set[str] = set()
    for match in pattern.finditer(comment):
        codes.update(re.findall(_CODE, match["codes"].upper()) if match["codes"] else ALL_RULES)
    return codes
