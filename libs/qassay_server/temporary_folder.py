"""Tells a full or unwritable temporary folder from a fault of ours."""

import errno
import os
import tempfile

from qassay_engine.errors import QassayError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
# Removing a failed job's files makes a little room, even on a full disk.
_ROOM_AFTER_FAILURE_BYTES = 1 << 20


def temporary_folder_error(failure: BaseException | None = None) -> QassayError | None:
    """Returns an error that names the folder and its setting, if it cannot take a file.

    Args:
        failure: What a job failed with, if one did. Only a failure that nothing else explains
            is put down to the folder.
    """
    if isinstance(failure, OSError) and failure.errno in _NO_ROOM:
        return _error(failure)
    is_unexplained = isinstance(failure, OSError) or (
        isinstance(failure, QassayError) and failure.code == "worker_error"
    )
    if failure and not is_unexplained:
        return None
    try:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(_ROOM_AFTER_FAILURE_BYTES if failure else 1))
    except OSError as error:
        return _error(error)
    return None


def _error(cause: OSError) -> QassayError:
    # Python sets `tempdir` only once it has found a folder that works.
    folder = tempfile.tempdir or os.getenv("TMPDIR") or "/tmp"
    return QassayError(
        "storage_limit",
        f"Jobs need room for temporary files, and {folder} is full or cannot be written "
        f"({cause.strerror}). Make room there, or set TMPDIR to another folder where the "
        "server runs.",
    )
