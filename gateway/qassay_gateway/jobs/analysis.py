"""The job that `trainability_start` begins, which streams analyses of a script."""

import asyncio
import hashlib
import time
from datetime import UTC, datetime
from itertools import islice

from qassay.v1 import trainability_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_gateway.jobs.job import SocketJob
from qassay_gateway.messages import Json, read_script_request
from qassay_gateway.outbox import Outbox
from qassay_server.problems.cells import error_message
from qassay_wire.protocol import result_message, to_json, unknown_keys


class AnalysisJob(SocketJob):
    method, started_type = "Analyze", "trainability_started"
    limit, max_id_length = 2, 128

    def __init__(self, request: pb.AnalyzeRequest, ids: Json, outbox: Outbox) -> None:
        super().__init__(request, ids, outbox)
        self._began = time.monotonic()
        self._partials: list[pb.AnalysisResults] = []
        # This stands in until the service has read the script.
        self._provenance = pb.Provenance(
            code_sha256=hashlib.sha256(self.request.source.code.encode()).hexdigest(),
            params=self.request.source.params,
            created_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        )

    def take(self, response: pb.AnalyzeResponse) -> Json | None:
        self._acknowledge()
        match response.WhichOneof("event"):
            case "provenance":
                self._provenance = response.provenance
            case "progress":
                progress = self._message("trainability_progress", **to_json(response.progress))
                self._outbox.put(progress, topic=self)
            case "partial":
                self._partials.append(response.partial)
                for analysis, result in to_json(response.partial, lazily=True).items():
                    partial = {"analysis": analysis, "result": result}
                    self._outbox.put(self._message("trainability_partial", **partial))
            case "result":
                return result_message(self.ids["job_id"], response.result, lazily=True)
        return None

    def cancel(self) -> None:
        """Also acknowledges the job, so that it can end without waiting for the service."""
        super().cancel()
        self._acknowledge()

    async def fail(self, error: QassayError) -> None:
        # Finding the cell at fault means reading the whole notebook.
        message = await asyncio.to_thread(error_message, error, code=self.request.source.code)
        self._outbox.put(message | self.ids)
        self.end_early(error)

    def end_early(self, error: QassayError | None) -> None:
        result = pb.JobResult(
            status=pb.JOB_STATUS_FAILED if error else pb.JOB_STATUS_CANCELLED,
            results=pb.AnalysisResults(),
            elapsed_ms=1000 * (time.monotonic() - self._began),
            provenance=self._provenance,
        )
        for partial in self._partials:
            result.results.MergeFrom(partial)
        self._outbox.put(result_message(self.ids["job_id"], result, lazily=True))

    @staticmethod
    def read_request(message: Json) -> pb.AnalyzeRequest:
        request = read_script_request(message, pb.AnalyzeRequest)
        request.validate_only = False
        unknown = unknown_keys(message.get("settings"), pb.Settings.DESCRIPTOR)
        # A key may be any text, even one that UTF-8 cannot hold.
        keys = (key[:80].encode(errors="replace").decode() for key in islice(unknown, 1000))
        request.unknown_settings[:] = dict.fromkeys(keys)
        return request
