"""Times the default VQE training against the same Adam loop on PennyLane-Lightning.

Both train the example ansatz from the same 4 starts for 200 steps, on one thread in float64.
Our time includes reading and compiling the circuit; Lightning's set-up is left out. Exits with 1
on a miss.
"""

import runpy
import sys
from collections.abc import Callable
from pathlib import Path

from harness import alternate, report, timed  # isort: skip

import numpy as np
from pennylane_lightning import lightning_qubit_ops as lq
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from qassay.v1.runner_pb2 import Artifact
from qassay_discovery.evaluators.vqe_ground_state import EVALUATOR
from qassay_discovery.evaluators.vqe_ground_state.config import Training, VqeConfig
from qassay_discovery.evaluators.vqe_ground_state.scoring import VqeScoring
from qassay_discovery.judging.interface import Trial
from qassay_engine.arrays import Floats
from qassay_frontends.qiskit.circuits import circuit_to_proto

EXAMPLE = Path(__file__).parents[1] / "examples" / "discovery" / "tfim_ansatz.py"

Energy = Callable[[Floats], tuple[float, Floats]]


def lightning_energy(circuit: QuantumCircuit) -> Energy:
    """Returns the Ising energy and its gradient, for a circuit with its parameters in order."""
    n = circuit.num_qubits
    terms = [("ZZ", [q, q + 1], -1) for q in range(n - 1)] + [("X", [q], -1) for q in range(n)]
    # Lightning's first wire is the highest bit, and the chain reads the same from either end.
    matrix = SparsePauliOp.from_sparse_list(terms, n).to_matrix(sparse=True)
    sparse = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data
    observable = lq.observables.SparseHamiltonianC128(*sparse[::-1], list(range(n)))
    state, adjoint = lq.StateVectorC128(n), lq.algorithms.AdjointJacobianC128()
    measure = lq.MeasurementsC128(state)
    names = [item.name.upper() for item in circuit.data]
    wires = [[circuit.find_bit(qubit).index for qubit in item.qubits] for item in circuit.data]
    angles = [[0.0] * len(item.params) for item in circuit.data]
    slots = [slot for slot in angles if slot]
    steps = [(getattr(state, a), w, p) for a, w, p in zip(names, wires, angles, strict=True)]
    count, trainable = len(names), list(range(len(slots)))
    unused = [False] * count, [np.zeros(0, complex)] * count, [[]] * count, [[]] * count

    def energy(point: Floats) -> tuple[float, Floats]:
        for slot, angle in zip(slots, point.tolist(), strict=True):
            slot[0] = angle
        state.resetStateVector()
        for apply, on, values in steps:
            apply(on, False, values)
        operations = lq.algorithms.create_ops_listC128(names, angles, wires, *unused)
        return measure.expval(observable), adjoint(state, [observable], operations, trainable)

    return energy


def adam(energy: Energy, starts: Floats, effort: Training) -> Floats:
    """Returns each restart's least energy. One NumPy update serves all the restarts."""
    points, best = starts.copy(), np.full(len(starts), np.inf)
    first = second = np.zeros(starts.shape)
    for step in range(1, effort.steps + 2):
        energies, slopes = map(np.array, zip(*map(energy, points), strict=True))
        best = np.minimum(best, energies)
        first, second = 0.9 * first + 0.1 * slopes, 0.999 * second + 0.001 * slopes**2
        spread = np.sqrt(second / (1 - 0.999**step)) + 1e-8
        points -= effort.learning_rate / (1 - 0.9**step) * first / spread
    return best


if __name__ == "__main__":
    config = VqeConfig()
    effort, circuit = config.training, runpy.run_path(str(EXAMPLE))["build"](6)
    trial = Trial(config, [Artifact(circuit=circuit_to_proto(circuit))], seed=1)
    ansatz, energy = VqeScoring(trial).ansatz, lightning_energy(circuit)
    starts = ansatz.draw(effort.restarts, 1, effort.init)
    EVALUATOR.warm_up()

    def ours() -> Floats:
        """One round of restarts, from the message on. A lucky round would be followed by more."""
        loss = VqeScoring(trial).loss
        return loss.train(starts, effort.steps, effort.learning_rate).curves[:, -1]

    agree = np.allclose(ours(), adam(energy, starts, effort), rtol=0, atol=1e-6)
    seconds = alternate(
        lambda: timed(ours), lambda: timed(lambda: adam(energy, starts, effort)), rounds=41
    )
    sys.exit(not report("Default VQE training; Adam on Lightning", seconds, agree, 10))
