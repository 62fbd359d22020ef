"""`discovery_evaluate` and `discovery_audit`."""

from qassay.v1 import evaluation_pb2 as pb
from qassay.v1.discovery_pb2 import AuditRequest, AuditResponse, EvaluateRequest, EvaluateResponse
from qassay_engine.errors import QassayError
from qassay_gateway.jobs.job import Job
from qassay_gateway.messages import Json, read_search_ids
from qassay_wire.discovery import audit_request, evaluate_request
from qassay_wire.protocol import to_json

_CANCELLED = "It was cancelled."


class EvaluationJob(Job):
    method, limit = "Evaluate", 64

    @staticmethod
    def read_ids(message: Json) -> Json:
        return read_search_ids(message, "run_id", "candidate_id")

    def take(self, response: EvaluateResponse) -> Json | None:
        if response.HasField("evaluation"):
            return self._final(response.evaluation)
        self._draft, position = response.accepted.draft, response.accepted.queue_position
        self._acknowledge("discovery_evaluate_accepted", queue_position=position)
        return None

    def end_early(self, error: QassayError | None) -> None:
        failure = pb.Failure(stage=pb.FAILURE_STAGE_SANDBOX, code="cancelled", message=_CANCELLED)
        if error:
            failure = pb.Failure(
                stage=pb.FAILURE_STAGE_SCORE, code="manager_error", message=error.message
            )
        self._draft.MergeFrom(pb.Evaluation(status=pb.EVALUATION_STATUS_FAILED, failure=failure))
        self._outbox.put(self._final(self._draft))

    @staticmethod
    def read_request(message: Json) -> EvaluateRequest:
        return evaluate_request(message)

    def _final(self, record: pb.Evaluation) -> Json:
        return self._message("discovery_evaluation", evaluation=to_json(record, lazily=True))


class AuditJob(Job):
    method, limit = "Audit", 64

    @staticmethod
    def read_ids(message: Json) -> Json:
        return read_search_ids(message, "run_id", "candidate_id")

    def take(self, response: AuditResponse) -> Json | None:
        if response.HasField("audit"):
            return self._final(response.audit)
        self._draft, position = response.accepted.draft, response.accepted.queue_position
        self._acknowledge("discovery_audit_accepted", queue_position=position)
        return None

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

    @staticmethod
    def read_request(message: Json) -> AuditRequest:
        return audit_request(message)

    def _final(self, audit: pb.Audit) -> Json:
        return self._message("discovery_audit_result", audit=to_json(audit, lazily=True))
