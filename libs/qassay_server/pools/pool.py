"""The replicas of one service, and the queues of calls that wait for them."""

import asyncio
import logging
import statistics
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field

from qassay_server.pools.addresses import find_replicas
from qassay_server.pools.fair_queue import Caller, FairQueue
from qassay_server.pools.replica import Replica, ReplicaState

_logger = logging.getLogger("qassay.pools")

_REFRESH_SECONDS = 2
# A wait is forecast from a lane's latest calls, if enough of them are recent.
_MAX_TIMED, _MIN_TIMED, _PACE_SECONDS = 32, 5, 30


@dataclass(eq=False)
class SlotClaim:
    """A call's claim on a slot.

    Attributes:
        lane: The kind of slot.
        places: How much of the queue it fills.
        borrowed: Whether another pool could run it, so that it is not counted as demand.
        replica: Where it has a slot, once `granted` is set.
        granted_at: When it got the slot.
    """

    lane: str
    caller: Caller
    places: int = 1
    borrowed: bool = False
    replica: Replica | None = None
    granted: asyncio.Event = field(default_factory=asyncio.Event)
    granted_at: float = 0


class Pool:
    """Follows the replicas at an address, and hands out their slots.

    Args:
        address: Where the replicas are, in a form that `find_replicas` reads.
        queue_size: The places in the queue of each lane (kind of slot).

    Attributes:
        name: Such as `trainability-gpu`.
        serving: The replicas that take calls.
        wake_seconds: How long a call waits for a first replica, if the pool scales from zero.
    """

    def __init__(
        self, name: str, address: str, token: str, queue_size: int, wake_seconds: float = 0
    ) -> None:
        self.name, self.wake_seconds = name, wake_seconds
        self._address, self._token = address, token
        self._replicas: dict[str, Replica] = {}
        self._retired: list[Replica] = []
        self.serving: list[Replica] = []
        self._is_listed = False
        self._queues: defaultdict[str, FairQueue[SlotClaim]] = defaultdict(
            lambda: FairQueue(queue_size)
        )
        self._running: set[SlotClaim] = set()
        self._times: defaultdict[str, deque[tuple[float, float]]] = defaultdict(
            lambda: deque(maxlen=_MAX_TIMED)
        )
        self._following = asyncio.create_task(self._follow())

    @property
    def reachable(self) -> list[Replica]:
        """The replicas that are serving, and then those that are starting."""
        return self.serving + [
            r for r in self._replicas.values() if r.state is ReplicaState.STARTING
        ]

    @property
    def fault(self) -> str | None:
        """Why no replica is serving or on its way, or None if one is."""
        if not self._is_listed or any(
            r.state is not ReplicaState.DOWN for r in self._replicas.values()
        ):
            return None
        return max((r.fault for r in self._replicas.values()), default="it has no replica")

    @property
    def is_misconfigured(self) -> bool:
        """Whether the fault is in our own settings, so that waiting is no use."""
        return {replica.is_misconfigured for replica in self._replicas.values()} == {True}

    @property
    def running(self) -> int:
        return sum(not claim.borrowed for claim in self._running)

    def waiting(self, lane: str | None = None) -> int:
        return len(self._queues[lane]) if lane else sum(map(len, self._queues.values()))

    def has_room(self, lane: str) -> bool:
        return not self._queues[lane] and self._freest(lane) is not None

    def expected_wait(self, claim: SlotClaim) -> float:
        """Returns the seconds that it would queue at the lane's pace, or 0 if that is unknown."""
        slots = sum(replica.slots.get(claim.lane, 0) for replica in self.serving)
        if not (slots and self._queues[claim.lane]):
            return 0
        since = time.monotonic() - _PACE_SECONDS
        recent = [ended - began for began, ended in self._times[claim.lane] if ended > since]
        if len(recent) < _MIN_TIMED:
            return 0
        # The median, so that one slow script gets no other call refused.
        return self._queues[claim.lane].ahead_of(claim.caller) * statistics.median(recent) / slots

    def enter(self, claim: SlotClaim) -> bool:
        """Grants a slot or queues for one, and returns False if the queue has no room."""
        if not self._queues[claim.lane] and (replica := self._freest(claim.lane)):
            self._grant(claim, replica)
            return True
        return self._queues[claim.lane].offer(claim, claim.caller, claim.places)

    def enter_again(self, claim: SlotClaim) -> None:
        """Gives up a slot if it has one, and goes to the head of the queue."""
        self._release(claim)
        self._queues[claim.lane].put_back(claim, claim.caller, claim.places)
        self._dispatch(claim.lane)

    def leave(self, claim: SlotClaim) -> None:
        self._queues[claim.lane].discard(claim)
        self._release(claim)
        self._dispatch(claim.lane)

    def pause_lane(self, replica: Replica, lane: str, seconds: float) -> None:
        """Sends nothing to a replica's lane for a moment."""

        def reopen() -> None:
            replica.full.discard(lane)
            self._dispatch(lane)

        replica.full.add(lane)
        asyncio.get_running_loop().call_later(seconds, reopen)

    async def close(self) -> None:
        self._following.cancel()
        for replica in [*self._replicas.values(), *self._retired]:
            await replica.close()

    def _freest(self, lane: str) -> Replica | None:
        free = (replica for replica in self.serving if replica.has_room(lane))
        return min(free, key=lambda replica: replica.load(lane), default=None)

    def _dispatch(self, lane: str) -> None:
        while self._queues[lane] and (replica := self._freest(lane)):
            self._grant(self._queues[lane].pop(), replica)

    def _grant(self, claim: SlotClaim, replica: Replica) -> None:
        replica.running[claim.lane] += 1
        claim.replica, claim.granted_at = replica, time.monotonic()
        claim.granted.set()
        self._running.add(claim)
        # Of equally loaded replicas, the one that was used longest ago is next.
        self.serving.remove(replica)
        self.serving.append(replica)

    def _release(self, claim: SlotClaim) -> None:
        if claim.replica:
            claim.replica.running[claim.lane] -= 1
            self._times[claim.lane].append((claim.granted_at, time.monotonic()))
            claim.replica = None
            claim.granted.clear()
            self._running.remove(claim)

    def _refresh(self) -> None:
        # If two addresses reach one process, the one that is already in use is kept.
        known = [*self.serving, *self._replicas.values()]
        serving = {r.identity: r for r in reversed(known) if r.state is ReplicaState.SERVING}
        self.serving = list(serving.values())
        for lane in list(self._queues):
            self._dispatch(lane)

    async def _follow(self) -> None:
        fault = None
        while True:
            try:
                targets, fault = await find_replicas(self._address), None
            except OSError as error:
                targets = set(self._replicas)
                if fault != str(error):
                    fault = str(error)
                    _logger.warning("pool not listed", extra={"pool": self.name, "fault": fault})
            for target in self._replicas.keys() - targets:
                self._retired.append(self._replicas.pop(target))
                self._retired[-1].retire()
            for target in sorted(targets - self._replicas.keys()):
                self._replicas[target] = Replica(target, self._token, self._refresh)
            self._is_listed = True
            await asyncio.sleep(_REFRESH_SECONDS)
            for replica in [retired for retired in self._retired if retired.is_idle]:
                self._retired.remove(replica)
                await replica.close()
