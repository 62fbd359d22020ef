"""The WebSocket front door."""

import contextlib
from collections.abc import AsyncIterator

import grpc
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

from qassay_engine.errors import QassayError
from qassay_gateway.connection import Connection
from qassay_gateway.handshake import TIMEOUT_SECONDS, Handshake
from qassay_gateway.listeners import bind_sockets, runtime_files
from qassay_gateway.settings import GatewaySettings

MAX_FRAME_BYTES = 1 << 20


@contextlib.asynccontextmanager
async def serve_gateway(
    settings: GatewaySettings,
    token: str | None,
    trainability_channel: grpc.aio.Channel,
    lint_channel: grpc.aio.Channel,
) -> AsyncIterator[int]:
    """Serves the WebSocket protocol, and yields its port. Leaving closes every socket.

    Args:
        settings: Where to listen, and whom to accept.
        token: What clients must present. None needs `insecure_dev` and a loopback host.
        trainability_channel: Reaches the trainability service, with its own token.
        lint_channel: Likewise for the lint service.

    Raises:
        QassayError: `address_unavailable`, or `invalid_request` if a token is needed.
    """
    if not token and not (token is None and settings.insecure_dev and settings.loopback_only):
        raise QassayError("invalid_request", "The gateway needs a token. Set NUCLEI_KERNEL_TOKEN.")
    listeners = bind_sockets(settings)
    port: int = listeners[0].getsockname()[1]
    handshake = Handshake(settings, port, token)

    async def handle(socket: ServerConnection) -> None:
        try:
            if await handshake.authenticate(socket):
                await Connection(socket, trainability_channel, lint_channel).serve()
        except* ConnectionClosed:
            pass

    async with contextlib.AsyncExitStack() as stack:
        for listener in listeners:
            server = serve(
                handle,
                sock=listener,
                process_request=handshake.check_headers,
                compression=None,
                server_header=None,
                max_size=MAX_FRAME_BYTES,
                max_queue=2,
                ping_interval=30,
                ping_timeout=20,
                open_timeout=TIMEOUT_SECONDS,
                # The desktop app kills a kernel 1.5 s after asking it to stop.
                close_timeout=0.5,
            )
            await stack.enter_async_context(server)
        stack.enter_context(runtime_files(settings.runtime_dir, port, token))
        yield port
