"""Serves one authenticated WebSocket, passing each request to a job, an RPC or the editor."""

import asyncio
import functools
import logging

from websockets.asyncio.server import ServerConnection
from websockets.frames import CloseCode

from qassay_gateway import messages
from qassay_gateway.calls import CALLS
from qassay_gateway.editor.queue import EditorQueue
from qassay_gateway.editor.relay import KernelRelay
from qassay_gateway.editor.stock_kernel import StockKernel
from qassay_gateway.handshake import UNAUTHORIZED, Identify
from qassay_gateway.jobs.table import CANCELS, STARTS, JobTable
from qassay_gateway.messages import MAX_WAITING_REQUESTS, Json, JsonRequest
from qassay_gateway.outbox import Outbox
from qassay_gateway.router import Router
from qassay_gateway.routes import ROUTES
from qassay_server.metrics import recorded
from qassay_server.pools.fair_queue import Caller
from qassay_wire.protocol import to_json
from qassay_wire.request_ids import begin_request

_logger = logging.getLogger("qassay.sockets")

_OWN_PREFIXES = ("trainability_", "discovery_")
# These act at once. Other trainability and discovery requests are answered in order.
_IMMEDIATE = {"trainability_start", "trainability_cancel"}
_ACKNOWLEDGEMENT_SECONDS = 1
_IDLE_CHECK_SECONDS = 0.05


class SocketSession:
    """One socket's requests and jobs. Once `draining` is set, it closes as soon as it is idle."""

    def __init__(
        self,
        socket: ServerConnection,
        identify: Identify,
        router: Router,
        kernel: StockKernel | None,
        draining: asyncio.Event,
    ) -> None:
        self._socket, self._identify = socket, identify
        self._router, self._draining = router, draining
        self._caller = Caller(identify() or "", str(socket.id))
        self._outbox = Outbox()
        self._tasks = asyncio.TaskGroup()
        self._jobs = JobTable(router, self._caller, self._outbox, self._tasks, draining)
        self._editor = (
            KernelRelay(kernel, self._caller, self._outbox)
            if kernel
            else EditorQueue(router, self._caller, self._outbox, self._tasks)
        )
        # Frames stay unparsed while they wait, since parsed JSON can be thirty times as large.
        self._waiting: asyncio.Queue[str | bytes] = asyncio.Queue(MAX_WAITING_REQUESTS)
        self._unanswered = 0

    async def serve(self) -> None:
        """Runs until the socket closes, then cancels every RPC and raises an exception group."""
        async with self._tasks as tasks:
            tasks.create_task(self._outbox.write())
            tasks.create_task(self._outbox.deliver(self._socket))
            tasks.create_task(self._answer_in_order())
            tasks.create_task(self._serve_editor())
            tasks.create_task(self._receive())
            tasks.create_task(self._close_when_drained())
            # Unlike `recv`, this does not first return requests that arrived before the close.
            await self._socket.wait_closed()
            raise self._socket.protocol.close_exc

    async def _receive(self) -> None:
        while True:
            await self._outbox.wait_for_room()
            frame = await self._socket.recv()
            if not self._identify():
                await self._socket.close(UNAUTHORIZED, "authentication failed")
                return
            try:
                message = messages.read_frame(frame)
            except messages.FrameError:
                message = JsonRequest(type=None)
            kind = message["type"]
            if not (kind or "").startswith(_OWN_PREFIXES) and self._editor.handles(kind):
                self._editor.take(frame, kind)
            elif kind in _IMMEDIATE:
                await self._answer(message)
            elif kind in CALLS and self._waiting.full():
                await self._call(message, busy=True)
            else:
                self._unanswered += 1
                await self._waiting.put(frame)
            # `recv` does not yield while frames are buffered, and other sockets need a turn.
            await asyncio.sleep(0)

    async def _serve_editor(self) -> None:
        await self._editor.serve()
        await self._outbox.flush()
        # On this code the app connects again, which starts a kernel that has ended.
        await self._socket.close(CloseCode.INTERNAL_ERROR, "the stock kernel was lost")

    async def _answer_in_order(self) -> None:
        while True:
            await self._outbox.wait_for_room()
            try:
                await self._answer(messages.read_frame(await self._waiting.get()))
            except messages.FrameError as error:
                self._outbox.put(error.reply)
            self._unanswered -= 1

    async def _answer(self, message: JsonRequest) -> None:
        kind = message["type"]
        if kind not in CALLS and kind not in STARTS and kind not in CANCELS:
            self._outbox.put(messages.unknown_type_error(message))
            return
        begin_request()
        ids = {f"client_{key}": value[:200] for key, value in messages.ids_of(message).items()}
        _logger.info("request", extra={"type": kind, "caller": self._caller.name, **ids})
        if kind in CALLS:
            await self._call(message)
        elif kind in CANCELS:
            self._jobs.cancel(message)
        elif (job := await self._jobs.start(message)) and kind not in _IMMEDIATE:
            # Waiting keeps acknowledgements in the order of the requests.
            await asyncio.wait([job.answered], timeout=_ACKNOWLEDGEMENT_SECONDS)

    async def _call(self, message: JsonRequest, *, busy: bool = False) -> None:
        call, phase = CALLS[message["type"]], messages.phase_of(message)
        ids: Json = {}
        try:
            with recorded("gateway", ROUTES[call.method].label, self._caller.name):
                ids = messages.read_request_id(message)
                if busy:
                    raise messages.too_many_waiting(phase)
                request = await message.read(call.read)
                response = await self._router.call(call.method, request, self._caller)
            self._outbox.put({"type": call.reply_type, **to_json(response, lazily=True), **ids})
        except Exception as failure:
            reply = functools.partial(messages.error_reply, failure, phase, ids)
            # Finding the cell at fault means reading the whole notebook.
            self._outbox.put(await message.read(lambda sent: reply(sent.get("code"))))

    async def _close_when_drained(self) -> None:
        await self._draining.wait()
        while self._jobs or self._unanswered or self._editor or self._outbox:  # noqa: ASYNC110
            await asyncio.sleep(_IDLE_CHECK_SECONDS)
        await self._socket.close(CloseCode.GOING_AWAY)
