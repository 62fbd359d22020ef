"""Lint as a gRPC service."""

import asyncio
import contextlib
from time import monotonic

import grpc

from qassay.v1 import lint_pb2 as pb
from qassay.v1 import lint_pb2_grpc
from qassay.v1.problem_pb2 import PROBLEM_PART_NOISE
from qassay.v1.trainability_pb2 import AnalyzeRequest, Settings
from qassay_engine.errors import QassayError
from qassay_lint.settings import LintSettings
from qassay_lint.tasks import LintTask, WorkflowLintTask
from qassay_server.problems.cells import add_cells, errors_by_cell
from qassay_server.problems.problem import Problem
from qassay_server.problems.runner_client import RunnerClient, ansatz_of
from qassay_server.scratch_folders import ScratchFolder
from qassay_server.workers.codec import encode_task
from qassay_server.workers.pool import WorkerPool
from qassay_wire.premises import with_premises

_COST_RULES = ("TRN001", "TRN004")


class LintService(lint_pb2_grpc.LintServiceServicer):
    """Gets a script's circuit from the runner, and lints circuits and workflows in workers."""

    name = "qassay.v1.LintService"

    def __init__(self, settings: LintSettings, runner_channel: grpc.aio.Channel) -> None:
        self._settings = settings
        self._runner = RunnerClient(runner_channel)
        self._workers = WorkerPool("qassay_lint.worker", warm_up=settings.warm_up)
        self._workflow_workers = WorkerPool("qassay_lint.workflow_worker")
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
        problem = await self._runner.read(ansatz_of(request), request.observable)
        if problem.built.HasField("loss"):
            problem.observable = ""
            problem.assumptions.append(
                "The script trains a loss, so the rules that need one observable are skipped."
            )
        started = monotonic()
        posed = AnalyzeRequest(
            circuit=problem.built.circuit,
            observable=problem.observable,
            settings=Settings(inputs=problem.inputs),
        )
        task = LintTask(posed, budget, problem.cost_is_assumed)
        is_quick = budget <= self._settings.lint_budget_seconds
        async with self._quick_slots if is_quick else self._slow_slots:
            with errors_by_cell(problem.script):
                response = await self._last_report(task)
        await _add_problem(response, problem)
        response.summary.elapsed_ms = 1000 * (monotonic() - started)
        return response

    async def LintWorkflow(
        self, request: pb.LintWorkflowRequest, context: object
    ) -> pb.LintWorkflowResponse:
        async with self._slow_slots:
            # A killed worker could not remove the folder itself.
            with ScratchFolder() as scratch:
                memory = self._settings.lint_workflow_memory_mb << 20
                task = encode_task(WorkflowLintTask(request, str(scratch.path), memory))
                run = self._workflow_workers.run(task, timeout=self._settings.lint_workflow_seconds)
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

    async def _last_report(self, task: LintTask) -> pb.LintCircuitResponse:
        """Returns the fullest report that a worker makes within the budget, and kills it."""
        limit = self._settings.lint_read_seconds + task.budget_seconds
        run = self._workers.run(encode_task(task), timeout=limit)
        async with contextlib.aclosing(run) as frames:
            latest = await anext(frames)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(task.budget_seconds):
                    async for frame in frames:
                        latest = frame
        return pb.LintCircuitResponse.FromString(latest)


async def _add_problem(response: pb.LintCircuitResponse, problem: Problem) -> None:
    """Adds what only the service knows: how the problem was found, and its notebook's cells."""
    summary = response.summary
    summary.notes.extend([*problem.choice_notes, *problem.built.warnings])
    summary.assumptions.extend(problem.assumptions)
    summary.evidence.extend(problem.listed_evidence)
    if not problem.observable:
        reason = (
            "TRN001 and TRN004 need a cost, and the script's cannot be taken. Name one with -o."
        )
        summary.skipped_rules[:] = sorted([*summary.skipped_rules, *_COST_RULES])
        summary.skipped_reason = f"{reason} {summary.skipped_reason}".strip()
    has_noise = PROBLEM_PART_NOISE in problem.evidence or bool(problem.built.noise_refusal)
    if has_noise:
        summary.notes.append("left out the noise, since the rules are about the ideal circuit")
    for diagnostic in response.diagnostics:
        if has_noise:
            diagnostic.message += " Noise is left out of this finding."
        # TRN004's own words say that its cost is assumed.
        is_said = diagnostic.code == "TRN004" and problem.cost_is_assumed
        if diagnostic.code in _COST_RULES and not is_said:
            diagnostic.message = with_premises(diagnostic.message, problem.premises)
    await add_cells(response, problem.script)
