"""Records a script's simulations and trainings, and cuts short those that show nothing new."""

import contextlib
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, TypeVar

from qassay_engine.errors import QassayError
from qassay_frontends.random_states import RandomStates
from qassay_frontends.readings import CircuitReading
from qassay_frontends.watching import CircuitRun, FlatObjective, Simulation, TrainingKind
from qassay_runner.problems.functions import calls_in
from qassay_runner.problems.probing import (
    ProbedCall,
    ProbeSwitch,
    TrainsInside,
    any_result,
    is_number,
    quietly,
)
from qassay_runner.problems.reading import reason_for
from qassay_runner.problems.trainings import CallSite, Event, Rank, Trainings
from qassay_runner.problems.uses import CircuitUse
from qassay_runner.scripts.control_flow import ControlFlow
from qassay_runner.scripts.lookahead import Lookahead
from qassay_runner.scripts.running import Script

T = TypeVar("T")

_MAX_SIMULATED_QUBITS = 20
_MAX_USES = 200
_IDLE_TURNS = 3
# A loop of evaluations whose results may be needed, say as data, gets this long.
_PREPARING_SECONDS = 0.5
# One that draws random numbers gets longer, since the script may draw its problem next.
_DRAWING_SECONDS = 8
# One that may change its problem as it goes is stepped through for this long.
_CHANGING_TURNS, _CHANGING_SECONDS = 1000, 3
_LOSS_LIBRARIES = ("qiskit_machine_learning.",)
# Later minibatches are sought until the script has run this many simulations of its own.
_MAX_GATHERING_RUNS = 1500
_MADE_UP = "Simulations that are wide, noisy or meant for hardware were given made-up results."
_MADE_UP_MODEL = "A model that is slow to simulate gave the script made-up results."


class StopScript(BaseException):
    """Ends the script, or a reading that has no time left."""


@dataclass
class _LoopState:
    """A loop, from the end of its first iteration that runs a circuit."""

    last_line: int
    began: float = field(default_factory=time.monotonic)
    draws: RandomStates = field(default_factory=RandomStates)
    idle_turns: int = 0
    repeats: int = 0


