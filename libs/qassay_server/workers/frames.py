"""The protocol between a server, its zygote and their workers.

The server asks for a worker by sending the zygote one byte with three sockets:

- data: each request as one frame, and the worker's frames in return;
- lifeline: the zygote writes the worker's process id, and later its exit code. Closing
  the lifeline, or just its writing half, kills the worker;
- output: the worker's standard output and error.

Up to `MAX_PEERS` more may follow, which join the worker to other processes.

The zygote never reads a request, so no worker inherits a trace of another's.
"""

import enum
import struct

READY = b"R"
FORK = b"F"
HEADER = struct.Struct("!BQ")  # A frame's kind and length.
NUMBER = struct.Struct("!i")  # On the lifeline.
MAX_PEERS = 2
NO_WORKER = -1  # In place of a process id, if the fork failed.


class FrameKind(enum.IntEnum):
    """The kinds of frame. Each but DATA is a worker's last."""

    DATA = 0
    DONE = 1
    ERROR = 2  # JSON: the code, message, line and column of a QassayError.
    OUT_OF_MEMORY = 3
    BUG = 4  # JSON: the stack and text of any other exception.
