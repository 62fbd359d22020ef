"""Exact variances in the Pauli class, from one backward and one forward pass.

On a reduced circuit no two distinct strings are correlated, so E[C²] is the weight that ends
on the identity when each term starts with its squared coefficient, and each rotation about P
shares the weight of an anticommuting Q evenly with PQ. Var[∂C/∂θ] counts only the weight that
anticommuted with θ's rotation. The backward pass finds the weights; the forward pass finds
each string's chance of ending on the identity. A Pauli channel multiplies a string's weight by its
squared eigenvalue.
"""

from collections import defaultdict
from collections.abc import Iterator
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats, Words
from qassay_engine.bit_matrix import bit_positions, mask_of
from qassay_engine.circuit import CHANNEL
from qassay_engine.cost import Cost, ReducedCost
from qassay_engine.gradients.damping import DampedCost, as_damped
from qassay_engine.gradients.frontier import DampingRecord, Frontier, MergeRecord, RotationRecord
from qassay_engine.gradients.interface import GaveUpError, GradientEngine, GradientProblem
from qassay_engine.gradients.pauli_class import structurally_dead, with_proved_zeros
from qassay_engine.gradients.result import Estimate, GradientStatistics, Truncation
from qassay_engine.lowering import Rotation
from qassay_engine.pauli import Pauli, bits
from qassay_engine.reduction import Damping, below, in_time_order
from qassay_engine.resources import Resources

# Below this, floats lose digits to underflow, so only a bound is given.
_TINY = 1e-290
_TAPE_BYTES_PER_ROW = 6
_FRONTIER_BYTES_PER_WORD = 100
# A channel costs a row about this many times less than a rotation does.
_DAMPINGS_PER_ROTATION = 3
# A hopeless propagation shows itself within one of this many parts of its work.
_TRIAL_PARTS = 16

# The values carried forward for each row: bounds on its chance of ending on the identity,
# and whether that chance may be above 0, which cannot underflow.
_ENDED = np.ones((3, 1))
_NEVER = np.zeros((3, 1))
_UNKNOWN = np.array([[0.0], [1.0], [1.0]])


class PropagationLimits(NamedTuple):
    """Limits on a propagation. They count rows and not seconds, so that results repeat.

    Attributes:
        rows: The most strings to hold at once.
        work: The most rows to visit in all, summed over rotations.
        exact: Whether to raise `GaveUpError` in place of discarding weight.
    """

    rows: int
    work: int
    exact: bool


_EXACT_LIMITS = PropagationLimits(rows=500_000, work=60_000_000, exact=True)
_BOUNDED_LIMITS = PropagationLimits(rows=2_000_000, work=200_000_000, exact=False)


class _LevelSteps(NamedTuple):
    """Terms join the frontier, steps apply from last to first, then a qubit retires.

    Each step comes with its axis or its probes, packed into slots.
    """

    terms: list[int]
    weights: list[float]
    steps: list[tuple[list[int], Rotation | Damping]]
    retiring_slot: int


class _TapeEntry(NamedTuple):
    """A step of the backward pass. It holds the rotation, or the weights of terms that joined."""

    record: RotationRecord | MergeRecord | DampingRecord
    rotation: Rotation | None = None
    discarded_before: float = 0.0
    joined: Floats | None = None


