"""A search's loop: mutate parents, screen the children, score the promising and keep the best.

Every choice follows from the problem and from the scores of earlier generations. So a resumed
search replays its file, evaluates only what is missing, and goes where it would have gone.
"""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import NamedTuple

from qassay._calls.arguments import Stage
from qassay._calls.discovery import DiscoveryMethods
from qassay._results.evaluation import Evaluation, EvaluatorDescription, Mutation
from qassay._search.islands import Elite, Island
from qassay._search.learning import OperatorWeights, ScreeningGains
from qassay._search.records import SearchCandidate, SearchProblem, SearchScore, why_unscored
from qassay._search.result import Ending, SearchProgress
from qassay._search.scoring import evaluate_programs
from qassay._search.store import SearchStore
from qassay_engine.errors import QassayError

_ISLANDS = 3
_CHILDREN_PER_ISLAND = 6
_MUTANTS_PER_PARENT = 48
_MIGRATION_INTERVAL = 2
_MAX_EMPTY_GENERATIONS = 10
# Some are scored in full whatever their screening says, so that a misleading screen is noticed.
_ALWAYS_FULL_SHARE = 0.05
_DEFAULT_SECONDS = 240


class SearchLimits(NamedTuple):
    """When a search stops. Both are totals over every run on one file."""

    seconds: float = math.inf
    evaluations: float = math.inf


def read_limits(time_limit: float | None, max_evaluations: int | None) -> SearchLimits:
    """Checks the limits given to `Client.search`, and fills in the default."""
    for name, limit in (("time_limit", time_limit), ("max_evaluations", max_evaluations)):
        if limit is not None and not limit > 0:
            raise QassayError("invalid_request", f"`{name}` must be above 0, not {limit}.")
    seconds = time_limit or (math.inf if max_evaluations else _DEFAULT_SECONDS)
    return SearchLimits(seconds, math.ceil(max_evaluations) if max_evaluations else math.inf)


