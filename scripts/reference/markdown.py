"""Turns plain text into Markdown that shows the same text."""

import re
from collections.abc import Iterable, Sequence


def escaped(text: str) -> str:
    """Returns one line, in which only `code` is still markup."""
    pieces = re.split(r"(`[^`]*`)", " ".join(text.split()))
    pieces[::2] = [re.sub(r"[\\*<\[$~]|\b_|_\b", r"\\\g<0>", plain) for plain in pieces[::2]]
    return "".join(pieces)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(heads)} |", "|" + "---|" * len(heads), *lines])


def anchor(heading: str) -> str:
    """Returns the fragment that GitHub gives a heading."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def link_to(heading: str) -> str:
    return f"[`{heading}`](#{anchor(heading)})"


def first_sentence(text: str) -> str:
    return re.split(r"(?<=[.?])\s+(?=[A-Z`])", " ".join(text.split()))[0]
