"""Evaluations and audits of a candidate, from `discovery_evaluate` and `discovery_audit`."""

from typing import Any, ClassVar

from qassay.v1 import evaluation_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_gateway.jobs.job import SocketJob
from qassay_gateway.messages import Json, read_search_ids
from qassay_wire.discovery import audit_request, evaluate_request
from qassay_wire.protocol import to_json

_CANCELLED = "It was cancelled."


class _CandidateJob(SocketJob):
    """A job whose stream holds a draft of its record, and then the record under `record_key`."""

    limit = 64
    record_key: ClassVar[str]
    result_type: ClassVar[str]

    @classmethod
    def read_ids(cls, message: Json) -> Json:
        return read_search_ids(message, "run_id", "candidate_id")

    def take(self, response: Any) -> Json | None:
        if response.HasField(self.record_key):
            return self._final(getattr(response, self.record_key))
        self._draft = response.accepted.draft
        self._acknowledge(queue_position=response.accepted.queue_position)
        return None

    def _final(self, record: pb.Evaluation | pb.Audit) -> Json:
        return self._message(self.result_type, **{self.record_key: to_json(record, lazily=True)})


class EvaluationJob(_CandidateJob):
    method, record_key = "Evaluate", "evaluation"
    started_type, result_type = "discovery_evaluate_accepted", "discovery_evaluation"
    read_request = staticmethod(evaluate_request)

    def end_early(self, error: QassayError | None) -> None:
        failure = pb.Failure(stage=pb.FAILURE_STAGE_SANDBOX, code="cancelled", message=_CANCELLED)
        if error:
            failure = pb.Failure(
                stage=pb.FAILURE_STAGE_SCORE, code="manager_error", message=error.message
            )
        self._draft.MergeFrom(pb.Evaluation(status=pb.EVALUATION_STATUS_FAILED, failure=failure))
        self._outbox.put(self._final(self._draft))


class AuditJob(_CandidateJob):
    method, record_key = "Audit", "audit"
    started_type, result_type = "discovery_audit_accepted", "discovery_audit_result"
    read_request = staticmethod(audit_request)

    def end_early(self, error: QassayError | None) -> None:
        check = pb.Check(
            id="audit_run",
            label="Audit ran to completion",
            status=pb.CHECK_STATUS_SKIPPED,
            detail=error.message if error else _CANCELLED,
        )
        reason = f"{check.id}: {check.detail}"
        self._draft.MergeFrom(
            pb.Audit(verdict=pb.AUDIT_VERDICT_INCONCLUSIVE, checks=[check], reasons=[reason])
        )
        self._outbox.put(self._final(self._draft))
