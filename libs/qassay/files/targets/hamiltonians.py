"""Reads a sum of Pauli strings from text, or from rows of a label and a coefficient."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay.files.targets.arrays import COEFFICIENT_NAMES, IMAGINARY_NAMES, REAL_NAMES
from qassay.files.targets.cells import (
    Grid,
    columns_named,
    counts_rows,
    number,
    read_grid,
    required_number,
)
from qassay.files.targets.notation import REAL, as_one_sum, value_of
from qassay_engine.observable import parse_observable
from qassay_engine.pauli import Pauli, support_of
from qassay_frontends.pauli_sums import terms_to_text
from qassay_wire.limits import MAX_QUBITS
from qassay_wire.observables import named_qubits

_FACTOR = r"(?:Pauli)?[IXYZ](?:_?\d{1,4}|\(\d{1,4}\)|\(q\(\d{1,4}\)\))"
_FACTORS = rf"{_FACTOR}(?:[ *@]*{_FACTOR})*+"
_LABEL = rf"\[ *(?:{_FACTORS})? *\]|\( *{_FACTORS} *\)|{_FACTORS}|[IXYZ]+\b"
_NUMBER = rf"\([-+ \d.eji]+\)|[-+]?{REAL}(?:[-+]{REAL}[ji]\b|j)?"
_TERM = re.compile(
    rf"\s*+(?P<sign>[-+]?)\s*+(?P<number>{_NUMBER})?[ \t]*+\*?[ \t]*+(?P<label>{_LABEL})?[ \t]*+",
    re.IGNORECASE,
)
_LABEL_FIRST = re.compile(rf"\s*({_LABEL})[ \t]+({_NUMBER})\s*", re.IGNORECASE)
_LABEL_IN_FORMULA = re.compile(rf"(?<![A-Za-z])(?:{_FACTORS}|[IXYZ]+\b)")
_MAX_FORMULA_LABELS = 1000
_MENTION = re.compile(
    rf"\[ *\]|(?<![^\W\d])(?:{_FACTOR}|\b(?:I*[XYZ][IXYZ]*|II+)\b)", re.IGNORECASE
)


class Hamiltonian(NamedTuple):
    """An operator's canonical text and width, and whether its labels were words such as `IZZ`."""

    text: str
    qubit_count: int
    has_words: bool = False


def has_pauli_strings(texts: Iterable[Any]) -> bool:
    return any(isinstance(text, str) and _MENTION.search(text) for text in texts)


def hamiltonian_from_text(
    titles: Sequence[str], lines: Sequence[str], big_endian: bool
) -> Hamiltonian:
    """Reads a table, or a sum as `-o` takes it or as a library prints it. Each line starts a term.

    Examples:
        >>> hamiltonian_from_text([], ["-1.5 [] +", "(0.5+0j) [X0 Z2]"], False)
        Hamiltonian(text='-1.5 + 0.5*X0*Z2', qubit_count=3, has_words=False)
        >>> hamiltonian_from_text([], ["IXZ 0.5", "YII -2"], False).text
        '0.5*Z0*X1 - 2*Y2'
    """
    if any(re.search(r"[,;:|]|\S\t+\S", line) for line in lines):
        return hamiltonian_from_grid(read_grid(titles, lines), big_endian)
    if all(pairs := [_LABEL_FIRST.fullmatch(line) for line in lines]):
        return _summed([(p[1], required_number(p[2])) for p in pairs if p], big_endian)
    text, position = "\n".join(lines).rstrip(), 0
    terms: list[tuple[str, complex]] = []
    while position < len(text):
        term = _TERM.match(text, position)
        assert term
        starts_term = not terms or term["sign"] or term[0].startswith("\n")
        if not (starts_term and (term["number"] or term["label"])):
            if formula_terms := _formula_terms(text):
                return _summed(formula_terms, big_endian)
            line = lines[text.count("\n", 0, term.end())].strip()
            raise ValueError(
                f"{line!r:.60} is not a sum of terms such as 0.5*Z0*X1, 0.5 [Z0 X1] or 0.5 XZ. "
                "Mend it, or start it with # if it is a remark"
            )
        sign = -1 if term["sign"] == "-" else 1
        terms.append((term["label"] or "I", sign * required_number(term["number"] or "1")))
        position = term.end()
    return _summed(terms, big_endian)


