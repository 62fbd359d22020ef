"""Lets a program fork after a call, or during one, and call again in both processes.

gRPC's core prepares itself for a fork, but that works only under three conditions:

- It is not shutting down. It does so after its last channel closes, often on a thread that its
  fork handlers do not know of, and the child then inherits the lock of `grpc_init` held. So one
  idle channel stays open for good.
- No thread is inside it. Otherwise it skips a handler, and the child crashes on what that thread
  left behind. So callers wait in Python, and only a channel's own thread waits in the core. That
  thread also runs callbacks, and is kept in one while the process forks.
- No channel is still connecting. Otherwise the parent's connection can get its preface twice, and
  the server then drops it. So a fork first waits for an answer on each channel.

This module imports gRPC only when a channel is opened.
"""

import contextlib
import functools
import itertools
import logging  # noqa: F401 Its fork handler must be older than ours, since imports need its lock.
import os
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    import grpc

# A fork waits until no other thread holds this.
NO_FORK = threading.RLock()

_MAX_WAIT_SECONDS = 30
_CONNECT_SECONDS = 5
_POLL_SECONDS = 0.005
# Python locks a module while it is imported, and pydantic much of what it uses for the first time.
_LOADERS = re.compile("importlib|pydantic")
_HARMLESS_METHOD = "/grpc.health.v1.Health/Check"

_open_channels: set["grpc.Channel"] = set()
# Using these, or even freeing them, would wait for threads that only the parent has.
_inherited_channels: list["grpc.Channel"] = []
_paused_threads: list[threading.Event] = []


@contextlib.contextmanager
def forkable_channel(address: str, token: str) -> Iterator["grpc.Channel"]:
    """Yields a channel as `open_channel` does, during whose calls the process may fork."""
    from qassay_wire.channels import open_channel

    with NO_FORK:
        _idle_channel()
        channel = open_channel(address, token)
        _open_channels.add(channel)
    try:
        yield cast("grpc.Channel", _WaitingInPython(channel))
    finally:
        with NO_FORK:
            if channel in _open_channels:
                _open_channels.remove(channel)
                channel.close()


@functools.cache
def _idle_channel() -> "grpc.Channel":
    import grpc

    return grpc.insecure_channel(f"unix:{os.devnull}")  # It is never used, so it never connects.


class _WaitingInPython:
    """A channel whose unary calls wait as its streams do."""

    def __init__(self, channel: "grpc.Channel") -> None:
        self._channel = channel

    def unary_unary(self, *method: Any, **codecs: Any) -> Callable[..., Any]:
        start = self._channel.unary_unary(*method, **codecs).future
        return lambda request, **options: start(request, **options).result()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._channel, name)


def _pause_thread(channel: "grpc.Channel") -> None:
    """Keeps a channel's thread out of the core, in the callback of a call that expires at once."""
    paused, resumed = threading.Event(), threading.Event()

    def pause() -> None:
        paused.set()
        resumed.wait()

    _paused_threads.append(resumed)
    method: Any = channel.unary_unary(_HARMLESS_METHOD)
    method.future(b"", timeout=_CONNECT_SECONDS).exception()  # Any answer shows a connection.
    # A call that has already ended takes no callback.
    while not (call := method.future(b"", timeout=0)).add_callback(pause):
        pass
    paused.wait(_MAX_WAIT_SECONDS)
    del call  # Only now, since freeing a call cancels it.


def _is_loading_elsewhere() -> bool:
    """Returns whether our code is in a library that locks what it loads, on another thread."""
    for thread, innermost in sys._current_frames().items():
        modules = (str(f.f_globals.get("__name__")) for f, _ in traceback.walk_stack(innermost))
        if thread != threading.get_ident() and any(
            _LOADERS.search(called) and caller.startswith("qassay")
            for called, caller in itertools.pairwise(modules)
        ):
            return True
    return False


def _before_fork() -> None:
    NO_FORK.acquire()
    for channel in list(_open_channels):
        _pause_thread(channel)
    deadline = time.monotonic() + _MAX_WAIT_SECONDS
    while _is_loading_elsewhere() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def _after_fork_in_parent() -> None:
    while _paused_threads:
        _paused_threads.pop().set()
    NO_FORK.release()


def _after_fork_in_child() -> None:
    _paused_threads.clear()
    _inherited_channels.extend(_open_channels)
    _open_channels.clear()
    NO_FORK.release()


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
)
