"""The runner service, as discovery sees it."""

import asyncio
import contextlib
import random
import time
from typing import TYPE_CHECKING, NamedTuple

import grpc

from qassay.v1 import runner_pb2 as pb
from qassay.v1.common_pb2 import AnalysisError
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qassay_wire.status import error_from_rpc

if TYPE_CHECKING:
    from qassay.v1.runner_pb2_grpc import RunnerServiceAsyncStub

# The failures that say nothing about the candidate.
SERVER_FAULTS = ("manager_error", "missing_dependency")
_RETRY_SECONDS = 0.2


class Built(NamedTuple):
    """What one run of a candidate gave.

    Attributes:
        artifacts: A serialized `BuildCandidateResponse` with only the artifacts.
        report: The rest of the response.
        milliseconds: The wall time of the run.
    """

    artifacts: bytes
    report: pb.BuildCandidateResponse
    milliseconds: int


class Runner:
    """Runs candidates, and waits while the runner is busy.

    Attributes:
        has_landlock: Whether it limited what candidates read, when last heard from.
    """

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._stub: RunnerServiceAsyncStub = RunnerServiceStub(channel)
        self.has_landlock: bool | None = None

    async def learn_isolation(self) -> None:
        """Asks the runner, unless it has said already. It must not hold up an acceptance."""
        if self.has_landlock is None:
            with contextlib.suppress(grpc.RpcError):
                isolation = await self._stub.GetIsolation(pb.GetIsolationRequest(), timeout=2)
                self.has_landlock = isolation.landlock_abi > 0

    @property
    def isolation(self) -> str:
        return "landlock" if self.has_landlock else "process"

    async def build(self, request: pb.BuildCandidateRequest) -> Built:
        """Returns the run's outcome. A fault of the runner's is the failure `manager_error`."""
        while True:
            began = time.monotonic()
            try:
                response = await self._stub.BuildCandidate(request)
                self.has_landlock = response.isolation.landlock_abi > 0
            except grpc.RpcError as failure:
                error = error_from_rpc(failure)
                if error.code == "runner_busy":
                    await asyncio.sleep(random.uniform(0.5, 1.5) * _RETRY_SECONDS)
                    continue
                message = f"The runner failed, through no fault of the candidate. {error.message}"
                response = pb.BuildCandidateResponse(
                    failure=AnalysisError(code="manager_error", message=message)
                )
            artifacts = pb.BuildCandidateResponse(artifacts=response.artifacts).SerializeToString()
            response.ClearField("artifacts")
            return Built(artifacts, response, milliseconds_since(began))


def milliseconds_since(began: float) -> int:
    """Takes a reading of `time.monotonic`."""
    return round(1000 * (time.monotonic() - began))