def propagate(
    cost: Cost | DampedCost, limits: PropagationLimits, resources: Resources
) -> GradientStatistics:
    """Returns exact or bounded statistics for a circuit in the Pauli class.

    Raises:
        GaveUpError: It passed limits that are `exact`, or the noise leaves terms correlated.
    """
    damped = as_damped(cost)
    if limits.exact and damped.channels:
        _try_without_noise(damped, limits, resources.between(0, 0))
    if (whole := damped.reduced) is None:
        raise GaveUpError("the noise damps two terms differently that read alike without it")
    levels, word_count = _schedule(whole)
    backward = _BackwardPass(levels, word_count, limits, resources)
    dead = structurally_dead(damped.gates_alone)
    bounds = np.zeros((len(damped.gates_alone.circuit.parameters), 3))
    total_weight = sum(c * c for c in whole.observable.values())
    for rotation in damped.gates_alone.whole.reduced.rotations:
        # These are the bounds of a rotation that was never reached.
        bounds[rotation.angle.variable] = 0, rotation.angle.scale**2 * total_weight, 1
    cost_bounds = _forward_pass(backward, bounds)
    bounds = bounds[: len(dead)]

    variances = [_estimate(*row) for row in bounds.tolist()]
    low, high, _ = bounds.mean(axis=0).tolist()
    mean = _estimate(low, high, bounds[:, 2].max())
    known = backward.complete and all(v.value is not None or v.high <= _TINY for v in variances)
    mean = mean if known else mean._replace(value=None)
    return GradientStatistics(
        engine="pauli_propagation",
        number_kind="exact" if backward.complete and not backward.discarded else "bounded",
        variances=variances,
        variance_mean=mean,
        means=np.zeros(len(dead)),
        cost_mean=whole.constant,
        cost_variance=_estimate(*cost_bounds.tolist()),
        norm_rms=None if mean.value is None else sqrt(mean.value * len(dead)),
        dead=with_proved_zeros(dead, variances),
        truncation=Truncation(backward.complete, backward.peak_rows, backward.discarded),
    )


def _try_without_noise(cost: DampedCost, limits: PropagationLimits, resources: Resources) -> None:
    """Gives up early if the gates alone would, as the channels take long to reduce."""
    # Only a channel that removes strings could make the propagation cheaper.
    if all(channel.eigenvalues.all() for channel in cost.channels):
        levels, word_count = _schedule(cost.gates_alone.whole)
        _BackwardPass(levels, word_count, limits, resources, trial_work=limits.work / _TRIAL_PARTS)


def _estimate(low: float, high: float, possible: float) -> Estimate:
    if possible and high < _TINY:
        return Estimate(None, 0.0, _TINY)
    return Estimate(low if high <= 2 * low else None, low, high)


def _schedule(part: ReducedCost) -> tuple[list[_LevelSteps], int]:
    """Returns the levels from the top down, with qubits packed into slots that get reused."""
    reduced = part.reduced
    terms, rotations, dampings = defaultdict(list), defaultdict(list), defaultdict(list)
    for pauli, coefficient in part.observable.items():
        terms[reduced.level_of(pauli)].append((pauli, coefficient**2))
    for level, rotation in zip(reduced.levels, reduced.rotations, strict=True):
        rotations[level].append(rotation)
    for level, damping in reduced.dampings:
        dampings[level].append(damping)
    slots = _QubitSlots(reduced.qubit_count)
    levels = []
    for level in range(reduced.qubit_count, 0, -1):
        joining = [slots.pack(below(pauli, level)) for pauli, _ in terms[level]]
        steps = [
            (list(map(slots.pack, step.probes if isinstance(step, Damping) else [step.axis])), step)
            for step in reversed(in_time_order(rotations[level], dampings[level]))
        ]
        weights = [weight for _, weight in terms[level]]
        levels.append(_LevelSteps(joining, weights, steps, slots.release(level - 1)))
    return levels, slots.count // 32 + 1


class _QubitSlots:
    """Gives each qubit a slot from its first use until it retires."""

    def __init__(self, qubit_count: int) -> None:
        self.count = 0
        self._slot_of = np.zeros(qubit_count, np.intp)
        self._seen = 0
        self._free: list[int] = []

    def pack(self, pauli: Pauli) -> int:
        """Returns a string with slot s's X bit at 2s and its Z bit at 2s + 1."""
        for qubit in bits(pauli.support & ~self._seen):
            if not self._free:
                self._free.append(self.count)
                self.count += 1
            self._slot_of[qubit] = self._free.pop()
        self._seen |= pauli.support
        flags = np.zeros((self.count, 2), bool)
        for column, mask in enumerate(pauli):
            flags[:, column][self._slot_of[bit_positions(mask)]] = True
        return mask_of(flags)

    def release(self, qubit: int) -> int:
        """Frees a qubit's slot, and returns it."""
        self._free.append(int(self._slot_of[qubit]))
        return self._free[-1]


