"""The data that a search keeps: its problem, its candidates and their scores."""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

from qassay._results.evaluation import Evaluation
from qassay_frontends.qasm.text import starts_as_qasm

# Scores that agree this far are equal, so that rounding error is never progress.
_FITNESS_DECIMALS = 6
_ERROR_DECIMALS = 5


@dataclass(frozen=True)
class SearchProblem:
    """All that decides a search's course.

    Attributes:
        program: The source or OpenQASM that it starts from, or else empty.
        evaluator, evaluator_version: The evaluator's kind, and the version of its score.
        config: The evaluator's config, with the defaults filled in.
    """

    program: str
    entry: str
    evaluator: str
    evaluator_version: str
    config: dict[str, Any]
    seed: int

    @property
    def edits_circuits(self) -> bool:
        """Whether its candidates are OpenQASM, and not Python."""
        return not self.program or starts_as_qasm(self.program)

    def candidate(self, program: str | None = None, seed: int | None = None) -> dict[str, Any]:
        """Returns a request's JSON for a candidate, by default the one that it starts from."""
        return {
            "program": self.program if program is None else program,
            "evaluator": {"kind": self.evaluator, "config": self.config},
            "seed": self.seed if seed is None else seed,
            "entry": self.entry,
        }

    def seed_for(self, *purpose: object) -> int:
        """Returns 63 bits that depend only on the search's seed and the purpose."""
        digest = hashlib.sha256(repr((self.seed, *purpose)).encode()).digest()
        return int.from_bytes(digest[:8]) >> 1


class SearchCandidate(NamedTuple):
    """A program. The starting one has id 0, and no island or parent.

    Attributes:
        operators: The mutator's operators that made it, separated by spaces.
        description: How it differs from its parent.
    """

    id: int
    generation: int
    island: int | None
    parent: int | None
    operators: str
    description: str
    program: str
    program_key: str


class SearchScore(NamedTuple):
    """What a search keeps of a scored record.

    Attributes:
        meets_threshold: None if the evaluator has no threshold.
        quality, cost: Its two objectives.
        x, y: Its first two descriptors.
    """

    fitness: float
    meets_threshold: bool | None
    quality: float
    cost: float
    x: float
    y: float

    @property
    def rank(self) -> tuple[bool, float, float]:
        """Higher is better. No saving in cost makes up for missing a threshold.

        Past a threshold, fitness ignores the error. Ties go to the smaller one, or neutral
        edits would use up the margin and leave no room for a cheaper circuit.
        """
        error = round(self.quality, _ERROR_DECIMALS) if self.meets_threshold else 0
        return bool(self.meets_threshold), round(self.fitness, _FITNESS_DECIMALS), -error


def why_unscored(record: Evaluation) -> str | None:
    """Returns why a record has no score, in words that follow "It", or None if it has one."""
    if record.rejection:
        return f"was rejected by {record.rejection.guardrail}: {record.rejection.message}"
    if record.failure:
        return f"failed with {record.failure.code}: {record.failure.message}"
    return None
