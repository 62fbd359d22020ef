"""Sends a candidate to the runner service, which returns the circuits that it builds."""

import contextlib
import time
from typing import TYPE_CHECKING

import grpc

from qassay.v1 import runner_pb2 as pb
from qassay.v1.common_pb2 import AnalysisError
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qassay_engine.errors import QassayError
from qassay_server.runner_calls import call_runner

if TYPE_CHECKING:
    from qassay.v1.runner_pb2_grpc import RunnerServiceAsyncStub

# The failures that say nothing about the candidate.
SERVER_FAULTS = ("manager_error", "missing_dependency")


class CandidateRunner:
    """Runs candidates, and waits while the runner is busy.

    Attributes:
        has_landlock: Whether the runner limited what candidates read, when last heard from.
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

    async def build(
        self, request: pb.BuildCandidateRequest
    ) -> tuple[pb.BuildCandidateResponse, int]:
        """Returns the runner's response, and the milliseconds that it took.

        A fault of the runner's is the failure `manager_error`.
        """
        began = 0.0

        async def attempt() -> pb.BuildCandidateResponse:
            nonlocal began
            began = time.monotonic()  # Time spent on a busy runner does not count.
            return await self._stub.BuildCandidate(request)

        try:
            response = await call_runner(attempt, retry=True)
            self.has_landlock = response.isolation.landlock_abi > 0
        except QassayError as error:
            message = f"The runner failed, through no fault of the candidate. {error.message}"
            response = pb.BuildCandidateResponse(
                failure=AnalysisError(code="manager_error", message=message)
            )
        return response, milliseconds_since(began)


def milliseconds_since(began: float) -> int:
    """Returns the time since a reading of `time.monotonic`."""
    return round(1000 * (time.monotonic() - began))
