"""Queues one socket's editor requests for the runner, so that they hold up no other request."""

import asyncio
import logging
from collections import deque
from dataclasses import dataclass
from itertools import islice

from qassay_gateway import messages
from qassay_gateway.editor import replies
from qassay_gateway.messages import MAX_WAITING_REQUESTS, Json
from qassay_gateway.outbox import Outbox
from qassay_gateway.router import Router
from qassay_gateway.routes import ROUTES
from qassay_server.metrics import record_call, recorded
from qassay_server.pools.fair_queue import Caller
from qassay_wire.request_ids import begin_request

_logger = logging.getLogger("qassay.sockets")

# What the app's Run button sends.
_RUN_TYPES = ("execute", "run_python")
# A superseded parse keeps no frame, so it counts only towards this limit.
_MAX_UNANSWERED = 1024


@dataclass
class _QueuedFrame:
    """An unanswered frame, with the task that finds its answers once that has been started."""

    frame: str | bytes
    kind: str | None
    task: asyncio.Task[list[Json]] | None = None
    is_superseded: bool = False


class EditorQueue:
    """Answers every request, in order. Its length is how many are unanswered.

    A parse that a newer one follows is not started, and is stopped if a run is waiting. A run
    starts as soon as no other run is ahead of it.
    """

    def __init__(
        self, router: Router, caller: Caller, outbox: Outbox, tasks: asyncio.TaskGroup
    ) -> None:
        self._router, self._caller, self._outbox, self._tasks = router, caller, outbox, tasks
        self._entries: deque[_QueuedFrame] = deque()
        self._filled = asyncio.Event()

    def __len__(self) -> int:
        return len(self._entries)

    def handles(self, kind: str | None) -> bool:
        """Returns whether to take a frame of this type. The type is None for a malformed frame."""
        # An error for a stray frame must not overtake the answers to earlier requests.
        return kind in replies.TYPES or bool(self._entries)

    def take(self, frame: str | bytes, kind: str | None) -> None:
        """Queues a request, or refuses it at once."""
        waiting = sum(not entry.is_superseded for entry in islice(self._entries, 1, None))
        if waiting >= MAX_WAITING_REQUESTS or len(self._entries) >= _MAX_UNANSWERED:
            refuse_as_busy(frame, self._caller, self._outbox)
            return
        for entry in self._entries:
            if entry.kind == kind == "parse":
                entry.frame, entry.is_superseded = "", True
        self._entries.append(_QueuedFrame(frame, kind))
        self._filled.set()
        self._start_next_run()

    async def serve(self) -> None:
        # A null snapshot clears the drawing, so it is held back until the next one is ready.
        held: list[Json] = []
        while True:
            await self._filled.wait()
            await self._outbox.wait_for_room()
            answers = await self._answer_first()
            is_held = not answers or (
                bool(held) and self._entries[0].kind not in replies.RUNNER_CALLS
            )
            held += answers or [replies.SUPERSEDED]
            if not is_held:
                for answer in held:
                    self._outbox.put(answer)
                held.clear()
            self._entries.popleft()
            if not self._entries:
                self._filled.clear()

    async def _answer_first(self) -> list[Json] | None:
        """Returns the first entry's answers, or None if it is superseded."""
        self._start_next_run()
        if self._entries[0].is_superseded:
            return None
        task = self._start(self._entries[0])
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    def _start_next_run(self) -> None:
        if run := next((entry for entry in self._entries if entry.kind in _RUN_TYPES), None):
            self._start(run)
            if self._entries[0].is_superseded and (parsing := self._entries[0].task):
                parsing.cancel()

    def _start(self, entry: _QueuedFrame) -> asyncio.Task[list[Json]]:
        entry.task = entry.task or self._tasks.create_task(self._answer(entry.frame))
        return entry.task

    async def _answer(self, frame: str | bytes) -> list[Json]:
        try:
            message = messages.read_frame(frame)
        except messages.FrameError as error:
            return [error.reply]
        kind = message["type"]
        if kind not in replies.TYPES:
            return [messages.unknown_type_error(message)]
        begin_request()
        _logger.info("request", extra={"type": kind, "caller": self._caller.name})
        if not (run := replies.RUNNER_CALLS.get(kind)):
            return replies.without_runner(message)
        try:
            with recorded("gateway", ROUTES[run.method].label, self._caller.name):
                request = await message.read(run.read)
                response = await self._router.call(run.method, request, self._caller)
            return run.replies(request, response)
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
