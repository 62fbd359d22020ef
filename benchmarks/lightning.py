"""PennyLane-Lightning in float64, called the fastest way we know: through its compiled module."""

import statistics
import time

import numpy as np
from pennylane_lightning import lightning_qubit_ops as lq

from ansatze import Ansatz
from qassay_engine.arrays import Floats

_NAMES = {"h": "Hadamard", "cx": "CNOT", "rzz": "IsingZZ", "x": "PauliX"}
_NAMES |= {name: name for name in ("SingleExcitation", "DoubleExcitation")}


def gradients(ansatz: Ansatz, points: Floats) -> tuple[float, Floats]:
    """Returns the median CPU seconds of one adjoint gradient, set-up aside, and the gradients."""
    n = ansatz.qubit_count
    state, adjoint = lq.StateVectorC128(n), lq.algorithms.AdjointJacobianC128()
    index = np.arange(2**n + 1)
    # Lightning's first wire is the highest bit.
    z = [1.0 - 2 * (index[:-1] >> (n - 1 - q) & 1) for q in range(n)]
    diagonal = sum(np.prod([z[q] for q in term], axis=0) for term in ansatz.terms)
    observable = lq.observables.SparseHamiltonianC128(
        np.asarray(diagonal / len(ansatz.terms), complex), index[:-1], index, list(range(n))
    )
    names = [_NAMES.get(name, name.upper()) for name, _, _ in ansatz.gates]
    wires = [list(qubits) for _, qubits, _ in ansatz.gates]
    angles = [[] if k is None else [0.0] for _, _, k in ansatz.gates]
    slots = [slot for slot in angles if slot]
    owners = [k for _, _, k in ansatz.gates if k is not None]
    steps = [(getattr(state, a), w, p) for a, w, p in zip(names, wires, angles, strict=True)]
    count, trainable = len(names), list(range(len(slots)))
    unused = [False] * count, [np.zeros(0, complex)] * count, [[]] * count, [[]] * count

    seconds, results = [], []
    for row in points[:, owners].tolist():
        start = time.process_time()
        for slot, angle in zip(slots, row, strict=True):
            slot[0] = angle
        state.resetStateVector()
        for apply, on, values in steps:
            apply(on, False, values)
        operations = lq.algorithms.create_ops_listC128(names, angles, wires, *unused)
        results.append(adjoint(state, [observable], operations, trainable))
        seconds.append(time.process_time() - start)
    summed = [np.bincount(owners, np.ravel(result), ansatz.parameter_count) for result in results]
    return statistics.median(seconds), np.array(summed)


def fidelities(ansatz: Ansatz, points: Floats) -> list[float]:
    """Returns the squared overlap between the states at points 2k and 2k + 1."""
    state = lq.StateVectorC128(ansatz.qubit_count)
    steps = [
        (getattr(state, _NAMES.get(name, name.upper())), list(qubits), k)
        for name, qubits, k in ansatz.gates
    ]
    pair, found = np.empty((2, 2**ansatz.qubit_count), complex), []
    for i, row in enumerate(points.tolist()):
        state.resetStateVector()
        for apply, on, k in steps:
            apply(on, False, [] if k is None else [row[k]])
        state.getState(pair[i % 2])
        if i % 2:
            found.append(abs(np.vdot(pair[0], pair[1])) ** 2)
    return found
