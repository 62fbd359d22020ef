"""What the service asks of a worker, and how a worker goes from one task to the next."""

import itertools
import json
import resource
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import psutil

from qassay_server.workers.child import peer
from qassay_server.workers.frames import NUMBER

# What ends a worker that is out of CPU time. The kernel sends it, so native code cannot delay it.
CPU_SIGNAL = signal.SIGPROF
# A worker leaves rather than carry more than this from one task into the next.
_MAX_GROWTH_BYTES = 128 << 20
_MAX_TASKS = 2000


class Task(NamedTuple):
    """One piece of work.

    Attributes:
        action: The name of what is to be done.
        body: Its input, serialized.
        cpu_seconds, wall_seconds: Its limits.
        memory_bytes: What it may allocate.
        details: JSON data that goes with the input.
    """

    action: str
    body: bytes
    cpu_seconds: float
    wall_seconds: float
    memory_bytes: int
    details: Mapping[str, Any] = {}

    def encode(self) -> bytes:
        return json.dumps([self.action, *self[2:]]).encode() + b"\n" + self.body

    @classmethod
    def decode(cls, data: bytes) -> Self:
        head, _, body = data.partition(b"\n")
        action, *rest = json.loads(head)
        return cls(action, body, *rest)


Send = Callable[[bytes], None]
Action = Callable[[Task, Send], None]


def serve(actions: Mapping[str, Action], request: bytes, send: Send) -> None:
    """Does the request's task, and then each that arrives on the worker's peer.

    An action sends parts that are not empty. An empty frame follows them if the worker will
    take another task, and otherwise it ends.
    """
    process = psutil.Process()
    start = process.memory_info()
    with peer(0) as connection, connection.makefile("rb") as inbox:
        for count in itertools.count(1):
            task = Task.decode(request)
            if sys.platform == "linux":
                _limit_data(start.data + task.memory_bytes)
            signal.setitimer(signal.ITIMER_PROF, task.cpu_seconds)
            actions[task.action](task, send)
            grown = process.memory_info().rss > start.rss + _MAX_GROWTH_BYTES
            if grown or count == _MAX_TASKS or threading.active_count() > 1:
                return
            send(b"")
            if not (size := inbox.read(NUMBER.size)):
                return
            request = inbox.read(*NUMBER.unpack(size))


def _limit_data(limit: int) -> None:
    _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    unlimited = ceiling == resource.RLIM_INFINITY
    resource.setrlimit(resource.RLIMIT_DATA, (limit if unlimited else min(limit, ceiling), ceiling))
