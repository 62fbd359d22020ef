"""The replicas of one service, and the queues of calls that wait for them."""

import asyncio
import logging
import statistics
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field

from qassay_server.pools.addresses import find_replicas
from qassay_server.pools.fair_queue import Caller, FairQueue
from qassay_server.pools.replica import Replica, State

_logger = logging.getLogger("qassay.pools")

_SEARCH_SECONDS = 2
# A lane's pace is judged by its latest calls, if enough of them are recent.
_MOST_PACED, _LEAST_PACED, _PACE_SECONDS = 32, 5, 30


@dataclass(eq=False)
class Ticket:
    """A call's claim on a slot.

    Attributes:
        lane: The kind of slot.
        caller: Whose turn it takes.
        places: How much of the queue it fills.
        borrowed: Whether another pool could run it, so that it is no demand for this one.
        replica: Where it has a slot, once `granted` is set.
        granted_at: Since when.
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
        self._searched = False
        self._queues: defaultdict[str, FairQueue[Ticket]] = defaultdict(
            lambda: FairQueue(queue_size)
        )
        self._running: set[Ticket] = set()
        self._held: defaultdict[str, deque[tuple[float, float]]] = defaultdict(
            lambda: deque(maxlen=_MOST_PACED)
        )
        self._searching = asyncio.create_task(self._search())

    @property
    def reachable(self) -> list[Replica]:
        """The replicas that are serving, and then those that are starting."""
        return self.serving + [r for r in self._replicas.values() if r.state is State.STARTING]

    @property
    def fault(self) -> str | None:
        """Why no replica is serving or on its way, or None if one is."""
        if not self._searched or any(r.state is not State.DOWN for r in self._replicas.values()):
            return None
        return max((r.fault for r in self._replicas.values()), default="it has no replica")

    @property
    def is_misconfigured(self) -> bool:
        """Whether the fault is in our own settings, so that waiting is no use."""
        return {replica.is_misconfigured for replica in self._replicas.values()} == {True}

    @property
    def running(self) -> int:
        return sum(not ticket.borrowed for ticket in self._running)

    def waiting(self, lane: str | None = None) -> int:
        return len(self._queues[lane]) if lane else sum(map(len, self._queues.values()))

    def has_room(self, lane: str) -> bool:
        return not self._queues[lane] and self._freest(lane) is not None

    def expected_wait(self, ticket: Ticket) -> float:
        """Returns the seconds that it would queue at the lane's pace, or 0 if that is unknown."""
        slots = sum(replica.slots.get(ticket.lane, 0) for replica in self.serving)
        if not (slots and self._queues[ticket.lane]):
            return 0
        since = time.monotonic() - _PACE_SECONDS
        recent = [ended - began for began, ended in self._held[ticket.lane] if ended > since]
        if len(recent) < _LEAST_PACED:
            return 0
        # The median, so that one slow script gets no other call refused.
        return self._queues[ticket.lane].ahead_of(ticket.caller) * statistics.median(recent) / slots

    def enter(self, ticket: Ticket) -> bool:
        """Grants a slot or queues for one, and returns False if the queue has no room."""
        if not self._queues[ticket.lane] and (replica := self._freest(ticket.lane)):
            self._grant(ticket, replica)
            return True
        return self._queues[ticket.lane].offer(ticket, ticket.caller, ticket.places)

    def enter_again(self, ticket: Ticket) -> None:
        """Gives up a slot if it has one, and goes to the head of the queue."""
        self._release(ticket)
        self._queues[ticket.lane].put_back(ticket, ticket.caller, ticket.places)
        self._dispatch(ticket.lane)

    def leave(self, ticket: Ticket) -> None:
        self._queues[ticket.lane].discard(ticket)
        self._release(ticket)
        self._dispatch(ticket.lane)

    def leave_alone(self, replica: Replica, lane: str, seconds: float) -> None:
        """Sends nothing to a replica's lane for a moment."""

        def reopen() -> None:
            replica.full.discard(lane)
            self._dispatch(lane)

        replica.full.add(lane)
        asyncio.get_running_loop().call_later(seconds, reopen)

    async def close(self) -> None:
        self._searching.cancel()
        for replica in [*self._replicas.values(), *self._retired]:
            await replica.close()

    def _freest(self, lane: str) -> Replica | None:
        free = (replica for replica in self.serving if replica.has_room(lane))
        return min(free, key=lambda replica: replica.load(lane), default=None)

    def _dispatch(self, lane: str) -> None:
        while self._queues[lane] and (replica := self._freest(lane)):
            self._grant(self._queues[lane].pop(), replica)

    def _grant(self, ticket: Ticket, replica: Replica) -> None:
        replica.running[ticket.lane] += 1
        ticket.replica, ticket.granted_at = replica, time.monotonic()
        ticket.granted.set()
        self._running.add(ticket)
        # Among equals, the one that has waited longest for work is next.
        self.serving.remove(replica)
        self.serving.append(replica)

    def _release(self, ticket: Ticket) -> None:
        if ticket.replica:
            ticket.replica.running[ticket.lane] -= 1
            self._held[ticket.lane].append((ticket.granted_at, time.monotonic()))
            ticket.replica = None
            ticket.granted.clear()
            self._running.remove(ticket)

    def _take_stock(self) -> None:
        # Those in use stay in use, if a second address turns out to reach the same process.
        known = [*self.serving, *self._replicas.values()]
        serving = {r.identity: r for r in reversed(known) if r.state is State.SERVING}
        self.serving = list(serving.values())
        for lane in list(self._queues):
            self._dispatch(lane)

    async def _search(self) -> None:
        trouble = None
        while True:
            try:
                targets, trouble = await find_replicas(self._address), None
            except OSError as error:
                targets = set(self._replicas)
                if trouble != str(error):
                    trouble = str(error)
                    _logger.warning("pool not listed", extra={"pool": self.name, "fault": trouble})
            for target in self._replicas.keys() - targets:
                self._retired.append(self._replicas.pop(target))
                self._retired[-1].retire()
            for target in sorted(targets - self._replicas.keys()):
                self._replicas[target] = Replica(target, self._token, self._take_stock)
            self._searched = True
            await asyncio.sleep(_SEARCH_SECONDS)
            for replica in [retired for retired in self._retired if retired.is_idle]:
                self._retired.remove(replica)
                await replica.close()
