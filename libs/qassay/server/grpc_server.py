"""A gRPC server with the token check, health, reflection and a graceful stop."""

import asyncio
from collections.abc import Sequence

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from qassay._channel import MAX_MESSAGE_BYTES
from qassay.server._interceptor import CallInterceptor
from qassay.server.service import Service
from qassay_engine.errors import QassayError

_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    # Otherwise a second server shares a used port without a word.
    ("grpc.so_reuseport", 0),
    # Below the keepalive period of our channels.
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
    # Notices a caller that vanished, so that its job is cancelled.
    ("grpc.keepalive_time_ms", 60_000),
)
_SERVING = health_pb2.HealthCheckResponse.SERVING
_NOT_SERVING = health_pb2.HealthCheckResponse.NOT_SERVING


class GrpcServer:
    """Hosts services on one address. Call `start`, then `warm_up`, and always `stop`.

    Attributes:
        address: The bound address, with a real port in place of 0.
    """

    def __init__(self, address: str, token: str) -> None:
        """Binds `host:port` or `unix:PATH`.

        Raises:
            QassayError: The address cannot be bound.
        """
        self._server = grpc.aio.server(interceptors=[CallInterceptor(token)], options=_OPTIONS)
        self._health = health.aio.HealthServicer()
        self._services: Sequence[Service] = ()
        try:
            port = self._server.add_insecure_port(address)
        except RuntimeError:
            raise QassayError(
                "address_unavailable",
                f"Cannot listen for gRPC on {address}. "
                "Stop what is using it, or choose another --host or --grpc-port.",
            ) from None
        is_unix = address.startswith("unix:")
        self.address = address if is_unix else f"{address.rpartition(':')[0]}:{port}"

    async def start(self, services: Sequence[Service]) -> None:
        """Begins to take calls, while health says NOT_SERVING."""
        self._services = services
        names = [service.name for service in services]
        for service in services:
            service.register(self._server)
        for name in (health.OVERALL_HEALTH, *names):
            await self._health.set(name, _NOT_SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection(
            [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server
        )
        await self._server.start()

    async def warm_up(self) -> None:
        """Starts all services at once. Each turns SERVING when warm, and the server last."""
        tasks = [asyncio.create_task(self._warm_up(service)) for service in self._services]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        await self._health.set(health.OVERALL_HEALTH, _SERVING)

    async def stop(self, grace_seconds: float) -> None:
        """Refuses new calls, lets running ones go on for a while, and ends the workers."""
        await self._health.enter_graceful_shutdown()
        await self._server.stop(grace_seconds)
        await asyncio.gather(*(service.stop() for service in self._services))

    async def _warm_up(self, service: Service) -> None:
        await service.start()
        await self._health.set(service.name, _SERVING)
