"""Variances in the Pauli class, by sampling the chain that `propagation` follows exactly.

A path carries one term backwards through the gates in place, 64 paths to a word. At a
rotation that it anticommutes with, a fair coin decides whether it is multiplied by the axis.
A path that ends diagonal is a hit for each rotation that it anticommuted with.
"""

from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Flags, Floats, Integers, Words
from qassay_engine.bit_matrix import bit_positions
from qassay_engine.compiling import kernel
from qassay_engine.cost import Cost
from qassay_engine.draws import side_generator
from qassay_engine.gradients.interface import GradientEngine
from qassay_engine.gradients.pauli_class import structurally_dead, with_proved_zeros
from qassay_engine.gradients.result import LEVEL, ConfidenceMethod, Estimate, GradientStatistics
from qassay_engine.pauli import Pauli, bits
from qassay_engine.resources import Resources

# For each of the job's samples: words for an average term, at least this many words in all,
# and at most this many updates of a word.
_WORDS_PER_TERM = 4
_MIN_WORDS = 256
_MAX_UPDATES = 20_000_000

_MIN_TERM_WORDS = 4
_BATCH_WORDS = 256
_BATCH_COINS = 1 << 21
_GROUP_WORDS = 4096
# A cone is traced only through those blocks of gates that touch one of its qubits.
_BLOCK_GATES = 32


class _GateTable(NamedTuple):
    """Rotations from last to first. Factors starts[g] to starts[g + 1] make up g's axis."""

    starts: Integers
    qubits: Integers
    has_x: Flags
    has_z: Flags
    parameters: Integers  # -1 for a Clifford quarter turn.
    factors: Floats  # The squared scale of a weight, and 0 for a data input.
    first_blocks: Integers  # For each qubit, the first block of gates that touches it, or -1.
    next_blocks: Integers  # For each factor, the block of the next one on its qubit, or -1.


class _PathGroup(NamedTuple):
    term: Pauli
    weight: float  # What one path adds to a second moment.
    word_count: int


class _HitCounts(NamedTuple):
    """Weighted counts, as rows of sums, of their variances, and of the largest single count."""

    parameters: Integers
    per_parameter: Floats
    total: Floats
    cost: Floats


def sample_paths(
    cost: Cost, sample_count: int, seed: int, resources: Resources
) -> GradientStatistics:
    """Returns unbiased estimates from a number of paths proportional to `sample_count`."""
    qubit_count = cost.lowered.circuit.qubit_count
    gates = _tabulate(cost)
    groups = _allocate(
        [(p, c * c) for p, c in cost.distinct_terms.items() if c * c],
        gates,
        qubit_count,
        sample_count,
    )
    dead = structurally_dead(cost)
    counts = np.zeros((3, len(cost.lowered.circuit.parameters) + 2))

    def run(index: int) -> _HitCounts:
        return _count_hits(groups[index], gates, qubit_count, side_generator(seed, 1, index))

    for hits in resources.map(run, range(len(groups)), "Sampling Pauli paths"):
        columns = np.concatenate([hits.parameters, [-2, -1]])
        found = np.column_stack([hits.per_parameter, hits.total, hits.cost])
        counts[:2, columns] += found[:2]
        counts[2, columns] = np.maximum(counts[2, columns], found[2])
    counts[:, np.flatnonzero([reason is not None for reason in dead])] = 0
    *variances, total, cost_variance = _gamma_intervals(counts)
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
        cost_mean=cost.whole.constant,
        cost_variance=cost_variance,
        norm_rms=total.value and sqrt(total.value),
        sample_count=64 * sum(group.word_count for group in groups),
        confidence=ConfidenceMethod("gamma"),
        dead=with_proved_zeros(dead, variances),
        warnings=warnings,
    )


