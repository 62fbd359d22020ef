"""Reads a sector that the user names, such as `N=2, Sz=0` or `X0*X1*X2=-1`."""

import re
from fractions import Fraction

from qassay_engine.errors import QassayError
from qassay_engine.observable import parse_observable
from qassay_engine.pauli import IDENTITY, Pauli
from qassay_engine.symmetry.conserved import ObservableSymmetry
from qassay_engine.symmetry.sectors import Quantity, Sector

WHOLE_SPACE = "all"

_ASSIGNMENT = re.compile(r"\s*([^=]*[^=\s])\s*=\s*([+-]?[0-9]{1,4}(?:/2|\.[0-9]{1,4})?)\s*")
_MAX_LISTED = 8


def read_sector(text: str, symmetry: ObservableSymmetry, qubit_count: int) -> Sector:
    """Returns the quantities that the text names, each with its value.

    Raises:
        QassayError: `invalid_request` if the text is malformed, or the observable does not
            conserve a quantity.
    """
    sector: list[tuple[Quantity, float]] = []
    for part in text.split(","):
        if not (assignment := _ASSIGNMENT.fullmatch(part)):
            raise invalid_sector(
                f"has {part.strip()!r:.60} where NAME=VALUE belongs. Write a sector such as "
                f"N=2,Sz=0 or X0*X1=-1, or {WHOLE_SPACE} for every state."
            )
        quantity = _quantity(assignment[1], symmetry, qubit_count)
        value = float(Fraction(assignment[2]))
        if quantity.string and abs(value) != 1:
            raise invalid_sector(f"gives {quantity.name} the value {value:g}. Give +1 or -1.")
        for other, _ in sector:
            if other.name == quantity.name:
                raise invalid_sector(f"names {quantity.name} twice. Name it once.")
            if other.string and quantity.string and other.string.anticommutes(quantity.string):
                raise invalid_sector(
                    f"names {other.name} and {quantity.name}, which anticommute, so no state has "
                    "a value for both. Drop one."
                )
        sector.append((quantity, value))
    _require_independent_flips(sector)
    return sector


def invalid_sector(words: str) -> QassayError:
    return QassayError("invalid_request", f"The setting training.sector {words}")


def _quantity(name: str, symmetry: ObservableSymmetry, qubit_count: int) -> Quantity:
    register = symmetry.register
    for quantity in symmetry.charges.quantities:
        if quantity.name.lower().split() == name.lower().split():
            return quantity
    try:
        terms = parse_observable(name, qubit_count)
    except QassayError:
        terms = {}
    if list(terms.values()) == [1.0]:
        [string] = terms
        packed = register.pack(string)
        is_inside = string != IDENTITY and register.unpack(packed) == string
        if is_inside and not any(map(packed.anticommutes, symmetry.terms)):
            return Quantity.of_string(packed, register)
    names = [quantity.name for quantity in symmetry.charges.quantities]
    names += [str(register.unpack(string)) for string in symmetry.strings]
    advice = f"Choose from {', '.join(names[:_MAX_LISTED])}" if names else "Leave the setting out"
    raise invalid_sector(f"names {name!r:.60}, which the observable does not conserve. {advice}.")


def _require_independent_flips(sector: Sector) -> None:
    """Refuses a string that is a product of the other strings that flip bits."""
    rows: list[Pauli] = []
    for quantity, _ in sector:
        if quantity.flips and (rest := quantity.string):
            for row in rows:
                rest = min(rest, rest.times(row)[1])
            if not rest.x:
                raise invalid_sector(
                    f"names {quantity.name}, which flips the same qubits as a product of those "
                    "before it. Drop it, or name its product with them, which has only Zs."
                )
            rows.append(rest)
