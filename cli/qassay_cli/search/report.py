"""A finished search, as JSON and as text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from qassay._results.evaluation import ObjectiveDescription
from qassay_cli.search.champion import Confirmation, Verdict
from qassay_cli.search.front import draw_front, find_front
from qassay_cli.search.loop import Ending, Status
from qassay_cli.search.records import Problem, Score
from qassay_engine.errors import QassayError
from qassay_wire.secrets import without_secrets
from qassay_wire.text import labelled, printable, prose, table, warning_lines
from qsolve.host.files import write_whole

_ENDINGS = {
    "time_limit": "It reached its time limit. A higher --time-limit continues it.",
    "evaluation_limit": "It reached its limit. A higher --max-evaluations continues it.",
    "exhausted": "The mutator found nothing new. Give it more whole statements to edit.",
    "interrupted": "It was interrupted. The same command resumes it.",
}
_AUDIT_DOUBTS = {"warn": "The audit doubts", "skipped": "The audit could not settle"}


class Files(NamedTuple):
    """Where a search writes."""

    database: Path
    champion: Path
    picture: Path


@dataclass(frozen=True)
class Report:
    """What a search found.

    Attributes:
        objectives: Quality and cost.
        scores: Those of the `full` stage, by candidate.
    """

    problem: Problem
    objectives: Sequence[ObjectiveDescription]
    ending: Ending
    status: Status
    scores: Mapping[int, Score]
    verdict: Verdict
    files: Files

    def write_files(self) -> None:
        champion = self.verdict.champion
        fidelity = self.problem.config.get("fidelity_threshold")
        try:
            if champion:
                write_whole(self.files.champion, without_secrets(champion.candidate.program))
            draw_front(
                self.files.picture,
                {
                    n: s
                    for n, s in self.scores.items()
                    if not (n and n in self.verdict.disqualified)
                },
                self.objectives,
                champion=champion.candidate.id if champion else None,
                threshold=1 - fidelity if fidelity else None,
                title=f"{self.problem.evaluator}, {self.status.evaluations:,} evaluations",
            )
        except OSError as error:
            message = f"Cannot write {error.filename or 'the result'}: {error.strerror}."
            raise QassayError("storage_failed", f"{message} The search is saved.") from None

    def to_json(self) -> dict[str, Any]:
        problem, (champion, start, disqualified) = self.problem, self.verdict
        return {
            "type": "discovery_search_result",
            "evaluator": {"kind": problem.evaluator, "config": problem.config},
            "seed": problem.seed,
            "stopped_by": self.ending,
            "evaluation_count": self.status.evaluations,
            "seconds": self.status.seconds,
            "start": self._point(0) | _confirmed(start),
            "champion": champion
            and {
                **self._point(champion.candidate.id),
                **_confirmed(champion.confirmation),
                "audit": champion.audit.model_dump(mode="json"),
                "program": champion.candidate.program,
                "path": str(self.files.champion),
            },
            "disqualified": [self._point(n) | {"reason": why} for n, why in disqualified.items()],
            "front": [self._point(number) for number in self._front()],
            "warnings": self._doubts(),
            "database": str(self.files.database),
            "picture": str(self.files.picture),
        }

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        champion, start, disqualified = self.verdict
        if champion:
            number = champion.candidate.id
            who = f"candidate {number}" if number else "the starting program, which nothing beat"
            yield f"Champion: {who}. The audit is {champion.audit.verdict}."
            yield ""
            labels = [objective.label for objective in self.objectives]
            rows = [("", "Fitness", "95% interval", *labels)]
            rows += [] if start.why_unscored or not number else [self._row("Start", start)]
            yield from table([*rows, self._row("Champion", champion.confirmation)])
            yield f"  Each is the mean over {len(start.records)} fresh seeds."
        else:
            yield "No champion: no score stood, not even the starting program's."
        for number, why in disqualified.items():
            yield ""
            fitness = self.scores[number].fitness
            yield from prose(f"Candidate {number} scored {fitness:.6g}, but is out. {why}")
        yield from warning_lines(self._doubts())
        yield ""
        spent = f"{self.status.evaluations:,} evaluations in {self.status.seconds:.0f} s"
        yield from labelled("Search", f"{spent}. {_ENDINGS[self.ending]}")
        files = {"Source": self.files.champion} if champion else {}
        files |= {"Front": self.files.picture, "Database": self.files.database}
        yield from (f"  {label:<15}{printable(str(path))}" for label, path in files.items())

    def _row(self, name: str, found: Confirmation) -> tuple[str, ...]:
        means = [
            sum(record.objectives[objective.key].value for record in found.records)
            / len(found.records)
            for objective in self.objectives
        ]
        low, high = found.ci95
        return name, f"{found.mean:.6g}", f"{low:.6g} to {high:.6g}", *(f"{m:.4g}" for m in means)

    def _doubts(self) -> list[str]:
        if not (champion := self.verdict.champion):
            return []
        found, start = champion.confirmation, self.verdict.start
        # Each seed gives the same warning with its own figures.
        texts = [text for record in found.records for text in record.warnings]
        doubts = list({re.sub(r"[\d.,]+", "", text): text for text in texts}.values())
        if found.misses:
            doubts.insert(0, "No candidate was confirmed to meet the threshold.")
        is_comparable = not start.why_unscored and bool(found.misses) == bool(start.misses)
        if champion.candidate.id and is_comparable and found.ci95[0] <= start.ci95[1]:
            doubts.append("Its interval overlaps the starting program's, so it may be no better.")
        doubts += [
            f"{_AUDIT_DOUBTS[check.status]} {check.id}: {check.detail or check.label}"
            for check in champion.audit.checks
            if check.status in _AUDIT_DOUBTS
        ]
        return doubts

    def _front(self) -> list[int]:
        out = self.verdict.disqualified
        return find_front({n: s for n, s in self.scores.items() if n not in out}, self.objectives)

    def _point(self, number: int) -> dict[str, Any]:
        score, (quality, cost) = self.scores[number], self.objectives
        return {
            "id": number,
            "search_fitness": score.fitness,
            "meets_threshold": score.meets_threshold,
            "objectives": {quality.key: score.quality, cost.key: score.cost},
        }


def _confirmed(found: Confirmation) -> dict[str, Any]:
    return {
        "fitness": None if found.why_unscored else found.mean,
        "fitness_ci95": None if found.why_unscored else found.ci95,
        "confirmations": [record.to_json()["evaluation"] for record in found.records],
    }
