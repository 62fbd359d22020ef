"""What the workers in `test_workers.py` run. A zygote imports this module."""

import itertools
import os
import signal
import threading
import time
from pathlib import Path

from qassay_engine.errors import QassayError

_warm_ups = []


def warm_up(depth):
    _warm_ups.append(depth)
    if depth == "leave a thread":
        threading.Thread(target=time.sleep, args=[30], daemon=True).start()
    if depth == "fail the second fork":
        real, attempts = os.fork, itertools.count(1)
        os.fork = lambda: os.close(-1) if next(attempts) == 2 else real()
    if depth == "load grpc":
        import grpc  # noqa: F401


def handler(request, send):
    name, _, argument = request.partition(b" ")
    globals()[name.decode()](argument, send)


def echo(argument, send):
    send(argument)
    send(b"")


def describe(argument, send):
    _warm_ups.append("job")
    score = Path("/proc/self/oom_score_adj").read_text().strip()
    send(f"{_warm_ups} {score}".encode())


def chorus(argument, send):
    threads = [threading.Thread(target=send, args=[bytes([n]) * 3_000_000]) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def linger(argument, send):
    send(b"%d" % os.getpid())
    time.sleep(100)


def abandon_a_process(argument, send):
    if pid := os.fork():
        send(b"%d" % pid)
    time.sleep(100)


def refuse(argument, send):
    send(b"first")
    raise QassayError("invalid_observable", "No such qubit.", line=3, column=0)


def stumble(argument, send):
    raise KeyError("a private detail")


def exhaust(argument, send):
    bytearray(1 << 60)


def die(argument, send):
    signal.raise_signal(int(argument))
