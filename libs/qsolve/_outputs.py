"""Writes a file whole or not at all."""

import contextlib
import os
import secrets
import stat
from pathlib import Path


def write_whole(
    path: str | os.PathLike[str], content: str | bytes, mode: int | None = None
) -> None:
    """Replaces a file only once all of its new content is on the disk.

    A link is followed, and a pipe or a device is written to as it is.

    Args:
        content: Bytes, or text to save as UTF-8.
        mode: Its permissions. By default those of the file that it replaces.

    Raises:
        OSError: It cannot be written. An earlier file is then left as it was.
    """
    data = content.encode() if isinstance(content, str) else content
    with contextlib.suppress(FileNotFoundError):
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode) or _is_open_stream(status):
            with Path(path).open("ab") as stream:
                stream.write(data)
            return
        os.close(os.open(path, os.O_WRONLY))  # Renaming would replace even a read-only file.
        mode = stat.S_IMODE(status.st_mode) if mode is None else mode
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if mode is not None:
                os.fchmod(stream.fileno(), mode)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def can_write(path: Path) -> bool:
    """Returns whether `write_whole` has the permissions that it needs."""
    folder = Path(os.path.realpath(path)).parent
    if not path.exists():
        return folder.is_dir() and os.access(folder, os.W_OK)
    is_replaced = path.is_file() and not _is_open_stream(path.stat())
    return os.access(path, os.W_OK) and (not is_replaced or os.access(folder, os.W_OK))


def is_same_file(first: str | os.PathLike[str], second: str | os.PathLike[str]) -> bool:
    """Returns whether two paths lead to one file, which need not exist."""
    with contextlib.suppress(OSError):
        return Path(first).samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def _is_open_stream(status: os.stat_result) -> bool:
    """Returns whether a file is where the output is redirected, as `/dev/stdout` may be."""
    with contextlib.suppress(OSError):
        return any(os.path.samestat(status, os.fstat(number)) for number in (1, 2))
    return False
