"""`sim-cpu` through the sampler, with metering and a report for each circuit, against bare Aer.

Pass a number to change how many small circuits are sent.
"""

import os
import resource
import sys

from harness import alternate, report, timed

os.environ["QSOLVE_SIM_THREADS"] = "1"

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import efficient_su2, qaoa_ansatz
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator

from qsolve._metering.executor import Executor
from qsolve.backends import get_backend
from qsolve.bridge import QsolveSampler

SEED = 7
SHOTS = 1000
MAX_SLOWDOWN = 1.5


def bound(ansatz: QuantumCircuit, count: int) -> list[QuantumCircuit]:
    ansatz.measure_all()
    angles = np.random.default_rng(0).uniform(-3, 3, (count, ansatz.num_parameters))
    return [ansatz.assign_parameters(row) for row in angles]


def in_a_block(qubits: int) -> QuantumCircuit:
    """Returns QAOA on a ring as one custom gate, which Aer needs transpiled."""
    ring = [("ZZ", [q, (q + 1) % qubits], 1) for q in range(qubits)]
    circuit = QuantumCircuit(qubits)
    qaoa = qaoa_ansatz(SparsePauliOp.from_sparse_list(ring, qubits), reps=3)
    circuit.append(qaoa.to_gate(), circuit.qubits)
    return circuit


def ghz(qubits: int) -> QuantumCircuit:
    """Returns a Clifford circuit, which Aer samples in milliseconds at any width."""
    circuit = QuantumCircuit(qubits)
    circuit.h(0)
    circuit.cx(range(qubits - 1), range(1, qubits))
    circuit.measure_all()
    return circuit


def in_device_gates(qubits: int) -> QuantumCircuit:
    """Returns an ansatz of Clifford gates and `rz`, whose angles alone make it hard."""
    return transpile(efficient_su2(qubits), basis_gates=["cx", "rz", "sx"], optimization_level=0)


def compare(case: str, circuits: list[QuantumCircuit], rounds: int, native: bool = True) -> bool:
    answers = {}

    def ours() -> None:
        executor = Executor(get_backend("sim-cpu"), seed=SEED)
        answers["ours"] = []
        for result in QsolveSampler(executor).run(circuits, shots=SHOTS).result():
            counts = result.data.meas.get_counts()
            executor.report_mitigation([result.metadata["qsolve"][0]["dispatch"]], counts)
            answers["ours"].append(hash(frozenset(counts.items())))
        executor.quality()

    def bare() -> None:
        aer = AerSimulator()
        answers["bare"] = []
        for seed, circuit in enumerate(circuits, SEED):
            runnable = circuit if native else transpile(circuit, aer, seed_transpiler=seed)
            counts = aer.run(runnable, shots=SHOTS, seed_simulator=seed).result().get_counts()
            answers["bare"].append(hash(frozenset(counts.items())))

    seconds = alternate(lambda: timed(ours), lambda: timed(bare), rounds=rounds)
    return report(case, seconds, answers["ours"] == answers["bare"], target=1 / MAX_SLOWDOWN)


def main() -> int:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    rounds = 3 if count <= 1000 else 1
    met = [compare(f"{count:,} circuits of 4 qubits", bound(efficient_su2(4), count), rounds)]
    print(f"peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")
    met += [
        compare("50 circuits of 12 qubits", bound(efficient_su2(12), 50), 3),
        compare("200 circuits of 8 qubits", bound(efficient_su2(8), 200), 3),
        compare("1 GHZ circuit of 20 qubits", [ghz(20)], 21),
        compare("1 circuit of 18 qubits in cx, rz and sx", bound(in_device_gates(18), 1), 3),
        compare("3 circuits of 20 qubits", bound(efficient_su2(20), 3), 3),
        compare("3 circuits of 20 qubits, transpiled", bound(in_a_block(20), 3), 3, native=False),
        compare("1 circuit of 23 qubits", bound(efficient_su2(23), 1), 1),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
