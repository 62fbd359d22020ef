"""A search over circuits as data: the server edits the best so far, one round after another.

A round follows from the problem, its number and the scores of earlier rounds. So a resumed search
repeats the round that it was in, skips the circuits that it has, and goes where it would have gone.
"""

import contextlib
import hashlib
import math
import time

from qassay._calls.circuits import improve_circuit
from qassay._results.evaluation import Mutation
from qassay._search.records import SearchCandidate
from qassay._search.result import Ending
from qassay._search.runs import LimitReached, SearchRun
from qassay_engine.errors import QassayError


class CircuitSearch(SearchRun):
    def _starting_program(self) -> str:
        (start,) = improve_circuit(self._client, self._problem.candidate(), start=True)
        return start.program

    def _search(self) -> Ending:
        store = self._store
        while True:
            number = store.round_count() + 1
            parent, gained_in = self._best_before(number)
            if number - gained_in > self._limits.patience:
                return "no_gain"
            try:
                self._run_round(number, parent)
            finally:
                self._seconds = time.monotonic() - self._origin
                store.set_seconds(self._seconds)
            store.end_round(number)
            self._on_progress(self.progress())
            self._check_limits()

    def _best_before(self, number: int) -> tuple[SearchCandidate, int]:
        """Returns the best candidate of the earlier rounds, and the first round that was as fit."""
        rounds = self._store.generations()
        scores = {n: s for n, s in self._store.full_scores().items() if rounds[n] < number}
        best = max(scores, key=lambda n: scores[n].rank)
        gained_in = min(rounds[n] for n, s in scores.items() if s.rank[:2] == scores[best].rank[:2])
        return self._store.candidate(best), gained_in

    def _run_round(self, number: int, parent: SearchCandidate) -> None:
        request = self._problem.candidate(parent.program, self._problem.seed_for("round", number))
        left = self._limits.seconds - (time.monotonic() - self._origin)
        found = improve_circuit(self._client, request, timeout=None if left == math.inf else left)
        try:
            self._evaluate(self._store.generation(number), "full")  # Those that a kill left.
            with contextlib.closing(found):
                for mutation in found:
                    self._evaluate(self._add(mutation, number, parent), "full")
        except QassayError as error:
            if error.code != "deadline_exceeded":
                raise
            raise LimitReached("time_limit") from None

    def _add(
        self, mutation: Mutation, number: int, parent: SearchCandidate
    ) -> list[SearchCandidate]:
        """Saves a circuit and returns it alone, unless it has been seen before."""
        key = hashlib.sha256(mutation.program.encode()).hexdigest()
        if self._store.has_program(key):
            return []
        child = SearchCandidate(
            id=self._store.candidate_count(),
            generation=number,
            island=None,
            parent=parent.id,
            operators=" ".join(mutation.operators),
            description=mutation.description,
            program=mutation.program,
            program_key=key,
        )
        self._store.add_candidates([child])
        return [child]
