"""A batched adjoint loop on NVIDIA's cuStateVec: `pip install custatevec-cu13`.

It is written as a careful user would. Each qubit's RY and RZ are one matrix, a layer's CZ gates are
one diagonal or its CX gates one permutation, and a state and its adjoint are undone in one call.
cuStateVec has no batched product of two states, so a small kernel takes both of a qubit's
derivatives in one pass.
"""

import ctypes
import importlib.metadata
from ctypes import byref, c_int32, c_int64, c_size_t, c_void_p
from itertools import groupby
from typing import Any

import numpy as np

from ansatze import Ansatz
from qassay_engine.arrays import Floats
from qassay_engine.gpu.card import import_cupy

_PACKAGE = "custatevec-cu13"
# Values of the enums in custatevec.h and library_types.h.
_COMPLEX, _INDEXED, _BY_ROWS, _IN_DOUBLES = 5, 1, 1, 16
_THREADS, _PAIRS_PER_THREAD = 256, 16

_BLOCH = r"""
// Adds the imaginary parts of ⟨adjoint|P|state⟩, for X, Y and Z on a qubit, to sums[point].
extern "C" __global__ void bloch(
    const double2* states, const double2* adjoints, int n, int qubit, int pairs, double* sums) {
    const long long first = (long long)blockIdx.x * blockDim.x * pairs, low = (1 << qubit) - 1;
    double s[3] = {};
    for (int k = 0; k < pairs; k++) {
        long long pair = first + k * blockDim.x + threadIdx.x;
        long long u = (pair & ~low) << 1 | pair & low, v = u | 1 << qubit;
        double2 a = states[u], b = states[v], p = adjoints[u], q = adjoints[v];
        s[0] += p.x * b.y - p.y * b.x + q.x * a.y - q.y * a.x;
        s[1] += q.x * a.x + q.y * a.y - p.x * b.x - p.y * b.y;
        s[2] += p.x * a.y - p.y * a.x - q.x * b.y + q.y * b.x;
    }
    for (int k = 0; k < 3; k++) {
        for (int step = 16; step; step /= 2) s[k] += __shfl_xor_sync(~0u, s[k], step);
        if (threadIdx.x % 32 == 0) atomicAdd(sums + 3 * (first >> n - 1) + k, s[k]);
    }
}
"""


class CuStateVecLoop:
    """Gradients of the mean of Z, for layers of RY, RZ and CZ or CX on at least 13 qubits."""

    def __init__(self, ansatz: Ansatz) -> None:
        self._cupy = cupy = import_cupy()
        self._n = n = ansatz.qubit_count
        package = importlib.metadata.distribution(_PACKAGE)
        self.version = package.version
        cupy.cuda.Device().cublas_handle  # noqa: B018 - This loads cuBLAS, which cuStateVec needs.
        self._library = ctypes.CDLL(str(package.locate_file("cuquantum/lib/libcustatevec.so.1")))
        self._handle = c_void_p()
        self._call("Create", byref(self._handle))
        self._bloch = cupy.RawKernel(_BLOCH, "bloch")
        self._observable = cupy.asarray(1 - 2 / n * np.bitwise_count(np.arange(1 << n)))
        runs = groupby(ansatz.gates, lambda gate: gate[0])
        self._entanglers = [
            self._tables(name, [qubits for _, qubits, _ in gates])
            for name, gates in runs
            if name in ("cz", "cx")
        ]

    def gradients(self, points: Floats) -> Floats:
        cupy, n, count = self._cupy, self._n, len(points)
        # The axes are the layer, the qubit and the point.
        y, z = cupy.asarray(points).reshape(count, -1, n, 2).transpose(3, 1, 2, 0)
        cos, sin, phase = cupy.cos(y / 2), cupy.sin(y / 2), cupy.exp(0.5j * z)
        matrices = cupy.stack([cos / phase, -sin / phase, sin * phase, cos * phase], axis=-1).copy()
        chosen = cupy.tile(cupy.arange(count, dtype="i4"), 2)
        states = cupy.zeros((count, 1 << n), complex)
        states[:, 0] = 1
        for layer, (onward, _) in zip(matrices, self._entanglers, strict=True):
            for qubit in range(n):
                self._apply(states, layer[qubit], chosen, qubit, undo=False)
            states = _entangled(states, onward)
        both = cupy.empty((2 * count, 1 << n), complex)
        both[:count] = states
        cupy.multiply(states, self._observable, out=both[count:])
        sums = cupy.zeros((*y.shape, 3))
        blocks = (count << n - 1) // (_THREADS * _PAIRS_PER_THREAD)
        for layer in reversed(range(len(matrices))):
            both = _entangled(both, self._entanglers[layer][1])
            states, adjoints = both[:count], both[count:]
            for qubit in range(n):
                sizes = map(np.int32, (n, qubit, _PAIRS_PER_THREAD))
                self._bloch((blocks,), (_THREADS,), (states, adjoints, *sizes, sums[layer, qubit]))
                self._apply(both, matrices[layer, qubit], chosen, qubit, undo=True)
        by_y = cupy.cos(z) * sums[..., 1] - cupy.sin(z) * sums[..., 0]
        return cupy.stack([by_y, sums[..., 2]]).transpose(3, 1, 2, 0).reshape(count, -1).get()

    def _tables(self, name: str, pairs: list[tuple[int, ...]]) -> tuple[Any, Any]:
        """Returns what `_entangled` needs to apply a layer, and to undo it."""
        index = self._cupy.arange(1 << self._n, dtype="i4")
        if name == "cz":
            signs = (1 - 2 * (sum(index >> a & index >> b for a, b in pairs) & 1)).astype("i1")
            return signs, signs
        for control, target in pairs:
            index ^= (index >> control & 1) << target
        return index.argsort().astype("i4"), index

    def _apply(self, states: Any, matrices: Any, chosen: Any, qubit: int, *, undo: bool) -> None:
        shape = _COMPLEX, self._n, len(states), c_int64(1 << self._n), _INDEXED
        gates = _at(chosen), _at(matrices), _COMPLEX, _BY_ROWS, int(undo), len(matrices)
        size = c_size_t()
        rest = 1, 0, _IN_DOUBLES, byref(size)
        self._call("ApplyMatrixBatchedGetWorkspaceSize", self._handle, *shape, *gates, *rest)
        room = self._cupy.empty(size.value, "u1")
        rest = byref(c_int32(qubit)), 1, None, None, 0, _IN_DOUBLES, _at(room), size
        self._call("ApplyMatrixBatched", self._handle, _at(states), *shape, *gates, *rest)

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, f"custatevec{name}")(*arguments):
            raise RuntimeError(f"custatevec{name} gave the status {status}.")


def _entangled(states: Any, table: Any) -> Any:
    """The table holds a sign for each entry, in a byte, or else the place that it comes from."""
    if table.itemsize > 1:
        return states.take(table, axis=1)
    states *= table
    return states


def _at(array: Any) -> c_void_p:
    return c_void_p(array.data.ptr)
