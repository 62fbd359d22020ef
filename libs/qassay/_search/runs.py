"""What both kinds of search do with their file: begin, rescore, evaluate, and keep to limits."""

import itertools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from qassay._calls.arguments import Stage
from qassay._calls.discovery import DiscoveryMethods
from qassay._results.evaluation import Evaluation, EvaluatorDescription
from qassay._search.records import SearchCandidate, SearchProblem, SearchScore, why_unscored
from qassay._search.result import Ending, SearchProgress
from qassay._search.scoring import evaluate_programs
from qassay._search.store import SearchStore
from qassay_engine.errors import QassayError

_DEFAULT_SECONDS = 240
_RESCORED_AT_ONCE = 256


class SearchLimits(NamedTuple):
    """When a search stops. The first two are totals over every run on one file.

    Attributes:
        patience: How many rounds in a row without a gain end a search over circuits.
    """

    seconds: float
    evaluations: float
    patience: int


def read_limits(
    time_limit: float | None, max_evaluations: int | None, patience: int
) -> SearchLimits:
    """Checks the limits given to `Client.search`, and fills in the default."""
    given = {"time_limit": time_limit, "max_evaluations": max_evaluations, "patience": patience}
    for name, limit in given.items():
        if limit is not None and not limit > 0:
            raise QassayError("invalid_request", f"`{name}` must be above 0, not {limit}.")
    seconds = time_limit or (math.inf if max_evaluations else _DEFAULT_SECONDS)
    evaluations = math.ceil(max_evaluations) if max_evaluations else math.inf
    return SearchLimits(seconds, evaluations, patience)


class LimitReached(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class SearchRun(ABC):
    """One run of a search, new or resumed.

    Raises:
        QassayError: The file holds another search, or the start has no score.
    """

    def __init__(
        self,
        client: DiscoveryMethods,
        store: SearchStore,
        problem: SearchProblem,
        evaluator: EvaluatorDescription,
        limits: SearchLimits,
        on_progress: Callable[[SearchProgress], None],
    ) -> None:
        self._client, self._store, self._problem = client, store, problem
        self._evaluator, self._limits, self._on_progress = evaluator, limits, on_progress
        if not store.problem():
            program = self._starting_program()
            record, score = self._score_start(program)
            start = SearchCandidate(0, 0, None, None, "", "", program, record.program_key)
            store.begin(problem, start, record, score)
        elif store.is_outdated(problem, evaluator.default_config):
            store.begin_rescoring(problem, *self._score_start(store.candidate(0).program))
        store.upgrade()
        self._best = max(store.full_scores().values(), key=lambda found: found.rank)
        self._seconds, self._count = store.seconds(), store.evaluation_count()
        self._rescore()
        # The clock starts only now, so that compiling kernels uses none of the time limit.
        self._origin = time.monotonic() - self._seconds

    def run(self) -> Ending:
        """Searches until it must stop, and returns why."""
        self._on_progress(self.progress())
        try:
            self._check_limits()
            return self._search()
        except LimitReached as reached:
            return reached.ending
        except KeyboardInterrupt:
            return "interrupted"

    def progress(self) -> SearchProgress:
        """Returns how far the search has come."""
        best, limits, (quality, cost) = self._best, self._limits, self._evaluator.objectives[:2]
        used = min(max(self._seconds / limits.seconds, self._count / limits.evaluations), 1)
        objectives = {quality.key: best.quality, cost.key: best.cost}
        return SearchProgress(
            self._seconds, self._count, used, best.fitness, best.meets_threshold, objectives
        )

    @abstractmethod
    def _starting_program(self) -> str:
        """Returns the program of candidate 0."""

    @abstractmethod
    def _search(self) -> Ending:
        """Goes on from where the file has got to, until it ends by itself or a limit is raised."""

    def _score_start(self, program: str) -> tuple[Evaluation, SearchScore]:
        problem, seed = self._problem, self._problem.seed_for("full", 0)
        record = self._client.evaluate(
            program, problem.evaluator, problem.config, seed=seed, entry=problem.entry
        )
        if not (score := self._score(record)):
            message = f"The starting program must have a score. It {why_unscored(record)}"
            raise QassayError("invalid_program", message)
        return record, score

    def _rescore(self) -> None:
        """Repeats each evaluation of an earlier evaluator. That uses up neither limit."""
        pending = self._store.outdated_evaluations()
        total = self._count + len(pending)

        def save(candidate: SearchCandidate, record: Evaluation) -> None:
            self._keep(candidate, record)
            now = self.progress()._replace(fraction=self._count / total, rescoring=True)
            self._on_progress(now)

        for stage, group in itertools.groupby(pending, key=lambda task: task[0]):
            numbers = [number for _, number in group]
            for first in range(0, len(numbers), _RESCORED_AT_ONCE):
                batch = numbers[first : first + _RESCORED_AT_ONCE]
                self._ask(list(map(self._store.candidate, batch)), stage, save)

    def _evaluate(
        self, candidates: Sequence[SearchCandidate], stage: Stage
    ) -> dict[SearchCandidate, SearchScore]:
        """Returns the scores of those that have one, asking only for what is not saved."""
        missing = [c for c in candidates if not self._store.is_evaluated(c.id, stage)]
        del missing[int(min(len(missing), self._limits.evaluations - self._count)) :]
        self._ask(missing, stage, self._save)
        return {c: score for c in candidates if (score := self._store.score(c.id, stage))}

    def _ask(
        self,
        candidates: Sequence[SearchCandidate],
        stage: Stage,
        save: Callable[[SearchCandidate, Evaluation], None],
    ) -> None:
        tasks = [(c.program, self._problem.seed_for(stage, c.id)) for c in candidates]
        evaluate_programs(
            self._client,
            self._store,
            self._problem,
            stage,
            tasks,
            lambda index, record: save(candidates[index], record),
        )

    def _save(self, candidate: SearchCandidate, record: Evaluation) -> None:
        self._seconds = time.monotonic() - self._origin
        self._keep(candidate, record)
        self._on_progress(self.progress())
        self._check_limits()

    def _keep(self, candidate: SearchCandidate, record: Evaluation) -> None:
        score = self._score(record)
        self._store.add_evaluation(candidate.id, record, score, self._seconds)
        self._count += 1
        if score and record.stage == "full" and score.rank > self._best.rank:
            self._best = score

    def _check_limits(self) -> None:
        if self._count >= self._limits.evaluations:
            raise LimitReached("evaluation_limit")
        if self._seconds >= self._limits.seconds:
            raise LimitReached("time_limit")

    def _score(self, record: Evaluation) -> SearchScore | None:
        if record.fitness is None:
            return None
        quality, cost = (record.objectives[o.key].value for o in self._evaluator.objectives[:2])
        x, y = (record.descriptors[axis.key] for axis in self._evaluator.descriptors[:2])
        meets_threshold = record.metrics.get("meets_threshold")
        return SearchScore(record.fitness, meets_threshold, quality, cost, x, y)
