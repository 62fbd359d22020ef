"""Lays out plain text for terminals, and keeps users' text harmless there."""

import textwrap
from collections.abc import Iterator, Sequence

_WIDTH = 96


def printable(text: str) -> str:
    """Keeps a user's text from driving the terminal.

    Examples:
        >>> printable("θ\\x1b[2J")
        'θ\\\\x1b[2J'
    """
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def prose(text: str) -> Iterator[str]:
    yield from textwrap.wrap(printable(text), _WIDTH)


def labelled(label: str, text: str) -> Iterator[str]:
    start = f"  {label:<15}"
    yield from textwrap.wrap(
        printable(text), _WIDTH, initial_indent=start, subsequent_indent=" " * len(start)
    )


def warning_lines(warnings: Sequence[str]) -> Iterator[str]:
    for warning in warnings:
        yield ""
        yield from prose(f"Warning: {warning}")


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Leaves out a column that has nothing under its heading."""
    columns = [
        list(map(printable, column)) for column in zip(*rows, strict=True) if any(column[1:])
    ]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    for row in zip(*padded, strict=True):
        yield "  " + "  ".join(row).rstrip()
