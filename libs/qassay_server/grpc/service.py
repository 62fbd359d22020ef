"""What a server needs from each service that it hosts."""

from typing import Protocol

import grpc


class Service(Protocol):
    """One gRPC service and the workers behind it.

    Its methods raise `QassayError` to fail a call; the server turns that into a status.
    """

    @property
    def name(self) -> str:
        """The full name in the protos, such as `qassay.v1.RunnerService`."""

    def register(self, server: grpc.aio.Server) -> None:
        """Adds the servicer to a server that has not started."""

    async def start(self) -> None:
        """Warms up. Health is NOT_SERVING until this returns, but calls may already arrive."""

    async def stop(self) -> None:
        """Ends every worker. It is called even if `start` failed or was cancelled."""
