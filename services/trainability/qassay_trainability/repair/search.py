"""Tries each kind of repair: chooses a change on one seed, and checks it on a fresh one."""

import asyncio
import hashlib
import itertools
import math
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from qassay.v1.gradients_pb2 import INIT_UNIFORM
from qassay.v1.repair_pb2 import Repair, RepairChange, RepairEvidence, RepairResult
from qassay_engine.errors import QassayError
from qassay_engine.wording import shots_text
from qassay_trainability.repair import judging
from qassay_trainability.repair.proposals import KINDS, Proposer
from qassay_trainability.repair.trials import UNCHANGED, Schedule, Trials, add_training
from qassay_trainability.size_search import SERVER_CODES

_Result = TypeVar("_Result")

_CHOOSING_DRAWS, _CHECKING_DRAWS = 16, 64
# These are shares of the time limit: what a training should take, and what any one step may.
_TRAINING_SHARE, _STEP_SHARE = 0.1, 0.35
_SHORTER_SCHEDULES = Schedule(300, 8), Schedule(150, 8), Schedule(100, 6), Schedule(50, 4)
# With this many repairs that leave healthy gradients, the kinds that take stages are not tried.
_ENOUGH = 2


class RepairSearch:
    """One search. Its `result` is whole at every moment, so it may be cancelled at any.

    Args:
        seconds: The time limit, which sets the length of the trainings. The caller enforces it.
        say: Is told what the search is doing.
    """

    def __init__(
        self,
        trials: Trials,
        offered: Sequence[RepairChange],
        seconds: float,
        thread_count: int,
        say: Callable[[str], None],
    ) -> None:
        self._trials, self._offered, self._seconds, self._say = trials, offered, seconds, say
        self._thread_count = thread_count
        self._settings = trials.original.task.settings
        self._seeds = map(self._seed_number, itertools.count())
        self._schedule: Schedule | None = None
        self._too_slow: set[str] = set()
        self._checked: dict[str, Repair] = {}
        self.result = RepairResult(cut_short=True)

    async def run(self) -> None:
        """Raises whatever stops the ansatz's own gradients."""
        trials, result, settings = self._trials, self.result, self._settings
        self._say("Measuring the gradients as they are")
        found = await trials.gradients(
            UNCHANGED, settings.seed, settings.sample_count, self._seconds
        )
        result.before.CopyFrom(await trials.evidence(UNCHANGED, found))
        if found.finding.startswith("Gradients are healthy"):
            result.verdict, result.cut_short = "healthy", False
            result.finding = (
                "This ansatz needs no repair at this size: a derivative takes about "
                f"{shots_text(result.before.shots)} shots. To see whether that lasts as it widens, "
                "analyse its scaling."
            )
            result.notes.extend(["So no offered start was tried."] if self._offered else [])
            return
        choosing_seed = next(self._seeds)
        proposer = Proposer(trials, found, choosing_seed, self._offered)
        is_narrow = settings.init != INIT_UNIFORM and not settings.initialization.HasField("range")
        noise = trials.original.reading.provenance.noise.clause
        result.causes.extend(
            judging.causes(found, is_global=proposer.is_global, is_narrow=is_narrow, noise=noise)
        )
        if dead := len(proposer.dead_weights):
            result.causes.append(f"{dead:,} of {len(found.per_parameter):,} weights with no effect")
        self._conclude()
        await self._attempt("Training as it is", self._train_original())
        await self._try_kinds(proposer, choosing_seed)
        if not proposer.can_change_circuit:
            result.notes.append(
                "No rewritten circuit was tried, since OpenQASM and a command's options cannot "
                "carry this problem's data, noise or observable."
            )
        result.cut_short = False
        self._conclude()

    async def _try_kinds(self, proposer: Proposer, choosing_seed: int) -> None:
        """Checks the best of each kind, and then the next best of those that failed."""
        waiting: list[list[Repair]] = []
        # On a circuit that is too large to train, narrow starts are slow and fewer layers are not.
        kinds = sorted(KINDS.items(), key=lambda k: k[0] == "narrow_start" and not self._schedule)
        for is_staged in (False, True):
            for name, kind in kinds:
                if kind.is_staged != is_staged or (is_staged and self._cure_count >= _ENOUGH):
                    continue
                proposals = await self._attempt(f"Preparing {kind.title}", kind.propose(proposer))
                if ranked := await self._choose(name, proposals or [], choosing_seed):
                    count = len(ranked) if kind.is_offered else 1
                    for repair in ranked[:count]:
                        await self._check(repair)
                    waiting.append(ranked[count:])
        while self._cure_count < _ENOUGH and (
            waiting := [rest for rest in waiting if rest and self._is_open(rest[0].kind)]
        ):
            for rest in waiting:
                await self._check(rest.pop(0))

    def _is_open(self, kind: str) -> bool:
        return kind not in self._checked or judging.rank(self._checked[kind])[0] > 1

    @property
    def _cure_count(self) -> int:
        return sum(map(judging.is_cured, self._checked.values()))

    async def _choose(self, name: str, proposals: list[Repair], seed: int) -> list[Repair]:
        """Returns those that seem to need fewer shots, the fewest first."""
        kind, slots = KINDS[name], asyncio.Semaphore(self._thread_count)
        shots: dict[int, float] = {}

        async def measure(place: int) -> None:
            activity = f"Trying offer {place + 1}" if kind.is_offered else f"Trying {kind.title}"
            async with slots:
                if activity in self._too_slow:
                    return
                measuring = self._measure(proposals[place].change, seed, _CHOOSING_DRAWS)
                found = await self._attempt(activity, measuring)
            if found and (found.HasField("shots") or kind.is_offered):
                proposals[place].kind, shots[place] = name, judging.fewest_shots(found)

        await asyncio.gather(*map(measure, range(len(proposals))))
        most = judging.fewest_shots(self.result.before)
        kept = [place for place in shots if shots[place] < most or kind.is_always_shown]
        if shots and not kept:
            self.result.notes.append(f"With {kind.title}, a derivative takes no fewer shots.")
        return [proposals[place] for place in sorted(sorted(kept), key=shots.__getitem__)]

    async def _check(self, repair: Repair) -> None:
        """Measures a change on a seed that nothing has used, and keeps the best of its kind."""
        kind = KINDS[repair.kind]
        await self._attempt(f"Checking {kind.title}", self._fill_in(repair))
        key = repair.description if kind.is_offered else repair.kind
        earlier = self._checked.get(key)
        if not repair.outcome or (earlier and judging.rank(earlier) <= judging.rank(repair)):
            return
        self._checked[key] = repair
        self._conclude()
        if repair.outcome in ("verified", "gradients_only"):
            asking = self._trials.step("easy_method", repair.change, repair.after.seed)
            if method := await self._attempt("Looking for a quick classical method", asking):
                repair.easy_method = method
                self._conclude()

    async def _fill_in(self, repair: Repair) -> None:
        change, before, seed = repair.change, self.result.before, next(self._seeds)
        repair.after.CopyFrom(await self._measure(change, seed, _CHECKING_DRAWS))
        if repair.after.HasField("shots") and before.HasField("shots_ci95"):
            repair.shot_ratio = judging.fewest_shots(before) / repair.after.shots
        if not judging.needs_fewer_shots(repair.after, before):
            repair.outcome = "no_fewer_shots"
            return
        repair.outcome = "gradients_only"
        if self._schedule:
            run = await self._trials.training(change, seed, self._schedule)
            add_training(repair.after, run, await self._trials.original_costs(change, run))
            repair.outcome = judging.training_outcome(repair.after, before, self.result.tolerance)
            repair.verified = repair.outcome == "verified"

    async def _measure(self, change: RepairChange, seed: int, draws: int) -> RepairEvidence:
        found = await self._trials.gradients(change, seed, draws, _STEP_SHARE * self._seconds)
        return await self._trials.evidence(change, found)

    async def _train_original(self) -> None:
        """Trains for as long as the time allows, which every repair then gets too."""
        own, seed, before = self._settings.training, self._settings.seed, self.result.before
        step_seconds = await self._trials.step("gradient_seconds", UNCHANGED, seed)
        if step_seconds is None:
            raise TimeoutError
        wanted = Schedule(own.step_count, own.restart_count)
        for schedule in (wanted, *(Schedule(*map(min, one, wanted)) for one in _SHORTER_SCHEDULES)):
            seconds = step_seconds * math.prod(schedule) / self._thread_count
            if seconds <= _TRAINING_SHARE * self._seconds:
                break
        if seconds > _STEP_SHARE * self._seconds:
            raise TimeoutError
        run = await self._trials.training(UNCHANGED, seed, schedule)
        add_training(before, run, list(run.energies))
        descent = max(before.start_cost - run.best_energy, 0)
        self.result.tolerance = (
            run.allowed_error or own.absolute_tolerance or own.tolerance * descent
        )
        self._schedule = Schedule(run.step_count, run.restart_count)

    async def _attempt(self, activity: str, step: Awaitable[_Result]) -> _Result | None:
        """Returns a step's result, or notes why it has none. One step cannot end the search."""
        self._say(activity)
        try:
            async with asyncio.timeout(_STEP_SHARE * self._seconds):
                return await step
        except TimeoutError:
            self._too_slow.add(activity)
            note = f"{activity} would take too much of the time limit."
        except QassayError as error:
            if error.code in SERVER_CODES:
                raise
            note = f"{activity} failed. {error.message}"
        if not any(other.startswith(f"{activity} ") for other in self.result.notes):
            self.result.notes.append(note)
        return None

    def _conclude(self) -> None:
        result = self.result
        del result.repairs[:]
        result.repairs.extend(sorted(self._checked.values(), key=judging.rank))
        result.verdict, result.finding = judging.finding(result)

    def _seed_number(self, number: int) -> int:
        digest = hashlib.sha256(f"{self._settings.seed} {number}".encode()).digest()
        return int.from_bytes(digest[:4])
