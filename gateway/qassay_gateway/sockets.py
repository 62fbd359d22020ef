"""The gateway's WebSocket server, which authenticates each socket and then serves it."""

import asyncio
import contextlib
import ssl

from prometheus_client import Gauge
from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from qassay_gateway.connection import SocketSession
from qassay_gateway.editor.stock_kernel import StockKernel
from qassay_gateway.handshake import TIMEOUT_SECONDS, Handshake
from qassay_gateway.listeners import bind_sockets
from qassay_gateway.router import Router
from qassay_gateway.settings import GatewaySettings
from qassay_server.grpc.tokens import Tokens

MAX_FRAME_BYTES = 1 << 20

_SOCKETS = Gauge("qassay_sockets", "WebSockets that have authenticated.")


class SocketServer:
    """Serves the WebSocket protocol. Call `start`, and always `stop`."""

    def __init__(
        self,
        settings: GatewaySettings,
        tokens: Tokens | None,
        router: Router,
        kernel: StockKernel | None,
    ) -> None:
        """Binds the port. With no tokens there is no handshake, and with no kernel no relay.

        Raises:
            QassayError: `address_unavailable`.
        """
        self._listeners = bind_sockets(settings)
        self.port: int = self._listeners[0].getsockname()[1]
        self._handshake = Handshake(settings, self.port, tokens)
        self._router, self._kernel = router, kernel
        self._servers: list[Server] = []
        self._draining = asyncio.Event()

    async def start(self, tls: ssl.SSLContext | None) -> None:
        for listener in self._listeners:
            server = await serve(
                self._handle,
                sock=listener,
                ssl=tls,
                backlog=1024,
                process_request=self._handshake.check_headers,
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
            self._servers.append(server)

    async def drain(self, grace_seconds: float) -> None:
        """Refuses new sockets and jobs, and closes each socket once its jobs have ended."""
        self._draining.set()
        for server in self._servers:
            server.close(close_connections=False)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(grace_seconds):
                for server in self._servers:
                    await server.wait_closed()

    async def stop(self) -> None:
        """Closes every socket, even during `drain`."""
        await self.drain(0)
        sockets = [socket for server in self._servers for socket in server.connections]
        await asyncio.gather(*(socket.close(CloseCode.GOING_AWAY) for socket in sockets))
        for server in self._servers:
            await server.wait_closed()

    async def _handle(self, socket: ServerConnection) -> None:
        try:
            if identify := await self._handshake.authenticate(socket):
                with _SOCKETS.track_inprogress():
                    await SocketSession(
                        socket, identify, self._router, self._kernel, self._draining
                    ).serve()
        except* ConnectionClosed:
            pass
