"""Observables as text: `Z0*Z1 - 0.5*X2`, or a preset such as `preset:tfim(h=0.5)`."""

import math
import re
from collections.abc import Iterable

from qassay_engine.errors import QassayError
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum, product_of

DEFAULT_OBSERVABLE = "preset:local_z"

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_COEFFICIENT = re.compile(rf"({_NUMBER})\s*")
_FACTOR = re.compile(r"([IXYZixyz])([0-9]*)\s*")
_PRODUCT = re.compile(r"(?:(?:\*\s*)?[IXYZixyz][0-9]*\s*)*")
_BARE_FACTOR = re.compile(r"[IXYZixyz][0-9]*")
_SIGN = re.compile(r"([+-])\s*")
_STAR = re.compile(r"\*\s*")
_PRESET = re.compile(
    r"\s*(local_z|global_z|zz_chain|tfim|heisenberg)"
    rf"(?:(?:(?<=tfim)\s*\(\s*h|(?<=berg)\s*\(\s*delta)\s*=\s*([+-]?{_NUMBER})\s*\))?\s*"
)
_MAX_INDEX_DIGITS = 6
_EXAMPLE = "Write terms such as 'Z0*Z1 - 0.5*X2', or a preset such as 'preset:local_z'."


def parse_observable(text: str, qubit_count: int) -> PauliSum:
    """Reads an observable on `qubit_count` qubits.

    Raises:
        QassayError: `invalid_observable`, with the column at fault.

    Examples:
        >>> format_observable(parse_observable("z1 z0 - .5 X0 + Z0Z1", 2))
        '2*Z0*Z1 - 0.5*X0'
    """
    start = len(text) - len(text.lstrip())
    if text[start : start + 7].lower() == "preset:":
        return merge_terms(_preset_terms(text, start + 7, qubit_count))
    terms: list[tuple[Pauli, float]] = []
    known: dict[str, Pauli] = {}
    position = start
    while position < len(text) or not terms:
        sign = _SIGN.match(text, position)
        if sign:
            position = sign.end()
        elif terms:
            raise _unexpected(text, position)
        pauli, coefficient, position = _read_term(text, position, qubit_count, known)
        terms.append((pauli, -coefficient if sign and sign[1] == "-" else coefficient))
    return merge_terms(terms)


def merge_terms(terms: Iterable[tuple[Pauli, float]]) -> PauliSum:
    """Adds like terms and drops those that vanish.

    Raises:
        QassayError: `invalid_observable` if nothing is left or the numbers are out of range.
    """
    parts: dict[Pauli, list[float]] = {}
    for pauli, coefficient in terms:
        # Variances are fourth powers of these, in the bootstrap, and must stay finite.
        if not abs(coefficient) < 1e60:
            raise _invalid(f"A coefficient is {coefficient}. Rescale it to below 1e60.", 0)
        parts.setdefault(pauli, []).append(coefficient)
    total = {pauli: value for pauli, values in parts.items() if (value := math.fsum(values))}
    if not total:
        raise _invalid("The observable's terms add up to zero. Keep at least one.", 0)
    if max(map(abs, total.values())) < 1e-60:
        raise _invalid("Every coefficient is below 1e-60. Rescale the observable.", 0)
    return total


def format_observable(observable: PauliSum) -> str:
    """Returns the canonical text, which `parse_observable` reads back exactly."""
    pieces = []
    for pauli, coefficient in observable.items():
        number = repr(float(abs(coefficient))).removesuffix(".0")
        term = number if pauli == IDENTITY else f"{number}*{pauli}".removeprefix("1*")
        pieces.append(f"{'-' if coefficient < 0 else '+'} {term}")
    text = " ".join(pieces)
    return text[2:] if text.startswith("+") else "-" + text[2:]


