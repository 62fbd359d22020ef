"""A search over programs: mutate parents, screen the children, score the promising, keep the best.

Every choice follows from the problem and from the scores of earlier generations. So a resumed
search replays its file, evaluates only what is missing, and goes where it would have gone.
"""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from random import Random

from qassay._results.evaluation import Mutation
from qassay._search.islands import Elite, Island
from qassay._search.learning import OperatorWeights, ScreeningGains
from qassay._search.records import SearchCandidate, SearchScore
from qassay._search.result import Ending
from qassay._search.runs import SearchRun
from qassay_wire.discovery import CANCEL_GATES

_ISLANDS = 3
_CHILDREN_PER_ISLAND = 6
_MUTANTS_PER_PARENT = 48
_MIGRATION_INTERVAL = 2
_MAX_EMPTY_GENERATIONS = 10
# Some are scored in full whatever their screening says, so that a misleading screen is noticed.
_ALWAYS_FULL_SHARE = 0.05


class ProgramSearch(SearchRun):
    def _starting_program(self) -> str:
        self._client.mutate(self._problem.program, seed=0)  # This refuses bad markers.
        return self._problem.program

    def _search(self) -> Ending:
        start = Elite(self._store.candidate(0), self._store.full_scores()[0])
        self._islands = [Island(start, self._evaluator.descriptors) for _ in range(_ISLANDS)]
        self._operators, self._screening = OperatorWeights(), ScreeningGains()
        generation, last = 0, self._store.last_generation()
        while generation - last < _MAX_EMPTY_GENERATIONS:
            generation += 1
            if generation > last and (children := self._breed(generation)):
                self._store.add_candidates(children)
                last = generation
            self._select(self._store.generation(generation))
            if generation % _MIGRATION_INTERVAL == 0:
                self._migrate()
        return "exhausted"

    def _breed(self, generation: int) -> list[SearchCandidate]:
        """Returns each island's children, none of which has been seen before."""
        rng = Random(self._problem.seed_for("breed", generation))
        parents = [island.parent(rng).candidate for island in self._islands]

        def mutate(parent: SearchCandidate, seed: int) -> list[Mutation]:
            return self._client.mutate(
                parent.program, seed=seed, count=_MUTANTS_PER_PARENT, cancel_gates=True
            )

        with ThreadPoolExecutor(_ISLANDS) as threads:
            offspring = list(threads.map(mutate, parents, [rng.getrandbits(63) for _ in parents]))
        children: dict[str, SearchCandidate] = {}
        first_id = self._store.candidate_count()
        for island, (parent, mutations) in enumerate(zip(parents, offspring, strict=True)):
            mutants = self._operators.order(mutations, rng)
            mutants.sort(key=lambda mutant: mutant.operators != [CANCEL_GATES])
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
        # A cancellation is nearly sure to gain, so it waits for no screening.
        scored = self._evaluate([c for c in children if c.operators == CANCEL_GATES], "full")
        screened = self._evaluate([c for c in children if c.operators != CANCEL_GATES], "screen")
        promising = [c for c in screened if self._is_promising(c, screened[c])]
        scored |= self._evaluate(promising, "full")
        for child in children:
            score = scored.get(child)
            parent = self._store.score(child.parent or 0, "full")
            improved = bool(score and parent and score.rank > parent.rank)
            self._operators.learn(child.operators.split(), improved)
            if score and child in screened:
                self._screening.learn(screened[child].fitness, score.fitness)
            if score:
                self._islands[child.island or 0].offer(Elite(child, score))

    def _is_promising(self, child: SearchCandidate, screened: SearchScore) -> bool:
        needed = self._islands[child.island or 0].fitness_to_beat(screened)
        drawn = Random(self._problem.seed_for("wild", child.id)).random()
        return drawn < _ALWAYS_FULL_SHARE or self._screening.optimistic(screened.fitness) >= needed

    def _migrate(self) -> None:
        for number, elite in enumerate([island.best() for island in self._islands], 1):
            self._islands[number % _ISLANDS].offer(elite)
