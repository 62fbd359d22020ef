"""The runner as a gRPC service."""

import grpc

from qassay.v1 import runner_pb2 as pb
from qassay.v1 import runner_pb2_grpc
from qassay_runner.sandbox.sandbox import Sandbox
from qassay_runner.settings import RunnerSettings
from qassay_runner.validation import validate_source


class RunnerService(runner_pb2_grpc.RunnerServiceServicer):
    """Runs scripts in the sandbox and returns their circuits."""

    name = "qassay.v1.RunnerService"

    def __init__(self, settings: RunnerSettings) -> None:
        self._sandbox = Sandbox(settings)

    def register(self, server: grpc.aio.Server) -> None:
        runner_pb2_grpc.add_RunnerServiceServicer_to_server(self, server)

    async def start(self) -> None:
        await self._sandbox.isolation()

    async def stop(self) -> None:
        await self._sandbox.stop()

    async def BuildCircuit(
        self, request: pb.BuildCircuitRequest, context: object
    ) -> pb.BuildCircuitResponse:
        validate_source(request.source)
        return await self._sandbox.build_circuit(request)

    async def GetIsolation(
        self, request: pb.GetIsolationRequest, context: object
    ) -> pb.GetIsolationResponse:
        return await self._sandbox.isolation()
