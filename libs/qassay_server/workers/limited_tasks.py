"""A task for a worker, with limits on its time and memory."""

import signal
from collections.abc import Mapping
from typing import Any, NamedTuple

# What ends a worker that is out of CPU time. The kernel sends it, so native code cannot delay it.
CPU_SIGNAL = signal.SIGPROF


class LimitedTask(NamedTuple):
    """One piece of work for `WorkerPool.run_task`.

    Attributes:
        action: The name of what is to be done.
        request: Its input, serialized.
        cpu_seconds, wall_seconds: Its limits.
        memory_bytes: What it may allocate.
        details: JSON data that goes with the input.
    """

    action: str
    request: bytes
    cpu_seconds: float
    wall_seconds: float
    memory_bytes: int
    details: Mapping[str, Any] = {}
