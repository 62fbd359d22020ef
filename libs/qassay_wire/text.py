"""Lays out plain text for terminals, and keeps users' text harmless there."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import partial

from qsolve.host.text import printable as printable

# A line that broke at a hyphen could split an option, such as --time-limit.
_wrap = partial(textwrap.wrap, width=96, break_on_hyphens=False)


def cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def prose(text: str) -> Iterator[str]:
    yield from _wrap(printable(text))


def labelled(label: str, text: str, *sentences: str) -> Iterator[str]:
    """Sets text beside a label. Any sentences that explain it start on the line below."""
    start = f"  {label:<15}"
    indent = " " * len(start)
    for first, part in ((start, text), (indent, " ".join(sentences))):
        yield from _wrap(printable(part), initial_indent=first, subsequent_indent=indent)


def warning_lines(warnings: Sequence[str]) -> Iterator[str]:
    for warning in warnings:
        yield ""
        yield from prose(f"Warning: {warning}")


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Leaves out a column that has nothing under its heading."""
    columns = [
        list(map(printable, column)) for column in zip(*rows, strict=True) if any(column[1:])
    ]
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def without_byte_order_mark(text: str) -> str:
    """Returns text that came in a message without the mark that Windows editors put first."""
    return text.removeprefix("\ufeff")
