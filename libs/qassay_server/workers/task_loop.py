"""The loop in which a reusable worker does one `LimitedTask` after another."""

import itertools
import resource
import signal
import sys
import threading
from collections.abc import Callable, Mapping

import psutil

from qassay_server.workers.child import Send, receive_request
from qassay_server.workers.codec import decode_task
from qassay_server.workers.limited_tasks import LimitedTask

# A worker that has grown by this much, or done this many tasks, ends instead of taking another.
_MAX_GROWTH_BYTES = 128 << 20
_MAX_TASKS = 2000


def serve_tasks(
    actions: Mapping[str, Callable[[LimitedTask, Send], None]], data: bytes, send: Send
) -> None:
    """Does the task in `data`, and then each that the server sends.

    An action sends parts that are not empty. An empty frame follows them if the worker will
    take another task, and otherwise it ends.
    """
    process = psutil.Process()
    start = process.memory_info()
    for count in itertools.count(1):
        task = decode_task(LimitedTask, data)
        if sys.platform == "linux":
            _limit_data(start.data + task.memory_bytes)
        signal.setitimer(signal.ITIMER_PROF, task.cpu_seconds)
        actions[task.action](task, send)
        grown = process.memory_info().rss > start.rss + _MAX_GROWTH_BYTES
        if grown or count == _MAX_TASKS or threading.active_count() > 1:
            return
        send(b"")
        if (following := receive_request()) is None:
            return
        data = following


def _limit_data(limit: int) -> None:
    _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    unlimited = ceiling == resource.RLIM_INFINITY
    resource.setrlimit(resource.RLIMIT_DATA, (limit if unlimited else min(limit, ceiling), ceiling))
