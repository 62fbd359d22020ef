"""The life of a worker, from just after the fork."""

import json
import os
import socket
import threading
from collections.abc import Callable

from qassay.server._linux import die_with_parent, volunteer_for_oom_kill
from qassay.server._wire import HEADER, Kind
from qassay.server.logs import describe_stack
from qassay_engine.errors import QassayError

Handler = Callable[[bytes, Callable[[bytes], None]], None]

_DATA_FD = 3


def work(handler: Handler, *, zygote: int, data: int, output: int) -> None:
    """Answers one request, holding no descriptors but its own."""
    die_with_parent(zygote)
    volunteer_for_oom_kill()
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.dup2(data, _DATA_FD)
    os.closerange(_DATA_FD + 1, _highest_descriptor() + 1)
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
