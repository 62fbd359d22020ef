"""The findings that workflow lint reports, and their order."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

Severity: TypeAlias = Literal["error", "warning"]

_MAX_PER_CODE = 1000
_MAX_TEXT_LENGTH = 1500


@dataclass(frozen=True)
class Finding:
    """One problem.

    Attributes:
        severity: An error stops a run; a warning does not.
        code: `E` or `W`, and three digits.
        message: What is wrong, and what to change.
        path: Relative to the workflow's root, or empty. E021 adds `#` and a JSON pointer.
        line: The line in that file, from 1, if known. Comparisons ignore it.
    """

    severity: Severity
    code: str
    message: str
    path: str = ""
    line: int | None = field(default=None, compare=False)

    def as_dict(self) -> dict[str, str]:
        """Returns every field but `line`."""
        return {name: getattr(self, name) for name in ("severity", "code", "message", "path")}


def has_errors(findings: list[Finding]) -> bool:
    """Returns whether any finding is an error."""
    return any(found.severity == "error" for found in findings)


def finding(code: str, message: str, path: str = "", line: int | None = None) -> Finding:
    """Returns a finding whose text is short and encodable, whatever it quotes."""
    message, path = (
        text[:_MAX_TEXT_LENGTH].encode(errors="backslashreplace").decode()
        for text in (message, path)
    )
    return Finding("error" if code.startswith("E") else "warning", code, message, path, line)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Sorts by the code's number, then path and line, and keeps the first 1,000 of each code."""
    kept: list[Finding] = []
    counts: Counter[str] = Counter()
    for found in findings:
        counts[found.code] += 1
        if counts[found.code] <= _MAX_PER_CODE:
            kept.append(found)
    kept.sort(key=lambda found: (found.code[1:], found.code, found.path, found.line or 0))
    for code, last in {found.code: index for index, found in enumerate(kept)}.items():
        if (hidden := counts[code] - _MAX_PER_CODE) > 0:
            message = f"{kept[last].message} Another {hidden:,} like it are not listed."
            kept[last] = replace(kept[last], message=message)
    return kept
