"""What a worker does after the fork: it reads a request, runs the handler and reports its end."""

import fcntl
import json
import os
import socket
import threading
from collections.abc import Callable

from qassay_engine.errors import QassayError
from qassay_server.linux import die_with_parent, volunteer_for_oom_kill
from qassay_server.logs import describe_stack
from qassay_server.workers.frames import HEADER, FrameKind

Send = Callable[[bytes], None]
Handler = Callable[[bytes, Send], None]

_DATA_FD = 3


def peer_socket(index: int) -> socket.socket:
    """Returns one of the sockets that were passed to `Zygote.fork`. Take each only once."""
    connection = socket.socket(fileno=_DATA_FD + 1 + index)
    connection.setblocking(True)
    return connection


def receive_request() -> bytes | None:
    """Waits for the server's next request, and returns None if it has hung up."""
    with open(_DATA_FD, "rb", closefd=False) as stream:
        header = stream.read(HEADER.size)
        return stream.read(HEADER.unpack(header)[1]) if header else None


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
    os.closerange(end, max(map(int, os.listdir("/dev/fd"))) + 1)  # noqa: PTH208
    connection = socket.socket(fileno=_DATA_FD)
    connection.setblocking(True)
    if (request := receive_request()) is None:
        return
    lock = threading.Lock()

    def send(kind: FrameKind, body: bytes = b"") -> None:
        with lock:
            connection.sendall(HEADER.pack(kind, len(body)))
            connection.sendall(body)

    try:
        handler(request, lambda body: send(FrameKind.DATA, body))
    except QassayError as error:
        fields = [error.code, error.message[:100_000], error.line, error.column]
        send(FrameKind.ERROR, json.dumps(fields, default=int).encode())
    except MemoryError:
        send(FrameKind.OUT_OF_MEMORY)
    except BaseException as error:
        send(FrameKind.BUG, json.dumps([describe_stack(error)[-8000:], str(error)[:2000]]).encode())
    else:
        send(FrameKind.DONE)
