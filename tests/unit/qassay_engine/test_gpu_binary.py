"""Compiles the kernels for an H100 with NVIDIA's own compiler, which needs no card."""

import ctypes
import re
import struct
import sys
from importlib import metadata

import pytest

from qassay_engine.gpu.binary import SOURCE, compiled_kernels
from qassay_engine.gpu.plan import THREADS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="CUDA is not made for macOS.")

EM_CUDA = 190


class Nvrtc:
    """CuPy's binding of NVRTC, on the library in NVIDIA's wheel."""

    NVRTCError = ChildProcessError

    def __init__(self):
        files = {file.name: file for file in metadata.files("nvidia-cuda-nvrtc")}
        self._library = ctypes.CDLL(files["libnvrtc.so.13"].locate())
        self.log = ""

    def _call(self, name, *arguments):
        if self._library[f"nvrtc{name}"](*arguments):
            raise self.NVRTCError(name)

    def _read(self, name, program):
        size = ctypes.c_size_t()
        self._call(f"Get{name}Size", program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        self._call(f"Get{name}", program, buffer)
        return buffer.raw

    def getVersion(self):
        return metadata.version("nvidia-cuda-nvrtc")

    def createProgram(self, src, name, headers, include_names):
        program = ctypes.c_void_p()
        self._call(
            "CreateProgram", ctypes.byref(program), src.encode(), name.encode(), 0, None, None
        )
        return program

    def compileProgram(self, program, options):
        # With its cache, the assembler may be skipped and say nothing.
        words = [option.encode() for option in (*options, "--ptxas-options=-v", "--no-cache")]
        self._call("CompileProgram", program, len(words), (ctypes.c_char_p * len(words))(*words))
        self.log = self.getProgramLog(program)

    def getProgramLog(self, program):
        return self._read("ProgramLog", program)[:-1].decode()

    def getCUBIN(self, program):
        self.binary = self._read("CUBIN", program)
        return self.binary[:-1]

    def destroyProgram(self, program):
        self._call("DestroyProgram", ctypes.byref(program))


def test_the_kernels_compile_for_sm_90_and_keep_their_states_in_registers(tmp_path, monkeypatch):
    monkeypatch.setenv("QASSAY_GPU_CACHE_DIR", str(tmp_path))
    nvrtc = Nvrtc()
    binary = compiled_kernels(nvrtc, 90).read_bytes()
    assert binary == nvrtc.binary
    assert struct.unpack_from("<4s14xH", binary) == (b"\x7fELF", EM_CUDA)
    assert "warning" not in nvrtc.log
    pattern = r"entry function '(\w+)' for 'sm_90'.*?(\d+) bytes stack frame.*?Used (\d+) registers"
    reports = {name: (int(a), int(b)) for name, a, b in re.findall(pattern, nvrtc.log, re.DOTALL)}
    assert len(reports) == SOURCE.count("__global__")
    # Only the sine of a huge angle needs a stack.
    assert [name for name, (stack, _) in reports.items() if stack] == ["set_shears"]
    assert 3 * THREADS * reports["sweep_backward"][1] <= 65536