class _LimitReached(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class SearchLoop:
    """One run of a search, new or resumed.

    Raises:
        QassayError: The file holds another search, or the starting program has no score.
    """

    def __init__(
        self,
        client: DiscoveryMethods,
        store: SearchStore,
        problem: SearchProblem,
        evaluator: EvaluatorDescription,
        limits: SearchLimits,
    ) -> None:
        self._client = client
        self._store = store
        self._problem = problem
        self._evaluator = evaluator
        self._limits = limits
        store.check(problem)
        score = store.score(0, "full") or self._begin()
        # The clock starts only now, so that compiling kernels uses none of the time limit.
        self._origin = time.monotonic() - store.seconds()
        start = Elite(store.candidate(0), score)
        self._islands = [Island(start, evaluator.descriptors) for _ in range(_ISLANDS)]
        self._operators, self._screening = OperatorWeights(), ScreeningGains()
        self._best = max(store.full_scores().values(), key=lambda found: found.rank)
        self._seconds, self._count = store.seconds(), store.evaluation_count()

    def progress(self) -> SearchProgress:
        """Returns how far the search has come."""
        best, limits, (quality, cost) = self._best, self._limits, self._evaluator.objectives[:2]
        used = min(max(self._seconds / limits.seconds, self._count / limits.evaluations), 1)
        objectives = {quality.key: best.quality, cost.key: best.cost}
        return SearchProgress(
            self._seconds, self._count, used, best.fitness, best.meets_threshold, objectives
        )

    def run(self, on_progress: Callable[[SearchProgress], None]) -> Ending:
        """Evolves until it must stop, and returns why."""
        self._on_progress = on_progress
        on_progress(self.progress())
        generation, last = 0, self._store.last_generation()
        try:
            self._check_limits()
            while generation - last < _MAX_EMPTY_GENERATIONS:
                generation += 1
                if generation > last and (children := self._breed(generation)):
                    self._store.add_candidates(children)
                    last = generation
                self._select(self._store.generation(generation))
                if generation % _MIGRATION_INTERVAL == 0:
                    self._migrate()
        except _LimitReached as reached:
            return reached.ending
        except KeyboardInterrupt:
            return "interrupted"
        return "exhausted"

    def _begin(self) -> SearchScore:
        problem = self._problem
        self._client.mutate(problem.program, seed=0)  # This refuses bad markers before saving.
        record = self._client.evaluate(
            problem.program,
            problem.evaluator,
            problem.config,
            seed=problem.seed_for("full", 0),
            entry=problem.entry,
        )
        if not (score := self._score(record)):
            message = f"The starting program must have a score. It {why_unscored(record)}"
            raise QassayError("invalid_program", message)
        start = SearchCandidate(0, 0, None, None, "", "", problem.program, record.program_key)
        self._store.begin(problem, start, record, score)
        return score

    def _breed(self, generation: int) -> list[SearchCandidate]:
        """Returns each island's children, none of which has been seen before."""
        rng = Random(self._problem.seed_for("breed", generation))
        parents = [island.parent(rng).candidate for island in self._islands]

        def mutate(parent: SearchCandidate, seed: int) -> list[Mutation]:
            return self._client.mutate(parent.program, seed=seed, count=_MUTANTS_PER_PARENT)

        with ThreadPoolExecutor(_ISLANDS) as threads:
            offspring = list(threads.map(mutate, parents, [rng.getrandbits(63) for _ in parents]))
        children: dict[str, SearchCandidate] = {}
        first_id = self._store.candidate_count()
        for island, (parent, mutations) in enumerate(zip(parents, offspring, strict=True)):
            mutants = self._operators.order(mutations, rng)
            keyed = ((self._client.program_key(m.program), m) for m in mutants)
            new = ((k, m) for k, m in keyed if not (k in children or self._store.has_program(k)))
            for key, mutant in itertools.islice(new, _CHILDREN_PER_ISLAND):
                children[key] = SearchCandidate(
                    id=first_id + len(children),
                    generation=generation,
                    island=island,
                    parent=parent.id,
                    operators=" ".join(mutant.operators),
                    description=mutant.description,
                    program=mutant.program,
                    program_key=key,
                )
        return list(children.values())

    def _select(self, children: Sequence[SearchCandidate]) -> None:
        screened = self._evaluate(children, "screen")
        promising = [c for c in screened if self._is_promising(c, screened[c])]
        scored = self._evaluate(promising, "full")
        for child in children:
            score = scored.get(child)
            parent = self._store.score(child.parent or 0, "full")
            improved = bool(score and parent and score.rank > parent.rank)
            self._operators.learn(child.operators.split(), improved)
            if score:
                self._screening.learn(screened[child].fitness, score.fitness)
                self._islands[child.island or 0].offer(Elite(child, score))

    def _is_promising(self, child: SearchCandidate, screened: SearchScore) -> bool:
        needed = self._islands[child.island or 0].fitness_to_beat(screened)
        drawn = Random(self._problem.seed_for("wild", child.id)).random()
        return drawn < _ALWAYS_FULL_SHARE or self._screening.optimistic(screened.fitness) >= needed

    def _migrate(self) -> None:
        for number, elite in enumerate([island.best() for island in self._islands], 1):
            self._islands[number % _ISLANDS].offer(elite)

    def _evaluate(
        self, candidates: Sequence[SearchCandidate], stage: Stage
    ) -> dict[SearchCandidate, SearchScore]:
        """Returns the scores of those that have one, asking only for what is not saved."""
        problem, store = self._problem, self._store
        missing = [c for c in candidates if not store.is_evaluated(c.id, stage)]
        del missing[int(min(len(missing), self._limits.evaluations - self._count)) :]
        evaluate_programs(
            self._client,
            problem,
            stage,
            [(candidate.program, problem.seed_for(stage, candidate.id)) for candidate in missing],
            lambda index, record: self._save(missing[index], record),
        )
        return {c: score for c in candidates if (score := store.score(c.id, stage))}

    def _save(self, candidate: SearchCandidate, record: Evaluation) -> None:
        score, seconds = self._score(record), time.monotonic() - self._origin
        self._store.add_evaluation(candidate.id, record, score, seconds)
        self._seconds, self._count = seconds, self._count + 1
        if score and record.stage == "full" and score.rank > self._best.rank:
            self._best = score
        self._on_progress(self.progress())
        self._check_limits()

    def _check_limits(self) -> None:
        if self._count >= self._limits.evaluations:
            raise _LimitReached("evaluation_limit")
        if self._seconds >= self._limits.seconds:
            raise _LimitReached("time_limit")

    def _score(self, record: Evaluation) -> SearchScore | None:
        if record.fitness is None:
            return None
        quality, cost = (record.objectives[o.key].value for o in self._evaluator.objectives[:2])
        x, y = (record.descriptors[axis.key] for axis in self._evaluator.descriptors[:2])
        meets_threshold = record.metrics.get("meets_threshold")
        return SearchScore(record.fitness, meets_threshold, quality, cost, x, y)
