"""Numbers together with how they were got."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple, TypeAlias

Json: TypeAlias = dict[str, Any]


class Estimate(NamedTuple):
    """A value, or only its interval.

    Attributes:
        rigorous: Whether the interval is a pair of bounds, and not a 95% confidence interval.
        floor: Up to here, a value may be the rounding error of a zero.
    """

    value: float | None
    low: float
    high: float
    rigorous: bool = False
    floor: float = 0.0

    @property
    def is_zero(self) -> bool:
        return abs(self.high) <= self.floor and abs(self.low) <= self.floor

    @property
    def size(self) -> float:
        """What to rank it by: the value, or else its upper end."""
        return 0 if self.is_zero else self.high if self.value is None else self.value

    @property
    def text(self) -> str:
        """The value, or what is known in its place.

        Examples:
            >>> Estimate(0.0123456, 0.01, 0.02).text, Estimate(None, 0, 3e-7).text
            ('0.0123', '≤ 3e-07')
        """
        if self.is_zero:
            return "0"
        return f"≤ {self.high:.3g}" if self.value is None else f"{self.value:.3g}"

    @property
    def how(self) -> str:
        if self.is_zero:
            return "to rounding, at every draw" if self.floor else "exact"
        if self.rigorous and self.low == self.high:
            return "exact"
        return self.interval

    @property
    def interval(self) -> str:
        return f"{'bounds' if self.rigorous else '95%'}: {self.low:.3g} to {self.high:.3g}"


def variance_of(holder: Json, result: Json | None = None, key: str = "variance") -> Estimate:
    """Reads `key` and its interval. `result` says how they were got, if `holder` does not."""
    result = result or holder
    low, high = holder[f"{key}_ci95"]
    rigorous = result["interval_kind"] == "truncation"
    return Estimate(holder[key], low, high, rigorous, result["rounding_floor"])


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """Averages the values and the ends. Bounds stay rigorous, and 95% intervals err wide."""
    values = [estimate.value for estimate in estimates if estimate.value is not None]
    return estimates[0]._replace(
        value=fmean(values) if len(values) == len(estimates) else None,
        low=fmean(estimate.low for estimate in estimates),
        high=fmean(estimate.high for estimate in estimates),
    )


def gradient_method(result: Json) -> str:
    """Says how the gradients analysis got its variances and their intervals."""
    if result["interval_kind"] == "truncation":
        if result["interval"]["ppe_method"] == "pauli_propagation_exact":
            return "Exact, by Pauli propagation."
        return "By Pauli propagation that discarded some weight, so intervals are rigorous bounds."
    drawn = f"Sampled with seed {result['seed']}, from {result['samples']:,}"
    if result["engine"] == "path_sampling":
        return f"{drawn} Pauli paths, with 95% gamma intervals."
    on = "each term's light cone" if result["engine"] == "light_cones" else "a statevector"
    return f"{drawn} exact gradients on {on}, with 95% bootstrap intervals."


def whole(digits: str | int) -> str:
    """Writes an integer of any size.

    Examples:
        >>> whole(19900), whole(str(4**100))
        ('19,900', 'about 1.60e60')
    """
    text = str(digits)
    return f"{int(text):,}" if len(text) < 16 else f"about {text[0]}.{text[1:3]}e{len(text) - 1}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
