"""Numbers, lists and facts in words, alike in a finding, a terminal and a page."""

from collections.abc import Sequence
from itertools import groupby

from qassay._results.provenance import DataInput
from qassay._results.views import Evidence
from qassay_frontends.notebooks import cell_of, is_notebook, place_name
from qassay_wire.observables import term_count
from qassay_wire.text import cut

_MAX_LISTED = 6


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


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


def shots_text(count: float | None) -> str:
    if count is None:
        return "unknown"
    return f"{float(f'{count:.2g}'):,.0f}" if count < 1e7 else f"{count:.1e}".replace("e+", "e")


def dimension_text(digits: str) -> str:
    if len(digits) < 16:
        return f"{int(digits):,}"
    return f"about {digits[0]}.{digits[1:3]}e{len(digits) - 1}"


def observable_text(text: str) -> str:
    return cut(text, 64) + f" ({counted(term_count(text), 'term')})" * (len(text) > 64)


def describe_evidence(evidence: Evidence, code: str) -> str:
    """Says where one part of the problem came from. `code` is the script, if there was one.

    Examples:
        >>> describe_evidence(Evidence(part="cost", origin="read", line=7, detail="H"), "")
        'Cost read at line 7: H'
    """
    place = f" at {place_name(code, evidence.line)}" if evidence.line else ""
    detail = f": {cut(evidence.detail, 300)}" if evidence.detail else ""
    return f"{evidence.part.capitalize()} {evidence.origin}{place}{detail}"


def short_place(code: str, line: int) -> str:
    """Returns a line's number for a narrow column, or in a notebook its cell and line, as `3:2`."""
    return "{}:{}".format(*cell) if (cell := cell_of(code, line)) else str(line)


def place_heading(code: str) -> str:
    """Returns the heading of a column of `short_place`."""
    return "Cell:line" if is_notebook(code) else "Line"


def describe_inputs(inputs: Sequence[DataInput]) -> tuple[str, str]:
    """Returns their values, and what the analyses do with them."""
    parts = []
    for bounds, group in groupby(inputs, lambda found: found.range):
        members = list(group)
        if bounds:
            names = cut(", ".join(found.name for found in members), 48)
            parts.append("{} uniform in [{:.4g}, {:.4g})".format(names, *bounds))
        else:
            parts.append(cut(", ".join(f"{m.name} = {m.value:.6g}" for m in members), 72))
    effect = "They are left out of every mean and norm."
    if any(found.range for found in inputs):
        effect += " The algebra, landscape and training take one draw of them."
    return cut("; ".join(parts), 240), effect
