"""The runner as a gRPC service."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import grpc

from qassay.v1 import runner_pb2 as pb
from qassay.v1 import runner_pb2_grpc
from qassay.v1.workflow_reports_pb2 import BenchmarkReport, Estimate
from qassay_runner.candidates.builder import CandidateBuilder
from qassay_runner.editor.runs import EditorRuns, describe_environment
from qassay_runner.sandbox.manager import SandboxManager
from qassay_runner.script_builder import ScriptBuilder
from qassay_runner.settings import RunnerSettings
from qassay_runner.validation import accept_candidate, accept_source
from qassay_runner.workflows.jobs import WorkflowJobs
from qassay_runner.workflows.task import DriverTag


class RunnerService(runner_pb2_grpc.RunnerServiceServicer):
    """Runs scripts, candidates and workflows in the sandbox."""

    name = "qassay.v1.RunnerService"

    def __init__(self, settings: RunnerSettings) -> None:
        self._settings = settings
        self._manager = SandboxManager(settings, "qassay_runner.script_child")
        self._scripts = ScriptBuilder(settings, self._manager)
        self._candidates = CandidateBuilder(settings, self._manager)
        self._editor = EditorRuns(settings, self._manager)
        self._workflows = WorkflowJobs(settings, self._manager)

    def register(self, server: grpc.aio.Server) -> None:
        runner_pb2_grpc.add_RunnerServiceServicer_to_server(self, server)

    async def start(self) -> None:
        candidates = [self._candidates.start()] if "qiskit" in self._settings.preload else []
        await asyncio.gather(self._manager.start(), *candidates)

    async def stop(self) -> None:
        await self._manager.stop()

    async def BuildCircuit(
        self, request: pb.BuildCircuitRequest, context: object
    ) -> pb.BuildCircuitResponse:
        accept_source(request.source)
        return await self._scripts.build(request)

    async def BuildCandidate(
        self, request: pb.BuildCandidateRequest, context: object
    ) -> pb.BuildCandidateResponse:
        accept_candidate(request)
        return await self._candidates.build(request)

    async def ParseScript(
        self, request: pb.ParseScriptRequest, context: object
    ) -> pb.ParseScriptResponse:
        return await self._editor.parse(request.source)

    async def ExecuteScript(
        self, request: pb.ExecuteScriptRequest, context: object
    ) -> pb.ExecuteScriptResponse:
        return await self._editor.execute(request)

    async def RunScript(
        self, request: pb.RunScriptRequest, context: object
    ) -> pb.RunScriptResponse:
        return await self._editor.run(request.source)

    async def GetEnvironment(
        self, request: pb.GetEnvironmentRequest, context: object
    ) -> pb.GetEnvironmentResponse:
        return describe_environment()

    async def GetIsolation(
        self, request: pb.GetIsolationRequest, context: object
    ) -> pb.GetIsolationResponse:
        return await self._manager.isolation()

    async def RunWorkflow(
        self, request: pb.RunWorkflowRequest, context: object
    ) -> AsyncIterator[pb.RunWorkflowResponse]:
        async with contextlib.aclosing(self._workflows.steps("run", request)) as steps:
            async for tag, body in steps:
                if tag is DriverTag.EVENT:
                    yield pb.RunWorkflowResponse(event=pb.WorkflowEvent.FromString(body))
                else:
                    yield pb.RunWorkflowResponse(output=pb.RunOutput.FromString(body))

    async def EstimateWorkflow(
        self, request: pb.EstimateWorkflowRequest, context: object
    ) -> pb.EstimateWorkflowResponse:
        ((_, body),) = [step async for step in self._workflows.steps("estimate", request.run)]
        return pb.EstimateWorkflowResponse(estimate=Estimate.FromString(body))

    async def ValidateWorkflow(
        self, request: pb.ValidateWorkflowRequest, context: object
    ) -> AsyncIterator[pb.ValidateWorkflowResponse]:
        run = pb.RunWorkflowRequest(workflow=request.workflow, target=request.target)
        async with contextlib.aclosing(self._workflows.steps("validate", run)) as steps:
            async for tag, body in steps:
                if tag is DriverTag.EVENT:
                    yield pb.ValidateWorkflowResponse(event=pb.WorkflowEvent.FromString(body))
                else:
                    yield pb.ValidateWorkflowResponse(report=BenchmarkReport.FromString(body))
