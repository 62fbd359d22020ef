"""Times noisy gradients against TensorCircuit-NG, and a device's variances against noiseless ones.

Times are CPU time on one thread, in float64. Each layer of HEA(n, L) ends with depolarizing and
then amplitude damping on every qubit. Exits with 1 on any miss.
"""

import gc
import os
import resource
import sys
from dataclasses import replace

from harness import alternate, report, timed  # isort: skip

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qassay_engine.circuit import CHANNEL
from qassay_engine.cost import cost_of
from qassay_engine.draws import draw_points
from qassay_engine.gradients.analysis import analyze_gradients
from qassay_engine.gradients.engines.propagation import PropagationLimits, propagate
from qassay_engine.gradients.engines.sampling import sample_gradients
from qassay_engine.gradients.interface import GradientSettings
from qassay_engine.gradients.pauli_noise import read_pauli_noise
from qassay_engine.lowering import lower
from qassay_engine.noise.plan import NoisyPlan
from qassay_engine.resources import Resources
from support.device_circuits import laid_out_ansatz, with_device_noise, working_edges
from support.engine_inputs import hea
from support.noisy_circuits import damping, depolarizing, once_a_layer

DEPOLARIZING, DAMPING = 0.01, 0.02
# The width and depth, the draws that we and the peer take in one round, and the rounds.
CASES = [(6, 6, 1024, 20, 9), (8, 8, 128, 1, 7), (10, 10, 16, 1, 3)]
MEMORY_BYTES = 4 << 30


def noisy_plan(n: int, layers: int) -> NoisyPlan:
    circuit = once_a_layer(hea(n, layers), depolarizing(DEPOLARIZING), damping(DAMPING))
    return NoisyPlan(circuit.cost("preset:local_z"))


def tensorcircuit_gradient(n: int, layers: int):
    """Returns its compiled gradient. A scan over the layers keeps the compiling short."""
    import jax
    import tensorcircuit as tc

    tc.set_backend("jax")
    tc.set_dtype("complex128")

    def layer(state, angles):
        circuit = tc.DMCircuit(n, dminputs=state)
        for q in range(n):
            circuit.ry(q, theta=angles[q, 0])
            circuit.rz(q, theta=angles[q, 1])
        for q in range(n - 1):
            circuit.cz(q, q + 1)
        for q in range(n):
            circuit.depolarizing(q, **dict.fromkeys(("px", "py", "pz"), DEPOLARIZING / 3))
            circuit.amplitudedamping(q, gamma=DAMPING, p=1.0)
        return circuit.densitymatrix(), None

    start = np.zeros((2**n, 2**n), complex)
    start[0, 0] = 1
    mean_z = 1 - 2.0 * np.bitwise_count(np.arange(2**n)) / n

    def cost(point):
        return jax.lax.scan(layer, start, point.reshape(layers, n, 2))[0].diagonal().real @ mean_z

    compiled = jax.jit(jax.grad(cost)).lower(np.zeros(2 * n * layers)).compile()
    return lambda point: np.asarray(compiled(point))


def one_thread(n: int, layers: int, ours: int, theirs: int, rounds: int) -> bool:
    plan, peer = noisy_plan(n, layers), tensorcircuit_gradient(n, layers)
    points = draw_points(theirs, 2 * n * layers, "uniform", 0)
    _, table = sample_gradients(plan, 1, "uniform", 0, Resources())
    agree = np.allclose(table[0], peer(points[0]), rtol=0, atol=1e-10)
    seconds = alternate(
        lambda: timed(lambda: sample_gradients(plan, ours, "uniform", 0, Resources())) / ours,
        lambda: timed(lambda: list(map(peer, points))) / theirs,
        rounds=rounds,
    )
    return report(f"Noisy HEA({n},{layers}); TensorCircuit-NG", seconds, agree, 30)