def bounds_of(observable: PauliSum) -> tuple[float, float]:
    """Returns two numbers that the observable's mean lies between."""
    middle = observable.get(IDENTITY, 0.0)
    radius = sum(abs(c) for pauli, c in observable.items() if pauli != IDENTITY)
    return middle - radius, middle + radius


def _read_term(
    text: str, start: int, qubit_count: int, known: dict[str, Pauli]
) -> tuple[Pauli, float, int]:
    """Returns the unsigned term at `start`, and where it ends. `known` keeps the factors read."""
    position, coefficient = start, 1.0
    if number := _COEFFICIENT.match(text, position):
        position, coefficient = number.end(), float(number[1])
    factors = _PRODUCT.match(text, position)
    assert factors
    position = factors.end()
    if position == start or text[start] == "*":
        raise _unexpected(text, start)
    names = _BARE_FACTOR.findall(factors[0])
    if not all(map(known.__contains__, names)):
        for factor in _FACTOR.finditer(text, *factors.span()):
            known[factor[1] + factor[2]] = _read_factor(factor, qubit_count)
    if star := _STAR.match(text, position):
        raise _unexpected(text, star.end())
    power, pauli = product_of(map(known.__getitem__, names))
    if power % 2:
        term = text[start:position].strip()
        raise _invalid(
            f"The term '{term:.60}' at column {start} is imaginary, because its factors on one "
            "qubit anticommute. Put at most one factor on each qubit.",
            start,
        )
    return pauli, -coefficient if power % 4 else coefficient, position


def _read_factor(factor: re.Match[str], qubit_count: int) -> Pauli:
    letter, digits = factor.groups()
    column = factor.start(2)
    if not digits:
        raise _invalid(
            f"'{letter}' needs a qubit index directly after it, at column {column}. {_EXAMPLE}",
            column,
        )
    if len(digits) > _MAX_INDEX_DIGITS or int(digits) >= qubit_count:
        raise _invalid(
            f"Qubit {digits:.20} at column {column} is not in the circuit, which has "
            f"{qubit_count} qubits, numbered from 0.",
            column,
        )
    return Pauli.from_letters(letter.upper(), [int(digits)])


def _preset_terms(text: str, column: int, n: int) -> list[tuple[Pauli, float]]:
    preset = _PRESET.fullmatch(text[column:].lower())
    field = float(preset[2] or 1) if preset else math.nan
    if not preset or not math.isfinite(field):
        raise _invalid(
            f"'{text[column:].strip():.60}' at column {column} is not a preset. Choose local_z, "
            "global_z, zz_chain, tfim, tfim(h=0.5), heisenberg or heisenberg(delta=0.5).",
            column,
        )
    name = preset[1]
    needed = 1 if name.endswith("_z") else 2
    if n < needed:
        raise _invalid(f"preset:{name} needs {needed} or more qubits; the circuit has {n}.", 0)
    if name == "local_z":
        return [(Pauli(z=1 << q), 1 / n) for q in range(n)]
    if name == "global_z":
        return [(Pauli(z=(1 << n) - 1), 1.0)]
    if name == "heisenberg":
        couplings = {"XX": 1.0, "YY": 1.0, "ZZ": field}
        return [
            (Pauli.from_letters(letters, [q, q + 1]), coupling)
            for q in range(n - 1)
            for letters, coupling in couplings.items()
        ]
    bonds = [Pauli(z=3 << q) for q in range(n - 1)]
    if name == "zz_chain":
        return [(bond, 1.0) for bond in bonds]
    return [(bond, -1.0) for bond in bonds] + [(Pauli(x=1 << q), -field) for q in range(n)]


def _unexpected(text: str, column: int) -> QassayError:
    found = f"has an unexpected {text[column]!r}" if column < len(text) else "ends too early,"
    return _invalid(f"The observable {found} at column {column}. {_EXAMPLE}", column)


def _invalid(message: str, column: int) -> QassayError:
    return QassayError("invalid_observable", message, column=column)
