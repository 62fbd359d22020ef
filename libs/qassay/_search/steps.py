"""Carries out `Client.search`: runs the search, finds the champion and writes the files."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from qassay._calls.arguments import Program
from qassay._calls.discovery import DiscoveryMethods, program_text
from qassay._display.wording import counted
from qassay._results.evaluation import EvaluatorDescription, Target
from qassay._search.binding import bind_champion
from qassay._search.champion import find_champion
from qassay._search.circuit_search import CircuitSearch
from qassay._search.configs import with_defaults
from qassay._search.front import draw_front, find_front
from qassay._search.outputs import picture_note, protect_other_work, write_results
from qassay._search.program_search import ProgramSearch
from qassay._search.records import SearchProblem
from qassay._search.result import ScoredCandidate, SearchProgress, SearchResult
from qassay._search.runs import SearchLimits
from qassay._search.store import open_store
from qassay.files.saved import search_files
from qassay_engine.errors import QassayError
from qassay_wire.discovery import CIRCUIT_EVALUATORS, read_program, read_seed


def run_search(
    client: DiscoveryMethods,
    program: Program | None,
    asked: Target,
    entry: str,
    seed: int,
    database: Path,
    limits: SearchLimits,
    progress: Callable[[SearchProgress], None],
) -> SearchResult:
    source = "" if program is None else read_program(program_text(program))
    seed, files = read_seed(seed), search_files(database)
    binds = asked.evaluator in CIRCUIT_EVALUATORS
    with open_store(database) as store:
        described = _describe(client, asked.evaluator)
        filled = with_defaults(described.default_config, asked.config)
        problem = SearchProblem(source, entry, asked.evaluator, described.version, filled, seed)
        if problem.edits_circuits and not binds:
            message = f"A search with {asked.evaluator} needs a Python program to start from."
            raise QassayError("invalid_request", message)
        store.check(problem, described.default_config)
        path = files.openqasm if problem.edits_circuits else files.program
        protect_other_work(store, files, path, binds)
        kind = CircuitSearch if problem.edits_circuits else ProgramSearch
        run = kind(client, store, problem, described, limits, progress)
        ending = run.run()
        last = run.progress()._replace(confirming=True)
        progress(last)
        scores, (quality, cost) = store.full_scores(), described.objectives[:2]
        scored = {
            n: ScoredCandidate(
                n, s.fitness, s.meets_threshold, {quality.key: s.quality, cost.key: s.cost}
            )
            for n, s in scores.items()
        }
        start, champion, disqualified = find_champion(client, store, problem, scored, path)
    if champion and binds:
        champion = replace(champion, bound=bind_champion(client, problem, champion, files))
    # A record's labels are more exact than the evaluator's: they say which cost the config chose.
    named = start.confirmations[0].objectives
    objectives = [
        listed.model_copy(update={"label": named.get(listed.key, listed).label})
        for listed in (quality, cost)
    ]
    out = {candidate.id for candidate in disqualified}
    front = find_front({n: s for n, s in scores.items() if n not in out}, objectives)
    fidelity = filled.get("fidelity_threshold")
    picture = draw_front(
        {n: s for n, s in scores.items() if n == 0 or n not in out},
        objectives,
        champion=champion.id if champion else None,
        threshold=1 - fidelity if fidelity else None,
        title=f"{asked.evaluator}, {counted(last.evaluation_count, 'evaluation')}",
        note=picture_note(champion),
    )
    write_results(champion, files.picture, picture)
    return SearchResult(
        evaluator=asked.evaluator,
        config=filled,
        question=asked.question,
        edits_circuits=problem.edits_circuits,
        seed=seed,
        objectives=objectives,
        stopped_by=ending,
        evaluation_count=last.evaluation_count,
        seconds=last.seconds,
        start=start,
        champion=champion,
        disqualified=disqualified,
        front=[scored[number] for number in front],
        database=database,
        picture=files.picture,
    )


def _describe(client: DiscoveryMethods, kind: str) -> EvaluatorDescription:
    listed = {found.kind: found for found in client.evaluators()}
    if kind not in listed:
        message = f"There is no evaluator {kind!r}. Choose one of {', '.join(listed)}."
        raise QassayError("unknown_evaluator", message)
    return listed[kind]
