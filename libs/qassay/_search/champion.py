"""Finds a search's best candidate whose score holds on fresh seeds and in an audit.

The best of thousands of scores is partly the luckiest, and a search finds any loophole.
"""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from qassay._calls.discovery import DiscoveryMethods
from qassay._results.evaluation import Evaluation
from qassay._search.records import SearchProblem, SearchScore, why_unscored
from qassay._search.result import Champion, ConfirmedCandidate, Disqualified, ScoredCandidate
from qassay._search.scoring import evaluate_programs
from qassay._search.store import SearchStore

_SEED_COUNT = 3
_STUDENT_T = 4.302652729749464  # Its 97.5% point, with two degrees of freedom.
_MAX_CONTENDERS = 12
# Candidates of equal fitness are mostly one circuit, and fail together.
_MAX_TIED_CONTENDERS = 3


def find_champion(
    client: DiscoveryMethods,
    store: SearchStore,
    problem: SearchProblem,
    scored: Mapping[int, ScoredCandidate],
    path: Path,
) -> tuple[ConfirmedCandidate, Champion | None, list[Disqualified]]:
    """Tries the contenders from the best down, and returns the start, the champion and the rest.

    What is saved is not asked for again. A failure or an inconclusive audit may be the
    machine's fault, so those are not saved.

    Args:
        scored: Every candidate that has a `full` score, by id.
        path: Where the champion's source will be written.
    """
    start = _confirm(client, store, problem, scored[0])
    disqualified: list[Disqualified] = []
    for number in _contenders(store.full_scores()):
        found = _confirm(client, store, problem, scored[number])
        if not (reason := _objection(found, start)):
            program, record = store.candidate(number).program, found.confirmations[0]
            if not (audit := store.audit(number)):
                audit = client.audit(program, record, problem.config, entry=problem.entry)
                if audit.verdict != "inconclusive":
                    store.add_audit(number, audit)
            if audit.verdict != "exploit":
                champion = Champion(**vars(found), audit=audit, program=program, path=path)
                return start, champion, disqualified
            reason = f"The audit found an exploit. {' '.join(audit.reasons)}"
        disqualified.append(Disqualified(**vars(scored[number]), reason=reason))
    return start, None, disqualified


def _contenders(scores: Mapping[int, SearchScore]) -> Iterator[int]:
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


def _confirm(
    client: DiscoveryMethods, store: SearchStore, problem: SearchProblem, scored: ScoredCandidate
) -> ConfirmedCandidate:
    seeds = [problem.seed_for("confirm", scored.id, index) for index in range(_SEED_COUNT)]
    by_seed = {seed: found for seed in seeds if (found := store.confirmation(scored.id, seed))}

    def save(_: int, record: Evaluation) -> None:
        by_seed[record.seed] = record
        if not record.failure:
            store.add_confirmation(scored.id, record)

    missing = [(store.candidate(scored.id).program, seed) for seed in seeds if seed not in by_seed]
    evaluate_programs(client, store, problem, "confirm", missing, save)
    records = [by_seed[seed] for seed in seeds]
    mean = ci95 = None
    if not any(map(why_unscored, records)):
        fitnesses = [record.fitness for record in records if record.fitness is not None]
        mean = statistics.mean(fitnesses)
        half_width = _STUDENT_T * statistics.stdev(fitnesses) / math.sqrt(_SEED_COUNT)
        ci95 = mean - half_width, mean + half_width
    return ConfirmedCandidate(
        **vars(scored), fitness=mean, fitness_ci95=ci95, confirmations=records
    )


def _objection(found: ConfirmedCandidate, start: ConfirmedCandidate) -> str | None:
    """Returns why a contender's scores on fresh seeds rule it out, if they do."""
    if found.fitness is None:
        return f"On a fresh seed it {next(filter(None, map(why_unscored, found.confirmations)))}"
    if found.meets_threshold and found.misses:
        return f"It missed the threshold on {found.misses} of {_SEED_COUNT} fresh seeds."
    rank = not found.misses, found.fitness
    if start.fitness is not None and rank < (not start.misses, start.fitness):
        return f"On fresh seeds it did worse than the starting program, at {found.fitness:.6g}."
    return None
