"""A search's population, in islands that evolve apart. Each is a MAP-Elites grid."""

import statistics
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from qassay._results.evaluation import DescriptorDescription
from qassay._search.records import SearchCandidate, SearchScore

_BINS = 32
_BEST_SHARE = 0.5
_RANDOM_SHARE = 0.15
_TOURNAMENT_SIZE = 3


class Elite(NamedTuple):
    candidate: SearchCandidate
    score: SearchScore


class Island:
    """Keeps the best candidate of each cell, over two descriptors."""

    def __init__(self, start: Elite, axes: Sequence[DescriptorDescription]) -> None:
        # The evaluator's own range must suit every problem, so 8 and 15 gates would share a cell.
        self._spans = [
            2 * value or axis.max
            for value, axis in zip((start.score.x, start.score.y), axes, strict=False)
        ]
        self._start_length = len(start.candidate.program)
        self._cells = {self._cell(start.score): start}

    def best(self) -> Elite:
        return max(self._cells.values(), key=lambda elite: elite.score.rank)

    def offer(self, elite: Elite) -> None:
        """Takes a candidate that beats its cell's elite, or equals it without bloating.

        Accepting equals lets the search drift along a plateau to a place that has a way up.
        """
        cell = self._cell(elite.score)
        held = self._cells.setdefault(cell, elite)
        room = max(len(held.candidate.program), self._start_length)
        is_lean = len(elite.candidate.program) <= room
        if elite.score.rank > held.score.rank or (elite.score.rank == held.score.rank and is_lean):
            self._cells[cell] = elite

    def fitness_to_beat(self, score: SearchScore) -> float:
        """Returns the fitness that would make a candidate with these descriptors worth having."""
        median = statistics.median(elite.score.fitness for elite in self._cells.values())
        held = self._cells.get(self._cell(score))
        return max(median, held.score.fitness) if held else median

    def parent(self, rng: Random) -> Elite:
        elites, drawn = list(self._cells.values()), rng.random()
        if drawn < _BEST_SHARE:
            best = self.best().score.rank
            return rng.choice([elite for elite in elites if elite.score.rank == best])
        if drawn < _BEST_SHARE + _RANDOM_SHARE:
            return rng.choice(elites)
        # This ignores the threshold, so that a cheap near miss gets a chance to be mended.
        return max(rng.choices(elites, k=_TOURNAMENT_SIZE), key=lambda elite: elite.score.fitness)

    def _cell(self, score: SearchScore) -> tuple[int, ...]:
        pairs = zip((score.x, score.y), self._spans, strict=True)
        return tuple(min(int(_BINS * value / span), _BINS - 1) for value, span in pairs)
