"""Carries out `Client.search`: evolves the program, finds the champion and writes the files."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from qassay._calls.arguments import Config, Program
from qassay._calls.discovery import DiscoveryMethods, program_text
from qassay._results.evaluation import EvaluatorDescription
from qassay._search.champion import find_champion
from qassay._search.front import draw_front, find_front
from qassay._search.loop import SearchLimits, SearchLoop
from qassay._search.records import SearchProblem
from qassay._search.result import ScoredCandidate, SearchProgress, SearchResult
from qassay._search.store import open_store
from qassay.files.saved import search_files
from qassay_engine.errors import QassayError
from qassay_wire.discovery import read_seed
from qassay_wire.secrets import without_secrets
from qsolve.host.files import is_same_file, write_whole


def run_search(
    client: DiscoveryMethods,
    program: Program,
    evaluator: str,
    config: Config,
    entry: str,
    seed: int,
    database: str | os.PathLike[str],
    limits: SearchLimits,
    progress: Callable[[SearchProgress], None] | None,
) -> SearchResult:
    source, seed, database = program_text(program), read_seed(seed), Path(database)
    progress = progress or (lambda _: None)
    champion_path, picture = search_files(database)
    if isinstance(program, os.PathLike) and is_same_file(program, champion_path):
        message = f"The champion would replace {program}. Name another database."
        raise QassayError("invalid_request", message)
    with open_store(database) as store:
        described = _describe(client, evaluator)
        filled = _with_defaults(described.default_config, {} if config is None else config)
        problem = SearchProblem(source, entry, evaluator, described.version, filled, seed)
        loop = SearchLoop(client, store, problem, described, limits)
        ending = loop.run(progress)
        last = loop.progress()._replace(confirming=True)
        progress(last)
        scores, (quality, cost) = store.full_scores(), described.objectives[:2]
        scored = {
            n: ScoredCandidate(
                n, s.fitness, s.meets_threshold, {quality.key: s.quality, cost.key: s.cost}
            )
            for n, s in scores.items()
        }
        start, champion, disqualified = find_champion(client, store, problem, scored, champion_path)
    # A record's labels are more exact than the evaluator's: they say which cost the config chose.
    named = start.confirmations[0].objectives
    objectives = [
        listed.model_copy(update={"label": named.get(listed.key, listed).label})
        for listed in (quality, cost)
    ]
    out = {candidate.id for candidate in disqualified}
    front = find_front({n: s for n, s in scores.items() if n not in out}, objectives)
    fidelity = filled.get("fidelity_threshold")
    try:
        if champion:
            write_whole(champion_path, without_secrets(champion.program))
        draw_front(
            picture,
            {n: s for n, s in scores.items() if n == 0 or n not in out},
            objectives,
            champion=champion.id if champion else None,
            threshold=1 - fidelity if fidelity else None,
            title=f"{evaluator}, {last.evaluation_count:,} evaluations",
        )
    except OSError as error:
        message = f"Cannot write {error.filename or 'the result'}: {error.strerror}."
        raise QassayError("storage_failed", f"{message} The search is saved.") from None
    return SearchResult(
        evaluator=evaluator,
        config=filled,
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
        picture=picture,
    )


def _describe(client: DiscoveryMethods, kind: str) -> EvaluatorDescription:
    listed = {found.kind: found for found in client.evaluators()}
    if kind not in listed:
        message = f"There is no evaluator {kind!r}. Choose one of {', '.join(listed)}."
        raise QassayError("unknown_evaluator", message)
    return listed[kind]


def _with_defaults(defaults: Any, given: Any) -> Any:
    """Returns a config as it is saved, so that two ways to write it resume one search."""
    if isinstance(given, Mapping):
        known = defaults if isinstance(defaults, dict) else {}
        return known | {key: _with_defaults(known.get(key), given[key]) for key in given}
    if isinstance(given, list | tuple):
        return [_with_defaults(None, item) for item in given]
    return given.tolist() if hasattr(given, "tolist") else given
