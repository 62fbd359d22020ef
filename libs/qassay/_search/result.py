"""What `Client.search` reports while it runs and when it ends, as data, JSON and text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from qassay._results.evaluation import Audit, Evaluation, ObjectiveDescription
from qassay_wire.text import labelled, printable, prose, table, warning_lines

Ending = Literal["time_limit", "evaluation_limit", "exhausted", "interrupted"]

_ENDINGS = {
    "time_limit": "It reached its time limit. A higher --time-limit continues it.",
    "evaluation_limit": "It reached its limit. A higher --max-evaluations continues it.",
    "exhausted": "The mutator found nothing new. Give it more whole statements to edit.",
    "interrupted": "It was interrupted. The same command resumes it.",
}
_AUDIT_WARNINGS = {"warn": "The audit doubts", "skipped": "The audit could not settle"}


class SearchProgress(NamedTuple):
    """How far a search has come. Each evaluation that it counts is saved.

    Attributes:
        fraction: How much of the nearer limit is used.
        fitness, meets_threshold, objectives: Those of the best candidate so far.
        confirming: True in the last call, before the champion is confirmed and audited.
    """

    seconds: float
    evaluation_count: int
    fraction: float
    fitness: float
    meets_threshold: bool | None
    objectives: dict[str, float]
    confirming: bool = False


@dataclass(frozen=True)
class ScoredCandidate:
    """A candidate with its one, unconfirmed score from the search. The starting one has id 0."""

    id: int
    search_fitness: float
    meets_threshold: bool | None
    objectives: dict[str, float]


@dataclass(frozen=True)
class Disqualified(ScoredCandidate):
    """A candidate whose score did not hold on fresh seeds or in the audit."""

    reason: str


@dataclass(frozen=True)
class ConfirmedCandidate(ScoredCandidate):
    """A candidate scored again on fresh seeds. Its mean `fitness` is None if any gave no score."""

    fitness: float | None
    fitness_ci95: tuple[float, float] | None
    confirmations: list[Evaluation]

    @property
    def misses(self) -> int:
        """The number of confirmations that fall short of the evaluator's threshold."""
        return sum(record.metrics.get("meets_threshold") is False for record in self.confirmations)


@dataclass(frozen=True)
class Champion(ConfirmedCandidate):
    """The best candidate whose score held. Its source, `program`, is saved at `path`."""

    audit: Audit
    program: str
    path: Path


@dataclass(frozen=True, repr=False)
class SearchResult:
    """What a search found. `str` gives the command's table.

    Attributes:
        config: The evaluator's config, with the defaults filled in.
        objectives: The evaluator's measures of quality and of cost.
        evaluation_count, seconds: Totals over every run on the database.
        champion: None if no score held, not even the starting program's.
        front: The candidates that no other beats on both objectives.
    """

    evaluator: str
    config: dict[str, Any]
    seed: int
    objectives: list[ObjectiveDescription]
    stopped_by: Ending
    evaluation_count: int
    seconds: float
    start: ConfirmedCandidate
    champion: Champion | None
    disqualified: list[Disqualified]
    front: list[ScoredCandidate]
    database: Path
    picture: Path

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the champion."""
        if not (champion := self.champion):
            return []
        # Each seed gives the same warning with its own figures.
        texts = [text for record in champion.confirmations for text in record.warnings]
        found = list({re.sub(r"[\d.,]+", "", text): text for text in texts}.values())
        if champion.misses:
            found.insert(0, "No candidate was confirmed to meet the threshold.")
        is_comparable = champion.id and bool(champion.misses) == bool(self.start.misses)
        new, old = champion.fitness_ci95, self.start.fitness_ci95
        if is_comparable and new and old and new[0] <= old[1]:
            found.append("Its interval overlaps the starting program's, so it may be no better.")
        return found + [
            f"{_AUDIT_WARNINGS[check.status]} {check.id}: {check.detail or check.label}"
            for check in champion.audit.checks
            if check.status in _AUDIT_WARNINGS
        ]

    def to_json(self) -> dict[str, Any]:
        """Returns what `qassay search --json` prints."""
        return {
            "type": "discovery_search_result",
            "evaluator": {"kind": self.evaluator, "config": self.config},
            "seed": self.seed,
            "stopped_by": self.stopped_by,
            "evaluation_count": self.evaluation_count,
            "seconds": self.seconds,
            "start": _candidate_json(self.start),
            "champion": self.champion and _candidate_json(self.champion),
            "disqualified": list(map(_candidate_json, self.disqualified)),
            "front": list(map(_candidate_json, self.front)),
            "warnings": self.warnings,
            "database": str(self.database),
            "picture": str(self.picture),
        }

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        if champion := self.champion:
            number = champion.id
            who = f"candidate {number}" if number else "the starting program, which nothing beat"
            yield f"Champion: {who}. The audit is {champion.audit.verdict}.\n"
            heading = ("", "Fitness", "95% interval", *(one.label for one in self.objectives))
            start = self._rows("Start", self.start) if number else []
            yield from table([heading, *start, *self._rows("Champion", champion)])
            yield f"  Each is the mean over {len(champion.confirmations)} fresh seeds."
        else:
            yield "No champion: no score stood, not even the starting program's."
        for out in self.disqualified:
            yield ""
            scored = f"Candidate {out.id} scored {out.search_fitness:.6g}"
            yield from prose(f"{scored}, but is out. {out.reason}")
        yield from warning_lines(self.warnings)
        yield ""
        spent = f"{self.evaluation_count:,} evaluations in {self.seconds:.0f} s"
        yield from labelled("Search", f"{spent}. {_ENDINGS[self.stopped_by]}")
        files = {"Source": champion.path} if champion else {}
        files |= {"Front": self.picture, "Database": self.database}
        yield from (f"  {label:<15}{printable(str(path))}" for label, path in files.items())

    def _rows(self, name: str, found: ConfirmedCandidate) -> list[tuple[str, ...]]:
        """Returns a candidate's row of the table, or no row if it has no confirmed score."""
        if not found.fitness_ci95:
            return []
        records, (low, high) = found.confirmations, found.fitness_ci95
        totals = (sum(one.objectives[key].value for one in records) for key in found.objectives)
        means = (f"{total / len(records):.4g}" for total in totals)
        return [(name, f"{found.fitness:.6g}", f"{low:.6g} to {high:.6g}", *means)]


def _candidate_json(candidate: ScoredCandidate) -> dict[str, Any]:
    data = dict(vars(candidate))
    if isinstance(candidate, ConfirmedCandidate):
        data["confirmations"] = [one.to_json()["evaluation"] for one in candidate.confirmations]
    if isinstance(candidate, Champion):
        data |= {"audit": candidate.audit.model_dump(mode="json"), "path": str(candidate.path)}
    return data
