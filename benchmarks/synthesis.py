"""Searches for gates from their matrices alone, beside BQSKit's QSearch and Qiskit's level 3.

    make bench BENCH=synthesis

Ours is the whole of `Client.search` with default settings, in the CPU time of the client and of
every process of `qassay serve`. That includes the rounds that gain nothing, the confirmations, the
audit, Qiskit's check, the files and the picture. BQSKit's is the CPU time of its pass, which stops
at its first solution. Both leave out imports, starting a server, and compiling kernels; a last line
gives the command's time with the first two.

The first four gates must reach their counts on four seeds of five, in half of BQSKit's median time.
The search was not tuned on the other five. BQSKIT_PYTHON names a Python that has BQSKit.
"""

import harness  # noqa: F401

# isort: split
import argparse
import itertools
import json
import os
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import CCXGate, CSwapGate, QFTGate, iSwapGate
from qiskit.quantum_info import Operator, SparsePauliOp
from qiskit.transpiler import CouplingMap
from scipy.linalg import expm

from qassay import Client
from support.servers import QASSAY, start_server

PEER = [
    *shlex.split(os.getenv("BQSKIT_PYTHON", sys.executable)),
    Path(__file__).with_name("bqskit_peer.py"),
]


def classical(width, *gates):
    """Returns the matrix of NOT gates, each on its last qubit and controlled by the rest."""
    circuit = QuantumCircuit(width)
    for *controls, target in gates:
        circuit.mcx(controls, target)
    return Operator(circuit).data


def heisenberg_step(time):
    terms = [(2 * p, [q, q + 1], 1) for q in range(2) for p in "XYZ"]
    return expm(-1j * time * SparsePauliOp.from_sparse_list(terms, 3).to_matrix())


def double_excitation(angle):
    matrix = np.eye(16, dtype=complex)
    matrix[np.ix_([3, 12], [3, 12])] = expm([[0, -angle], [angle, 0]])
    return matrix


# Each has its matrix, whether its qubits lie on a line, and the count that it must reach.
TARGETS = {
    "Toffoli": (Operator(CCXGate()).data, False, 6),
    "Toffoli on a line": (Operator(CCXGate()).data, True, 8),
    "Fredkin": (Operator(CSwapGate()).data, False, 7),
    "QFT-3": (Operator(QFTGate(3)).data, False, 7),
}
UNTUNED = {
    "Peres": (classical(3, (0, 1, 2), (0, 1)), False),
    "Controlled iSWAP": (Operator(iSwapGate().control()).data, False),
    "Heisenberg step, on a line": (heisenberg_step(0.3), True),
    "Double excitation, 4 qubits": (double_excitation(0.4), False),
    "Full adder, 4 qubits": (classical(4, (0, 1, 3), (0, 1), (1, 2, 3), (1, 2), (0, 1)), False),
}


def edges_of(matrix, is_line):
    qubits = range(len(matrix).bit_length() - 1)
    return list(itertools.pairwise(qubits) if is_line else itertools.combinations(qubits, 2))


def server_seconds(server):
    """Returns the CPU time of a server's processes, with those that have ended."""
    while True:
        root = psutil.Process(server.pid)
        try:
            return sum(sum(p.cpu_times()[:4]) for p in (root, *root.children(recursive=True)))
        except psutil.NoSuchProcess:
            continue


def ours(server, client, matrix, is_line, seed):
    """Returns the CX count of the champion's file, or None if it is wrong, and the CPU seconds."""
    with tempfile.TemporaryDirectory() as folder:
        began = server_seconds(server) + time.process_time()
        result = client.search(
            target=matrix,
            coupling="line" if is_line else None,
            database=f"{folder}/a.db",
            seed=seed,
        )
        seconds = time.process_time() + server_seconds(server) - began
        circuit = QuantumCircuit.from_qasm_file(result.champion.bound.openqasm_path)
    pairs = {tuple(sorted(circuit.find_bit(q).index for q in step.qubits)) for step in circuit.data}
    is_placed = {pair for pair in pairs if len(pair) > 1} <= set(edges_of(matrix, is_line))
    # BQSKit's threshold of 1e-8 is on 1 − |overlap|, which is half of this.
    error = 1 - abs(np.vdot(matrix, Operator(circuit).data) / len(matrix)) ** 2
    is_right = result.succeeded and is_placed and error <= 1e-8
    return circuit.num_nonlocal_gates() if is_right else None, seconds


def bqskit(matrix, is_line, seed, cap):
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, matrix)
        arguments = file.name, json.dumps(edges_of(matrix, is_line)), str(seed), str(cap)
        done = subprocess.run([*PEER, *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"BQSKit failed. Is BQSKIT_PYTHON set?\n{done.stderr}")
    return tuple(json.loads(done.stdout).values())


def level_3(matrix, is_line):
    """Returns Qiskit's count and time. Unlike the others, it may leave the qubits permuted."""
    circuit = QuantumCircuit(len(matrix).bit_length() - 1)
    circuit.unitary(matrix, circuit.qubits)
    line = CouplingMap.from_line(circuit.num_qubits) if is_line else None
    began = time.process_time()
    done = transpile(
        circuit, basis_gates=["cx", "u"], coupling_map=line, optimization_level=3, seed_transpiler=0
    )
    return done.num_nonlocal_gates(), time.process_time() - began


def described(runs):
    counts = " ".join("none" if count is None else str(count) for count, _ in runs)
    return f"{counts} CX in {statistics.median(seconds for _, seconds in runs):.2f} s"


def command_seconds():
    with tempfile.TemporaryDirectory() as folder:
        began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [*QASSAY, "search", "--target", "toffoli"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=float, default=120, help="BQSKit's most seconds for a run.")
    cap, is_met = parser.parse_args().cap, True
    with (
        start_server(warm_up="full") as server,
        Client(server.grpc_address, token=server.token) as client,
    ):
        ours(server, client, Operator(iSwapGate()).data, False, 0)
        level_3(*TARGETS["Fredkin"][:2])
        for name, (*target, wanted) in TARGETS.items():
            pairs = [(ours(server, client, *target, s), bqskit(*target, s, cap)) for s in range(5)]
            own, peer = zip(*pairs, strict=True)
            allowed = statistics.median(seconds for _, seconds in peer) / 2
            hits = sum(n is not None and n <= wanted and seconds <= allowed for n, seconds in own)
            is_met &= hits >= 4
            ratio = 2 * allowed / statistics.median(seconds for _, seconds in own)
            print(
                f"{name:28}{described(own)}; BQSKit {described(peer)}, {ratio:.1f}x as long   "
                f"{wanted} CX at 2x on {hits} seeds, target 4: {'met' if hits >= 4 else 'MISSED'}",
                flush=True,
            )
        for name, target in UNTUNED.items():
            own, peer = ours(server, client, *target, 0), bqskit(*target, 0, cap)
            print(
                f"{name:28}{described([own])}; BQSKit {described([peer])}; "
                f"Qiskit {described([level_3(*target)])}",
                flush=True,
            )
    print(f"The command for Toffoli, with its private server's start: {command_seconds():.1f} s")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
