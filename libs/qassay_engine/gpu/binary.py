"""Compiles kernels.cu with NVRTC, which needs no card, and keeps the result."""

import hashlib
import os
import uuid
from pathlib import Path
from typing import Any

from qassay_engine.errors import QassayError
from qassay_engine.gpu.plan import HELD_BITS, TILE_BITS

SOURCE = Path(__file__).with_name("kernels.cu").read_text(encoding="utf-8")
OPTIONS = ("--std=c++17", f"-DTILE_BITS={TILE_BITS}", f"-DHELD_BITS={HELD_BITS}")


def compiled_kernels(nvrtc: Any, architecture: int) -> Path:
    """Returns the file of machine code for an architecture, such as 90, making it if need be.

    Args:
        nvrtc: CuPy's binding of the compiler.
        architecture: The card's compute capability, without the point.

    Raises:
        QassayError: `backend_unavailable` if it is missing and cannot be written.
    """
    folder = Path(os.getenv("QASSAY_GPU_CACHE_DIR") or Path.home() / ".cache" / "qassay")
    key = hashlib.sha256(repr((SOURCE, OPTIONS, nvrtc.getVersion())).encode()).hexdigest()
    path = folder / f"kernels-{key[:16]}-sm_{architecture}.cubin"
    try:
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            draft = folder / f"{uuid.uuid4().hex}.part"  # Other jobs must not see half a file.
            draft.write_bytes(_compile(nvrtc, architecture))
            draft.replace(path)
    except OSError as error:
        raise QassayError(
            "backend_unavailable",
            f"The GPU kernels for sm_{architecture} cannot be kept in {folder}: {error.strerror}. "
            "Set QASSAY_GPU_CACHE_DIR to a writable folder, or compile them ahead with "
            f"`python -m qassay_engine.gpu {architecture}`.",
        ) from None
    return path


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
