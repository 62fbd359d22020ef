"""Times gradients on a GPU: against a plain CuPy adjoint loop, and against the card's bandwidth.

Run `PYTHONPATH=libs python benchmarks/gpu.py`. It needs only the engine and CuPy. Times are wall
times in float64, from the draws on the host to the gradients on the host, with the card already
open. Both circuits run on one statevector, not by light cones. Exits with 1 on any miss.
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any

from harness import alternate, report, timed  # isort: skip

import numpy as np

from ansatze import Ansatz, hea
from qassay_engine.arrays import Floats
from qassay_engine.draws import draw_points
from qassay_engine.errors import QassayError
from qassay_engine.gpu.backend import Gpu
from qassay_engine.gpu.card import import_cupy
from qassay_engine.gpu.plan import TILE_BITS, GpuPlan, make_plan
from qassay_engine.gradients.engines.sampling import sample_gradients
from qassay_engine.resources import Resources
from qassay_engine.statevector.cost_plan import CostPlan


def plain_gradients(ansatz: Ansatz, points: Floats) -> Floats:
    """The adjoint method in CuPy's array operations, a gate at a time and all points at once."""
    cupy, n, count = import_cupy(), ansatz.qubit_count, len(points)
    half_angles = cupy.asarray(np.ascontiguousarray(points.T)).reshape(-1, count, 1, 1) * 0.5
    cosines, sines, phases = (
        cupy.cos(half_angles),
        cupy.sin(half_angles),
        cupy.exp(half_angles * 1j),
    )

    def halves(state: Any, qubit: int) -> tuple[Any, Any]:
        split = state.reshape(count, -1, 2, 1 << qubit)
        return split[:, :, 0], split[:, :, 1]

    def apply(state: Any, name: str, qubit: int, k: int | None, undo: bool) -> None:
        low, high = halves(state, qubit)
        if name == "cz":  # With the next qubit.
            both = state.reshape(count, -1, 4, 1 << qubit)[:, :, 3]
            both *= -1
        elif name == "rz":
            low *= phases[k] if undo else phases[k].conj()
            high *= phases[k].conj() if undo else phases[k]
        else:
            cos, sin = cosines[k], -sines[k] if undo else sines[k]
            low[...], high[...] = cos * low - sin * high, sin * low + cos * high

    state = cupy.zeros((count, 1 << n), complex)
    state[:, 0] = 1
    for name, qubits, k in ansatz.gates:
        apply(state, name, qubits[0], k, undo=False)
    adjoint = state * cupy.asarray(1 - 2 / n * np.bitwise_count(np.arange(1 << n)))
    gradients = cupy.zeros(points.shape)
    for name, qubits, k in reversed(ansatz.gates):
        if k is not None:
            (a, b), (p, q) = halves(state, qubits[0]), halves(adjoint, qubits[0])
            if name == "rz":
                gradients[:, k] = (p.conj() * a - q.conj() * b).imag.sum(axis=(1, 2))
            else:
                gradients[:, k] = (q.conj() * a - p.conj() * b).real.sum(axis=(1, 2))
        apply(state, name, qubits[0], k, undo=True)
        apply(adjoint, name, qubits[0], k, undo=True)
    return gradients.get()


def bytes_moved(plan: GpuPlan) -> int:
    """Returns the bytes of states and adjoints that one gradient reads and writes on the card."""
    written = sum(1 << TILE_BITS + sweep.outer_bits for sweep in plan.sweeps)
    read = sum(sweep.earlier_size for sweep in plan.sweeps[1:])
    # The observable reads one and writes one. The way back moves two for each on the way out.
    return 8 * (3 * (read + written) + 2 * plan.size)


def wall(work: Callable[[], object]) -> float:
    synchronize = import_cupy().cuda.runtime.deviceSynchronize
    synchronize()
    return timed(lambda: (work(), synchronize()), time.perf_counter)


def whole(ansatz: Ansatz) -> CostPlan:
    cost = ansatz.cost()
    return CostPlan(cost, [cost.whole])


def against_plain_loop(gpu: Gpu, n: int, layers: int, count: int, rounds: int) -> bool:
    ansatz, resources = hea(n, layers), Resources(gpu=gpu)
    cost_plan, points = whole(ansatz), draw_points(count, ansatz.parameter_count, "uniform", 0)

    def ours() -> Floats:
        return sample_gradients(cost_plan, count, "uniform", 0, resources)[1]

    agree = np.allclose(ours(), plain_gradients(ansatz, points), rtol=0, atol=1e-10)
    seconds = alternate(
        lambda: wall(ours) / count,
        lambda: wall(lambda: plain_gradients(ansatz, points)) / count,
        rounds=rounds,
    )
    return report(f"HEA({n},{layers}), {count} draws; plain CuPy", seconds, agree, 20)


def against_copy(gpu: Gpu, n: int, layers: int, count: int, rounds: int) -> bool:
    """Compares our time with that of a copy on the card that moves as many bytes."""
    cupy, ansatz = import_cupy(), hea(n, layers)
    cost_plan = whole(ansatz)
    plan = make_plan(cost_plan.cost.whole.reduced)

    def ours() -> Floats:
        return sample_gradients(cost_plan, count, "uniform", 0, Resources(gpu=gpu))[1]

    first = draw_points(1, ansatz.parameter_count, "uniform", 0)
    agree = np.allclose(ours()[:1], plain_gradients(ansatz, first), rtol=0, atol=1e-10)
    source = cupy.asarray(np.random.default_rng(0).random(4 * plan.size))
    target, repeats = source.copy(), 20
    our_seconds, copy_seconds = alternate(
        lambda: wall(ours) / count,
        lambda: wall(lambda: [cupy.copyto(target, source) for _ in range(repeats)]) / repeats,
        rounds=rounds,
    )
    moved, bandwidth = bytes_moved(plan), 2 * 8 * len(source) / copy_seconds
    print(
        f"HEA({n},{layers}): {len(plan.tables.angles)} rotations in {len(plan.sweeps)} sweeps each "
        f"way move {moved / 1e9:.3g} GB at {moved / our_seconds / 1e9:.4g} GB/s. "
        f"A copy moves {bandwidth / 1e9:.4g} GB/s."
    )
    seconds = [our_seconds, moved / bandwidth]
    return report(f"HEA({n},{layers}), {count} draws; a copy", seconds, agree, 0.5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="check the script; times mean nothing")
    small, gpu = parser.parse_args().small, Gpu()
    try:
        print(gpu.open().description)
    except QassayError as error:
        sys.exit(f"Error: {error.message}")
    results = [
        against_plain_loop(gpu, *((6, 2, 2, 1) if small else (14, 8, 4096, 5))),
        against_copy(gpu, *((13, 2, 2, 1) if small else (24, 8, 200, 5))),
    ]
    sys.exit(not all(results))
