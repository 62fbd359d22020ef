"""What a sampler's result holds in place of its shots while a loss's formula is recorded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qassay_frontends.watching import Outcomes


class TracedCounts:
    """Gives counts as a `BitArray` does. They are traced numbers, so it has no single shots."""

    def __init__(self, outcomes: Sequence[Outcomes], shape: tuple[int, ...], shots: int) -> None:
        self._outcomes, self._places = outcomes, np.arange(len(outcomes)).reshape(shape)
        self.shape, self.num_shots, self.num_bits = shape, shots, outcomes[0].bits.shape[1]

    def __getitem__(self, loc: Any) -> "TracedCounts":
        places = np.asarray(self._places[loc])
        return TracedCounts([self._outcomes[k] for k in places.flat], places.shape, self.num_shots)

    def get_int_counts(self, loc: Any = None) -> dict[int, Any]:
        counts: dict[int, Any] = {}
        for one in (self if loc is None else self[loc])._outcomes:
            numbers = (one.bits @ (1 << np.arange(self.num_bits))).tolist()
            for number, count in zip(numbers, one.counts(self.num_shots), strict=True):
                counts[number] = counts.get(number, 0) + count
        return counts

    def get_counts(self, loc: Any = None) -> dict[str, Any]:
        return {f"{k:0{self.num_bits}b}": count for k, count in self.get_int_counts(loc).items()}
