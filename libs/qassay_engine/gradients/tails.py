"""Draws more gradients where a few draws carry the variance, until the intervals hold.

A variance from n draws is as good as one from (Σg²)² / Σg⁴ equal parts: its effective draws.
Normal derivatives have n / 3 of them, and a global cost's exponentially fewer.
"""

from collections.abc import Callable

import numpy as np

from qassay_engine.arrays import Flags, Floats
from qassay_engine.gradients.intervals import gamma_intervals
from qassay_engine.gradients.result import Estimate

# Tails are heavy if there are over this many draws for each effective one.
_HEAVY_RATIO = 10
_WANTED_EFFECTIVE_DRAWS = 50
# With fewer, the draws that matter may all be unseen, so only a bound is given. Where many
# derivatives are under half the wanted number, that holds for all which have not reached it.
_MIN_EFFECTIVE_DRAWS = 5
# While the effective draws are under this many, the rarest draws are still unseen, and the count
# grows no faster than this power of the draws.
_FEW_EFFECTIVE_DRAWS, _EARLY_GROWTH = 10, 0.75
_MAX_BATCH_FLOATS = 1 << 23


class Moments:
    """Running sums over the draws of a table's columns: the cost, then each derivative.

    The sums have one further column, for the mean of the derivatives' variances.
    """

    def __init__(self, table: Floats) -> None:
        self.count = 0
        self._centre = table.mean(axis=0)
        # Units near each column's own size keep fourth powers from underflowing.
        spreads = np.ptp(table, axis=0)
        self._units = np.append(spreads, spreads[1:].max()) ** 2
        self._units[self._units == 0] = 1
        self._sums, self._sizes = np.zeros((2, table.shape[1]))
        self._squares, self._fourths, self._largest = np.zeros((3, table.shape[1] + 1))
        self._norms = np.zeros(2)
        self.add(table)

    def add(self, table: Floats) -> None:
        self.count += len(table)
        self._sizes += abs(table).sum(axis=0)
        squared_norms = np.einsum("ij,ij->i", table[:, 1:], table[:, 1:])
        self._norms += np.sqrt(squared_norms).sum(), squared_norms.sum()
        centred = table - self._centre
        self._sums += centred.sum(axis=0)
        centred *= centred
        squares = np.column_stack([centred, centred[:, 1:].mean(axis=1)]) / self._units
        self._squares += squares.sum(axis=0)
        self._fourths += np.einsum("ij,ij->j", squares, squares)
        self._largest = np.maximum(self._largest, squares.max(axis=0))

    @property
    def means(self) -> Floats:
        return np.asarray(self._centre + self._sums / self.count)

    @property
    def abs_means(self) -> Floats:
        return np.asarray(self._sizes / self.count)

    @property
    def norms(self) -> tuple[float, float]:
        """The mean and the root mean square of the gradient's length."""
        return float(self._norms[0] / self.count), float(np.sqrt(self._norms[1] / self.count))

    @property
    def variances(self) -> Floats:
        shifts = self._sums**2 / self.count
        totals = self._squares * self._units - np.append(shifts, shifts[1:].mean())
        return np.asarray(np.maximum(totals, 0) / (self.count - 1))

    @property
    def effective_draws(self) -> Floats:
        return np.asarray(self._squares**2 / np.where(self._fourths > 0, self._fourths, 1))

    def live_effective_draws(self, floor: float) -> Floats:
        """Returns those of the derivatives whose variance is more than rounding error."""
        return np.asarray(self.effective_draws[1:-1][self.variances[1:-1] > floor])

    def estimates(self, limits: Floats, floor: float) -> list[Estimate]:
        """Returns each column's variance, or only bounds where too few draws count.

        Args:
            limits: For each column, the most that one draw's square can be.
            floor: A variance up to this is rounding error.
        """
        is_short = _is_common(self.live_effective_draws(floor) < _WANTED_EFFECTIVE_DRAWS / 2)
        enough = _WANTED_EFFECTIVE_DRAWS if is_short else _MIN_EFFECTIVE_DRAWS
        unsure = (self.effective_draws < enough) & (self.variances > floor)
        spread = np.maximum(self._fourths - self._squares**2 / self.count, 0)
        largest = np.maximum(self._largest, unsure * limits / self._units)
        scale = self._units / (self.count - 1)
        found = gamma_intervals(np.array([self.variances / scale, spread, largest]))
        return [
            Estimate(None if is_unsure else value, low * unit, high * unit)
            for (_, low, high), value, unit, is_unsure in zip(
                found, self.variances.tolist(), scale.tolist(), unsure, strict=True
            )
        ]


def has_heavy_tails(effective_draws: Floats, draw_count: int) -> bool:
    """Returns whether these derivatives, all live, need more draws than they have had."""
    return _is_common(effective_draws < min(draw_count / _HEAVY_RATIO, _WANTED_EFFECTIVE_DRAWS))


def draw_until_settled(
    moments: Moments, floor: float, most: float, draw: Callable[[int, float], Floats]
) -> None:
    """Adds draws until the live derivatives have enough effective ones, or `most` are made.

    It stops as soon as `most` could give no more than bounds.

    Args:
        floor: A variance up to this is rounding error.
        draw: Returns a table of so many new draws. It is also told the share of `most` made.
    """
    batch_limit = max(_MAX_BATCH_FLOATS // len(moments.means), 64)
    # Stopping at the first good count would favour runs that have not yet met a rare draw.
    good_rounds = 0
    while good_rounds < 2 and (count := int(min(moments.count, most - moments.count))) > 0:
        if _is_hopeless(moments, floor, most):
            return
        for start in range(0, count, batch_limit):
            moments.add(draw(min(batch_limit, count - start), moments.count / most))
        is_short = _is_common(moments.live_effective_draws(floor) < _WANTED_EFFECTIVE_DRAWS)
        good_rounds = 0 if is_short else good_rounds + 1


def _is_hopeless(moments: Moments, floor: float, most: float) -> bool:
    """Returns whether `most` draws would settle neither the usual derivative nor their mean."""
    best = max(np.median(moments.live_effective_draws(floor)), moments.effective_draws[-1])
    at_most = best * (most / moments.count) ** _EARLY_GROWTH
    return bool(best < _FEW_EFFECTIVE_DRAWS and at_most < _WANTED_EFFECTIVE_DRAWS)


def _is_common(flags: Flags) -> bool:
    return bool(4 * flags.sum() >= max(len(flags), 1))
