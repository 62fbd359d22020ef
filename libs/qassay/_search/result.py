"""What `Client.search` reports while it runs and when it ends, as data, JSON and text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from qassay._display.wording import counted
from qassay._results.evaluation import Audit, Evaluation, ObjectiveDescription
from qassay_wire.text import labelled, printable, prose, table, warning_lines

Ending = Literal["time_limit", "evaluation_limit", "exhausted", "no_gain", "interrupted"]

_ENDINGS = {
    "time_limit": "It reached its time limit. A higher --time-limit continues it.",
    "evaluation_limit": "It reached its limit. A higher --max-evaluations continues it.",
    "exhausted": "The mutator found nothing new. Give it more whole statements to edit.",
    "no_gain": "It stopped improving, which does not prove that nothing is better. A higher "
    "--patience continues it.",
    "interrupted": "It was interrupted. The same command resumes it.",
}
# A fidelity below this is an approximation, and not rounding.
_EXACT = 1 - 1e-9
_AUDIT_WARNINGS = {"warn": "The audit doubts", "skipped": "The audit could not settle"}


class SearchProgress(NamedTuple):
    """How far a search has come. Each evaluation that it counts is saved.

    Attributes:
        fraction: How much of the nearer limit is used.
        fitness, meets_threshold, objectives: Those of the best candidate so far.
        confirming: True in the last call, before the champion is confirmed and audited.
        rescoring: True while an older file's candidates are scored again. `fraction` is of that.
    """

    seconds: float
    evaluation_count: int
    fraction: float
    fitness: float
    meets_threshold: bool | None
    objectives: dict[str, float]
    confirming: bool = False
    rescoring: bool = False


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
class BoundCircuit:
    """A champion with numbers for its angles, and what Qiskit found on loading the OpenQASM.

    Attributes:
        python, openqasm: Its two texts, which are saved at the two paths.
        gate_counts: By Qiskit's names.
        simulator: Qiskit's `Operator` or `Statevector`.
        quantity, value: What that measured, `fidelity` or `energy`, and the result.
        recorded, agrees: The evaluator's own figure, and whether Qiskit's is at least as good.
        device_qubits: If a device was named, its qubit for each of the circuit's. Give Qiskit's
            `transpile` this as `initial_layout`.
    """

    python: str
    openqasm: str
    python_path: Path
    openqasm_path: Path
    gate_counts: dict[str, int]
    simulator: str
    quantity: str
    value: float
    recorded: float
    agrees: bool
    device_qubits: list[int] | None = None


@dataclass(frozen=True)
class Champion(ConfirmedCandidate):
    """The best candidate whose score held. Its source, `program`, is saved at `path`.

    It is `bound` if its evaluator takes one circuit of gates.
    """

    audit: Audit
    program: str
    path: Path
    bound: BoundCircuit | None = None


@dataclass(frozen=True, repr=False)
class SearchResult:
    """What a search found. `str` gives the command's table.

    Attributes:
        config: The evaluator's config, with the defaults filled in.
        question: What the target was taken to ask, if one was given.
        edits_circuits: Whether the candidates were OpenQASM, and not Python.
        objectives: The evaluator's measures of quality and of cost.
        evaluation_count, seconds: Totals over every run on the database.
        champion: None if no score held, not even the starting program's.
        front: The candidates that no other beats on both objectives.
    """

    evaluator: str
    config: dict[str, Any]
    question: str | None
    edits_circuits: bool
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
    def succeeded(self) -> bool:
        """Whether a champion passed every check. One of a search over circuits must be a hit."""
        if not (champion := self.champion) or (self.edits_circuits and champion.misses):
            return False
        is_checked = champion.bound is None or champion.bound.agrees
        return is_checked and champion.audit.verdict == "consistent"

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
        if (bound := champion.bound) and not bound.agrees:
            found.insert(0, f"Qiskit does not bear out the {bound.quantity} of {bound.recorded}.")
        elif bound and self.edits_circuits and champion.meets_threshold and bound.value < _EXACT:
            found.append(
                "The circuit is an approximation, as the threshold allows. For an exact one, set "
                "fidelity_threshold=1."
            )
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
            "question": self.question,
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
            number, verdict = champion.id, f"The audit is {champion.audit.verdict}."
            yield from prose(" ".join([self._finding(champion), verdict, self.question or ""]))
            yield ""
            heading = ("", "Fitness", "95% interval", *(one.label for one in self.objectives))
            start = self._rows("Start", self.start) if number else []
            yield from table([heading, *start, *self._rows("Champion", champion)])
            yield f"  Each is the mean over {len(champion.confirmations)} fresh seeds."
            if bound := champion.bound:
                gates = ", ".join(f"{count} {name}" for name, count in bound.gate_counts.items())
                measured = f"{bound.quantity} {bound.value:.12g}"
                yield ""
                yield from labelled("Gates", gates or "none")
                if layout := layout_of(champion.confirmations[0]):
                    yield from labelled("Layout", layout)
                yield from labelled("Qiskit", f"{bound.simulator} of the OpenQASM: {measured}")
        else:
            yield "No champion: no score stood, not even the starting program's."
        for out in self.disqualified:
            yield ""
            scored = f"Candidate {out.id} scored {out.search_fitness:.6g}"
            yield from prose(f"{scored}, but is out. {out.reason}")
        yield from warning_lines(self.warnings)
        yield ""
        spent = f"{counted(self.evaluation_count, 'evaluation')} in {self.seconds:.0f} s"
        yield from labelled("Search", f"{spent}. {_ENDINGS[self.stopped_by]}")
        files = {"Source": champion.path} if champion else {}
        if champion and champion.bound:
            files |= {"Python": champion.bound.python_path}
            files |= {"OpenQASM": champion.bound.openqasm_path}
        files |= {"Front": self.picture, "Database": self.database}
        yield from (f"  {label:<15}{printable(str(path))}" for label, path in files.items())

    def _finding(self, champion: Champion) -> str:
        if not self.edits_circuits:
            who = f"candidate {champion.id}" if champion.id else "the starting program"
            return f"Champion: {who}{'.' if champion.id else ', which nothing beat.'}"
        metrics = champion.confirmations[0].metrics
        size = counted(metrics["costs"]["two_qubit_gates"], "two-qubit gate")
        if champion.misses:
            return f"No circuit that reaches the target was found. The nearest has {size}."
        who = "The best circuit found" if champion.id else "Nothing found beats the start, which"
        if "e0" in metrics and champion.bound:
            parameters = counted(metrics["effective_parameters"], "parameter")
            return (
                f"{who} has {parameters} and {size}. It trains to "
                f"energy {champion.bound.value:.8g}, where the exact one is {metrics['e0']:.8g}."
            )
        cost = champion.objectives["cost"]
        other = {"depth": f", at depth {cost:g}", "t_count": f", at a T count of {cost:g}"}
        reached = f"{who} reaches the target"
        if metrics["fidelity"] < _EXACT:
            reached += f" to infidelity {1 - metrics['fidelity']:.2g},"
        return f"{reached} with {size}{other.get(metrics['cost_kind'], '')}."

    def _rows(self, name: str, found: ConfirmedCandidate) -> list[tuple[str, ...]]:
        """Returns a candidate's row of the table, or no row if it has no confirmed score."""
        if not found.fitness_ci95:
            return []
        records, (low, high) = found.confirmations, found.fitness_ci95
        totals = (sum(one.objectives[key].value for one in records) for key in found.objectives)
        means = (f"{total / len(records):.4g}" for total in totals)
        return [(name, f"{found.fitness:.6g}", f"{low:.6g} to {high:.6g}", *means)]


def layout_of(record: Evaluation) -> str | None:
    """Returns a sentence that says where on a device a scored circuit fits, if one was named."""
    if not (qubits := record.metrics.get("device_qubits")):
        return None
    return f"On {record.metrics['device']}, run it with initial_layout={qubits}."


def _candidate_json(candidate: ScoredCandidate) -> dict[str, Any]:
    data = dict(vars(candidate))
    if isinstance(candidate, ConfirmedCandidate):
        data["confirmations"] = [one.to_json()["evaluation"] for one in candidate.confirmations]
    if isinstance(candidate, Champion):
        data |= {"audit": candidate.audit.model_dump(mode="json"), "path": str(candidate.path)}
        if candidate.bound:
            fields = vars(candidate.bound).items()
            data["bound"] = {k: str(v) if isinstance(v, Path) else v for k, v in fields}
    return data
