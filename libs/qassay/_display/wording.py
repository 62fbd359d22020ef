"""Puts counts, lists and numbers into words, alike in a finding, a terminal and a page."""

from collections.abc import Sequence

from qassay_frontends.notebooks import cell_of, is_notebook

_MAX_LISTED = 6


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(words: Sequence[str]) -> str:
    """Joins words as a sentence would, and only counts the end of a long list.

    Examples:
        >>> listed("abc"), listed("abcdefghi")
        ('a, b and c', 'a, b, c, d, e and 4 more')
    """
    if len(words) > _MAX_LISTED:
        words = [*words[: _MAX_LISTED - 1], f"{len(words) - _MAX_LISTED + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def percent(fraction: float) -> str:
    """Returns a relative error in a few digits.

    Examples:
        >>> percent(0.01), percent(0.01004), percent(1.2), percent(3e-12)
        ('1%', '1%', '120%', 'under 0.0001%')
    """
    return "under 0.0001%" if fraction < 1e-6 else f"{float(f'{100 * fraction:.3g}'):g}%"


def error_text(error: float, scale: float) -> str:
    """Returns an absolute error, without the digits that are only rounding beside the scale.

    Examples:
        >>> error_text(0.020123, 1), error_text(3e-16, 1)
        ('0.0201', '0')
    """
    return f"{error:.3g}" if abs(error) > 1e-12 * scale else "0"


def dimension_text(digits: str) -> str:
    if len(digits) < 16:
        return f"{int(digits):,}"
    return f"about {digits[0]}.{digits[1:3]}e{len(digits) - 1}"


def short_place(code: str, line: int) -> str:
    """Returns a line's number for a narrow column, or in a notebook its cell and line, as `3:2`."""
    return "{}:{}".format(*cell) if (cell := cell_of(code, line)) else str(line)


def place_heading(code: str) -> str:
    """Returns the heading of a column of `short_place`."""
    return "Cell:line" if is_notebook(code) else "Line"


def engine_name(engine: str) -> str:
    return engine.replace("_", " ").capitalize().replace("pauli", "Pauli")
