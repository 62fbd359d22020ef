"""Starts and cancels the jobs of one socket."""

import asyncio
import contextlib

from qassay_engine.errors import QassayError
from qassay_gateway import messages
from qassay_gateway.jobs.analysis import AnalysisJob
from qassay_gateway.jobs.candidates import AuditJob, EvaluationJob
from qassay_gateway.jobs.conjecture import ConjectureJob
from qassay_gateway.jobs.job import SocketJob
from qassay_gateway.messages import Json, JsonRequest
from qassay_gateway.outbox import Outbox
from qassay_gateway.router import Router
from qassay_gateway.routes import ROUTES
from qassay_server.metrics import record_call, recorded
from qassay_server.pools.fair_queue import Caller

STARTS: dict[str, type[SocketJob]] = {
    "trainability_start": AnalysisJob,
    "discovery_evaluate": EvaluationJob,
    "discovery_audit": AuditJob,
    "discovery_conjecture_test": ConjectureJob,
}
# The kind of job that each cancels, and the type of its reply.
CANCELS: dict[str, tuple[type[SocketJob], str]] = {
    "trainability_cancel": (AnalysisJob, "trainability_cancelled"),
    "discovery_cancel": (EvaluationJob, "discovery_cancelled"),
    "discovery_audit_cancel": (AuditJob, "discovery_audit_cancelled"),
    "discovery_conjecture_cancel": (ConjectureJob, "discovery_conjecture_cancelled"),
}


class JobTable:
    """One socket's unfinished jobs. Each runs in the task group, and is cancelled with it."""

    def __init__(
        self,
        router: Router,
        caller: Caller,
        outbox: Outbox,
        tasks: asyncio.TaskGroup,
        draining: asyncio.Event,
    ) -> None:
        self._router, self._caller, self._outbox = router, caller, outbox
        self._tasks, self._draining = tasks, draining
        self._running: dict[SocketJob, asyncio.Task[None]] = {}

    def __len__(self) -> int:
        return len(self._running)

    async def start(self, message: JsonRequest) -> SocketJob | None:
        """Returns the new job, or sends an error."""
        kind, phase = STARTS[message["type"]], messages.phase_of(message)
        ids = messages.ids_of(message) if phase == "discovery" else {}
        try:
            ids = kind.read_ids(message)
            job = kind(await message.read(kind.read_request), ids, self._outbox)
            self._check_room(job)
        except Exception as failure:
            reply = messages.error_reply(failure, phase, ids)
            record_call("gateway", ROUTES[kind.method].label, self._caller.name, reply["code"])
            self._outbox.put(reply)
            return None
        self._running[job] = self._tasks.create_task(self._run(job, phase))
        return job

    def cancel(self, message: Json) -> None:
        kind, reply_type = CANCELS[message["type"]]
        by_search = kind in (EvaluationJob, AuditJob)
        try:
            ids = messages.read_cancel_ids(message, by_search=by_search)
        except QassayError as error:
            echoed = messages.ids_of(message) if by_search else {}
            self._outbox.put(messages.error_reply(error, messages.phase_of(message), echoed))
            return
        chosen = [job for job in self._matching(kind, ids) if not job.cancelled]
        for job in chosen:
            job.cancel()
        if by_search:
            outcome = {"candidate_id": ids.get("candidate_id"), "cancelled": len(chosen)}
        else:
            outcome = {"accepted": bool(chosen)}
        self._outbox.put({"type": reply_type, **ids, **outcome})
        for job in chosen:
            if job.acknowledged:  # The others end once they are acknowledged.
                self._running.pop(job).cancel()
                job.end_early(None)

    def _matching(self, kind: type[SocketJob], ids: Json) -> list[SocketJob]:
        return [
            job for job in self._running if type(job) is kind and ids.items() <= job.ids.items()
        ]

    def _check_room(self, job: SocketJob) -> None:
        if self._draining.is_set():
            raise QassayError("server_unavailable", "The server is stopping. Connect again.")
        if "job_id" in job.ids and self._matching(type(job), job.ids):
            raise QassayError("invalid_request", "This `job_id` is running. Choose another.")
        if len(self._matching(type(job), {})) >= job.limit:
            raise QassayError(
                ROUTES[job.method].busy_code,
                f"This connection already has {job.limit} jobs running. "
                "Wait for one to end, or cancel it.",
            )

    async def _run(self, job: SocketJob, phase: str) -> None:
        try:
            with recorded("gateway", ROUTES[job.method].label, self._caller.name):
                final = await self._follow(job)
            if final:
                self._outbox.put(final)
            else:
                job.end_early(None)
        except Exception as failure:
            if job.acknowledged:
                await job.fail(messages.shown_error(failure, phase))
            else:
                self._outbox.put(messages.error_reply(failure, phase, job.ids))
        job.note_answered()
        del self._running[job]

    async def _follow(self, job: SocketJob) -> Json | None:
        """Returns the final message, or None if the job was cancelled before it started."""
        final = None
        responses = self._router.stream(job.method, job.request, self._caller)
        async with contextlib.aclosing(responses):
            # Reading to the end frees the slot before the client sees the result.
            async for response in responses:
                final = job.take(response) or final
                if job.cancelled:
                    return None
        if final is None:
            raise QassayError("worker_error", "The job ended without a result. Start it again.")
        return final
