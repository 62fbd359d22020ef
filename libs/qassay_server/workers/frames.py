"""What a server, its zygote and their workers say to each other.

The server asks for a worker by sending the zygote one byte with three descriptors:

- data: the request as one frame, then the worker's frames in return;
- leash: the zygote writes the worker's process id, and later its exit code. Closing
  the leash, or just its writing half, kills the worker;
- output: the worker's standard output and error.

Up to `MAX_PEERS` more may follow: sockets that join the worker to other processes.

The zygote never reads a request, so no worker inherits a trace of another's.
"""

import enum
import struct

READY = b"R"
FORK = b"F"
HEADER = struct.Struct("!BQ")  # A frame's kind and length.
NUMBER = struct.Struct("!i")  # On the leash.
MAX_PEERS = 2
NO_WORKER = -1  # In place of a process id, if the fork failed.


class Kind(enum.IntEnum):
    """The kinds of frame. Each but DATA is a worker's last."""

    DATA = 0
    DONE = 1
    ERROR = 2  # JSON: the code, message, line and column of a QassayError.
    OUT_OF_MEMORY = 3
    BUG = 4  # JSON: the stack and text of any other exception.