class _BackwardPass:
    """Carries the terms to the circuit's start, and records each step on a tape.

    It simply stops after `trial_work`, and is then of no use but for not having given up.
    """

    def __init__(
        self,
        levels: list[_LevelSteps],
        word_count: int,
        limits: PropagationLimits,
        resources: Resources,
        trial_work: float = inf,
    ) -> None:
        self.tape: list[_TapeEntry] = []
        self.frontier = Frontier(word_count)
        self.complete = True
        self.peak_rows = 0
        self.discarded = 0.0
        self.unjoined = 0.0
        self._word_count = word_count
        self._limits = limits._replace(rows=limits.rows // word_count)
        total = sum(_effort(step) for level in levels for _, step in level.steps)
        work = done = 0.0
        for level_index, effort, sure_effort in self._steps(levels):
            rows = len(self.frontier)
            done += effort
            work += effort * rows * word_count
            self.peak_rows = max(self.peak_rows, rows)
            held = work * _TAPE_BYTES_PER_ROW + rows * word_count * _FRONTIER_BYTES_PER_WORD
            lacks_memory = held > resources.memory_bytes
            resources.progress(0.8 * done / total, "Propagating Pauli strings")
            if limits.exact:
                self._check_exact(work, total - done, sure_effort, lacks_memory)
                if work > trial_work:
                    return
            elif work > limits.work or lacks_memory:
                self.complete = False
                self.unjoined = sum(sum(level.weights) for level in levels[level_index + 1 :])
                self.discarded += self.unjoined + float(self.frontier.weights.sum())
                return
            elif rows > self._limits.rows:
                self._discard_lightest()

    def _steps(self, levels: list[_LevelSteps]) -> Iterator[tuple[int, float, float]]:
        """Advances by one step at a time.

        It yields the index of its level, its effort, and that of the next steps in which the rows
        cannot fall.
        """
        for index, level in enumerate(levels):
            if level.terms:
                weights = np.array(level.weights)
                strings = np.array([self._words(term) for term in level.terms]).T
                self.tape.append(_TapeEntry(self.frontier.add(strings, weights), joined=weights))
            sure_efforts = _efforts_before_a_fall([step for _, step in level.steps])
            for (strings_of_step, step), sure_effort in zip(level.steps, sure_efforts, strict=True):
                if isinstance(step, Damping):
                    self._damp(strings_of_step, step.eigenvalues)
                else:
                    record = self.frontier.rotate(self._words(strings_of_step[0]))
                    self.tape.append(_TapeEntry(record, step, self.discarded))
                yield index, _effort(step), sure_effort
            self.tape.append(_TapeEntry(self.frontier.retire(level.retiring_slot)))

    def _damp(self, probes: list[int], eigenvalues: Floats) -> None:
        record = self.frontier.damp(list(map(self._words, probes)), eigenvalues**2)
        self.tape.append(_TapeEntry(record))
        if not eigenvalues.all():
            self.tape.append(_TapeEntry(self.frontier.keep(eigenvalues[record.indices] != 0)))

    def _check_exact(
        self, work: float, effort_left: float, sure_effort: float, lacks_memory: bool
    ) -> None:
        if lacks_memory:
            raise GaveUpError("it needs more memory than is available")
        if len(self.frontier) > self._limits.rows:
            raise GaveUpError(f"it needs more than {self._limits.rows:,} Pauli strings at once")
        # Rows fall as qubits retire, so only a quarter of the effort after that is counted.
        effort = sure_effort + (effort_left - sure_effort) / 4
        ahead = len(self.frontier) * self._word_count * effort
        if work + ahead > self._limits.work:
            raise GaveUpError(f"it would take over {self._limits.work:,} string updates")

    def _discard_lightest(self) -> None:
        weights = self.frontier.weights
        # Going well under the limit spares a sort at every rotation.
        merge = self.frontier.keep_heaviest(self._limits.rows * 3 // 4)
        self.discarded += float(weights[merge.targets < 0].sum())
        self.tape.append(_TapeEntry(merge))

    def _words(self, packed: int) -> Words:
        return np.frombuffer(packed.to_bytes(8 * self._word_count, "little"), "<u8")


def _effort(step: Rotation | Damping) -> float:
    """Returns what a step costs each row, counted in rotations."""
    return 1 / _DAMPINGS_PER_ROTATION if isinstance(step, Damping) else 1


def _efforts_before_a_fall(steps: list[Rotation | Damping]) -> list[float]:
    """Returns for each of a level's steps the effort of those after it that keep every row."""
    efforts, effort = [], 0.0
    for step in reversed(steps):
        efforts.append(effort)
        removes_rows = isinstance(step, Damping) and not step.eigenvalues.all()
        effort = 0.0 if removes_rows else effort + _effort(step)
    return efforts[::-1]


def _forward_pass(backward: _BackwardPass, bounds: Floats) -> Floats:
    """Fills in bounds[parameter] for the rotations reached, and returns the cost variance's."""
    values = np.repeat(_ENDED if backward.complete else _UNKNOWN, len(backward.frontier), axis=1)
    cost_bounds: Floats = _UNKNOWN[:, 0] * backward.unjoined
    while backward.tape:
        record, rotation, discarded_before, joined = backward.tape.pop()
        if isinstance(record, DampingRecord):
            values[:2] *= record.factors.take(record.indices)
            continue
        if isinstance(record, MergeRecord):
            gone = _UNKNOWN if record.discarded else _NEVER
            values = np.hstack([values, gone]).take(record.targets, axis=1)
            if joined is not None:
                values, added = np.split(values, [values.shape[1] - len(joined)], axis=1)
                cost_bounds += added @ joined
            continue
        assert rotation is not None
        pair_count = len(record.shared_weights)
        start = values.shape[1] - 2 * pair_count
        sums = values[:, start : start + pair_count] + values[:, start + pair_count :]
        low, high = (sums[:2] @ record.shared_weights + [0, discarded_before]).tolist()
        factor = rotation.angle.scale**2
        bounds[rotation.angle.variable] = factor * low, factor * high, sums[2].any() or high > 0
        sums[:2] /= 2
        np.minimum(sums[2], 1, out=sums[2])
        sources = np.empty(len(record.anticommuting), np.intp)
        sources[~record.anticommuting] = np.arange(start)
        sources[record.anticommuting] = start + record.pairs
        values = np.hstack([values[:, :start], sums]).take(sources, axis=1)
    return cost_bounds


def _run(problem: GradientProblem, resources: Resources) -> GradientStatistics:
    limits = _BOUNDED_LIMITS if problem.settings.method == "ppe" else _EXACT_LIMITS
    return propagate(problem.pauli_class_cost, limits, resources)


def _reason(problem: GradientProblem) -> str:
    if problem.settings.method == "ppe":
        return "Pauli propagation was asked for."
    return "The circuit is in the Pauli class, and the exact answer is cheap."


ENGINE = GradientEngine(
    title="Exact propagation",
    method="ppe",
    rank=10,
    number_kinds=("exact", "bounded"),
    obstacle=lambda problem: problem.pauli_class_obstacle,
    predicted_seconds=None,
    run=_run,
    reason=_reason,
    progress_share=0.2,
    in_pauli_class=True,
    extra_operations=(CHANNEL,),
)
