"""A pool refuses at once what it could only refuse late."""

import asyncio
import contextlib
import math
from collections import Counter
from types import SimpleNamespace

import pytest

from qassay.v1.trainability_pb2 import InspectRequest
from qassay_engine.errors import QassayError
from qassay_server.pools import pool as pool_module
from qassay_server.pools.delivery import PoolCall, Waiting, deliver
from qassay_server.pools.fair_queue import Caller
from qassay_server.pools.pool import Pool, SlotClaim
from qassay_server.pools.replica import Replica

HEAVY, LIGHT = Caller("heavy", "1"), Caller("light", "1")


class TwoSlots(Replica):
    def __init__(self):
        self.slots, self.running, self.full = {"inspect": 2}, Counter(), set()


@pytest.mark.parametrize(
    ("history", "quiet_seconds", "caller", "wait_seconds", "refused"),
    [
        ([1] * 5, 0, HEAVY, 10, True),
        ([1] * 5, 0, LIGHT, 10, False),
        ([1] * 5, 0, HEAVY, math.inf, False),
        ([0.5] * 5, 0, HEAVY, 10, False),
        ([0.1] * 5 + [20], 0, HEAVY, 10, False),
        ([1] * 4, 0, HEAVY, 10, False),
        ([1] * 5, 60, HEAVY, 10, False),
    ],
    ids=["hopeless", "another name", "a job", "in time", "one slow call", "few calls", "stale"],
)
def test_a_call_behind_twenty_others(
    tmp_path, monkeypatch, history, quiet_seconds, caller, wait_seconds, refused
):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(pool_module, "time", clock)

    async def first_event():
        pool = Pool("trainability", f"file:{tmp_path / 'none'}", "token", 768)
        pool.serving.append(TwoSlots())
        for seconds in history:
            pool.enter(claim := SlotClaim("inspect", HEAVY))
            clock.now += seconds
            pool.leave(claim)
        clock.now += quiet_seconds
        assert all(pool.enter(SlotClaim("inspect", HEAVY)) for _ in range(22))
        order = PoolCall(
            "/Inspect", InspectRequest(), bytes, "inspect", caller, "busy", wait_seconds
        )
        try:
            async with contextlib.aclosing(deliver(pool, order)) as events:
                return await anext(events)
        finally:
            await pool.close()

    if refused:
        with pytest.raises(QassayError, match="about 10 s away") as refusal:
            asyncio.run(first_event())
        assert refusal.value.code == "busy"
    else:
        assert isinstance(asyncio.run(first_event()), Waiting)
