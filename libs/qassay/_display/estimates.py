"""A number with its interval, and the words that say what kind of number it is."""

from collections.abc import Sequence
from math import fsum, inf
from typing import NamedTuple

_INTERVAL_LABELS: dict[str | None, str] = {
    "exact": "bounds",
    "bounded": "bounds",
    "sampled": "95%",
    "approximate": "approximate",
}


class IntervalEstimate(NamedTuple):
    """A value and its interval, or the interval alone.

    Attributes:
        kind: The `number_kind` that its result states. It may be one that this release lacks.
        floor: Up to here, a value may be the rounding error of a zero.
    """

    value: float | None
    low: float
    high: float
    kind: str | None
    floor: float = 0.0

    @property
    def is_exact(self) -> bool:
        """Whether its bounds meet, as some do even in a result that is only bounded."""
        return self.kind in ("exact", "bounded") and self.low == self.high

    @property
    def has_reliable_interval(self) -> bool:
        """Whether the interval holds for certain, or with 95% confidence."""
        return self.kind in ("exact", "bounded", "sampled")

    @property
    def is_zero(self) -> bool:
        return self.has_reliable_interval and max(abs(self.low), abs(self.high)) <= self.floor

    @property
    def size(self) -> float:
        """What to rank it by: the value, or else the interval's upper end, if it has one."""
        if self.is_zero:
            return 0
        if self.value is None:
            return self.high if self.high < inf else self.low
        return self.value

    def divided_by(self, scale: float) -> "IntervalEstimate":
        value = self.value and self.value / scale
        low, high, floor = self.low / scale, self.high / scale, self.floor / scale
        return IntervalEstimate(value, low, high, self.kind, floor)

    @property
    def value_text(self) -> str:
        """The value for a page, or what is known in its place."""
        if self.is_zero:
            return "0"
        if self.value is not None:
            return f"{self.value:.3g}"
        if self.high == inf:
            return f"≥ {self.low:.3g}"
        return f"≤ {self.high:.3g}" if self.has_reliable_interval else "unknown"

    @property
    def accuracy_text(self) -> str:
        """The words that a page sets beside `value_text`."""
        if self.is_zero:
            return "to rounding, at every draw" if self.floor else "exact"
        return self.interval_text

    @property
    def interval_text(self) -> str:
        label = _INTERVAL_LABELS.get(self.kind, "of unknown kind")
        if self.high == inf:
            return f"{label}: at least {self.low:.3g}"
        return "exact" if self.is_exact else f"{label}: {self.low:.3g} to {self.high:.3g}"

    def __str__(self) -> str:
        """Returns the value and its interval, for a terminal.

        Examples:
            >>> print(IntervalEstimate(0.0123456, 0.01, 0.02, "sampled"))
            0.0123 (95%: 0.01 to 0.02)
        """
        if self.is_exact:
            return f"{self.low:.4g} (exact)"
        value = "unknown" if self.value is None else f"{self.value:.3g}"
        return f"{value} ({self.interval_text})"


def mean_of(estimates: Sequence[IntervalEstimate]) -> IntervalEstimate:
    """Averages the values and the ends. Bounds stay rigorous, and 95% intervals err wide."""
    values = [estimate.value for estimate in estimates if estimate.value is not None]
    count = len(estimates)
    return estimates[0]._replace(
        value=fsum(values) / count if len(values) == count else None,
        low=fsum(estimate.low for estimate in estimates) / count,
        high=fsum(estimate.high for estimate in estimates) / count,
    )
