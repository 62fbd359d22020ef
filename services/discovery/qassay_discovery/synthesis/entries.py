"""A target's amplitudes or matrix as a user typed them, perhaps to only a few digits."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, ValidationError, WrapValidator

from qassay_engine.arrays import Complexes, Floats
from qassay_engine.isometries import NORM_TOLERANCE, worst_scale

_EXACT = 1e-9
_FEWEST_DIGITS, _MOST_DIGITS = 3, 9


def _name_the_bad_entry(value: Any, validate: Any) -> Any:
    try:
        return validate(value)
    except ValidationError as error:
        place = "".join(f"entry {index} is not valid: " for index in error.errors()[0]["loc"][:1])
        raise ValueError(f"{place}give a list of finite numbers, or of pairs [re, im]") from None


Entries = Annotated[
    list[float | Annotated[list[float], Field(min_length=2, max_length=2)]],
    WrapValidator(_name_the_bad_entry),
]


def qubits_for(size: int, what: str, most: int) -> int:
    """Returns n for a target with 2^n of `what`, or raises ValueError."""
    if size < 2 or size.bit_count() != 1:
        raise ValueError(f"n qubits have 2^n {what}, such as 2, 4 or 8, but there are {size}")
    if (count := size.bit_length() - 1) > most:
        raise ValueError(f"{size} {what} are {count} qubits, and the limit is {most}. Use fewer")
    return count


class TypedColumns:
    """Some typed columns, and the nearest orthonormal ones, which stand in for them.

    Attributes:
        given, nearest: Each by [row, column].
        norm: The singular value that is furthest from 1. For one column, that is its norm.
    """

    def __init__(self, rows: list[Entries]) -> None:
        self.given: Complexes = np.array(
            [[complex(*x) if isinstance(x, list) else x for x in row] for row in rows], complex
        )
        left, _, right = np.linalg.svd(self.given, full_matrices=False)
        self.nearest: Complexes = left @ right
        self.norm = worst_scale(self.given)

    @property
    def is_acceptable(self) -> bool:
        return abs(self.norm - 1) <= NORM_TOLERANCE

    @property
    def was_corrected(self) -> bool:
        return abs(self.norm - 1) > _EXACT

    @property
    def rounding_infidelity(self) -> float:
        """How far `nearest` may be from what was meant, if each part is off by half a digit."""
        if not self.was_corrected:
            return 0.0
        parts = self.given.view(float)
        parts = np.abs(parts[(parts % 1 != 0) & (np.abs(parts) > _EXACT)])
        # They were cut either to some decimals, or to some significant digits.
        leading = 10 ** np.ceil(np.log10(parts))
        errors = np.maximum(_last_digit(parts), leading * _last_digit(parts / leading)) / 2
        return float(np.sum(errors**2) / self.given.shape[1])


def _last_digit(parts: Floats) -> float:
    """Returns the value of the last decimal that any of the numbers uses."""
    choices = range(_FEWEST_DIGITS, _MOST_DIGITS)
    fits = (d for d in choices if np.allclose(parts, parts.round(d), rtol=0, atol=1e-12))
    return 10.0 ** -next(fits, _MOST_DIGITS)
