"""Times the waits that users feel, against a fresh Python importing Qiskit. All is wall time."""

import subprocess
import sys
import time
from pathlib import Path

from harness import alternate, report, timed
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.runner_pb2 import Source
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub

ROOT = Path(__file__).parent.parent
from support.servers import QASSAY, Server, start_server, wait_until  # noqa: E402

EXAMPLE = ROOT / "examples" / "ising_ansatz.py"
LONG_JOB = """\
from qiskit.circuit.library import qaoa_ansatz
from qiskit.quantum_info import SparsePauliOp

n = params.get("n_qubits", 22)
edges = [("ZZ", [q, (q + step) % n], 1 + q % 3) for q in range(n) for step in (1, 5)]
qc = qaoa_ansatz(SparsePauliOp.from_sparse_list(edges, n), reps=20)
nuclei_observable = "preset:zz_chain"
"""


def run(*command: str | Path) -> float:
    return timed(
        lambda: subprocess.run(command, check=True, capture_output=True), time.perf_counter
    )


def import_qiskit() -> float:
    return run(sys.executable, "-c", "import qiskit")


def inspect(stub: TrainabilityServiceStub) -> bool:
    request = pb.InspectRequest(source=Source(code=EXAMPLE.read_text()))
    agree = len(stub.Inspect(request).parameters) == 64
    seconds = alternate(
        lambda: timed(lambda: stub.Inspect(request), time.perf_counter), import_qiskit, rounds=15
    )
    return report("Inspect on a warm server; import", seconds, agree, 10)


def cancel(server: Server, stub: TrainabilityServiceStub, analysis: str) -> float:
    """Returns the seconds from a cancel until no worker is left."""
    settings = pb.Settings(sample_count=4096, scaling=pb.ScalingSettings(qubit_counts=[21, 22]))
    settings.training.restart_count = 1
    call = stub.Analyze(
        pb.AnalyzeRequest(source=Source(code=LONG_JOB), analyses=[analysis], settings=settings)
    )
    next(event for event in call if event.HasField("progress"))
    time.sleep(1.5)
    assert server.workers(), f"{analysis} ended before it could be cancelled"
    call.cancel()
    return timed(lambda: wait_until(lambda: not server.workers()), time.perf_counter)


def one_off(*arguments: str) -> bool:
    command = [*QASSAY, "analyze", EXAMPLE, *arguments]
    run(*command)
    seconds = alternate(lambda: run(*command), import_qiskit, rounds=7)
    return report(f"{' '.join(['qassay analyze', *arguments])}; import", seconds, True, 0.25)


if __name__ == "__main__":
    with start_server(warm_up="full") as server, server.channel() as channel:
        stub = TrainabilityServiceStub(channel)
        results = [inspect(stub)]
        slowest = max(cancel(server, stub, analysis) for analysis in pb.Analysis.keys()[1:])
        results.append(slowest < 1)
        verdict = "met" if results[-1] else "MISSED"
        print(f"Slowest of seven cancels: {slowest:.3f} s   target 1 s: {verdict}")
    results += [one_off(), one_off("--method", "sampling")]
    sys.exit(not all(results))