class ScriptWatcher:
    """The `watching.Watcher` of one run.

    Args:
        wanted: The variable or the training's number that the request names, if any.
        inputs: The names or patterns that it marks as inputs.
        no_shortcuts: Whether to take no shortcut before the first training.

    Attributes:
        uses: The circuits run outside optimizers, in order.
        has_cut: Whether a training, a loop or a simulation was cut short.
        is_reading, is_stopping: Whether an objective is being read, or the script being ended.
    """

    def __init__(
        self, script: Script, wanted: str, inputs: Sequence[str], *, no_shortcuts: bool
    ) -> None:
        self.inputs = inputs
        self._no_shortcuts, self._script = no_shortcuts, script
        self._path, self._folder = str(script.path), f"{script.root}{os.sep}"
        self.switch, self.lookahead = ProbeSwitch(self._namespaces), Lookahead()
        self.control_flow = ControlFlow(self.lookahead)
        self.trainings = Trainings(self.switch, wanted)
        self.uses: dict[Hashable, CircuitUse] = {}
        self.activity = 0
        self.has_cut = self.is_reading = self.is_stopping = False
        self._events: Counter[Event] = Counter()
        # For each loop that is running, the number of trainings when it began.
        self._loops: dict[object, int] = {}
        self._outer_optimizers = 0

    @property
    def is_passive(self) -> bool:
        return self.switch.is_passive

    @property
    def is_probing(self) -> bool:
        return self.switch.probe is not None and not self.is_passive

    @property
    def is_listening(self) -> bool:
        """Whether calls are the script's own, and not those of a library or a probe."""
        return not (self.is_passive or self.switch.probe)

    @property
    def is_in_training_loop(self) -> bool:
        """Whether a loop that has trained is still going, and so may train something else."""
        return any(count < len(self.trainings) for count in self._loops.values())

    @property
    def _is_gathering(self) -> bool:
        """Whether a loop that trains a loss is still going, and may show more of its rows."""
        has_loss = any(one.problem and one.problem.as_loss for one in self.trainings[-1:])
        is_affordable = self._events["evaluation"] < _MAX_GATHERING_RUNS
        return has_loss and is_affordable and self.is_in_training_loop

    def is_users_file(self, filename: str) -> bool:
        return filename.startswith(self._folder) and "site-packages" not in filename

    def _namespaces(self) -> list[dict[str, Any]]:
        """Returns the globals of the user's modules, and of libraries that compute their losses."""
        found = {id(self._script.namespace): self._script.namespace}
        for name, module in list(sys.modules.items()):
            own = getattr(module, "__dict__", {})
            if name.startswith(_LOSS_LIBRARIES) or self.is_users_file(str(own.get("__file__"))):
                found[id(own)] = own
        return list(found.values())

    def users_frames(self, frame: FrameType | None = None) -> list[FrameType]:
        frame, found = frame or sys._getframe(1), []
        while frame:
            if self.is_users_file(frame.f_code.co_filename):
                found.append(frame)
            frame = frame.f_back
        return found

    def place(self, frames: Sequence[FrameType]) -> CallSite:
        own = (frame.f_lineno for frame in frames if frame.f_code.co_filename == self._path)
        return CallSite(next(own, None), tuple(frame.f_lineno for frame in frames))

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        self.is_reading = True
        try:
            with quietly():
                yield
        finally:
            self.is_reading = False

    def simulate(self, run: Callable[[], T], describe: Callable[[], Simulation]) -> T:
        if self.is_passive:
            return run()
        self.activity += 1
        answer: Callable[..., T] = self.switch.probe.answer if self.switch.probe else self._evaluate
        return self.switch.passively(lambda: answer(run, describe))

    def _evaluate(self, run: Callable[[], T], describe: Callable[[], Simulation]) -> T:
        try:
            with quietly():
                simulation = describe()
                self._note_use(simulation.evaluations)
        except Exception:  # The library reports a faulty call in its own words.
            return run()
        if simulation.build and self._may_make_up(simulation.evaluations):
            with contextlib.suppress(QassayError):  # It is too wide even for that.
                result: T = any_result(simulation)
                self.has_cut = True
                self._note_early(_MADE_UP)
                return result
        return run()

    def _may_make_up(self, evaluations: Sequence[CircuitRun]) -> bool:
        """Returns whether a simulation is in the way, and unlikely to shape the problem."""
        first = evaluations[0]
        is_idle = (
            self.trainings or first.is_stand_in or (first.named_values() and not self._no_shortcuts)
        )
        # PyTorch finds a step's weights through the results of the script's own forward pass.
        is_spare = self._is_gathering and "torch" not in sys.modules
        return is_spare or (bool(is_idle) and _is_slow(evaluations))

    def _note_use(self, evaluations: Sequence[CircuitRun]) -> None:
        frames, first = self.users_frames(), evaluations[0]
        size = first.qubit_count, first.gate_count
        key = tuple((frame.f_code, frame.f_lasti) for frame in frames), first.qubit_count
        is_new = key not in self.uses and len(self.uses) < _MAX_USES
        if is_new:
            self.uses[key] = CircuitUse(first.framework, "", self.place(frames))
        if use := self.uses.get(key):
            if is_new := size > use.size:
                use.size, use.calls = size, calls_in(frames)
                use.variables = dict(self._script.namespace)
            use.add(evaluations)
        self._events["new" if is_new else "evaluation"] += 1

    def show(self, framework: str, name: str, read: Callable[[], CircuitReading]) -> None:
        if self.is_listening and len(self.uses) < _MAX_USES:
            place = self.place(self.users_frames())
            self.uses[read] = CircuitUse(framework, name, place, model=read)

    def shorten(self, run: Callable[[], T], quick: Callable[[], tuple[T, bool]]) -> T:
        if not self.is_listening:
            return run()
        self._count("evaluation")
        try:
            result, is_made_up = self.switch.passively(quick)
        except Exception:  # The library reports a faulty call in its own words.
            return self.switch.passively(run)
        if is_made_up and self._no_shortcuts and not self.trainings:
            return self.switch.passively(run)
        if is_made_up:
            self.has_cut = True
            self._note_early(_MADE_UP_MODEL)
        return result

    def refuse(self, reason: str, run: Callable[[], T]) -> T:
        if self.is_listening:
            place = self.place(self.users_frames())
            self._count(self.trainings.note_unreadable(place, Rank.OPTIMIZED, reason))
        return self.switch.passively(run)

    def train(
        self,
        kind: TrainingKind,
        run: Callable[[], T],
        objective: Callable[[], FlatObjective],
        skip: Callable[[Any], T],
    ) -> T:
        if self.is_passive:
            return run()
        if self.switch.probe:
            raise TrainsInside
        is_moving = kind != "derivative"
        rank = Rank.OPTIMIZED if is_moving or self._outer_optimizers else Rank.DIFFERENTIATED
        frames, first = self.users_frames(), ProbedCall()
        try:
            found = objective()
        except QassayError as error:
            return self.refuse(reason_for(error), run)
        except Exception:  # The library reports a faulty call in its own words.
            return run()
        try:
            with quietly():
                value = self.switch.probing(first, lambda: found.call(found.start))
        except TrainsInside:
            return self._outer_training(found, skip) if is_moving else run()
        except Exception as error:
            if not first.was_asked:
                return run()
            # If the real call fails too, the script has not trained, and gets its own error.
            value = self.switch.passively(lambda: found.call(found.start))
            reason, seen = reason_for(error), first.evaluations
            event = self.trainings.note_unreadable(self.place(frames), rank, reason, seen)
        else:
            if not first.evaluations:
                return run()
            if not is_number(value):
                return self.switch.passively(run)
            with self.reading():
                place = self.place(frames)
                event = self.trainings.note(found, kind, rank, place, first.evaluations)
        if event == "batch" and not self._is_gathering:
            event = "repeat"
        self._count(event)
        is_spared = is_moving or event in ("repeat", "batch") or _is_slow(first.evaluations)
        if not is_spared and (self._may_act_on_gradient(frames) or not is_number(value)):
            return self.switch.passively(run)
        self.has_cut = True
        self.trainings.note_cut(found, kind)
        return skip(value)

    def _count(self, event: Event) -> None:
        self._events[event] += 1
        self.activity += 1

    def _may_act_on_gradient(self, frames: Sequence[FrameType]) -> bool:
        """Returns whether a later training may be chosen by the derivative being taken."""
        places = {training.place for training in self.trainings}
        return self.lookahead.may_train(frames) or bool(self._loops and len(places) > 1)

    def _outer_training(self, objective: FlatObjective, skip: Callable[[Any], T]) -> T:
        """Lets an optimizer's function run once, since what is read is the training inside it."""
        self._outer_optimizers += 1
        try:
            return skip(objective.call(objective.start))
        finally:
            self._outer_optimizers -= 1

    def script_loop(self, items: Iterable[T], last_line: int) -> Iterable[T]:
        return self.loop(items, last_line) if self.is_listening else items

    def loop(self, items: Iterable[T], last_line: int = 0) -> Iterator[T]:
        if not self.is_listening:
            yield from items
            return
        before, activity, state = dict(self._events), self.activity, None
        token = object()
        self._loops[token] = len(self.trainings)
        try:
            for item in items:
                yield item
                if self.is_stopping:
                    raise StopScript
                if self.activity == activity:
                    continue
                state = state or _LoopState(last_line)
                turn = self._events - Counter(before)
                before, activity = dict(self._events), self.activity
                state.idle_turns = 0 if turn["new"] or turn["batch"] else state.idle_turns + 1
                if turn["new"] and state.repeats:
                    self.trainings[-1].is_later_stage = True
                if state.idle_turns and self._should_end(turn, state):
                    self.has_cut = True
                    state.draws.restore()  # What follows must not depend on when this ended.
                    return
        finally:
            del self._loops[token]

    def _should_end(self, turn: Counter[Event], loop: _LoopState) -> bool:
        """Returns whether a loop, whose last iteration showed nothing new, should end."""
        if turn["repeat"] and not turn["variant"]:
            return not self._may_change(loop)
        if loop.idle_turns < _IDLE_TURNS:
            return False
        if self._is_gathering:  # The rows that are seen must not depend on the clock.
            return False
        seconds, frames = time.monotonic() - loop.began, self.users_frames()
        if not self.lookahead.may_train(frames, loop.last_line):
            # An inner loop may be making one step's gradient.
            return len(self._loops) == 1 or seconds > _PREPARING_SECONDS
        if turn["variant"] or (self._no_shortcuts and not self.trainings):
            return False
        if seconds < _PREPARING_SECONDS or (seconds < _DRAWING_SECONDS and loop.draws.have_moved()):
            return False
        place = self._script.place(self.place(frames).line)
        self._note_early(f"A loop of simulations{place} was cut short before the script trained.")
        return True

    def _may_change(self, loop: _LoopState) -> bool:
        """Returns whether a loop that repeats a training should go on, as it may change it."""
        frames, training = self.users_frames(), self.trainings[-1]
        line = frames and loop.last_line and self.control_flow.changing_line(frames[0])
        if not line or training.reason:
            return False
        loop.repeats += 1
        has_time = time.monotonic() - loop.began < _CHANGING_SECONDS
        # A change that waits for the cost to fall never comes, so the warning always stays.
        training.changing_line = line
        return has_time and loop.repeats < _CHANGING_TURNS and not training.is_sweep

    def _note_early(self, sentence: str) -> None:
        """Tells of a shortcut that may have changed what the script went on to train."""
        if not self.trainings and sentence not in self._script.notes:
            self._script.notes.append(sentence)


def _is_slow(evaluations: Iterable[CircuitRun]) -> bool:
    return any(one.is_costly or one.qubit_count > _MAX_SIMULATED_QUBITS for one in evaluations)
