"""A caller's connection to one replica, which tracks its state and its free slots."""

import asyncio
import contextvars
import enum
import logging
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import grpc
from google.protobuf.message import Message

from qassay.v1.replica_pb2 import WatchReplicaRequest, WatchReplicaResponse
from qassay_wire.channels import TLS_SCHEME, TOKEN_KEY, bearer, open_bare_aio_channel
from qassay_wire.request_ids import request_id_metadata

_logger = logging.getLogger("qassay.pools")

_WATCH = "/qassay.v1.ReplicaService/WatchReplica"
_WATCH_AGAIN_SECONDS = 0.25
# What gRPC says when it reached a server, but TLS failed.
_TLS_FAILURE = re.compile(r"ssl|tls|certificate|peer name|hostname verification", re.IGNORECASE)


class ReplicaState(enum.Enum):
    UNKNOWN = enum.auto()
    STARTING = enum.auto()
    SERVING = enum.auto()
    DOWN = enum.auto()


class Replica:
    """Watches a server's state until `retire` is called.

    Attributes:
        fault: Why it is down.
        is_misconfigured: Whether the fault is a remote gateway's token or certificate.
        identity: The same for every target that reaches one process.
        slots: How many calls it takes at once, by lane.
        running: How many of those are ours.
        full: The lanes in which it has just refused a call, since others call it too.
    """

    def __init__(self, target: str, token: str, on_change: Callable[[], None]) -> None:
        self.target = self.identity = target
        self.state, self.fault, self.is_misconfigured = ReplicaState.UNKNOWN, "", False
        self.slots: Mapping[str, int] = {}
        self.running: Counter[str] = Counter()
        self.full: set[str] = set()
        self._calls: set[object] = set()
        self._channel = open_bare_aio_channel(target)
        self._token = (TOKEN_KEY, bearer(token))
        self._on_change = on_change
        self._watching = asyncio.create_task(self._watch())

    @property
    def is_idle(self) -> bool:
        """Whether it can be closed, which would cancel the task behind any open call."""
        return not (self._calls or self.running.total())

    def has_room(self, lane: str) -> bool:
        return lane not in self.full and self.running[lane] < self.slots.get(lane, math.inf)

    def load(self, lane: str) -> tuple[float, int]:
        return self.running[lane] / self.slots.get(lane, 1), self.running.total()

    def call(
        self, method: str, request: Message, read: Callable[[bytes], Any], *extra: tuple[str, str]
    ) -> Any:
        """Starts an RPC as a stream, which on the wire is what a unary call is too."""
        start = self._channel.unary_stream(method, type(request).SerializeToString, read)
        call = start(request, metadata=(self._token, *request_id_metadata(), *extra))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        return call

    def mark_lost(self) -> None:
        """Takes no more calls until the server has been heard from again."""
        if self.state is ReplicaState.SERVING and not self._watching.cancelling():
            self._watching.cancel()
            watch = self._watch(_WATCH_AGAIN_SECONDS)
            # A fresh context keeps the lost call's request id out of later log records.
            self._watching = asyncio.create_task(watch, context=contextvars.Context())
            self._set_state(ReplicaState.DOWN, "it dropped a call")

    def retire(self) -> None:
        """Takes no more calls. Those that are running go on."""
        self._watching.cancel()
        self._set_state(ReplicaState.DOWN, "it is no longer listed")

    async def close(self) -> None:
        self._watching.cancel()
        await self._channel.close()

    async def _watch(self, pause: float = 0) -> None:
        while True:
            await asyncio.sleep(pause)
            pause, fault, is_misconfigured = _WATCH_AGAIN_SECONDS, "it is stopping", False
            call = self.call(_WATCH, WatchReplicaRequest(), WatchReplicaResponse.FromString)
            try:
                async for status in call:
                    self.identity, self.slots = status.replica_id, dict(status.slot_counts)
                    self._set_state(
                        ReplicaState.SERVING if status.serving else ReplicaState.STARTING
                    )
            except grpc.aio.AioRpcError as failure:
                fault, is_misconfigured = self._explain(failure)
            finally:
                call.cancel()
            self._set_state(ReplicaState.DOWN, fault, is_misconfigured)

    def _explain(self, failure: grpc.aio.AioRpcError) -> tuple[str, bool]:
        is_gateway = self.target.startswith(TLS_SCHEME)
        subject = self.target if is_gateway else "it"
        if failure.code() == grpc.StatusCode.UNAUTHENTICATED:
            either = "QASSAY_TOKEN, or without --remote " if is_gateway else ""
            return f"{subject} refuses the token in {either}QASSAY_SERVICE_TOKEN", is_gateway
        if failure.code() == grpc.StatusCode.UNIMPLEMENTED:
            return "something else is at its address", False
        details = (failure.details() or "").replace(self.target.removeprefix(TLS_SCHEME), "")
        if is_gateway and _TLS_FAILURE.search(details):
            return (
                f"{subject} has no TLS certificate that is trusted for that name; if a private "
                "authority signed it, set QASSAY_CA_FILE to the authority's certificate"
            ), True
        return f"{subject} cannot be reached", False

    def _set_state(
        self, state: ReplicaState, fault: str = "", is_misconfigured: bool = False
    ) -> None:
        if (state, fault) != (self.state, self.fault):
            details = {"replica": self.target, "state": state.name.lower(), "fault": fault}
            _logger.info("replica changed", extra=details)
        self.state, self.fault, self.is_misconfigured = state, fault, is_misconfigured
        self._on_change()
