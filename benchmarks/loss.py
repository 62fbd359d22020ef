"""Times the gradient of a loss over 256 rows against PennyLane-Lightning, and how it grows.

Each row has RX(x) on 8 qubits and then HEA(8, 4), and the loss is the mean of (local_z - y)².
Both run on one thread in float64, with their set-up left out. Exits with 1 on a miss.
"""

import sys
import tracemalloc
from collections.abc import Callable

from harness import alternate, report, timed  # isort: skip

import numpy as np
from pennylane_lightning import lightning_qubit_ops as lq

from ansatze import hea
from qassay_engine.angles import Expressions
from qassay_engine.arrays import Floats
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.data import DataSet
from qassay_engine.learning.named_losses import named_loss
from qassay_engine.learning.plan import LossPlan
from qassay_engine.lowering import lower
from qassay_engine.observable import parse_observable
from qassay_engine.resources import Resources

QUBITS, ROWS, REPEATS = 8, 256, 20
ANSATZ = hea(QUBITS, 4)
POINT = np.random.default_rng(1).uniform(0, 2 * np.pi, ANSATZ.parameter_count)

Gradient = Callable[[], Floats]


def data_set(row_count: int) -> DataSet:
    draws = np.random.default_rng(0)
    features = draws.uniform(0, np.pi, (row_count, QUBITS))
    return DataSet(features, ("x",) * QUBITS, draws.choice([-1.0, 1.0], row_count))


def our_gradient(data: DataSet) -> Gradient:
    count = ANSATZ.parameter_count + QUBITS
    expressions = Expressions(count)
    steps = [*(("rx", (q,), ANSATZ.parameter_count + q) for q in range(QUBITS)), *ANSATZ.gates]
    gates = tuple(
        Gate(name, qubits, () if k is None else (expressions.parameter(k),))
        for name, qubits, k in steps
    )
    names, ranges = tuple(map(str, range(count))), ((0, np.pi),) * QUBITS
    lowered = lower(Circuit(QUBITS, names, expressions, gates, ranges))
    loss = named_loss("mse", data, parse_observable("preset:local_z", QUBITS), QUBITS).loss
    plan = LossPlan(lowered, loss, data.features, Resources())
    return lambda: plan.gradients(POINT[None]).gradients[0]


def lightning_gradient(data: DataSet) -> Gradient:
    """Calls its compiled module, with the observable as a sparse diagonal, which is its fastest."""
    state, adjoint = lq.StateVectorC128(QUBITS), lq.algorithms.AdjointJacobianC128()
    index = np.arange(2**QUBITS + 1)
    diagonal = (1 - 2 * np.bitwise_count(index[:-1]) / QUBITS).astype(complex)
    sparse = diagonal, index[:-1], index, list(range(QUBITS))
    observable = lq.observables.SparseHamiltonianC128(*sparse)
    measurements = lq.MeasurementsC128(state)
    names = [name.upper() for name, _, _ in ANSATZ.gates]
    wires = [list(qubits) for _, qubits, _ in ANSATZ.gates]
    angles = [[] if k is None else [POINT[k]] for _, _, k in ANSATZ.gates]
    count, trainable = len(names), list(range(ANSATZ.parameter_count))
    unused = [False] * count, [np.zeros(0, complex)] * count, [[]] * count, [[]] * count
    operations = lq.algorithms.create_ops_listC128(names, angles, wires, *unused)
    steps = [(getattr(state, a), w, p) for a, w, p in zip(names, wires, angles, strict=True)]

    def gradient() -> Floats:
        means, slopes = [], []
        for row in data.features.tolist():
            state.resetStateVector()
            for qubit, angle in enumerate(row):
                state.RX([qubit], False, [angle])
            for apply, on, values in steps:
                apply(on, False, values)
            means.append(measurements.expval(observable))
            slopes.append(adjoint(state, [observable], operations, trainable))
        return 2 * (means - data.labels) @ np.reshape(slopes, (len(means), -1)) / len(means)

    return gradient


def seconds(gradient: Gradient, repeats: int) -> Callable[[], float]:
    return lambda: timed(lambda: [gradient() for _ in range(repeats)]) / repeats


def peak_bytes(gradient: Gradient) -> int:
    """Returns the most that one gradient allocates beyond the data."""
    tracemalloc.start()
    gradient()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def main() -> int:
    ours, theirs = our_gradient(data_set(ROWS)), lightning_gradient(data_set(ROWS))
    agree = bool(abs(ours() - theirs()).max() < 1e-9)
    times = alternate(seconds(ours, REPEATS), seconds(theirs, 2), rounds=15)
    is_fast = report(f"Loss gradient, {ROWS} rows, HEA(8,4)", times, agree, 12)

    small, large = our_gradient(data_set(2000)), our_gradient(data_set(20_000))
    small(), large()
    few, many = alternate(seconds(small, 10), seconds(large, 1), rounds=5)
    least, most = peak_bytes(small), peak_bytes(large)
    is_linear, is_flat = many <= 12 * few, most <= 1.1 * least
    print(
        f"{'Time, 2,000 and 20,000 rows':46}{few * 1e3:10.4g} ms, tenfold{many * 1e3:9.4g} ms"
        f"{many / few:8.2f}x   at most 12x: {'met' if is_linear else 'MISSED'}"
    )
    print(
        f"{'Memory, 2,000 and 20,000 rows':46}{least / 1e6:10.4g} MB, tenfold{most / 1e6:9.4g} MB"
        f"{most / least:8.2f}x   at most 1.1x: {'met' if is_flat else 'MISSED'}"
    )
    return 0 if is_fast and is_linear and is_flat else 1


if __name__ == "__main__":
    sys.exit(main())
