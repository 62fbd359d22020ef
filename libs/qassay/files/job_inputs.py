"""Tells which files an analysis reads, so that its result is never saved over one."""

import contextlib
import errno
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeGuard

from qassay.files.source import gather_source
from qassay_engine.errors import QassayError
from qassay_frontends.qasm.text import starts_as_qasm
from qsolve.host.files import is_same_file

_OWN_OUTPUT = re.compile(rb'\{\s*"format_version"|<!doctype html>', re.IGNORECASE)


def is_ansatz_file(ansatz: object) -> TypeGuard[str | os.PathLike[str]]:
    """Returns whether an ansatz is a path, and not OpenQASM text or an object."""
    if isinstance(ansatz, str):
        return not starts_as_qasm(ansatz)
    return isinstance(ansatz, os.PathLike)


class JobInputs:
    """The files of one call of `analyze`, given its arguments of these names."""

    def __init__(
        self, ansatz: object, params: Mapping[str, Any] | None, around: object, data: object = None
    ) -> None:
        self._script = Path(ansatz).absolute() if is_ansatz_file(ansatz) else None
        self._named = [
            Path(p).absolute() for p in (around, data) if isinstance(p, str | os.PathLike)
        ]
        self._params = params if self._script else None

    def includes(self, path: str | os.PathLike[str]) -> bool:
        """Returns whether a file exists, and the job reads it or its script may."""
        files, texts = [self._script, *self._named], [repr(self._params).encode()]
        if not Path(path).is_file():
            return False
        if self._script:
            with contextlib.suppress(QassayError):  # Its job reports that.
                source, attached = gather_source(self._script, self._params)
                files += attached
                texts += [source.code.encode(), *(file.content for file in source.files)]
        is_read = any(is_same_file(path, file) for file in files if file)
        return is_read or _is_mentioned(Path(path), b"\n".join(texts))


def refuse_input(path: str | os.PathLike[str], jobs: Iterable[JobInputs]) -> None:
    """Raises `FileExistsError` if writing a file would lose one that any of the jobs reads."""
    if any(job.includes(path) for job in jobs):
        raise FileExistsError(errno.EEXIST, "The job reads this file, so name another", str(path))


def _is_mentioned(path: Path, text: bytes) -> bool:
    """Returns whether a file that is no output of ours is named, whatever folder is meant.

    A script may build a path that only running it would show, or read from outside its folder.
    """
    name, stem, suffix = map(os.fsencode, (path.name, path.stem, path.suffix))
    whole = rb"(?<![\w.-])%b(?![\w.])" % re.escape(name)
    in_parts = rb"""["'/]%b["']""" % re.escape(stem)
    if not (re.search(whole, text) or (stem[2:] and suffix in text and re.search(in_parts, text))):
        return False
    with path.open("rb") as stream:
        return not _OWN_OUTPUT.match(stream.read(100))
