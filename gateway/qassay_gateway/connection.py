"""Serves the requests of one authenticated socket."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

import grpc
from google.protobuf.message import Message
from websockets.asyncio.server import ServerConnection

from qassay._protocol import to_json
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.lint_pb2 import LintCircuitRequest
from qassay.v1.lint_pb2_grpc import LintServiceStub
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
from qassay_engine.errors import QassayError
from qassay_gateway import messages
from qassay_gateway.jobs import Jobs
from qassay_gateway.messages import Json
from qassay_gateway.outbox import Outbox

MAX_WAITING_REQUESTS = 64
_CALL_TIMEOUT_SECONDS = 300


class _Call(NamedTuple):
    """A request that one unary RPC answers."""

    service: str
    method: str
    request_type: type[Message]
    reply_type: str


_CALLS = {
    "trainability_inspect": _Call(
        "trainability", "Inspect", pb.InspectRequest, "trainability_inspected"
    ),
    "trainability_lint": _Call(
        "lint", "LintCircuit", LintCircuitRequest, "trainability_lint_result"
    ),
}
# These act at once. All else is answered in order, one request at a time.
_JOB_CONTROLS: dict[str, Callable[[Jobs, Json], None]] = {
    "trainability_start": Jobs.start,
    "trainability_cancel": Jobs.cancel,
}


class Connection:
    """One socket's requests and jobs."""

    def __init__(
        self, socket: ServerConnection, trainability: grpc.aio.Channel, lint: grpc.aio.Channel
    ) -> None:
        self._socket = socket
        self._trainability = TrainabilityServiceStub(trainability)
        self._stubs = {"trainability": self._trainability, "lint": LintServiceStub(lint)}
        self._outbox = Outbox()
        # Frames stay unparsed while they wait, since parsed JSON can be thirty times as large.
        self._waiting: asyncio.Queue[str | bytes] = asyncio.Queue(MAX_WAITING_REQUESTS)

    async def serve(self) -> None:
        """Runs until the socket closes, which cancels every RPC and raises in a group."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._outbox.deliver(self._socket))
            tasks.create_task(self._answer_in_order())
            tasks.create_task(self._receive(Jobs(self._trainability, self._outbox, tasks)))
            # Unlike `recv`, this does not first hand over requests that nobody waits for.
            await self._socket.wait_closed()
            raise self._socket.protocol.close_exc

    async def _receive(self, jobs: Jobs) -> None:
        while True:
            await self._outbox.wait_for_room()
            frame = await self._socket.recv()
            try:
                message = messages.read_frame(frame)
            except messages.FrameError:
                message = {"type": None}
            if control := _JOB_CONTROLS.get(message["type"]):
                control(jobs, message)
            elif message["type"] in _CALLS and self._waiting.full():
                self._outbox.put(await self._call(message, busy=True))
            else:
                await self._waiting.put(frame)
            # `recv` does not yield while frames are buffered, and other sockets need a turn.
            await asyncio.sleep(0)

    async def _answer_in_order(self) -> None:
        while True:
            await self._outbox.wait_for_room()
            self._outbox.put(await self._answer(await self._waiting.get()))

    async def _answer(self, frame: str | bytes) -> Json:
        try:
            message = messages.read_frame(frame)
        except messages.FrameError as error:
            return {"type": "error", "message": str(error)}
        if message["type"] in _CALLS:
            return await self._call(message)
        return messages.unknown_type_error(message)

    async def _call(self, message: Json, *, busy: bool = False) -> Json:
        call = _CALLS[message["type"]]
        ids: Json = {}
        try:
            ids = messages.read_request_id(message)
            if busy:
                raise QassayError(
                    "trainability_busy",
                    f"{MAX_WAITING_REQUESTS} requests are waiting on this connection. "
                    "Read their answers before sending more.",
                )
            request = messages.read_request(message, call.request_type)
            method = getattr(self._stubs[call.service], call.method)
            response = await method(request, timeout=_CALL_TIMEOUT_SECONDS)
            return {"type": call.reply_type, **to_json(response), **ids}
        except Exception as failure:
            return messages.trainability_error(failure, ids)
