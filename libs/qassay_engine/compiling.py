"""Decorators that compile a function with numba. Such a function cannot allocate.

Pass a callee only the arrays that it needs: compile time grows with each call's arguments.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from numba import njit

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _fingerprint() -> str:
    digest, folder = hashlib.sha256(), Path(__file__).parent
    for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.cu")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()


FINGERPRINT = _fingerprint()
"""A hash of the engine's source."""


def kernel(function: _Function) -> _Function:
    """Compiles a function that Python calls. It releases the GIL, and is cached on disk."""
    # numba names a cache file after its function, and notices edits to that function's own file
    # only. With the fingerprint in the name, no other version's callees or constants are loaded.
    function.__qualname__ += f"_{FINGERPRINT[:16]}"
    return njit(nogil=True, cache=True, **_OPTIONS)(function)  # type: ignore[no-any-return]


def inner(function: _Function) -> _Function:
    """Compiles a function that only compiled code calls."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)  # type: ignore[no-any-return]


def inline(function: _Function) -> _Function:
    """Like `inner`, for a function that is copied into each caller."""
    compile_inline = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
    return compile_inline(function)  # type: ignore[no-any-return]
