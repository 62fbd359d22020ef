"""Times gradients on a GPU: against cuStateVec, plain CuPy, the card's bandwidth and one core.

Run `PYTHONPATH=libs python benchmarks/gpu.py`. It needs the engine, CuPy and custatevec-cu13.
Times are wall times in float64, from the draws on the host to the gradients on the host, with the
card already open. The peers' circuits run on one statevector, not by light cones.
Exits with 1 on any miss.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from harness import alternate, report, timed  # isort: skip

import numpy as np

from ansatze import Ansatz, hea, strongly_entangling
from custatevec_peer import CuStateVecLoop
from qassay_engine.arrays import Floats
from qassay_engine.channels import relaxation
from qassay_engine.circuit import CHANNEL, Gate
from qassay_engine.cost import NoisyCost
from qassay_engine.data import DataSet
from qassay_engine.draws import draw_points
from qassay_engine.errors import QassayError
from qassay_engine.gpu.backend import Gpu
from qassay_engine.gpu.card import import_cupy
from qassay_engine.gpu.plan import TILE_BITS, GpuPlan, make_plan
from qassay_engine.gradients.engines.sampling import sample_gradients
from qassay_engine.learning.named_losses import named_loss
from qassay_engine.learning.plan import LossPlan
from qassay_engine.lowering import lower
from qassay_engine.noise.plan import NoisyPlan
from qassay_engine.resources import Resources
from qassay_engine.statevector.cost_plan import CostPlan
from qassay_engine.training.objective import Objective
from qassay_engine.training.optimizers import train_restarts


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


def against_custatevec(gpu: Gpu, name: str, ansatz: Ansatz, count: int, rounds: int) -> bool:
    peer = CuStateVecLoop(ansatz)
    cost_plan, points = whole(ansatz), draw_points(count, ansatz.parameter_count, "uniform", 0)

    def ours() -> Floats:
        return sample_gradients(cost_plan, count, "uniform", 0, Resources(gpu=gpu))[1]

    peer.gradients(points[:1])  # This loads its kernels.
    first, peers_first = wall(ours), wall(lambda: peer.gradients(points))
    print(f"The first call, with our planning and checks, is {peers_first / first:.3g}x.")
    agree = np.allclose(ours(), peer.gradients(points), rtol=0, atol=1e-10)
    seconds = alternate(
        lambda: wall(ours) / count,
        lambda: wall(lambda: peer.gradients(points)) / count,
        rounds=rounds,
    )
    return report(f"{name}, {count} draws; cuStateVec", seconds, agree, 4)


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


def against_one_core(case: str, gpu: Gpu, run: Callable[[Gpu | None], Floats]) -> bool:
    """Compares a whole job, planning and checks included, with the same on our CPU engine."""
    began, expected = time.perf_counter(), run(None)
    core_seconds, agree = time.perf_counter() - began, np.allclose(run(gpu), expected, 0, 1e-6)
    return report(f"{case}; one core", [wall(lambda: run(gpu)), core_seconds], agree, 1)


def training(n: int, layers: int, steps: int) -> Callable[[Gpu | None], Floats]:
    plan, starts = whole(hea(n, layers)), draw_points(16, 2 * n * layers, "uniform", 0)
    resources = Resources()
    return lambda gpu: (
        train_restarts(
            Objective(plan.cost, resources, plan, gpu), starts, steps, 0.05, resources
        ).curves
    )


def loss(n: int, layers: int, row_count: int, count: int) -> Callable[[Gpu | None], Floats]:
    ansatz, rng = hea(n, layers), np.random.default_rng(0)
    # The inputs are the last n parameters.
    lowered = lower(replace(ansatz.lowered().circuit, input_ranges=((0.0, 1.0),) * n))
    data = DataSet(rng.random((row_count, n)), tuple(map(str, range(n))), rng.random(row_count))
    error = named_loss("mse", data, ansatz.cost().observable, n).loss
    points = draw_points(count, ansatz.parameter_count - n, "uniform", 0)
    return lambda gpu: LossPlan(lowered, error, data.features, Resources(gpu=gpu)).gradients(
        points
    )[1]


def noise(n: int, layers: int, count: int) -> Callable[[Gpu | None], Floats]:
    cost, gates = hea(n, layers).cost(), []
    decay = relaxation(0.02, t1=1, t2=2)
    for gate in cost.circuit.gates:
        gates += [gate, *[Gate(CHANNEL, gate.qubits, array=decay)] * (gate.name == "rz")]
    plan = NoisyPlan(NoisyCost(replace(cost.circuit, gates=tuple(gates)), cost.observable))
    return lambda gpu: sample_gradients(plan, count, "uniform", 0, Resources(gpu=gpu))[1]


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
    if not small:
        for job in (training, loss, noise):
            job(*[3] * (4 if job is loss else 3))(None)  # This compiles the CPU's kernels.
        jobs = {
            "Training HEA(12,8), 300 steps": training(12, 8, 300),
            "Training HEA(16,8), 100 steps": training(16, 8, 100),
            "Loss on HEA(12,6), 256 rows, 100 draws": loss(12, 6, 256, 100),
            "Noisy HEA(8,8), 2,000 draws": noise(8, 8, 2000),
            "Noisy HEA(10,10), 50 draws": noise(10, 10, 50),
            "Noisy HEA(12,8), 4 draws": noise(12, 8, 4),
        }
        results += [against_one_core(case, gpu, run) for case, run in jobs.items()]
        sizes = (14, 200), (14, 4096), (17, 200), (20, 200), (23, 16), (26, 4)
        for n, count in sizes:
            both = {"HEA": hea(n, 8), "CX rings": strongly_entangling(n, 8, "ry rz")}
            results += [against_custatevec(gpu, f"{k}({n},8)", both[k], count, 3) for k in both]
    sys.exit(not all(results))
