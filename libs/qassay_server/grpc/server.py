"""A gRPC server with the token check, health, reflection and a graceful stop."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol

import grpc
from google.protobuf import descriptor_pool
from google.protobuf.descriptor import FileDescriptor
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from qassay.v1.replica_pb2_grpc import add_ReplicaServiceServicer_to_server
from qassay_engine.errors import QassayError
from qassay_server.grpc.interceptor import CallInterceptor
from qassay_server.grpc.replica_service import ReplicaService
from qassay_server.grpc.tokens import Tokens
from qassay_wire.limits import MAX_MESSAGE_BYTES

VALIDATION_LANE = "validation"
"""The lane of `validate_only` requests, which take no job's slot."""

_VALIDATION_SLOTS = 8
_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    # Otherwise a second server would silently share a used port.
    ("grpc.so_reuseport", 0),
    # Below the keepalive period of our channels.
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
    # Notices a caller that vanished, so that its job is cancelled.
    ("grpc.keepalive_time_ms", 60_000),
    # Beyond 1,000 calls that are not yet read, gRPC would cancel some at random.
    ("grpc.server.max_pending_requests", 20_000),
    ("grpc.server.max_pending_requests_hard_limit", 30_000),
)
_SERVING = health_pb2.HealthCheckResponse.SERVING
_NOT_SERVING = health_pb2.HealthCheckResponse.NOT_SERVING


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


class GrpcServer:
    """Hosts services on one address. Call `start`, then `warm_up`, and always `stop`.

    Attributes:
        address: The bound address, with a real port in place of 0.
    """

    def __init__(
        self,
        address: str,
        tokens: Tokens,
        *,
        role: Literal["service", "gateway"] = "service",
        slots: Mapping[str, int] | None = None,
        tls: grpc.ServerCredentials | None = None,
    ) -> None:
        """Binds `host:port` or `unix:PATH`.

        Args:
            role: Labels its metrics and log records.
            slots: How many calls it runs at once, by lane. A gateway has none, since it queues.
            tls: Its certificate, unless it serves plain text.

        Raises:
            QassayError: The address cannot be bound.
        """
        interceptors = [CallInterceptor(tokens, role)]
        self._server = grpc.aio.server(interceptors=interceptors, options=_OPTIONS)
        self._health = health.aio.HealthServicer()
        self._replica = ReplicaService(
            {VALIDATION_LANE: _VALIDATION_SLOTS, **slots} if slots else {}
        )
        self._services: Sequence[Service] = ()
        self._health_server: grpc.aio.Server | None = None
        self.address = _bind(self._server, address, tls, "--grpc-port")

    async def start(self, services: Sequence[Service]) -> None:
        """Begins to take calls, while health says NOT_SERVING."""
        self._services = services
        names = [service.name for service in services]
        for service in services:
            service.register(self._server)
        for name in (health.OVERALL_HEALTH, *names):
            await self._health.set(name, _NOT_SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        add_ReplicaServiceServicer_to_server(self._replica, self._server)
        names += [self._replica.name, health.SERVICE_NAME, reflection.SERVICE_NAME]
        pool: Any = _PoolWithMembers()
        reflection.enable_server_reflection(names, self._server, pool)
        await self._server.start()

    async def serve_health(self, address: str) -> str:
        """Also answers health checks there, since Kubernetes probes only in plain text."""
        self._health_server = grpc.aio.server(options=_OPTIONS)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._health_server)
        bound = _bind(self._health_server, address, None, "QASSAY_HEALTH_PORT")
        await self._health_server.start()
        return bound

    async def warm_up(self) -> None:
        """Starts all services at once. Each turns SERVING when warm, and the server last."""
        tasks = [asyncio.create_task(self._warm_up(service)) for service in self._services]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        await self._health.set(health.OVERALL_HEALTH, _SERVING)
        self._replica.serve()

    def accept_while_cold(self) -> None:
        """Lets gateways send calls before warm-up. Each waits only for the workers it needs."""
        self._replica.serve()

    async def drain(self, grace_seconds: float) -> None:
        """Refuses new calls, and returns when the others have ended or been cut off."""
        await self._health.enter_graceful_shutdown()
        self._replica.drain()
        await self._server.stop(grace_seconds)

    async def stop(self) -> None:
        """Ends every call and every worker, even during `drain`."""
        await self.drain(0)
        if self._health_server:
            await self._health_server.stop(None)
        await asyncio.gather(*(service.stop() for service in self._services))

    async def _warm_up(self, service: Service) -> None:
        await service.start()
        await self._health.set(service.name, _SERVING)


class _PoolWithMembers:
    """Extends the default descriptor pool, so that reflection finds methods and enum values."""

    def __getattr__(self, name: str) -> Any:
        return getattr(descriptor_pool.Default(), name)

    def FindFileContainingSymbol(self, symbol: str) -> FileDescriptor:
        find = descriptor_pool.Default().FindFileContainingSymbol
        try:
            file: FileDescriptor = find(symbol)
        except KeyError:
            file = find(symbol.rpartition(".")[0])
        return file


def _bind(
    server: grpc.aio.Server, address: str, tls: grpc.ServerCredentials | None, setting: str
) -> str:
    try:
        port = server.add_secure_port(address, tls) if tls else server.add_insecure_port(address)
    except RuntimeError:
        raise QassayError(
            "address_unavailable",
            f"Cannot listen for gRPC on {address}. "
            f"Stop what is using it, or choose another --host or {setting}.",
        ) from None
    return address if address.startswith("unix:") else f"{address.rpartition(':')[0]}:{port}"
