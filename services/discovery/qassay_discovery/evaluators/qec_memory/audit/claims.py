"""Checks whether any honest run of a memory experiment could have given a record's numbers.

A run is a count of shots and of failures at each distance. Every rate, interval and fitness in a
record follows from those, and rises or falls with the failures. So the extreme runs that the
audit's own sample allows give a range for each, which is a single value if the counts are claimed.
"""

import bisect
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import NormalDist
from typing import Any, NamedTuple

from scipy.special import xlogy

from qassay_discovery.evaluators.qec_memory.audit.experiment import stopping_points
from qassay_discovery.evaluators.qec_memory.config import SCREEN_SHOTS, QecConfig, Shots
from qassay_discovery.judging.checks import rounding_of
from qassay_discovery.judging.interface import Claim

_TOLERANCE = 1e-3
_RATE = ("objectives", "logical_error_per_round")

_Path = tuple[str | int, ...]


class SampledShots(NamedTuple):
    shots: int
    failures: int


class Rank(NamedTuple):
    """A code's kind, and the share of its score that it keeps at each distance."""

    both_bases: bool
    shares: Sequence[float]

    def mean(self, scores: Iterable[float]) -> float:
        return sum(a * b for a, b in zip(self.shares, scores, strict=True)) / len(self.shares)

    def fitness(self, score: float) -> float:
        if not self.both_bases:
            return 0.02 * (score + 1)
        return score if score > 25 / 96 else 0.04 * score + 0.25


def lookup(data: Any, *path: str | int) -> Any:
    """Returns the value at a path into JSON data, or None."""
    for key in path:
        if isinstance(key, str):
            data = data.get(key) if isinstance(data, Mapping) else None
        else:
            data = data[key] if isinstance(data, list | tuple) and key < len(data) else None
    return data


def misses(claimed: Any, values: Sequence[float], slack: float = 0.0) -> bool:
    """Returns whether something is claimed, and is not within the range of `values`."""
    if claimed is None:
        return False
    low, high = min(values) - slack, max(values) + slack
    return not (isinstance(claimed, int | float) and low <= claimed <= high)


def figures(run: SampledShots, rounds: int) -> dict[_Path, float]:
    """Returns what follows from a run, by its path in a row of `per_distance`."""
    n, rate = run.shots, run.failures / run.shots
    # Wilson's bounds are the roots p of n(rate - p)² = z²p(1 - p).
    t = NormalDist().inv_cdf(0.975) ** 2 / n
    a, b = 1 + t, 2 * rate + t
    high = min(1.0, (b + math.sqrt(max(0.0, b * b - 4 * a * rate**2))) / (2 * a))
    low = rate**2 / (a * high)
    each, least, most = ((1 - max(0.0, 1 - 2 * p) ** (1 / rounds)) / 2 for p in (rate, low, high))
    return {
        ("ler_shot",): rate,
        ("ci95_shot", 0): low,
        ("ci95_shot", 1): high,
        ("ler_round",): each,
        ("ci95", 0): least,
        ("ci95", 1): most,
        ("saturated",): rate >= 0.5,
    }


def score(run: SampledShots, rounds: int) -> float:
    return -math.log10(figures(run, rounds)["ci95", 1])


