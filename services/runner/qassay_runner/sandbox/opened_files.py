"""Learns from the kernel which of the files sent with a script it reads.

A hook in Python would miss the reads of compiled libraries, such as HDF5 and Qiskit's parsers.
"""

import contextlib
import os
import struct
import sys
import threading
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from qassay_server.linux import LIBC

# From inotify(7). Laying a file out only writes it, and so raises neither of the first two.
_ACCESS, _CLOSE_NOWRITE, _MOVED_FROM, _QUEUE_OVERFLOW = 0x1, 0x10, 0x40, 0x4000
_EVENT = struct.Struct("iIII")


class OpenedFiles:
    """Watches the folders that a child is about to lay its files out in.

    Where the kernel cannot tell, every file counts as opened, so that none is missed on a rerun.
    """

    def __init__(self, scratch: Path, paths: Sequence[str]) -> None:
        self._paths = paths
        self._folders: dict[int, PurePosixPath] = {}
        self._events = -1
        if paths and sys.platform == "linux":
            self._events = LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._events < 0:
            return
        for folder in {PurePosixPath(path).parent for path in paths}:
            with contextlib.suppress(OSError):  # The watch then fails too.
                (scratch / folder).mkdir(parents=True, exist_ok=True)
            mask = _ACCESS | _CLOSE_NOWRITE | _MOVED_FROM
            watch = LIBC.inotify_add_watch(self._events, os.fsencode(scratch / folder), mask)
            self._folders[watch] = folder

    def finish(self) -> list[str]:
        """Ends the watch, and returns the files that were read or moved."""
        opened = self._read()
        if self._events >= 0:  # The kernel takes some milliseconds to close it.
            threading.Thread(target=os.close, args=[self._events]).start()
        return opened

    def _read(self) -> list[str]:
        if self._events < 0 or -1 in self._folders:
            return list(self._paths)
        seen = set()
        with contextlib.suppress(BlockingIOError):
            for _ in range(100):  # The kernel keeps fewer events than this reads.
                events, place = os.read(self._events, 1 << 20), 0
                while place < len(events):
                    watch, mask, _, size = _EVENT.unpack_from(events, place)
                    if mask & _QUEUE_OVERFLOW:
                        return list(self._paths)
                    place += _EVENT.size + size
                    name = os.fsdecode(events[place - size : place].rstrip(b"\0"))
                    seen.add(str(self._folders[watch] / name))
        return [path for path in self._paths if path in seen]
