"""The search: breed, screen, score, and keep the elites.

Every choice follows from the problem and from the scores of earlier generations. So a resumed
search replays its file, evaluates only what is missing, and goes where it would have gone.
"""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import Literal, NamedTuple

from qassay import Client, Evaluation, EvaluatorDescription, Mutation
from qassay._calls.arguments import Stage
from qassay_cli.search.evaluating import evaluate_programs
from qassay_cli.search.experience import Operators, Screening
from qassay_cli.search.islands import Elite, Island
from qassay_cli.search.records import Candidate, Problem, Score, why_unscored
from qassay_cli.search.store import Store
from qassay_engine.errors import QassayError

_ISLANDS = 3
_CHILDREN_PER_ISLAND = 6
_MUTANTS_PER_PARENT = 48
_MIGRATION_INTERVAL = 2
_MAX_BARREN_GENERATIONS = 10
# Some candidates skip the bar, or the search would never learn that its screen misleads.
_WILD_CARD_SHARE = 0.05

Ending = Literal["time_limit", "evaluation_limit", "exhausted", "interrupted"]


class Limits(NamedTuple):
    """Totals, over every run on one file."""

    seconds: float = math.inf
    evaluations: float = math.inf


class Status(NamedTuple):
    """How far a search has come. Each evaluation that it counts is saved."""

    seconds: float
    evaluations: int
    best: Score


class _LimitReached(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Search:
    """One run of a search, new or resumed.

    Raises:
        QassayError: The file holds another search, or the starting program has no score.
    """

    def __init__(
        self,
        client: Client,
        store: Store,
        problem: Problem,
        evaluator: EvaluatorDescription,
        limits: Limits,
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
        self._operators, self._screening = Operators(), Screening()
        best = max(store.full_scores().values(), key=lambda found: found.rank)
        self.status = Status(store.seconds(), store.evaluation_count(), best)

    def run(self, on_status: Callable[[Status], None]) -> Ending:
        self._on_status = on_status
        self._on_status(self.status)
        generation, last = 0, self._store.last_generation()
        try:
            self._check_limits()
            while generation - last < _MAX_BARREN_GENERATIONS:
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

    def _begin(self) -> Score:
        problem = self._problem
        self._client.mutate(problem.program, seed=0)  # Refuses bad markers before any is saved.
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
        start = Candidate(0, 0, None, None, "", "", problem.program, record.program_key)
        self._store.begin(problem, start, record, score)
        return score

    def _breed(self, generation: int) -> list[Candidate]:
        """Returns each island's children, none of which has been seen before."""
        rng = Random(self._problem.seed_for("breed", generation))
        parents = [island.parent(rng).candidate for island in self._islands]

        def mutate(parent: Candidate, seed: int) -> list[Mutation]:
            return self._client.mutate(parent.program, seed=seed, count=_MUTANTS_PER_PARENT)

        with ThreadPoolExecutor(_ISLANDS) as threads:
            broods = list(threads.map(mutate, parents, [rng.getrandbits(63) for _ in parents]))
        children: dict[str, Candidate] = {}
        first_id = self._store.candidate_count()
        for island, (parent, brood) in enumerate(zip(parents, broods, strict=True)):
            mutants = self._operators.order(brood, rng)
            keyed = ((self._client.program_key(m.program), m) for m in mutants)
            new = ((k, m) for k, m in keyed if not (k in children or self._store.has_program(k)))
            for key, mutant in itertools.islice(new, _CHILDREN_PER_ISLAND):
                children[key] = Candidate(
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

    def _select(self, children: Sequence[Candidate]) -> None:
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

    def _is_promising(self, child: Candidate, screened: Score) -> bool:
        bar = self._islands[child.island or 0].bar(screened)
        is_wild_card = Random(self._problem.seed_for("wild", child.id)).random() < _WILD_CARD_SHARE
        return is_wild_card or self._screening.optimistic(screened.fitness) >= bar

    def _migrate(self) -> None:
        for number, elite in enumerate([island.best() for island in self._islands], 1):
            self._islands[number % _ISLANDS].offer(elite)

    def _evaluate(self, candidates: Sequence[Candidate], stage: Stage) -> dict[Candidate, Score]:
        """Returns the scores of those that have one, asking only for what is not saved."""
        problem, store = self._problem, self._store
        missing = [c for c in candidates if not store.is_evaluated(c.id, stage)]
        del missing[int(min(len(missing), self._limits.evaluations - self.status.evaluations)) :]
        evaluate_programs(
            self._client,
            problem,
            stage,
            [(candidate.program, problem.seed_for(stage, candidate.id)) for candidate in missing],
            lambda index, record: self._save(missing[index], record),
        )
        return {c: score for c in candidates if (score := store.score(c.id, stage))}

    def _save(self, candidate: Candidate, record: Evaluation) -> None:
        score, seconds = self._score(record), time.monotonic() - self._origin
        self._store.add_evaluation(candidate.id, record, score, seconds)
        best = self.status.best
        if score and record.stage == "full" and score.rank > best.rank:
            best = score
        self.status = Status(seconds, self.status.evaluations + 1, best)
        self._on_status(self.status)
        self._check_limits()

    def _check_limits(self) -> None:
        if self.status.evaluations >= self._limits.evaluations:
            raise _LimitReached("evaluation_limit")
        if self.status.seconds >= self._limits.seconds:
            raise _LimitReached("time_limit")

    def _score(self, record: Evaluation) -> Score | None:
        if record.fitness is None:
            return None
        quality, cost = (record.objectives[o.key].value for o in self._evaluator.objectives[:2])
        x, y = (record.descriptors[axis.key] for axis in self._evaluator.descriptors[:2])
        return Score(record.fitness, record.metrics.get("meets_threshold"), quality, cost, x, y)
