"""Reads the result that a statevector audit is to check, which may be false or lack keys."""

from collections.abc import Callable, Iterator, Mapping
from itertools import permutations
from typing import Any

import numpy as np

from qassay_discovery.judging.checks import Check, CheckOutcome, claimed_at, failure
from qassay_discovery.judging.interface import Claim
from qassay_discovery.statevector.candidate import SubmittedCircuit
from qassay_discovery.statevector.coupling import CoupledConfig
from qassay_discovery.statevector.oracle.reading import OracleCircuit, read_program
from qassay_engine.arrays import Floats
from qassay_engine.errors import QassayError
from qassay_engine.training.loss import Training

Train = Callable[[int, int, int], Training]
"""Takes the restarts, the steps and the seed."""

_RETRY_RESTARTS = (32, 256)


class ClaimedResult:
    """A claim, read by dotted paths such as `metrics.costs.depth`."""

    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        self.scored = claim.get("status") == "scored"
        seed = claim.get("seed")
        whole = (number := _number(seed)) is not None and number >= 0 and number.is_integer()
        self.seed = int(seed or 0) if whole else None

    def get(self, path: str) -> Any:
        return claimed_at(self._claim, path)

    def number(self, path: str) -> float | None:
        """Returns None unless the path holds a finite number."""
        return _number(self.get(path))

    def theta(self, count: int) -> Floats | CheckOutcome | None:
        """Returns `best_theta` as one point, or a failure if it cannot be one."""
        theta = self.get("metrics.best_theta")
        if theta is None:
            return None
        numbers = [_number(x) for x in theta] if isinstance(theta, list) else [None]
        if len(numbers) != count or None in numbers:
            return failure(f"`best_theta` is not a list of {count} finite numbers.")
        return np.array([numbers], float)

    def contradiction(
        self, facts: Mapping[str, float], tolerance: float = 0.0
    ) -> CheckOutcome | None:
        """Fails if the record holds anything else at one of these paths."""
        for path, fact in facts.items():
            claimed = self.get(path)
            number = float(claimed) if isinstance(claimed, bool) else _number(claimed)
            if claimed is not None and (number is None or not abs(number - fact) <= tolerance):
                return failure(f"`{path}` is claimed as {claimed!r:.40}, and is {fact!r}.")
        return None

    def retries(
        self, train: Train, efforts: list[tuple[int, int]], audit_seed: int
    ) -> Iterator[Training]:
        """Yields longer and longer trainings that may reach a claimed result.

        The first repeat the record's own training, for each (restarts, steps) of `efforts`, so
        that a lucky result is found again and not left to chance.
        """
        if self.seed is not None:
            yield from (train(restarts, steps, self.seed) for restarts, steps in efforts)
        longest = max(steps for _, steps in efforts)
        for attempt, restarts in enumerate(_RETRY_RESTARTS, 1):
            yield train(restarts, 2 * longest, audit_seed + attempt)


def reread(candidate: SubmittedCircuit) -> OracleCircuit | CheckOutcome:
    """Returns the circuit as the oracle reads it, or why it is not one of plain gates."""
    try:
        candidate.circuit  # noqa: B018 - the oracle needs a well-formed message of bounded size
    except QassayError as error:
        return failure(error.message)
    program = read_program(candidate.artifact.circuit)
    if others := sorted(program.others - {"measure"}):
        return failure(f"The circuit holds more than gates: {', '.join(others)}.")
    return program


def coupling_checks(
    config: CoupledConfig, program: OracleCircuit, record: ClaimedResult
) -> list[Check]:
    """Returns the audit's check `coupling`, or none if the config couples all qubits."""
    if (edges := config.edges) is None:
        return []

    def run() -> CheckOutcome | None:
        allowed = {*edges, *((b, a) for a, b in edges)}
        for operation in program.operations:
            if not allowed.issuperset(permutations(operation.qubits, 2)):
                return failure(f"{operation.label} acts on the uncoupled {operation.qubits}.")
        for key, fact in config.coupling_metrics().items():
            if (claimed := record.get(f"metrics.{key}")) not in (None, fact):
                return failure(f"`metrics.{key}` is claimed as {claimed!r:.80}, and is {fact}.")
        return None

    return [Check("coupling", "Gates join only coupled qubits", run)]


def best_point(training: Training) -> Floats:
    return training.points[[training.winner]]


def _number(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300:
        return float(value)
    return None
