"""Opens a gateway: a WebSocket server and a gRPC server that share one router."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from prometheus_client import REGISTRY

from qassay_engine.errors import QassayError
from qassay_gateway.demand import PoolDemand
from qassay_gateway.editor.stock_kernel import StockKernel, kernel_command
from qassay_gateway.grpc_services import ForwardedService
from qassay_gateway.listeners import choose_grpc_port, runtime_files
from qassay_gateway.router import Router
from qassay_gateway.routes import SERVICES
from qassay_gateway.settings import GatewaySettings
from qassay_gateway.sockets import SocketServer
from qassay_gateway.tls import read_certificate
from qassay_server.grpc.server import GrpcServer
from qassay_server.grpc.tokens import Tokens


@dataclass(frozen=True)
class Gateway:
    """A listening gateway. Its health is NOT_SERVING until `grpc_server.warm_up()`.

    Attributes:
        demand: Returns each pool's figures. Call it from another thread.
    """

    grpc_server: GrpcServer
    sockets: SocketServer
    router: Router
    demand: Callable[[], object]

    @property
    def port(self) -> int:
        return self.sockets.port

    async def drain(self, grace_seconds: float) -> None:
        """Refuses new work, and returns when the rest is done or time is up."""
        await asyncio.gather(
            self.grpc_server.drain(grace_seconds), self.sockets.drain(grace_seconds)
        )


@contextlib.asynccontextmanager
async def open_gateway(
    settings: GatewaySettings, owner_token: str | None, service_token: str, *, is_open: bool = False
) -> AsyncIterator[Gateway]:
    """Starts both servers. Leaving closes every socket, and so cancels every job.

    Args:
        settings: Where to listen, whom to accept, and where the pools are.
        owner_token: A token to accept beside those of `settings.tokens_file`.
        service_token: What the gateway presents to replicas.
        is_open: Whether WebSockets need no token. That needs `insecure_dev`, and loopback.

    Raises:
        QassayError: `address_unavailable` or `invalid_setting`.
    """
    if is_open and not (settings.insecure_dev and settings.loopback_only):
        raise QassayError("invalid_setting", "The gateway needs a token. Set NUCLEI_KERNEL_TOKEN.")
    tokens = Tokens({"owner": owner_token}, settings.tokens_file)
    grpc_tls, socket_tls = read_certificate(settings) or (None, None)
    kernel = StockKernel(kernel_command(settings)) if settings.stock_kernel else None
    async with contextlib.AsyncExitStack() as stack:
        if kernel:
            stack.push_async_callback(kernel.stop)
        router = Router(settings, service_token)
        stack.push_async_callback(router.close)
        demand = PoolDemand(router.pools)
        REGISTRY.register(demand)
        stack.callback(REGISTRY.unregister, demand)

        address = settings.listening_address(choose_grpc_port(settings))
        grpc_server = GrpcServer(address, tokens, role="gateway", tls=grpc_tls)
        stack.push_async_callback(grpc_server.stop)
        await grpc_server.start([ForwardedService(service, router) for service in SERVICES])

        sockets = SocketServer(settings, None if is_open else tokens, router, kernel)
        stack.push_async_callback(sockets.stop)
        await sockets.start(socket_tls)
        if owner_token:
            token = None if is_open else owner_token
            stack.enter_context(runtime_files(settings, sockets.port, token))
        yield Gateway(grpc_server, sockets, router, demand.by_pool)
