"""Compiles the kernels with NVRTC, which needs no card, and keeps the result."""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import Any

from qassay_engine.compiling import save_whole, temporary_cache_folder, why_unwritable
from qassay_engine.errors import QassayError
from qassay_engine.gpu.plan import COPY_BITS, HELD_BITS, TILE_BITS
from qassay_engine.noise.kernels import SLOTS

SOURCE = "".join(
    Path(__file__).with_name(name).read_text(encoding="utf-8")
    for name in ("kernels.cu", "noise.cu")
)
OPTIONS = (
    "--std=c++17",
    *(f"-D{size}" for size in (f"{TILE_BITS=}", f"{HELD_BITS=}", f"{COPY_BITS=}", f"{SLOTS=}")),
)


def compiled_kernels(nvrtc: Any, architecture: int) -> Path:
    """Returns the file of machine code for a compute capability, such as 90, made if need be.

    `nvrtc` is CuPy's binding of the compiler.

    Raises:
        QassayError: `backend_unavailable` if it is missing and cannot be written.
    """
    folder = _cache_folder()
    key = hashlib.sha256(repr((SOURCE, OPTIONS, nvrtc.getVersion())).encode()).hexdigest()
    stem = f"kernels-{key[:16]}-sm_{architecture}"
    for path in folder.glob(f"{stem}-*.cubin"):
        with contextlib.suppress(OSError):
            if path.name == _file_name(stem, path.read_bytes()):
                return path
    binary = _compile(nvrtc, architecture)
    path = folder / _file_name(stem, binary)
    try:
        save_whole(path, binary)
    except OSError as error:
        raise QassayError(
            "backend_unavailable",
            f"The GPU kernels for sm_{architecture} cannot be kept in {folder}: {error.strerror}. "
            "Set QASSAY_GPU_CACHE_DIR to a writable folder, or compile them ahead with "
            f"`python -m qassay_engine.gpu {architecture}`.",
        ) from None
    return path


def _cache_folder() -> Path:
    if chosen := os.getenv("QASSAY_GPU_CACHE_DIR"):
        return Path(chosen)
    usual = Path(os.path.expanduser("~/.cache/qassay"))  # noqa: PTH111 (Path's raises with no home)
    return (temporary_cache_folder() or usual) if why_unwritable(usual) else usual


def _file_name(stem: str, binary: bytes) -> str:
    """The name holds a checksum, so that a damaged file is compiled again and never loaded."""
    return f"{stem}-{hashlib.sha256(binary).hexdigest()[:16]}.cubin"


def _compile(nvrtc: Any, architecture: int) -> bytes:
    program = nvrtc.createProgram(SOURCE, "kernels.cu", (), ())
    try:
        nvrtc.compileProgram(program, (*OPTIONS, f"-arch=sm_{architecture}"))
        # CuPy drops the last byte, taking it for the end of a string. A file needs it back.
        return bytes(nvrtc.getCUBIN(program)) + b"\0"
    except nvrtc.NVRTCError:
        raise RuntimeError(nvrtc.getProgramLog(program)) from None
    finally:
        nvrtc.destroyProgram(program)