def _formula_terms(text: str) -> list[tuple[str, complex]] | None:
    """Returns the terms of a formula that is linear in its labels, as `(X0 + Z0)/sqrt(2)` is."""
    labels = _LABEL_IN_FORMULA.findall(text)
    if not 0 < len(labels) <= _MAX_FORMULA_LABELS or "@" in _LABEL_IN_FORMULA.sub("", text):
        return None
    places = iter(range(len(labels)))
    formula = _LABEL_IN_FORMULA.sub(lambda _: f"@{next(places)}@", as_one_sum(text))
    # Each label is 0 at the first point, 1 at a point of its own, and random at the last.
    trial = np.random.default_rng(0).normal(size=len(labels))
    points = np.c_[np.zeros(len(labels)), np.eye(len(labels)), trial]
    if (values := value_of(formula, dict(enumerate(points)))) is None:
        return None
    constant, coefficients = values[0], values[1:-1] - values[0]
    if not np.isclose(values[-1] - constant, coefficients @ trial, rtol=1e-10, atol=0):
        return None
    return [("I", complex(constant)), *zip(labels, map(complex, coefficients), strict=True)]


def hamiltonian_from_grid(grid: Grid, big_endian: bool) -> Hamiltonian:
    """Reads rows of a label and a coefficient, in either order and perhaps after a row number."""
    if min(map(len, grid.rows)) > 2 and counts_rows([row[0] for row in grid.rows]):
        grid = Grid([row[1:] for row in grid.rows], grid.header[1:])
    parts = [*columns_named(grid, REAL_NAMES), *columns_named(grid, IMAGINARY_NAMES)]
    has_parts = len(parts) == 2
    parts, terms = parts or columns_named(grid, COEFFICIENT_NAMES), []
    for row in grid.rows:
        labels = [c for c in row if isinstance(c, str) and re.fullmatch(f"(?i){_LABEL}", c)]
        labels = labels or [c for c in row if c == ""][:1]  # OpenFermion's identity has no factors.
        values = [row[k] for k in parts] or [cell for cell in row if cell not in labels]
        is_pair = len(values) == 2 and (has_parts or number(values[1]) == 0)
        if len(labels) != 1 or not (len(values) == 1 or is_pair):
            raise ValueError(
                f"its row {', '.join(map(str, row))!r:.80} is not one Pauli label, such as XZI or "
                "X2 Z1, and one coefficient"
            )
        value = sum(
            required_number(cell) * unit for cell, unit in zip(values, (1, 1j), strict=False)
        )
        terms.append((labels[0], value))
    return _summed(terms, big_endian)


def _summed(terms: Sequence[tuple[str, complex]], big_endian: bool) -> Hamiltonian:
    """Adds terms. A word's last letter is on qubit 0, or with `big_endian` its first."""
    words = {label.upper() for label, _ in terms if label.isalpha()} - {"I"}
    blank = {label for label, _ in terms if words and not label}
    if len(lengths := sorted(set(map(len, words | blank)))) > 1:
        raise ValueError(
            f"its labels have {lengths[0]} and {lengths[-1]} letters. Give each a letter for every "
            "qubit, with I where it does nothing"
        )
    strings, width = [], max(lengths, default=0)
    for label, coefficient in terms:
        if label.isalpha():
            letters = label.upper() if big_endian else label.upper()[::-1]
            strings.append((Pauli.from_letters(letters, range(len(letters))), coefficient))
            continue
        factors = re.sub(r"(?i)pauli|[^IXYZ\d]", "", label)
        width = max([width, *(qubit + 1 for qubit in named_qubits(factors))])
        ((pauli, sign),) = parse_observable(factors or "1", MAX_QUBITS).items()
        strings.append((pauli, sign * coefficient))
    width = max(width, support_of(pauli for pauli, _ in strings).bit_length())
    return Hamiltonian(terms_to_text(strings), width, bool(words))
