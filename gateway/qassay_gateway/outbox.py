"""The messages that wait to go out on one socket."""

import asyncio
import json
from collections import OrderedDict
from typing import Any

from websockets.asyncio.server import ServerConnection

_MAX_WAITING_BYTES = 8 << 20


class Outbox:
    """Takes messages without ever waiting, so that a slow reader stalls no job."""

    def __init__(self) -> None:
        self._frames: OrderedDict[object, str | bytes] = OrderedDict()
        self._size = 0
        self._filled = asyncio.Event()
        self._emptied = asyncio.Event()

    def __len__(self) -> int:
        return len(self._frames)

    def put(self, message: dict[str, Any], *, topic: object = None) -> None:
        """Queues a message. It replaces any on the same `topic` that has not yet gone out."""
        self.put_frame(json.dumps(message, allow_nan=False, separators=(",", ":")), topic=topic)

    def put_frame(self, frame: str | bytes, *, topic: object = None) -> None:
        key = object() if topic is None else topic
        self._size += len(frame) - len(self._frames.pop(key, ""))
        self._frames[key] = frame
        self._filled.set()

    async def wait_for_room(self) -> None:
        """Holds back new requests while the answers to old ones lie unread."""
        while self._size > _MAX_WAITING_BYTES:
            self._emptied.clear()
            await self._emptied.wait()

    async def flush(self) -> None:
        """Returns when all that was put has gone out."""
        while self._filled.is_set():
            self._emptied.clear()
            await self._emptied.wait()

    async def deliver(self, socket: ServerConnection) -> None:
        """Sends messages in order, until the socket closes."""
        while True:
            await self._filled.wait()
            while self._frames:
                _, frame = self._frames.popitem(last=False)
                self._size -= len(frame)
                await socket.send(frame)
            self._filled.clear()
            self._emptied.set()
