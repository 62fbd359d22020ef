"""The listing on a page: a script's lines, or else a circuit's parameters, with their variances."""

import keyword
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from qassay._display.estimates import IntervalEstimate, mean_of
from qassay.analyses.gradients import Gradients, parameter_variances
from qassay_frontends.notebooks import cell_of, is_notebook
from qassay_wire.text import cut

_MAX_LINES = 300
_MAX_COLUMNS = 240
_CONTEXT_LINES = 2
_TOKEN = re.compile(
    r"(?P<comment>#.*)"
    r'|(?P<string>"""[\s\S]*?(?:"""|\Z)'
    r"|'''[\s\S]*?(?:'''|\Z)"
    r"""|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)"""
    rf"|(?P<keyword>\b(?:{'|'.join(keyword.kwlist)})\b)"
)


class ParameterGroup(NamedTuple):
    """Parameters that are shown together. `share` is their mean over the largest group's."""

    name: str
    member_count: int
    dead_count: int
    variance: IntervalEstimate
    share: float = 0.0


class ListedLine(NamedTuple):
    """One line, as pieces of text with their kind. `skipped` lines before it are left out.

    In a notebook, `number` counts within the cell, and a cell's first line shown has its `cell`.
    """

    number: int
    cell: int | None
    skipped: int
    pieces: list[tuple[str, str]]
    group: ParameterGroup | None


class SourceListing(NamedTuple):
    lines: list[ListedLine]
    skipped_at_end: int
    hidden_gate_lines: int


def list_source(code: str, language: str, gradients: Gradients | None) -> SourceListing:
    """Returns a short script whole, and of a long one the weakest lines and those around them."""
    texts = re.split(r"\r\n|\r|\n", code.rstrip())
    groups = _line_groups(gradients, len(texts)) if gradients else {}
    weakest_first = sorted(groups, key=lambda line: (groups[line].variance.size, line))
    shown = _lines_to_show(len(texts), weakest_first)
    pieces = (
        _highlight("\n".join(texts))
        if language in ("", "python")
        else [[("", text)] for text in texts]
    )
    lines, last_cell = [], None
    for before, line in zip([0, *shown], shown, strict=False):
        cell, number = cell_of(code, line) or (None, line)
        # The conversion adds a header, and a marker before each cell's first line.
        if is_notebook(code) and (cell is None or (cell_of(code, line + 1) or (0, 0))[1] == 1):
            continue
        new_cell, last_cell = (cell if cell != last_cell else None), cell
        fitted = list(_cut_to_width(pieces[line - 1]))
        lines.append(ListedLine(number, new_cell, line - before - 1, fitted, groups.get(line)))
    return SourceListing(lines, len(texts) - shown[-1], len(groups.keys() - set(shown)))


def parameter_families(gradients: Gradients) -> list[ParameterGroup]:
    """Groups `θ[0]`, `θ[1]` and so on as `θ`, weakest first."""
    families: dict[str, list[IntervalEstimate]] = defaultdict(list)
    for parameter, variance in parameter_variances(gradients):
        families[parameter.name.partition("[")[0] or parameter.name].append(variance)
    return sorted(_grouped(families), key=lambda group: group.variance.size)


def _line_groups(gradients: Gradients, line_count: int) -> dict[int, ParameterGroup]:
    variances = {parameter.name: variance for parameter, variance in parameter_variances(gradients)}
    used: dict[int, dict[str, IntervalEstimate]] = defaultdict(dict)
    for gate in gradients.gate_values:
        if gate["line"] and gate["line"] <= line_count and gate["parameter"] in variances:
            used[gate["line"]][gate["parameter"]] = variances[gate["parameter"]]
    groups = _grouped({str(line): list(members.values()) for line, members in used.items()})
    return dict(zip(used, groups, strict=True))


def _grouped(members: dict[str, list[IntervalEstimate]]) -> list[ParameterGroup]:
    groups = [
        ParameterGroup(
            name, len(group), sum(variance.is_zero for variance in group), mean_of(group)
        )
        for name, group in members.items()
    ]
    largest = max((group.variance.value or 0 for group in groups), default=0)
    return [
        group._replace(share=group.variance.size / largest) if group.variance.value else group
        for group in groups
    ]


def _lines_to_show(line_count: int, wanted: list[int]) -> list[int]:
    """Returns as many `wanted` lines as fit, and those around them if there is room."""
    if line_count <= _MAX_LINES or not wanted:
        return list(range(1, min(line_count, _MAX_LINES) + 1))
    shown = set(wanted[:_MAX_LINES])
    for distance in range(1, _CONTEXT_LINES + 1):
        near = {line + step for line in wanted for step in (-distance, distance)}
        near = {line for line in near if 1 <= line <= line_count}
        if len(shown | near) <= _MAX_LINES:
            shown |= near
    return sorted(shown)


def _highlight(code: str) -> list[list[tuple[str, str]]]:
    """Splits the code into lines of (kind, text). Plain text has no kind."""
    lines: list[list[tuple[str, str]]] = [[]]

    def add(kind: str, text: str) -> None:
        first, *others = text.split("\n")
        lines[-1].append((kind, first))
        lines.extend([(kind, other)] for other in others)

    end = 0
    for token in _TOKEN.finditer(code):
        add("", code[end : token.start()])
        add(token.lastgroup or "", token[0])
        end = token.end()
    add("", code[end:])
    return lines


def _cut_to_width(pieces: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    room = _MAX_COLUMNS
    for kind, text in pieces:
        if text:
            yield kind, cut(text, max(room, 1)).replace("\t", "    ")
        if (room := room - len(text)) < 0:
            return