def twelve_qubits(layers: int) -> bool:
    """Checks a derivative by a parameter shift. Memory is the most that this process has held."""
    plan, point = noisy_plan(12, layers), draw_points(1, 24 * layers, "uniform", 0)
    work, found = plan.batches(0, Resources(memory_bytes=MEMORY_BYTES)).workspace(), []
    seconds = timed(lambda: found.append(plan.gradients(work, point)[1][0]))
    shift = np.pi / 2 * (np.arange(24 * layers) == found[0].argmax())
    above, below = plan.values(work, point + np.array([shift, -shift]))
    held = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    met = held < MEMORY_BYTES and abs((above - below) / 2 - found[0].max()) < 1e-10
    print(
        f"{f'Noisy HEA(12,{layers})':46}{seconds * 1e3:10.4g} ms, {held / 2**20:,.0f} MiB"
        f"   at most 4 GiB: {'met' if met else 'MISSED'}",
        flush=True,
    )
    return met


def whole_device() -> bool:
    """Times every variance, from the list of gates."""
    noisy = with_device_noise(laid_out_ansatz(working_edges(), 8)).cost("preset:local_z")
    gates = tuple(gate for gate in noisy.circuit.gates if gate.name != CHANNEL)
    settings, results = GradientSettings(), {}

    gc.freeze()  # Else a collection of all that Qiskit has built would fall to one side or other.

    def job(name: str, circuit) -> float:
        def run() -> None:
            cost = cost_of(lower(circuit, [CHANNEL]), noisy.observable)
            results[name] = analyze_gradients(cost, settings, Resources())

        return timed(run)

    with_noise, without = alternate(
        lambda: job("noisy", noisy.circuit),
        lambda: job("ideal", replace(noisy.circuit, gates=gates)),
        rounds=7,
    )
    kept = results["noisy"].variance_mean.value / results["ideal"].variance_mean.value
    met = with_noise <= 3 * without and 0 < kept < 1
    print(
        f"{'8 layers on all of fez; without noise':46}{with_noise * 1e3:10.4g} ms against"
        f"{without * 1e3:9.4g} ms{with_noise / without:8.2f}x   at most 3x: "
        f"{'met' if met else 'MISSED'}\n    {results['noisy'].engine} leaves {kept:.0%} of the "
        f"mean variance. {results['noisy'].warnings[0]}",
        flush=True,
    )
    return met


def approximation_error(layers: int) -> bool:
    """Compares the Pauli class's approximate variances with exact ones, on three qubits of fez."""
    circuit = with_device_noise(laid_out_ansatz(working_edges(range(3)), layers))
    errors, shares = [], []
    for labels in (["IIZ", "IZI", "ZII"], ["IZZ", "ZZI", "IIZ", "IZI", "ZII"], ["ZZZ"]):
        _, _, exact = circuit.exact_moments(SparsePauliOp(labels))
        cost, approximation, *_ = read_pauli_noise(circuit.cost(SparsePauliOp(labels)))
        found = propagate(cost, PropagationLimits(10**6, 10**9, True), Resources()).variances
        for truth, (value, _, _) in zip(exact, found, strict=True):
            if value:
                errors.append(abs(value / truth - 1))
                estimate = approximation.relative_error * value + approximation.absolute_error
                shares.append(abs(value - truth) / estimate)
    print(
        f"{f'{layers} layers on 3 qubits of fez, approximated':46}{max(errors):10.2%} at worst,"
        f"{max(shares):6.2f} of the estimate   at most 1: {'met' if max(shares) < 1 else 'MISSED'}",
        flush=True,
    )
    return max(shares) < 1


if __name__ == "__main__":
    # The peer needs more memory than we do, so it comes last.
    outcomes = [twelve_qubits(12), twelve_qubits(24), whole_device()]
    outcomes += [approximation_error(layers) for layers in (2, 8, 32, 128)]
    outcomes += [one_thread(*case) for case in CASES]
    sys.exit(not all(outcomes))
