"""The trainability jobs of one socket."""

import asyncio
import hashlib
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from qassay._protocol import result_message, to_json
from qassay.v1 import trainability_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_gateway.messages import Json, read_job_id, read_request, trainability_error
from qassay_gateway.outbox import Outbox

if TYPE_CHECKING:
    from qassay.v1.trainability_pb2_grpc import TrainabilityServiceAsyncStub

MAX_JOBS_PER_SOCKET = 2


class Jobs:
    """Starts and cancels jobs. Each is a task of `tasks`, and dies with it."""

    def __init__(
        self, service: "TrainabilityServiceAsyncStub", outbox: Outbox, tasks: asyncio.TaskGroup
    ) -> None:
        self._service = service
        self._outbox = outbox
        self._tasks = tasks
        self._running: dict[str, tuple[_Job, asyncio.Task[None]]] = {}

    def start(self, message: Json) -> None:
        ids = {}
        try:
            job_id = ids["job_id"] = read_job_id(message)
            request = read_request(message, pb.AnalyzeRequest)
            self._check_room(job_id)
        except Exception as failure:
            self._outbox.put(trainability_error(failure, ids))
        else:
            job = _Job(job_id, request, self._outbox)
            self._running[job_id] = job, self._tasks.create_task(self._run(job))

    def cancel(self, message: Json) -> None:
        job_id = message.get("job_id")
        if not isinstance(job_id, str):
            failure = QassayError("invalid_request", "`job_id` must be the job's id, a string.")
            self._outbox.put(trainability_error(failure, {}))
            return
        reply = {"type": "trainability_cancelled", "job_id": job_id}
        if job_id not in self._running:
            self._outbox.put({**reply, "accepted": False})
            return
        job, task = self._running.pop(job_id)
        task.cancel()
        job.acknowledge()
        self._outbox.put({**reply, "accepted": True})
        job.end_early(pb.JOB_STATUS_CANCELLED)

    def _check_room(self, job_id: str) -> None:
        if job_id in self._running:
            raise QassayError("invalid_request", "This `job_id` is running. Choose another.")
        if len(self._running) >= MAX_JOBS_PER_SOCKET:
            raise QassayError(
                "trainability_busy",
                f"This connection already has {MAX_JOBS_PER_SOCKET} jobs running. "
                "Wait for one to end, or cancel it.",
            )

    async def _run(self, job: "_Job") -> None:
        try:
            await job.follow(self._service)
        except Exception as failure:
            job.fail(failure)
        del self._running[job.id]


class _Job:
    """Turns one `Analyze` stream into messages, and can end it with what has arrived so far."""

    def __init__(self, job_id: str, request: pb.AnalyzeRequest, outbox: Outbox) -> None:
        self.id = job_id
        self._request = request
        self._outbox = outbox
        self._acknowledged = False
        self._began = time.monotonic()
        self._results = pb.AnalysisResults()
        # The little that is known until the service has read the script.
        self._provenance = pb.Provenance(
            code_sha256=hashlib.sha256(request.source.code.encode()).hexdigest(),
            params=request.source.params,
            created_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        )

    async def follow(self, service: "TrainabilityServiceAsyncStub") -> None:
        result = None
        call = service.Analyze(self._request)
        try:
            # To the end, so that the service has room again when the client sees the result.
            async for response in call:
                self.acknowledge()
                if response.HasField("result"):
                    result = response.result
                else:
                    self._forward(response)
        finally:
            call.cancel()
        if result is None:
            raise QassayError("worker_error", "The job ended without a result. Start it again.")
        self._outbox.put(result_message(self.id, result))

    def acknowledge(self) -> None:
        if not self._acknowledged:
            self._acknowledged = True
            self._outbox.put({"type": "trainability_started", "job_id": self.id})

    def fail(self, failure: Exception) -> None:
        self._outbox.put(trainability_error(failure, {"job_id": self.id}))
        if self._acknowledged:
            self.end_early(pb.JOB_STATUS_FAILED)

    def end_early(self, status: pb.JobStatus.ValueType) -> None:
        result = pb.JobResult(
            status=status,
            results=self._results,
            elapsed_ms=1000 * (time.monotonic() - self._began),
            provenance=self._provenance,
        )
        self._outbox.put(result_message(self.id, result))

    def _forward(self, response: pb.AnalyzeResponse) -> None:
        match response.WhichOneof("event"):
            case "provenance":
                self._provenance = response.provenance
            case "progress":
                header = {"type": "trainability_progress", "job_id": self.id}
                self._outbox.put(header | to_json(response.progress), topic=self)
            case "partial":
                self._results.MergeFrom(response.partial)
                header = {"type": "trainability_partial", "job_id": self.id}
                for analysis, result in to_json(response.partial).items():
                    self._outbox.put({**header, "analysis": analysis, "result": result})
