"""One row of an exported table: a number with its kind and interval, or else a note."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_INTERVALS = {"exact": "bounds", "bounded": "bounds", "sampled": "ci95", "approximate": "estimated"}


class Quantity(NamedTuple):
    """A row, as an analysis gives it.

    Attributes:
        quantity: What it is, in lower case with underscores.
        value: The number. None if only its interval is known, or if the row is a note.
        kind: `exact`, `bounded`, `sampled` or `approximate`. Empty for a note.
        ends: Its interval, if it has one. An end that is None is infinite.
        name: The parameter, model or optimizer that it is of, if there are several.
        qubits, layers: The size that it is of, if that is not the job's own.
        note: A verdict, a reason or other words.
        is_detail: Whether there is such a row for each weight or restart.
    """

    quantity: str
    value: float | None = None
    kind: str | None = None
    ends: Sequence[float | None] | None = None
    name: str = ""
    qubits: int | None = None
    layers: int | None = None
    note: str = ""
    is_detail: bool = False

    @property
    def is_number(self) -> bool:
        return self.value is not None or self.ends is not None

    @property
    def bounds(self) -> tuple[float, float] | tuple[None, None]:
        if self.ends is None:
            return None, None
        low, high = self.ends
        return math.inf if low is None else low, math.inf if high is None else high

    @property
    def number_kind(self) -> str:
        """Its own kind: in a bounded result, some numbers are exact and some have no bounds."""
        if not self.is_number:
            return ""
        if self.kind != "bounded":
            return self.kind or "unknown"
        low, high = self.bounds
        return "approximate" if low is None else "exact" if low == high else "bounded"

    @property
    def interval(self) -> str:
        """What its interval means, if it has one."""
        return _INTERVALS.get(self.number_kind, "unknown") if self.ends else ""


class ExportRow(NamedTuple):
    """A quantity, with the ansatz and the analysis that it is of, and the job's seed."""

    ansatz: str
    analysis: str
    found: Quantity
    seed: int | None = None


def quantities_of(
    view: object, kind: str | None, *fields: str, **place: object
) -> Iterator[Quantity]:
    """Yields a view's fields, each with the interval in `FIELD_ci95` if there is one.

    Args:
        place: The other attributes of each row.
    """
    for field in fields:
        row = Quantity(field, getattr(view, field), kind, getattr(view, f"{field}_ci95", None))
        if row.is_number:
            yield row._replace(**place)  # type: ignore[arg-type]
