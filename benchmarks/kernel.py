"""Times the kernel of 500 rows under the ZZ feature map against Lightning with BLAS.

Both start from a prepared circuit and memory for the states, and end with the whole matrix.
"""

import sys

from harness import alternate, report, timed  # isort: skip

import numpy as np
from pennylane_lightning import lightning_qubit_ops as lq
from qiskit.circuit.library import zz_feature_map
from scipy.linalg.blas import zherk

from qassay_engine.arrays import Complexes, Floats
from qassay_engine.draws import draw_points
from qassay_engine.feature_maps.feature_map import FeatureMap
from qassay_engine.resources import Resources
from qassay_frontends.qiskit.circuits import circuit_to_proto
from qassay_wire.circuits import circuit_from_proto

ROW_COUNT, REPETITIONS = 500, 2


def lightning(rows: Floats, states: Complexes) -> Floats:
    n = rows.shape[1]
    state = lq.StateVectorC128(n)
    for x, out in zip(rows.tolist(), states, strict=True):
        state.resetStateVector()
        for _ in range(REPETITIONS):
            for q in range(n):
                state.Hadamard([q], False, [])
                state.RZ([q], False, [2 * x[q]])
            for i in range(n):
                for j in range(i):
                    state.IsingZZ([j, i], False, [2 * (np.pi - x[i]) * (np.pi - x[j])])
        state.getState(out)
    upper = np.abs(zherk(1, states.T, trans=2)) ** 2
    return upper + np.triu(upper, 1).T


def compare(n: int, rounds: int) -> bool:
    rows = draw_points(ROW_COUNT, n, "uniform", 0)
    circuit, _ = circuit_from_proto(circuit_to_proto(zz_feature_map(n, reps=REPETITIONS)))
    feature_map = FeatureMap(circuit, range(n), np.zeros(n))
    states = np.empty((ROW_COUNT, 2**n), complex)
    difference = feature_map.kernel(rows, Resources()) - lightning(rows, states)
    agree = bool(np.abs(difference).max() < 1e-9)
    seconds = alternate(
        lambda: timed(lambda: feature_map.kernel(rows, Resources())),
        lambda: timed(lambda: lightning(rows, states)),
        rounds=rounds,
    )
    return report(f"Kernel of 500 rows, {n} qubits; Lightning", seconds, agree, 2)


if __name__ == "__main__":
    sys.exit(not all([compare(10, 21), compare(16, 3)]))
