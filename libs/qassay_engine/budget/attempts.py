"""How an attempt fares that keeps, of several runs, the one that reads lowest."""

from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.gradients.result import LEVEL

MAX_RESTARTS = 64


class Runs(NamedTuple):
    """Independent runs. An attempt's own are taken to be drawn from these, with replacement.

    Attributes:
        errors: The size of each one's error. It is infinite outside the sector.
        readings: The energy that each is chosen by, likewise.
    """

    errors: Floats
    readings: Floats

    def success(self, goal: float, restarts: int) -> float:
        """Returns the chance that the run which is kept has an error within the goal.

        Examples:
            >>> Runs(np.array([0.0, 5.0]), np.array([-1.0, 4.0])).success(1, restarts=2)
            0.75
        """
        if restarts == 1:
            return float(np.mean(self.errors <= goal))
        return 1 - min(float(self._chances(restarts)[self.errors > goal].sum()), 1.0)

    def success_interval(self, goal: float, restarts: int) -> tuple[float, float]:
        """Returns Clopper and Pearson's interval, through the chance that each run would need."""
        from scipy.special import betaincinv  # Slow to import.

        count, tail = len(self.errors), (1 - LEVEL) / 2
        failure = float(self._chances(restarts)[self.errors > goal].sum())
        misses = min(round(count * failure ** (1 / restarts), 9), count)
        fewest = betaincinv(misses, count - misses + 1, tail) if misses else 0.0
        most = betaincinv(misses + 1, count - misses, 1 - tail) if misses < count else 1.0
        return 1 - float(most) ** restarts, 1 - float(fewest) ** restarts

    def quantile(self, share: float, restarts: int) -> float:
        """Returns the least error that this share of attempts come within."""
        order = np.argsort(self.errors, kind="stable")
        is_enough = np.cumsum(self._chances(restarts)[order]) >= share - 1e-12
        return float(self.errors[order[is_enough.argmax()]])

    def restarts_for(self, share: float, goal: float) -> int | None:
        """Returns the fewest restarts with which this share of attempts succeed, if any do."""
        counts = range(1, MAX_RESTARTS + 1)
        return next((count for count in counts if self.success(goal, count) >= share), None)

    def _chances(self, restarts: int) -> Floats:
        """Returns each run's chance of being the one that is kept."""
        none_lower = np.linspace(1, 0, len(self.errors) + 1) ** restarts
        chances = np.empty(len(self.errors))
        chances[np.argsort(self.readings, kind="stable")] = -np.diff(none_lower)
        return chances
