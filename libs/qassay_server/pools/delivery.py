"""Takes one call to a replica, and to another if that one is full or lost."""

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
from qassay_server.pools.pool import Pool, Ticket
from qassay_server.pools.replica import Replica
from qassay_wire.status import error_from_rpc, is_from_servicer

_logger = logging.getLogger("qassay.pools")

# A job that brings its replica down must not be offered to every other.
_MAX_LOSSES = 3
# So that a queue's memory is bounded too, a large request fills several places.
_BYTES_PER_PLACE = 512 << 10
# Without a replica, a new call is refused within the five seconds that an editor waits.
_NEW_PATIENCE_SECONDS = 3
_ACCEPTED_PATIENCE_SECONDS = 30
# A replica that keeps dying as it warms up is always about to serve.
_START_SECONDS = 900
_NOTICE_SECONDS = 1
# When others have filled a replica: how soon to ask again, how long until a call is overdue, and
# how long to leave a slot free for another's overdue call.
_ASK_SECONDS, _OVERDUE_SECONDS, _GIVE_WAY_SECONDS = 0.1, 1, 0.25
# A forecast is rough, and a call that waits out its time only to be refused has lost twice.
_SAFE_SHARE_OF_WAIT = 0.7
_LOSSES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)


@dataclass(frozen=True)
class Order:
    """A call, and how it may be treated.

    Attributes:
        method: The RPC's full path.
        request: Its request.
        read: Parses its responses.
        lane: The kind of slot that it needs.
        caller: Who sent it.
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
    """The call is admitted and has no slot yet. This is said about once a second."""

    pool: Pool
    position: int


class Rerun(NamedTuple):
    """The responses that follow start from the beginning again."""


async def deliver(pool: Pool, order: Order) -> AsyncGenerator[Any, None]:
    """Yields the call's responses, among `Waiting` and `Rerun` notices. Closing it cancels it.

    Raises:
        QassayError: The replica's own; the order's `busy_code`; or `server_unavailable`.
    """
    places = 1 + order.request.ByteSize() // _BYTES_PER_PLACE
    ticket = Ticket(order.lane, order.caller, places, borrowed=order.fallback is not None)
    position, began, losses = pool.waiting(order.lane), time.monotonic(), 0
    _admit(pool, ticket, order)
    first_refused = math.inf
    try:
        while True:
            if not ticket.replica:
                async for _ in _wait(pool, ticket, order, accepted=losses > 0):
                    yield Waiting(pool, position)
            replica, answered = ticket.replica, False
            assert replica
            now = time.monotonic()
            overdue = now - first_refused >= _OVERDUE_SECONDS
            call = _start_call(pool, replica, order, now - began, overdue=overdue)
            try:
                async for response in call:
                    answered = True
                    yield response
                wanted = (await call.trailing_metadata()).get_all(OVERDUE_KEY)
                if order.lane in wanted and order.lane in replica.slots:
                    pool.leave_alone(replica, order.lane, _GIVE_WAY_SECONDS)
                return
            except grpc.aio.AioRpcError as failure:
                error = error_from_rpc(failure)
                if error.code == order.busy_code and order.lane in replica.slots and not answered:
                    _check_wait(pool, order, began)
                    first_refused = min(first_refused, time.monotonic())
                    pool.leave_alone(replica, order.lane, _ASK_SECONDS)
                elif failure.code() in _LOSSES and not is_from_servicer(failure):
                    losses += 1
                    _give_up_or_go_on(pool, replica, order, losses)
                else:
                    raise error from None
            finally:
                call.cancel()
            if ticket.borrowed and order.fallback:
                pool.leave(ticket)
                pool, ticket.borrowed = order.fallback, False
            pool.enter_again(ticket)
            position = 0
            if answered:
                yield Rerun()
    finally:
        pool.leave(ticket)


def _admit(pool: Pool, ticket: Ticket, order: Order) -> None:
    # A forecast looks at every caller in the queue, and a job would wait however long it said.
    expected = pool.expected_wait(ticket) if order.wait_seconds < math.inf else 0
    if expected > _SAFE_SHARE_OF_WAIT * order.wait_seconds:
        raise _busy(pool, order, f"A free slot is about {expected:.0f} s away")
    if not pool.enter(ticket):
        raise _busy(pool, order, "Its queue has no more room for you")


def _start_call(pool: Pool, replica: Replica, order: Order, waited: float, *, overdue: bool) -> Any:
    _logger.info(
        "call sent", extra=_whereabouts(pool, replica, order) | {"waited": round(waited, 4)}
    )
    plea = [(OVERDUE_KEY, order.lane)] if overdue else []
    return replica.call(order.method, order.request, order.read, *plea)


def _whereabouts(pool: Pool, replica: Replica, order: Order) -> dict[str, object]:
    caller = order.caller.name
    return {"method": order.method, "pool": pool.name, "replica": replica.target, "caller": caller}


async def _wait(
    pool: Pool, ticket: Ticket, order: Order, *, accepted: bool
) -> AsyncGenerator[None, None]:
    """Waits for a slot. It yields while there is reason to expect one."""
    began = last_hope = last_served = time.monotonic()
    start_seconds = pool.wake_seconds or _START_SECONDS
    while not ticket.replica:
        now, fault = time.monotonic(), pool.fault
        if not fault:
            last_hope = now
        if pool.serving:
            last_served = now
        if pool.is_misconfigured and not accepted:
            raise QassayError(
                "server_unavailable",
                f"The remote gateway cannot be used: {fault}. Correct that, and start qassay "
                "again or write the app's launcher again.",
            )
        patience = _ACCEPTED_PATIENCE_SECONDS if accepted else _NEW_PATIENCE_SECONDS
        if now - last_hope >= (pool.wake_seconds or patience) or now - last_served >= start_seconds:
            fault = fault or f"no replica finished starting in {start_seconds:g} s"
            raise QassayError(
                "server_unavailable",
                f"The {pool.name} service is down: {fault}. Try again later, or tell the "
                "server's operator.",
            )
        _check_wait(pool, order, began)
        if pool.wake_seconds or pool.reachable:
            accepted = order.wait_seconds == math.inf
            yield
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_NOTICE_SECONDS):
                await ticket.granted.wait()


def _check_wait(pool: Pool, order: Order, began: float) -> None:
    if time.monotonic() - began >= order.wait_seconds:
        raise _busy(pool, order, f"It had no free slot for {order.wait_seconds:g} s")


def _give_up_or_go_on(pool: Pool, replica: Replica, order: Order, losses: int) -> None:
    _logger.warning("replica lost", extra=_whereabouts(pool, replica, order))
    replica.lose()
    if not order.repeatable:
        problem = "It is not run again by itself, since it may have spent machine time"
    elif losses > _MAX_LOSSES:
        problem = f"That happened {losses} times, so the job itself may be too much for a replica"
    else:
        return
    raise QassayError(
        "server_unavailable", f"A replica of {pool.name} was lost during the job. {problem}."
    )


def _busy(pool: Pool, order: Order, detail: str) -> QassayError:
    return QassayError(
        order.busy_code, f"The {pool.name} service is busy. {detail}. Try again shortly."
    )
