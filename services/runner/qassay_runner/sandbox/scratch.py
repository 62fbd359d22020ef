"""A script's folder, which may come back in any shape."""

import itertools
import os
import sys
import tempfile
from pathlib import Path


def make_scratch() -> Path:
    """Returns a new, empty folder whose parent is ours alone."""
    scratch = Path(os.path.realpath(tempfile.mkdtemp(prefix="qassay-")), "scratch")
    scratch.mkdir(0o700)
    return scratch


def move_into(scratch: str) -> None:
    """Makes a folder this process's working directory, home and place for temporary files."""
    os.chdir(scratch)
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = scratch
    sys.dont_write_bytecode = True


def is_empty(scratch: Path) -> bool:
    """Returns whether a folder is known to hold nothing. It takes no longer if it holds much."""
    try:
        with os.scandir(scratch) as listing:
            return next(listing, None) is None
    except OSError:
        return False


def remove_scratch(scratch: Path) -> None:
    """Removes the folder of a script that has ended.

    `shutil.rmtree` gives up on folders without permissions and on very deep trees. So each
    folder is first unlocked and moved to the top.
    """
    names = (scratch.parent / str(number) for number in itertools.count())
    pending = [scratch] if scratch.is_dir() else []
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
        folder.rmdir()
    scratch.parent.rmdir()
