"""The job that `discovery_conjecture_test` begins, which streams evidence."""

from qassay.v1 import conjecture_pb2 as pb
from qassay.v1.trainability_pb2 import JOB_STATUS_CANCELLED, JOB_STATUS_FAILED
from qassay_engine.errors import QassayError
from qassay_gateway.jobs.job import SocketJob
from qassay_gateway.messages import Json
from qassay_gateway.outbox import Outbox
from qassay_wire.conjecture_draft import ConjectureDraft
from qassay_wire.discovery import conjecture_request
from qassay_wire.protocol import to_json


class ConjectureJob(SocketJob):
    method, started_type = "TestConjecture", "discovery_conjecture_started"
    limit, max_id_length = 2, 200

    def __init__(self, request: pb.TestConjectureRequest, ids: Json, outbox: Outbox) -> None:
        super().__init__(request, ids, outbox)
        self._draft = ConjectureDraft()

    def take(self, response: pb.TestConjectureResponse) -> Json | None:
        self._acknowledge()
        match response.WhichOneof("event"):
            case "progress":
                fields = to_json(response.progress)
                progress = self._message("discovery_conjecture_progress", **fields)
                self._outbox.put(progress, topic=self)
            case "step":
                self._draft.add(response.step)
                item = to_json(response.step.item, lazily=True)
                self._outbox.put(self._message("discovery_conjecture_evidence", item=item))
            case "outcome":
                return self._final(response.outcome)
        return None

    def end_early(self, error: QassayError | None) -> None:
        status = JOB_STATUS_FAILED if error else JOB_STATUS_CANCELLED
        cause = error and QassayError("conjecture_internal", error.message)
        self._outbox.put(self._final(self._draft.outcome(status, cause)))

    @staticmethod
    def read_request(message: Json) -> pb.TestConjectureRequest:
        return conjecture_request(message.get("conjecture"), message.get("seed"))

    def _final(self, outcome: pb.ConjectureOutcome) -> Json:
        return self._message("discovery_conjecture_result", **to_json(outcome, lazily=True))
