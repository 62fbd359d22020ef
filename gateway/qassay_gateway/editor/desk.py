"""One socket's queue of editor requests, apart from the Lab's, which it never holds up."""

import asyncio
import logging

from qassay.server.metrics import record_call, recorded
from qassay.server.pools.fair_queue import Caller
from qassay.server.request_ids import begin_request
from qassay_gateway import messages
from qassay_gateway.editor import replies
from qassay_gateway.messages import MAX_WAITING_REQUESTS, Json
from qassay_gateway.outbox import Outbox
from qassay_gateway.router import Router
from qassay_gateway.routes import ROUTES

_logger = logging.getLogger("qassay.sockets")


class Desk:
    """Answers in order, one request at a time. Its length is how many are unanswered."""

    def __init__(self, router: Router, caller: Caller, outbox: Outbox) -> None:
        self._router, self._caller, self._outbox = router, caller, outbox
        self._waiting: asyncio.Queue[str | bytes] = asyncio.Queue(MAX_WAITING_REQUESTS)
        self._unanswered = 0

    def __len__(self) -> int:
        return self._unanswered

    def takes(self, kind: str | None) -> bool:
        """Returns whether a type that is not the Lab's is answered here. None is no request."""
        # An error for a stray frame must not overtake the answers to earlier requests.
        return kind in replies.TYPES or self._unanswered > 0

    def take(self, frame: str | bytes) -> None:
        """Queues a request, or refuses it at once."""
        if self._waiting.full():
            refuse_as_busy(frame, self._caller, self._outbox)
        else:
            self._unanswered += 1
            self._waiting.put_nowait(frame)

    async def serve(self) -> None:
        while True:
            await self._outbox.wait_for_room()
            try:
                answers = await self._answer(messages.read_frame(await self._waiting.get()))
            except messages.FrameError as error:
                answers = [error.reply]
            for answer in answers:
                self._outbox.put(answer)
            self._unanswered -= 1

    async def _answer(self, message: Json) -> list[Json]:
        kind = message["type"]
        if kind not in replies.TYPES:
            return [messages.unknown_type_error(message)]
        begin_request()
        _logger.info("request", extra={"type": kind, "caller": self._caller.name})
        if not (run := replies.RUNS.get(kind)):
            return replies.without_runner(message)
        try:
            with recorded("gateway", ROUTES[run.method].label, self._caller.name):
                request = run.read(message)
                response = await self._router.call(run.method, request, self._caller)
            # A large state takes a good part of a second to write out.
            return await asyncio.to_thread(run.replies, request, response)
        except Exception as failure:
            return replies.failed(message, failure)


def refuse_as_busy(frame: str | bytes, caller: Caller, outbox: Outbox) -> None:
    """Answers a frame that finds its queue full."""
    refusal = messages.too_many_waiting("runner")
    record_call("gateway", "WebSocket/editor", caller.name, refusal.code)
    try:
        answers = replies.failed(messages.read_frame(frame), refusal)
    except messages.FrameError as error:
        answers = [error.reply]
    for answer in answers:
        outbox.put(answer)
