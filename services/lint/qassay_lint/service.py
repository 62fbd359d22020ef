"""Lint as a gRPC service."""

import asyncio
import contextlib
import json
import tempfile
from time import monotonic

import grpc

from qassay.server.ansatz import Runner, ansatz_of, choice_notes, observable_text
from qassay.server.workers import Workers
from qassay.v1 import lint_pb2 as pb
from qassay.v1 import lint_pb2_grpc
from qassay_engine.errors import QassayError
from qassay_lint.settings import LintSettings


class LintService(lint_pb2_grpc.LintServiceServicer):
    """Scripts go to the runner; circuits and workflows go to workers that no job uses."""

    name = "qassay.v1.LintService"

    def __init__(self, settings: LintSettings, runner_channel: grpc.aio.Channel) -> None:
        self._settings = settings
        self._runner = Runner(runner_channel)
        self._workers = Workers("qassay_lint.worker", warm_up=settings.warm_up)
        self._workflow_workers = Workers("qassay_lint.workflow_worker")
        self._quick_slots = asyncio.Semaphore(settings.lint_slots)
        self._slow_slots = asyncio.Semaphore(settings.lint_slots)

    def register(self, server: grpc.aio.Server) -> None:
        lint_pb2_grpc.add_LintServiceServicer_to_server(self, server)

    async def start(self) -> None:
        await self._workers.start()
        if self._settings.warm_up == "full":
            await self._workflow_workers.start()

    async def stop(self) -> None:
        await asyncio.gather(self._workers.stop(), self._workflow_workers.stop())

    async def LintCircuit(
        self, request: pb.LintCircuitRequest, context: object
    ) -> pb.LintCircuitResponse:
        budget = self._budget(request)
        built = await self._runner.build(ansatz_of(request))
        started = monotonic()
        task = pb.LintCircuitRequest(
            circuit=built.circuit,
            observable=observable_text(request.observable, built),
            budget_seconds=budget,
        )
        is_quick = budget <= self._settings.lint_budget_seconds
        async with self._quick_slots if is_quick else self._slow_slots:
            response = await self._last_report(task)
        response.summary.notes.extend([*choice_notes(built), *built.warnings])
        response.summary.elapsed_ms = 1000 * (monotonic() - started)
        return response

    async def LintWorkflow(
        self, request: pb.LintWorkflowRequest, context: object
    ) -> pb.LintWorkflowResponse:
        async with self._slow_slots:
            # A killed worker could not remove the folder itself.
            with tempfile.TemporaryDirectory(prefix="qassay-lint-") as folder:
                header = json.dumps([folder, self._settings.lint_workflow_memory_mb << 20])
                run = self._workflow_workers.run(
                    f"{header}\n".encode() + request.SerializeToString(),
                    timeout=self._settings.lint_workflow_seconds,
                )
                async with contextlib.aclosing(run) as frames:
                    return pb.LintWorkflowResponse.FromString(await anext(frames))

    def _budget(self, request: pb.LintCircuitRequest) -> float:
        if not request.HasField("budget_seconds"):
            return self._settings.lint_budget_seconds
        if not request.budget_seconds > 0:
            raise QassayError(
                "invalid_request",
                f"The budget must be above 0 seconds, not {request.budget_seconds:g}.",
            )
        return min(request.budget_seconds, self._settings.lint_max_budget_seconds)

    async def _last_report(self, task: pb.LintCircuitRequest) -> pb.LintCircuitResponse:
        """Returns the fullest report that a worker makes within the budget, and kills it."""
        limit = self._settings.lint_read_seconds + task.budget_seconds
        run = self._workers.run(task.SerializeToString(), timeout=limit)
        async with contextlib.aclosing(run) as frames:
            latest = await anext(frames)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(task.budget_seconds):
                    async for frame in frames:
                        latest = frame
        return pb.LintCircuitResponse.FromString(latest)
