"""Writes exported rows as LaTeX tables, with their notes below them."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from qassay._display.quantities import ExportRow, Quantity
from qassay._display.tex import tex_number, tex_text
from qassay._display.wording import listed
from qassay._report.provenance import observable_text
from qassay_wire.text import cut

FIRST_LINE = "% Written by qassay. It needs no package: \\input it, or copy a table."

# A table cannot break across pages, so a long one is set as several.
_MAX_ROWS = 36
_MAX_NAME_LENGTH, _MAX_NOTE_LENGTH = 60, 1500
_WRAPPED = r"p{0.22\linewidth}"
_INTERVALS = {"ci95": r" (95\%)", "estimated": " (no bound)"}


def to_latex(rows: Sequence[ExportRow]) -> str:
    """Returns tables for each analysis. With several ansätze, they leave out the details."""
    is_compared = len({row.ansatz for row in rows if row.ansatz}) > 1
    numbers = [r for r in rows if r.found.is_number and not (is_compared and r.found.is_detail)]
    parts = [FIRST_LINE]
    for analysis, is_detail in dict.fromkeys((r.analysis, r.found.is_detail) for r in numbers):
        own = [r for r in numbers if (r.analysis, r.found.is_detail) == (analysis, is_detail)]
        order = {name: k for k, name in enumerate(dict.fromkeys(r.found.quantity for r in own))}
        own.sort(key=lambda row: order[row.found.quantity])
        for start in range(0, len(own), _MAX_ROWS):
            parts.append("\n".join(_table(own[start : start + _MAX_ROWS], is_compared)))
    return "\n\n".join([*parts, *_notes(rows, is_compared)]) + "\n"


def _table(rows: Sequence[ExportRow], is_compared: bool) -> Iterator[str]:
    subjects = [_subject(row, is_compared) for row in rows]
    subject = _WRAPPED if max(map(len, subjects)) > 24 else "l"
    yield rf"\noindent{{\footnotesize\begin{{tabular}}{{@{{}}l{subject}rll@{{}}}}"
    yield r"\hline"
    yield rf"{_words(rows[0].analysis)} & & Value & Interval & Kind \\ \hline"
    pairs = zip(rows, subjects, strict=True)
    for quantity, group in groupby(pairs, lambda pair: pair[0].found.quantity):
        for place, (row, name) in enumerate(group):
            cells = ["" if place else _words(quantity), tex_text(name), *_number_cells(row.found)]
            yield " & ".join(cells).strip() + r" \\"
    yield r"\hline"
    yield r"\end{tabular}}\medskip"


def _subject(row: ExportRow, is_compared: bool) -> str:
    """Returns what tells a row from the others of its quantity."""
    found = row.found
    parts = [row.ansatz if is_compared else "", found.name]
    if found.qubits and (row.analysis == "scaling" or found.quantity.endswith("_at_width")):
        parts.append(f"n = {found.qubits}")
    if found.layers is not None:
        parts.append(f"L = {found.layers}")
    return ", ".join(cut(part, _MAX_NAME_LENGTH) for part in parts if part)


def _number_cells(found: Quantity) -> list[str]:
    """Returns the value, the interval and the kind. Energies and fitnesses differ late."""
    digits = 7 if "energy" in found.quantity or found.quantity == "fitness" else 3
    low, high = found.bounds
    value = "--" if found.value is None else f"${tex_number(found.value, digits)}$"
    if low is None or high is None or found.number_kind == "exact":
        return [value, "", tex_text(found.number_kind)]
    interval = f"$[{tex_number(low, digits)}, {tex_number(high, digits)}]$"
    return [value, interval, tex_text(found.number_kind) + _INTERVALS.get(found.interval, "")]


def _notes(rows: Sequence[ExportRow], is_compared: bool) -> Iterator[str]:
    """Yields each note once, with the ansätze that it is for. Their own findings are left out."""
    owners: dict[tuple[str, str], dict[str, None]] = {}
    for ansatz, analysis, found, seed in rows:
        note = observable_text(found.note) if found.quantity == "observable" else found.note
        is_general = analysis in ("problem", "comparison", "repair")
        topic = found.quantity if is_general else f"{analysis} {found.quantity}"
        if note and not (is_compared and ansatz and found.quantity == "finding"):
            owners.setdefault((topic, note), {})[ansatz] = None
        if seed is not None:
            owners.setdefault(("seed", str(seed)), {})[ansatz] = None
    everyone = {row.ansatz for row in rows if row.ansatz}
    for (topic, note), labels in owners.items():
        names = [cut(label, _MAX_NAME_LENGTH) for label in labels if label]
        owner = f" of {listed(names)}" if names and set(labels) != everyone else ""
        text = tex_text(f"{owner}: {cut(note, _MAX_NOTE_LENGTH)}")
        yield rf"{{\footnotesize\raggedright {_words(topic)}{text}\par}}"


def _words(key: str) -> str:
    return tex_text(key.replace("_", " ").capitalize().replace("Kl", "KL"))
