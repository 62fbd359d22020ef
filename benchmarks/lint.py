"""Times a warm `trainability_lint` from WebSocket to WebSocket, sandbox included.

    make bench BENCH=lint

It starts `qassay serve` on loopback and lints three 12-qubit, 100-parameter ansätze, first alone
and then while every job slot runs a job. The exit status is 1 if a 95th percentile is over 150 ms.
"""

import contextlib
import statistics
import sys
import time
from collections import Counter

from support.gateway_client import Client, open_client
from support.servers import start_server

TARGET_MS = 150
REPEATS = 60
JOB_SLOTS = 4

_START = """
from qiskit.circuit import ParameterVector, QuantumCircuit
qc, t = QuantumCircuit(12), ParameterVector("t", 100)
for k in range(100):
    q = k % 12
"""
ANSATZE = {
    "RY, RZ and CZ": """
    (qc.rz if k // 12 % 2 else qc.ry)(t[k], q)
    if k % 24 == 23:
        qc.cz(range(11), range(1, 12))
""",
    "RY and CX": """
    qc.ry(t[k], q)
    if q == 11:
        qc.cx(range(11), range(1, 12))
""",
    # Its generators are sums, and their closure takes all the time that it is given.
    "Heisenberg exchange": """
    for gate in (qc.rxx, qc.ryy, qc.rzz):
        gate(t[k], q, (q + 1) % 12)
""",
}
JOB = {
    "code": "from qiskit.circuit.library import efficient_su2\nqc = efficient_su2(18, reps=20)",
    "analyses": ["gradients"],
    "settings": {"samples": 4096, "method": "sampling"},
}


def measure(client: Client, situation: str) -> bool:
    """Prints a row for each ansatz, and returns whether all met the target."""
    met = True
    for name, body in ANSATZE.items():
        times, algebras = [], Counter()
        for _ in range(REPEATS):
            start = time.perf_counter()
            summary = client.ask("trainability_lint", code=_START + body)["summary"]
            times.append(1000 * (time.perf_counter() - start))
            algebras[summary["dla"]["status"]] += 1
        p95 = statistics.quantiles(times, n=20)[-1]
        met &= p95 < TARGET_MS
        print(
            f"{situation:8} {name:20} median {statistics.median(times):4.0f} ms, p95 {p95:4.0f} ms;"
            f" algebra complete in {algebras['complete']} of {REPEATS}"
        )
    return met


def main() -> int:
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(start_server(warm_up="full", job_slots=JOB_SLOTS))
        editor, *others = (
            stack.enter_context(open_client(server.ws_url, server.token))
            for _ in range(1 + JOB_SLOTS)
        )
        met = measure(editor, "idle")
        for client in others:
            client.send("trainability_start", job_id="load", **JOB)
            client.until("trainability_progress")
        met &= measure(editor, f"{JOB_SLOTS} jobs")
        for client in others:
            client.send("trainability_cancel", job_id="load")
            if not client.until("trainability_cancelled")[-1]["accepted"]:
                raise SystemExit("A job ended before the measurement did. Make JOB longer.")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
