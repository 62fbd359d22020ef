"""Decorators that compile a function with numba. Such a function cannot allocate.

Pass a callee only the arrays that it needs: compile time grows with each call's arguments.

Compiled kernels are cached on disk. That only saves time, so no fault of the cache fails a job.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba import njit
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_CHECKSUM_BYTES = hashlib.sha256().digest_size
# More than the largest kernel's file.
_ROOM_BYTES = 1 << 20


def _fingerprint() -> str:
    digest, folder = hashlib.sha256(), Path(__file__).parent
    for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.cu")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()


FINGERPRINT = _fingerprint()
"""A hash of the engine's source."""


def kernel(function: _Function) -> _Function:
    """Compiles a function that Python calls. It releases the GIL, and is cached on disk."""
    compiled = njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _KernelCache(f"{function.__module__}.{function.__qualname__}")
    return compiled  # type: ignore[no-any-return]


def inner(function: _Function) -> _Function:
    """Compiles a function that only compiled code calls."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)  # type: ignore[no-any-return]


def inline(function: _Function) -> _Function:
    """Like `inner`, for a function that is copied into each caller."""
    compile_inline = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
    return compile_inline(function)  # type: ignore[no-any-return]


def cache_folders() -> Iterator[Path]:
    """Yields the folders that may hold compiled kernels. New ones go in the first with room."""
    if chosen := numba.config.CACHE_DIR:
        yield Path(chosen)
    yield Path(__file__).with_name("__pycache__")
    yield Path(AppDirs(appname="numba", appauthor=False).user_cache_dir, "qassay")
    if folder := temporary_cache_folder():
        yield folder


def temporary_cache_folder() -> Path | None:
    """Returns a temporary folder that outlasts this process, unless another user could write it."""
    with contextlib.suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"kernels-of-qassay-{os.getuid()}")
        folder.mkdir(0o700, exist_ok=True)
        # What is cached gets executed, and anybody could have made this folder first.
        status = folder.lstat()
        if status.st_uid == os.getuid() and not status.st_mode & 0o077:
            return folder
    return None


def why_unwritable(folder: Path) -> str | None:
    """Returns why a kernel could not be saved in a folder, or None. It makes the folder."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(_ROOM_BYTES))
    except OSError as error:
        return error.strerror or str(error)
    return None


def save_whole(path: Path, content: bytes) -> None:
    """Writes a cache's file, so that other jobs never see half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class _KernelCache(NullCache):  # type: ignore[misc]
    """Keeps each version of one kernel in a file that starts with its own checksum.

    numba's own cache raises if it cannot be written or a file is damaged, and it notices edits to
    a kernel's own source file only, so that it could load another release's callees.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, signature: object, context: Any) -> Any:
        context.refresh()
        name = self._file_name(signature, context.codegen())
        for folder in cache_folders():
            with contextlib.suppress(OSError):
                content = (folder / name).read_bytes()
                checksum, saved = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if checksum == hashlib.sha256(saved).digest():
                    return CompileResult._rebuild(context, *pickle.loads(saved))
            if not why_unwritable(folder):
                break  # The kernel belongs here, whatever later folders hold.
        return None

    def save_overload(self, signature: object, result: Any) -> None:
        if result.library.has_dynamic_globals:  # Those are addresses in this process.
            return
        name, saved = self._file_name(signature, result.codegen), dumps(result._reduce())
        for folder in cache_folders():
            with contextlib.suppress(OSError):
                save_whole(folder / name, hashlib.sha256(saved).digest() + saved)
                return

    def _file_name(self, signature: object, codegen: Any) -> str:
        """Returns a name that changes with anything that the machine code depends on."""
        versions = FINGERPRINT, numba.__version__, sys.implementation.cache_tag
        key = repr((versions, codegen.magic_tuple(), signature))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.nbc"