class MemoryClaim:
    """A claim, of which any part may be missing.

    Attributes:
        rows: The claimed row of `per_distance` for each distance, or None.
    """

    def __init__(self, claim: Claim, config: QecConfig) -> None:
        self._claim, self._config = claim, config
        listed = lookup(claim, "metrics", "per_distance")
        self._listed = listed if isinstance(listed, list | tuple) else []
        self.rows = [self._row(index) for index in range(len(config.distances))]
        self.stage = claim.get("stage")
        full, screen = config.shots, Shots.read(SCREEN_SHOTS)
        self._plans = [] if self.stage in ("full", "confirm") else [screen]
        if self.stage != "screen":
            self._plans.append(full)

    @property
    def has_rates(self) -> bool:
        return all(
            any(lookup(row, key) is not None for key in ("errors", "ci95", "ler_round"))
            for row in self.rows
        )

    def false_rates(
        self, samples: Sequence[SampledShots], limit: float, ranks: Sequence[Rank]
    ) -> Iterator[str]:
        """Yields the claims that no run explains.

        Args:
            samples: The audit's own, for each distance.
            limit: The largest log-likelihood ratio of two rates to one that is put down to chance.
            ranks: Each way in which the code may have been ranked.
        """
        if len(self._listed) != sum(row is not None for row in self.rows):
            yield "`per_distance` has rows that are not those of the config's distances."
        scores = []
        for (d, rounds), row, sample in zip(self._config.sizes(), self.rows, samples, strict=True):
            own = f"The audit saw {sample.failures:,} failures in {sample.shots:,} shots."
            runs = [run for plan in self._plans for run in _extreme_runs(row, plan, sample, limit)]
            if not runs:
                counts = f"{lookup(row, 'errors')!s:.20} failures in {lookup(row, 'shots')!s:.20}"
                yield f"d = {d}: sampling by this config cannot give {counts} shots. {own}"
                return
            tables = [figures(run, rounds) for run in runs]
            uppers = [table["ci95", 1] for table in tables]
            for path in tables[0]:
                values = [table[path] for table in tables]
                for name, claimed in self._statements(row, path, d):
                    widened = [v * (1 + sign * _TOLERANCE) for v in values for sign in (1, -1)]
                    if misses(claimed, widened, 1e-12):
                        yield f"d = {d}: `{name}` is {claimed!s:.24}, not {_span(values)}. {own}"
                    elif claimed is not None:
                        # Claims about one number must also agree with each other.
                        values = [claimed]
                        uppers = values if path == ("ci95", 1) and claimed > 0 else uppers
            scores.append([-math.log10(upper) for upper in uppers])
        penalties = self._penalties()
        if not penalties:
            yield "The claimed penalty, stage and `distance_verified` contradict each other."
            return
        ranges = [
            [
                rank.fitness(rank.mean(map(extreme, scores)) - penalty + sign * _TOLERANCE)
                for extreme, sign in ((min, -1), (max, 1))
            ]
            for rank in ranks
            for penalty in penalties
        ]
        fitness = self._claim.get("fitness")
        slack = rounding_of(fitness) if isinstance(fitness, int | float) else 0
        if all(misses(fitness, each, slack) for each in ranges):
            yield f"The fitness is {fitness!s:.24}, not {' or '.join(map(_span, ranges))}."
        yield from self._false_lambdas()

    def _row(self, index: int) -> Any:
        for row in self._listed:
            if lookup(row, "d") == self._config.distances[index]:
                return row
        in_place = lookup(self._listed, index)
        return in_place if lookup(in_place, "d") is None else None

    def _statements(self, row: Any, path: _Path, d: int) -> Iterator[tuple[str, Any]]:
        """Yields each place that states a figure, with its value."""
        yield str(path[0]), lookup(row, *path)
        if d == self._config.distances[-1] and path[0] in ("ler_round", "ci95"):
            place = ("value",) if path == ("ler_round",) else path
            yield f"{_RATE[1]}.{place[0]}", lookup(self._claim, *_RATE, *place)

    def _penalties(self) -> list[int]:
        flags = [lookup(row, "distance_verified") for row in self.rows]
        verified = [lookup(self._claim, "metrics", "distance_verified")]
        verified.append(False if False in flags else all(flags) or None)
        verified.append(False if self.stage == "screen" else None)
        claimed = lookup(self._claim, "metrics", "distance_penalty")
        return [
            penalty
            for penalty in (0, 1)
            if claimed in (None, penalty) and all(v in (None, not penalty) for v in verified)
        ]

    def _false_lambdas(self) -> Iterator[str]:
        for index, pair in enumerate(pairwise(self.rows)):
            claimed = lookup(self._claim, "metrics", "lambda", index)
            rates = [
                [lookup(r, *p) for p in (["ler_round"], ["ci95", 0], ["ci95", 1])] for r in pair
            ]
            if not all(isinstance(rate, int | float) for own in rates for rate in own):
                continue
            stated = [lookup(claimed, *path) for path in (["value"], ["ci95", 0], ["ci95", 1])]
            verdict = lookup(claimed, "verdict")
            if all(0 < low <= rate < 0.5 for rate, low, _ in rates):
                centre = math.log(rates[0][0] / rates[1][0])
                reach = math.sqrt(sum(math.log(high / low) ** 2 for _, low, high in rates)) / 2
                values = [math.exp(centre + side * reach) for side in (0, -1, 1)]
                side = "suppressing" if centre > 0 else "anti-suppressing"
                expected = side if abs(centre) > reach else "inconclusive"
                wrong = verdict not in (None, expected) or any(
                    misses(said, [value], 5 * _TOLERANCE * value)
                    for said, value in zip(stated, values, strict=True)
                )
            else:
                wrong = stated != [None] * 3 or verdict not in (None, "inconclusive")
            if wrong:
                yield f"`lambda[{index}]` does not follow from the claimed rates."


def _extreme_runs(
    row: Any, plan: Shots, sample: SampledShots, limit: float
) -> Iterator[SampledShots]:
    """Yields the fewest and the most failures at each count of shots that the row allows."""
    shots, failures = lookup(row, "shots"), lookup(row, "errors")
    if misses(shots, [plan.min, plan.max]) or misses(failures, [0, plan.max]):
        return
    for total in stopping_points(plan) if shots is None else [round(shots)]:
        fewest, most = _plausible_failures(total, sample, limit)
        low = fewest if total == plan.max else max(fewest, plan.max_errors)
        if failures is None and low <= most:
            yield from (SampledShots(total, low), SampledShots(total, most))
        elif failures is not None and low <= failures <= most:
            yield SampledShots(total, round(failures))
        if fewest >= plan.max_errors:
            return


def _plausible_failures(shots: int, sample: SampledShots, limit: float) -> tuple[int, int]:
    def likelihood(n: int, k: int) -> float:
        return float(xlogy(k, k / n) + xlogy(n - k, 1 - k / n))

    def surprising(k: int) -> bool:
        together = likelihood(shots + sample.shots, k + sample.failures)
        return likelihood(shots, k) + likelihood(*sample) - together > limit

    expected = round(shots * sample.failures / sample.shots)
    fewest = bisect.bisect(range(expected), False, key=lambda k: not surprising(k))
    above = bisect.bisect(range(expected + 1, shots + 1), False, key=surprising)
    return fewest, expected + above


def _span(values: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{value:.5g}" for value in (min(values), max(values))))
