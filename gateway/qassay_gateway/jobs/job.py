"""The base class of a WebSocket's jobs."""

import asyncio
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from qassay_engine.errors import QassayError
from qassay_gateway.messages import Json
from qassay_gateway.outbox import Outbox
from qassay_wire.values import invalid


class SocketJob(ABC):
    """Turns one RPC's stream into messages, and can end early with what has arrived.

    Attributes:
        method: The RPC's name.
        limit: How many one socket may have unfinished.
        started_type: The type of the message that acknowledges it.
        ids: The keys that its messages and errors carry.
        answered: Done once it has been acknowledged or refused.
        acknowledged: Whether it was accepted, and so is owed a final message.
        cancelled: Whether the client has asked it to end.
    """

    method: ClassVar[str]
    limit: ClassVar[int]
    started_type: ClassVar[str]
    max_id_length: ClassVar[int]

    def __init__(self, request: Any, ids: Json, outbox: Outbox) -> None:
        self.request, self.ids, self._outbox = request, ids, outbox
        self.answered: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.acknowledged = self.cancelled = False

    @classmethod
    def read_ids(cls, message: Json) -> Json:
        """Returns the ids in the message that starts a job, or raises `invalid_request`."""
        job_id = message.get("job_id")
        if not isinstance(job_id, str) or not 0 < len(job_id) <= cls.max_id_length:
            raise invalid("job_id", f"must be a string of 1 to {cls.max_id_length} characters")
        return {"job_id": job_id}

    @staticmethod
    @abstractmethod
    def read_request(message: Json) -> Any:
        """Returns the RPC's request, or raises `QassayError` if the message is no such request."""

    @abstractmethod
    def take(self, response: Any) -> Json | None:
        """Sends a response's messages, except that it returns the final one."""

    @abstractmethod
    def end_early(self, error: QassayError | None) -> None:
        """Sends the final message of a job that failed or, without an error, was cancelled."""

    async def fail(self, error: QassayError) -> None:
        """Ends an acknowledged job that has failed."""
        self.end_early(error)

    def cancel(self) -> None:
        """Marks it as cancelled. It can be ended once it is acknowledged."""
        self.cancelled = True

    def note_answered(self) -> None:
        if not self.answered.done():
            self.answered.set_result(None)

    def _acknowledge(self, **fields: object) -> None:
        if not self.acknowledged:
            self.acknowledged = True
            self._outbox.put(self._message(self.started_type, **fields))
            self.note_answered()

    def _message(self, kind: str, /, **fields: object) -> Json:
        return {"type": kind, **self.ids, **fields}
