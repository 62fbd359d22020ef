"""Measures what the kernel cannot cap for one unprivileged process: disk use and threads."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

MAX_ENTRIES = 5000
# Over its whole life, a script may write this many times what it may hold at once.
MAX_TURNOVER = 8


def thread_count(pid: int) -> int:
    """Returns how many threads a process has, or 0 if that cannot be told."""
    return len(_listing(Path(f"/proc/{pid}/task")))


def overfills_disk(pid: int | None, scratch: Path, limit: int) -> bool:
    """Returns whether a script holds over `limit` bytes or `MAX_ENTRIES` files and folders.

    Deleted files count while process `pid` keeps them. Whatever it has made impossible
    to measure counts as too much.
    """
    sizes: dict[int, int] = {}
    try:
        for status in _walk(scratch):
            sizes[status.st_ino] = _size(status)
            if len(sizes) > MAX_ENTRIES:
                return True
    except OSError:
        return True
    # If the first thread has left, only the others still show the files.
    for task in _listing(Path(f"/proc/{pid}/task")) if pid else ():
        mapped = _mapped_and_deleted(task, scratch)
        if descriptors := _listing(task / "fd"):
            held = {status.st_ino: _size(status) for status in _open_and_deleted(descriptors)}
            sizes |= held
            # A one-page mapping can keep a file of any size. Look again: it may just be closing.
            if (unseen := mapped - held.keys()) and unseen & _mapped_and_deleted(task, scratch):
                return True
            break
    return sum(sizes.values()) > limit


def bytes_written(pid: int) -> int:
    """Returns all that a process has ever written, or 0 if that cannot be told.

    A script can keep its files out of a walk by renaming their folder fast, but not out of this.
    """
    try:
        counts = dict(line.split(":") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    except OSError:
        return 0
    # The first counts write calls, and the second pages dirtied, through a mapping too.
    return max(int(counts["wchar"]), int(counts["write_bytes"]))


def _walk(root: Path) -> Iterator[os.stat_result]:
    pending = [str(root)]
    while pending:
        # The script is still running, and may remove anything.
        vanished = contextlib.suppress(FileNotFoundError, NotADirectoryError)
        with vanished, os.scandir(pending.pop()) as entries:
            for entry in entries:
                with vanished:
                    yield entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)


def _open_and_deleted(descriptors: list[Path]) -> Iterator[os.stat_result]:
    for descriptor in descriptors:
        with contextlib.suppress(OSError):
            status = descriptor.stat()
            if stat.S_ISREG(status.st_mode) and status.st_nlink == 0:
                yield status


def _mapped_and_deleted(task: Path, scratch: Path) -> set[int]:
    """Returns the inodes of the deleted scratch files that are mapped into memory."""
    folder = os.fsencode(scratch)
    try:
        lines = (task / "maps").read_bytes().split(b"\n")
    except OSError:
        return set()
    return {
        int(line.split()[4]) for line in lines if line.endswith(b"(deleted)") and folder in line
    }


def _size(status: os.stat_result) -> int:
    # A sparse file can be filled through a mapping at any moment.
    return max(status.st_size, status.st_blocks * 512)


def _listing(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []
