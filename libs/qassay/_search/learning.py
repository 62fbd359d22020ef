"""Learns, during a search, which mutants to try and which to score in full."""

import math
import statistics
from collections import Counter, deque
from collections.abc import Sequence
from random import Random

from qassay._results.evaluation import Mutation

# An operator starts as if it had worked once in this many tries.
_PRIOR_TRIES = 100
# Each further edit in a mutant is likelier to break it than to help.
_EXTRA_EDIT_WEIGHT = 0.25
_REMEMBERED_GAINS = 64
_GAIN_QUANTILE = 0.9


class OperatorWeights:
    """Favours the edits that have improved on their parents."""

    def __init__(self) -> None:
        self._tries: Counter[str] = Counter()
        self._wins: Counter[str] = Counter()

    def learn(self, operators: Sequence[str], improved: bool) -> None:
        self._tries.update(operators)
        self._wins.update(operators if improved else ())

    def order(self, mutations: Sequence[Mutation], rng: Random) -> list[Mutation]:
        """Returns a shuffle in which promising mutants tend to come first."""
        return sorted(mutations, key=lambda found: rng.expovariate(self._weight(found.operators)))

    def _weight(self, operators: Sequence[str]) -> float:
        rates = [(self._wins[name] + 1) / (self._tries[name] + _PRIOR_TRIES) for name in operators]
        return statistics.geometric_mean(rates) * _EXTRA_EDIT_WEIGHT ** (len(rates) - 1)


class ScreeningGains:
    """Predicts a candidate's full score, from how far others rose after their cheap screening."""

    def __init__(self) -> None:
        self._gains: deque[float] = deque(maxlen=_REMEMBERED_GAINS)

    def learn(self, screened: float, full: float) -> None:
        self._gains.append(full - screened)

    def optimistic(self, screened: float) -> float:
        if len(self._gains) < 1 / (1 - _GAIN_QUANTILE):
            return math.inf
        return screened + sorted(self._gains)[int(_GAIN_QUANTILE * len(self._gains))]