def _tabulate(cost: Cost) -> _GateTable:
    # Half turns only change signs, which a second moment does not see.
    rotations = [
        rotation
        for rotation in reversed(cost.lowered.local_rotations)
        if rotation.angle.variable is not None or (rotation.quarter_turns or 0) % 2
    ]
    factors = [
        (q, r.axis.x >> q & 1, r.axis.z >> q & 1) for r in rotations for q in bits(r.axis.support)
    ]
    qubits, has_x, has_z = np.array(factors, np.int64).reshape(-1, 3).T
    parameters = np.array(
        [-1 if r.angle.variable is None else r.angle.variable for r in rotations], int
    )
    scales = np.array([r.angle.scale for r in rotations], float)
    starts = np.cumsum([0, *(r.axis.support.bit_count() for r in rotations)])
    blocks = np.repeat(np.arange(len(rotations)) // _BLOCK_GATES, np.diff(starts)).tolist()
    upcoming = [-1] * cost.lowered.circuit.qubit_count
    next_blocks = np.empty(len(factors), np.int64)
    for k, (qubit, _, _) in reversed(list(enumerate(factors))):
        next_blocks[k], upcoming[qubit] = upcoming[qubit], blocks[k]
    return _GateTable(
        starts,
        qubits.copy(),
        has_x.astype(bool),
        has_z.astype(bool),
        parameters,
        scales**2 * (parameters < cost.lowered.circuit.weight_count),
        np.array(upcoming, np.int64),
        next_blocks,
    )


def _allocate(
    terms: list[tuple[Pauli, float]], gates: _GateTable, qubit_count: int, sample_count: int
) -> list[_PathGroup]:
    """Gives each term paths in proportion to its weight, in groups of bounded length."""
    if not terms:
        return []
    weights = np.array([weight for _, weight in terms])
    shares = weights / weights.sum()
    lengths = [len(_cone(pauli, gates, qubit_count)[0]) + 1 for pauli, _ in terms]
    wanted = min(max(_WORDS_PER_TERM * len(terms), _MIN_WORDS), _MAX_UPDATES / (shares @ lengths))
    groups = []
    for (pauli, weight), share in zip(terms, shares, strict=True):
        words = max(round(sample_count * wanted * share), _MIN_TERM_WORDS)
        pieces = -(-words // _GROUP_WORDS)
        words //= pieces
        groups += [_PathGroup(pauli, weight / (64 * words * pieces), words)] * pieces
    return groups


def _cone(term: Pauli, gates: _GateTable, qubit_count: int) -> tuple[Integers, Integers]:
    """Returns the gates that a term's paths may anticommute with, and a row for each qubit."""
    reach = np.zeros((2, qubit_count), bool)
    reach[0, bit_positions(term.x)] = reach[1, bit_positions(term.z)] = True
    cone = np.empty(len(gates.parameters), np.int64)
    due = np.zeros(len(cone) // _BLOCK_GATES + 2, bool)  # The last stands for no block.
    due[gates.first_blocks[bit_positions(term.support)]] = True
    count = _trace_cone(gates, reach[0], reach[1], due, cone)
    return cone[:count], np.cumsum(reach.any(axis=0)) - 1


def _count_hits(
    group: _PathGroup, gates: _GateTable, qubit_count: int, generator: np.random.Generator
) -> _HitCounts:
    cone, rows = _cone(group.term, gates, qubit_count)
    random = cone[gates.parameters[cone] >= 0]
    factors = gates.factors[random]
    batch = min(max(_BATCH_COINS // (len(random) + 1), 1), _BATCH_WORDS)
    hits = np.zeros(len(random))
    totals, ends = np.empty((2, group.word_count))
    for start in range(0, group.word_count, batch):
        width = min(batch, group.word_count - start)
        x, z = np.zeros((2, rows[-1] + 1, width), np.uint64)
        x[rows[list(bits(group.term.x))]] = z[rows[list(bits(group.term.z))]] = ~np.uint64(0)
        coins = generator.bit_generator.random_raw((len(random), width))
        _walk(gates, cone, rows, x, z, coins, np.empty(width, np.uint64))
        diagonal = ~np.bitwise_or.reduce(x, axis=0)
        coins &= diagonal
        counted = np.bitwise_count(coins).astype(float)
        hits += counted.sum(axis=1)
        totals[start : start + width] = factors @ counted
        ends[start : start + width] = np.bitwise_count(diagonal)
    w = group.weight
    # One path can count for many parameters, so the total's spread is taken between words.
    spread = max(group.word_count * totals.var(ddof=1), factors**2 @ hits / 2)
    return _HitCounts(
        gates.parameters[random],
        np.array([w * factors * hits, (w * factors) ** 2 * hits, w * factors]),
        np.array([w * totals.sum(), w * w * spread, w * factors.sum()]),
        np.array([w * ends.sum(), w * w * ends.sum(), w]),
    )


def _gamma_intervals(counts: Floats) -> list[Estimate]:
    """Intervals for weighted sums of counts, by Fay and Feuer, Stat. Med. 16, 791 (1997)."""
    from scipy.special import gammaincinv  # Slow to import, and only wide circuits come here.

    def quantile(mean: Floats, variance: Floats, probability: float) -> Any:
        with np.errstate(all="ignore"):
            scale = variance / mean
            return np.where(mean > 0, gammaincinv(mean / scale, probability) * scale, 0).tolist()

    sums, variances, largest = counts
    lows = quantile(sums, variances, (1 - LEVEL) / 2)
    highs = quantile(sums + largest, variances + largest**2, (1 + LEVEL) / 2)
    return [
        Estimate(None if high and not value else value, low, high)
        for value, low, high in zip(sums.tolist(), lows, highs, strict=True)
    ]


@kernel
def _trace_cone(
    gates: _GateTable, may_have_x: Flags, may_have_z: Flags, due: Flags, cone: Integers
) -> int:
    starts, qubits, has_x, has_z, parameters, _, _, next_blocks = gates
    count = 0
    for block in range(len(due) - 1):
        if not due[block]:
            continue
        for gate in range(block * _BLOCK_GATES, min((block + 1) * _BLOCK_GATES, len(parameters))):
            reached = False
            for k in range(starts[gate], starts[gate + 1]):
                reached |= (has_x[k] & may_have_z[qubits[k]]) | (has_z[k] & may_have_x[qubits[k]])
            cone[count] = gate
            count += reached
            for k in range(starts[gate], starts[gate + 1]):
                may_have_x[qubits[k]] |= reached & has_x[k]
                may_have_z[qubits[k]] |= reached & has_z[k]
                due[next_blocks[k]] |= may_have_x[qubits[k]] | may_have_z[qubits[k]]
    return count


@kernel
def _walk(
    gates: _GateTable,
    cone: Integers,
    rows: Integers,
    x: Words,
    z: Words,
    coins: Words,
    moved: Words,
) -> None:
    """Advances the paths, and replaces each row of coins by the paths that anticommuted."""
    starts, qubits, has_x, has_z, parameters, _, _, _ = gates
    none, every = np.uint64(0), ~np.uint64(0)
    toss = 0
    for position in range(len(cone)):
        gate = cone[position]
        for word in range(len(moved)):
            moved[word] = none
        for k in range(starts[gate], starts[gate + 1]):
            row = rows[qubits[k]]
            if_x = every if has_x[k] else none
            if_z = every if has_z[k] else none
            for word in range(len(moved)):
                moved[word] ^= (z[row, word] & if_x) ^ (x[row, word] & if_z)
        if parameters[gate] >= 0:
            for word in range(len(moved)):
                coins[toss, word], moved[word] = moved[word], moved[word] & coins[toss, word]
            toss += 1
        for k in range(starts[gate], starts[gate + 1]):
            row = rows[qubits[k]]
            if_x = every if has_x[k] else none
            if_z = every if has_z[k] else none
            for word in range(len(moved)):
                x[row, word] ^= moved[word] & if_x
                z[row, word] ^= moved[word] & if_z


def _shortfall(statistics: GradientStatistics) -> str | None:
    mean = statistics.variance_mean
    return None if mean.high <= 1.2 * mean.low else "Too few Pauli paths counted."


ENGINE = GradientEngine(
    title="Path sampling",
    method="sampling",
    rank=30,
    number_kinds=("sampled",),
    obstacle=lambda problem: problem.pauli_class_obstacle,
    predicted_seconds=None,
    run=lambda problem, resources: sample_paths(
        problem.cost, problem.settings.sample_count, problem.settings.seed, resources
    ),
    reason=lambda problem: "Pauli paths cost less than statevectors this wide.",
    shortfall=_shortfall,
    progress_share=0.5,
)
