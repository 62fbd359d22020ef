"""Compares observables, and abbreviates the text of those with very many terms."""

import hashlib
import itertools
import re

from qassay_engine.errors import QassayError
from qassay_engine.observable import parse_observable
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum

# A WebSocket frame holds 1 MiB, and an observable has to fit in one beside its script.
_LONGEST = 500_000
_SHOWN = 200
# On fewer qubits, a projector's terms are easy to read, and may well be meant as a Hamiltonian.
_FEWEST_PROJECTED = 4
_LONG_NUMBER = re.compile(r"(?<![\w.])\d*+\.\d{3,}+(?:[eE][-+]?\d+)?")
_ENDING = re.compile(
    r" \+ … \(([\d,]+) terms, SHA-256 [0-9a-f]{16}(?:, equal to ([-+*.,()\w ]+))?\)$", re.ASCII
)
_LONGEST_ENDING = 400


def same_terms(first: PauliSum, other: PauliSum, tolerance: float = 1e-12) -> bool:
    """Returns whether two observables are equal, however their terms are ordered and rounded."""
    rounding = tolerance * max(map(abs, first.values()))
    return all(
        abs(first.get(pauli, 0) - other.get(pauli, 0)) <= rounding
        for pauli in itertools.chain(first, other)
    )


def named_qubits(observable: str) -> list[int]:
    """Returns the qubit numbers that an observable's text writes."""
    return [int(number) for number in re.findall(r"[IXYZixyz](\d{1,6})", observable)]


def abbreviated(text: str) -> str:
    """Returns the text or, if it is very long, its first terms with its size and its hash.

    A projector also keeps its form as a probability, which the first terms would not show.

    Examples:
        >>> abbreviated(" + ".join(["Z0"] * 200_000))[-58:]
        'Z0 + Z0 + Z0 + … (200,000 terms, SHA-256 d0257a1882a5724c)'
    """
    if len(text) <= _LONGEST:
        return text
    term_end = re.compile(" [+-] ").search(text, _SHOWN, _LONGEST // 10)
    start = text[: term_end.start() if term_end else _SHOWN]
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    equal = f", equal to {probability}" if (probability := as_probability(text)) else ""
    return f"{start} + … ({term_count(text):,} terms, SHA-256 {digest}{equal})"


def with_few_digits(text: str) -> str:
    """Returns an observable's text for people to read, with four digits in each coefficient.

    Examples:
        >>> with_few_digits("-1.052373245772859 + 0.30000000000000004*Z0 - 1.23456e-07*X10")
        '-1.052 + 0.3*Z0 - 1.235e-07*X10'
    """
    return _LONG_NUMBER.sub(lambda number: f"{float(f'{float(number[0]):.4g}'):g}", text)


def as_probability(text: str) -> str | None:
    """Returns an observable in terms of the probability of one bit string, if it is just that.

    Examples:
        >>> products = itertools.product(*(["", f"Z{q}"] for q in range(4)))
        >>> as_probability("1 " + " ".join(f"- 0.0625 {' '.join(p)}" for p in products))
        '1 - P(0000 on qubits 0 to 3)'
    """
    if ending := _ending(text):
        return ending[2]
    if term_count(text) < 2**_FEWEST_PROJECTED - 1 or re.search("[XY…]", text):
        return None
    qubits = sorted(set(named_qubits(text)))
    if len(qubits) < _FEWEST_PROJECTED or term_count(text) < 2 ** len(qubits) - 1:
        return None
    try:
        terms = parse_observable(text, qubits[-1] + 1)
    except QassayError:
        return None  # A saved file may hold any text.
    # The projector is the product of (1 ± Z) / 2 over the qubits, so three terms give its scale.
    singles = {q: terms.get(Pauli(z=1 << q), 0.0) for q in qubits}
    if not (pair := terms.get(Pauli(z=1 << qubits[0] | 1 << qubits[1]))):
        return None
    size = singles[qubits[0]] * singles[qubits[1]] / pair
    ones = sum(1 << q for q in qubits if singles[q] * size < 0)
    constant = terms.pop(IDENTITY, 0.0) - size
    expected = {pauli: size * (-1) ** (pauli.z & ones).bit_count() for pauli in terms}
    if len(terms) != 2 ** len(qubits) - 1 or not same_terms(terms, expected, 1e-6):
        return None
    factor, shown = size * 2 ** len(qubits), "".join(str(ones >> q & 1) for q in qubits)
    is_range = qubits[-1] - qubits[0] == len(qubits) - 1
    where = f"{qubits[0]} to {qubits[-1]}" if is_range else ", ".join(map(str, qubits))
    term = f"{abs(factor):.6g}*P({shown} on qubits {where})".removeprefix("1*")
    if abs(constant) <= 1e-9 * abs(factor):
        return f"-{term}" if factor < 0 else term
    return f"{constant:.6g} {'-' if factor < 0 else '+'} {term}"


def is_abbreviated(text: str) -> bool:
    return _ending(text) is not None


def _ending(text: str) -> re.Match[str] | None:
    return _ENDING.search(text[-_LONGEST_ENDING:])


def shown_terms(text: str) -> str:
    """Returns the part of a text, abbreviated or not, that can be parsed."""
    return text.rpartition(" + …")[0] if is_abbreviated(text) else text


def term_count(text: str) -> int:
    """Counts the terms of a canonical text, abbreviated or not."""
    if ending := _ending(text):
        return int(ending[1].replace(",", ""))
    return text.count(" + ") + text.count(" - ") + 1
