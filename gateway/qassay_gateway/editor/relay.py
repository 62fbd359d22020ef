"""Relays one socket's editor requests to the desktop app's own kernel, and its answers back."""

import asyncio
import contextlib
import logging

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from qassay_engine.errors import QassayError
from qassay_gateway.editor.queue import refuse_as_busy
from qassay_gateway.editor.stock_kernel import StockKernel
from qassay_gateway.messages import MAX_WAITING_REQUESTS
from qassay_gateway.outbox import Outbox
from qassay_server.pools.fair_queue import Caller

_logger = logging.getLogger("qassay.relay")


class KernelRelay:
    """Replaces the `EditorQueue`. Its length is how many requests it has yet to send."""

    def __init__(self, kernel: StockKernel, caller: Caller, outbox: Outbox) -> None:
        self._kernel, self._caller, self._outbox = kernel, caller, outbox
        self._waiting: asyncio.Queue[str | bytes] = asyncio.Queue(MAX_WAITING_REQUESTS)
        self._needed = asyncio.Event()

    def __len__(self) -> int:
        return self._waiting.qsize()

    def handles(self, kind: str | None) -> bool:
        """The kernel may know types that we do not, but must never see a caller's token."""
        return kind not in (None, "authenticate")

    def take(self, frame: str | bytes, kind: str | None) -> None:
        if self._waiting.full():
            refuse_as_busy(frame, self._caller, self._outbox)
        else:
            self._waiting.put_nowait(frame)
            self._needed.set()

    async def serve(self) -> None:
        """Connects on first need, and returns if that fails or the kernel drops the socket."""
        await self._needed.wait()
        try:
            async with self._kernel.connect() as upstream:
                sending = asyncio.create_task(self._send(upstream))
                try:
                    while True:
                        await self._outbox.wait_for_room()
                        self._outbox.put(await upstream.recv())
                finally:
                    sending.cancel()
        except QassayError as error:
            _logger.error("stock kernel not reached", extra={"fault": error.message})
            self._outbox.put({"type": "error", "message": error.message})
        except ConnectionClosed:
            _logger.warning("stock kernel dropped a socket")

    async def _send(self, upstream: ClientConnection) -> None:
        with contextlib.suppress(ConnectionClosed):
            while True:
                await upstream.send(await self._waiting.get())
