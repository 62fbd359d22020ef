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
from qassay_runner.sandbox.sandbox import Sandbox
from qassay_runner.settings import RunnerSettings
from qassay_runner.validation import validate_candidate, validate_source
from qassay_runner.workflows.jobs import WorkflowJobs
from qassay_runner.workflows.orders import Tag


class RunnerService(runner_pb2_grpc.RunnerServiceServicer):
    """Runs scripts, candidates and workflows in the sandbox."""

    name = "qassay.v1.RunnerService"

    def __init__(self, settings: RunnerSettings) -> None:
        self._settings = settings
        self._sandbox = Sandbox(settings)
        self._candidates = CandidateBuilder(settings, self._sandbox)
        self._editor = EditorRuns(settings, self._sandbox)
        self._workflows = WorkflowJobs(settings, self._sandbox)

    def register(self, server: grpc.aio.Server) -> None:
        runner_pb2_grpc.add_RunnerServiceServicer_to_server(self, server)

    async def start(self) -> None:
        candidates = [self._candidates.start()] if "qiskit" in self._settings.preload else []
        await asyncio.gather(self._sandbox.start(), *candidates)

    async def stop(self) -> None:
        await self._candidates.stop()
        await self._workflows.stop()
        await self._sandbox.stop()
        await self._editor.drain()

    async def BuildCircuit(
        self, request: pb.BuildCircuitRequest, context: object
    ) -> pb.BuildCircuitResponse:
        validate_source(request.source)
        return await self._sandbox.build_circuit(request)

    async def BuildCandidate(
        self, request: pb.BuildCandidateRequest, context: object
    ) -> pb.BuildCandidateResponse:
        validate_candidate(request)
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
        return await self._sandbox.isolation()

    async def RunWorkflow(
        self, request: pb.RunWorkflowRequest, context: object
    ) -> AsyncIterator[pb.RunWorkflowResponse]:
        async with contextlib.aclosing(self._workflows.steps("run", request)) as steps:
            async for tag, body in steps:
                if tag is Tag.EVENT:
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
                if tag is Tag.EVENT:
                    yield pb.ValidateWorkflowResponse(event=pb.WorkflowEvent.FromString(body))
                else:
                    yield pb.ValidateWorkflowResponse(report=BenchmarkReport.FromString(body))
