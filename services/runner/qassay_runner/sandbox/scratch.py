"""Helpers for the scratch folder, the only place where a sandbox may write."""

import os
import sys
import tempfile
from pathlib import Path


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
