"""The life of a worker, from just after the fork."""

import fcntl
import json
import os
import socket
import threading
from collections.abc import Callable

from qassay_engine.errors import QassayError
from qassay_server.linux import die_with_parent, volunteer_for_oom_kill
from qassay_server.logs import describe_stack
from qassay_server.workers.frames import HEADER, Kind

Handler = Callable[[bytes, Callable[[bytes], None]], None]

_DATA_FD = 3


def peer(index: int) -> socket.socket:
    """Returns, once, one of the sockets that this worker was forked with."""
    connection = socket.socket(fileno=_DATA_FD + 1 + index)
    connection.setblocking(True)
    return connection


def work(handler: Handler, *, zygote: int, output: int, sockets: list[int]) -> None:
    """Answers one request, holding no descriptors but its own: the data socket, then peers."""
    die_with_parent(zygote)
    volunteer_for_oom_kill()
    os.dup2(output, 1)
    os.dup2(output, 2)
    end = _DATA_FD + len(sockets)
    # Each is first moved out of the way, since it may lie where another belongs.
    moved = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, end) for descriptor in sockets]
    for place, descriptor in enumerate(moved, _DATA_FD):
        os.dup2(descriptor, place)
    os.closerange(end, _highest_descriptor() + 1)
    connection = socket.socket(fileno=_DATA_FD)
    connection.setblocking(True)
    with connection.makefile("rb") as stream:
        _, size = HEADER.unpack(stream.read(HEADER.size))
        request = stream.read(size)
    lock = threading.Lock()

    def send(kind: Kind, body: bytes = b"") -> None:
        with lock:
            connection.sendall(HEADER.pack(kind, len(body)))
            connection.sendall(body)

    try:
        handler(request, lambda body: send(Kind.DATA, body))
    except QassayError as error:
        fields = [error.code, error.message[:100_000], error.line, error.column]
        send(Kind.ERROR, json.dumps(fields, default=int).encode())
    except MemoryError:
        send(Kind.OUT_OF_MEMORY)
    except BaseException as error:
        send(Kind.BUG, json.dumps([describe_stack(error)[-8000:], str(error)[:2000]]).encode())
    else:
        send(Kind.DONE)


def _highest_descriptor() -> int:
    return max(map(int, os.listdir("/dev/fd")))  # noqa: PTH208
