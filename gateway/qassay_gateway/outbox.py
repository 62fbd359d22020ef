"""Queues the messages that one WebSocket has yet to send."""

import asyncio
from collections import OrderedDict
from typing import Any

from websockets.asyncio.server import ServerConnection

from qassay_wire.chunks import text_pieces

_MAX_WAITING_BYTES = 8 << 20
# Other sockets run after each such length of a message's text.
_PIECE_LENGTH = 8192


class Outbox:
    """Takes messages without ever waiting, so that a slow reader stalls no job.

    A message's text is written in pieces, so that a large one stalls no other socket.
    """

    def __init__(self) -> None:
        # A message waits in the first until its text is written, and then in the second.
        self._unwritten: OrderedDict[object, dict[str, Any] | str | bytes] = OrderedDict()
        self._frames: OrderedDict[object, str | bytes] = OrderedDict()
        self._size = 0
        self._is_writing = False
        self._has_unwritten = asyncio.Event()
        self._has_frames = asyncio.Event()
        self._emptied = asyncio.Event()

    def __len__(self) -> int:
        return len(self._unwritten) + int(self._is_writing) + len(self._frames)

    def put(self, message: dict[str, Any] | str | bytes, *, topic: object = None) -> None:
        """Queues a frame, or JSON data that may be `Chunked` and must not change afterwards.

        It replaces any message on the same `topic` that has not yet gone out.
        """
        key = object() if topic is None else topic
        self._unwritten.pop(key, None)
        self._unwritten[key] = message
        self._has_unwritten.set()

    async def wait_for_room(self) -> None:
        """Holds back new requests while the answers to old ones lie unread."""
        while self._size > _MAX_WAITING_BYTES:
            self._emptied.clear()
            await self._emptied.wait()

    async def flush(self) -> None:
        """Returns when all that was put has gone out."""
        while self._has_unwritten.is_set() or self._has_frames.is_set():
            self._emptied.clear()
            await self._emptied.wait()

    async def write(self) -> None:
        """Turns messages into frames for `deliver`, until it is cancelled."""
        while True:
            await self._has_unwritten.wait()
            while self._unwritten:
                key, message = self._unwritten.popitem(last=False)
                self._is_writing = True
                frame = await _text_of(message) if isinstance(message, dict) else message
                self._is_writing = False
                self._size += len(frame) - len(self._frames.pop(key, ""))
                self._frames[key] = frame
                self._has_frames.set()
            self._has_unwritten.clear()

    async def deliver(self, socket: ServerConnection) -> None:
        """Sends frames in order, until the socket closes."""
        while True:
            await self._has_frames.wait()
            while self._frames:
                _, frame = self._frames.popitem(last=False)
                self._size -= len(frame)
                await socket.send(frame)
            self._has_frames.clear()
            self._emptied.set()


async def _text_of(message: dict[str, Any]) -> str:
    pieces, length = [], 0
    for piece in text_pieces(message):
        pieces.append(piece)
        length += len(piece)
        if not piece or length >= _PIECE_LENGTH:
            length = 0
            await asyncio.sleep(0)
    return "".join(pieces)
