"""The zygote: a process that imports a module once and forks a worker for each job."""

import contextlib
import gc
import importlib
import os
import selectors
import signal
import socket
import sys
import threading
import time
from typing import NoReturn

from qassay_server.linux import die_with_parent
from qassay_server.workers.child import Handler, work
from qassay_server.workers.frames import MAX_PEERS, NO_WORKER, NUMBER, READY


class _ForkLoop:
    def __init__(self, control: socket.socket, handler: Handler) -> None:
        self._control = control
        self._handler = handler
        self._lifelines: dict[int, socket.socket] = {}
        self._selector = selectors.PollSelector()
        self._selector.register(control, selectors.EVENT_READ)

    def serve(self) -> None:
        """Forks, kills and reaps workers until the server hangs up."""
        deaths, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._selector.register(deaths, selectors.EVENT_READ)
        self._control.sendall(READY)
        try:
            while True:
                # One event at a time, since handling it may retire another's descriptor.
                key, _ = self._selector.select()[-1]
                if key.fd == deaths:
                    os.read(deaths, 4096)
                    self._reap()
                elif key.fileobj is not self._control:
                    self._selector.unregister(key.fileobj)
                    _kill(key.data)
                elif descriptors := socket.recv_fds(self._control, 1, 3 + MAX_PEERS)[1]:
                    self._fork(*descriptors)
                else:
                    return
        finally:
            for pid in self._lifelines:
                _kill(pid)

    def _fork(self, data: int, lifeline: int, output: int, *peers: int) -> None:
        _require_forkable()
        zygote = os.getpid()
        try:
            pid = os.fork()
        except OSError:  # The machine is full, which is no reason to lose the running workers.
            pid = NO_WORKER
        if pid == 0:
            self._become_worker(zygote, output, [data, *peers])
        for descriptor in (data, output, *peers):
            os.close(descriptor)
        held = socket.socket(fileno=lifeline)
        _tell(held, pid)
        if pid == NO_WORKER:
            held.close()
        else:
            self._lifelines[pid] = held
            self._selector.register(held, selectors.EVENT_READ, pid)

    def _become_worker(self, zygote: int, output: int, sockets: list[int]) -> NoReturn:
        status = 1
        try:
            os.setpgid(0, 0)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            work(self._handler, zygote=zygote, output=output, sockets=sockets)
            status = 0
        finally:
            os._exit(status)

    def _reap(self) -> None:
        while self._lifelines:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return
            if lifeline := self._lifelines.pop(pid, None):
                _kill_group(pid)
                with lifeline, contextlib.suppress(KeyError):
                    _tell(lifeline, os.waitstatus_to_exitcode(status))
                    self._selector.unregister(lifeline)


def _kill(worker: int) -> None:
    os.kill(worker, signal.SIGKILL)
    _kill_group(worker)


def _kill_group(worker: int) -> None:
    """Kills any process that an unconfined worker started, since it holds the descriptors too."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(worker, signal.SIGKILL)


def _tell(lifeline: socket.socket, number: int) -> None:
    with contextlib.suppress(OSError):  # The server has closed its end.
        lifeline.sendall(NUMBER.pack(number))


def _require_forkable() -> None:
    """Raises if a fork would copy locks that other threads hold."""
    if "grpc" in sys.modules:
        raise RuntimeError("A zygote must not import grpc, directly or through a *_grpc stub.")
    for _ in range(100):  # A joined thread stays listed for a moment.
        if (count := _thread_count()) == 1:
            return
        time.sleep(0.01)
    raise RuntimeError(f"A zygote must have one thread, but warming up left it with {count}.")


def _thread_count() -> int:
    if sys.platform == "linux":
        return len(os.listdir("/proc/self/task"))  # noqa: PTH208
    return threading.active_count()


def main(module_name: str, depth: str, server: str, control: str) -> None:
    """Warms a module up and serves the control socket."""
    die_with_parent(int(server))
    # Imports make little garbage, and a collection in a worker would copy every frozen page.
    gc.disable()
    module = importlib.import_module(module_name)
    module.warm_up(depth)
    gc.freeze()
    gc.enable()
    _require_forkable()
    sys.stdout.flush()
    _ForkLoop(socket.socket(fileno=int(control)), module.handler).serve()


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)
