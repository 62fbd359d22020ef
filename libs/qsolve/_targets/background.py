"""Runs work on other threads, so that a signal cannot interrupt it halfway."""

import contextlib
import contextvars
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from types import FrameType
from typing import TypeVar

T = TypeVar("T")

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def in_background(work: Callable[[], T], future: Future[T] | None = None) -> Future[T]:
    """Starts `work` on a thread that, unlike an executor's, does not hold up the exit."""
    future = future or Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return future


@contextlib.contextmanager
def before_ending_signals(action: Callable[[], None]) -> Iterator[None]:
    """Holds back a signal's usual effect until `action` is done, or a second signal comes.

    A program's own handlers are left alone, and off the main thread this does nothing.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    usual = {
        int(number): handler
        for number in (_ENDING_SIGNALS if on_main_thread else ())
        if (handler := signal.getsignal(number)) in (signal.SIG_DFL, signal.default_int_handler)
    }
    acting: list[Future[None]] = []
    received: list[int] = []
    has_taken_effect = threading.Event()

    def act(number: int) -> None:
        try:
            action()
        finally:
            if not has_taken_effect.is_set():
                signal.pthread_kill(threading.main_thread().ident or 0, number)

    def handle(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if len(received) == 1:
            # The interrupted code may hold a lock that the action needs, so it must go on.
            acting.append(in_background(lambda: act(number)))
            return
        has_taken_effect.set()
        signal.signal(number, usual[number])
        signal.raise_signal(number)

    for number in usual:
        signal.signal(number, handle)
    try:
        yield
    finally:
        try:
            wait(acting)
        finally:
            for number, handler in usual.items():
                if signal.getsignal(number) is handle:
                    signal.signal(number, handler)
