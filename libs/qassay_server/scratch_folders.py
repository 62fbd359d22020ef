"""Temporary folders that do not outlive a killed server for long.

A folder's owner holds a lock on it, which the kernel drops however the owner ends. Every server
removes the unlocked ones when it starts.
"""

import contextlib
import fcntl
import itertools
import os
import secrets
import tempfile
from pathlib import Path
from typing import Self

_PATTERN = "qassay-" + "[0-9a-f]" * 12 + ".tmp"


class ScratchFolder:
    """A new folder that only this user can enter. Use it in a `with` block, or else `remove` it.

    Args:
        parent: Where to make it. By default the system's folder for temporary files.
    """

    def __init__(self, parent: str | None = None) -> None:
        draft = Path(os.path.realpath(tempfile.mkdtemp(prefix="qassay-", dir=parent)))
        self._lock = os.open(draft, os.O_RDONLY)
        with contextlib.suppress(OSError):  # Then no other server can lock it, and so remove it.
            fcntl.flock(self._lock, fcntl.LOCK_EX)
        # It gets a name that others look for only once it is locked.
        self.path = draft.rename(draft.with_name(f"qassay-{secrets.token_hex(6)}.tmp"))

    def remove(self) -> None:
        try:
            with contextlib.suppress(FileNotFoundError):
                _remove_tree(self.path)
        finally:
            os.close(self._lock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


def remove_abandoned(parent: str | None = None) -> None:
    """Removes this user's scratch folders whose owners have ended."""
    with contextlib.suppress(OSError):
        for path in Path(parent or tempfile.gettempdir()).glob(_PATTERN):
            with contextlib.suppress(OSError):
                _remove_if_unlocked(path)


def _remove_if_unlocked(path: Path) -> None:
    lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        if os.fstat(lock).st_uid == os.getuid():
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove_tree(path)
    finally:
        os.close(lock)


def _remove_tree(top: Path) -> None:
    """Removes a folder that a script may have left in any shape.

    `shutil.rmtree` gives up on folders without permissions and on very deep trees. So each
    folder is first unlocked and moved to the top.
    """
    tag = secrets.token_hex(4)
    names = (top / f"{tag}-{number}" for number in itertools.count())
    pending = [top]
    while pending:
        folder = pending.pop()
        with os.scandir(folder) as listing:
            entries = list(listing)
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                Path(entry).chmod(0o700)
                pending.append(Path(entry).rename(next(names)))
            else:
                Path(entry).unlink()
        if folder != top:
            folder.rmdir()
    top.rmdir()
