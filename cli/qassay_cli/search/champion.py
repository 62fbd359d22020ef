"""Finds the best candidate whose score stands on fresh seeds and in an audit.

The best of thousands of scores is partly the luckiest, and a search finds any loophole.
"""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from qassay import Audit, Client, Evaluation
from qassay_cli.search.evaluating import evaluate_programs
from qassay_cli.search.records import Candidate, Problem, Score, why_unscored
from qassay_cli.search.store import Store

_SEED_COUNT = 3
_STUDENT_T = 4.302652729749464  # Its 97.5% point, with two degrees of freedom.
_MAX_CONTENDERS = 12
# Candidates of equal fitness are mostly one circuit, and fail together.
_MAX_TIED_CONTENDERS = 3


class Confirmation(NamedTuple):
    """A candidate's records on fresh seeds."""

    records: list[Evaluation]

    @property
    def fitnesses(self) -> list[float]:
        return [record.fitness for record in self.records if record.fitness is not None]

    @property
    def mean(self) -> float:
        return statistics.mean(self.fitnesses)

    @property
    def ci95(self) -> tuple[float, float]:
        half_width = _STUDENT_T * statistics.stdev(self.fitnesses) / math.sqrt(_SEED_COUNT)
        return self.mean - half_width, self.mean + half_width

    @property
    def misses(self) -> int:
        """The number of records that fall short of the evaluator's threshold."""
        return sum(record.metrics.get("meets_threshold") is False for record in self.records)

    @property
    def why_unscored(self) -> str | None:
        return next(filter(None, map(why_unscored, self.records)), None)


class Champion(NamedTuple):
    candidate: Candidate
    score: Score
    confirmation: Confirmation
    audit: Audit


class Verdict(NamedTuple):
    """How the contenders fared.

    Attributes:
        champion: None if none stood.
        start: The starting program on fresh seeds.
        disqualified: Why each better-ranked candidate fell, by id.
    """

    champion: Champion | None
    start: Confirmation
    disqualified: dict[int, str]


def crown(client: Client, store: Store, problem: Problem) -> Verdict:
    """Tries the contenders from the best down.

    What is saved is not asked for again. A failure or an inconclusive audit may be the
    machine's fault, so those are not saved.
    """
    start = _confirm(client, store, problem, store.candidate(0))
    scores, disqualified = store.full_scores(), {}
    for number in _contenders(scores):
        candidate = store.candidate(number)
        confirmation = _confirm(client, store, problem, candidate)
        if objection := _objection(scores[number], confirmation, start):
            disqualified[number] = objection
            continue
        if not (audit := store.audit(number)):
            record = confirmation.records[0]
            audit = client.audit(candidate.program, record, problem.config, entry=problem.entry)
            if audit.verdict != "inconclusive":
                store.add_audit(number, audit)
        if audit.verdict != "exploit":
            champion = Champion(candidate, scores[number], confirmation, audit)
            return Verdict(champion, start, disqualified)
        disqualified[number] = f"The audit found an exploit. {' '.join(audit.reasons)}"
    return Verdict(None, start, disqualified)


def _contenders(scores: Mapping[int, Score]) -> Iterator[int]:
    """Yields the best few that beat the starting program, and then that."""
    tried: Counter[tuple[bool, float]] = Counter()
    for number in sorted(scores, key=lambda number: scores[number].rank, reverse=True):
        rank = scores[number].rank
        if rank <= scores[0].rank or tried.total() == _MAX_CONTENDERS:
            break
        if tried[rank[:2]] < _MAX_TIED_CONTENDERS:
            tried[rank[:2]] += 1
            yield number
    yield 0


def _confirm(client: Client, store: Store, problem: Problem, candidate: Candidate) -> Confirmation:
    seeds = [problem.seed_for("confirm", candidate.id, turn) for turn in range(_SEED_COUNT)]
    records = {seed: found for seed in seeds if (found := store.confirmation(candidate.id, seed))}

    def save(_: int, record: Evaluation) -> None:
        records[record.seed] = record
        if not record.failure:
            store.add_confirmation(candidate.id, record)

    missing = [(candidate.program, seed) for seed in seeds if seed not in records]
    evaluate_programs(client, problem, "confirm", missing, save)
    return Confirmation([records[seed] for seed in seeds])


def _objection(claimed: Score, found: Confirmation, start: Confirmation) -> str | None:
    if found.why_unscored:
        return f"On a fresh seed it {found.why_unscored}"
    if claimed.meets_threshold and found.misses:
        return f"It missed the threshold on {found.misses} of {_SEED_COUNT} fresh seeds."
    if not start.why_unscored and (not found.misses, found.mean) < (not start.misses, start.mean):
        return f"On fresh seeds it did worse than the starting program, at {found.mean:.6g}."
    return None
