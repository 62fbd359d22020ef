"""Times small candidates on a warm server, sandbox included, and watches its memory.

The peer is a fresh interpreter that only imports Qiskit and builds the circuit, with as many at
once as there are cores. No two candidates share a program, a circuit or a seed.
"""

import argparse
import contextlib
import itertools
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import psutil

from harness import report, timed
from qassay.v1.discovery_pb2_grpc import DiscoveryServiceStub
from qassay_server.hosting.private_process import local_server
from qassay_server.resources import usable_cores
from qassay_wire.channels import open_channel
from support.discovery_calls import start_evaluation
from support.servers import start_server, wait_until

TARGET_PER_SECOND = 30
MAX_GROWTH = 1.05
# Every program ends in a phase on the last qubit that differs, and hardly changes the state.
GHZ = """\
from qiskit import QuantumCircuit

def build(n):
    qc = QuantumCircuit(n)
    qc.h(0)
    for q in range(1, n):
        qc.cx(q - 1, q)
    qc.rz({number}e-9, n - 1)
    return qc
"""
W = """\
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

def build(n):
    qc, theta = QuantumCircuit(n), ParameterVector("theta", 2 * n - 2)
    qc.x(0)
    for q in range(n - 1):
        qc.ry(theta[2 * q], q + 1)
        qc.cx(q, q + 1)
        qc.ry(theta[2 * q + 1], q + 1)
        qc.cx(q, q + 1)
        qc.cx(q + 1, q)
    qc.rz({number}e-9, n - 1)
    return qc
"""
CIRQ_GHZ = """\
import cirq

def build(n):
    q = cirq.LineQubit.range(n)
    return cirq.Circuit(cirq.H(q[0]), map(cirq.CX, q, q[1:]), cirq.rz({number}e-9)(q[-1]))
"""
# The program, the target, the stage and the two-qubit gates that its record must count.
CASES = {
    "GHZ, 5 qubits": (GHZ, "ghz", "STAGE_FULL", 4),
    "W with 8 free angles, screen": (W, "w", "STAGE_SCREEN", 12),
    "GHZ in Cirq": (CIRQ_GHZ, "ghz", "STAGE_FULL", 4),
}
NUMBERS: Iterator[int] = itertools.count(1)


def seconds_each(work: Callable[[int], object], count: int, at_once: int) -> float:
    with ThreadPoolExecutor(at_once) as threads:
        numbers = itertools.islice(NUMBERS, count)
        return timed(lambda: list(threads.map(work, numbers)), time.perf_counter) / count


def served(stub: DiscoveryServiceStub, case: str, count: int) -> float:
    program, target, stage, gate_count = CASES[case]
    config = {"target": {"kind": target, "n_qubits": 5}}

    def score(number: int) -> None:
        text = program.format(number=number)
        *_, last = start_evaluation(stub, text, stage, config=config, seed=number)
        record = last.evaluation
        assert record.HasField("fitness") and not record.cache_hit, record
        assert record.descriptors["two_qubit_gates"].integer == gate_count, record

    return seconds_each(score, count, 2 * usable_cores())


def fresh(case: str) -> float:
    def run(number: int) -> None:
        program = CASES[case][0].format(number=number)
        subprocess.run([sys.executable, "-c", f"{program}build(5)"], check=True)

    return seconds_each(run, 2 * usable_cores(), usable_cores())


def processes(server: psutil.Process) -> list[psutil.Process]:
    return [server, *server.children(recursive=True)]


def workers(server: psutil.Process) -> list[psutil.Process]:
    return [worker for zygote in server.children() for worker in zygote.children()]


def cpu_seconds(server: psutil.Process) -> float:
    """Counts a worker once it has ended, in its zygote's children."""
    wait_until(lambda: not workers(server))
    return sum(sum(process.cpu_times()[:4]) for process in processes(server))


def speed(server: psutil.Process, stub: DiscoveryServiceStub, case: str) -> bool:
    served(stub, case, 8)
    before, count = cpu_seconds(server), 300
    seconds = served(stub, case, count)
    cpu = (cpu_seconds(server) - before) / count
    report(f"{case}; fresh interpreter", [seconds, fresh(case)], True, 1)
    met = 1 / seconds >= TARGET_PER_SECOND
    print(
        f"  {1 / seconds:.0f} a second on {usable_cores()} cores, at {1e3 * cpu:.1f} ms of the "
        f"server's CPU time each   target {TARGET_PER_SECOND}: {'met' if met else 'MISSED'}"
    )
    return met


def memory(server: psutil.Process, stub: DiscoveryServiceStub, count: int) -> bool:
    """Compares the second half with the first fifth. Workers are counted while they linger."""
    sizes = []
    for _ in range(10):
        for case in list(CASES)[:2]:
            served(stub, case, count // 20)
        sizes.append(sum(map(proportional_size, processes(server))) / 2**20)
    flat = max(sizes[5:]) <= MAX_GROWTH * max(sizes[:2])
    print(f"MiB in all processes over {count:,} candidates: {' '.join(f'{s:.0f}' for s in sizes)}")
    print(f"  target at most {MAX_GROWTH} times the start: {'met' if flat else 'MISSED'}")
    return flat


def proportional_size(process: psutil.Process) -> int:
    """Counts a page that several processes share once in all."""
    try:
        return process.memory_full_info().pss
    except psutil.Error:  # The last candidate's worker has just ended.
        return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, default=10_000, help="for memory; 0 skips it")
    parser.add_argument("--serve", action="store_true", help="`qassay serve`, not a private server")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        if options.serve:
            host = stack.enter_context(start_server(warm_up="full"))
            channel = host.channel()
        else:
            host = stack.enter_context(local_server(["runner", "discovery"]))
            channel = open_channel(host.address, host.token)
        server, stub = psutil.Process(host.pid), DiscoveryServiceStub(stack.enter_context(channel))
        results = [speed(server, stub, case) for case in CASES]
        if options.candidates:
            results.append(memory(server, stub, options.candidates))
    sys.exit(not all(results))
