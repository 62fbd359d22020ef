"""Variances in the Pauli class, by sampling the chain that `propagation` follows exactly.

A path carries one term backwards through the gates in place, 64 paths to a word. At a
rotation that it anticommutes with, a fair coin decides whether it is multiplied by the axis.
A path that ends diagonal is a hit for each rotation that it anticommuted with.

Under Pauli noise a hit counts for the squared product of the eigenvalues on its path. Few paths
end diagonal, so only those are walked a second time, through the channels.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Flags, Floats, Integers, Words
from qassay_engine.circuit import CHANNEL
from qassay_engine.cost import Cost
from qassay_engine.draws import side_generator
from qassay_engine.gradients.damping import DampedCost, as_damped
from qassay_engine.gradients.interface import GradientEngine, GradientProblem
from qassay_engine.gradients.intervals import gamma_intervals
from qassay_engine.gradients.path_walks import (
    NO_CHANNELS,
    ChannelTable,
    GateTable,
    add_hits,
    cone_of_paths,
    pick_paths,
    tabulate_channels,
    tabulate_gates,
    walk,
)
from qassay_engine.gradients.pauli_class import structurally_dead, with_proved_zeros
from qassay_engine.gradients.result import ConfidenceMethod, Estimate, GradientStatistics
from qassay_engine.pauli import Pauli, PauliSum, bits
from qassay_engine.resources import Resources

# For each of the job's samples: words for an average term, at least this many words in all,
# and at most this many updates of a word.
_WORDS_PER_TERM = 4
_MIN_WORDS = 256
_MAX_UPDATES = 20_000_000

# Past this many terms, or this many for each qubit if that is more, further terms only share the
# same paths out more thinly, and are walked side by side.
_MANY_TERMS, _MANY_TERMS_PER_QUBIT = 4096, 8

_MIN_TERM_WORDS = 4
_BATCH_WORDS = 256
_BATCH_COINS = 1 << 21
_GROUP_WORDS = 4096


class _PathGroup(NamedTuple):
    """Some terms, scaled so that no path's amplitude exceeds 1.

    Under noise they are a set that reads alike, and share their paths. Without, each has its own.
    """

    terms: PauliSum
    weight: float  # What one path of amplitude 1 adds to a second moment.
    word_count: int  # For all the terms.


class _HitCounts(NamedTuple):
    """Weighted counts, as rows of sums, of their variances, and of the largest single count."""

    parameters: Integers
    per_parameter: Floats
    total: Floats
    cost: Floats


def sample_paths(
    cost: Cost | DampedCost, sample_count: int, seed: int, resources: Resources
) -> GradientStatistics:
    """Returns unbiased estimates from a number of paths proportional to `sample_count`."""
    damped = as_damped(cost)
    circuit = damped.gates_alone.circuit
    gates = tabulate_gates(damped.gates_alone)
    channels = tabulate_channels(damped, gates) if damped.channels else None
    terms = _weighted_terms(damped)
    groups = _allocate(terms, gates, circuit.qubit_count, sample_count)
    if not channels and len(terms) > _many_terms(circuit.qubit_count):
        groups = _side_by_side(groups)
    dead = structurally_dead(damped.gates_alone)
    counts = np.zeros((3, len(circuit.parameters) + 2))

    def run(index: int) -> _HitCounts:
        walker = _Walker(groups[index], gates, circuit.qubit_count, side_generator(seed, 1, index))
        return walker.count_damped_hits(channels) if channels else walker.count_hits()

    for hits in resources.map(run, range(len(groups)), "Sampling Pauli paths"):
        columns = np.concatenate([hits.parameters, [-2, -1]])
        found = np.column_stack([hits.per_parameter, hits.total, hits.cost])
        counts[:2, columns] += found[:2]
        counts[2, columns] = np.maximum(counts[2, columns], found[2])
    counts[:, np.flatnonzero([reason is not None for reason in dead])] = 0
    *variances, total, cost_variance = gamma_intervals(counts)
    variances = variances[: len(dead)]

    warnings = []
    if unseen := sum(variance.value is None for variance in variances):
        warnings.append(
            f"No path counted for {unseen} of {len(dead)} parameters. Their variances are too "
            "small to see with this many samples, or zero; only upper bounds are given."
        )
    return GradientStatistics(
        engine="path_sampling",
        number_kind="sampled",
        variances=variances,
        variance_mean=Estimate(
            total.value and total.value / len(dead), total.low / len(dead), total.high / len(dead)
        ),
        means=np.zeros(len(dead)),
        cost_mean=damped.mean,
        cost_variance=cost_variance,
        norm_rms=total.value and sqrt(total.value),
        sample_count=64 * sum(group.word_count for group in groups),
        confidence=ConfidenceMethod("gamma"),
        dead=with_proved_zeros(dead, variances),
        warnings=warnings,
    )


def _weighted_terms(cost: DampedCost) -> list[tuple[PauliSum, float]]:
    """Returns each set of terms over the most that a path's amplitude can be, and that squared."""
    bounds = cost.amplitude_bounds() if cost.channels else None
    weighted = []
    for terms in cost.term_sets:
        most = sum(
            abs(c) * (min(bounds[qubit] for qubit in bits(pauli.support)) if bounds else 1)
            for pauli, c in terms.items()
        )
        if most * most:
            weighted.append(({pauli: c / most for pauli, c in terms.items()}, most * most))
    return weighted


