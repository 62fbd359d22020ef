"""A stand-in for CuPy, whose one device is the CPU. Put this folder on the path to use it.

Its compiler is g++ with device.h, so the kernels' own source runs. It has only the calls that
qassay makes, with CuPy 14's signatures and errors, and is strict where a card fails silently:
arguments must have the kernel's types, and new memory and that around it hold NaN.

CUDA_VISIBLE_DEVICES="" hides the device. EMULATED_GPU_FAULT=KERNEL:ARGUMENT scales that array a
little after each launch of that kernel.
"""

import ctypes
import operator
import os
import re
import subprocess
import tempfile
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np

__version__ = "0+emulated"

device = SimpleNamespace(total=256 << 20, used=0, peak=0, capability=(9, 0), launches=[], pid=None)

_MARGIN = 1 << 12
_KERNEL = re.compile(r"__global__ void (?:__launch_bounds__\(.*?\) )?(\w+)\((.*?)\)", re.DOTALL)
_DTYPES = {"double": np.float64, "Shear": np.float64, "Index": np.int64}


class CUDARuntimeError(RuntimeError):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class OutOfMemoryError(MemoryError):
    pass


class NVRTCError(RuntimeError):
    pass


def _context():
    if os.getenv("CUDA_VISIBLE_DEVICES") == "":
        raise CUDARuntimeError(100, "cudaErrorNoDevice: no CUDA-capable device is detected")
    device.pid = device.pid or os.getpid()
    if device.pid != os.getpid():  # CUDA does not survive a fork.
        raise CUDARuntimeError(3, "cudaErrorInitializationError: initialization error")


class ndarray:
    """As with CuPy's, it does not mix with NumPy's arrays or turn into one unasked."""

    def __init__(self, host, buffer=None):
        self.host, self.buffer = host, buffer
        self.shape = host.shape

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __len__(self):
        return len(self.host)

    def get(self):
        return self.host.copy()


def _on_device(function):
    def call(*arguments, **options):
        if any(isinstance(argument, np.ndarray) for argument in arguments):
            raise TypeError("Unsupported type <class 'numpy.ndarray'>")
        result = function(*(getattr(a, "host", a) for a in arguments), **options)
        return None if result is None else ndarray(np.asarray(result))

    return call


# These are for the benchmark's peer.
for _name in ("getitem", "setitem", "add", "sub", "mul", "imul", "neg"):
    setattr(ndarray, f"__{_name}__", _on_device(getattr(operator, _name)))
for _name in ("reshape", "sum", "conj", "copy"):
    setattr(ndarray, _name, _on_device(getattr(np.ndarray, _name)))
ndarray.imag, ndarray.real = (property(_on_device(part)) for part in (np.imag, np.real))
zeros, cos, sin, exp, copyto = map(_on_device, (np.zeros, np.cos, np.sin, np.exp, np.copyto))


def empty(shape, dtype=float):
    _context()
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if device.used + size > device.total:
        raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
    device.used += size
    device.peak = max(device.peak, device.used)
    buffer = np.full(size + 2 * _MARGIN, 0xFF, np.uint8)
    weakref.finalize(buffer, lambda: setattr(device, "used", device.used - size))
    return ndarray(buffer[_MARGIN:-_MARGIN].view(dtype).reshape(shape), buffer)


def asarray(array):
    copy = empty(array.shape, array.dtype)
    copy.host[...] = array
    return copy


class RawModule:
    def __init__(self, *, path):
        assert isinstance(path, str)
        self._path = path

    def get_function(self, name):
        _context()
        try:
            return RawKernel(ctypes.CDLL(self._path), name)
        except OSError:
            raise CUDARuntimeError(200, "CUDA_ERROR_INVALID_IMAGE: image is invalid") from None


class RawKernel:
    def __init__(self, library, name):
        self.name = name
        self.max_dynamic_shared_size_bytes = 48 << 10
        self._types = ctypes.c_char_p.in_dll(library, f"types_{name}").value.decode().split(",")
        self._launch = library[f"launch_{name}"]
        self._launch.restype = ctypes.c_char_p
        self._launch.argtypes = [ctypes.c_void_p, *[ctypes.c_int64] * 3]

    def __call__(self, grid, block, args, *, shared_mem=0):
        _context()
        assert type(grid) is type(block) is tuple
        [blocks], [threads] = grid, block
        assert 0 < blocks < 2**31
        if shared_mem > self.max_dynamic_shared_size_bytes:
            raise CUDARuntimeError(1, "CUDA_ERROR_INVALID_VALUE: invalid argument")
        words = np.array([_word(*pair) for pair in zip(self._types, args, strict=True)], np.int64)
        fault = self._launch(words.ctypes.data, blocks, threads, shared_mem)
        assert not fault, f"{self.name}: {fault}"
        for array in (argument for argument in args if isinstance(argument, ndarray)):
            margins = array.buffer[:_MARGIN], array.buffer[-_MARGIN:]
            assert min(map(np.min, margins)) == 0xFF, f"{self.name} wrote outside an array"
        device.launches.append((self.name, blocks))
        kernel, _, position = os.getenv("EMULATED_GPU_FAULT", "").partition(":")
        if kernel == self.name:
            args[int(position)].host[...] *= 1 + 1e-5


def _word(kind, argument):
    if kind == "Index":
        assert type(argument) is np.int64, f"{argument!r} is no Index"
        return argument
    assert argument.host.dtype == _DTYPES.get(kind.removesuffix("*"), np.uint32), kind
    return argument.host.ctypes.data


def _compile(program, options):
    assert re.fullmatch(r"-arch=sm_\d+", options[-1])
    lines = ['#include "device.h"', program.source]
    for name, parameters in _KERNEL.findall(program.source):
        types = ",".join(re.findall(r"(?:^|,)\s*(?:const )?(\w+\*?)", parameters))
        lines.append(f'EXPORT({name}) const char* types_{name} = "{types}";')
    with tempfile.TemporaryDirectory() as folder:
        command = ["g++", "-O1", "-fno-strict-aliasing", "-ffp-contract=off", "-shared", "-fPIC"]
        command += ["-Wl,-Bsymbolic", *options[:-1], f"-I{Path(__file__).parent}"]
        command += ["-o", f"{folder}/kernels", "-x", "c++", "-"]
        run = subprocess.run(command, input="\n".join(lines).encode(), capture_output=True)
        program.log = run.stderr.decode()
        if run.returncode:
            raise NVRTCError("NVRTC_ERROR_COMPILATION (6)")
        program.binary = Path(folder, "kernels").read_bytes()


def _properties(index):
    _context()
    return dict(zip(("name", "major", "minor"), (b"Emulated GPU", *device.capability), strict=True))


def _memory():
    _context()
    return device.total - device.used, device.total


cuda = SimpleNamespace(
    runtime=SimpleNamespace(
        CUDARuntimeError=CUDARuntimeError,
        getDeviceCount=lambda: _context() or 1,
        getDeviceProperties=_properties,
        driverGetVersion=lambda: 13000,
        runtimeGetVersion=lambda: 13020,
        memGetInfo=_memory,
        deviceSynchronize=_context,
    ),
    nvrtc=SimpleNamespace(
        NVRTCError=NVRTCError,
        getVersion=lambda: (0, 0),
        createProgram=lambda src, name, headers, include_names: SimpleNamespace(source=src),
        compileProgram=_compile,
        getCUBIN=lambda program: program.binary[:-1],  # CuPy drops the last byte too.
        getProgramLog=lambda program: program.log,
        destroyProgram=lambda program: None,
    ),
)
