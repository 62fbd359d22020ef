"""Records each distinct training of a script, and recognises its repeats."""

import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.errors import QassayError
from qassay_frontends.watching import CircuitRun, FlatObjective, MeanReadout, TrainingKind
from qassay_frontends.weights import nudged
from qassay_runner.problems.angles import shape_of
from qassay_runner.problems.costs import some_value
from qassay_runner.problems.losses.reading import CHANGES
from qassay_runner.problems.probing import Prober, ProbeSwitch, TrainsInside, number
from qassay_runner.problems.problem import ScriptProblem
from qassay_runner.problems.reading import read_objective, reason_for

Event = Literal["new", "repeat", "batch", "variant", "evaluation"]
"""A new training or use; a repeated step; a step on other rows; another circuit's derivative; or a
plain simulation."""

# A loop over bond lengths or graphs trains one ansatz many times, so only the first few are read.
_MAX_SWEEP_TURNS = 3
_MAX_TRAININGS = 64
_COMPARED_EVALUATIONS = 4
TOO_SLOW = "has a cost that takes too long to read"
_DEPENDS = "builds this cost on the result of an earlier training, which was cut short"


class Rank(IntEnum):
    """How strong the evidence is that a training is the script's main one."""

    EVALUATED = 0
    COMPUTED = 1  # It was evaluated by a function of the user's.
    MODELLED = 2  # A library's model holds it.
    REPEATED = 3  # It was evaluated again and again.
    DIFFERENTIATED = 4
    DESCENDED = 5  # It was differentiated again and again.
    OPTIMIZED = 6


class CallSite(NamedTuple):
    """Where a script is: the innermost line of its own file, and the line of each of its calls."""

    line: int | None
    stack: tuple[int, ...]


@dataclass
class SeenTraining:
    """One thing that a script hands to an optimizer or a derivative, or computes by itself.

    Attributes:
        size: Its weights and its qubits.
        sources: The script's circuits that it runs, each with its framework.
        problem: Unset if it was not read, or if its circuit cannot be.
        reason: Why its cost cannot be taken, as words to follow `The script`.
        error: Why its circuit cannot be read.
        is_repeated: Whether the script came back to it.
        is_sweep: Whether a loop over others like it was cut short.
        is_dependent: Whether it uses the result of an earlier one that was cut short.
        is_later_stage: Whether a loop turned to it from another, after many steps.
        is_by_hand: Whether it is a loss that the script calls again and again, with no optimizer.
        noise: Names the noise that its simulator adds, if any.
        changing_line: Where its loop may change it, in a turn that was not reached.
    """

    name: str
    place: CallSite
    rank: Rank
    size: tuple[int, int]
    sources: list[tuple[str, Any]] = field(default_factory=list)
    problem: ScriptProblem | None = None
    reason: str = ""
    error: QassayError | None = None
    is_repeated: bool = False
    is_sweep: bool = False
    is_dependent: bool = False
    is_later_stage: bool = False
    is_by_hand: bool = False
    noise: str = ""
    changing_line: int | None = None

    @property
    def site(self) -> Hashable:
        return self.place.stack, self.size


class _Fingerprint(NamedTuple):
    """Hashes of an objective's gates and of its whole problem, with its circuits' numbers."""

    shape: Hashable
    content: Hashable
    numbers: Sequence[float] = ()


