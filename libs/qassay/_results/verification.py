"""What `verify` found when it reran a saved result, and its printed form."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from qassay_wire.text import cut, printable, prose

RELATIVE_TOLERANCE = 1e-9

_LISTED_COUNT = 1000
_PRINTED_COUNT = 8


class Difference(NamedTuple):
    """One value that did not repeat.

    Attributes:
        path: Where it is in the saved file, such as `results.gradients.variance_mean`.
        saved, rerun: Its two values. An array or an object is given only in words.
    """

    path: str
    saved: Any
    rerun: Any


@dataclass(repr=False)
class Verification:
    """What `verify` found. It is true if the result holds, and printing it gives a short report.

    Attributes:
        differences: What did not repeat, conclusions first.
        causes: The likely reasons for that, in words.
        notes: What changed between the runs, and what could not be checked.
        number_count: The numbers compared.
        largest_deviation: The largest relative difference among those that agree, beyond the
            rounding error of a zero.
    """

    differences: list[Difference] = field(default_factory=list)
    causes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    number_count: int = 0
    largest_deviation: float = 0.0

    @property
    def holds(self) -> bool:
        """Whether every number, verdict and setting repeated."""
        return not self.differences

    def to_json(self) -> dict[str, Any]:
        """Returns all of this, with the first 1,000 differences."""
        return {
            "type": "verification",
            "holds": self.holds,
            "relative_tolerance": RELATIVE_TOLERANCE,
            "number_count": self.number_count,
            "largest_deviation": self.largest_deviation,
            "difference_count": len(self.differences),
            "differences": [found._asdict() for found in self.differences[:_LISTED_COUNT]],
            "causes": list(self.causes),
            "notes": list(self.notes),
        }

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        parts = [prose(self._finding()), self._difference_lines()]
        parts += [prose(f"Likely cause: {cause}") for cause in self.causes]
        parts += [prose(f"Note: {note}") for note in self.notes]
        return "\n\n".join(filter(None, map("\n".join, parts)))

    def _finding(self) -> str:
        tolerance = f"a relative tolerance of {RELATIVE_TOLERANCE:.0e}, timings aside"
        if count := len(self.differences):
            values = "1 value differs" if count == 1 else f"{count:,} values differ"
            return f"The result does not hold: {values} in the rerun, at {tolerance}."
        deviation = self.largest_deviation
        largest = f" The largest deviation is {deviation:.1e}." if deviation else ""
        return (
            f"The result holds: the rerun gave every conclusion and all {self.number_count:,} "
            f"numbers again, to {tolerance}.{largest}"
        )

    def _difference_lines(self) -> Iterator[str]:
        for path, saved, rerun in self.differences[:_PRINTED_COUNT]:
            texts = str(saved), str(rerun)
            # Long texts are shown from just before their first difference.
            same = next((k for k, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), None)
            start = max((min(map(len, texts)) if same is None else same) - 40, 0)
            yield f"  {cut(printable(path), 120)}"
            for name, text in zip(("saved", "rerun"), texts, strict=True):
                yield f"    {name}  {'…' if start else ''}{cut(printable(text[start:]), 84)}"
        if (hidden := len(self.differences) - _PRINTED_COUNT) > 0:
            yield f"  and {hidden:,} more"