def _allocate(
    terms: list[tuple[PauliSum, float]], gates: GateTable, qubit_count: int, sample_count: int
) -> list[_PathGroup]:
    """Gives each term paths in proportion to its weight, in groups of bounded length."""
    if not terms:
        return []
    weights = np.array([weight for _, weight in terms])
    shares = weights / weights.sum()
    many = _many_terms(qubit_count)
    some = slice(None, None, -(-len(terms) // many))
    lengths = [len(cone_of_paths(alike, gates, qubit_count)[0]) + 1 for alike, _ in terms[some]]
    length = shares @ lengths if some.step == 1 else np.mean(lengths)
    wanted = min(max(_WORDS_PER_TERM * min(len(terms), many), _MIN_WORDS), _MAX_UPDATES / length)
    groups = []
    for (alike, weight), share in zip(terms, shares, strict=True):
        words = max(round(sample_count * wanted * share), _MIN_TERM_WORDS)
        pieces = -(-words // _GROUP_WORDS)
        words //= pieces
        groups += [_PathGroup(alike, weight / (64 * words * pieces), words)] * pieces
    return groups


def _many_terms(qubit_count: int) -> int:
    return max(_MANY_TERMS, _MANY_TERMS_PER_QUBIT * qubit_count)


def _side_by_side(groups: list[_PathGroup]) -> list[_PathGroup]:
    """Joins short groups of one term each, once their lengths are rounded up to powers of two."""
    joined = [group for group in groups if group.word_count > _BATCH_WORDS]
    by_length = defaultdict(list)
    for terms, weight, words in groups:
        if words <= _BATCH_WORDS:
            length = 1 << (words - 1).bit_length()
            by_length[length].append((next(iter(terms)), weight * words / length))
    for length, members in by_length.items():
        for first in range(0, len(members), size := min(_GROUP_WORDS // length, _BATCH_WORDS)):
            weights = dict(members[first : first + size])
            if most := max(weights.values()):
                amplitudes = {term: sqrt(weight / most) for term, weight in weights.items()}
                joined.append(_PathGroup(amplitudes, most, length * len(amplitudes)))
    return joined


class _Walker:
    """Walks one group's paths through their light cone."""

    def __init__(
        self, group: _PathGroup, gates: GateTable, qubit_count: int, generator: np.random.Generator
    ) -> None:
        self._group, self._gates, self._generator = group, gates, generator
        self._cone, self._rows = cone_of_paths(group.terms, gates, qubit_count)
        self._row_count = self._rows.max() + 1
        self._random = self._cone[gates.parameters[self._cone] >= 0]
        self._factors = gates.factors[self._random]

    def count_hits(self) -> _HitCounts:
        """Counts without noise. The terms take the words in turn."""
        terms, factors = self._group.terms, self._factors
        shares, letters = np.square(list(terms.values())), self._letters(terms)
        hits, totals, ends = np.zeros((2, len(factors))), [], np.zeros(2)
        for coins in self._batches(len(terms)):
            diagonal = self._walk(letters, coins)
            coins &= diagonal
            counted = np.bitwise_count(coins).astype(float)
            powers = np.tile([shares, shares**2], len(diagonal) // len(terms))
            hits += powers @ counted.T
            totals.append(factors @ counted)
            ends += powers @ np.bitwise_count(diagonal)
        by_word = np.concatenate(totals).reshape(-1, len(terms)) * shares
        # One path can count for many parameters, so the total's spread is taken between words.
        spread = max(len(by_word) * by_word.var(axis=0, ddof=1).sum(), factors**2 @ hits[1] / 2)
        return self._weighted(hits, (by_word.sum(), spread), ends)

    def count_damped_hits(self, channels: ChannelTable) -> _HitCounts:
        """Counts each path for its squared amplitude."""
        rows = self._rows[channels.qubits]
        met = rows.any(axis=1)
        stops = np.searchsorted(self._cone, channels.stops[met])
        in_cone = ChannelTable(stops, rows[met], channels.starts[met], channels.eigenvalues)
        hits, total, ends = np.zeros((2, len(self._factors))), np.zeros(2), np.zeros(2)
        terms = [(self._letters([term]), c) for term, c in self._group.terms.items()]
        for coins in self._batches(1):
            diagonal = self._walk(terms[0][0], coins.copy())
            count = int(np.bitwise_count(diagonal).sum())
            if not count:
                continue
            picked = np.zeros((len(coins), -(-count // 64)), np.uint64)
            pick_paths(coins, np.flatnonzero(_unpacked(diagonal)), picked)
            amplitudes = np.zeros(64 * picked.shape[1])
            for letters, coefficient in terms:
                own, anticommuted = np.full(len(amplitudes), coefficient), picked.copy()
                self._walk(letters, anticommuted, in_cone, own)
                amplitudes[:count] += own[:count]
            squares, by_path = amplitudes**2, np.zeros(len(amplitudes))
            add_hits(anticommuted, squares, self._factors, hits, by_path)
            total += by_path.sum(), (by_path**2).sum()
            ends += squares.sum(), (squares**2).sum()
        return self._weighted(hits, total, ends)

    def _batches(self, unit: int) -> Iterator[Words]:
        """Yields coins[rotation, word] for all the group's paths, some units of words at a time."""
        words, tosses = self._group.word_count, len(self._random)
        batch = max(min(_BATCH_COINS // (tosses + 1), _BATCH_WORDS) // unit, 1) * unit
        for start in range(0, words, batch):
            yield self._generator.bit_generator.random_raw((tosses, min(batch, words - start)))

    def _letters(self, terms: Collection[Pauli]) -> Words:
        """Returns the words x[row, term] and z[row, term] that the terms' paths start with."""
        letters = np.zeros((2, self._row_count, len(terms)), np.uint64)
        places = [
            (part, qubit, k)
            for k, term in enumerate(terms)
            for part, mask in enumerate(term)
            for qubit in bits(mask)
        ]
        parts, qubits, columns = np.transpose(places)
        letters[parts, self._rows[qubits], columns] = ~np.uint64(0)
        return letters

    def _walk(
        self,
        letters: Words,
        coins: Words,
        channels: ChannelTable = NO_CHANNELS,
        amplitudes: Floats = NO_CHANNELS.eigenvalues,
    ) -> Words:
        """Runs `walk` from some terms in turn, and returns the paths that end diagonal."""
        rows, width = self._rows, coins.shape[1]
        x, z = np.tile(letters, width // letters.shape[2])
        moved = np.empty(width, np.uint64)
        walk(self._gates, self._cone, rows, x, z, coins, moved, channels, amplitudes)
        return np.asarray(~np.bitwise_or.reduce(x, axis=0))

    def _weighted(self, hits: Any, total: Any, ends: Any) -> _HitCounts:
        """Applies the group's weight. Each argument is a count, followed by its variance."""
        w, factors = self._group.weight, self._factors
        return _HitCounts(
            self._gates.parameters[self._random],
            np.array([w * factors * hits[0], (w * factors) ** 2 * hits[1], w * factors]),
            np.array([w * total[0], w * w * total[1], w * factors.sum()]),
            np.array([w * ends[0], w * w * ends[1], w]),
        )


def _unpacked(words: Words) -> Flags:
    return np.unpackbits(words.astype("<u8").view(np.uint8), bitorder="little").view(bool)


def _shortfall(statistics: GradientStatistics) -> str | None:
    mean = statistics.variance_mean
    return None if mean.high <= 1.2 * mean.low else "Too few Pauli paths counted."


def _reason(problem: GradientProblem) -> str:
    states = "statevectors" if isinstance(problem.cost, Cost) else "noisy states"
    return f"Pauli paths cost less than {states} this wide."


ENGINE = GradientEngine(
    title="Path sampling",
    method="sampling",
    rank=30,
    number_kinds=("sampled",),
    obstacle=lambda problem: problem.pauli_class_obstacle,
    predicted_seconds=None,
    run=lambda problem, resources: sample_paths(
        problem.pauli_class_cost, problem.settings.sample_count, problem.settings.seed, resources
    ),
    reason=_reason,
    shortfall=_shortfall,
    progress_share=0.5,
    in_pauli_class=True,
    extra_operations=(CHANNEL,),
)
