"""Builds the partial result of a conjecture's test that was cancelled or failed."""

from qassay.v1.common_pb2 import AnalysisError
from qassay.v1.conjecture_pb2 import ConjectureOutcome, ConjectureResult, ConjectureStep
from qassay.v1.trainability_pb2 import JobStatus
from qassay_engine.errors import QassayError


class ConjectureDraft:
    """Gathers a test's steps, so that it can end with a result at any moment."""

    def __init__(self) -> None:
        self._drafts: list[ConjectureResult] = []

    def add(self, step: ConjectureStep) -> None:
        self._drafts.append(step.draft)

    def outcome(
        self, status: JobStatus.ValueType, error: QassayError | None = None
    ) -> ConjectureOutcome:
        """Returns an outcome whose result is partial, or unset if no circuit was judged."""
        outcome = ConjectureOutcome(
            status=status,
            result=self._drafts[-1] if self._drafts else None,
            error=AnalysisError(code=error.code, message=error.message) if error else None,
        )
        if self._drafts:
            result = outcome.result
            del result.evidence[:], result.counterexamples[:]
            for draft in self._drafts:
                result.evidence.extend(draft.evidence)
                result.counterexamples.extend(draft.counterexamples)
        return outcome