class Trainings(list[SeenTraining]):
    """A script's trainings, in order.

    Attributes:
        last_added: When one was last added or read.
        on_added: Is called as one is added.
    """

    def __init__(self, switch: ProbeSwitch, wanted: str) -> None:
        """`wanted` is the variable or the training's number that the request names, if any."""
        super().__init__()
        self._switch, self._wanted = switch, wanted
        self._by_content: dict[Hashable, SeenTraining] = {}
        self._shapes: set[Hashable] = set()
        self._results: deque[Floats] = deque(maxlen=_MAX_TRAININGS)
        self._is_misled = False
        self.last_added = 0.0
        self.on_added: Callable[[], object] = tuple

    def note_cut(self, objective: FlatObjective, kind: TrainingKind) -> None:
        """Remembers the weights that a training was left at, to know them in a later circuit."""
        result = objective.start if kind == "derivative" else nudged(objective.start)
        if (result != result.round(4)).all():  # Round numbers could be any circuit's own.
            self._results.append(result)

    def note_unreadable(
        self, place: CallSite, rank: Rank, reason: str, seen: Sequence[CircuitRun] = ()
    ) -> Event:
        if any(training.place == place for training in self):
            return "repeat"
        # Its size is unknown, so it counts as large as any before it.
        size = max((training.size for training in self), default=(0, 0))
        sources = [(one.framework, one.source) for one in seen[-1:]]
        self._add(
            SeenTraining("", place, rank, size, sources, reason=reason, noise=_noise_of(seen))
        )
        return "new"

    def note(
        self,
        objective: FlatObjective,
        kind: TrainingKind,
        rank: Rank,
        place: CallSite,
        seen: list[CircuitRun],
    ) -> Event:
        """Reads a training if it is new. `seen` is what it evaluates at its start."""
        size = len(objective.start), max(one.qubit_count for one in seen)
        training = SeenTraining(objective.name, place, rank, size, noise=_noise_of(seen))
        try:
            prober = Prober(self._switch, objective)
            found = _fingerprint(prober)
        except Exception as error:
            prober, found = None, _Fingerprint(None, training.site)
            training.reason = reason_for(error)
        is_known = found.content in self._by_content
        if event := self._as_repeat(training, found, kind):
            if prober and not is_known and self._add_batch(training, prober, kind):
                return "batch"
            return event
        training.sources = list({id(e.source): (e.framework, e.source) for e in seen}.values())
        training.is_dependent = self._is_misled or self._holds_a_result(found.numbers)
        # The script may choose what it trains next by such a derivative.
        self._is_misled |= training.is_dependent and kind == "derivative"
        self._by_content[found.content] = training
        self._add(training)
        if prober and (not self._wanted.isdecimal() or int(self._wanted) == len(self)):
            _read(training, prober)
        if training.is_dependent:
            training.reason = _DEPENDS
            if training.problem:
                training.problem.as_loss = None
        self.last_added = time.monotonic()
        return "new"

    def _as_repeat(
        self, training: SeenTraining, found: _Fingerprint, kind: TrainingKind
    ) -> Event | None:
        """Returns what a call is if it is nothing new, and records what it adds."""
        has_same_gates = (training.site, found.shape) in self._shapes
        self._shapes.add((training.site, found.shape))
        earlier = [other for other in self if other.site == training.site]
        if known := self._by_content.get(found.content):
            earlier, known.is_repeated = [known], True
        elif has_same_gates and kind != "minimizer" and earlier and not earlier[-1].is_repeated:
            earlier[-1].reason = earlier[-1].reason or CHANGES
        elif len(earlier) >= _MAX_SWEEP_TURNS or len(self) >= _MAX_TRAININGS:
            for other in earlier:
                other.is_sweep = True
        elif not (earlier and earlier[-1].reason):
            return None
        is_descent = has_same_gates and training.rank is Rank.DIFFERENTIATED
        for other in earlier:
            other.rank = max(other.rank, Rank.DESCENDED if is_descent else training.rank)
        return "repeat" if has_same_gates or kind != "derivative" else "variant"

    def _add_batch(self, step: SeenTraining, prober: Prober, kind: TrainingKind) -> bool:
        """Gives a step's rows to any loss at its place, and returns whether to look for more."""
        earlier = next((other for other in reversed(self) if other.site == step.site), None)
        if not (earlier and earlier.problem and earlier.problem.as_loss):
            return False
        if kind == "minimizer":
            earlier.is_sweep = True
            return False
        try:
            return earlier.problem.as_loss.add_batch(prober)
        except Exception:
            earlier.problem.as_loss, earlier.reason = None, CHANGES
            return False
        finally:
            self.last_added = time.monotonic()

    def _holds_a_result(self, numbers: Sequence[float]) -> bool:
        sizes = np.sort(np.abs([*numbers, np.inf]))
        for result in map(np.abs, self._results):
            if (sizes[np.searchsorted(sizes, result - 1e-6)] <= result + 1e-6).all():
                return True
        return False

    def _add(self, training: SeenTraining) -> None:
        self.append(training)
        self.last_added = time.monotonic()
        self.on_added()


def _noise_of(evaluations: Sequence[CircuitRun]) -> str:
    return next(filter(None, (one.noise for one in evaluations)), "")


def _read(training: SeenTraining, prober: Prober) -> None:
    training.reason = TOO_SLOW  # This stays if time runs out.
    try:
        training.problem, training.reason = read_objective(prober)
    except TrainsInside:
        training.reason = "has a cost that trains something else at some weights"
    except Exception as error:
        training.reason = reason_for(error)
        if isinstance(error, QassayError) and error.code != "unsupported_cost":
            training.error = error


def _mixture_of(prober: Prober) -> str:
    """Returns the cost at readouts that all differ, which shows how it weights them."""
    draws = np.random.default_rng(0)
    try:
        values = [some_value(one.readout, draws) for one in prober.evaluations]
        return repr(prober.value(values, prober.point + 1 / 8))
    except Exception:  # Reading it gives the reason.
        return ""


def _fingerprint(prober: Prober) -> _Fingerprint:
    shapes, contents, numbers = [], [], []
    evaluations = prober.evaluations
    for evaluation in [*evaluations[:-1][:_COMPARED_EVALUATIONS], evaluations[-1]]:
        (shape, own), readout = shape_of(evaluation.bound()), evaluation.readout
        measured = readout.observable() if isinstance(readout, MeanReadout) else readout
        shapes.append(shape)
        contents.append((shape, measured, evaluation.noise))
        numbers += own.tolist()
    content = number(prober.result), _mixture_of(prober), len(evaluations), *contents, *numbers
    return _Fingerprint(hash(tuple(shapes)), hash(content), numbers)
