"""Writes a search's files beside its database, and replaces none that is somebody's own work.

Each file shows by itself that a search wrote it, so a database may be deleted and its search begun
again. A bound circuit ends with its own checksum. The champion's source is saved letter for letter,
so it is known by the database, or by its checksum in the picture's notes.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from qassay._search.result import Champion
from qassay._search.store import SearchStore
from qassay.files.saved import SearchFiles
from qassay_engine.errors import QassayError
from qassay_wire.secrets import without_secrets
from qsolve.host.files import is_same_file, write_whole

_WRITER = "Written by qassay search"
# Far more than any file that a search writes.
_MAX_BYTES = 16 << 20


def signed(text: str, comment: str) -> str:
    """Returns a text with a last line by which a later search knows that nobody has edited it.

    Args:
        comment: What begins a comment in the text's language.
    """
    return f"{text}{comment} {_signature(text.encode())}\n"


def picture_note(champion: Champion | None) -> str:
    """Returns the words that mark a picture as a search's, and vouch for the champion's file."""
    return _signature(without_secrets(champion.program).encode() if champion else b"")


def protect_inputs(files: SearchFiles, inputs: Sequence[str | os.PathLike[str]]) -> None:
    """Refuses a search that would write over a file that it reads."""
    for given in inputs:
        if any(is_same_file(given, path) for path in files):
            message = f"The champion would replace {given}. Name another database."
            raise QassayError("invalid_request", message)


def protect_other_work(store: SearchStore, files: SearchFiles, source: Path, binds: bool) -> None:
    """Refuses a search that would write over a file that is not as a search left it.

    Args:
        source: Where the champion's source will go.
        binds: Whether its bound circuit will be written too.
    """
    picture, program = _content(files.picture), _content(source)
    # The pictures of format 1 had no note.
    is_unnoted = b"Software\0Matplotlib" in picture and store.has_older_scores()
    replaceable = {
        files.picture: not picture or _WRITER.encode() in picture or is_unnoted,
        source: not program
        or _signature(program).encode() in picture
        or store.has_text(program.decode(errors="replace")),
    }
    for path in (files.bound_python, files.bound_openqasm) if binds else ():
        *body, last = _content(path).splitlines(keepends=True) or [b""]
        replaceable[path] = not last or last.endswith(f"{_signature(b''.join(body))}\n".encode())
    if own := ", ".join(str(path) for path, is_ours in replaceable.items() if not is_ours):
        raise QassayError(
            "invalid_request",
            f"The search would replace what it did not write, or what has been edited: {own}. "
            "Move that away, or name another file with --db.",
        )


def write_results(champion: Champion | None, picture_path: Path, picture: bytes) -> None:
    with _as_storage_error("write"):
        if champion:
            write_whole(champion.path, without_secrets(champion.program))
        if champion and (bound := champion.bound):
            write_whole(bound.python_path, bound.python)
            write_whole(bound.openqasm_path, bound.openqasm)
        write_whole(picture_path, picture)


def _signature(content: bytes) -> str:
    return f"{_WRITER}, checksum {hashlib.sha256(content).hexdigest()[:16]}."


def _content(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with _as_storage_error("read"), path.open("rb") as stream:
        return stream.read(_MAX_BYTES)


@contextlib.contextmanager
def _as_storage_error(verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot {verb} {error.filename or 'the result'}: {error.strerror}."
        raise QassayError("storage_failed", f"{message} The search is saved.") from None
