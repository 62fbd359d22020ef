"""Sends one call to a replica of a pool, and to another if that one is full or lost."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import grpc
from google.protobuf.message import Message

from qassay_engine.errors import QassayError
from qassay_server.grpc.fair_admission import OVERDUE_KEY
from qassay_server.pools.fair_queue import Caller
from qassay_server.pools.pool import Pool, SlotClaim
from qassay_server.pools.replica import Replica
from qassay_wire.status import error_from_rpc, is_from_servicer

_logger = logging.getLogger("qassay.pools")

# A job that brings its replica down must not be offered to every other.
_MAX_LOSSES = 3
# So that a queue's memory is bounded too, a large request fills several places.
_BYTES_PER_PLACE = 512 << 10
# Without a replica, a new call is refused within the five seconds that an editor waits.
_NEW_WAIT_SECONDS = 3
_ACCEPTED_WAIT_SECONDS = 30
# Without this limit, a replica that keeps dying as it warms up would be awaited for ever.
_START_SECONDS = 900
_NOTICE_SECONDS = 1
# On a replica that other gateways fill: how soon to retry, when a call becomes overdue, and how
# long to leave a slot free for another gateway's overdue call.
_RETRY_SECONDS, _OVERDUE_SECONDS, _GIVE_WAY_SECONDS = 0.1, 1, 0.25
# The forecast is rough, and an early refusal is better than one after the whole wait.
_SAFE_SHARE_OF_WAIT = 0.7
_LOSSES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)


@dataclass(frozen=True)
class PoolCall:
    """An RPC for a pool, with the rules for queueing and retrying it.

    Attributes:
        method: The RPC's full path.
        read: Parses its responses.
        lane: The kind of slot that it needs.
        busy_code: The error code with which a replica or a queue refuses it.
        wait_seconds: How long it may wait for a slot.
        repeatable: Whether it may be run again if its replica is lost.
        fallback: A pool to go to, rather than wait for the first.
    """

    method: str
    request: Message
    read: Callable[[bytes], Any]
    lane: str
    caller: Caller
    busy_code: str
    wait_seconds: float = math.inf
    repeatable: bool = True
    fallback: Pool | None = None


class Waiting(NamedTuple):
    """Says, about once a second, that the call is queued and has no slot yet."""

    pool: Pool
    position: int


class Rerun(NamedTuple):
    """The responses that follow start from the beginning again."""


async def deliver(pool: Pool, call: PoolCall) -> AsyncGenerator[Any, None]:
    """Yields the call's responses, among `Waiting` and `Rerun` notices. Closing it cancels it.

    Raises:
        QassayError: The replica's own; the call's `busy_code`; or `server_unavailable`.
    """
    places = 1 + call.request.ByteSize() // _BYTES_PER_PLACE
    claim = SlotClaim(call.lane, call.caller, places, borrowed=call.fallback is not None)
    position, began, losses = pool.waiting(call.lane), time.monotonic(), 0
    _admit(pool, claim, call)
    first_refused = math.inf
    try:
        while True:
            if not claim.replica:
                async for _ in _wait(pool, claim, call, accepted=losses > 0):
                    yield Waiting(pool, position)
            replica, answered = claim.replica, False
            assert replica
            now = time.monotonic()
            overdue = now - first_refused >= _OVERDUE_SECONDS
            rpc = _start_call(pool, replica, call, now - began, overdue=overdue)
            try:
                async for response in rpc:
                    answered = True
                    yield response
                wanted = (await rpc.trailing_metadata()).get_all(OVERDUE_KEY)
                if call.lane in wanted and call.lane in replica.slots:
                    pool.pause_lane(replica, call.lane, _GIVE_WAY_SECONDS)
                return
            except grpc.aio.AioRpcError as failure:
                error = error_from_rpc(failure)
                if error.code == call.busy_code and call.lane in replica.slots and not answered:
                    _check_wait(pool, call, began)
                    first_refused = min(first_refused, time.monotonic())
                    pool.pause_lane(replica, call.lane, _RETRY_SECONDS)
                elif failure.code() in _LOSSES and not is_from_servicer(failure):
                    losses += 1
                    _handle_loss(pool, replica, call, losses)
                else:
                    raise error from None
            finally:
                rpc.cancel()
            if claim.borrowed and call.fallback:
                pool.leave(claim)
                pool, claim.borrowed = call.fallback, False
            pool.enter_again(claim)
            position = 0
            if answered:
                yield Rerun()
    finally:
        pool.leave(claim)


def _admit(pool: Pool, claim: SlotClaim, call: PoolCall) -> None:
    # The forecast is slow, so it is skipped for a call that would wait however long.
    expected = pool.expected_wait(claim) if call.wait_seconds < math.inf else 0
    if expected > _SAFE_SHARE_OF_WAIT * call.wait_seconds:
        raise _busy(pool, call, f"A free slot is about {expected:.0f} s away")
    if not pool.enter(claim):
        raise _busy(pool, call, "Its queue has no more room for you")


def _start_call(
    pool: Pool, replica: Replica, call: PoolCall, waited: float, *, overdue: bool
) -> Any:
    _logger.info("call sent", extra=_log_fields(pool, replica, call) | {"waited": round(waited, 4)})
    metadata = [(OVERDUE_KEY, call.lane)] if overdue else []
    return replica.call(call.method, call.request, call.read, *metadata)


def _log_fields(pool: Pool, replica: Replica, call: PoolCall) -> dict[str, object]:
    caller = call.caller.name
    return {"method": call.method, "pool": pool.name, "replica": replica.target, "caller": caller}


async def _wait(
    pool: Pool, claim: SlotClaim, call: PoolCall, *, accepted: bool
) -> AsyncGenerator[None, None]:
    """Waits for a slot, and yields about once a second while one can be expected.

    Args:
        accepted: Whether the call has run before, and so may wait longer for a replica.
    """
    began = last_up = last_served = time.monotonic()
    start_seconds = pool.wake_seconds or _START_SECONDS
    while not claim.replica:
        now, fault = time.monotonic(), pool.fault
        if not fault:
            last_up = now
        if pool.serving:
            last_served = now
        if pool.is_misconfigured and not accepted:
            raise QassayError(
                "server_unavailable",
                f"The remote gateway cannot be used: {fault}. Correct that, and start qassay "
                "again or write the app's launcher again.",
            )
        limit = _ACCEPTED_WAIT_SECONDS if accepted else _NEW_WAIT_SECONDS
        if now - last_up >= (pool.wake_seconds or limit) or now - last_served >= start_seconds:
            fault = fault or f"no replica finished starting in {start_seconds:g} s"
            raise QassayError(
                "server_unavailable",
                f"The {pool.name} service is down: {fault}. Try again later, or tell the "
                "server's operator.",
            )
        _check_wait(pool, call, began)
        if pool.wake_seconds or pool.reachable:
            accepted = call.wait_seconds == math.inf
            yield
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_NOTICE_SECONDS):
                await claim.granted.wait()


def _check_wait(pool: Pool, call: PoolCall, began: float) -> None:
    if time.monotonic() - began >= call.wait_seconds:
        raise _busy(pool, call, f"It had no free slot for {call.wait_seconds:g} s")


def _handle_loss(pool: Pool, replica: Replica, call: PoolCall, losses: int) -> None:
    _logger.warning("replica lost", extra=_log_fields(pool, replica, call))
    replica.mark_lost()
    if not call.repeatable:
        problem = "It is not run again by itself, since it may have spent machine time"
    elif losses > _MAX_LOSSES:
        problem = f"That happened {losses} times, so the job itself may be too much for a replica"
    else:
        return
    raise QassayError(
        "server_unavailable", f"A replica of {pool.name} was lost during the job. {problem}."
    )


def _busy(pool: Pool, call: PoolCall, detail: str) -> QassayError:
    return QassayError(
        call.busy_code, f"The {pool.name} service is busy. {detail}. Try again shortly."
    )
