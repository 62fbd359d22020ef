"""Opens the GPU through CuPy, loads the kernels and launches them.

Only a process that will not fork may open a card.
"""

import contextlib
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.compiling import temporary_cache_folder
from qassay_engine.errors import QassayError
from qassay_engine.gpu.binary import compiled_kernels
from qassay_engine.gpu.plan import THREADS, TILE_BITS
from qassay_engine.noise.kernels import SLOTS

WARPS = THREADS // 32

DeviceArray = Any

# A backward sweep needs more shared memory than older cards give a block.
_LEAST_ARCHITECTURE = 80
# The first two are the used part of the struct Tile.
_SHARED_BYTES = {
    "sweep_forward": 32 * THREADS + (8 << TILE_BITS),
    "sweep_backward": 32 * THREADS + (16 << TILE_BITS) + 8 * WARPS * THREADS,
    "sweep_noisy": 8 * SLOTS * THREADS,
}
_OTHER_KERNELS = (
    "set_shears",
    "apply_terms",
    "take_products",
    "add_up",
    "apply_chain_rule",
    "fill_entries",
    "read_entries",
    "inject_entries",
)
_NO_MEMORY_STATUS = 2  # For the runtime and the driver alike.
_INSTALL = "Run `pip install '.[gpu]'` in qassay's clone, or use the backend numpy."


class CardDescription(NamedTuple):
    """A card and its software. CUDA's versions are written like 13.0."""

    name: str
    compute_capability: str
    cupy: str
    cuda_driver: str
    cuda_runtime: str
    nvrtc: str


def import_cupy() -> Any:
    """Returns the module, or raises `backend_unavailable`."""
    # CuPy does not load unless it can make a cache folder of its own, by default in the home.
    if not os.access(os.getenv("HOME", ""), os.W_OK) and (folder := temporary_cache_folder()):
        os.environ.setdefault("CUPY_CACHE_DIR", str(folder))
    try:
        import cupy
    except (ImportError, OSError) as error:
        absent = isinstance(error, ModuleNotFoundError) and error.name == "cupy"
        why = "is not installed" if absent else f"does not load ({_one_line(error)})"
        lacks_folder = isinstance(error, OSError) and error.filename
        advice = "Set CUPY_CACHE_DIR to a writable folder." if lacks_folder else _INSTALL
        raise QassayError(
            "backend_unavailable", f"The backend cupy needs CuPy, which {why}. {advice}"
        ) from None
    return cupy


@contextlib.contextmanager
def cuda_errors(what: str, advice: str) -> Iterator[None]:
    """Turns CuPy's errors into `out_of_memory` or `backend_unavailable`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "status", 0) == _NO_MEMORY_STATUS:
            raise QassayError(
                "out_of_memory",
                f"The GPU has too little free memory ({_one_line(error)}). Use fewer qubits or "
                "the backend numpy, or try again when other jobs are done.",
            ) from None
        raise QassayError("backend_unavailable", f"{what} ({_one_line(error)}). {advice}") from None


class Card:
    """The first visible GPU, with the kernels loaded. Calls run in order, on one stream.

    Raises:
        QassayError: `backend_unavailable` or `out_of_memory`.
    """

    def __init__(self) -> None:
        self._cupy = cupy = import_cupy()
        runtime, nvrtc = cupy.cuda.runtime, cupy.cuda.nvrtc
        with cuda_errors(
            "CUDA finds no GPU that it can use",
            "Check `nvidia-smi`, CUDA_VISIBLE_DEVICES, and that the driver supports CuPy's CUDA; "
            "or use the backend numpy.",
        ):
            properties = runtime.getDeviceProperties(0)
            versions = runtime.driverGetVersion(), runtime.runtimeGetVersion()
        name, major, minor = properties["name"].decode(), properties["major"], properties["minor"]
        if 10 * major + minor < _LEAST_ARCHITECTURE:
            raise QassayError(
                "backend_unavailable",
                f"The GPU needs compute capability 8.0 or later, and the {name} has "
                f"{major}.{minor}. Use the backend numpy.",
            )
        with cuda_errors("CUDA's compiler, NVRTC, does not load", _INSTALL):
            compiler = "{}.{}".format(*nvrtc.getVersion())
        with cuda_errors("The GPU kernels do not load", "Use the backend numpy."):
            module = cupy.RawModule(path=str(compiled_kernels(nvrtc, 10 * major + minor)))
            self._kernels = {k: module.get_function(k) for k in (*_SHARED_BYTES, *_OTHER_KERNELS)}
            for kernel, size in _SHARED_BYTES.items():
                self._kernels[kernel].max_dynamic_shared_size_bytes = size
        driver, library = (f"{number // 1000}.{number % 1000 // 10}" for number in versions)
        self.description = CardDescription(
            name, f"{major}.{minor}", cupy.__version__, driver, library, compiler
        )

    def free_bytes(self) -> int:
        """Returns the memory that no process has taken."""
        return int(self._cupy.cuda.runtime.memGetInfo()[0])

    def empty(self, *shape: int) -> DeviceArray:
        """Returns unset floats, or raises MemoryError. CuPy reuses those that are dropped."""
        return self._cupy.empty(shape, np.float64)

    def upload(self, array: object) -> DeviceArray:
        return self._cupy.asarray(np.ascontiguousarray(array))

    def download(self, array: DeviceArray) -> Floats:
        """Waits for every launch so far, and returns a copy."""
        return np.asarray(array.get())

    def launch(self, kernel: str, block_count: int, *arguments: DeviceArray | int) -> None:
        if block_count:
            typed = tuple(np.int64(a) if isinstance(a, int) else a for a in arguments)
            shared_bytes = _SHARED_BYTES.get(kernel, 0)
            self._kernels[kernel]((block_count,), (THREADS,), typed, shared_mem=shared_bytes)

    def launch_each(
        self, kernel: str, out: DeviceArray, count: int, width: int, *inputs: DeviceArray | int
    ) -> None:
        """Launches a kernel that has `width` threads for each of `count` points."""
        self.launch(kernel, -(-count * width // THREADS), out, count * width, width, *inputs)

    def add_up(
        self, partials: DeviceArray, row_count: int, length: int, sums: DeviceArray, first: int
    ) -> None:
        """Sets sums[point, first + row] to the sum of partials[point, row, :length]."""
        count, width = sums.shape
        arguments = partials, count * row_count, row_count, length, sums, width, first
        self.launch("add_up", -(-count * row_count // WARPS), *arguments)


def _one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:500].rstrip(".")
